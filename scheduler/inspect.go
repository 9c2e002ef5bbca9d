package scheduler

import (
	"context"

	"github.com/leadcron/leadcron/internal/inspect"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file has the reads of package inspect, which documents them.

const (
	// manyRows is how many rows are still quick to read.
	manyRows = 2000
	// firstRows is how many are read of more than that.
	firstRows = 200
)

func init() {
	inspect.FirstJobs = func(ctx context.Context, control any) (any, error) {
		status, err := control.(*Control).firstJobs(ctx)
		if status == nil {
			return nil, err
		}
		return *status, nil
	}
	inspect.ReadEntry = func(ctx context.Context, control, scheduler any, job string) (inspect.Entry, error) {
		return control.(*Control).inspectEntry(ctx, scheduler.(*Scheduler), job)
	}
}

// firstJobs returns nil unless the role has over manyRows rows.
func (c *Control) firstJobs(ctx context.Context) (*Status, error) {
	if c.store.Rows == nil {
		return nil, nil
	}
	l, _, err := ledger.Load(ctx, c.store)
	if err != nil || l.Format != ledger.FormatWithBase {
		return nil, err
	}
	names, err := c.store.Rows.FirstNames(ctx, manyRows+1)
	if err != nil || len(names) <= manyRows {
		return nil, err
	}
	contents, err := layout.ReadBase(ctx, c.store, l, names[:firstRows])
	if err != nil {
		return nil, err
	}
	role, err := c.role(ctx, contents.Ledger)
	if err != nil {
		return nil, err
	}
	status := &Status{Roles: []RoleStatus{role}}
	state, now := contents.State, c.store.Clock.Now()
	for _, name := range state.Names() {
		entry := state.Jobs[name]
		// A job whose upstream job was not read would seem to have lost it.
		if !isShown(entry) || entry.LacksUpstream() {
			continue
		}
		job := jobStatus(name, state, contents.Ledger.Term, now)
		job.Role = role.Role
		status.Jobs = append(status.Jobs, job)
	}
	return status, nil
}

func (c *Control) inspectEntry(ctx context.Context, s *Scheduler, job string) (inspect.Entry, error) {
	var found inspect.Entry
	entry, err := c.entryOf(ctx, job)
	if entry == nil {
		return found, err
	}
	for _, claim := range entry.Claims {
		if len(claim.Checkpoint) > 0 {
			found.Checkpoints = append(found.Checkpoints, inspect.Checkpoint{RunID: claim.RunID(job), Saved: claim.CheckpointedAt, Data: claim.Checkpoint})
		}
	}
	for _, followUp := range entry.FollowUps {
		found.FollowUps = append(found.FollowUps, followUp.Tick)
	}
	if entry.Stored == nil {
		return found, nil
	}
	spec, specErr := entry.Stored.Spec.Decode(job)
	except, _, exceptErr := s.leaderOnly.shared.Load().findCalendars(spec.Except)
	if specErr == nil && exceptErr == nil {
		found.Filter = &schedule.Filter{NotBefore: spec.NotBefore, NotAfter: spec.NotAfter, Except: except}
		found.Zone = spec.Schedule.Zone()
	}
	return found, nil
}
