package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file follows a run from its claim until its end is in the state.

// Why the engine cancels a run.
var (
	ErrReplaced  = errors.New("a later run replaces this one")
	ErrCancelled = errors.New("an operator has cancelled the run")
)

// Run is a claim in this process. Its Start and Job never change, so the runner may read them at any time.
type Run struct {
	jobstate.Start
	// Job is the definition that the run was claimed with.
	Job *Definition
	// Handle is the shell's, which sets it when it starts the run. The engine does not use it.
	Handle Handle

	slot *slot
	// began is when the run was started, on the monotonic clock, or zero. lateness is how long it had been due.
	began    time.Time
	lateness time.Duration
	// awaitsLaunch says that the run has yet to send the [RunLaunched] that its job promises.
	awaitsLaunch bool
	// askedToEnd says that the run has been cancelled for good.
	askedToEnd bool
	// cancelSeen is when its context was first seen to have ended, on the monotonic clock, or zero.
	cancelSeen time.Time
	// stuck is why the run is stuck, or empty.
	stuck string

	// result and detached are those of its [RunEnded].
	result   *jobstate.Result
	detached bool
	// wasSettled says that the state had the claim when the result was last entered.
	wasSettled bool
}

// Handle is a started run, as the runner has it.
type Handle interface {
	Cancel(cause error)
	Observe() RunObserved
}

// Runs returns those that are going, also from earlier terms. During a write it also has those that are being claimed.
func (e *Engine) Runs() []*Run { return e.agenda.runs() }

func (e *Engine) addRun(s *slot, r *Run) {
	e.admission.count(r, len(s.runs) > 0, +1)
	e.agenda.addRun(s, r)
}

func (e *Engine) removeRun(r *Run) {
	e.agenda.removeRun(r)
	e.admission.count(r, len(r.slot.runs) > 0, -1)
	r.awaitsLaunch = false // a job that has kept its context may still report it
}

// startClaimed starts claims that are acknowledged, also if a planned handover has begun
// meanwhile: that waits for them. If there has been a break since one was planned, the
// job's catch-up policy and window get their say again.
func (e *Engine) startClaimed(runsMustStop bool) {
	for _, r := range e.batch.takeClaimed() {
		tooLate := e.time.since.After(r.ClaimedAt) && e.state.TooLate(r.Job.Policy(), &r.Start, e.time.Wall)
		if tooLate || runsMustStop {
			e.giveBack(r)
			continue
		}
		r.began, r.lateness = e.time.Monotonic, e.time.Wall.Sub(r.Due)
		r.askedToEnd = r.Cancelled // it is adopted only to be ended, which the runner sees to
		if r.Remote {
			e.effects.Remote.Opened = append(e.effects.Remote.Opened, r.RunID(r.Job.Name))
		}
		e.started++
		e.effects.Start = append(e.effects.Start, r)
	}
}

// giveBack ends a run that will never start.
func (e *Engine) giveBack(r *Run) {
	e.endRun(r)
	e.admission.releaseUnstarted(r)
}

// cancel does nothing to a run that has not started.
func (e *Engine) cancel(r *Run, cause error) {
	if !r.began.IsZero() && !r.askedToEnd {
		r.askedToEnd = true
		e.effects.Cancel = append(e.effects.Cancel, Cancellation{r, cause})
	}
}

func (e *Engine) takeEndOfRun(end *RunEnded) {
	r := end.Run
	r.result, r.detached = end.Result, end.Detached
	if r.Term == e.claimTerm() {
		e.started--
	}
	e.endRun(r)
}

// endRun takes a run out of its slot and into the state.
func (e *Engine) endRun(r *Run) {
	s := r.slot
	e.removeRun(r)
	e.batch.ended = append(e.batch.ended, r)
	isIdle := false
	if e.hasState() {
		isIdle = e.settle(r, s.job)
	}
	// Most often the job has nothing to do until a wake that is set already.
	if !isIdle || !s.wakesForTick {
		e.agenda.planSoon(s)
	}
	if r.stuck != "" {
		e.publishTrouble(s)
	}
}

// settle enters a run's end in the state. latest is its job's definition, or nil
// if that was removed. settle reports whether nothing of the job is left waiting.
func (e *Engine) settle(r *Run, latest *Definition) (isIdle bool) {
	if r.detached || r.Adopted && r.result == nil {
		e.state.Detach(r.Job.Name, &r.Owed)
		return false
	}
	if r.result == nil {
		e.state.GiveBack(r.Job.Name, &r.Start)
		return false
	}
	entry := e.state.Settle(cmp.Or(latest, r.Job).Policy(), &r.Owed, r.result, e.time.Wall)
	r.wasSettled = entry != nil
	e.checkFollowersOf(r.Job.Name)
	return latest != nil && entry != nil && entry.Idle(e.time.Wall)
}

// closeRemoteRuns tells remote actions of the results in an acknowledged write.
func (e *Engine) closeRemoteRuns(ended []*Run, decided []jobstate.Result) {
	remote := &e.effects.Remote
	for _, r := range ended {
		// A run of an earlier term may have been adopted since.
		if r.Remote && r.result != nil && r.wasSettled {
			remote.Closed = append(remote.Closed, r.result.ID)
		}
	}
	for i := range decided {
		if decided[i].GivenUp {
			remote.Closed = append(remote.Closed, decided[i].ID)
		}
	}
}

// definitionOf returns nil for a job that has none at the moment.
func (e *Engine) definitionOf(job string) *Definition {
	if s := e.agenda.find(job); s != nil {
		return s.job
	}
	return nil
}

// leaderView is the engine as a [jobstate.Leader].
type leaderView struct{ *Engine }

// Definition makes that of a stored job that has none at the moment. The job's next plan lets go of it.
func (v leaderView) Definition(job string) *jobstate.Job {
	if v.definitionOf(job) == nil && v.state.Jobs[job].NeedsTask() != nil {
		v.agenda.planSoon(v.agenda.slotOf(job))
	}
	s := v.agenda.find(job)
	if s == nil {
		return nil
	}
	v.define(s)
	if s.job == nil {
		return nil
	}
	return s.job.Policy()
}

func (v leaderView) Situation(job string) jobstate.Situation {
	if s := v.agenda.find(job); s != nil && s.job != nil {
		return v.situationOf(s)
	}
	return jobstate.Situation{Now: v.time.Wall, Term: v.claimTerm(), Identity: v.config.Identity}
}

func (v leaderView) Runs(job string, claim *jobstate.Owed) bool {
	s := v.agenda.find(job)
	return s != nil && slices.ContainsFunc(s.runs, func(r *Run) bool { return r.Same(claim) })
}
