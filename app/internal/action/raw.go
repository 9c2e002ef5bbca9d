package action

import (
	"context"
	"io"
	"log/slog"
	"os"

	"github.com/leadcron/leadcron/internal/logqueue"
)

// This file passes a command's masked output through. It goes through a log's queue,
// so that a stream which nobody reads cannot keep a run from ending.

var rawStdout, rawStderr = newRawStream(os.Stdout), newRawStream(os.Stderr)

// rawStream is a writer that waits for a slow reader, and drops what a stalled one does not take.
type rawStream struct{ queue *slog.Logger }

func newRawStream(to io.Writer) rawStream {
	return rawStream{logqueue.Verbatim(logqueue.Bulk(logqueue.Wrap(slog.New(rawHandler{to}))))}
}

func (s rawStream) Write(p []byte) (int, error) {
	s.queue.Info(string(p))
	return len(p), nil
}

func (s rawStream) flush() { logqueue.Flush(s.queue) }

// rawHandler writes each record's message, and nothing else.
type rawHandler struct{ to io.Writer }

func (h rawHandler) Enabled(context.Context, slog.Level) bool { return true }
func (h rawHandler) WithAttrs([]slog.Attr) slog.Handler       { return h }
func (h rawHandler) WithGroup(string) slog.Handler            { return h }

func (h rawHandler) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	if record.Level != slog.LevelInfo { // the queue's own notice of what it has dropped
		text = "\n[leadcron] " + text + "\n"
	}
	_, err := io.WriteString(h.to, text)
	return err
}
