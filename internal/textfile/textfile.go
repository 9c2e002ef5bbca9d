// Package textfile reads the files that people write: up to a limit, and as
// UTF-8 unless a byte order mark says UTF-16.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that leadcron reads.
const MaxBytes = 16 << 20

// ErrTooLarge says that the input is longer than MaxBytes.
var ErrTooLarge = errors.New("the file is larger than the limit of 16 MiB")

// ReadFile is Read for a path, which its errors name.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := Read(f)
	if errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, err
}

// Read returns all of r, or ErrTooLarge as soon as it has read past MaxBytes.
func Read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, ErrTooLarge
	}
	return data, nil
}

// EncodingError is the position, counted from 1, of bytes that are not text.
type EncodingError struct{ Line, Column int }

func (e *EncodingError) Error() string {
	return fmt.Sprintf("line %d is not UTF-8 text: save the file as UTF-8", e.Line)
}

// Decode returns data as text, without its byte order mark and with its line
// ends as they are. It fails with ErrTooLarge or an *EncodingError.
func Decode(data []byte) (string, error) {
	if len(data) > MaxBytes {
		return "", ErrTooLarge
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return "", err
	}
	line, column := 1, 0
	for i, r := range text {
		column++
		switch {
		case r == '\n':
			line, column = line+1, 0
		case r == 0, r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD"):
			return "", &EncodingError{line, column}
		}
	}
	return text, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// UnixLines returns text with each line end as "\n".
func UnixLines(text string) string { return lineEnds.Replace(text) }
