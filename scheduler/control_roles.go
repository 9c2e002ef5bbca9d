package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
)

// This file is how a Control serves several roles.

// ErrUnknownRole is a role that a [Control] does not have.
var ErrUnknownRole = errors.New("no such role")

// stragglerWait is how long a read of all roles waits for the rest, once one has what is sought.
const stragglerWait = 2 * time.Second

// WithRoles returns a Control that also has these further roles. A request about a job goes
// to the role that has the job, which costs a read of each role's ledger. Status, History,
// List and ForgetUnknown cover all roles. Role and Yield are about the main one.
func (c *Control) WithRoles(further ...*leader.Backend) *Control {
	if len(further) == 0 {
		return c
	}
	controls := c.each()
	for _, b := range further {
		controls = append(controls, NewControl(b))
	}
	with := *c
	with.roles = &controls
	return &with
}

// Roles names the Control's roles, the main one first.
func (c *Control) Roles() (roles []string) {
	for _, one := range c.each() {
		roles = append(roles, one.store.Role)
	}
	return roles
}

// For returns a Control for one of the roles alone, or [ErrUnknownRole]. An empty role is the main one.
func (c *Control) For(role string) (*Control, error) {
	for _, one := range c.each() {
		if role == "" || one.store.Role == role {
			return one, nil
		}
	}
	return nil, fmt.Errorf("%w %.80q: the roles are %q", ErrUnknownRole, role, c.Roles())
}

// each returns a Control for each role, with c's tasks and calendars.
func (c *Control) each() []*Control {
	if c.roles == nil {
		return []*Control{c}
	}
	controls := make([]*Control, len(*c.roles))
	for i, role := range *c.roles {
		one := *role
		one.hasTask, one.hasCalendar, one.roleOfTask, one.amongSeveral = c.hasTask, c.hasCalendar, c.roleOfTask, true
		controls[i] = &one
	}
	return controls
}

// label is the Role of a result or a term, which is empty unless there are several.
func (c *Control) label() string {
	if c.amongSeveral {
		return c.store.Role
	}
	return ""
}

// reply is what one role's Control has returned.
type reply[T any] struct {
	control *Control
	value   T
	err     error
}

// askEach calls read for all roles at once. After the first reply that is enough, the
// others have stragglerWait, so that one role's fault does not hold up what concerns another.
func askEach[T any](ctx context.Context, c *Control, read func(*Control, context.Context) (T, error), enough func(T) bool) []reply[T] {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	controls := c.each()
	replies := make([]reply[T], len(controls))
	var (
		wg       sync.WaitGroup
		once     sync.Once
		patience *time.Timer
	)
	for i, one := range controls {
		wg.Go(func() {
			value, err := read(one, ctx)
			if err != nil {
				err = fmt.Errorf("role %q: %w", one.store.Role, err)
			} else if enough != nil && enough(value) {
				once.Do(func() { patience = time.AfterFunc(stragglerWait, cancel) })
			}
			replies[i] = reply[T]{one, value, err}
		})
	}
	wg.Wait()
	if patience != nil {
		patience.Stop()
	}
	return replies
}

// claimToJob says how much a role has of a job. The highest gets a request about it.
type claimToJob int

const (
	noEntry claimToJob = iota
	leftEntry
	staleEntry // the job was removed or deleted
	awaitedEntry
	owningEntry
)

func claimOf(entry *jobstate.JobState) claimToJob {
	switch {
	case entry == nil:
		return noEntry
	case entry.Elsewhere():
		return leftEntry
	case entry.Unknown() || entry.Gone():
		return staleEntry
	case entry.Stage() != jobstate.Owned:
		return awaitedEntry
	}
	return owningEntry
}

// entryOf returns nil if the role's ledger lacks the job.
func (c *Control) entryOf(ctx context.Context, job string) (*jobstate.JobState, error) {
	contents, err := layout.Read(ctx, c.store, []string{job})
	if err != nil {
		return nil, err
	}
	return contents.State.Jobs[job], nil
}

func (c *Control) entriesOf(ctx context.Context, job string, enough func(*jobstate.JobState) bool) []reply[*jobstate.JobState] {
	return askEach(ctx, c, func(one *Control, ctx context.Context) (*jobstate.JobState, error) { return one.entryOf(ctx, job) }, enough)
}

// ForJob is [Control.For] with the role that has a job. If none has it, that is the main
// one, and if two do, the error is [ErrRefused]. With several roles it reads each one's
// ledger. The Control that it returns does not follow a job that changes its role later.
func (c *Control) ForJob(ctx context.Context, job string) (*Control, error) {
	if c.roles == nil || names.CheckJob(job) != nil {
		return c.For("")
	}
	replies := c.entriesOf(ctx, job, func(entry *jobstate.JobState) bool { return claimOf(entry) == owningEntry })
	best := slices.MaxFunc(replies, func(a, b reply[*jobstate.JobState]) int { return cmp.Compare(claimOf(a.value), claimOf(b.value)) })
	for _, other := range replies {
		switch {
		case other.err != nil && claimOf(best.value) != owningEntry:
			return nil, other.err
		case other.control != best.control && claimOf(other.value) == owningEntry:
			return nil, fmt.Errorf("%w: both role %q and role %q have a job %q, so name the role", ErrRefused, best.control.store.Role, other.control.store.Role, job)
		}
	}
	return best.control, nil
}

// forgetInEachRole drops the job wherever it is no longer known, since one that has moved has several entries.
func (c *Control) forgetInEachRole(ctx context.Context, job string) error {
	holder, err := c.ForJob(ctx, job)
	if err != nil {
		return err
	}
	if err := holder.Forget(ctx, job); err != nil {
		return err
	}
	for _, found := range c.entriesOf(ctx, job, nil) {
		err := found.err
		if found.value != nil && found.value.Unknown() {
			err = found.control.Forget(ctx, job)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Control) forgetUnknownInEachRole(ctx context.Context) (forgotten int, _ error) {
	var errs []error
	for _, r := range askEach(ctx, c, (*Control).ForgetUnknown, nil) {
		forgotten += r.value
		errs = append(errs, r.err)
	}
	return forgotten, errors.Join(errs...)
}

// putInRole refuses a name that another role has, since a tick would then run in both.
// A job with no role goes to that of its task's group, or else to the main one.
func (c *Control) putInRole(ctx context.Context, spec Spec) error {
	replies := askEach(ctx, c, func(one *Control, ctx context.Context) (*layout.Contents, error) {
		return layout.Read(ctx, one.store, []string{spec.Name})
	}, nil)
	if main := replies[0]; spec.Role == "" && main.err == nil {
		spec.Role = main.value.State.TasksElsewhere[spec.Task]
	}
	target, err := c.For(spec.Role)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadSpec, err)
	}
	isTargets := func(found reply[*layout.Contents]) bool { return found.control.store.Role == target.store.Role }
	var unread error
	for _, found := range replies {
		var entry *jobstate.JobState
		if found.err == nil {
			entry = found.value.State.Jobs[spec.Name]
		}
		role := found.control.store.Role
		switch {
		case isTargets(found) && entry != nil && entry.Stored != nil && !entry.Gone():
			return target.Put(ctx, spec) // the job stays where it is
		case isTargets(found):
		case found.err != nil:
			unread = cmp.Or(unread, fmt.Errorf("job %q may be in another role: %w", spec.Name, found.err))
		case entry == nil:
		case entry.Unknown() || entry.Stored != nil && entry.Stored.Deleted && len(entry.Claims) == 0:
			// The job's ticks begin at the time of the put, by this clock.
			if entry.Mark.After(target.store.Clock.Now()) {
				err = fmt.Errorf("%w: job %q has run up to %s in role %q, and this machine's clock is behind that: put it afterwards",
					ErrRefused, spec.Name, entry.Mark.UTC().Format(time.RFC3339), role)
			}
		case entry.Stored == nil:
			err = fmt.Errorf("%w: job %q: %w", ErrRefused, spec.Name, ErrNameTaken)
		case entry.Stored.Done != "":
			err = fmt.Errorf("%w: the one-off %q has succeeded in role %q within the last hour: put it there, or choose another name", ErrRefused, spec.Name, role)
		default:
			err = fmt.Errorf("%w: job %q is stored in role %q. To move it, delete it, wait for its run to end, and put it again", ErrRefused, spec.Name, role)
		}
	}
	if err := cmp.Or(err, unread); err != nil {
		return err
	}
	return target.Put(ctx, spec)
}

// listInEachRole gives no page that ends between two jobs of one name.
func (c *Control) listInEachRole(ctx context.Context, q ListQuery) (specs []Spec, next string, _ error) {
	more := false
	for _, one := range c.each() {
		some, next, err := one.List(ctx, q)
		if err != nil {
			return nil, "", fmt.Errorf("role %q: %w", one.store.Role, err)
		}
		specs, more = append(specs, some...), more || next != ""
	}
	slices.SortStableFunc(specs, func(a, b Spec) int { return cmp.Compare(a.Name, b.Name) })
	end := min(cmp.Or(q.Limit, maxStatusPage), maxStatusPage, len(specs))
	for end < len(specs) && specs[end].Name == specs[end-1].Name {
		end++
	}
	if more || end < len(specs) {
		next = specs[end-1].Name
	}
	return specs[:end], next, nil
}

// statusOfEachRole fails only if no role can be read.
func (c *Control) statusOfEachRole(ctx context.Context) (Status, error) {
	if deadline, bounded := ctx.Deadline(); bounded { // time is left to show the roles that have answered
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*9/10)
		defer cancel()
	}
	var (
		all  Status
		errs []error
	)
	replies := askEach(ctx, c, (*Control).Status, nil)
	for _, r := range replies {
		if r.err != nil {
			errs = append(errs, r.err)
			r.value.Roles = []RoleStatus{{Role: r.control.store.Role, Backend: r.control.store.Kind, Error: errors.Unwrap(r.err).Error()}}
		}
		all.Roles = append(all.Roles, r.value.Roles...)
		all.Jobs = append(all.Jobs, r.value.Jobs...)
		all.Groups = append(all.Groups, r.value.Groups...)
	}
	if len(errs) == len(replies) {
		return Status{}, errs[0]
	}
	slices.SortStableFunc(all.Jobs, func(a, b JobStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(all.Groups, func(a, b GroupStatus) int { return cmp.Compare(a.Name, b.Name) })
	all.Jobs = append([]JobStatus{}, all.Jobs...)
	return all, nil
}

// roleHistory is one role's terms and gaps, and results among which are those of a page.
type roleHistory struct {
	History
	results []jobstate.Result
	// hasJob says that the role knows the query's job.
	hasJob bool
}

// mergeHistories puts the roles' together. A role that cannot be read is a gap, unless none can.
func mergeHistories(replies []reply[roleHistory], now time.Time) (all roleHistory, _ error) {
	var errs []error
	all.Terms = []TermSpan{}
	for _, r := range replies {
		if r.err != nil {
			errs = append(errs, r.err)
			all.Gaps = append(all.Gaps, HistoryGap{To: now, Reason: "unreadable", Role: r.control.store.Role})
		}
		all.Terms = append(all.Terms, r.value.Terms...)
		all.Gaps = append(all.Gaps, r.value.Gaps...)
		all.results = append(all.results, r.value.results...)
		all.hasJob = all.hasJob || r.value.hasJob
	}
	if len(errs) == len(replies) || len(errs) > 0 && !all.hasJob {
		return roleHistory{}, errs[0]
	}
	slices.SortStableFunc(all.Terms, func(a, b TermSpan) int { return b.Start.Compare(a.Start) })
	return all, nil
}
