package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
)

// How long an unused connection stays open. A leader writes at each renewal, so
// it keeps one. A follower only reads, now and then, so it keeps none.
const (
	keepAfterWrite = 15 * time.Second
	keepAfterRead  = time.Second
)

// lane bounds the connections that one kind of call may use at a time.
type lane chan struct{}

func newLane() lane { return make(lane, 2) }

// pool keeps idle connections. Unlike pgxpool it forgets a broken one at once:
// there a connection to a silent server keeps its place, and delays Close, for
// as long as a whole lease.
type pool struct {
	dialer *dialer
	turns  turns

	mu     sync.Mutex
	idle   []*poolConn // the last is used next
	closed bool
}

type poolConn struct {
	*conn
	// keepUntil is when expiry closes the connection, if it is idle then.
	keepUntil time.Time
	expiry    *time.Timer
}

// with lends a connection to use. Unless use returns nil, [backend.ErrConflict]
// or the refusal of a table, the connection is not used again.
func (p *pool) with(ctx context.Context, l lane, need access, use func(*conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
	case <-ctx.Done():
		return ctx.Err()
	}
	endTurn := p.turns.await(ctx)
	defer endTurn()
	c := p.takeIdle()
	if c == nil {
		fresh, err := p.dialer.connect(ctx, need)
		if err != nil {
			return err
		}
		c = &poolConn{conn: fresh}
	}
	err := use(c.conn)
	switch {
	case err == nil && need == writing:
		p.put(c, keepAfterWrite)
	case err == nil || errors.Is(err, backend.ErrConflict) || isRefusal(err):
		p.put(c, keepAfterRead)
	default:
		p.discard(c.conn, err)
	}
	return err
}

// takeIdle returns nil if no idle connection leads to the primary.
func (p *pool) takeIdle() *poolConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeIdle(func(c *poolConn) bool { return c.current.Err() != nil })
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	c := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	c.expiry.Stop()
	return c
}

// put keeps a connection for at least keep.
func (p *pool) put(c *poolConn, keep time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || !c.writable {
		c.close()
		return
	}
	keep = max(keep, time.Until(c.keepUntil))
	c.keepUntil = time.Now().Add(keep)
	c.expiry = time.AfterFunc(keep, p.closeExpired)
	p.idle = append(p.idle, c)
}

func (p *pool) closeExpired() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeIdle(func(c *poolConn) bool { return time.Until(c.keepUntil) <= 0 })
}

// discard closes a connection that has failed, and the idle ones with it. Their
// server has likely gone or been demoted too, or their user revoked, and each
// would cost a caller a try to find out.
func (p *pool) discard(c *conn, fault error) {
	c.close()
	if errors.Is(fault, context.DeadlineExceeded) {
		p.dialer.noteTimeout(c.address)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeIdle(func(idle *poolConn) bool { return idle.address == c.address })
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.closeIdle(func(*poolConn) bool { return true })
}

// closeIdle needs the mutex held.
func (p *pool) closeIdle(unwanted func(*poolConn) bool) {
	var kept []*poolConn
	for _, c := range p.idle {
		if unwanted(c) {
			c.expiry.Stop()
			c.close()
		} else {
			kept = append(kept, c)
		}
	}
	p.idle = kept
}
