package daemon

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Line is one line of output. Only Text is set unless it is slog's JSON.
type Line struct {
	Text       string
	Time       time.Time
	Level, Msg string

	fields map[string]json.RawMessage
}

func parse(text []byte) Line {
	l := Line{Text: string(text)}
	if json.Unmarshal(text, &l.fields) == nil {
		l.Time, l.Level, l.Msg = l.Instant("time"), l.Str("level"), l.Str("msg")
	}
	return l
}

// Str returns a field as text, or "".
func (l Line) Str(key string) (s string) {
	if json.Unmarshal(l.fields[key], &s) != nil {
		return string(l.fields[key])
	}
	return s
}

// Int returns a field that is a whole number, or 0.
func (l Line) Int(key string) int64 {
	n, _ := strconv.ParseInt(l.Str(key), 10, 64)
	return n
}

// Instant returns a field that is a time, or the zero time.
func (l Line) Instant(key string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, l.Str(key))
	return at
}

// Log keeps the lines written to it. It is safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	lines   []Line
	partial []byte
}

// Write keeps an unfinished line back until its end comes.
func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partial = append(l.partial, data...)
	for {
		text, rest, whole := bytes.Cut(l.partial, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		l.lines, l.partial = append(l.lines, parse(text)), rest
	}
}

// Lines returns every line so far. Do not change them.
func (l *Log) Lines() []Line {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.lines)
}

// Find returns the lines so far that contain all the texts.
func (l *Log) Find(texts ...string) (found []Line) {
	for _, line := range l.Lines() {
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line.Text, text) }) {
			found = append(found, line)
		}
	}
	return found
}

// Tail returns the last n lines as they were written.
func (l *Log) Tail(n int) string {
	var b strings.Builder
	lines := l.Lines()
	for _, line := range lines[max(0, len(lines)-n):] {
		b.WriteString(line.Text + "\n")
	}
	return b.String()
}
