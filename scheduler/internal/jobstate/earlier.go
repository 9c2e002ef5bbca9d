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

// convert leaves an entry of the present format as it is. data is what it was decoded from.
func (e *anyEntry) convert(data []byte) error {
	j := e.JobState
	var nested struct {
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
	if j.Move != (Move{}) || e.Paused || j.Backfill != nil || j.Gone() && len(e.Claims) > 0 {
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
	// An entry that does not own its job is paused, and an operator's pause is inside its move.
	wasResumedHere := nested.Move.Stage != Owned && !e.Paused // through a release that knew no roles
	if wasResumedHere {
		j.Move = j.Move.ownedUnchecked(later(j.Mark, e.Resumed))
	} else if nested.Move.Stage != Owned {
		j.Move.Stage, e.Paused = nested.Move.Stage, nested.Move.Paused
	}
	if b, next := j.Backfill, nested.Backfill.Next; !next.IsZero() && wasResumedHere {
		b.Stopped, b.ChangedAt = wasInRemovedRole, later(j.Mark, e.Resumed)
	} else if !next.IsZero() {
		o := Owed{Source: FromBackfill, Tick: next, Request: b.Request, AskedAt: b.ChangedAt, HandedOn: j.Stage() != Owned}
		o.endAt(b.Last, int64(b.Total-b.Done), nested.Backfill.Schedule)
		j.Owed = append(j.Owed, o)
	}
	e.convertPause()
	e.convertEndedOneOff()
	return nil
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
	pause := Pause{Since: later(j.Mark, j.QueuedInFormat2).Add(time.Nanosecond)}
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

// convertEndedOneOff makes failed work of a one-off that did not succeed.
func (e *anyEntry) convertEndedOneOff() {
	j := e.JobState
	if j.Stored == nil || j.Stored.EndedAt.IsZero() || j.Gone() {
		return
	}
	o := Owed{Tick: j.Mark, OneOff: true, State: Failed, Counted: true, Failure: &Failure{Outcome: jobtype.Failed, At: j.Stored.EndedAt}}
	if last, found := j.lastResult(); found {
		o.Failures, o.Failure.Outcome, o.Failure.Error = last.Attempt, last.Outcome, last.Error+last.Reason
	}
	j.Owed = append([]Owed{o}, j.Owed...)
	j.Stored.EndedAt = time.Time{}
}

// wasQueued reports whether a tick that is not in the queue yet was recorded as queued in an earlier format.
func (j *JobState) wasQueued(tick time.Time) bool { return !tick.After(j.QueuedInFormat2) }
