package engine

import (
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// attendance is the engine's time, and what it knows of breaks in which ticks could be missed.
type attendance struct {
	// Now is that of the current step.
	Now
	// The times below are on the wall clock. began is when the engine was made.
	began time.Time
	// since is the end of the last break.
	since time.Time
	// nextTurn is when the shell was asked for the next Turn.
	nextTurn time.Time
	// foreignUntil is when Spring or client-go was last known to lead.
	foreignUntil time.Time
}

func newAttendance(now Now, foreignUntil time.Time) attendance {
	return attendance{Now: now, began: now.Wall, since: now.Wall, nextTurn: now.Wall, foreignUntil: foreignUntil}
}

// advance notices a break. The shell never waits long for anything outside, so a step that is late means that
// the process was frozen or starved, or that the clock jumped. It reports whether the clock was set back.
func (a *attendance) advance(now Now) (wasSetBack bool) {
	wasSetBack = a.Wall.Sub(now.Wall) > jobstate.Tolerance
	a.Now = now
	if wasSetBack || a.Wall.Sub(a.nextTurn) > jobstate.Tolerance {
		a.endBreak()
	}
	if a.foreignUntil.After(a.Wall) { // it was taken from a clock that has been set back
		a.foreignUntil = a.Wall
	}
	return wasSetBack
}

// endBreak says that no tick could start until now.
func (a *attendance) endBreak() { a.since = a.Wall }

// expectTurnIn notes when the next Turn is due.
func (a *attendance) expectTurnIn(wait time.Duration) { a.nextTurn = a.Wall.Add(wait) }

// onWallClock converts a monotonic time by its age, so a wall clock that was wrong then does no harm.
func (a *attendance) onWallClock(monotonic time.Time) time.Time {
	return a.Wall.Add(monotonic.Sub(a.Monotonic))
}
