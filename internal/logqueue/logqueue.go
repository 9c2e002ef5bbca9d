// Package logqueue keeps a log that has stalled, such as a pipe that nobody
// reads, from stalling the program. Lines wait in a bounded queue, and one
// goroutine hands them to the real handler in order. Lines that do not fit are
// dropped and counted. Secrets are masked on the way.
package logqueue

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/internal/secret"
)

const (
	// capacity holds a few lines from each of 10,000 runs that end together.
	capacity = 1 << 15
	// bulkCapacity is where a [Bulk] logger starts to wait.
	bulkCapacity = 1 << 9
	// stalledAfter is how long one line may take before nobody waits for the log.
	stalledAfter = time.Second
	// flushLimit bounds a Flush of a log that is slow but has not stalled.
	flushLimit = 2 * time.Second
)

// Wrap returns a logger whose calls never block. It returns log itself if that
// already comes from Wrap, so that all parts of a program share one order.
func Wrap(log *slog.Logger) *slog.Logger {
	if _, wrapped := log.Handler().(handler); wrapped {
		return log
	}
	return slog.New(handler{target: log.Handler(), queue: &queue{root: log.Handler()}})
}

// Bulk returns a logger for a source that can outrun any log, such as a command's
// output. Its calls wait for a log that is slow, and drop lines only if it has
// stalled. A log that does not come from [Wrap] is returned as it is.
func Bulk(log *slog.Logger) *slog.Logger {
	h, wrapped := log.Handler().(handler)
	if !wrapped {
		return log
	}
	h.bulk = true
	return slog.New(h)
}

// Mask has secrets masked in all that goes through log's queue. Without it, only the passwords of URLs are.
func Mask(log *slog.Logger, secrets *secret.Set) {
	if h, wrapped := log.Handler().(handler); wrapped {
		h.queue.secrets.Store(secrets)
	}
}

// Verbatim returns a logger for lines that are masked already, and are not searched again.
func Verbatim(log *slog.Logger) *slog.Logger {
	h, wrapped := log.Handler().(handler)
	if !wrapped {
		return log
	}
	h.verbatim = true
	return slog.New(h)
}

// Flush waits until the lines so far are written. It gives up if the log has
// stalled, and after 2 s in any case.
func Flush(log *slog.Logger) {
	if h, wrapped := log.Handler().(handler); wrapped {
		ctx, cancel := context.WithTimeout(context.Background(), flushLimit)
		defer cancel()
		h.queue.waitUntilAtMost(ctx, 0)
	}
}

// Dropped returns how many lines of log were dropped.
func Dropped(log *slog.Logger) int64 {
	if h, wrapped := log.Handler().(handler); wrapped {
		return h.queue.dropped.Load()
	}
	return 0
}

// LastDrop returns when a line of log was last dropped, or the zero time.
func LastDrop(log *slog.Logger) time.Time {
	if h, wrapped := log.Handler().(handler); wrapped {
		if at := h.queue.lastDrop.Load(); at != nil {
			return *at
		}
	}
	return time.Time{}
}

type handler struct {
	target   slog.Handler
	queue    *queue
	bulk     bool
	verbatim bool
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.target.Enabled(ctx, level)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.target = h.target.WithAttrs(h.queue.secrets.Load().MaskAttrs(attrs))
	return h
}

func (h handler) WithGroup(name string) slog.Handler {
	h.target = h.target.WithGroup(name)
	return h
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	if h.bulk && !h.queue.waitUntilAtMost(context.Background(), bulkCapacity) {
		h.queue.drop()
		return nil
	}
	h.queue.add(&line{ctx, h.target, record.Clone(), h.verbatim})
	return nil
}

type line struct {
	ctx      context.Context
	target   slog.Handler
	record   slog.Record
	verbatim bool
}

// queue holds a goroutine only while it holds lines.
type queue struct {
	root     slog.Handler
	dropped  atomic.Int64
	secrets  atomic.Pointer[secret.Set]
	lastDrop atomic.Pointer[time.Time]

	mu sync.Mutex
	// lines starts with the one that is being written, since the time in writing.
	lines   []*line
	writing time.Time
	// written is closed when a line has been written. It is nil if nobody waits.
	written chan struct{}
	// announced is how many dropped lines the log has been told of.
	announced int64
}

func (q *queue) drop() {
	q.dropped.Add(1)
	q.lastDrop.Store(new(time.Now()))
}

func (q *queue) add(l *line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) >= capacity {
		q.drop()
		return
	}
	q.lines = append(q.lines, l)
	if len(q.lines) == 1 {
		q.writing = time.Now()
		go q.drain(l)
	}
}

func (q *queue) drain(first *line) {
	for l := first; l != nil; l = q.next() {
		l.write(q.secrets.Load())
	}
}

func (l *line) write(secrets *secret.Set) {
	defer func() { _ = recover() }() // there is nowhere to report a broken log
	if !l.verbatim {
		l.record = secrets.MaskRecord(l.record)
	}
	_ = l.target.Handle(l.ctx, l.record)
}

// next removes the line that was written, and returns the one after it or nil.
func (q *queue) next() *line {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lines[0] = nil
	q.lines = q.lines[1:]
	q.writing = time.Now()
	if q.written != nil {
		close(q.written)
		q.written = nil
	}
	if dropped := q.dropped.Load(); dropped > q.announced && len(q.lines) < bulkCapacity {
		notice := slog.NewRecord(q.writing, slog.LevelError, "log lines were dropped, because the log was not being read", 0)
		notice.AddAttrs(slog.Int64("lines", dropped-q.announced))
		q.announced = dropped
		q.lines = append(q.lines, &line{context.Background(), q.root, notice, true})
	}
	if len(q.lines) == 0 {
		q.lines = nil
		return nil
	}
	return q.lines[0]
}

// waitUntilAtMost waits until the queue holds at most n lines. It reports false
// if the log has stalled or ctx has ended.
func (q *queue) waitUntilAtMost(ctx context.Context, n int) bool {
	for {
		q.mu.Lock()
		if len(q.lines) <= n {
			q.mu.Unlock()
			return true
		}
		if q.written == nil {
			q.written = make(chan struct{})
		}
		written, left := q.written, stalledAfter-time.Since(q.writing)
		q.mu.Unlock()

		select {
		case <-written:
		case <-time.After(left):
			return false
		case <-ctx.Done():
			return false
		}
	}
}
