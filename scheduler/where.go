package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

// This file sends a request about each job that a selector picks.

// maxNameBytes bounds the names in one request, which has to fit in the mailbox beside others.
const maxNameBytes = 32 << 10

// Where picks one job by its name, or is a selector: it then picks the jobs that match both Task and State.
// The zero value is [ErrBadRequest], so that a variable that was never set changes no job. The State "all" picks all.
type Where struct {
	Job string
	// Run is the ID of one of that job's runs, for [Control.Retry] and [Control.Discard].
	Run string
	// Task picks that task's stored jobs. One that nobody knows is [ErrUnknownTask].
	Task string
	// State is a [StatusQuery.State]. It is judged once for each job.
	State string
}

func (w Where) check() error {
	var problem string
	switch {
	case w == Where{}:
		problem = `name a job, a task or a state; the state "all" picks all jobs`
	case w.Job != "" && (w.Task != "" || w.State != ""):
		problem = "name either a job, or a task and a state"
	case w.Run != "" && w.Job == "":
		problem = "a run needs the name of its job"
	case w.Run != "":
		return checkRunID(w.Job, w.Run)
	default:
		_, err := findState(w.State)
		return err
	}
	return fmt.Errorf("%w: %s", ErrBadRequest, problem)
}

// checkWholeJobs is check for a request that is about no single run.
func (w Where) checkWholeJobs() error {
	if w.Run != "" {
		return fmt.Errorf("%w: only a retry or a discard can be about one run", ErrBadRequest)
	}
	return w.check()
}

// needsNames reports whether the sender has to pick the jobs, since a leader does not judge states.
func (w Where) needsNames() bool { return w.State != "" && w.State != stateAll }

// changes adds up what a request has done in all roles.
type changes struct{ jobs, retried, cancelled int }

func (c *changes) add(other changes) {
	c.jobs += other.jobs
	c.retried += other.retried
	c.cancelled += other.cancelled
}

// sendWhere sends r, which names no job yet, for the job or the jobs that w picks.
// It counts what is done also with an error. One role's error does not spare the others.
func (c *Control) sendWhere(ctx context.Context, w Where, r jobstate.Request) (all changes, _ error) {
	if w.Job != "" {
		r.Job, r.RunID = w.Job, w.Run
		answer, err := c.send(ctx, r)
		if err != nil {
			return changes{}, err
		}
		return changes{jobs: 1, retried: answer.Retried, cancelled: answer.Cancelled}, nil
	}
	if err := c.checkTask(ctx, w.Task); err != nil {
		return changes{}, err
	}
	r.Kind, r.Each, r.Task = jobstate.RequestEach, r.Kind, w.Task
	replies := askEach(ctx, c, func(client *roleClient, ctx context.Context) (changes, error) { return client.sendEach(ctx, w, r) }, nil)
	for _, reply := range replies {
		all.add(reply.value)
	}
	return all, joinErrors(replies)
}

// sendEach sends r as it is, unless it has to name its jobs. It goes on after jobs that are left out.
func (c *roleClient) sendEach(ctx context.Context, w Where, r jobstate.Request) (done changes, _ error) {
	leftOut, why := 0, ""
	send := func(jobs []string) error {
		r.ID, r.Jobs = mailbox.NewID(), jobs
		answer, err := c.send(ctx, r)
		done.add(changes{jobs: answer.Jobs, retried: answer.Retried, cancelled: answer.Cancelled})
		if answer.LeftOut > 0 {
			leftOut, why = leftOut+answer.LeftOut, answer.WhyLeftOut
		}
		return err
	}
	var err error
	if w.needsNames() {
		err = c.inParts(ctx, w, send)
	} else {
		err = send(nil)
	}
	if err == nil && leftOut > 0 {
		err = fmt.Errorf("%w for %d of the jobs, such as: %s", ErrRefused, leftOut, why)
	}
	return done, err
}

// inParts calls take with the names of the jobs that a selector picks, in order, and as many at a time as fit in a request.
func (c *roleClient) inParts(ctx context.Context, w Where, take func(jobs []string) error) error {
	p, err := newPick(StatusQuery{Task: w.Task, State: w.State, Limit: maxStatusPage})
	if err != nil {
		return err
	}
	held, err := c.readHeld(ctx)
	if err != nil {
		return err
	}
	var (
		part    []string
		size    int
		takeErr error
	)
	err = c.eachPicked(ctx, held, p, func(job picked) bool {
		if size+len(job.status.Name) > maxNameBytes {
			takeErr = take(part)
			part, size = nil, 0
		}
		part = append(part, job.status.Name)
		size += len(job.status.Name) + len(`"",`)
		return takeErr == nil
	})
	if err = cmp.Or(err, takeErr); err != nil || len(part) == 0 {
		return err
	}
	return take(part)
}

// namesOf names, in order, the jobs of all roles that a selector picks.
func (c *Control) namesOf(ctx context.Context, w Where) (jobs []string, _ error) {
	replies := askEach(ctx, c, func(client *roleClient, ctx context.Context) (jobs []string, _ error) {
		err := client.inParts(ctx, w, func(part []string) error {
			jobs = append(jobs, part...)
			if len(jobs) > maxStatusJobs {
				return fmt.Errorf("%w: over %d jobs are in the state %q: name a task, or pick by outcome", ErrBadRequest, maxStatusJobs, w.State)
			}
			return nil
		})
		return jobs, err
	}, nil)
	for _, reply := range replies {
		jobs = append(jobs, reply.value...)
	}
	slices.Sort(jobs)
	return jobs, joinErrors(replies)
}

// checkTask refuses a task that neither the caller nor any ledger knows, since a slip in its name would pick no job in silence.
func (c *Control) checkTask(ctx context.Context, task string) error {
	if task == "" || c.hasTask(task) {
		return nil
	}
	if err := names.CheckTask(task); err != nil {
		return fmt.Errorf("%w: %w", ErrBadRequest, err)
	}
	read := func(client *roleClient, ctx context.Context) (bool, error) { return client.knowsTask(ctx, task) }
	replies := askEach(ctx, c, read, func(isKnown bool) bool { return isKnown })
	if slices.ContainsFunc(replies, func(r reply[bool]) bool { return r.value }) {
		return nil
	}
	if err := joinErrors(replies); err != nil {
		return err
	}
	return fmt.Errorf("%w: %w: no leader and no stored job has the task %q", ErrRefused, ErrUnknownTask, task)
}

// knowsTask reads the jobs only if the latest leader lacks the task.
func (c *roleClient) knowsTask(ctx context.Context, task string) (bool, error) {
	role, err := c.store.Get(ctx, []string{})
	if err != nil || role.State.HasTask(task) {
		return err == nil, err
	}
	held, err := c.readHeld(ctx)
	if err != nil {
		return false, err
	}
	p, _ := newPick(StatusQuery{Task: task, Limit: 1}) // the query is a good one
	hasJob := false
	err = c.eachPicked(ctx, held, p, func(picked) bool {
		hasJob = true
		return false
	})
	return hasJob, err
}
