package scheduler

import (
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
	// State is a [StatusQuery.State]. It is judged once, when the call begins.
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

// sendEach goes on after jobs that are left out.
func (c *roleClient) sendEach(ctx context.Context, w Where, r jobstate.Request) (done changes, _ error) {
	parts, err := c.partsOf(ctx, w, r)
	if err != nil {
		return changes{}, err
	}
	leftOut, why := 0, ""
	for _, part := range parts {
		answer, err := c.send(ctx, part)
		if err != nil {
			return done, err
		}
		done.add(changes{jobs: answer.Jobs, retried: answer.Retried, cancelled: answer.Cancelled})
		if answer.LeftOut > 0 {
			leftOut, why = leftOut+answer.LeftOut, answer.WhyLeftOut
		}
	}
	if leftOut > 0 {
		return done, fmt.Errorf("%w for %d of the jobs, such as: %s", ErrRefused, leftOut, why)
	}
	return done, nil
}

// partsOf returns the requests that together do r in this role. That is r alone, unless it has to name its jobs.
func (c *roleClient) partsOf(ctx context.Context, w Where, r jobstate.Request) (parts []jobstate.Request, _ error) {
	if !w.needsNames() {
		return []jobstate.Request{r}, nil
	}
	jobs, err := c.namesIn(ctx, w.Task, w.State)
	size := 0
	for _, name := range jobs {
		if len(parts) == 0 || size+len(name) > maxNameBytes {
			r.ID, size = mailbox.NewID(), 0
			parts = append(parts, r)
		}
		last := &parts[len(parts)-1]
		last.Jobs = append(last.Jobs, name)
		size += len(name) + len(`"",`)
	}
	return parts, err
}

// namesOf names, in order, the jobs of all roles that a selector picks.
func (c *Control) namesOf(ctx context.Context, w Where) (jobs []string, _ error) {
	replies := askEach(ctx, c, func(client *roleClient, ctx context.Context) ([]string, error) {
		return client.namesIn(ctx, w.Task, w.State)
	}, nil)
	for _, reply := range replies {
		jobs = append(jobs, reply.value...)
	}
	slices.Sort(jobs)
	return jobs, joinErrors(replies)
}

// namesIn names, in order, the role's jobs that are in a state. An empty task stands for any job.
func (c *roleClient) namesIn(ctx context.Context, task, state string) (jobs []string, _ error) {
	wanted, err := findState(state)
	if err != nil {
		return nil, err
	}
	contents, err := c.store.Get(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, job := range c.jobStatuses(contents) {
		if (task == "" || job.Task == task) && wanted.holds(&job) {
			jobs = append(jobs, job.Name)
		}
	}
	return jobs, nil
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
	jobs, err := c.namesIn(ctx, task, stateAll)
	return len(jobs) > 0, err
}
