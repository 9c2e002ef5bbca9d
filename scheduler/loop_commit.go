package scheduler

import (
	"errors"
	"time"

	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file is the part of a termLoop that reads and writes its state through the
// committer, and carries out what a write has committed.

// commitState says what a loop's committer is doing.
type commitState int

const (
	commitIdle commitState = iota
	commitReading
	commitWriting
	// commitFailed is final: the term is ending, and nothing more is written in it.
	commitFailed
)

func (l *termLoop) committerIsBusy() bool {
	return l.commit == commitReading || l.commit == commitWriting
}

// finishCommit takes the end of a read or a write.
func (l *termLoop) finishCommit(result commitResult) {
	l.commits.finish(result)
	l.readClock()
	if result.outage {
		l.attendedSince = l.now
	}
	wasRead := l.commit == commitReading
	l.commit = commitIdle
	if wasRead {
		l.finishRead(result)
	} else {
		l.finishWrite(result)
	}
}

// beginRead gives up the loop's own state for the stored one: at the start, and
// after someone else has written it. What was planned but not written is forgotten.
func (l *termLoop) beginRead() {
	l.commit, l.state, l.planning = commitReading, nil, false
	l.decided, l.writeAt = nil, time.Time{}
	l.commits.beginRead()
}

func (l *termLoop) finishRead(result commitResult) {
	l.takeEvents()
	switch {
	case result.err == nil:
		if l.unreadable { // no tick could start meanwhile
			l.attendedSince = l.now
		}
		l.unreadable = false
		l.adoptState(result.state)
	case errors.Is(result.err, ledger.ErrUnreadable):
		if !l.unreadable || l.monotonic.Sub(l.warnedOfDamage) >= reminder {
			l.warnedOfDamage = l.monotonic
			l.log.Error("the ledger's jobs cannot be read", "term", l.term, "err", result.err)
		}
		l.unreadable = true
	case errors.Is(result.err, ledger.ErrStale): // the next step reads again
	default:
		l.giveUp("the ledger cannot be read, so this replica steps down", result.err)
	}
}

// adoptState brings a state that was read in line with this process. The runs
// that have ended since the last write are settled again.
func (l *termLoop) adoptState(state *jobstate.State) {
	l.state = state
	l.moves.reset()
	if l.lostState {
		state.SetForgottenUntil(l.began)
	}
	l.defineStoredJobs()
	for _, s := range l.slots {
		l.enterUpstream(s)
	}
	l.noteOpenRuns()
	l.saving = l.applySaves(l.saving)
	for _, r := range l.table.unsettled {
		var latest *definition
		if s := l.slots[r.job.Name]; s != nil {
			latest = s.job
		}
		l.settle(r, latest)
	}
	l.decided = append(l.decided, state.EndOrphans(l, l.now)...)
	for name := range state.Jobs {
		if l.slots[name] == nil {
			state.MarkUnknown(name, l.now)
		}
	}
	for _, s := range l.slots {
		l.storeTrouble(s)
		l.cancelMarkedRuns(s)
	}
	l.planAllSoon()
}

// beginWrite sends all new claims, and as many other changes as one write takes.
func (l *termLoop) beginWrite() {
	l.commit, l.writeAt = commitWriting, time.Time{}
	l.hasAnswered, l.newTriggers = false, 0
	if len(l.saving) > 0 {
		l.lastSave = l.monotonic
	}
	l.commits.take(l.state)
	l.changesLeft = l.state.Changed()

	// A result belongs to the write that takes its job's entry.
	l.writtenRuns, l.writtenDecided = len(l.table.unsettled), len(l.decided)
	if l.changesLeft {
		l.writtenRuns = moveToFront(l.table.unsettled, func(r *run) bool { return !l.state.JobChanged(r.job.Name) })
		l.writtenDecided = moveToFront(l.decided, func(r jobstate.Result) bool { return !l.state.JobChanged(r.Job) })
	}
	var results []*jobstate.Result
	if l.term != 0 {
		results = l.writtenResults()
	}
	l.commits.beginWrite(results)
}

func (l *termLoop) writtenResults() []*jobstate.Result {
	results := make([]*jobstate.Result, 0, l.writtenRuns+l.writtenDecided)
	for _, r := range l.table.unsettled[:l.writtenRuns] {
		if r.called() {
			results = append(results, &r.result)
		}
	}
	for i := range l.writtenDecided {
		results = append(results, &l.decided[i])
	}
	return results
}

// moveToFront puts the elements that match first, keeps the order otherwise, and returns their number.
func moveToFront[T any](list []T, matches func(T) bool) (n int) {
	var others []T
	for _, element := range list {
		if matches(element) {
			list[n] = element
			n++
		} else {
			others = append(others, element)
		}
	}
	copy(list[n:], others)
	return n
}

// finishWrite carries out the effects of the plans that were written, if the
// write was acknowledged, and otherwise drops them.
func (l *termLoop) finishWrite(result commitResult) {
	claimed := l.claimed
	l.claimed = nil

	switch {
	case result.err == nil:
		decided := l.decided[:l.writtenDecided]
		l.decided = append([]jobstate.Result(nil), l.decided[l.writtenDecided:]...)
		l.noteClosedRuns(l.table.unsettled[:l.writtenRuns], decided)
		l.acknowledgeSaves()
		l.table.unsettled = append([]*run(nil), l.table.unsettled[l.writtenRuns:]...)
		l.ledgerKeepsResults.Store(result.keepsResults)
		l.startRuns(claimed)
		l.reportDecided(decided)
	case errors.Is(result.err, ledger.ErrStale):
		// Nothing was written. The next step reads the state, and plans again.
		for _, r := range claimed {
			l.removeRun(r)
			l.discard(r)
		}
	default:
		// The claims may have landed. If this process leads next, it gives them back.
		l.giveUp("the ledger cannot be written, so this replica steps down", result.err)
		for _, r := range claimed {
			l.endRun(r)
			l.discard(r)
		}
	}
}

func (l *termLoop) giveUp(message string, err error) {
	l.commit, l.state, l.decided = commitFailed, nil, nil
	if l.runCtx.Err() == nil {
		l.log.Error(message, "term", l.term, "err", err)
	}
	l.yield()
	l.saves.close()
	l.saving = nil
}

// startRuns starts claims that are acknowledged, also if a planned handover has
// begun meanwhile: that waits for them. If there has been a break since
// one was planned, the job's catch-up policy and window get their say again.
func (l *termLoop) startRuns(claimed []*run) {
	cancelled := len(claimed) > 0 && l.runCtx.Err() != nil
	for _, r := range claimed {
		tooLate := l.attendedSince.After(r.ClaimedAt) && l.state.TooLate(r.job.policy(), &r.Start, l.now)
		if tooLate || cancelled {
			l.endRun(r)
			l.discard(r)
			continue
		}
		r.began, r.lateness = l.monotonic, l.now.Sub(r.Due)
		if r.Remote {
			r.endRemote = make(chan struct{})
			l.remote.Open(r.RunID(r.job.Name))
		}
		if r.Cancelled { // it is adopted only to be ended
			r.cancelIfStarted(errCancelled)
		}
		l.active++
		l.start(r)
	}
}

// writeLastResults does not wait for the write budget, which would delay the next
// leader. It takes more than one write if someone else's comes first, or if
// the results are many.
func (l *termLoop) writeLastResults() {
	l.planning = false
	for {
		if l.commit == commitWriting {
			l.finishCommit(<-l.commits.done())
		}
		l.readClock()
		l.takeEvents()
		mustRead := l.commit == commitReading || l.commit == commitIdle && l.commits.needsRead()
		switch {
		case mustRead && len(l.table.unsettled)+len(l.saving) == 0:
			return
		case l.commit == commitReading:
			l.finishCommit(<-l.commits.done())
		case mustRead:
			l.beginRead()
		case l.hasChanges():
			l.beginWrite()
		default:
			return
		}
	}
}

// recordUnwrittenResults gives the history's record the results that were left to a
// write of the ledger which never came. Runs that end later record their own.
func (l *termLoop) recordUnwrittenResults() {
	wasLeftToLedger := l.ledgerKeepsResults.Swap(false)
	if !wasLeftToLedger {
		return
	}
	l.takeEvents()
	for _, r := range l.table.unsettled {
		if r.called() {
			l.reporter.history.AddResult(&r.result)
		}
	}
}
