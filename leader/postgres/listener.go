package postgres

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
)

// listener lets watches share one connection, both to hear
// of changes and to read them. It is open only while there are any watches.
type listener struct {
	pool   *pool
	table  table
	log    *onceLog
	survey survey

	mu      sync.Mutex
	current *session
}

// session is the life of one such connection.
type session struct {
	stop context.CancelFunc
	done chan struct{}
	// err is set before done is closed. It is nil if the primary has moved.
	err error

	// The listener's mutex guards these.
	watches map[*watch]bool
	// interrupt ends the session's present wait, so that it serves a new watch.
	interrupt context.CancelFunc
}

// reader reads what a watch follows. It may leave out the value of version known.
type reader func(ctx context.Context, c *conn, known backend.Version) (snapshot, error)

// watch is one call of Watch.
type watch struct {
	key  key
	read reader
	// latest has the last state that the caller has yet to take.
	latest chan snapshot

	// pollIsDue asks the session for a read, though no notification has come.
	pollIsDue atomic.Bool

	// Only the session's goroutine uses these. polls says that the watch has asked for such reads.
	reported, polls bool
	version         backend.Version
}

// report replaces a state that was not taken, so a slow caller delays nobody.
func (w *watch) report(state snapshot) {
	w.reported, w.version = true, state.Version
	select {
	case <-w.latest:
	default:
	}
	w.latest <- state
}

// poller says how long to wait from now, and whether to read then with no notification.
type poller func() (wait time.Duration, reads bool)

// watch is like backend.Record.Watch, for what read finds after a notification about k. poll may be nil.
func (l *listener) watch(ctx context.Context, k key, read reader, poll poller, seen func(snapshot)) error {
	s, w := l.join(k, read)
	defer l.leave(s, w)
	for ctx.Err() == nil {
		var (
			waited <-chan time.Time
			reads  bool
		)
		if poll != nil {
			var wait time.Duration
			wait, reads = poll()
			waited = time.After(wait)
		}
		select {
		case state := <-w.latest:
			seen(state)
		case <-waited:
			if reads {
				l.askToRead(s, w)
			}
		case <-s.done:
			return s.err
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l *listener) askToRead(s *session, w *watch) {
	w.pollIsDue.Store(true)
	l.mu.Lock()
	defer l.mu.Unlock()
	s.interrupt()
}

// join adds a watch to the session, and starts one if there is none.
func (l *listener) join(k key, read reader) (*session, *watch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		ctx, stop := context.WithCancel(context.Background())
		l.current = &session{stop: stop, done: make(chan struct{}), watches: map[*watch]bool{}, interrupt: func() {}}
		go l.run(ctx, l.current)
	}
	w := &watch{key: k, read: read, latest: make(chan snapshot, 1)}
	l.current.watches[w] = true
	l.current.interrupt()
	return l.current, w
}

// leave ends the session with its last watch, and waits for that.
func (l *listener) leave(s *session, w *watch) {
	l.mu.Lock()
	delete(s.watches, w)
	last := len(s.watches) == 0
	if last && l.current == s {
		l.current = nil
	}
	l.mu.Unlock()
	if last {
		s.stop()
		<-s.done
	}
}

// watches returns the session's watches. The next one to join calls interrupt.
func (l *listener) watches(s *session, interrupt context.CancelFunc) []*watch {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.interrupt = interrupt
	return slices.Collect(maps.Keys(s.watches))
}

func (l *listener) run(ctx context.Context, s *session) {
	defer close(s.done)
	s.err = l.serve(ctx, s)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == s {
		l.current = nil
	}
}

func (l *listener) serve(ctx context.Context, s *session) error {
	bounded, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	// A read-only server may have been replaced, and would then report no change.
	c, err := l.pool.dialer.connect(bounded, writing)
	if err != nil {
		return err
	}
	unlink := context.AfterFunc(c.current, s.stop)
	defer unlink()

	f := &feed{conn: c, table: l.table, log: l.log, survey: l.survey, shared: &l.pool.turns.shared}
	err = f.start(bounded)
	for err == nil {
		wait, interrupt := context.WithCancel(ctx)
		err = f.step(ctx, wait, l.watches(s, interrupt))
		interrupt()
	}
	if ctx.Err() != nil {
		c.close()
		return nil
	}
	if isRefusal(err) {
		c.close()
		return err
	}
	l.pool.discard(c, err) // the listener is the first to learn of a restart
	return err
}
