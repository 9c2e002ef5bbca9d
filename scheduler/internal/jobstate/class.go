package jobstate

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file sorts resting jobs into classes and lanes. Both are stored formats.

// The traits that a class can have. None changes in an ordinary run, so the indexes of its row do not either.
const (
	isResting resting.Class = 1 << iota
	// TraitGone is [JobState.Gone]. TraitSpent says that the job is also owed nothing, so that nobody sees it.
	TraitGone
	TraitSpent
	TraitDeleted
	// TraitPaused is for a pause of the job's own.
	TraitPaused
	TraitDisabled
	TraitExcluded
	// TraitBroken says that a leader could not make a job of the spec.
	TraitBroken
	TraitBlocked
	// TraitFailed is for failed work, and TraitFailing for a last result that is no success.
	TraitFailed
	TraitFailing
	TraitWaiting
	TraitRetrying
	TraitBackfilling
	TraitBehind
	TraitMarkInFuture

	// attemptsUnit is the lowest of the bits that count the failed attempts of a run, up to maxAttemptsInClass.
	attemptsUnit
)

const (
	maxAttemptsInClass = 15
	// exemptUnit is the lowest of the bits that have the number of the last wide pause that the job is let out of.
	exemptUnit = attemptsUnit * (maxAttemptsInClass + 1)
)

// FailedAttemptsOf returns the most attempts that have failed in an unfinished run of a class's jobs, up to 15.
func FailedAttemptsOf(class resting.Class) int { return int(class % exemptUnit / attemptsUnit) }

func exemptOf(class resting.Class) int { return int(class / exemptUnit) }

// class is that of a stored job as it is now.
func (j *JobState) class(now time.Time) resting.Class {
	class := isResting
	add := func(trait resting.Class, holds bool) {
		if holds {
			class |= trait
		}
	}
	add(TraitGone, j.Gone())
	if j.isSpent() {
		return class | TraitSpent
	}
	add(TraitDeleted, j.Stored.Deleted)
	add(TraitPaused, j.Pause != nil && j.Pause.Holds(now))
	add(TraitDisabled, j.Disabled)
	add(TraitExcluded, j.AllExcluded())
	add(TraitBroken, j.Trouble != nil && j.Trouble.ScheduleError != "" && j.NeedsTask() != nil)
	add(TraitBlocked, j.Blocked != "")
	add(TraitFailing, j.isFailing())
	add(TraitBackfilling, j.Backfilling())
	add(TraitMarkInFuture, j.MarkInFuture(now))
	due, _ := j.oldestDue(now)
	add(TraitBehind, !due.IsZero() && now.Sub(due) > OverdueAfter && j.Behind(now) > 0)

	attempts := 0
	for i := range j.Owed {
		o := &j.Owed[i]
		add(TraitFailed, o.State == Failed)
		add(TraitWaiting, o.State == Waiting && (o.Source != FromBackfill || o.WaitsForRetry()))
		add(TraitRetrying, o.WaitsForRetry())
		if o.Going() || o.WaitsForRetry() {
			attempts = max(attempts, o.Failures)
		}
	}
	return class + attemptsUnit*resting.Class(min(attempts, maxAttemptsInClass)) + exemptUnit*resting.Class(j.lastExemption())
}

func (j *JobState) isSpent() bool { return j.Gone() && len(j.Owed) == 0 }

// isFailing decodes no success, which is what nearly every write has.
func (j *JobState) isFailing() bool {
	if j.Last == nil || bytes.Contains(j.Last, []byte(`"outcome":"succeeded"`)) {
		return false
	}
	last, ok := j.lastResult()
	return ok && (last.Outcome.IsFailure() || last.Outcome == jobtype.Skipped)
}

// lastExemption returns the number of the newest wide pause that Exempt lets the job out of, or 0.
func (j *JobState) lastExemption() (number int) {
	for i := range j.owner.Pauses {
		if n := j.owner.Pauses[i].Number; n <= j.Exempt {
			number = max(number, n)
		}
	}
	return number
}

// LaneKind says when a leader reads a lane.
type LaneKind int

// The kinds.
const (
	// Live is read as its jobs fall due, unless a wide pause holds them all or the leader lacks their task.
	Live LaneKind = iota
	// Spent has the jobs that are only remembered. Each wakes when it can be forgotten.
	Spent
	// Broken is read once in each term, and again when the leader's tasks or calendars change.
	Broken
)

// Lane is the part of a task's resting jobs that a leader reads, or leaves unread, together.
type Lane struct {
	Task string
	Kind LaneKind
	// exempt is the last wide pause that its jobs are let out of.
	exempt int
}

func laneOf(shelf resting.Shelf) Lane {
	switch {
	case shelf.Class&TraitSpent != 0:
		return Lane{Task: shelf.Task, Kind: Spent}
	case shelf.Class&TraitBroken != 0:
		return Lane{Task: shelf.Task, Kind: Broken}
	}
	return Lane{Task: shelf.Task, exempt: exemptOf(shelf.Class)}
}

// Name is the lane's in a backend. No task's name has a slash.
func (l Lane) Name() string {
	switch {
	case l.Kind == Spent:
		return l.Task + "/spent"
	case l.Kind == Broken:
		return l.Task + "/broken"
	case l.exempt > 0:
		return l.Task + "/" + strconv.Itoa(l.exempt)
	}
	return l.Task
}

// IsPaused reports whether a wide pause holds all of a live lane's jobs.
func (s *State) IsPaused(l Lane, now time.Time) bool {
	return slices.ContainsFunc(s.Pauses, func(w WidePause) bool {
		pause, applies := w.ofTask(l.Task, l.exempt)
		return applies && pause.Holds(now)
	})
}

// TimeOf converts a time. One that is not after 1970 is the earliest wake that there is.
func TimeOf(t time.Time) resting.Time { return resting.Time(max(t.UnixMilli(), 1)) }

func timeAt(t resting.Time) time.Time { return time.UnixMilli(int64(t)) }
