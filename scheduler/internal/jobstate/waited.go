package jobstate

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
)

// This file keeps a backlog's ticks from seeming missed to the next leader, though no leader has read their jobs yet.

// maxWaits bounds those of a task. The oldest are kept, since their jobs come first.
const maxWaits = 16

// wait is a time through which a leader was there, and behind with a task's resting jobs. It is a stored format.
type wait struct {
	Since resting.Time `json:"since"`
	Until resting.Time `json:"until"`
}

// NoteBacklog records that a task's jobs wait unread, whose ticks have fallen due while this leader attended.
// firstWake is the earliest wake of any. job has the task's policies.
func (s *State) NoteBacklog(task string, job *Job, firstWake resting.Time, attendedSince, now time.Time) {
	t := s.tallies[task]
	if t == nil || job.runsTickThatSeemsMissed() {
		return
	}
	latest := wait{TimeOf(attendedSince.Add(-Tolerance)), TimeOf(now)}
	isOver := func(w wait) bool {
		return w.Until+resting.Time(job.Jitter.Milliseconds()) < firstWake || w.Since == latest.Since
	}
	before := len(t.Waits)
	t.Waits = slices.DeleteFunc(t.Waits, isOver)
	if firstWake <= latest.Until && len(t.Waits) < maxWaits {
		t.Waits = append(t.Waits, latest)
	}
	if before+len(t.Waits) > 0 {
		s.touchTally(t)
	}
}

// takeInWaits marks the ticks of a resting job that have waited in such a backlog.
func (j *JobState) takeInWaits() {
	t := j.owner.tallies[j.task()]
	if t == nil || j.Next.IsZero() {
		return
	}
	for _, w := range t.Waits {
		if next := TimeOf(j.Next); w.Since <= next && next <= w.Until {
			j.QueuedUntil = later(j.QueuedUntil, timeAt(w.Until).UTC())
		}
	}
}
