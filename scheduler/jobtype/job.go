// Package jobtype declares what a job is and what becomes of it. Package scheduler has
// each of these types under the same name, so a program need not import this one.
package jobtype

import (
	"context"
	"time"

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

	// Role names the role whose leader runs the job: one of scheduler.Config.Roles, or the main one if it
	// is empty. When it changes, the job goes on in the new role once the old one has given it up.
	Role string
	// EveryReplica runs the job on all replicas, not on the leader alone. It
	// then has no ledger, and so no catch-up, history, pause or trigger.
	EveryReplica bool
	// Disabled keeps the job from running. Once enabled it goes on from then.
	Disabled bool

	// Delivery sets the defaults of the five fields below it.
	Delivery Delivery
	CatchUp  CatchUp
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
	// Retries is how often a failed or timed-out attempt is repeated. A retry is stored, so any later
	// leader can make it. While it waits, the run counts for Overlap, and toward no limit on runs.
	Retries int
	// RetryBackoff is the wait before the first retry; the default is 1 s. It doubles with each
	// retry, up to RetryBackoffMax. The default for that is 5 min, or RetryBackoff if that is longer.
	// Jitter makes each wait up to half as long again, and at most a minute longer.
	RetryBackoff, RetryBackoffMax time.Duration
	// RetryDelays, in place of those three, has the wait before each retry.
	RetryDelays []time.Duration
	// Jitter delays each tick by less than this, and never past the next tick.
	// The delay is derived from job and tick, so all replicas agree on it.
	Jitter time.Duration

	// StuckAfter is how long a run may last before it is reported as stuck, which
	// does not cancel it. By default that is when it has lasted a minute and through
	// two further ticks, or for two days with no Timeout. A run that ignores its
	// cancellation for 4 s is stuck in any case.
	StuckAfter time.Duration
	// StartsProcess makes each run count toward scheduler.Config.MaxProcesses.
	StartsProcess bool
	// ReportsLaunch says that Func may have to wait before its work begins, and calls scheduler.Launched
	// when it has. Only a few runs are then claimed ahead of that, so a crash interrupts few that never began.
	ReportsLaunch bool
	// DiscardOutput keeps what the job prints out of the backend, so Control.Logs has none of it.
	DiscardOutput bool
	// Group names a limit from Scheduler.SetGroups. A tick that is over it waits unclaimed.
	Group string

	// MaxConcurrent is for a task, and bounds the runs of all its stored jobs in a role. The default is 1,000.
	MaxConcurrent int
	// OnFailure names the task that is told when a run has failed, timed out or been
	// interrupted for good. OnSuccess is told of each success, and OnRecovery of the
	// first after such a failure. The task's run has a JSON object as its [Run.Payload].
	OnFailure, OnSuccess, OnRecovery string
	// OnStuck names the task that is told, once for each run, when that has become stuck.
	// The stored jobs of a task share their notifications of each kind, which count the runs.
	OnStuck string
}

// Filter returns NotBefore, NotAfter and Except as the filter of the job's ticks.
func (j *Job) Filter() schedule.Filter {
	// UTC also drops a monotonic reading, since ticks follow the wall clock.
	return schedule.Filter{NotBefore: j.NotBefore.UTC(), NotAfter: j.NotAfter.UTC(), Except: j.Except}
}

// Remote is work that goes on outside the process. It holds no lock, and the next
// leader adopts it. Only this module can implement it.
type Remote = remote.Action

// Delivery says whether a job had rather lose a run or repeat one.
type Delivery string

// The kinds of delivery.
const (
	// AtMostOnce leaves each policy at its own default. It is the default.
	AtMostOnce Delivery = "at-most-once"
	// AtLeastOnce runs every tick, in order and however late, also one that fell in a pause. An
	// interrupted run starts again without limit, and one that has failed for good is kept as failed work.
	AtLeastOnce Delivery = "at-least-once"
)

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
	OnInterruptRetry  OnInterrupt = "retry"  // use one of the job's retries, or with none left count it as interrupted; the default
	OnInterruptSkip   OnInterrupt = "skip"   // count it as interrupted
	OnInterruptRerun  OnInterrupt = "rerun"  // the next leader starts it again
	OnInterruptResume OnInterrupt = "resume" // likewise, with its checkpoint
)
