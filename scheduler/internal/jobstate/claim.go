package jobstate

import (
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// Claim is a tick or a trigger that a leader has taken, and that has no final result yet.
type Claim struct {
	Tick time.Time `json:"tick"`
	// Request is the ID of a trigger's request, and empty for a tick.
	Request string `json:"request,omitempty"`
	// Traceparent names the span in which the trigger was asked for, or is empty.
	Traceparent string `json:"traceparent,omitempty"`
	// AskedAt is when a triggered run was due, if that is not its Tick.
	AskedAt time.Time `json:"asked,omitzero"`
	// Cancelled says that an operator wants the run to end.
	Cancelled bool `json:"cancelled,omitempty"`
	// FollowsUp says that Tick and Request are those of another job's run, which succeeded.
	FollowsUp bool `json:"followsUp,omitempty"`
	// Group is the one that the run counts toward.
	Group string `json:"group,omitempty"`
	// Task and Payload are nil unless the job's own have been replaced since the claim.
	// Those of a configured job are empty.
	Task    *string `json:"task,omitempty"`
	Payload *string `json:"payload,omitempty"`

	// Term is the claimant's. Term, Unstarted and Remote store the claim's [ClaimState].
	Term      uint64 `json:"term,omitempty"`
	Unstarted bool   `json:"unstarted,omitempty"`
	// Remote says that the run's work goes on outside the claimant's process.
	Remote bool `json:"remote,omitempty"`
	// ClaimedAt is when it was claimed, or last claimed again. FirstClaimedAt is
	// zero until it has been started again or adopted.
	ClaimedAt      time.Time `json:"started,omitzero"`
	FirstClaimedAt time.Time `json:"firstStarted,omitzero"`

	// Restarts counts how often the run was started again. Reruns counts those
	// times that followed a crash, since the last new checkpoint.
	Restarts int `json:"restarts,omitempty"`
	Reruns   int `json:"reruns,omitempty"`
	// InterruptedAt and HandedOver describe the interruption in the state ClaimInterrupted.
	InterruptedAt time.Time `json:"interrupted,omitzero"`
	HandedOver    bool      `json:"handedOver,omitempty"`

	// These are the run's [Progress], and when it last saved a checkpoint.
	Checkpoint     []byte    `json:"checkpoint,omitempty"`
	CheckpointedAt time.Time `json:"checkpointed,omitzero"`
	Attempt        int       `json:"attempt,omitempty"`
	Target         string    `json:"target,omitempty"`
	Place          string    `json:"place,omitempty"`
}

// ClaimState says what has become of a claim.
type ClaimState int

// The states of a claim. The package's documentation draws them.
const (
	// ClaimOwned belongs to the leader of its Term, which is about to call the job or has called it.
	ClaimOwned ClaimState = iota
	// ClaimUnstarted was given back by its claimant, which never called the job.
	ClaimUnstarted
	// ClaimInterrupted was cut off, or its claimant died. It has been reported.
	ClaimInterrupted
	// ClaimDetached is of remote work that goes on, and that no leader is following.
	ClaimDetached
)

// State returns the claim's state.
func (c *Claim) State() ClaimState {
	switch {
	case c.Term != 0:
		return ClaimOwned
	case c.Unstarted:
		return ClaimUnstarted
	case c.Remote:
		return ClaimDetached
	}
	return ClaimInterrupted
}

// Triggered reports whether the claim is for a trigger, not a tick.
func (c *Claim) Triggered() bool { return c.Request != "" }

// triggeredAt is when a triggered run could have started.
func (c *Claim) triggeredAt() time.Time { return later(c.Tick, c.AskedAt) }

// IsForOtherWork reports whether the job's name has passed to another task since the claim,
// or between a task and a configured job. Any task can take over a notification.
func (c *Claim) IsForOtherWork(job *Job) bool {
	return c.Task != nil && *c.Task != job.Task() && !names.IsNotification(job.Name)
}

// Going reports whether the claim's run is under way, as far as the ledger knows.
func (c *Claim) Going() bool { return c.State() == ClaimOwned || c.State() == ClaimDetached }

// Began returns the time of the run's first claim.
func (c *Claim) Began() time.Time {
	if c.FirstClaimedAt.IsZero() {
		return c.ClaimedAt
	}
	return c.FirstClaimedAt
}

// TimesRestarted is Restarts, which a claim in format 1 may lack.
func (c *Claim) TimesRestarted() int { return max(c.Restarts, c.Reruns) }

// RunID returns the ID of the claim's run.
func (c *Claim) RunID(job string) string { return RunID(job, c.Tick, c.Request) }

// Same reports whether two claims are for one run in one term.
func (c *Claim) Same(other *Claim) bool {
	return c.Tick.Equal(other.Tick) && c.Request == other.Request && c.Term == other.Term
}

// result returns a final result for the claim, with no word of who ran it.
func (c *Claim) result(job string, outcome jobtype.Outcome) Result {
	return Result{Result: jobtype.Result{Job: job, Tick: c.Tick, ID: c.RunID(job), Triggered: c.Triggered(), Outcome: outcome, Final: true}}
}

// JudgeInterruption decides whether an interrupted run starts again, and says so in its
// result. reruns is the claim's count. A planned handover never uses up a rerun.
func (j *Job) JudgeInterruption(r *Result, reruns int) {
	mayRerun := r.HandedOver || reruns < j.MaxReruns
	r.Final = !j.Rerun || !mayRerun
	if j.Rerun && r.Final {
		r.giveUp(fmt.Sprintf("it was cut off %d times with no handover and no new checkpoint, and max-reruns is %d", reruns+1, j.MaxReruns))
	}
}

// Trigger is a request for a run, which no leader has claimed yet.
type Trigger struct {
	Request string `json:"request"`
	// At becomes the run's tick.
	At time.Time `json:"at"`
	// These are as in a [Claim].
	AskedAt     time.Time `json:"asked,omitzero"`
	Cancelled   bool      `json:"cancelled,omitempty"`
	Traceparent string    `json:"traceparent,omitempty"`
}

// claim returns the claim that the trigger becomes, with no claimant.
func (t *Trigger) claim() Claim {
	return Claim{Tick: t.At.UTC(), Request: t.Request, AskedAt: t.AskedAt, Traceparent: t.Traceparent}
}

// TriggerKey remembers the trigger that an idempotency key has made.
type TriggerKey struct {
	// Key is a digest of the caller's.
	Key     string    `json:"key"`
	Request string    `json:"request"`
	At      time.Time `json:"at"`
	// Tick is zero unless the trigger named one.
	Tick time.Time `json:"tick,omitzero"`
}

func (k *TriggerKey) runID(job string) string {
	tick := k.Tick
	if tick.IsZero() {
		tick = k.At
	}
	return RunID(job, tick.UTC(), k.Request)
}
