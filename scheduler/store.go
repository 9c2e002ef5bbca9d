package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// MaxPayload is the size of the largest payload, in bytes.
const MaxPayload = jobtype.MaxPayload

// WithTasks returns a Control whose Put also accepts a task that the latest leader lacks,
// if has reports it. During a rollout, a job can then wait for a leader of the new
// version. The Control of app.Module has its application's tasks.
func (c *Control) WithTasks(has func(task string) bool) *Control {
	with := *c
	with.hasTask = has
	return &with
}

// WithTaskRoles returns a Control whose Put knows which role has a task's [Group] even if the latest
// leader does not, as before the first term or in a rollout. roleOf returns "" for a task that can
// run in any role. The Control of app.Module has [Scheduler.RoleOfTask].
func (c *Control) WithTaskRoles(roleOf func(task string) string) *Control {
	with := *c
	with.roleOfTask = roleOf
	return &with
}

// Put stores a job, or replaces the one of its name. It works on any replica, with or
// without a leader. Putting what is stored already changes nothing, so a call is safe to repeat.
//
// A one-off whose time has passed runs at once. After its success it is gone, and putting it
// unchanged does not run it again. If it does not succeed, it stays as failed work: see [Control.Retry].
//
// With several roles, Put first reads each one's ledger, and refuses a name that another role
// has. A job with no Role goes to that of its task's [Group], if that has one. The Control
// from [Control.For] spares those reads, and does neither.
//
// The errors to expect are [ErrBadSpec], [ErrUnknownTask], [ErrNameTaken], [ErrFull], [ErrMayHaveRun] and [ErrUnsure].
func (c *Control) Put(ctx context.Context, spec Spec) error {
	_, err := c.put(ctx, spec, false)
	return err
}

// PutEffect is what a put has done.
type PutEffect string

// The effects.
const (
	// PutStored is for a new job, and for one that is replaced.
	PutStored PutEffect = "stored"
	// PutUnchanged is for a job that was stored as it is already.
	PutUnchanged = PutEffect(jobstate.PutUnchanged)
	// PutDone and PutFailed are likewise for a one-off that has succeeded, and for one that is kept as failed work. Neither runs.
	PutDone   = PutEffect(jobstate.PutDone)
	PutFailed = PutEffect(jobstate.PutFailed)
	// PutRetried says that a one-off's failed work starts again, with its ID and tick and the new payload.
	PutRetried = PutEffect(jobstate.PutRetried)
	// PutBehindOwed says that a one-off is stored, and that the run of an earlier put is still going, waiting or kept.
	PutBehindOwed = PutEffect(jobstate.PutBehindOwed)
)

// PutWithEffect is [Control.Put], and says what that has done. On PostgreSQL it goes by a read just before the put.
func (c *Control) PutWithEffect(ctx context.Context, spec Spec) (PutEffect, error) {
	return c.put(ctx, spec, true)
}

func (c *Control) put(ctx context.Context, spec Spec, wantsEffect bool) (PutEffect, error) {
	r, err := c.newPut(&spec)
	if err != nil {
		return "", err
	}
	target, err := c.targetOf(spec, c.readInAllRoles(ctx, spec))
	if err != nil {
		return "", err
	}
	r.WantsEffect = wantsEffect
	answer, err := target.send(ctx, r)
	if err != nil {
		return "", errorOfPut(spec, err)
	}
	return cmp.Or(PutEffect(answer.Put), PutStored), nil
}

// newPut checks a spec, and gives it the role of its task's group if the caller knows of one.
func (c *Control) newPut(spec *Spec) (r jobstate.Request, _ error) {
	encoded, err := spec.Encode()
	if err != nil {
		return r, err
	}
	ofTask := c.roleOfTask(spec.Task)
	if ofTask != "" && spec.Role != "" && spec.Role != ofTask {
		return r, fmt.Errorf("%w: job %q of task %q: the task's group is in role %q: put the job there", ErrBadSpec, spec.Name, spec.Task, ofTask)
	}
	spec.Role = cmp.Or(ofTask, spec.Role)
	lacksCalendar := slices.ContainsFunc(spec.Except, func(name string) bool { return !c.hasCalendar(name) })
	r = c.newRequest(jobstate.RequestPut, spec.Name)
	r.Spec, r.TaskKnown = encoded, !lacksCalendar && c.hasTask(spec.Task)
	return r, nil
}

// errorOfPut returns nil if err is.
func errorOfPut(spec Spec, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("job %q of task %q: %w", spec.Name, spec.Task, err)
}

// Delete removes a stored job. Once it returns, no further run starts: those that wait are recorded
// as [Cancelled], and its failed work is dropped. An attempt that is going goes on. If the job is
// put again, it goes on from then.
func (c *Control) Delete(ctx context.Context, name string) error {
	_, err := c.send(ctx, c.newRequest(jobstate.RequestDelete, name))
	return err
}

// DeleteOptions adapt a delete.
type DeleteOptions struct {
	// AfterDue ends only the job's further ticks. What it is owed already still runs, with its retries.
	AfterDue bool
}

// DeleteWhere is [Control.Delete] for the stored jobs that w picks. It returns how many those are, also with an error.
func (c *Control) DeleteWhere(ctx context.Context, w Where, o DeleteOptions) (deleted int, _ error) {
	if err := w.checkWholeJobs(); err != nil {
		return 0, err
	}
	r := c.newRequest(jobstate.RequestDelete, jobstate.EveryJob)
	r.AfterDue = o.AfterDue
	done, err := c.sendWhere(ctx, w, r)
	return done.jobs, err
}

// Get returns a stored job, or [ErrUnknownJob]. It reads that job alone.
func (c *Control) Get(ctx context.Context, name string) (Spec, error) {
	holder, err := c.clientForJob(ctx, name)
	if err != nil {
		return Spec{}, err
	}
	entry, err := holder.entryOf(ctx, name)
	if err != nil {
		return Spec{}, err
	}
	stored := storedByUser(name, entry)
	if stored == nil {
		return Spec{}, fmt.Errorf("%w %.80q among the stored jobs of role %q", ErrUnknownJob, name, holder.backend.Role)
	}
	spec, err := stored.Spec.Decode(name)
	spec.Role = holder.label
	return spec, err
}

// storedByUser returns nil for an entry that has no such job, or is nil.
func storedByUser(name string, entry *jobstate.JobState) *jobstate.Stored {
	if entry == nil || entry.Gone() || names.IsNotification(name) {
		return nil
	}
	return cmp.Or(entry.Stored, entry.Shadowed)
}

// ListQuery picks stored jobs. A field that is zero picks all.
type ListQuery struct {
	Task, Owner string
	// State is a [StatusQuery.State].
	State string
	// Limit is the size of a page. The default, and the most, is 10,000.
	Limit int
	// After is the next of the page before.
	After string
}

// List returns a page of the stored jobs in order of name. next is empty on the last page.
// A job whose schedule this process cannot read has the zero Schedule. On PostgreSQL its cost does not grow with the jobs.
func (c *Control) List(ctx context.Context, q ListQuery) (specs []Spec, next string, _ error) {
	if q.Limit < 0 {
		return nil, "", fmt.Errorf("%w: the limit %d is below 0", ErrBadRequest, q.Limit)
	}
	limit := min(cmp.Or(q.Limit, maxStatusPage), maxStatusPage)
	for _, client := range c.clients {
		some, err := client.list(ctx, q, limit+1) // one more shows that a further page follows
		if err != nil {
			return nil, "", c.errorIn(client, err)
		}
		specs = append(specs, some...)
	}
	slices.SortStableFunc(specs, func(a, b Spec) int { return cmp.Compare(a.Name, b.Name) })
	for end := limit; end < len(specs); end++ {
		if last := specs[end-1].Name; specs[end].Name != last { // no page ends between two jobs of one name
			return specs[:end], last, nil
		}
	}
	return specs, "", nil
}

// list returns the role's first n stored jobs that match.
func (c *roleClient) list(ctx context.Context, q ListQuery, n int) (specs []Spec, _ error) {
	p, err := newPick(StatusQuery{State: q.State, Task: q.Task, Owner: q.Owner, After: q.After, Limit: n})
	if err != nil {
		return nil, err
	}
	held, err := c.readHeld(ctx)
	if err != nil {
		return nil, err
	}
	p.matches = func(job picked) bool {
		stored := storedByUser(job.status.Name, job.entry)
		return stored != nil && (q.Task == "" || stored.Spec.Task == q.Task) && (q.Owner == "" || stored.Spec.Owner == q.Owner)
	}
	err = c.eachPicked(ctx, held, p, func(job picked) bool {
		name, stored := job.status.Name, storedByUser(job.status.Name, job.entry)
		spec, err := stored.Spec.Decode(name)
		if err != nil {
			spec = Spec{Name: name, Task: stored.Spec.Task, Payload: stored.Spec.Payload, Owner: stored.Spec.Owner}
		}
		spec.Role = c.label
		specs = append(specs, spec)
		return len(specs) < n
	})
	return specs, err
}
