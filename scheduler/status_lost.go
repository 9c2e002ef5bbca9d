package scheduler

import (
	"context"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/open"
)

// This file finds the stored jobs that no longer run, and that no list of jobs shows.

// LostJobs says why stored jobs may be missing from a [Status]. It stays until [Control.ForgetLost].
type LostJobs struct {
	// Damage says what is or was wrong with the role's ledger, or is empty. Mended is when
	// a leader went on with what it could read. It is zero until one has.
	Damage string    `json:"damage,omitempty"`
	Mended time.Time `json:"mended,omitzero"`
	// RemovedRoles is empty for any role but the main one.
	RemovedRoles []RemovedRole `json:"removedRoles,omitempty"`
}

// RemovedRole is one that the service had and nobody leads, and that has stored jobs or owed work, or cannot be read.
type RemovedRole struct {
	Role       string `json:"role"`
	StoredJobs int    `json:"storedJobs"`
	// OwedJobs counts the configured jobs that were removed with the role, and have runs that wait or failed work.
	OwedJobs int    `json:"owedJobs,omitempty"`
	Error    string `json:"error,omitempty"`
}

// ForgetLost stops each role's report of [LostJobs], and returns how many causes it has forgotten.
// It deletes no job: those of a removed role run again if the role is put back.
func (c *Control) ForgetLost(ctx context.Context) (forgotten int, _ error) {
	replies := askEach(ctx, c, func(client *roleClient, ctx context.Context) (jobstate.Answer, error) {
		return client.send(ctx, c.newRequest(jobstate.RequestForgetLost, ""))
	}, nil)
	for _, r := range replies {
		forgotten += r.value.Forgotten
	}
	return forgotten, joinErrors(replies)
}

// lostJobs returns nil if there is nothing to report.
func (c *roleClient) lostJobs(ctx context.Context, state *jobstate.State) *LostJobs {
	var lost LostJobs
	switch {
	case state.Damage != nil:
		lost.Damage = state.Damage.Cause
	case state.Loss != nil:
		lost.Damage, lost.Mended = state.Loss.Cause, state.Loss.At
	}
	for _, role := range state.RemovedRoles {
		removed, err := c.removed.countUnledJobs(ctx, role)
		switch {
		case err != nil:
			lost.RemovedRoles = append(lost.RemovedRoles, RemovedRole{Role: role, Error: err.Error()})
		case removed.StoredJobs+removed.OwedJobs > 0:
			lost.RemovedRoles = append(lost.RemovedRoles, removed)
		}
	}
	if lost.Damage == "" && lost.RemovedRoles == nil {
		return nil
	}
	return &lost
}

// removedRoles reads the roles beside a backend's own. It opens each once.
type removedRoles struct {
	main *backend.Store

	mu     sync.Mutex
	opened map[string]*backend.Store
}

func newRemovedRoles(main *backend.Store) *removedRoles {
	return &removedRoles{main: main, opened: map[string]*backend.Store{}}
}

func (r *removedRoles) open(role string) (*backend.Store, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.opened[role] == nil {
		b, err := r.main.ToRead(role)
		if err != nil {
			return nil, err
		}
		r.opened[role] = asGuest(b)
	}
	return r.opened[role], nil
}

// openAndAskIfLed comes before a read of the role's ledger, so that this has the last write of a leader that has gone.
func (r *removedRoles) openAndAskIfLed(ctx context.Context, role string) (_ *backend.Store, isLed bool, _ error) {
	b, err := r.open(role)
	if err != nil {
		return nil, false, err
	}
	lock, err := b.Lock.Load(ctx)
	if err != nil {
		return nil, false, err
	}
	return b, lock.Value.IsHeldAt(b.Clock.Now()), nil
}

// read returns what a role has of some jobs.
func (r *removedRoles) read(ctx context.Context, role string, jobs []string) jobstate.OtherRole {
	b, isLed, err := r.openAndAskIfLed(ctx, role)
	if err != nil {
		return jobstate.OtherRole{Role: role, Removed: true, Err: err}
	}
	contents, err := open.Store(b).Committed(ctx, jobs)
	if err != nil {
		return jobstate.OtherRole{Role: role, Removed: true, Err: err}
	}
	return jobstate.OtherRole{Role: role, Removed: true, Led: isLed, State: contents.State}
}

// countUnledJobs counts what a role has left, unless it has a leader: a replica from before a rollout, or another service.
func (r *removedRoles) countUnledJobs(ctx context.Context, role string) (RemovedRole, error) {
	removed := RemovedRole{Role: role}
	b, isLed, err := r.openAndAskIfLed(ctx, role)
	if err != nil || isLed {
		return removed, err
	}
	view, err := open.Store(b).Get(ctx, nil)
	if err != nil {
		return removed, err
	}
	var owed []string
	for name, entry := range view.State.Jobs {
		switch {
		case entry.Stored != nil && isShown(entry) || entry.Shadowed != nil:
			removed.StoredJobs++
		case entry.Stored == nil && entry.IsOwedWork():
			owed = append(owed, name)
		}
	}
	for _, shelved := range view.State.Outside() {
		if !shelved.Has(jobstate.TraitSpent) {
			removed.StoredJobs += shelved.Jobs
		}
	}
	removed.OwedJobs, err = r.countUnconfigured(ctx, owed)
	return removed, err
}

// countUnconfigured counts the jobs that the main role's leader lacks. It knows those of every role,
// and a job that it has either shows as moving or has taken its work along.
func (r *removedRoles) countUnconfigured(ctx context.Context, jobs []string) (n int, _ error) {
	if len(jobs) == 0 {
		return 0, nil
	}
	view, err := open.Store(r.main).Get(ctx, jobs)
	if err != nil {
		return 0, err
	}
	for _, name := range jobs {
		if entry := view.State.Jobs[name]; entry == nil || entry.Unknown() {
			n++
		}
	}
	return n, nil
}
