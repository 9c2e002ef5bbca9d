package leader

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/ledger"
)

// Context is one term of leadership. It is safe for concurrent use. A nil
// *Context stands for no term: it does not lead, and its Term is 0.
type Context struct {
	role string
	term uint64
	log  *slog.Logger
	bus  *bus.Bus
	// balancer may be nil.
	balancer *Balancer
	// ledgerAccess lets the scheduler acquire the term's ledger.
	ledgerAccess

	deadline deadline
	leading  atomic.Bool

	// A term ends in three stages, each no later than the next. A loss ends all at once.
	active  stage // ends when the step-down begins: no new work may start
	working stage // ends when the grace is over: held work is cancelled
	locked  stage // ends when the lock is no longer renewed, nor the ledger written

	mu    sync.Mutex // guards what follows, and writes of leading
	holds int
	// pins counts those holds that keep the role from moving for balance.
	pins    int
	revoked bus.Receipt
	idle    chan struct{} // closed once the term has ended and no hold is left
}

type ledgerAccess = ledger.Access

// stage is a context that looks at the term's deadline whenever Err is called,
// so it is right even when the process has just woken and no timer has fired.
type stage struct {
	context.Context
	cancel context.CancelCauseFunc
	term   *Context
}

type contextKey struct{}

func (s *stage) Err() error {
	s.term.checkDeadline()
	return s.Context.Err()
}

// Value gives the term to [FromContext].
func (s *stage) Value(key any) any {
	if key == (contextKey{}) {
		return s.term
	}
	return s.Context.Value(key)
}

// FromContext returns the term that ctx derives from, or nil. The contexts of
// leader-only jobs and of [Candidate.Work] have one.
func FromContext(ctx context.Context) *Context {
	c, _ := ctx.Value(contextKey{}).(*Context)
	return c
}

func newContext(parent context.Context, role string, term uint64, b *bus.Bus, log *slog.Logger) *Context {
	c := &Context{role: role, term: term, bus: b, log: log.With("term", term), idle: make(chan struct{})}
	c.locked = newStage(parent, c)
	c.working = newStage(c.locked.Context, c)
	c.active = newStage(c.working.Context, c)
	return c
}

func newStage(parent context.Context, term *Context) stage {
	ctx, cancel := context.WithCancelCause(parent)
	return stage{ctx, cancel, term}
}

// Role names what is led.
func (c *Context) Role() string {
	if c == nil {
		return ""
	}
	return c.role
}

// Term is higher than that of every earlier leader of the role.
func (c *Context) Term() uint64 {
	if c == nil {
		return 0
	}
	return c.term
}

// IsLeader reports whether the term still lasts. It reads the clock on each
// call, so it is right after a freeze or a suspend. Once false, it stays false.
func (c *Context) IsLeader() bool {
	if c == nil {
		return false
	}
	c.checkDeadline()
	return c.leading.Load()
}

// Context ends when the term does. Its cause is the reason in [OnRevoked].
func (c *Context) Context() context.Context {
	if c == nil {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		return ctx
	}
	return &c.active
}

// Yield ends the term so that another replica can lead. When it returns,
// IsLeader is false and OnRevoked is published. It does not wait for held
// work, so a job or a listener may call it.
func (c *Context) Yield() {
	if c != nil {
		c.checkDeadline()
		c.end(ErrYielded)
	}
}

// Hold keeps the lock from being released until release is called, for work
// that must not overlap with the next leader's. ctx ends at once if leadership
// is lost, and in a planned handover when the shutdown grace is over. ok is
// false, and the work must not start, if the term has ended.
// A [Balancer] does not move a role that is held.
func (c *Context) Hold() (ctx context.Context, release func(), ok bool) { return c.hold(1) }

// holdMovably is Hold for work that lasts as long as the term, and so cannot keep the role.
func (c *Context) holdMovably() (ctx context.Context, release func(), ok bool) { return c.hold(0) }

func (c *Context) hold(pins int) (ctx context.Context, release func(), ok bool) {
	if c.IsLeader() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.leading.Load() {
			c.holds++
			c.pins += pins
			return &c.working, sync.OnceFunc(func() { c.release(pins) }), true
		}
	}
	return c.Context(), func() {}, false
}

func (c *Context) release(pins int) {
	c.mu.Lock()
	c.holds--
	c.pins -= pins
	if c.holds == 0 && !c.leading.Load() {
		close(c.idle)
	}
	becameIdle := pins > 0 && c.pins == 0
	c.mu.Unlock()
	if becameIdle {
		c.balancer.becameIdle()
	}
}

// endIfIdle ends the term unless it is over, or has a hold that keeps the role from moving.
func (c *Context) endIfIdle(reason error) (ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pins > 0 || !c.leading.Load() {
		return false
	}
	c.endLocked(reason)
	return true
}

// checkDeadline ends the term if its deadline has passed.
func (c *Context) checkDeadline() {
	if c.deadline.passed() && c.locked.Context.Err() == nil {
		c.lose(errDeadline)
	}
}

// grant begins the term, unless it was lost while it was being set up.
func (c *Context) grant() bool {
	c.checkDeadline()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.active.Context.Err() != nil {
		return false
	}
	c.leading.Store(true)
	bus.Retain(c.bus, OnGranted{c})
	return true
}

// end is the first step of every step-down. Only the first call counts.
func (c *Context) end(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endLocked(reason)
}

func (c *Context) endLocked(reason error) {
	led := c.leading.Swap(false)
	c.active.cancel(reason)
	if errors.Is(reason, ErrLost) {
		c.locked.cancel(reason)
	}
	if led {
		c.revoked = bus.Retract[OnGranted](c.bus, OnRevoked{c, reason})
		if c.holds == 0 {
			close(c.idle)
		}
	}
}

// stepDown ends the term in a planned handover, because this replica is unfit to lead.
// After a freeze the term may be past its deadline too, and then that is a loss.
func (c *Context) stepDown(why error) {
	c.checkDeadline()
	c.end(fmt.Errorf("%w: %w", ErrNotReady, why))
}

// lose ends the term and cancels held work at once.
func (c *Context) lose(why error) { c.end(fmt.Errorf("%w: %w", ErrLost, why)) }
