package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

// Status is what the backend says of the roles and their leader-only jobs.
type Status struct {
	Roles []RoleStatus `json:"roles"`
	// Jobs is in order of name.
	Jobs []JobStatus `json:"jobs"`
	// Omitted counts the stored jobs that Jobs leaves out, in order of role and task. It is empty if Jobs has all.
	Omitted []OmittedJobs `json:"omitted,omitempty"`
	// Groups has the latest leader's, and the tasks whose stored jobs wait for room, in order of name.
	Groups []GroupStatus `json:"groups,omitempty"`
	// Pauses has those of all jobs and of tasks, oldest first.
	Pauses []PauseStatus `json:"pauses,omitempty"`
}

// GroupStatus is a group's runs and its queue, or those of a task whose stored jobs wait for room.
type GroupStatus struct {
	Name string `json:"name"`
	// Task is empty for a group. For a task, Name is "task:" and this name.
	Task string `json:"task,omitempty"`
	// Role is empty in a service with one role.
	Role          string `json:"role,omitempty"`
	MaxConcurrent int    `json:"maxConcurrent"`
	Running       int    `json:"running"`
	// Queued counts the jobs that wait for room, the first of them since OldestQueued.
	Queued       int       `json:"queued"`
	OldestQueued time.Time `json:"oldestQueued,omitzero"`
}

// RoleStatus says who leads.
type RoleStatus struct {
	Role    string `json:"role"`
	Backend string `json:"backend"`
	// Leader is empty if the lock is vacant or, by the reader's clock, has expired.
	Leader string `json:"leader"`
	// Foreign says that Leader is an elector of another implementation, which keeps no ledger.
	Foreign bool `json:"foreign,omitempty"`
	// Term is the latest leadcron term, and Since its start.
	Term  uint64    `json:"term"`
	Since time.Time `json:"since,omitzero"`
	// LedgerFormat is 3, or that of an earlier release until a leader has written it, and 0 if there is no ledger.
	LedgerFormat int `json:"ledgerFormat,omitempty"`
	// MissingRight names a right without which this process does not campaign for the role.
	// Only [Control.Status] sets it, LedgerFormat and Room.
	MissingRight string `json:"missingRight,omitempty"`
	// Room says how full the role's store is.
	Room Room `json:"room,omitzero"`
	// Lost is nil unless stored jobs may be missing from the status. Only [Control.Status] sets it.
	Lost *LostJobs `json:"lost,omitempty"`
	// Error says why the role could not be read, while another could. Its jobs are then left out.
	Error string `json:"error,omitempty"`
}

// JobStatus is one job's entry in the ledger.
type JobStatus struct {
	Name     string `json:"name"`
	Role     string `json:"role"`
	Schedule string `json:"schedule"`
	// After names the job that this one follows.
	After string `json:"after,omitempty"`
	// Task, Payload and Owner are those of a stored job or a notification. TaskMissing says
	// that it waits for a leader that has the task.
	Task        string `json:"task,omitempty"`
	Payload     string `json:"payload,omitempty"`
	Owner       string `json:"owner,omitempty"`
	TaskMissing bool   `json:"taskMissing,omitempty"`
	// QueuedIn is the [GroupStatus.Name] of the group or the task in which the job waits for room.
	QueuedIn string `json:"queuedIn,omitempty"`

	Paused bool `json:"paused"`
	// PausedUntil and PauseReason are the [PauseOptions].
	PausedUntil time.Time `json:"pausedUntil,omitzero"`
	PauseReason string    `json:"pauseReason,omitempty"`
	// PausedWith is "all" or "task" if the pause is that of all jobs, or of the job's task.
	PausedWith string `json:"pausedWith,omitempty"`
	Disabled   bool   `json:"disabled,omitempty"`
	// Unknown says that the latest leader has no such job.
	Unknown bool `json:"unknown,omitempty"`

	// Damaged says why the job's entry cannot be read. Nothing else is then known of the job, and it does not run. See [Control.Forget].
	Damaged string `json:"damaged,omitempty"`

	// Moving says why the job has yet to arrive in this role from another. Until then this role does not run it.
	Moving string `json:"moving,omitempty"`

	// Excluded says that its bounds or calendars exclude every further tick that the leader has looked at.
	Excluded bool `json:"excluded,omitempty"`

	// Next is the oldest tick that has yet to start and is not excluded. It is nil if none is coming: the job is
	// paused, disabled, unknown, excluded or manual, or a fixed delay's run is going.
	Next *time.Time `json:"next"`
	// Overdue says that Next should have started over 30 s ago. A tick that
	// waits its turn in a queue or a backlog that moves is not overdue.
	Overdue bool `json:"overdue"`
	// Behind measures a queue or a backlog: how long Next had been due when the
	// latest run started. It is 0 unless that is over 30 s.
	Behind time.Duration `json:"behindNanos,omitempty"`
	// Zone names the job's time zone: its own, or else that of the job that it follows. It is
	// empty for a stored job that names none, until a leader has planned it.
	Zone string `json:"zone,omitempty"`
	// Mark is the time up to which every tick is waiting, running or counted.
	Mark time.Time `json:"mark"`
	// MarkInFuture says that a clock is or was wrong. See [Control.Rewind].
	MarkInFuture bool `json:"markInFuture,omitempty"`
	// Stuck, StuckReason and ScheduleError are the leader's [Trouble] with the job.
	Stuck         bool   `json:"stuck,omitempty"`
	StuckReason   string `json:"stuckReason,omitempty"`
	ScheduleError string `json:"scheduleError,omitempty"`

	// Running holds the runs that are claimed and have no result yet.
	Running []RunStatus `json:"running,omitempty"`
	// Waiting counts the runs that are owed and have yet to start, or to start again. A backfill's are left out.
	Waiting int `json:"waiting,omitempty"`
	// Retrying has those of them that wait for a retry.
	Retrying []RetryStatus `json:"retrying,omitempty"`
	// Failed has the work that is kept until someone retries or discards it, oldest first.
	Failed []FailedWork `json:"failed,omitempty"`
	// Blocked says why the job starts no further run though one is owed, as when it keeps all the failed work that it can.
	Blocked string `json:"blocked,omitempty"`
	// Stranded counts the runs that an Unknown job was owed when it was removed. They wait until it comes back or is forgotten.
	Stranded int64 `json:"stranded,omitempty"`
	// Deleted says that a stored job has no further ticks, and stays only for what it is owed.
	Deleted bool `json:"deleted,omitempty"`
	// Backfill is one that is going or has ended within a day, or nil.
	Backfill *BackfillStatus `json:"backfill,omitempty"`

	// Last is the result of the run that ended last, or nil.
	Last *Result `json:"last,omitempty"`
	// LastSuccess is when a run last ended well.
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	// Counts has the job's ticks by outcome, and Skips the skipped ones by
	// reason. Triggered runs are not counted.
	Counts map[Outcome]int64 `json:"counts,omitempty"`
	Skips  map[string]int64  `json:"skips,omitempty"`
}

// statusOf describes what has been read of the role, and counts the rest.
func (c *roleClient) statusOf(ctx context.Context, contents mailbox.View) (Status, error) {
	role, err := c.role(ctx, contents.Ledger)
	if err != nil {
		return Status{}, err
	}
	role.LedgerFormat, role.Lost = contents.Ledger.Format, c.lostJobs(ctx, contents.State)
	role.Room = contents.State.Usage(c.store.Limits())
	if missing := c.backend.Rights.Missing(); missing != nil {
		role.MissingRight = missing.Error()
	}
	status := Status{
		Roles: []RoleStatus{role}, Jobs: c.jobStatuses(contents),
		Groups: c.groupStatuses(contents.State, c.backend.Clock.Now()), Pauses: c.pauseStatuses(contents.State),
	}
	err = c.addOmitted(ctx, &status, contents.State)
	return status, err
}

// jobStatuses describes the jobs that have been read, in order of name.
func (c *roleClient) jobStatuses(contents mailbox.View) []JobStatus {
	state, now := contents.State, c.backend.Clock.Now()
	jobs := make([]JobStatus, 0, len(state.Jobs))
	for _, name := range state.Names() {
		if isShown(state.Jobs[name]) {
			jobs = append(jobs, c.describe(name, state, contents.Ledger.Term, now))
		}
	}
	return jobs
}

func isShown(j *jobstate.JobState) bool {
	return j != nil && (!j.Gone() || len(j.Owed) > 0) && !j.Elsewhere()
}

// JobStatus is one job of [Control.Status], or [ErrUnknownJob]. Its cost does not grow with the jobs.
func (c *Control) JobStatus(ctx context.Context, job string) (JobStatus, error) {
	holder, err := c.clientForJob(ctx, job)
	if err != nil {
		return JobStatus{}, err
	}
	status, _, err := holder.jobStatus(ctx, job)
	return status, err
}

// jobStatus also returns the entry that the status describes.
func (c *roleClient) jobStatus(ctx context.Context, job string) (JobStatus, *jobstate.JobState, error) {
	if names.CheckJob(job) != nil {
		return JobStatus{}, nil, c.unknownJob(job)
	}
	contents, err := c.store.Get(ctx, []string{job})
	if err == nil && contents.State.Jobs[job] != nil && contents.State.Jobs[job].After != "" {
		contents, err = c.store.Get(ctx, []string{job, contents.State.Jobs[job].After})
	}
	if err != nil {
		return JobStatus{}, nil, err
	}
	if !isShown(contents.State.Jobs[job]) {
		return JobStatus{}, nil, c.unknownJob(job)
	}
	status := c.describe(job, contents.State, contents.Ledger.Term, c.backend.Clock.Now())
	return status, contents.State.Jobs[job], nil
}

// Role is the part of [Control.Status] that says who leads the main role; for another,
// use [Control.For]. Its cost does not grow with the jobs.
func (c *Control) Role(ctx context.Context) (RoleStatus, error) {
	l, _, err := ledger.Load(ctx, c.main().backend)
	if err != nil {
		return RoleStatus{}, err
	}
	return c.main().role(ctx, l)
}

func (c *roleClient) role(ctx context.Context, l ledger.Head) (RoleStatus, error) {
	role := RoleStatus{Role: c.backend.Role, Backend: c.backend.Kind, Term: l.Term, Since: l.Since}
	snapshot, err := c.backend.Lock.Load(ctx)
	if err != nil {
		return role, err
	}
	if lock := snapshot.Value; lock.IsHeldAt(c.backend.Clock.Now()) {
		role.Leader, role.Foreign = lock.Holder, lock.Foreign
	} else if c.backend.ForeignLock != nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		// Whoever may not read the key still gets the rest.
		_ = c.backend.ForeignLock.Watch(ctx, func(key backend.ForeignLockState) {
			if key.Blocked && ctx.Err() == nil {
				role.Leader, role.Foreign = key.Holder, true
			}
			cancel()
		})
	}
	return role, nil
}

// describe returns a job's status to a reader of the ledger, which is at the given term.
func (c *roleClient) describe(name string, state *jobstate.State, term uint64, now time.Time) JobStatus {
	j := state.Jobs[name]
	if j.Damage() != "" {
		return JobStatus{Name: name, Role: c.backend.Role, Damaged: j.Damage()}
	}
	trouble := j.TroubleIn(term)
	s := JobStatus{
		Name: name, Role: c.backend.Role, Schedule: j.Schedule, Zone: j.TimeZone(),
		Disabled: j.Disabled, Unknown: j.Unknown(), Stranded: j.Stranded(),
		Overdue: j.Overdue(now), Behind: j.Behind(now), Mark: j.Mark, MarkInFuture: j.MarkInFuture(now),
		Stuck: trouble.Stuck, StuckReason: trouble.StuckReason, ScheduleError: trouble.ScheduleError,
		LastSuccess: j.LastSuccess, Counts: j.Counts, Skips: j.Skips,
		After: j.After, TaskMissing: j.LacksTask(), QueuedIn: queuedIn(j, now),
	}
	if j.Stored != nil {
		s.Task, s.Payload, s.Owner = j.Stored.Spec.Task, j.Stored.Spec.Payload, j.Stored.Spec.Owner
		s.Schedule = cmp.Or(j.Schedule, j.Stored.Spec.Schedule)
		s.Deleted = j.Stored.Deleted
	}
	if !j.Unknown() && !j.LacksTask() {
		s.Blocked = j.Blocked
	}
	if j.Stage() != jobstate.Owned && !j.Unknown() {
		s.Moving = cmp.Or(j.Move.Obstacle, "its leader has yet to check that no other role has it")
	}
	s.describePause(j, now)
	if j.Backfill != nil {
		s.Backfill = new(exportBackfill(name, j.Backfill, !j.Backfilling()))
	}
	if j.Shadowed != nil && s.ScheduleError == "" {
		s.ScheduleError = "a stored job has the same name, and does not run while the configured one exists: delete the stored one, or rename either"
	}
	if j.LacksUpstream() {
		s.ScheduleError = fmt.Sprintf("it comes after job %q, which the latest leader does not have", j.After)
	}
	s.Excluded = j.AllExcluded()
	if next := j.NextToStart(now); !next.IsZero() {
		s.Next = &next
	}
	for i := range j.Owed {
		s.describeOwed(&j.Owed[i], state.Identity)
	}
	if last, ok := j.LastResult(name); ok {
		s.Last = new(last.Result)
	}
	return s
}
