package enginesim

import (
	"fmt"
	"slices"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file holds what an engine has decided, and what it has left undone, against the rules.

// judgePlans follows a step. In a turn, requests are applied and jobs entered for them, then jobs arrive, and then they have their plans.
func (l *loop) judgePlans(plans []engine.Plan) {
	if state := l.state(); state != nil && l.role != nil {
		for name := range state.Jobs {
			l.noteDeparture(l.entryBefore(plans, name))
		}
	}
	for i := range plans {
		plan := &plans[i]
		if plan.Request == nil && !onlyEnters(plan) {
			l.noteArrivals(plans[i:])
		}
		l.judgePosition(plan.Job, plan.Before)
		if plan.Request == nil {
			l.judgePlan(plan)
		} else {
			l.judgeRequest(plan)
		}
		l.notePosition(plan.Job, plan.After)
	}
	l.noteArrivals(nil)
}

// onlyEnters reports whether a plan just makes an entry agree with its job. It is offered no room, and gives no mark.
func onlyEnters(plan *engine.Plan) bool {
	return plan.Situation.ExtraRoom == 0 && plan.Situation.ProcessRoom == 0 && plan.Decision.Mark.IsZero()
}

// entryBefore returns a job's entry as it was before the given plans, with which the step has ended.
func (l *loop) entryBefore(plans []engine.Plan, job string) *jobstate.JobState {
	for i := range plans {
		if plans[i].Job == job {
			return plans[i].Before
		}
	}
	return l.state().Jobs[job]
}

func (l *loop) hasFollowers(job string) bool {
	for _, entry := range l.state().Jobs {
		if entry.After == job {
			return true
		}
	}
	return false
}

func (l *loop) judgePlan(plan *engine.Plan) {
	s, onlyEnters := l.newStep(plan), onlyEnters(plan)
	l.note(l.label, "plans", s.name, int64(len(s.decision.Starts)))
	if s.job == nil {
		l.fail("knowledge", "%s plans %s, which it should not have", l.label, s.name)
	}
	s.explain()
	l.judgeSituation(s.name, plan.Situation, l.trueSituation(s.job, s.stored), onlyEnters)
	if plan.Situation.GroupRoom > 0 {
		l.judgeTurnInGroup(s.name)
	}
	last := lastPlan{job: s.job, waitsInGroup: s.decision.WaitsFor == jobstate.RoomInGroup, waitingSince: s.decision.WaitingSince}
	if s.judgeRuns() {
		s.judgeNewTicks()
		s.judgeStarts()
		if !onlyEnters && s.owns() && s.after.Move.Stage == jobstate.Owned {
			last.wake, last.waitsOutsideQueue = s.judgeWhatIsLeft(), s.waitsOutsideQueue()
		}
	}
	l.noteMarks(s)
	if onlyEnters {
		return
	}
	if s.decision.CancelRuns && len(s.decision.Starts) > 0 { // a run can be cancelled only once it has started
		last.wake = s.Now.Add(50 * ms)
	}
	l.known.lastPlans[s.name] = last
	l.takeDecision(s.job, s.decision)
}

func (l *loop) judgeRequest(plan *engine.Plan) {
	s := l.newStep(plan)
	if s.request.NamesJob() {
		l.note(l.label, "applies "+s.request.ID+" to", s.name, 0)
		s.explain()
	}
	if s.is(jobstate.RequestRewind) && s.after.Mark.Before(s.before.Mark) {
		l.rewound[s.name] = later(l.rewound[s.name], s.before.Mark)
	}
	if s.is(jobstate.RequestPut) && s.before != noEntry && s.repeatsPut() && s.after.Stored != s.before.Stored {
		l.fail("P1", "%s is put as it is stored, and is changed by that", s.name)
	}
	s.judgeRuns()
	l.noteMarks(s)
	l.known.requests = append(l.known.requests, s)
}

// repeatsPut reports whether the request has the spec of the stored job, also if that is a one-off which has succeeded.
func (s *step) repeatsPut() bool {
	return s.stored != nil && !s.stored.Deleted && (s.stored.Done == "" && s.stored.Spec == s.request.Spec || s.stored.Done == s.request.Spec.Digest())
}

func (s *step) explain() {
	if !s.l.trace.keepsLines {
		return
	}
	var deeds []string
	for i := range s.decision.Starts {
		deeds = append(deeds, fmt.Sprint("start ", keyOf(s.name, &s.decision.Starts[i].Owed)))
	}
	for _, r := range s.decision.Results {
		deeds = append(deeds, fmt.Sprintf("%s %s..%s %s", r.Outcome, clockText(r.Tick), clockText(r.LastTick), r.Reason))
	}
	s.l.trace.explain("at %s, attended since %s, with %d runs: %q, waits for room %d, wakes at %s %s",
		clockText(s.Now), clockText(s.AttendedSince), s.Runs, deeds, s.decision.WaitsFor, clockText(s.decision.Wake), s.answer.Refusal)
}

// judgeTurnInGroup requires that the job which a group admits is the one that has waited longest, of those whose task has room.
func (l *loop) judgeTurnInGroup(admitted string) {
	since := l.known.lastPlans[admitted].waitingSince
	for name, last := range l.known.lastPlans {
		if !last.waitsInGroup || !last.waitingSince.Before(since) || l.isAboutToStop(name) || l.wall().Before(l.known.heldUntil) {
			continue
		}
		if job, _ := l.specOf(name, l.state().Jobs[name]); job == last.job && !l.taskIsFull(job) {
			l.fail("policy", "the group admits %s, though %s has waited longer", admitted, name)
		}
	}
}

func (l *loop) taskIsFull(job *jobSpec) bool {
	return job.task != "" && l.table.runs.ofTask[job.task] >= job.MaxConcurrent
}

// isAboutToStop reports whether a request that stops the job waits for room in a write.
func (l *loop) isAboutToStop(job string) bool {
	return slices.ContainsFunc(l.session.listing, func(r jobstate.Request) bool {
		_, isAnswered := l.state().Answers[r.ID]
		return !isAnswered && mayStop(r, job)
	})
}

func stops(r jobstate.Request, job string) bool {
	stopsOne := r.Kind == jobstate.RequestPause || r.Kind == jobstate.RequestDelete || r.Kind == jobstate.RequestCancel
	return stopsOne && r.Job == job || r.Kind == jobstate.RequestPauseAll
}

// mayStop also has the requests about many jobs, which may have got past this one.
func mayStop(r jobstate.Request, job string) bool {
	return stops(r, job) || r.Each == jobstate.RequestPause || r.Each == jobstate.RequestDelete
}

// noteMarks is for the runs that a step ends. Nobody is told of one that was cancelled.
func (l *loop) noteMarks(s *step) {
	for i := range s.decision.Results {
		key := keyOfResult(&s.decision.Results[i])
		if item := findItem(s.before, key); item != nil && item.Cancelled {
			l.known.endedAsCancelled = append(l.known.endedAsCancelled, key)
		}
	}
}

func (l *loop) takeDecision(job *jobSpec, decision *jobstate.Decision) {
	k := &l.known
	for _, r := range l.table.runs.byJob[job.Name] {
		if decision.CancelRuns && r.started != nil {
			r.isToBeReplaced = true
			k.toBeReplaced = append(k.toBeReplaced, r)
		}
	}
	for _, start := range decision.Starts {
		r := &run{Start: start, key: keyOf(job.Name, &start.Owed), job: job, loop: l, lateness: l.wall().Sub(start.Due), mustStart: l.role == nil}
		l.table.runs.add(r)
		k.claimed = append(k.claimed, r)
		if job.StartsProcess {
			l.limit.taken++
		}
	}
}

// judgeThatNothingIsLeft follows a turn in which the engine could plan. Unless its write
// is full, each job has had its plan, nothing more can start, and the next turn is soon enough.
func (l *loop) judgeThatNothingIsLeft(effects *engine.Effects) {
	k, state := &l.known, l.state()
	if state != nil && l.isAboutToStop(jobstate.EveryJob) {
		k.heldUntil = later(k.heldUntil, l.wall().Add(50*ms))
	}
	writeMayBeFull := effects.Write != nil && l.limits.Record < roomyLimits.Record || len(k.claimed) >= l.limits.Jobs
	if state == nil || k.confirmation != nil || writeMayBeFull || !k.nextTurn.After(l.wall()) || effects.Write != nil && l.engine.HasPlansToMake() {
		return
	}
	if l.role == nil && len(effects.Start) > 0 || l.wall().Before(k.heldUntil) {
		return
	}
	for name, job := range k.jobs {
		if job != nil {
			l.judgeThatJobIsIdle(name, state.Jobs[name], effects)
		}
	}
	for name, entry := range state.Jobs {
		if entry.Stored != nil && k.jobs[name] == nil {
			l.judgeThatJobIsIdle(name, entry, effects)
		}
	}
}

func (l *loop) judgeThatJobIsIdle(name string, entry *jobstate.JobState, effects *engine.Effects) {
	job, stored := l.specOf(name, entry)
	last, now := l.known.lastPlans[name], l.wall()
	switch {
	case job == nil, effects.Write != nil && l.isAboutToStop(name):
		return
	case effects.Write != nil && isSharedNotification(name): // the write has posted it, after the turn's plans
		return
	case l.waitsForItsEntry(name), l.waitsForRequestThatFetches(name):
		return
	case last.job != job:
		l.fail("timeliness", "%s has had no plan since it was changed", name)
	case last.wake.IsZero():
	case !last.wake.After(now), effects.Write == nil && l.known.nextTurn.After(last.wake):
		l.fail("timeliness", "%s needs a plan at %s. It is %s, and the next turn is at %s", name, clockText(last.wake), clockText(now), clockText(l.known.nextTurn))
	}
	if last.waitsOutsideQueue && !l.taskIsFull(job) && l.trueSituation(job, stored).ProcessRoom > 0 {
		l.fail("timeliness", "%s has room for its next tick, and is not planned", name)
	}
	if entry == nil || entry.Move.Stage != jobstate.Owned || len(entry.Owed) == 0 || l.twinned[name] {
		return
	}
	s := l.idleStep(job, stored, entry)
	if l.maxProcesses > 0 && l.limit.taken == l.maxProcesses { // the job that is first in the group may wait for a process
		s.GroupRoom = 0
	}
	// A backfill looks at its followers from time to time, so only its own plans say when it goes on.
	if run := s.whatIsLeft().couldStart; run != nil && run.Source != jobstate.FromBackfill {
		l.fail("timeliness", "%v could start, and its job is not planned", run.key)
	}
}

// idleStep returns a step that does nothing to a job.
func (l *loop) idleStep(job *jobSpec, stored *jobstate.Stored, entry *jobstate.JobState) *step {
	runs := runsIn(job.Name, entry)
	return &step{
		Situation: l.trueSituation(job, stored), l: l, name: job.Name, job: job, stored: stored, before: entry, after: entry,
		decision: &jobstate.Decision{}, widePauses: l.state().Pauses, runs: runs, left: runs,
	}
}

// judgeStarts comes before the engine hears how a write has ended. After a break, catch-up and its window get their say again.
func (l *loop) judgeStarts(answer engine.StoreCallEnded, w *write) {
	for _, r := range w.claims {
		r.mustStart = answer.Ending == engine.Done && !answer.RunsMustStop
		if !r.mustStart || r.Adopted || !l.known.attendedSince.After(r.ClaimedAt) {
			continue
		}
		entry := l.state().Jobs[r.key.job]
		r.mustStart = !l.isTooLate(r, entry)
		l.reachIf(!r.mustStart, "outcome: a claim is too late after a break")
	}
}

// isTooLate applies catch-up to a tick that was claimed, and has never started.
func (l *loop) isTooLate(r *run, entry *jobstate.JobState) bool {
	now := l.wall()
	s := &step{Situation: jobstate.Situation{Now: now}, name: r.key.job, job: r.job, stored: entry.Stored, after: entry, widePauses: l.state().Pauses}
	switch {
	case r.Source != jobstate.FromSchedule || hasBegun(&r.Owed) || r.Standing == jobstate.Insisted:
		return false
	case now.Sub(later(r.Due, r.Released)) > s.window():
		return true
	case r.Standing != jobstate.Fresh && r.Standing != jobstate.Missed, now.Sub(r.Due) <= onTime:
		return false
	case r.job.CatchUp == jobtype.CatchUpLatest && !r.OneOff:
		next := r.job.firstAllowed(entry.Next)
		isNextDue := !next.IsZero() && !s.dueOfNext(next).After(now) && !s.isPaused() && !entry.Disabled
		return isNextDue || hasNewerTick(owedRun{Owed: &r.Owed, tick: r.Tick}, runsIn(r.key.job, entry))
	}
	return r.job.CatchUp == jobtype.CatchUpNone
}

func (l *loop) takeClaimed(started *engine.Run) *run {
	k, key := &l.known, keyOf(started.Job.Name, &started.Owed)
	i := slices.IndexFunc(k.claimed, func(r *run) bool { return r.key == key })
	if i < 0 || !k.claimed[i].mustStart {
		l.fail("policy", "%s starts, though its claim is not acknowledged, or is too late", started.RunID(key.job))
	}
	r := k.claimed[i]
	k.claimed = slices.Delete(k.claimed, i, i+1)
	return r
}

// judgeEndOfWrite follows the engine's step for the answer.
func (l *loop) judgeEndOfWrite(answer engine.StoreCallEnded, w *write, effects *engine.Effects) {
	for _, r := range l.known.claimed {
		if r.mustStart {
			l.fail("policy", "%s does not start, though its claim is acknowledged", r.RunID(r.key.job))
		}
		l.table.runs.remove(r)
		if r.job.StartsProcess {
			l.limit.taken--
		}
		l.reachIf(answer.Ending != engine.Stale, "outcome: a claim is given back")
	}
	l.known.claimed = nil
	if l.maxProcesses > 0 && l.limit.free != l.maxProcesses-l.limit.taken {
		l.fail("limits", "%d places for processes are free, and %d of %d are taken", l.limit.free, l.limit.taken, l.maxProcesses)
	}
	var written []*jobstate.Result
	if answer.Ending == engine.Done {
		written = w.Results
	}
	l.table.unwritten = slices.DeleteFunc(l.table.unwritten, func(r *run) bool { return slices.Contains(written, &r.result) })
	for _, id := range effects.Remote.Closed {
		if !slices.ContainsFunc(written, func(r *jobstate.Result) bool { return r.ID == id }) {
			l.fail("P1", "the remote work of %s may be cleaned up, and its result is not acknowledged", id)
		}
	}
}

// judgeOrphans follows a read. No leader runs the owned claims of other processes.
func (l *loop) judgeOrphans() {
	for name, read := range l.known.read {
		entry := orNoEntry(read.job)
		for i := range entry.Owed {
			if c := &entry.Owed[i]; c.Term != 0 {
				l.judgeOrphan(name, entry, l.state().Jobs[name], c)
			}
		}
	}
}

func (l *loop) judgeOrphan(name string, entry, after *jobstate.JobState, c *jobstate.Owed) {
	record := l.role.recordOf(keyOf(name, c))
	if record == nil || record.run == nil || record.run.Term != c.Term || record.run.loop.table == l.table || l.twinned[name] {
		return
	}
	job, stored := l.specOf(name, entry)
	got := findItem(after, record.run.key)
	isOtherWork := job != nil && !isNotification(name) && c.Work != nil && c.Work.Task != workOf(stored).Task
	stays := c.Remote || job == nil || !c.Cancelled && (job.startsAgain(c, false) || job.retriesInterrupted(c) && !isOtherWork)
	if stays != (got != nil && isActive(got)) || got != nil && (got.Term != 0 || got.Remote != c.Remote) {
		l.fail("policy", "%s has lost its leader, and its claim is now %+v", c.RunID(name), got)
	}
	l.reachIf(job != nil && job.reruns() && !stays, "outcome: a run is given up")
}

// judgeLeftovers requires that the next term gets each result that no write has.
func (l *loop) judgeLeftovers() {
	left := l.table.leftovers.Unwritten()
	for _, r := range l.table.unwritten {
		if !slices.Contains(left, &r.result) {
			l.fail("P2", "the result of %s is in no acknowledged write, and is not left to the next term", r.id)
		}
		claim := findItem(l.role.store.entries[r.key.job].job, r.key)
		if claim != nil && claim.Term == r.Term && !l.session.hasMetFault && !l.twinned[r.key.job] {
			l.fail("P2", "%s ends with the result of %s unwritten, though it could write", l.label, r.id)
		}
	}
}

var (
	reachedSkips = prefixed("skipped: ", "missed", "catch-up-window", "overlap", "paused", "disabled", "schedule-changed", "calendar", "foreign-leader",
		"renamed", "may-have-run")
	reachedWaits = map[jobstate.Room]string{
		jobstate.RoomInGroup: "wait: in a group", jobstate.RoomInTask: "wait: in a task",
		jobstate.RoomForProcess: "wait: for a process", jobstate.RoomForExtraRun: "wait: at the cap on all extra runs",
	}
	reachedCatchUps = prefixed("a missed tick meets catch-up: ", jobtype.CatchUpAll, jobtype.CatchUpLatest, jobtype.CatchUpNone)
	reachedOverlaps = prefixed("a tick meets overlap: ", jobtype.OverlapSkip, jobtype.OverlapQueue, jobtype.OverlapReplace, jobtype.OverlapAllow)
	reachedOutcomes = prefixed("result: ", jobtype.Succeeded, jobtype.Failed, jobtype.TimedOut, jobtype.Cancelled, jobtype.Interrupted, jobtype.Skipped)
)

func prefixed[T ~string](prefix string, keys ...T) map[T]string {
	texts := map[T]string{}
	for _, key := range keys {
		texts[key] = prefix + string(key)
	}
	return texts
}
