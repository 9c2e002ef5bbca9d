package textfile

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDecodeFollowsTheByteOrderMark(t *testing.T) {
	for data, want := range map[string]string{
		"":                       "",
		"a":                      "a",
		"é\r\n\uFFFD":            "é\r\n\uFFFD",
		"\xef\xbb\xbfé":          "é",
		"\xff\xfe\xe9\x00\n\x00": "é\n",
		"\xfe\xff\x00\xe9\x00\n": "é\n",
	} {
		if got, err := Decode([]byte(data)); got != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", data, got, err, want)
		}
	}
}

func TestDecodeLocatesWhatIsNotText(t *testing.T) {
	for data, want := range map[string]EncodingError{
		"a\ncaf\xe9 b":     {2, 4},
		"\xef\xbb\xbf\xe9": {1, 1},
		"a\x00b\x00":       {1, 2},
	} {
		_, err := Decode([]byte(data))
		if got, ok := errors.AsType[*EncodingError](err); !ok || *got != want {
			t.Errorf("%q: got %#v, want %v", data, err, want)
		}
	}
}

func TestReadStopsInAnEndlessStream(t *testing.T) {
	if _, err := Read(rand.Reader); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestReadFileTakesUpToTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, MaxBytes)); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadFile(path); len(data) != MaxBytes || err != nil {
		t.Errorf("at the limit: got %d bytes, %v", len(data), err)
	}
	if err := os.Truncate(path, MaxBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadFile(path); !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), path) {
		t.Errorf("past the limit: got %v", err)
	}
}
