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
	"github.com/leadcron/leadcron/scheduler/internal/store/history"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

// This file is how a Control picks among its roles, and puts their replies together.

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
	clients := slices.Clone(c.clients)
	for _, b := range further {
		clients = append(clients, newRoleClient(b))
	}
	for i, client := range clients {
		labelled := *client
		labelled.label = client.backend.Role
		clients[i] = &labelled
	}
	return c.withClients(clients...)
}

func (c *Control) withClients(clients ...*roleClient) *Control {
	with := *c
	with.clients = clients
	return &with
}

func (c *Control) main() *roleClient { return c.clients[0] }

func (c *Control) hasSeveralRoles() bool { return len(c.clients) > 1 }

// Roles names the Control's roles, the main one first.
func (c *Control) Roles() (roles []string) {
	for _, client := range c.clients {
		roles = append(roles, client.backend.Role)
	}
	return roles
}

// For returns a Control for one of the roles alone, or [ErrUnknownRole]. An empty role is the main one.
func (c *Control) For(role string) (*Control, error) {
	client, err := c.clientOf(role)
	if err != nil {
		return nil, err
	}
	return c.withClients(client), nil
}

func (c *Control) clientOf(role string) (*roleClient, error) {
	for _, client := range c.clients {
		if role == "" || client.backend.Role == role {
			return client, nil
		}
	}
	return nil, fmt.Errorf("%w %.80q: the roles are %q", ErrUnknownRole, role, c.Roles())
}

// errorIn names the client's role in its error, if there are several.
func (c *Control) errorIn(client *roleClient, err error) error {
	if !c.hasSeveralRoles() {
		return err
	}
	return fmt.Errorf("role %q: %w", client.backend.Role, err)
}

// reply is what one role's client has returned.
type reply[T any] struct {
	client *roleClient
	value  T
	err    error
}

func joinErrors[T any](replies []reply[T]) error {
	errs := make([]error, len(replies))
	for i, r := range replies {
		errs[i] = r.err
	}
	return errors.Join(errs...)
}

// askEach calls read for all roles at once. After the first reply that is enough, the
// others have stragglerWait, so that one role's fault does not hold up what concerns another.
func askEach[T any](ctx context.Context, c *Control, read func(*roleClient, context.Context) (T, error), enough func(T) bool) []reply[T] {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies := make([]reply[T], len(c.clients))
	var (
		wg       sync.WaitGroup
		once     sync.Once
		patience *time.Timer
	)
	for i, client := range c.clients {
		wg.Go(func() {
			value, err := read(client, ctx)
			if err != nil {
				err = c.errorIn(client, err)
			} else if enough != nil && enough(value) {
				once.Do(func() { patience = time.AfterFunc(stragglerWait, cancel) })
			}
			replies[i] = reply[T]{client, value, err}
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

func ownershipOf(entry *jobstate.JobState) claimToJob {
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

func (c *Control) entriesOf(ctx context.Context, job string, enough func(*jobstate.JobState) bool) []reply[*jobstate.JobState] {
	read := func(client *roleClient, ctx context.Context) (*jobstate.JobState, error) {
		return client.entryOf(ctx, job)
	}
	return askEach(ctx, c, read, enough)
}

// ForJob is [Control.For] with the role that has a job. If none has it, that is the main
// one, and if two do, the error is [ErrRefused]. With several roles it reads each one's
// ledger. The Control that it returns does not follow a job that changes its role later.
func (c *Control) ForJob(ctx context.Context, job string) (*Control, error) {
	holder, err := c.clientForJob(ctx, job)
	if err != nil {
		return nil, err
	}
	return c.withClients(holder), nil
}

// clientForJob returns the client of the role that [Control.ForJob] picks.
func (c *Control) clientForJob(ctx context.Context, job string) (*roleClient, error) {
	if !c.hasSeveralRoles() || names.CheckJob(job) != nil {
		return c.main(), nil
	}
	replies := c.entriesOf(ctx, job, func(entry *jobstate.JobState) bool { return ownershipOf(entry) == owningEntry })
	best := slices.MaxFunc(replies, func(a, b reply[*jobstate.JobState]) int {
		return cmp.Compare(ownershipOf(a.value), ownershipOf(b.value))
	})
	for _, other := range replies {
		switch {
		case other.err != nil && ownershipOf(best.value) != owningEntry:
			return nil, other.err
		case other.client != best.client && ownershipOf(other.value) == owningEntry:
			return nil, fmt.Errorf("%w: both role %q and role %q have a job %q, so name the role", ErrRefused, best.client.backend.Role, other.client.backend.Role, job)
		}
	}
	return best.client, nil
}

// readInAllRoles returns what each role has under the names of some specs, or nil if there is only one role.
func (c *Control) readInAllRoles(ctx context.Context, specs ...Spec) []reply[mailbox.View] {
	if !c.hasSeveralRoles() {
		return nil
	}
	jobs := []string{}
	for _, spec := range specs {
		if names.CheckJob(spec.Name) == nil {
			jobs = append(jobs, spec.Name)
		}
	}
	return askEach(ctx, c, func(client *roleClient, ctx context.Context) (mailbox.View, error) {
		return client.store.Get(ctx, jobs)
	}, nil)
}

// targetOf returns the client of the role in which to put a job. With no role of its own, that is the one of its task's group, or
// else the main one. It refuses a name that another role has, since a tick would then run in both. replies is from readInAllRoles.
func (c *Control) targetOf(spec Spec, replies []reply[mailbox.View]) (*roleClient, error) {
	if len(replies) > 0 && spec.Role == "" && replies[0].err == nil {
		spec.Role = replies[0].value.State.TasksElsewhere[spec.Task]
	}
	target, err := c.clientOf(spec.Role)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadSpec, err)
	}
	var unread error
	for _, found := range replies {
		var entry *jobstate.JobState
		if found.err == nil {
			entry = found.value.State.Jobs[spec.Name]
		}
		role := found.client.backend.Role
		switch {
		case found.client == target && entry != nil && entry.Stored != nil && !entry.Gone():
			return target, nil // the job stays where it is
		case found.client == target:
		case found.err != nil:
			unread = cmp.Or(unread, fmt.Errorf("job %q may be in another role: %w", spec.Name, found.err))
		case entry == nil:
		case entry.Unknown() || entry.Stored != nil && entry.Stored.Deleted && len(entry.Owed) == 0:
			// The job's ticks begin at the time of the put, by this clock.
			if entry.Mark.After(target.backend.Clock.Now()) {
				err = fmt.Errorf("%w: job %q has run up to %s in role %q, and this machine's clock is behind that: put it afterwards",
					ErrRefused, spec.Name, entry.Mark.UTC().Format(time.RFC3339), role)
			}
		case entry.Stored == nil:
			err = fmt.Errorf("%w: job %q: %w", ErrRefused, spec.Name, ErrNameTaken)
		case entry.Stored.Done != "":
			err = fmt.Errorf("%w: the one-off %q has succeeded in role %q within the last hour: put it there, or choose another name", ErrRefused, spec.Name, role)
		default:
			err = errStoredElsewhere(spec.Name, role)
		}
	}
	return target, cmp.Or(err, unread)
}

func errStoredElsewhere(job, role string) error {
	return fmt.Errorf("%w: job %q is stored in role %q. To move it, delete it, wait for its run to end, and put it again", ErrRefused, job, role)
}

// mergeHistories puts the roles' together. A role that cannot be read is a gap, unless none can.
func mergeHistories(replies []reply[history.Past], now time.Time) (all history.Past, _ error) {
	if len(replies) == 1 { // its terms stay in the order of their numbers, whatever the clocks said
		return replies[0].value, replies[0].err
	}
	var errs []error
	for _, r := range replies {
		if r.err != nil {
			errs = append(errs, r.err)
			all.Gaps = append(all.Gaps, HistoryGap{To: now, Reason: "unreadable", Role: r.client.backend.Role})
		}
		all.Terms = append(all.Terms, r.value.Terms...)
		all.Gaps = append(all.Gaps, r.value.Gaps...)
		all.Results = append(all.Results, r.value.Results...)
		all.KnowsJob = all.KnowsJob || r.value.KnowsJob
	}
	if len(errs) == len(replies) || len(errs) > 0 && !all.KnowsJob {
		return history.Past{}, errs[0]
	}
	slices.SortStableFunc(all.Terms, func(a, b TermSpan) int { return b.Start.Compare(a.Start) })
	return all, nil
}
