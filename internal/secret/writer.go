package secret

import (
	"bytes"
	"io"
)

// maxHeldBack is how much of an unfinished line a Writer holds before it passes some on.
const maxHeldBack = 8 * Reach

// Writer masks a stream, wherever its writes are cut. No secret spans lines, so it passes on
// whole lines at once, and holds back the last one until that ends or grows long.
type Writer struct {
	secrets *Set
	to      io.Writer
	// line is the end of the unfinished line. Its first bytes, up to sent, have been passed on.
	line []byte
	sent int
}

// Writer returns one that writes to a writer which never fails. Flush it at the stream's end.
func (s *Set) Writer(to io.Writer) *Writer { return &Writer{secrets: s, to: to} }

// Write never fails.
func (w *Writer) Write(p []byte) (int, error) {
	whole := p[:bytes.LastIndexAny(p, "\r\n")+1]
	unfinished := p[len(whole):]
	if len(whole) > 0 && len(w.line) > 0 {
		end := bytes.IndexAny(whole, "\r\n") + 1
		w.line = append(w.line, whole[:end]...)
		w.Flush()
		whole = whole[end:]
	}
	w.send(whole, 0, len(whole))

	w.line = append(w.line, unfinished...)
	if len(w.line) > maxHeldBack {
		end := len(w.line) - Reach
		w.send(w.line, w.sent, end)
		w.line = append(w.line[:0], w.line[end-Reach:]...)
		w.sent = Reach
	}
	return len(p), nil
}

// Flush passes on what is held back.
func (w *Writer) Flush() {
	w.send(w.line, w.sent, len(w.line))
	w.line, w.sent = w.line[:0], 0
}

func (w *Writer) send(text []byte, start, end int) {
	if start < end {
		_, _ = w.to.Write(w.secrets.MaskPart(text, start, end))
	}
}
