// Package runoutput holds the end of what a run prints. The scheduler gives each run
// a Tail, and the run's action finds it in its context.
package runoutput

import (
	"context"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/leadcron/leadcron/internal/secret"
)

// Limit is how many bytes of a run's output are kept.
const Limit = 16 << 10

// held is how many a Tail holds at least. Those before the Limit show where a secret begins.
const held = Limit + secret.Reach

// Key is the context key of a run's *Tail.
type Key struct{}

// From returns the Tail of the run that ctx belongs to. Outside a run, it is a new one that nobody reads.
func From(ctx context.Context) *Tail {
	if tail, found := ctx.Value(Key{}).(*Tail); found {
		return tail
	}
	return &Tail{}
}

// Tail keeps the last [Limit] bytes that are written to it. It is safe for concurrent use.
type Tail struct {
	// Discards says that nothing may be kept. Set it before the first write.
	Discards bool
	// Secrets are masked in the text. Set it before the first write.
	Secrets *secret.Set

	mu      sync.Mutex
	written int64
	// end has up to twice what must be held, so that few writes must move it.
	end []byte
}

// Write never fails or waits.
func (t *Tail) Write(p []byte) (int, error) {
	if t.Discards {
		return len(p), nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.written += int64(len(p))
	kept := p[max(0, len(p)-held):]
	if len(t.end)+len(kept) > 2*held {
		t.end = append(t.end[:0], t.end[len(t.end)-held:]...)
	}
	t.end = append(t.end, kept...)
	return len(p), nil
}

// Note adds a line of leadcron's own.
func (t *Tail) Note(text string) {
	line := "[leadcron] " + text + "\n"
	if before, _ := t.Text(); before != "" && !strings.HasSuffix(before, "\n") {
		line = "\n" + line
	}
	_, _ = t.Write([]byte(line))
}

// IsEmpty reports whether nothing is kept.
func (t *Tail) IsEmpty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.written == 0
}

// Text returns what is kept, masked, as UTF-8 without NUL, which every backend can store,
// and whether its beginning is missing.
func (t *Tail) Text() (text string, truncated bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	const replacement = string(utf8.RuneError)
	start := len(t.end) - len(End(string(t.end), Limit))
	text = strings.ToValidUTF8(string(t.Secrets.MaskPart(t.end, start, len(t.end))), replacement)
	text = strings.ReplaceAll(text, "\x00", replacement)
	return End(text, Limit), t.written > Limit || len(text) > Limit
}

// End returns at most the last limit bytes of text, and splits no character.
func End(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = text[len(text)-limit:]
	for skipped := 1; skipped < utf8.UTFMax && text != "" && !utf8.RuneStart(text[0]); skipped++ {
		text = text[1:]
	}
	return text
}
