package jobstate

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// JobState is one job's part of the [State]. Only its methods change it, and
// each of them calls touch.
type JobState struct {
	// Schedule is the text of the schedule that Mark and Next belong to.
	Schedule string `json:"schedule"`
	// Zone names the job's time zone, unless Schedule or a stored job's spec tells it. See [JobState.TimeZone].
	Zone string `json:"zone,omitempty"`
	// Begins is the not-before at which a rate or a delay begins or began, or zero if it had none to wait for.
	Begins time.Time `json:"begins,omitzero"`
	// Mark is the time up to which every tick is claimed or counted.
	Mark time.Time `json:"mark"`
	// Next is the first tick after Mark, in the state nextKnown.
	Next time.Time `json:"next,omitzero"`
	// Excluded is nil unless Next is a tick that a bound or a calendar excludes.
	Excluded *Exclusion `json:"excluded,omitempty"`
	// QueuedThrough is the last tick that was queued behind a run. Neither it nor
	// an earlier one can be missed.
	QueuedThrough time.Time `json:"queued,omitzero"`
	// Backlog says that ticks are being run one at a time, whatever the overlap policy.
	// It begins with a missed tick, and ends when the job is idle and none is due.
	Backlog bool `json:"backlog,omitempty"`
	// Delayed says that a tick has waited for a backfill's run. It ends as a backlog does.
	Delayed bool `json:"delayed,omitempty"`
	// Jitter is stored so that a reader can tell whether the job is overdue.
	Jitter time.Duration `json:"jitterNanos,omitempty"`

	Claims   []Claim   `json:"running,omitempty"`
	Triggers []Trigger `json:"triggers,omitempty"`
	// Keys has the latest triggers that came with an idempotency key.
	Keys []TriggerKey `json:"keys,omitempty"`
	// WaitsForGroup names the group in which the job waits for room, and has since WaitingSince.
	WaitsForGroup string    `json:"waitsForGroup,omitempty"`
	WaitingSince  time.Time `json:"waitingSince,omitzero"`

	// Stored is nil for a configured job. Shadowed is a stored job of a configured one's name, or nil.
	Stored   *Stored `json:"stored,omitempty"`
	Shadowed *Stored `json:"shadowed,omitempty"`

	// After names the job whose successes become FollowUps.
	After     string     `json:"after,omitempty"`
	FollowUps []FollowUp `json:"followUps,omitempty"`
	// Failures counts the runs that have failed since the last success, if the job tells of a recovery.
	Failures int `json:"failures,omitempty"`

	// Backfill is the latest, or nil.
	Backfill *Backfill `json:"backfill,omitempty"`

	Paused bool `json:"paused,omitempty"`
	// Pause is nil unless the pause has an end or a reason.
	Pause *PauseNote `json:"pause,omitempty"`
	// Resumed is the end of a pause whose ticks are not counted yet.
	Resumed  time.Time `json:"resumed,omitzero"`
	Disabled bool      `json:"disabled,omitempty"`
	// UnknownSince is when a leader first did not know the job.
	UnknownSince time.Time `json:"unknownSince,omitzero"`
	// Move is zero unless the job has had another role, or is to have one.
	Move Move `json:"move,omitzero"`
	// Trouble is nil if there is none.
	Trouble *Trouble `json:"trouble,omitempty"`

	// Counts has the ticks by outcome, and Skips the skipped ones by reason.
	Counts map[jobtype.Outcome]int64 `json:"counts,omitempty"`
	Skips  map[string]int64          `json:"skips,omitempty"`
	// Last is a Result. It stays encoded, since no plan needs it.
	Last        json.RawMessage `json:"last,omitempty"`
	LastSuccess time.Time       `json:"lastSuccess,omitzero"`

	name  string
	owner *State
	// size is that of the entry as it was last read or encoded.
	size   int32
	change changeState
	// partners have changes that must be in the same write as this entry's.
	partners []*JobState
}

// Trouble is what only the leader can see of a job, stored for other readers.
type Trouble struct {
	// Term is the one that saw it. It holds for no other.
	Term          uint64 `json:"term"`
	Stuck         bool   `json:"stuck,omitempty"`
	StuckReason   string `json:"stuckReason,omitempty"`
	ScheduleError string `json:"scheduleError,omitempty"`
}

// nextState says what JobState.Next means. The package's documentation lists the states.
type nextState int

const (
	nextKnown nextState = iota
	nextAfterRun
	nextFromNow
	nextNone
)

func (j *JobState) nextState(job *Job) nextState {
	switch {
	case !j.Next.IsZero():
		return nextKnown
	case job.Schedule.IsFixedDelay() && j.hasClaimedTick():
		return nextAfterRun
	case job.Schedule.IsFixedDelay():
		return nextFromNow
	case !j.Resumed.IsZero() && !job.Custom:
		// A rewind leaves Resumed set. A custom schedule is asked from the mark in any case.
		return nextFromNow
	}
	return nextNone
}

func (j *JobState) isQueued(tick time.Time) bool { return !tick.After(j.QueuedThrough) }

func (j *JobState) hasClaims() bool { return len(j.Claims) > 0 }

func (j *JobState) hasClaimedTick() bool {
	return slices.ContainsFunc(j.Claims, func(c Claim) bool { return !c.Triggered() })
}

// setSchedule adopts a new schedule. What waited under the old one waits no more.
func (j *JobState) setSchedule(text string) {
	j.Schedule, j.Zone, j.Begins = text, "", time.Time{}
	j.Excluded = nil
	j.QueuedThrough = time.Time{}
	j.Backlog, j.Delayed = false, false
	j.touch()
}

// advance raises the mark, and sets the first tick after it. It is the only way
// in which a leader moves the mark.
func (j *JobState) advance(mark, next time.Time) {
	j.Mark = later(j.Mark, mark)
	j.Next = next
	j.touch()
}

// rewind lowers the mark, which only an operator may ask for.
func (j *JobState) rewind(to time.Time) {
	j.Mark = to
	j.Resumed = to
	j.Next = time.Time{}
	j.QueuedThrough = time.Time{}
	j.touch()
}

func (j *JobState) setZone(name string) {
	j.Zone = name
	j.touch()
}

// setBeginning gives a rate or a delay its first tick. notBefore is the bound that it waits for, or zero.
func (j *JobState) setBeginning(notBefore, first time.Time) {
	j.Begins = notBefore
	j.QueuedThrough = time.Time{}
	j.advance(j.Mark, first)
}

// hasBegun reports whether a rate or a delay has had a tick. A job that has
// moved may have had some, since the counts stay with the other role.
func (j *JobState) hasBegun() bool {
	if !j.Begins.IsZero() {
		return !j.Mark.Before(j.Begins)
	}
	return len(j.Counts) > 0 || j.hasClaimedTick() || j.Move.Count > 0
}

func (j *JobState) setExcluded(excluded *Exclusion) {
	j.Excluded = excluded
	j.touch()
}

func (j *JobState) setQueued(until time.Time) {
	j.QueuedThrough = until
	j.touch()
}

func (j *JobState) setBacklog(backlog bool) {
	j.Backlog = backlog
	j.touch()
}

func (j *JobState) setDelayed(delayed bool) {
	if delayed != j.Delayed {
		j.Delayed = delayed
		j.touch()
	}
}

func (j *JobState) setJitter(jitter time.Duration) {
	j.Jitter = jitter
	j.touch()
}

func (j *JobState) setDisabled(disabled bool) {
	j.Disabled = disabled
	j.touch()
}

func (j *JobState) setPaused(paused bool) {
	j.Paused = paused
	j.touch()
}

func (j *JobState) setResumed(at time.Time) {
	j.Resumed = at
	j.touch()
}

func (j *JobState) setUnknownSince(since time.Time) {
	j.UnknownSince = since
	j.touch()
}

func (j *JobState) setTrouble(trouble *Trouble) {
	j.Trouble = trouble
	j.touch()
}

func (j *JobState) setGroupWait(group string, since time.Time) {
	if group != j.WaitsForGroup || !since.Equal(j.WaitingSince) {
		j.WaitsForGroup, j.WaitingSince = group, since
		j.touch()
	}
}

func (j *JobState) addTrigger(t Trigger) {
	j.Triggers = append(j.Triggers, t)
	j.touch()
}

func (j *JobState) removeFirstTrigger() {
	j.Triggers = j.Triggers[1:]
	j.touch()
}

func (j *JobState) addClaim(c Claim) {
	j.Claims = append(j.Claims, c)
	j.touchUrgently()
}

// giveBackClaim moves the i'th claim from ClaimOwned to ClaimUnstarted.
func (j *JobState) giveBackClaim(i int) {
	j.Claims[i].Term = 0
	j.Claims[i].Unstarted = true
	j.touchEndOfRun(i)
}

// detachClaim moves the i'th claim, which is a remote one, from ClaimOwned to ClaimDetached.
func (j *JobState) detachClaim(i int) {
	j.Claims[i].Term = 0
	j.touch()
}

// interruptClaim moves the i'th claim to ClaimInterrupted.
func (j *JobState) interruptClaim(i int, now time.Time, handedOver bool) {
	c := &j.Claims[i]
	c.Term, c.Remote = 0, false
	c.InterruptedAt, c.HandedOver = now, handedOver
	j.touchEndOfRun(i)
}

// touchEndOfRun is touch, when the i'th claim's run is no longer going. A place in a group
// must not be free in a later write than the one that has the next claim for it.
func (j *JobState) touchEndOfRun(i int) {
	if j.Claims[i].Group != "" {
		j.touchUrgently()
	} else {
		j.touch()
	}
}

// reclaim moves the i'th claim back to ClaimOwned.
func (j *JobState) reclaim(i int, job *Job, term uint64, now time.Time) {
	c := &j.Claims[i]
	was := c.State()
	if was != ClaimUnstarted {
		c.FirstClaimedAt = c.Began()
	}
	if was == ClaimInterrupted {
		c.Restarts = c.TimesRestarted() + 1
		if !c.HandedOver {
			c.Reruns++
		}
	}
	if was != ClaimDetached {
		c.Attempt, c.Place = 0, ""
	}
	if !job.Resume {
		j.setCheckpoint(i, nil, time.Time{})
	}
	c.Term, c.ClaimedAt, c.Remote, c.Group = term, now, job.Remote, job.Group
	c.Unstarted, c.InterruptedAt, c.HandedOver = false, time.Time{}, false
	j.touchUrgently()
}

func (j *JobState) setCheckpoint(i int, checkpoint []byte, at time.Time) {
	c := &j.Claims[i]
	j.owner.claimBytes += len(checkpoint) - len(c.Checkpoint)
	c.Checkpoint, c.CheckpointedAt = checkpoint, at
	j.touch()
}

// complete removes the i'th claim. Only a tick is counted, so that the counts
// add up to the ticks that the mark has passed.
func (j *JobState) complete(i int, outcome jobtype.Outcome) {
	if !j.Claims[i].Triggered() {
		increase(&j.Counts, outcome, 1)
	}
	j.removeClaim(i)
}

func (j *JobState) removeClaim(i int) {
	j.touchEndOfRun(i)
	j.owner.claimBytes -= j.Claims[i].bytes()
	j.Claims = slices.Delete(j.Claims, i, i+1)
	if len(j.Claims) == 0 && !j.owner.inMemory {
		j.Claims = nil // an idle job keeps no room for claims
	}
}

func (j *JobState) countSkipped(reason string, ticks int64) {
	increase(&j.Counts, jobtype.Skipped, ticks)
	increase(&j.Skips, reason, ticks)
	j.touch()
}

// setLast stores r without what [JobState.LastResult] can put back.
func (j *JobState) setLast(r Result) {
	if r.Outcome == jobtype.Succeeded {
		j.LastSuccess = later(j.LastSuccess, r.ended())
	}
	r.Job, r.Task = "", ""
	r.Error = Clip(r.Error, maxErrorText)
	if !r.Triggered {
		r.ID = ""
	}
	j.Last = jsonext.NewVerbatim(r).JSON
	j.Move.LastTakenOver = false
	j.touch()
}

func (j *JobState) dropLast() {
	j.Last = nil
	j.touch()
}

func (j *JobState) dropSkips() {
	j.Skips = nil
	j.touch()
}

func increase[K comparable](counts *map[K]int64, key K, n int64) {
	if *counts == nil {
		*counts = map[K]int64{}
	}
	(*counts)[key] += n
}
