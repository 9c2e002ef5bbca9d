package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/jobspec"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Job is work to do on a schedule. It needs a Name, a Schedule or After, and a Func or
// a Remote. The zero value of every other field is its default.
type Job struct {
	// Name is the job's key in the ledger: a renamed job is a new job.
	Name     string
	Schedule schedule.Schedule
	// After, in place of a Schedule, names a leader-only job of the same role. Each success of that job is
	// followed by one run of this one, with the same tick. These runs wait for each
	// other unless Overlap allows them, and a pause skips them.
	After string
	// TimeZone is for a Schedule that names no zone. A task's is for its stored jobs.
	TimeZone *time.Location
	// NotBefore and NotAfter, unless they are zero, and the calendars in Except exclude
	// ticks, as in a [schedule.Filter]. Those are counted as skipped, with the reason
	// "calendar". Changing these is no change of schedule. A trigger ignores them.
	NotBefore, NotAfter time.Time
	Except              []*schedule.Calendar
	// Func does the work, and must return soon after ctx ends. A panic is a failure.
	// ctx is the run's own, and ends with it.
	Func func(ctx context.Context, run Run) error
	// Remote, in place of Func, makes each run a Kubernetes Job. Package kubejob makes one.
	Remote Remote

	// Role names the role whose leader runs the job: one of [Config.Roles], or the main one if it
	// is empty. When it changes, the job goes on in the new role once the old one has given it up.
	Role string
	// EveryReplica runs the job on all replicas, not on the leader alone. It
	// then has no ledger, and so no catch-up, history, pause or trigger.
	EveryReplica bool
	// Disabled keeps the job from running. Once enabled it goes on from then.
	Disabled bool

	CatchUp CatchUp
	// CatchUpWindow is how late a tick may still start, and how long an interrupted
	// run may wait to start again. The default is 24 h.
	CatchUpWindow time.Duration
	Overlap       Overlap
	OnInterrupt   OnInterrupt
	// MaxReruns is how often a run starts again after crashes with no new checkpoint in
	// between. Planned handovers do not count. The default is 3; a negative value is none.
	MaxReruns int

	// Timeout bounds one attempt. The default is no bound.
	Timeout time.Duration
	// Retries is how often a failed or timed-out attempt is repeated.
	Retries int
	// RetryBackoff is the pause before the first retry; the default is 1 s. It
	// doubles with each retry, but not beyond 5 min.
	RetryBackoff time.Duration
	// Jitter delays each tick by less than this, and never past the next tick.
	// The delay is derived from job and tick, so all replicas agree on it.
	Jitter time.Duration

	// StuckAfter is how long a run may last before it is reported as stuck, which
	// does not cancel it. By default that is when it has lasted a minute and through
	// two further ticks, or for two days with no Timeout. A run that ignores its
	// cancellation for 4 s is stuck in any case.
	StuckAfter time.Duration
	// StartsProcess makes each run count toward [Config.MaxProcesses].
	StartsProcess bool
	// DiscardOutput keeps what the job prints out of the backend, so [Control.Logs] has none of it.
	DiscardOutput bool
	// Group names a limit from [Scheduler.SetGroups]. A tick that is over it waits unclaimed.
	Group string

	// OnFailure names the task that is told when a run has failed, timed out or been
	// interrupted for good. OnSuccess is told of each success, and OnRecovery of the
	// first after such a failure. The task's run has a JSON object as its [Run.Payload].
	OnFailure, OnSuccess, OnRecovery string
}

// Task is work with no schedule of its own, for stored jobs and notifications. It
// takes neither Schedule, After nor EveryReplica.
type Task = Job

// Remote is work that goes on outside the process. It holds no lock, and the next
// leader adopts it. Only this module can implement it.
type Remote = remote.Action

// CatchUp says what becomes of missed ticks: those that fell due more than a second
// before the leader began scheduling, or resumed it after an outage or a freeze.
type CatchUp string

// The catch-up policies.
const (
	CatchUpLatest CatchUp = "latest" // run the newest that is due; the default
	CatchUpAll    CatchUp = "all"    // run all, oldest first, one at a time
	CatchUpNone   CatchUp = "none"   // skip them
)

// Overlap says what becomes of a tick that falls due while a run is going.
type Overlap string

// The overlap policies.
const (
	OverlapSkip    Overlap = "skip"    // skip it, after up to a second's wait if the run began late; the default
	OverlapQueue   Overlap = "queue"   // start it when the run has ended
	OverlapReplace Overlap = "replace" // cancel the run, and start when it has returned
	OverlapAllow   Overlap = "allow"   // start it beside the run
)

// OnInterrupt says what becomes of a run that is cut off by a crash or by the
// end of its leader's term.
type OnInterrupt string

// The policies for an interrupted run.
const (
	OnInterruptSkip   OnInterrupt = "skip"   // count it as interrupted; the default
	OnInterruptRerun  OnInterrupt = "rerun"  // the next leader starts it again
	OnInterruptResume OnInterrupt = "resume" // likewise, with its [Checkpoint]
)

// complete fills in the defaults, and reports all that is wrong.
func (j *Job) complete() error {
	if err := jobspec.CheckConfiguredName(j.Name); err != nil {
		return err
	}
	if j.After != "" && j.Schedule.IsZero() {
		j.Schedule = noTicks
	}
	j.Schedule = j.Schedule.In(j.TimeZone)
	var afterErr error
	if j.After != "" && j.Schedule.String() != noTicks.String() {
		afterErr = errors.New("it takes a Schedule or After, not both")
	}
	if j.After != "" && !j.filter().IsZero() {
		afterErr = errors.New("with After it has no ticks of its own, and so takes no NotBefore, NotAfter or Except")
	}
	j.Except = slices.Clone(j.Except)
	return j.completePolicies("job", j.Schedule.Validate(), j.filter().Validate(), afterErr)
}

func (j *Job) filter() schedule.Filter {
	// UTC also drops a monotonic reading, since ticks follow the wall clock.
	return schedule.Filter{NotBefore: j.NotBefore.UTC(), NotAfter: j.NotAfter.UTC(), Except: j.Except}
}

var noTicks = schedule.MustParse("-")

// completeTask is complete for a [Task].
func (j *Job) completeTask() error {
	if err := names.CheckTask(j.Name); err != nil {
		return err
	}
	var err error
	if !j.Schedule.IsZero() || j.After != "" || j.EveryReplica {
		err = errors.New("a task takes none of Schedule, After and EveryReplica")
	}
	if j.Role != "" {
		err = errors.New("a task takes no Role: it runs in that of its stored job, or of the job that it tells of")
	}
	if !j.filter().IsZero() {
		err = errors.New("a task takes none of NotBefore, NotAfter and Except: give them to its stored jobs")
	}
	return j.completePolicies("task", err, noTicks.In(j.TimeZone).Validate())
}

// completePolicies reports errs too. kind is "job" or "task".
func (j *Job) completePolicies(kind string, errs ...error) error {
	j.CatchUp = cmp.Or(j.CatchUp, defaults.CatchUp)
	j.CatchUpWindow = cmp.Or(j.CatchUpWindow, defaults.CatchUpWindow)
	j.Overlap = cmp.Or(j.Overlap, defaults.Overlap)
	j.OnInterrupt = cmp.Or(j.OnInterrupt, defaults.OnInterrupt)
	j.MaxReruns = cmp.Or(j.MaxReruns, defaults.MaxReruns)
	j.RetryBackoff = cmp.Or(j.RetryBackoff, defaults.RetryBackoff)
	errs = append(errs,
		oneOf("CatchUp", j.CatchUp, CatchUpLatest, CatchUpAll, CatchUpNone),
		oneOf("Overlap", j.Overlap, OverlapSkip, OverlapQueue, OverlapReplace, OverlapAllow),
		oneOf("OnInterrupt", j.OnInterrupt, OnInterruptSkip, OnInterruptRerun, OnInterruptResume),
		notNegative("CatchUpWindow", j.CatchUpWindow),
		notNegative("Timeout", j.Timeout),
		notNegative("Retries", j.Retries),
		notNegative("RetryBackoff", j.RetryBackoff),
		notNegative("Jitter", j.Jitter),
		notNegative("StuckAfter", j.StuckAfter),
		j.checkAction(),
	)
	for i, err := range errs {
		if err != nil {
			errs[i] = fmt.Errorf("%s %q: %w", kind, j.Name, err)
		}
	}
	return errors.Join(errs...)
}

func (j *Job) checkAction() error {
	switch {
	case j.Func == nil && j.Remote == nil:
		return errors.New("there is no function to run")
	case j.Remote != nil && (j.Func != nil || j.StartsProcess || j.EveryReplica):
		return errors.New("a job with a Remote takes none of Func, StartsProcess and EveryReplica")
	case j.EveryReplica && cmp.Or(j.After, j.Group, j.OnFailure, j.OnSuccess, j.OnRecovery) != "":
		return errors.New("a job on every replica has no ledger, and so takes no After, Group or notification")
	case j.EveryReplica && j.Role != "":
		return errors.New("a job on every replica has no leader, and so takes no Role")
	}
	return nil
}

func oneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s %q is not one of %q", field, value, allowed)
}

func notNegative[T int | time.Duration](field string, value T) error {
	if value < 0 {
		return fmt.Errorf("%s %v is negative", field, value)
	}
	return nil
}
