package jobstate

import (
	"encoding/json"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file reads an entry of format 1 or 2, which has a field for each kind of owed run.

// anyEntry is what an entry of any format decodes into.
type anyEntry struct {
	*JobState
	Claims    []earlierClaim `json:"running"`
	Triggers  []earlierClaim `json:"triggers"`
	FollowUps []earlierClaim `json:"followUps"`
	Backlog   bool           `json:"backlog"`
	Delayed   bool           `json:"delayed"`
	Paused    bool           `json:"paused"`
	Resumed   time.Time      `json:"resumed"`
}

// earlierClaim is a claim, a trigger or a follow-up. Most of its members are those of an Owed.
type earlierClaim struct {
	Owed
	At        time.Time `json:"at"`
	FollowsUp bool      `json:"followsUp"`
	Task      *string   `json:"task"`
	Payload   *string   `json:"payload"`
	Unstarted bool      `json:"unstarted"`
	Attempt   int       `json:"attempt"`
}

// earlierNested has the members that are gone from an entry's move, backfill and stored job.
type earlierNested struct {
	Move struct {
		Stage  MoveStage
		Paused bool
	}
	Backfill struct {
		Next     time.Time
		Schedule string
	}
	Stored struct{ Withdrawn bool }
}

// convert leaves an entry of the present format as it is. data is what it was decoded from.
func (e *anyEntry) convert(data []byte) error {
	j := e.JobState
	var nested earlierNested
	if !j.Move.Equal(Move{}) || e.Paused || j.Backfill != nil || j.Gone() && len(e.Claims) > 0 {
		if err := json.Unmarshal(data, &nested); err != nil {
			return err
		}
	}
	e.convertClaims(nested.Stored.Withdrawn)
	for _, t := range e.Triggers {
		t.Source, t.Tick = FromTrigger, t.At.UTC()
		j.Owed = append(j.Owed, t.Owed)
	}
	for _, f := range e.FollowUps {
		j.Owed = append(j.Owed, Owed{Source: FromUpstream, Tick: f.Tick, Request: f.Request, From: f.At})
	}
	wasResumedHere := e.convertMove(&nested)
	e.convertBackfill(&nested, wasResumedHere)
	e.convertPause()
	e.convertFailedOneOff()
	return nil
}

// convertMove knows that an entry which does not own its job is paused, and has an operator's pause inside
// its move. It reports whether an operator has resumed the job here, through a release that knew no roles.
func (e *anyEntry) convertMove(nested *earlierNested) (wasResumedHere bool) {
	switch j := e.JobState; {
	case nested.Move.Stage == Owned:
	case e.Paused:
		j.Move.Stage, e.Paused = nested.Move.Stage, nested.Move.Paused
	default:
		j.Move = j.Move.ownedUnchecked(later(j.Mark, e.Resumed))
		return true
	}
	return false
}

// convertBackfill queues the ticks that have no claim yet.
func (e *anyEntry) convertBackfill(nested *earlierNested, wasResumedHere bool) {
	j, b := e.JobState, e.Backfill
	if nested.Backfill.Next.IsZero() {
		return
	}
	if wasResumedHere {
		b.Stopped, b.ChangedAt = wasInRemovedRole, later(j.Mark, e.Resumed)
		return
	}
	left := b.Total - b.Done - j.countItems(b.has)
	o := Owed{Source: FromBackfill, Tick: nested.Backfill.Next, Request: b.Request, AskedAt: b.ChangedAt, HandedOn: j.Stage() != Owned}
	o.endAt(b.Last, int64(max(left, 2)), nested.Backfill.Schedule)
	j.Owed = append(j.Owed, o)
}

func (e *anyEntry) convertClaims(wasWithdrawn bool) {
	j := e.JobState
	for _, c := range e.Claims {
		o := c.Owed
		switch {
		case c.FollowsUp:
			o.Source = FromUpstream
		case j.Backfill != nil && o.Request == j.Backfill.Request:
			o.Source = FromBackfill
		case o.Triggered():
			o.Source = FromTrigger
		case e.Backlog:
			o.Standing = Backlog
		case e.Delayed:
			o.Standing = Delayed
		case j.wasQueued(o.Tick):
			o.Standing = Queued
		}
		if c.Task != nil && c.Payload != nil {
			o.Work = &Work{Task: *c.Task, Payload: *c.Payload}
		}
		o.OneOff = o.Source == FromSchedule && j.Stored != nil && j.Stored.Spec.IsOneOff()
		o.Deleted = j.Gone() && !wasWithdrawn
		o.Failures, o.Restarts = max(c.Attempt-1, 0), max(o.Restarts, o.Reruns)
		switch {
		case o.Term != 0:
			o.State = Running
		case c.Unstarted:
			o.Remote, o.Group = false, ""
			if o.Restarts > 0 {
				o.FirstClaimedAt = o.Began()
			}
		case o.Remote:
			o.State, o.FirstClaimedAt = Detached, o.Began()
		default:
			o.Group, o.FirstClaimedAt, o.InterruptedAt = "", o.Began(), later(o.InterruptedAt, o.ClaimedAt)
		}
		j.Owed = append(j.Owed, o)
	}
}

// convertPause begins the pause after the ticks that were claimed or queued, since nothing says when it began.
func (e *anyEntry) convertPause() {
	j := e.JobState
	if j.Pause != nil && !j.Pause.Since.IsZero() {
		return
	}
	pause := Pause{Since: later(j.Mark, j.QueuedUntil).Add(time.Nanosecond)}
	switch {
	case e.Paused && j.Pause != nil:
		j.Pause.Since = pause.Since
	case e.Paused:
		j.Pause = new(pause)
	case !e.Resumed.IsZero():
		j.Pause = new(pause.endedAt(e.Resumed, false))
	default:
		j.Pause = nil
	}
}

// convertFailedOneOff makes failed work of a one-off that did not succeed.
func (e *anyEntry) convertFailedOneOff() {
	j := e.JobState
	if j.Stored == nil || j.Gone() || j.Stored.EndedAt.IsZero() && !e.hasUnnotedFailure() {
		return
	}
	o := Owed{Tick: j.Mark, OneOff: true, State: Failed, Counted: true, Failure: &Failure{Outcome: jobtype.Failed, At: j.Stored.EndedAt}}
	if last, found := j.lastResult(); found {
		o.Failures, o.Failure = last.Attempt, &Failure{Outcome: last.Outcome, Error: last.Error + last.Reason, At: last.ended()}
		if !last.Triggered {
			o.Tick = last.Tick
		}
	}
	j.Owed = append([]Owed{o}, j.Owed...)
	j.Stored.EndedAt = time.Time{}
}

// hasUnnotedFailure reports whether a one-off's run has failed, and no plan has noted its end since.
// A leader leaves it so if it cuts the run off as it steps down.
func (e *anyEntry) hasUnnotedFailure() bool {
	j := e.JobState
	isOfThisFormat := j.has(func(o *Owed) bool { return o.State == Failed })
	if isOfThisFormat || j.hasTicksLeft() || j.has((*Owed).isLatestPut) {
		return false
	}
	last, found := j.lastResult()
	// If the last result is that of a trigger or of an earlier put's run, the one-off's own may have been a success.
	isOwn := !last.Triggered && !last.Tick.Before(timeOfOneOff(j.Stored.Spec))
	return found && last.Outcome != jobtype.Succeeded && (isOwn || j.LastSuccess.Before(j.Stored.PutAt))
}

// wasQueued reports whether a tick that is not in the queue yet was recorded as queued in an earlier format.
func (j *JobState) wasQueued(tick time.Time) bool { return !tick.After(j.QueuedUntil) }
