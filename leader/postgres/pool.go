package postgres

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// maxIdle is how long an unused connection is trusted. A firewall may have
// forgotten an older one.
const maxIdle = time.Minute

// sessionSettings overrides the defaults that would break a Swap: a claim must
// be on disk before its job starts, and losing a race is not an error.
const sessionSettings = `
	SET default_transaction_isolation = 'read committed';
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

// lane bounds the connections that one kind of call may use at a time.
type lane chan struct{}

func newLane() lane { return make(lane, 2) }

// pool keeps idle connections. Unlike pgxpool it forgets a broken one at once:
// there a connection to a silent server keeps its place, and delays Close, for
// as long as a whole lease.
type pool struct {
	config *pgx.ConnConfig

	mu     sync.Mutex
	idle   []idleConn // oldest first
	closed bool
}

type idleConn struct {
	conn  *pgx.Conn
	since time.Time
}

// with lends a connection to use.
func (p *pool) with(ctx context.Context, l lane, use func(*pgx.Conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
	case <-ctx.Done():
		return ctx.Err()
	}
	conn, err := p.take(ctx)
	if err != nil {
		return err
	}
	defer p.put(conn)
	return use(conn)
}

func (p *pool) take(ctx context.Context) (*pgx.Conn, error) {
	p.dropIdle(maxIdle)
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		conn := p.idle[last].conn
		p.idle = slices.Delete(p.idle, last, last+1)
		return conn, nil
	}
	p.mu.Unlock()
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, sessionSettings); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

func (p *pool) put(conn *pgx.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, idleConn{conn, time.Now()})
	// What broke one connection has likely broken all, and each would cost the
	// caller a timeout to find out.
	if p.closed || conn.IsClosed() {
		p.dropLocked(0)
	}
}

// dropIdle closes the connections that have been idle for age or longer.
func (p *pool) dropIdle(age time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropLocked(age)
}

func (p *pool) dropLocked(age time.Duration) {
	p.idle = slices.DeleteFunc(p.idle, func(c idleConn) bool {
		old := time.Since(c.since) >= age
		if old {
			hangUp(c.conn)
		}
		return old
	})
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.dropLocked(0)
}

// hangUp sends a goodbye and waits for no answer.
func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}
