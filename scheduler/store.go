package scheduler

import (
	"cmp"
	"context"
	"fmt"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// MaxPayload is the size of the largest payload, in bytes.
const MaxPayload = jobtype.MaxPayload

// WithTasks returns a Control whose Put also accepts a task that the latest leader lacks,
// if has reports it. During a rollout, a job can then wait for a leader of the new
// version. The Control of app.Module has its application's tasks.
func (c *Control) WithTasks(has func(task string) bool) *Control {
	with := *c
	with.hasTask = &has
	return &with
}

// WithTaskRoles returns a Control whose Put knows which role has a task's [Group] even if the latest
// leader does not, as before the first term or in a rollout. roleOf returns "" for a task that can
// run in any role. The Control of app.Module has [Scheduler.RoleOfTask].
func (c *Control) WithTaskRoles(roleOf func(task string) string) *Control {
	with := *c
	with.roleOfTask = &roleOf
	return &with
}

// roleFor returns the role of a job's task, if the caller knows of one, or else the job's own.
func (c *Control) roleFor(spec Spec) (string, error) {
	var ofTask string
	if c.roleOfTask != nil {
		ofTask = (*c.roleOfTask)(spec.Task)
	}
	if ofTask != "" && spec.Role != "" && spec.Role != ofTask {
		return "", fmt.Errorf("%w: job %q of task %q: the task's group is in role %q: put the job there", ErrBadSpec, spec.Name, spec.Task, ofTask)
	}
	return cmp.Or(ofTask, spec.Role), nil
}

// Put stores a job, or replaces the one of its name. It works on any replica, with or
// without a leader. Putting what is stored already changes nothing, so a call is safe to repeat.
// Before a role's first term, the job shows in Get, List and Status only once a replica has led.
//
// A one-off whose time has passed runs at once. After its success it is gone, and for
// an hour putting it unchanged does not run it again. If it does not succeed, it stays for a day.
//
// With several roles, Put first reads each one's ledger, and refuses a name that another role
// has. A job with no Role goes to that of its task's [Group], if that has one. The Control
// from [Control.For] spares those reads, and does neither.
//
// The errors to expect are [ErrBadSpec], [ErrUnknownTask], [ErrNameTaken], [ErrFull] and [ErrUnsure].
func (c *Control) Put(ctx context.Context, spec Spec) error {
	encoded, err := spec.Encode()
	if err != nil {
		return err
	}
	spec.Role, err = c.roleFor(spec)
	if err != nil {
		return err
	}
	if c.roles != nil {
		return c.putInRole(ctx, spec)
	}
	if _, err := c.For(spec.Role); err != nil {
		return fmt.Errorf("%w: %w", ErrBadSpec, err)
	}
	r := c.newRequest(jobstate.RequestPut, spec.Name)
	r.Spec, r.TaskKnown = encoded, c.knows(spec)
	if _, err := c.send(ctx, r); err != nil {
		return fmt.Errorf("job %q of task %q: %w", spec.Name, spec.Task, err)
	}
	return nil
}

// Delete removes a stored job. Once it returns, no further tick is claimed; a run that is
// going goes on. If the job is put again, it goes on from then.
func (c *Control) Delete(ctx context.Context, name string) error {
	_, err := c.send(ctx, c.newRequest(jobstate.RequestDelete, name))
	return err
}

// Get returns a stored job, or [ErrUnknownJob]. It reads that job alone.
func (c *Control) Get(ctx context.Context, name string) (Spec, error) {
	c, err := c.ForJob(ctx, name)
	if err != nil {
		return Spec{}, err
	}
	unknown := fmt.Errorf("%w %.80q among the stored jobs of role %q", ErrUnknownJob, name, c.store.Role)
	if names.CheckJob(name) != nil {
		return Spec{}, unknown
	}
	contents, err := layout.Read(ctx, c.store, []string{name})
	if err != nil {
		return Spec{}, err
	}
	stored := storedByUser(name, contents.State.Jobs[name])
	if stored == nil {
		return Spec{}, unknown
	}
	spec, err := stored.Spec.Decode(name)
	spec.Role = c.label()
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
	Task string
	// Limit is the size of a page. The default, and the most, is 10,000.
	Limit int
	// After is the next of the page before.
	After string
}

// List returns a page of the stored jobs in order of name. next is empty on the last page.
// A job whose schedule this process cannot read has the zero Schedule. Each call reads the whole ledger.
func (c *Control) List(ctx context.Context, q ListQuery) (specs []Spec, next string, _ error) {
	if q.Limit < 0 {
		return nil, "", fmt.Errorf("%w: the limit %d is below 0", ErrBadRequest, q.Limit)
	}
	if c.roles != nil {
		return c.listInEachRole(ctx, q)
	}
	contents, err := c.load(ctx)
	if err != nil {
		return nil, "", err
	}
	limit := min(cmp.Or(q.Limit, maxStatusPage), maxStatusPage)
	for _, name := range contents.State.Names() {
		stored := storedByUser(name, contents.State.Jobs[name])
		switch {
		case stored == nil || name <= q.After || q.Task != "" && stored.Spec.Task != q.Task:
			continue
		case len(specs) == limit:
			return specs, specs[limit-1].Name, nil
		}
		spec, err := stored.Spec.Decode(name)
		if err != nil {
			spec = Spec{Name: name, Task: stored.Spec.Task, Payload: stored.Spec.Payload}
		}
		spec.Role = c.label()
		specs = append(specs, spec)
	}
	return specs, "", nil
}
