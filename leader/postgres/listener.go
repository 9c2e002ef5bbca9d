package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// channel carries "<role>/<record>" after each write.
const channel = "leadcron"

// watchTimeout bounds each exchange of a watch, whose caller sets no deadline.
// It is also how long the listener stays silent before it pings the server.
const watchTimeout = 10 * time.Second

// listener lets all of a backend's watches share one connection, which is open
// only while there are any.
type listener struct {
	pool *pool

	mu      sync.Mutex
	current *session
}

// session is the life of one listening connection.
type session struct {
	stop context.CancelFunc
	done chan struct{}
	err  error // set before done is closed

	// The listener's mutex guards these.
	topics    map[chan struct{}]string
	listening bool
}

// join returns a channel that is signalled once notifications are sure to
// arrive, and then after each one for topic.
func (l *listener) join(topic string) (*session, chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		ctx, stop := context.WithCancel(context.Background())
		l.current = &session{stop: stop, done: make(chan struct{}), topics: map[chan struct{}]string{}}
		go l.run(ctx, l.current)
	}
	changed := make(chan struct{}, 1)
	l.current.topics[changed] = topic
	if l.current.listening {
		changed <- struct{}{}
	}
	return l.current, changed
}

// leave ends the session with its last watch, and waits for that.
func (l *listener) leave(s *session, changed chan struct{}) {
	l.mu.Lock()
	delete(s.topics, changed)
	last := len(s.topics) == 0
	if last && l.current == s {
		l.current = nil
	}
	l.mu.Unlock()
	if last {
		s.stop()
		<-s.done
	}
}

func (l *listener) run(ctx context.Context, s *session) {
	defer close(s.done)
	s.err = l.listen(ctx, s)
	if ctx.Err() == nil {
		l.pool.dropIdle(0) // the listener is the first to learn of a restart
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == s {
		l.current = nil
	}
}

func (l *listener) listen(ctx context.Context, s *session) error {
	var conn *pgx.Conn
	err := bounded(ctx, func(ctx context.Context) (err error) {
		conn, err = pgx.ConnectConfig(ctx, l.pool.config)
		return err
	})
	if err != nil {
		return err
	}
	defer hangUp(conn)
	err = bounded(ctx, func(ctx context.Context) error {
		_, err := conn.Exec(ctx, "LISTEN "+channel)
		return err
	})
	if err != nil {
		return err
	}
	l.signal(s, "")
	for err == nil {
		err = bounded(ctx, func(ctx context.Context) error {
			n, err := conn.WaitForNotification(ctx)
			if err == nil {
				l.signal(s, n.Payload)
			}
			return err
		})
		if err != nil && ctx.Err() == nil && !conn.IsClosed() {
			err = bounded(ctx, conn.Ping)
		}
	}
	return err
}

// signal wakes the watches of a topic, or all if it is empty.
func (l *listener) signal(s *session, topic string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.listening = true
	for changed, wanted := range s.topics {
		if topic == "" || topic == wanted {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
}

func bounded(ctx context.Context, exchange func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	return exchange(ctx)
}
