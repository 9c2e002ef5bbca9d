package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/internal/traceparent"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
	"github.com/leadcron/leadcron/scheduler/internal/mailbox"
)

// roleClient reads one role's records, and sends that role's leader requests. It knows of no other role.
type roleClient struct {
	store               *backend.Store
	sender, storeSender *mailbox.Sender
	// label is the Role of what it returns, which is empty in a service with one role.
	label string
}

func newRoleClient(b *leader.Backend) *roleClient {
	store := asGuest(backend.Unwrap(b))
	return &roleClient{store: store, sender: mailbox.NewSender(store), storeSender: mailbox.NewStoreSender(store)}
}

var errorsByCause = map[jobstate.Cause]error{
	jobstate.CauseBadSpec: ErrBadSpec, jobstate.CauseUnknownTask: ErrUnknownTask, jobstate.CauseNameTaken: ErrNameTaken, jobstate.CauseFull: ErrFull,
}

// send turns a refusal into an error.
func (c *roleClient) send(ctx context.Context, r jobstate.Request) (jobstate.Answer, error) {
	if r.Kind != jobstate.RequestYield && r.Kind != jobstate.RequestForgetUnknown && names.CheckJob(r.Job) != nil {
		return jobstate.Answer{}, fmt.Errorf("%w %.80q in role %q", ErrUnknownJob, r.Job, c.store.Role)
	}
	r.Traceparent = traceparent.Of(ctx)
	sender := c.sender
	if r.ChangesStore() {
		sender = c.storeSender
	}
	answer, err := sender.Send(ctx, r)
	switch {
	case answer.UnknownJob:
		return answer, fmt.Errorf("%w %q in role %q: %s", ErrUnknownJob, r.Job, c.store.Role, answer.Refusal)
	case errorsByCause[answer.Cause] != nil:
		return answer, fmt.Errorf("%w: %w: %s", ErrRefused, errorsByCause[answer.Cause], answer.Refusal)
	case answer.Refusal != "":
		return answer, fmt.Errorf("%w: %s", ErrRefused, answer.Refusal)
	case isDenial(err):
		return answer, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return answer, err
}

// isDenial reports whether a request has changed nothing, because the backend does not allow it.
func isDenial(err error) bool { return backend.IsDenied(err) && !errors.Is(err, ErrUnsure) }

// load reads the whole ledger.
func (c *roleClient) load(ctx context.Context) (*layout.Contents, error) {
	return layout.Read(ctx, c.store, nil)
}

// entryOf returns nil if the role's ledger lacks the job.
func (c *roleClient) entryOf(ctx context.Context, job string) (*jobstate.JobState, error) {
	if names.CheckJob(job) != nil {
		return nil, nil
	}
	contents, err := layout.Read(ctx, c.store, []string{job})
	if err != nil {
		return nil, err
	}
	return contents.State.Jobs[job], nil
}

// wait is [Control.Wait].
func (c *roleClient) wait(ctx context.Context, id string) (Result, error) {
	backoff := retry.Backoff{Max: time.Second}
	request := jobstate.RequestOfRunID(id)
	// leftMailbox says that the trigger was seen to be out of the mailbox before this read.
	leftMailbox := false
	for {
		contents, err := layout.Read(ctx, c.store, []string{jobstate.JobOfRunID(id)})
		if errors.Is(err, ledger.ErrUnreadable) {
			return Result{}, err
		}
		if err == nil && !contents.State.Awaits(id) {
			for _, finished := range slices.Backward(contents.State.Finished) {
				if r := finished.Value.Result; r.ID == id {
					r.Role = c.label
					return r, nil
				}
			}
			if refusal := contents.State.Answers[request].Refusal; refusal != "" {
				return Result{}, fmt.Errorf("%w: the backend lost the trigger's write, and then: %s", ErrRefused, refusal)
			}
			if leftMailbox {
				return Result{}, fmt.Errorf("%w %.160q; the history may", ErrNoResult, id)
			}
			// A failover of the database may have undone the write with the trigger, or the
			// job's entry may have been read later than the results. The next read shows which.
			leftMailbox, err = mailbox.Lacks(ctx, c.store, request)
		} else {
			leftMailbox = false
		}
		if !retry.Sleep(ctx, backoff.Next()) {
			return Result{}, errors.Join(ctx.Err(), err)
		}
	}
}
