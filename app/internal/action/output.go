package action

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/internal/runoutput"
	"github.com/leadcron/leadcron/internal/secret"
)

const (
	maxLine    = 8 << 10 // a longer line is logged in pieces
	maxTail    = 1500
	maxSummary = 200
)

// output is where a command's two streams go: masked, to the run's output, the log and the error.
type output struct {
	stdout, stderr stream
	tail           tail
}

type stream struct {
	// masked is what the command writes to.
	masked *secret.Writer
	lines  lineWriter
	// raw is nil unless the stream goes to leadcron's own, in place of the log.
	raw *rawStream
}

func newOutput(ctx context.Context, log *slog.Logger, raw bool) *output {
	kept := runoutput.From(ctx)
	o := &output{tail: tail{withheld: kept.Discards}}
	if raw {
		log = slog.New(slog.DiscardHandler)
		o.stdout.raw, o.stderr.raw = &rawStdout, &rawStderr
	}
	log = logqueue.Verbatim(logqueue.Bulk(log))
	for name, s := range map[string]*stream{"stdout": &o.stdout, "stderr": &o.stderr} {
		s.lines = lineWriter{log: log, tail: &o.tail, stream: name}
		writers := []io.Writer{kept, &s.lines}
		if raw {
			writers = append(writers, s.raw)
		}
		s.masked = secret.From(ctx).Writer(io.MultiWriter(writers...))
	}
	return o
}

// flush passes on the unfinished lines of a command that has ended.
func (o *output) flush() {
	for _, s := range []*stream{&o.stdout, &o.stderr} {
		s.masked.Flush()
		s.lines.flush()
		if s.raw != nil {
			s.raw.flush()
		}
	}
}

// lineWriter logs one stream of a command, line by line.
type lineWriter struct {
	log     *slog.Logger
	tail    *tail
	stream  string
	pending []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		piece, complete := bytes.CutSuffix(piece, []byte("\n"))
		w.pending = append(w.pending, piece...)
		for len(w.pending) > maxLine {
			cut := maxLine
			for cut > maxLine-utf8.UTFMax && !utf8.RuneStart(w.pending[cut]) {
				cut--
			}
			w.emit(w.pending[:cut])
			w.pending = append(w.pending[:0], w.pending[cut:]...)
		}
		if complete {
			w.flush()
		}
	}
	return len(p), nil
}

// flush ends the current line.
func (w *lineWriter) flush() {
	w.emit(bytes.TrimSuffix(w.pending, []byte("\r")))
	w.pending = w.pending[:0]
}

func (w *lineWriter) emit(b []byte) {
	if len(bytes.TrimSpace(b)) == 0 {
		return
	}
	line := strings.ToValidUTF8(string(b), "\uFFFD")
	w.log.Info("job output", "stream", w.stream, "line", line)
	w.tail.add(line, w.stream == "stderr")
}

// tail keeps the end of both streams.
type tail struct {
	// withheld keeps the output out of the error, which is stored too.
	withheld bool

	mu   sync.Mutex
	text []byte
	// summary is the last line of standard error or, without one, of output.
	summary   string
	sawStderr bool
}

func (t *tail) add(line string, stderr bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(append(t.text, '\n'), line...)
	t.text = t.text[max(0, len(t.text)-maxTail):]
	if stderr || !t.sawStderr {
		t.summary, t.sawStderr = line, stderr
	}
}

// explain adds the output to err, the most telling line first, since the
// ledger keeps only the start of an error.
func (t *tail) explain(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.summary == "" || t.withheld {
		return err
	}
	summary := strings.ToValidUTF8(t.summary[:min(len(t.summary), maxSummary)], "")
	text := strings.ToValidUTF8(strings.TrimPrefix(string(t.text), "\n"), "")
	if text == summary {
		return fmt.Errorf("%w: %s", err, summary)
	}
	return fmt.Errorf("%w: %s\nend of output:\n%s", err, summary, text)
}
