package jobstate

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// Owed is an item of a job's queue: a run, or a stretch of runs that differ only in their ticks.
// It is a stored format. What its pointers lead to never changes.
type Owed struct {
	// What the run is.

	Source Source    `json:"source,omitempty"`
	Tick   time.Time `json:"tick"`
	// Stretch is nil unless further ticks follow Tick. Such an item is waiting or failed.
	Stretch *Stretch `json:"stretch,omitempty"`
	// Request is the ID of the trigger or the backfill that the run comes from, also by way of another job.
	Request string `json:"request,omitempty"`
	// AskedAt is when that request was made, if that is not Tick. Traceparent names its span, or is empty.
	AskedAt     time.Time `json:"asked,omitzero"`
	Traceparent string    `json:"traceparent,omitempty"`
	// Variant is a part of the run's ID. It is empty unless the job may have had another run with this tick.
	Variant string `json:"variant,omitempty"`
	// Work is nil unless the job's task or payload has been replaced since the run was owed.
	Work *Work `json:"work,omitempty"`
	// OneOff says that Tick is that of a stored one-off.
	OneOff bool `json:"oneOff,omitempty"`

	// Where it stands.

	State    RunState `json:"state,omitempty"`
	Standing Standing `json:"standing,omitempty"`
	// From is when a follow-up or a retry is due.
	From time.Time `json:"from,omitzero"`
	// Released is when a pause last let go of it. Its catch-up window begins no earlier.
	Released time.Time `json:"released,omitzero"`
	// Cancelled says that an operator wants the run to end, and Deleted that it gets no further attempt since its job was deleted.
	Cancelled bool `json:"cancelled,omitempty"`
	Deleted   bool `json:"deleted,omitempty"`
	// HandedOn says that the job has left the role with this item. Another role may have served it since.
	HandedOn bool `json:"handedOn,omitempty"`
	// ToldStuck says that a notification has told of the run as stuck.
	ToldStuck bool `json:"toldStuck,omitempty"`
	// Counted says that the run has had a final result, and was kept.
	Counted bool `json:"counted,omitempty"`

	// Its attempts.

	// Failures counts the attempts that are used up. The first Forgiven came before an operator retried the run.
	Failures int `json:"failures,omitempty"`
	Forgiven int `json:"forgiven,omitempty"`
	// Failure is how the last of them ended, or nil.
	Failure *Failure `json:"failure,omitempty"`
	// Restarts counts how often an attempt was started again. Reruns counts those
	// times that followed a crash, since the last new checkpoint.
	Restarts int `json:"restarts,omitempty"`
	Reruns   int `json:"reruns,omitempty"`
	// InterruptedAt is zero unless the run waits because its attempt was cut off. HandedOver says that this was planned.
	InterruptedAt time.Time `json:"interrupted,omitzero"`
	HandedOver    bool      `json:"handedOver,omitempty"`

	// Its claim.

	// Term is the claimant's, in the state Running.
	Term uint64 `json:"term,omitempty"`
	// Group is the one that the run counts toward.
	Group string `json:"group,omitempty"`
	// Remote says that the run's work goes on outside the claimant's process.
	Remote bool `json:"remote,omitempty"`
	// ClaimedAt is when the attempt was last claimed. FirstClaimedAt is zero until it has been interrupted or detached.
	ClaimedAt      time.Time `json:"started,omitzero"`
	FirstClaimedAt time.Time `json:"firstStarted,omitzero"`
	// These are the run's [Progress], and when it last saved a checkpoint.
	Checkpoint     []byte    `json:"checkpoint,omitempty"`
	CheckpointedAt time.Time `json:"checkpointed,omitzero"`
	Target         string    `json:"target,omitempty"`
	Place          string    `json:"place,omitempty"`
}

// Source says why a run is owed.
type Source string

// The sources.
const (
	FromSchedule Source = ""
	FromTrigger  Source = "trigger"
	// FromUpstream follows another job's success, and has that run's Tick and Request.
	FromUpstream Source = "follow-up"
	FromBackfill Source = "backfill"
)

// RunState is a state of the drawing in the package's documentation.
type RunState string

// The states.
const (
	Waiting RunState = ""
	// Running belongs to the leader of its Term, which is about to call the job or has called it.
	Running RunState = "running"
	// Detached is remote work that goes on, and that no leader is following.
	Detached RunState = "detached"
	// Failed has had its final result, and is kept until an operator acts.
	Failed RunState = "failed"
)

// Standing says which policies may still leave out a run that has not begun.
type Standing string

// The standings.
const (
	// Fresh has not been seen to wait. If it is a tick, it is missed unless a leader was there at its time.
	Fresh Standing = ""
	// Missed is a tick for catch-up to decide on, whoever was there.
	Missed Standing = "missed"
	// Queued cannot be missed. Overlap and the catch-up window apply.
	Queued Standing = "queued"
	// Delayed is Queued behind a backfill's run, or behind a tick that was.
	Delayed Standing = "delayed"
	// Backlog waits for the job's runs, whatever overlap says.
	Backlog Standing = "backlog"
	// Insisted is an operator's. It waits for as long as it takes.
	Insisted Standing = "insisted"
)

// Stretch is Count ticks of a schedule, of which the last is Last.
type Stretch struct {
	Last  time.Time `json:"last"`
	Count int64     `json:"count"`
	// Schedule is the text of that schedule, which may no longer be the job's.
	Schedule string `json:"schedule"`
}

// Work is the task and the payload of a run. Those of a configured job are empty.
type Work struct {
	Task    string `json:"task,omitempty"`
	Payload string `json:"payload,omitempty"`
}

// Failure is how an attempt or a run has ended.
type Failure struct {
	Outcome jobtype.Outcome `json:"outcome"`
	Error   string          `json:"error,omitempty"`
	At      time.Time       `json:"at"`
}

// LastTick is Tick, unless the item is a stretch.
func (o *Owed) LastTick() time.Time {
	if o.Stretch == nil {
		return o.Tick
	}
	return o.Stretch.Last
}

// Count is the number of runs that the item stands for.
func (o *Owed) Count() int64 {
	if o.Stretch == nil {
		return 1
	}
	return o.Stretch.Count
}

// Triggered reports whether the run comes from a request, not from a tick that fell due.
func (o *Owed) Triggered() bool { return o.Request != "" }

// Going reports whether the run is under way, as far as the ledger knows.
func (o *Owed) Going() bool { return o.State == Running || o.State == Detached }

// Active is false for failed work.
func (o *Owed) Active() bool { return o.State != Failed }

// hasBegun reports whether the job may have been called for the run before its present claim, if it has one.
func (o *Owed) hasBegun() bool { return o.Failure != nil || !o.FirstClaimedAt.IsZero() }

// WaitsForRetry reports whether the last attempt has failed, and the next is due at From.
func (o *Owed) WaitsForRetry() bool {
	return o.State == Waiting && o.Failure != nil && o.FirstClaimedAt.IsZero()
}

// isUnstarted reports whether the run waits for its first start, and is subject to the job's policies.
func (o *Owed) isUnstarted() bool {
	return o.State == Waiting && !o.hasBegun() && o.Standing != Insisted
}

func (o *Owed) isUnstartedTick() bool { return o.Source == FromSchedule && o.isUnstarted() }

// Attempt is the number of the attempt that is going, or comes next.
func (o *Owed) Attempt() int { return o.Failures + 1 }

// IsForOtherWork reports whether the job's name has passed to another task since the run was
// owed, or between a task and a configured job. Any task can take over a notification.
func (o *Owed) IsForOtherWork(job *Job) bool {
	return o.Work != nil && o.Work.Task != job.Task() && !names.IsNotification(job.Name)
}

// Began returns the time of the attempt's first claim.
func (o *Owed) Began() time.Time {
	if o.FirstClaimedAt.IsZero() {
		return o.ClaimedAt
	}
	return o.FirstClaimedAt
}

// RunID returns the ID of the run, or of a stretch's first.
func (o *Owed) RunID(job string) string { return runID(job, o.Tick, o.Variant, o.Request) }

// Same reports whether two claims are for one run in one term.
func (o *Owed) Same(other *Owed) bool {
	return o.Tick.Equal(other.Tick) && o.Request == other.Request && o.Variant == other.Variant && o.Term == other.Term && o.Failures == other.Failures
}

// variantOf returns a Variant that differs for each text.
func variantOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4])
}

// result returns a final result for the item, with no word of who ran it.
func (o *Owed) result(job string, outcome jobtype.Outcome) Result {
	r := jobtype.Result{Job: job, Tick: o.Tick, Triggered: o.Triggered(), Outcome: outcome, Final: true}
	isSkip := outcome == jobtype.Skipped
	if isSkip || o.Stretch != nil {
		r.Count = o.Count()
	}
	if o.Stretch != nil || isSkip && !o.Triggered() {
		r.LastTick = o.LastTick()
	} else {
		r.ID = o.RunID(job)
	}
	return Result{Result: r}
}
