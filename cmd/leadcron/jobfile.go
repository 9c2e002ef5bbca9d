package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// This file reads a file that has the JSON of one job on each line, a part at a time.

// maxJobLine is the length of the longest line, in bytes of UTF-8.
const maxJobLine = 64 << 10

// jobFile is UTF-8, unless a byte order mark says UTF-16.
type jobFile struct {
	text *bufio.Reader
	// lines counts those that are read. line is the last, cut off just above maxJobLine.
	lines   int
	line    []byte
	afterCR bool
}

func newJobFile(r io.Reader) *jobFile {
	return &jobFile{text: bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxJobLine)}
}

// checkForm refuses a file that begins in such a way that each of its lines would be refused.
func (f *jobFile) checkForm() error {
	head, err := f.text.Peek(maxJobLine)
	isWhole := errors.Is(err, io.EOF)
	if err != nil && !isWhole {
		return err
	}
	head = bytes.TrimSpace(head)
	firstLine := head
	if end := bytes.IndexAny(head, "\r\n"); end >= 0 {
		firstLine = head[:end]
	}
	switch {
	case bytes.ContainsRune(firstLine, 0):
		return errors.New("it is not text: unpack it, or save it as UTF-8")
	case bytes.HasPrefix(head, []byte("[")):
		return errors.New("it is a JSON array, and each job needs a line of its own: convert it with jq -c '.[]'")
	case !bytes.HasPrefix(head, []byte("{")), len(firstLine) == len(head), json.Valid(firstLine):
		return nil
	}
	err = json.NewDecoder(bytes.NewReader(head)).Decode(new(json.RawMessage))
	goesOnBeyondHead := errors.Is(err, io.ErrUnexpectedEOF) && !isWhole
	if goesOnBeyondHead || err == nil && !beginsWithJSON(firstLine) {
		return errors.New("its JSON is spread over several lines, and each job needs to be on one: convert it with jq -c '.jobs[]? // .'")
	}
	return nil
}

func beginsWithJSON(text []byte) bool {
	return json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)) == nil
}

// readLine takes LF, CRLF, CR and the end of the file as the end of a line.
func (f *jobFile) readLine() error {
	f.line = f.line[:0]
	for {
		c, err := f.text.ReadByte()
		if errors.Is(err, io.EOF) && len(f.line) > 0 {
			c, err = '\n', nil
		}
		if err != nil {
			return err
		}
		endsCRLF := f.afterCR && c == '\n'
		f.afterCR = c == '\r'
		switch {
		case endsCRLF:
		case c == '\n', c == '\r':
			f.lines++
			return nil
		case len(f.line) <= maxJobLine:
			f.line = append(f.line, c)
		}
	}
}

// partSize bounds a part: its lines that are not blank, and the bytes of its jobs.
type partSize struct{ lines, bytes int }

// filePart is the lines up to lastLine that follow the part before.
type filePart struct {
	// jobs has the lines that are JSON, and lineOf the number of each.
	jobs     []json.RawMessage
	lineOf   []int
	refused  []refusedLine
	lastLine int
}

type refusedLine struct {
	number int
	cause  string
}

// readPart returns the last part together with io.EOF, or with the error that has ended it.
func (f *jobFile) readPart(size partSize) (part filePart, _ error) {
	part.lastLine = f.lines
	for room := size.bytes; room >= maxJobLine && len(part.jobs)+len(part.refused) < size.lines; {
		if err := f.readLine(); err != nil {
			return part, err
		}
		part.lastLine = f.lines
		switch job, err := jsonIn(f.line); {
		case err != nil:
			part.refused = append(part.refused, refusedLine{f.lines, err.Error()})
		case job != nil:
			part.jobs = append(part.jobs, job)
			part.lineOf = append(part.lineOf, f.lines)
			room -= len(job)
		}
	}
	return part, nil
}

// jsonIn returns a copy of a line's JSON, or nil for a blank line.
func jsonIn(line []byte) (value json.RawMessage, _ error) {
	if len(line) > maxJobLine {
		return nil, fmt.Errorf("it is longer than %d bytes", maxJobLine)
	}
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))) // files that are joined keep their marks
	if len(line) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(line, &value); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return value, nil
}
