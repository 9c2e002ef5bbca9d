package scheduler

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// Why a call of a [Control] fails. Match them with [errors.Is].
var (
	ErrUnknownJob = errors.New("no such leader-only job")
	ErrNoLeader   = errors.New("no leadcron replica leads")
	// ErrBadRequest is a request or a query that makes no sense, whatever the job's state. Nothing was changed.
	ErrBadRequest = errors.New("bad request")
	// ErrRefused is a request that the job's state rules out, or for which the backend's
	// user lacks a right. Nothing was changed.
	ErrRefused = errors.New("refused")
	// ErrUnsure says that the request may have been recorded, or may yet be. It is safe to
	// repeat any request but a trigger that has no key.
	ErrUnsure = ledger.ErrUnsure
	// ErrNoResult is a run that [Control.Wait] finds neither going nor among the last results.
	ErrNoResult = errors.New("the ledger has no result for run")

	// ErrBadSpec is a [Spec] that is wrong in itself, as with a payload that is too large.
	ErrBadSpec = jobtype.ErrBadSpec
	// ErrUnknownTask, ErrNameTaken and ErrFull come together with ErrRefused. ErrFull is
	// for the limit on stored jobs, and for that on waiting triggers.
	ErrUnknownTask = jobtype.ErrUnknownTask
	ErrNameTaken   = jobtype.ErrNameTaken
	ErrFull        = jobtype.ErrFull
	// ErrMayHaveRun comes with ErrRefused, for a one-off that is older than the finished ones that the ledger remembers.
	ErrMayHaveRun = errors.New("the one-off may have run already")
	// ErrSkipped comes with ErrRefused, for a trigger that the job's overlap policy has skipped at once. Its key stays free.
	ErrSkipped = errors.New("the trigger is skipped")
)

// Control reads and steers a role's leader-only jobs through the backend, from
// any replica or from outside. A request is recorded in the backend, so it
// survives a failover. Calls last as long as their context allows. A Control is
// safe for concurrent use.
type Control struct {
	// clients has one for each role, the main one first. A Control checks a call's arguments and picks the clients that serve it.
	clients []*roleClient
	// These say what the caller knows of tasks and calendars. None is nil.
	hasTask, hasCalendar func(name string) bool
	roleOfTask           func(task string) string
}

// NewControl returns a Control for the backend's role.
func NewControl(b *leader.Backend) *Control {
	hasNone := func(string) bool { return false }
	return &Control{clients: []*roleClient{newRoleClient(b)}, hasTask: hasNone, hasCalendar: hasNone, roleOfTask: func(string) string { return "" }}
}

// Trigger asks for one run of job, and returns its [Run.ID]. The run obeys the
// job's overlap policy, is not held back by a pause, and leaves the schedule
// alone. With no leader, it waits for one. If the policy skips it at once, the error is [ErrSkipped].
func (c *Control) Trigger(ctx context.Context, job string) (id string, _ error) {
	return c.TriggerWith(ctx, job, TriggerOptions{})
}

// TriggerOptions adapt a trigger.
type TriggerOptions struct {
	// Key makes the call safe to repeat: a further one with the same job and key starts
	// nothing, and returns the first one's ID. A job remembers its last 100 keys, for a day.
	Key string
	// Tick is the run's [Run.Tick], in place of the time of the call. It must have passed and,
	// if the job has a cron schedule, be one of its ticks.
	Tick time.Time
	// Queue lets the run wait for a current one, where the job's overlap policy would skip it.
	Queue bool
}

// TriggerWith is [Control.Trigger] with options. It returns once the request is recorded;
// [Control.Wait] gives the result. A Tick that the job rules out is [ErrRefused].
func (c *Control) TriggerWith(ctx context.Context, job string, o TriggerOptions) (id string, _ error) {
	r := c.newRequest(jobstate.RequestTrigger, job)
	r.Queue = o.Queue
	if !o.Tick.IsZero() {
		if err := checkTime("the tick", o.Tick); err != nil {
			return "", err
		}
		r.Tick = o.Tick.UTC()
	}
	if o.Key != "" {
		sum := sha256.Sum256([]byte(o.Key))
		r.Key = hex.EncodeToString(sum[:12])
	}
	answer, err := c.send(ctx, r)
	if err != nil {
		return "", err
	}
	id = cmp.Or(answer.RunID, jobstate.RunID(job, cmp.Or(r.Tick, r.At), r.ID))
	if answer.Skipped {
		return id, fmt.Errorf("%w: %w, since a run of job %q is going or waits for a retry", ErrRefused, ErrSkipped, job)
	}
	return id, nil
}

// Forget drops what the ledger keeps of a job that was removed: its mark, counts,
// pause and waiting triggers. It refuses a job that the latest leader has. If the job
// is set again, it is a new one, and catches up on no tick that the old one had reached.
//
// It also drops a damaged entry. A configured job then begins anew, and a stored one must be put again.
func (c *Control) Forget(ctx context.Context, job string) error {
	if _, err := c.send(ctx, c.newRequest(jobstate.RequestForget, job)); err != nil || !c.hasSeveralRoles() {
		return err
	}
	// A job that has moved has an entry in each role that it was in.
	for _, found := range c.entriesOf(ctx, job, nil) {
		err := found.err
		if found.value != nil && found.value.Unknown() {
			_, err = found.client.send(ctx, c.newRequest(jobstate.RequestForget, job))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ForgetUnknown is Forget for every job that the latest leader does not have, except
// those with a run going. It returns how many it has forgotten, also with an error.
func (c *Control) ForgetUnknown(ctx context.Context) (forgotten int, _ error) {
	forgetInRole := func(client *roleClient, ctx context.Context) (n int, _ error) {
		for {
			answer, err := client.send(ctx, c.newRequest(jobstate.RequestForgetUnknown, ""))
			n += answer.Forgotten
			if err != nil || !answer.More {
				return n, err
			}
		}
	}
	replies := askEach(ctx, c, forgetInRole, nil)
	for _, r := range replies {
		forgotten += r.value
	}
	return forgotten, joinErrors(replies)
}

// Yield asks the current leader to step down, and returns who that is. It does
// not wait, and never affects a later term.
func (c *Control) Yield(ctx context.Context) (RoleStatus, error) {
	var asked RoleStatus
	errOver, errBusy := errors.New("the term is over"), errors.New("the leader wrote first")
	// The Elector heeds the head, with or without a Scheduler, so that comes first.
	err := ledger.WriteAsOutsider(ctx, c.main().backend, func(l *ledger.Head) (err error) {
		switch {
		case asked.Term != 0 && l.Term != asked.Term:
			return errOver
		case asked.Term != 0:
			return errBusy
		}
		asked, err = c.main().role(ctx, *l)
		if err != nil {
			return err
		}
		if l.Term == 0 || l.Released || asked.Leader == "" || asked.Foreign {
			return fmt.Errorf("role %q: %w", c.main().backend.Role, ErrNoLeader)
		}
		asked.Leader = l.Leader
		l.Yield = true
		return nil
	})
	if errors.Is(err, errBusy) || isDenial(err) { // the mailbox takes a lesser right
		r := c.newRequest(jobstate.RequestYield, "")
		r.Term = asked.Term
		_, err = c.send(ctx, r)
	}
	if err != nil && !errors.Is(err, errOver) {
		return RoleStatus{}, err
	}
	return asked, nil
}

func (c *Control) newRequest(kind jobstate.RequestKind, job string) jobstate.Request {
	return jobstate.Request{ID: mailbox.NewID(), Kind: kind, Job: job, At: c.main().backend.Clock.Now().Truncate(time.Millisecond)}
}

// send gives a request to the role that has its job, or else to the main one.
func (c *Control) send(ctx context.Context, r jobstate.Request) (jobstate.Answer, error) {
	holder, err := c.clientForJob(ctx, r.Job)
	if err != nil {
		return jobstate.Answer{}, err
	}
	return holder.send(ctx, r)
}
