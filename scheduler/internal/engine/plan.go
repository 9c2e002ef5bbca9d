package engine

import (
	"log/slog"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file finds the jobs that need a plan, asks package jobstate for it, and adds its effects to the batch.

// scheduleRetry is how soon a custom schedule that has failed is asked again.
const scheduleRetry = time.Second

// planJobs plans every job that needs it, or as many as fill a batch.
func (e *Engine) planJobs() {
	e.admission.beginTurn(e.batch.ended)
	// Any plan can take a process or an extra run, so the jobs that wait for nothing else come first.
	e.admit(e.admission.inTurn((*contender).goesFirst))

	// While writes are full, the due jobs and the changed ones take turns to go first.
	dueGoFirst := e.batch.changedFilledIt
	if dueGoFirst {
		e.planDueJobs()
	}
	for e.agenda.hasChanged() && e.batchHasRoom() {
		e.plan(e.agenda.takeChanged(), nil)
	}
	e.batch.changedFilledIt = !dueGoFirst && !e.batchHasRoom()
	// Until every job has had its plan, a group or a task may not know of all its runs and oldest ticks.
	limitsKnowAll := !e.agenda.hasChanged()
	e.planDueJobs()
	if limitsKnowAll {
		e.admit(e.admission.inTurn((*contender).hasWaiting))
		e.state.SetBusyTasks(e.admission.busyTasks())
	}
	e.batch.wasFull = !e.batchHasRoom()
}

func (e *Engine) planDueJobs() {
	for s := e.agenda.firstDue(e.time.Wall); s != nil && e.batchHasRoom(); s = e.agenda.firstDue(e.time.Wall) {
		e.plan(s, nil)
	}
}

// admit lets in a job of each contender in turn, while there is room. Each gets one in even if the batch is full.
func (e *Engine) admit(round []*contender) {
	for len(round) > 0 {
		c := round[0]
		round = round[1:]
		s, from := e.admission.takeNext(c)
		if s == nil {
			continue
		}
		e.plan(s, from)
		if e.batchHasRoom() {
			round = append(round, c)
		}
	}
}

// batchHasRoom is true for the first claim in any case, so that requests cannot crowd out all ticks.
func (e *Engine) batchHasRoom() bool {
	claims, limits := len(e.batch.claimed), e.store.Limits
	return claims == 0 || claims < limits.Jobs && !e.state.WriteIsFull(limits)
}

// plan decides for one job. admittedBy is the line that it has just left, or nil.
func (e *Engine) plan(s *slot, admittedBy *line) {
	if s.dropped {
		return // the name may have a new slot
	}
	if e.batch.stopping[s.name] || e.batch.stopping[jobstate.EveryJob] {
		e.agenda.setWake(s, e.time.Wall.Add(gatherTime))
		return
	}
	if s.configured != nil && !e.knows(s.name) {
		e.agenda.setWake(s, time.Time{}) // the fetch has it planned
		return
	}
	defer e.noteAffected()
	e.define(s)
	if s.job == nil {
		e.planRemoved(s)
		return
	}
	if s.job.Remote != nil {
		e.attendRemote(s)
	}

	situation, decision := e.situationOf(s), &e.decision
	e.admission.offerRoom(&situation, s.job, admittedBy, len(e.agenda.changed))
	e.decide(s.job.Policy(), situation, (*jobstate.State).Plan)
	e.admission.settleRoom(s, &situation, decision)
	if decision.WaitsFor == jobstate.RoomForProcess && !e.admission.processes.HasRoom() && e.reminders.processLimit.take(e.time.Now) {
		e.logJob(slog.LevelWarn, "ticks are waiting, because as many processes run as the limit allows", s.name)
	}

	if decision.CancelRuns {
		for _, r := range s.runs {
			e.cancel(r, ErrReplaced)
		}
	}
	if len(decision.Starts) > 0 && !s.hasRun {
		e.fetcher.noteFirstRun(e.state.Jobs[s.name])
	}
	for i := range decision.Starts {
		start := &decision.Starts[i]
		r := &Run{Start: *start, Job: s.job, lateness: e.time.Wall.Sub(start.Due), awaitsLaunch: s.job.ReportsLaunch}
		e.addRun(s, r)
		e.batch.claimed = append(e.batch.claimed, r)
	}
	if len(decision.Starts) > 0 {
		e.writeReplacedEnds(s.job.Task())
	}
	e.moves.noteStage(s.name, e.state.Jobs[s.name])
	e.checkAfterPlan(s, decision.Mark)
	e.scheduleNextPlan(s, decision)
	s.dropIdleDefinition()
}

// writeReplacedEnds keeps the ledger within a task's limit: the end of a run is in no later write than the claim that takes its place.
func (e *Engine) writeReplacedEnds(task string) {
	if task == "" {
		return
	}
	for _, job := range e.admission.taskOf(task).takeReplaced() {
		e.state.WriteNext(job)
	}
}

// decide lets jobstate plan or enter a job, and keeps the results until the write that commits them.
func (e *Engine) decide(job *jobstate.Job, in jobstate.Situation, how func(*jobstate.State, *jobstate.Job, jobstate.Situation, *jobstate.Decision)) {
	var plan Plan
	if e.config.Explains {
		plan = e.beginExplanation(job.Name)
	}
	how(e.state, job, in, &e.decision)
	e.batch.decided = append(e.batch.decided, e.decision.Results...)
	if e.config.Explains {
		plan.Situation, plan.Decision = in, e.decision
		plan.Decision.Starts, plan.Decision.Results = slices.Clone(e.decision.Starts), slices.Clone(e.decision.Results)
		e.endExplanation(plan)
	}
}

func (e *Engine) beginExplanation(job string) Plan {
	return Plan{
		Job: job, Before: e.state.Jobs[job].Copy(), Pauses: slices.Clone(e.state.Pauses), ForgottenUntil: e.state.ForgottenUntil,
		Situation: jobstate.Situation{EnabledAt: e.state.EnabledAt(job)},
	}
}

func (e *Engine) endExplanation(plan Plan) {
	plan.After = e.state.Jobs[plan.Job].Copy()
	e.effects.Plans = append(e.effects.Plans, plan)
}

// enter makes a job's entry agree with its definition. It claims nothing.
func (e *Engine) enter(s *slot) {
	if e.knows(s.name) {
		e.decide(s.job.Policy(), e.situationOf(s), (*jobstate.State).Enter)
	}
}

// situationOf leaves out the room in the limits.
func (e *Engine) situationOf(s *slot) jobstate.Situation {
	in := jobstate.Situation{
		Now: e.time.Wall, Term: e.claimTerm(), Identity: e.config.Identity,
		AttendedSince: e.time.since, ForeignUntil: e.time.foreignUntil, DefinedSince: e.time.onWallClock(s.job.since),
		Runs: len(s.runs), Target: s.job.target, Placement: e.placementOf(s.job),
	}
	if s.arrived.After(in.AttendedSince) && !s.arrived.After(in.Now) { // no tick could start during the move
		in.AttendedSince = s.arrived
	}
	if stored := s.job.Stored; stored != nil {
		if in.DefinedSince.After(in.AttendedSince) { // no tick could start without the task
			in.AttendedSince = in.DefinedSince
		}
		in.DefinedSince, in.EnabledAt = stored.PutAt, e.state.EnabledAt(s.name)
	}
	if e.config.Beginning != Inherited && in.DefinedSince.Before(e.time.began) { // there was no ledger, and so no tick to miss
		in.DefinedSince = e.time.began
	}
	if s.scheduleError != "" { // no tick could start since the schedule failed
		in.AttendedSince = in.Now
	}
	if len(s.runs) > 0 {
		in.Lateness = s.runs[len(s.runs)-1].lateness
	}
	return in
}

func (e *Engine) scheduleNextPlan(s *slot, decision *jobstate.Decision) {
	now, wake := e.time.Wall, decision.Wake
	// A run that this plan has claimed can be cancelled only once it has started.
	cancelLater := decision.CancelRuns && len(decision.Starts) > 0
	if cancelLater || !wake.IsZero() && !wake.After(now) {
		wake = now.Add(gatherTime)
	}
	if s.scheduleError != "" && (wake.IsZero() || wake.Sub(now) > scheduleRetry) {
		wake = now.Add(scheduleRetry)
	}
	e.agenda.setWake(s, wake)
	s.wakesForTick = decision.WakesForTick
}

// planRemoved lets go of a job that is no longer set, once its runs have ended.
func (e *Engine) planRemoved(s *slot) {
	e.agenda.setWake(s, time.Time{})
	e.admission.leave(s)
	if e.isLocal() {
		e.state.Drop(s.name) // no other replica shares this state
	} else {
		e.state.MarkUnknown(s.name, e.time.Wall)
	}
	e.publishTrouble(s)
	if len(s.runs) == 0 {
		e.agenda.drop(s)
		delete(e.moves.confirmed, s.name)
	}
}

// attendRemote comes before each plan of a job with remote work. So the ledger's
// origin is stored no later than the first claim for such work.
func (e *Engine) attendRemote(s *slot) {
	if e.state.Origin == "" {
		e.state.SetOrigin(e.config.Origin)
	}
	e.effects.Remote.Origin = e.state.Origin
	if e.mayRunHere(s) {
		e.effects.Remote.Attend = append(e.effects.Remote.Attend, s.job.Remote)
	}
}

// noteAffected has those jobs planned that a result or a request has given something to do.
func (e *Engine) noteAffected() {
	for _, name := range e.state.TakeAffected() {
		if e.agenda.find(name) != nil || e.state.Jobs[name].NeedsTask() != nil {
			e.agenda.planSoon(e.agenda.slotOf(name))
		}
	}
}
