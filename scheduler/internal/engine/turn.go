package engine

import (
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file is the order in which the engine does its work.

// LongestWait is the most time between two turns, and so how soon a jump of the wall clock is noticed.
const LongestWait = time.Second

func (e *Engine) takeTurn(turn *Turn) {
	switch {
	case e.isLocal():
		e.takeLocalTurn(turn.MayClaim)
	case !e.WaitsForStore():
		e.takeLeadersTurn(turn)
	}
	e.time.expectTurnIn(e.timeToNextWork())
}

func (e *Engine) takeLocalTurn(mayClaim bool) {
	e.planning, e.batch.wasFull = mayClaim, false
	if e.planning {
		e.planJobs()
	}
	e.commitInMemory()
}

func (e *Engine) takeLeadersTurn(turn *Turn) {
	e.store, e.batch.wasFull = turn.Store, false
	if e.mustRead() {
		e.beginRead()
		return
	}
	if e.phase != ready {
		return
	}
	for _, id := range turn.SpentAnswers {
		e.state.DropAnswer(id)
	}
	if e.store.Delay > 0 {
		return
	}

	e.planning = turn.MayClaim
	e.state.SetOffer(e.catalog.Offers[e.config.Role])
	e.state.SetCalendars(e.catalog.CalendarNames)
	e.takeInFetched(turn.Requests)
	e.applyRequests(turn.Requests)
	if e.reminders.expiry.take(e.time.Now) {
		e.state.Expire(e.time.Wall, func(job string) bool { return e.agenda.find(job) != nil })
	}
	e.state.NoteFullness(e.store.Limits, e.time.Wall)
	e.noteAffected()

	if e.planning {
		e.advanceMoves()
		e.planning = e.confirmOwners()
	}
	if e.planning {
		e.planJobs()
	}
	e.moveWindow()
	e.writeIfDue()
}

func (e *Engine) writeIfDue() {
	switch {
	case len(e.batch.claimed) > 0:
		e.beginWrite()
	case !e.hasChanges():
		e.timer.cancel()
	case e.timer.hurried, e.moves.waitForWrite(e.state), len(e.batch.saves) > 0 && e.timer.timeToSave(e.time.Now) <= 0:
		e.beginWrite()
	case e.timer.takeLazyWrite(e.time.Wall):
		e.beginWrite()
	}
}

func (e *Engine) hasChanges() bool {
	return e.phase == ready && (e.state.Changed() || e.planning && e.store.WantsWrite)
}

// takeLastTurn needs more than one write if the ledger has changed, or if the results are many.
func (e *Engine) takeLastTurn(store jobstate.StoreStatus) {
	e.planning, e.batch.wasFull = false, false
	if e.isLocal() {
		e.commitInMemory()
		e.effects.Finished = true
		return
	}
	e.store = store
	switch {
	case e.phase == writing:
	case e.phase == reading, e.mustRead() && !e.batch.holdsNewsOfRuns():
		e.effects.Finished = !e.batch.holdsNewsOfRuns()
	case e.mustRead():
		e.beginRead()
	case e.hasChanges():
		e.beginWrite()
	default:
		e.effects.Finished = true
	}
}

// timeToNextWork is at most LongestWait.
func (e *Engine) timeToNextWork() time.Duration {
	switch {
	case e.phase != ready:
		return LongestWait
	case e.store.Delay > 0:
		return min(e.store.Delay, LongestWait)
	case e.planning && (e.agenda.hasChanged() || e.batch.wasFull):
		return 0
	}
	wait := min(LongestWait, e.moves.timeToNextRead(e.time.Now))
	if wake := e.agenda.firstWake(); e.planning && !wake.IsZero() {
		wait = min(wait, wake.Sub(e.time.Wall))
	}
	if e.planning {
		wait = min(wait, e.timeToNextFetch())
	}
	if !e.timer.at.IsZero() {
		wait = min(wait, e.timer.at.Sub(e.time.Wall))
	}
	if len(e.batch.saves) > 0 {
		wait = min(wait, e.timer.timeToSave(e.time.Now))
	}
	return max(wait, 0)
}
