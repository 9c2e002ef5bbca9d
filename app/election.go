package app

import (
	"cmp"
	"context"
	"sync"

	"github.com/leadcron/leadcron/leader"
)

// Election starts and stops this replica's campaign for all of its roles. The application's start
// does the former unless leader.auto-startup is false, and its stop the latter.
type Election struct {
	setup *setup
	roles roles

	mu     sync.Mutex
	wanted bool
	live   bool // between the application's start and stop
	barred bool // the scheduler has failed, so no term would run a job
	cancel context.CancelFunc
	done   chan struct{} // of the latest campaign
}

func newElection(s *setup, all roles) *Election {
	done := make(chan struct{})
	close(done)
	return &Election{setup: s, roles: all, wanted: s.config.Leader.AutoStartup, done: done}
}

// Identity names this replica.
func (e *Election) Identity() string { return e.roles[0].elector.Identity() }

// Role names the main role.
func (e *Election) Role() string { return e.roles[0].name }

// Leader returns the identity last seen to hold the main role, or "". It is for
// display: to act as the leader, ask the leader.Candidate.
func (e *Election) Leader() string { return e.roles[0].elector.Leader() }

// Candidate returns the Candidate of one of the config's roles, or an error for any
// other. An empty role is the main one.
func (e *Election) Candidate(role string) (*leader.Candidate, error) {
	r, err := e.roles.find(role)
	if err != nil {
		return nil, err
	}
	return r.candidate, nil
}

// Start begins the campaign, once the application has started. It does not
// wait, and does nothing if the campaign is going or leader.enabled is false.
func (e *Election) Start() { e.set(func() { e.wanted = true }) }

// Stop ends the campaign until the next Start, and waits for the step-down or
// for ctx to end. The step-down waits for jobs and listeners, so they must not
// wait for Stop.
func (e *Election) Stop(ctx context.Context) error {
	return await(ctx, e.set(func() { e.wanted = false }))
}

func (e *Election) open() {
	if !e.setup.config.Leader.Enabled {
		e.setup.log.Warn("leader.enabled is false, so no leader-only job runs")
		return
	}
	e.set(func() { e.live = true })
}

func (e *Election) close(ctx context.Context) error {
	done := e.set(func() { e.live = false })
	if err := e.eachElector(ctx, (*leader.Elector).Shutdown); err != nil {
		return err
	}
	return await(ctx, done)
}

// bar ends the campaign for good.
func (e *Election) bar() { e.set(func() { e.barred = true }) }

// set makes a change, and starts or ends the campaign to match.
func (e *Election) set(change func()) (done <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	switch run := e.wanted && e.live && !e.barred; {
	case run && e.cancel == nil:
		var ctx context.Context
		ctx, e.cancel = context.WithCancel(context.Background())
		previous, done := e.done, make(chan struct{})
		e.done = done
		go func() {
			defer close(done)
			<-previous
			logFailure(e.setup.log, e.eachElector(ctx, (*leader.Elector).Run))
		}()
	case !run && e.cancel != nil:
		e.cancel()
		e.cancel = nil
	}
	return e.done
}

// eachElector calls do for all roles at once, so that one role's drain holds up no other.
func (e *Election) eachElector(ctx context.Context, do func(*leader.Elector, context.Context) error) error {
	errs := make([]error, len(e.roles))
	var wg sync.WaitGroup
	for i, r := range e.roles {
		wg.Go(func() { errs[i] = do(r.elector, ctx) })
	}
	wg.Wait()
	return cmp.Or(errs...)
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
