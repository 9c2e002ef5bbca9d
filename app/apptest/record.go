package apptest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// ErrKilled is the error of a run whose replica was killed under it.
var ErrKilled = errors.New("the replica was killed")

// Run is one call of a job's function, so each retry and rerun is another.
type Run struct {
	scheduler.Run
	// Role is empty unless the run was one of a further role.
	Role string
	// Ended is zero while the run is going. Both are in UTC.
	Started, Ended time.Time
	// Err is what the function returned, or its panic, or [ErrKilled].
	Err error
}

func (r Run) String() string {
	text := fmt.Sprintf("%s on %s from %s", r.ID, r.Identity, clock(r.Started))
	if !r.Ended.IsZero() {
		text += " to " + clock(r.Ended)
	}
	if r.Err != nil {
		text += ": " + r.Err.Error()
	}
	return text
}

// Event is a [leader.OnGranted] or a [leader.OnRevoked]. A killed leader has no OnRevoked.
type Event struct {
	// At is in UTC.
	At       time.Time
	Identity string
	// Role is empty for the main role.
	Role string
	Term uint64
	// Revoked is the reason of an OnRevoked, and nil for an OnGranted.
	Revoked error
}

func (e Event) String() string {
	term := fmt.Sprint("term ", e.Term)
	if e.Role != "" {
		term += " of " + e.Role
	}
	if e.Revoked == nil {
		return fmt.Sprintf("%s began %s at %s", e.Identity, term, clock(e.At))
	}
	return fmt.Sprintf("%s ended %s at %s: %v", e.Identity, term, clock(e.At), e.Revoked)
}

// Runs returns a job's runs on all replicas, oldest first. It covers the jobs that a
// replica has before it starts, not those that it sets later, and the stored jobs of such
// tasks. In a fleet with no task, the test fails for any other name.
func (f *Fleet) Runs(job string) []Run {
	f.t.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	recorded, ok := f.runs[job]
	if !ok && len(f.taskRuns) == 0 {
		f.t.Fatalf("apptest: no replica started with a job %q; there are %q", job, slices.Sorted(maps.Keys(f.runs)))
	}
	return copies(recorded)
}

// TaskRuns returns the runs of a task's stored jobs and notifications, oldest first.
// The test fails unless a replica had the task before it started.
func (f *Fleet) TaskRuns(task string) []Run {
	f.t.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	recorded, ok := f.taskRuns[task]
	if !ok {
		f.t.Fatalf("apptest: no replica started with a task %q; there are %q", task, slices.Sorted(maps.Keys(f.taskRuns)))
	}
	return copies(recorded)
}

func copies(recorded []*Run) []Run {
	runs := make([]Run, len(recorded))
	for i, run := range recorded {
		runs[i] = *run
	}
	return runs
}

// Events returns the grants and revocations on all replicas, oldest first.
func (f *Fleet) Events() []Event {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.events)
}

// record changes the Fleet's record, unless the replica is dead.
func (r *Replica) record(change func(f *Fleet, now time.Time)) (alive bool) {
	r.fleet.mu.Lock()
	defer r.fleet.mu.Unlock()
	if r.killed {
		return false
	}
	change(r.fleet, time.Now().UTC())
	return true
}

func (r *Replica) recordEvents(events *bus.Bus) {
	add := func(term *leader.Context, revoked error) {
		r.record(func(f *Fleet, now time.Time) {
			f.events = append(f.events, Event{At: now, Identity: r.identity, Role: r.furtherRoleOf(term), Term: term.Term(), Revoked: revoked})
		})
	}
	events.Subscribe(
		bus.On(func(e leader.OnGranted) { add(e.Context, nil) }),
		bus.On(func(e leader.OnRevoked) { add(e.Context, e.Reason) }),
	)
}

func (r *Replica) furtherRoleOf(term *leader.Context) string {
	if term.Role() == r.mainSeat().role {
		return ""
	}
	return term.Role()
}

func (r *Replica) recordRuns() error {
	tasksErr := r.scheduler.SetTasks(r.recorded(r.scheduler.Tasks(), r.fleet.taskRuns)...)
	return errors.Join(tasksErr, r.scheduler.Set(r.recorded(r.scheduler.Jobs(), r.fleet.runs)...))
}

// recorded makes jobs or tasks record their runs, and enters their names in one of the Fleet's maps.
func (r *Replica) recorded(jobs []scheduler.Job, runs map[string][]*Run) []scheduler.Job {
	for i, job := range jobs {
		r.record(func(*Fleet, time.Time) {
			if _, known := runs[job.Name]; !known {
				runs[job.Name] = nil
			}
		})
		if job.Remote != nil { // there is no cluster
			job.Func = func(context.Context, scheduler.Run) error { return nil }
			jobs[i].Remote = nil
		}
		jobs[i].Func = func(ctx context.Context, run scheduler.Run) error {
			return r.call(ctx, job, &Run{Run: run, Role: r.furtherRoleOf(leader.FromContext(ctx))})
		}
	}
	return jobs
}

func (r *Replica) call(ctx context.Context, job scheduler.Job, run *Run) (err error) {
	if !r.record(func(f *Fleet, now time.Time) {
		run.Started, f.runs[run.Job] = now, append(f.runs[run.Job], run)
		if run.Task != "" {
			f.taskRuns[run.Task] = append(f.taskRuns[run.Task], run)
		}
		f.busy.Add(1)
	}) {
		return ErrKilled
	}
	defer r.fleet.busy.Done()
	defer func() {
		p := recover()
		if p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
		r.record(func(_ *Fleet, now time.Time) { run.Ended, run.Err = now, err })
		if p != nil {
			panic(p) // the scheduler logs it, with the job's stack
		}
	}()
	err = errors.New("the job called runtime.Goexit")
	return job.Func(ctx, run.Run)
}

func (r *Replica) recordDeath() {
	r.record(func(f *Fleet, now time.Time) {
		r.killed = true
		for _, runs := range f.runs {
			for _, run := range runs {
				if run.Identity == r.identity && run.Ended.IsZero() {
					run.Ended, run.Err = now, ErrKilled
				}
			}
		}
	})
}
