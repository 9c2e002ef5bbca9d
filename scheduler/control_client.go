package scheduler

import (
	"context"
	"errors"
	"fmt"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/internal/traceparent"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/open"
)

// roleClient reads one role's records, and sends that role's leader requests. It knows of no other role.
type roleClient struct {
	backend *backend.Store
	store   store.Store
	removed *removedRoles
	// label is the Role of what it returns, which is empty in a service with one role.
	label string
}

func newRoleClient(b *leader.Backend) *roleClient {
	guest := asGuest(backend.Unwrap(b))
	return &roleClient{backend: guest, store: open.Store(guest), removed: newRemovedRoles(guest)}
}

var errorsByCause = map[jobstate.Cause]error{
	jobstate.CauseBadSpec: ErrBadSpec, jobstate.CauseUnknownTask: ErrUnknownTask, jobstate.CauseNameTaken: ErrNameTaken, jobstate.CauseFull: ErrFull,
	jobstate.CauseMayHaveRun: ErrMayHaveRun,
}

// send turns a refusal into an error.
func (c *roleClient) send(ctx context.Context, r jobstate.Request) (jobstate.Answer, error) {
	if r.NamesJob() && names.CheckJob(r.Job) != nil {
		return jobstate.Answer{}, c.unknownJob(r.Job)
	}
	r.Traceparent = traceparent.Of(ctx)
	answer, err := c.store.Send(ctx, r)
	return answer, c.errorOf(r.Job, answer, err)
}

// errorOf takes what a Store has returned for a request about a job.
func (c *roleClient) errorOf(job string, answer jobstate.Answer, err error) error {
	switch {
	case answer.UnknownJob:
		return fmt.Errorf("%w: %s", c.unknownJob(job), answer.Refusal)
	case errorsByCause[answer.Cause] != nil:
		return fmt.Errorf("%w: %w: %s", ErrRefused, errorsByCause[answer.Cause], answer.Refusal)
	case answer.Refusal != "":
		return fmt.Errorf("%w: %s", ErrRefused, answer.Refusal)
	case isDenial(err):
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}

func (c *roleClient) unknownJob(job string) error {
	return fmt.Errorf("%w %.80q in role %q", ErrUnknownJob, job, c.backend.Role)
}

// isDenial reports whether a request has changed nothing, because the backend does not allow it.
func isDenial(err error) bool { return backend.IsDenied(err) && !errors.Is(err, ErrUnsure) }

// entryOf returns nil if the role's ledger lacks the job.
func (c *roleClient) entryOf(ctx context.Context, job string) (*jobstate.JobState, error) {
	if names.CheckJob(job) != nil {
		return nil, nil
	}
	contents, err := c.store.Get(ctx, []string{job})
	if err != nil {
		return nil, err
	}
	return contents.State.Jobs[job], nil
}
