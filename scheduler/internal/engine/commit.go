package engine

import "log/slog"

// This file reads and writes the state, and carries out what a write has committed.

// phase says how the engine's state stands to the ledger.
//
//	unread ──► reading ──► ready ◄──► writing
//	              ├──► unreadable
//
// A stale read or write leads back to unread, and so in effect does a Store that asks
// for a read. A read or write that has failed leads to gaveUp.
type phase int

const (
	unread phase = iota
	reading
	ready
	writing
	unreadable
	// gaveUp is final: the term is ending, and nothing more is written in it.
	gaveUp
)

func (e *Engine) hasState() bool { return e.phase == ready || e.phase == writing }

func (e *Engine) mustRead() bool {
	return e.phase == unread || e.fetcher.lacksFollower || e.store.MustRead && (e.phase == ready || e.phase == unreadable)
}

// dropState forgets what was planned and not written.
func (e *Engine) dropState(next phase) {
	e.state, e.phase, e.planning = nil, next, false
	e.batch.decided, e.batch.hasManyPuts, e.fetcher = nil, false, fetcher{}
	e.timer.cancel()
}

func (e *Engine) beginRead() {
	e.dropState(reading)
	e.effects.Read, e.effects.ReadNames = true, e.namesToRead()
}

func (e *Engine) finishStoreCall(answer StoreCallEnded) {
	if answer.Outage {
		e.time.endBreak()
	}
	if e.phase == reading {
		e.finishRead(answer)
	} else {
		e.finishWrite(answer)
	}
}

func (e *Engine) finishRead(read StoreCallEnded) {
	switch read.Ending {
	case Done:
		if e.reminders.damage != nil { // no tick could start while the ledger was unreadable
			e.time.endBreak()
		}
		e.reminders.damage = nil
		e.state, e.phase = read.State, ready
		e.adoptState()
	case Unreadable:
		e.phase = unreadable
		if e.reminders.damage == nil {
			e.reminders.damage = &periodic{}
		}
		if e.reminders.damage.take(e.time.Now) {
			e.log(slog.LevelError, "the ledger's jobs cannot be read", slog.Any("err", read.Err))
		}
	case Stale:
		e.phase = unread
	case Failed:
		e.giveUp("the ledger cannot be read, so this replica steps down", read)
	}
}

// adoptState brings a state that was just read in line with this process. What runs have
// saved, and how they have ended, since the last acknowledged write is entered again.
func (e *Engine) adoptState() {
	e.moves.reset()
	if e.config.Beginning == Lost {
		e.state.NoteLoss(e.time.began)
	}
	e.takeInDamage()
	e.refreshEntries()
	e.state.SetPolicies(e.catalog.policies, e.time.Wall)
	e.state.SetRoles(e.config.Placement)
	e.defineStoredJobs()
	slots := e.agenda.inOrder()
	for _, s := range slots {
		if e.state.Jobs[s.name].NeedsTask() == nil { // it may have been a stored job in a state that was never written
			s.job = s.configured
		}
		e.enterUpstream(s)
	}
	e.effects.Remote.Opened = append(e.effects.Remote.Opened, e.state.RemoteRuns()...)
	for _, save := range e.batch.takeSaves() {
		e.takeSave(save)
	}
	for _, r := range e.batch.ended {
		e.settle(r, e.definitionOf(r.Job.Name))
	}
	e.batch.decided = append(e.batch.decided, e.state.EndOrphans(leaderView{e}, e.time.Wall)...)
	for _, name := range e.state.Names() {
		if s := e.agenda.find(name); s == nil || s.configured == nil { // a job that was removed during the read still has its slot
			e.state.MarkUnknown(name, e.time.Wall)
		}
	}
	for _, s := range slots {
		e.storeTrouble(s)
		e.cancelMarkedRuns(s)
		e.agenda.planSoon(s)
	}
}

// beginWrite sends all new claims, and as many other changes as one write takes.
func (e *Engine) beginWrite() {
	e.phase = writing
	e.state.SetIdentity(e.config.Identity)
	e.noteAffected() // an entry rests with the wake of its last plan, unless it needs another
	write, err := e.state.TakeBatch(e.store.Limits, leaderView{e})
	if err != nil {
		e.finishWrite(StoreCallEnded{Ending: Failed, Err: err})
		return
	}
	var isLeftOut func(job string) bool
	if e.state.Changed() {
		isLeftOut = e.state.JobChanged
	}
	for _, r := range e.batch.claimed {
		write.Claimed = append(write.Claimed, r.Job.Name)
	}
	e.fetcher.churn += len(write.Resting.Rows)
	write.Moving = e.moves.pendingJobs()
	write.Results = e.batch.beginWrite(isLeftOut)
	e.timer.noteWrite(e.time.Now, len(e.batch.saves) > 0, e.state.Changed())
	e.effects.Write = &write
}

// finishWrite carries out the plans that were written if the write was acknowledged, and otherwise drops them.
func (e *Engine) finishWrite(answer StoreCallEnded) {
	switch answer.Ending {
	case Done:
		e.phase = ready
		ended, decided := e.batch.takeWritten()
		e.closeRemoteRuns(ended, decided)
		e.effects.Results = append(e.effects.Results, decided...)
		e.acknowledgeSaves()
		e.startClaimed(answer.RunsMustStop)
	case Stale: // nothing was written, so there is no claim to give back
		e.dropState(unread)
		for _, r := range e.batch.takeClaimed() {
			e.removeRun(r)
			e.admission.releaseUnstarted(r)
		}
	case Unreadable, Failed: // the claims may have landed; if this process leads next, it gives them back
		e.giveUp("the ledger cannot be written, so this replica steps down", answer)
		for _, r := range e.batch.takeClaimed() {
			e.giveBack(r)
		}
	}
}

// commitInMemory takes the place of a write and its acknowledgement, for jobs that run on every replica.
func (e *Engine) commitInMemory() {
	e.state.DiscardChanges()
	e.effects.Results = append(e.effects.Results, e.batch.takeAll()...)
	e.acknowledgeSaves()
	e.startClaimed(false)
}

func (e *Engine) giveUp(message string, answer StoreCallEnded) {
	e.dropState(gaveUp)
	e.batch.saves = nil
	if !answer.RunsMustStop {
		e.log(slog.LevelError, message, slog.Any("err", answer.Err))
	}
	e.effects.Yield, e.effects.GaveUp = true, true
}

// takeSave enters a run's progress in the state, or keeps it until there is one. A
// run saves only through the term that started it.
func (e *Engine) takeSave(save *Save) {
	r := save.Run
	if e.phase == gaveUp || r.Term != e.claimTerm() {
		return
	}
	if e.hasState() {
		err := e.state.SaveProgress(r.Job.Policy(), &r.Owed, save.Progress, e.store.Limits, e.time.Wall)
		if err != nil {
			e.effects.Saved = append(e.effects.Saved, SaveAnswer{save, err})
			return
		}
	}
	e.batch.saves = append(e.batch.saves, save)
}

// acknowledgeSaves follows an acknowledged write. The engine takes no save during a write, so that write had them all.
func (e *Engine) acknowledgeSaves() {
	for _, save := range e.batch.takeSaves() {
		e.effects.Saved = append(e.effects.Saved, SaveAnswer{Save: save})
	}
}
