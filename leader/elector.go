package leader

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/clock"
	"github.com/leadcron/leadcron/internal/lifecycle"
	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/internal/retry"
)

// Elector campaigns for one role, term after term.
type Elector struct {
	config    Config
	store     *backend.Store
	bus       *bus.Bus
	log       *slog.Logger
	clock     clock.Clock
	observer  *observer
	lifecycle *lifecycle.Lifecycle

	// self is set when Run begins. sequence counts its writes of the lock, which
	// the campaign and the renewal make in turn.
	self     backend.Member
	sequence uint64
	// isNew says that this run has neither led nor told a leader of itself, and introducing holds that write.
	isNew       bool
	introducing sync.WaitGroup
}

// NewElector returns an Elector that publishes on events. It does no I/O.
// A bus serves one role: its listeners and its [Candidate] take any grant for their own.
func NewElector(b *Backend, events *bus.Bus, c Config) (*Elector, error) {
	if b == nil || events == nil {
		return nil, errors.New("an Elector needs a backend and a bus")
	}
	if err := c.complete(); err != nil {
		return nil, err
	}
	store := backend.Unwrap(b)
	if err := claimBus(events, store.Role); err != nil {
		return nil, err
	}
	log := logqueue.Wrap(c.Log).With("role", store.Role, "identity", c.Identity)
	return &Elector{
		config: c, store: store, bus: events, log: log, clock: store.Clock,
		observer:  &observer{role: store.Role, identity: c.Identity, bus: events, clock: store.Clock, balancer: c.Balancer, changed: make(chan struct{}, 1)},
		lifecycle: lifecycle.New(c.ShutdownGrace, log),
	}, nil
}

// Identity names this replica.
func (e *Elector) Identity() string { return e.config.Identity }

// Role names what the Elector campaigns for.
func (e *Elector) Role() string { return e.store.Role }

// Leader returns the identity last seen to hold the role, or "" if there is
// none. It is for display: to act as the leader, ask a [Context].
func (e *Elector) Leader() string { return e.observer.get().leader() }

// Run campaigns until ctx ends or Shutdown is called, then steps down and
// returns nil. No backend fault ends it. After it has returned it may be
// called again, unless Shutdown was.
func (e *Elector) Run(ctx context.Context) error { return e.lifecycle.Run(ctx, e.run) }

func (e *Elector) run(ctx context.Context) {
	defer logqueue.Flush(e.log)
	e.self = backend.Member{Identity: e.config.Identity, Incarnation: rand.Text()[:16], Log: e.log}
	e.isNew = true
	defer e.introducing.Wait()
	e.observer.reset(e.store)
	defer e.observer.reset(e.store)

	// Watches outlive ctx, for the length of the step-down.
	base, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var watches sync.WaitGroup
	defer watches.Wait()
	defer cancel()

	leave, ok := e.register(ctx)
	if !ok {
		return
	}
	defer leave()
	leaveBalancer := e.config.Balancer.join(e)
	defer leaveBalancer()
	e.watch(base, &watches)
	for e.awaitRights(ctx) {
		won := e.campaign(ctx)
		if won == nil {
			return
		}
		e.isNew = false
		sitOut := won.lead(ctx)
		retry.Sleep(ctx, sitOut)
	}
}

// Shutdown makes Run step down, and waits for it. If ctx ends too soon for the
// shutdown grace, the grace is shortened, so that there is time to release the lock.
func (e *Elector) Shutdown(ctx context.Context) error { return e.lifecycle.Shutdown(ctx) }

// register makes this process's death provable until leave is called. It fails only if ctx ends.
func (e *Elector) register(ctx context.Context) (leave func(), ok bool) {
	if e.store.DeathDetector == nil {
		return func() {}, true
	}
	err := e.policy("join the election").Do(ctx, func(ctx context.Context) (err error) {
		leave, err = e.store.DeathDetector.Register(ctx, e.self)
		if err != nil {
			e.failedToAcquire(err)
		}
		return err
	})
	return leave, err == nil
}

// awaitRights keeps a replica from campaigning while its Scheduler lacks a right. It fails only if ctx ends.
func (e *Elector) awaitRights(ctx context.Context) (ok bool) {
	err := e.policy("check the rights without which this replica does not campaign").Do(ctx, func(ctx context.Context) error {
		err := e.store.Rights.Check(ctx)
		if err != nil {
			e.failedToAcquire(err)
		}
		return err
	})
	return err == nil
}

// policy lets no single request use up the renew deadline.
func (e *Elector) policy(activity string) retry.Policy {
	return retry.Policy{Timeout: e.config.RenewDeadline / 3, MaxPause: e.config.RetryPeriod, Fault: retry.NewFault(e.log, activity)}
}
