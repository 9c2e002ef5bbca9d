package enginesim

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file holds what an engine has decided, and what it has left undone, against the model.

// judgePlans follows a step. In a turn, jobs are entered for requests, then arrive, and then have their plans.
func (l *loop) judgePlans(plans []engine.Plan) {
	for i := range plans {
		if !onlyEnters(&plans[i]) {
			l.noteArrivals(plans[i:])
		}
		l.judgePlan(&plans[i], plans[i+1:])
	}
	l.noteArrivals(nil)
}

// onlyEnters reports whether a plan just makes an entry agree with its job. It is offered no room, and gives no mark.
func onlyEnters(plan *engine.Plan) bool {
	isGone := plan.Job.Stored != nil && plan.Before.Gone()
	return plan.Situation.ExtraRoom == 0 && plan.Situation.ProcessRoom == 0 && plan.Decision.Mark.IsZero() && !isGone
}

// entryBefore returns a job's entry as it was before the given plans, with which the step has ended.
func (l *loop) entryBefore(plans []engine.Plan, job string) *jobstate.JobState {
	for i := range plans {
		if plans[i].Job.Name == job {
			return plans[i].Before
		}
	}
	return l.state().Jobs[job]
}

func (l *loop) followersAreBehind(job string, laterPlans []engine.Plan) bool {
	for name, upstream := range upstreams {
		if upstream != job {
			continue
		}
		follower := l.entryBefore(laterPlans, name)
		if follower != nil && follower.After == job && follower.UnknownSince.IsZero() && (len(follower.FollowUps) > 0 || l.followersAreBehind(name, laterPlans)) {
			return true
		}
	}
	return false
}

func (l *loop) judgePlan(plan *engine.Plan, laterPlans []engine.Plan) {
	name, decision := plan.Job.Name, &plan.Decision
	l.note(l.label, "plans", name, int64(len(decision.Starts)))
	job, stored := l.specOf(name, plan.Before)
	if job == nil {
		l.fail("knowledge", "%s plans %s, which it should not have", l.label, name)
	}
	m := model{Situation: plan.Situation, job: job, stored: stored, forgottenUntil: l.state().ForgottenUntil}
	owns := m.begin(plan.Before)
	m.followersAreBehind = !m.backfill.Next.IsZero() && l.followersAreBehind(name, laterPlans)
	onlyEnters := onlyEnters(plan)
	l.judgeSituation(name, plan.Situation, l.trueSituation(job, stored), onlyEnters)
	if plan.Situation.GroupRoom > 0 {
		l.judgeTurnInGroup(name)
	}
	switch {
	case !owns:
	case onlyEnters:
		m.takeDefinition()
	default:
		m.plan()
	}
	if m.isRedefined {
		l.known.redefined[name] = true
	}
	l.compareDecision(plan, &m.verdict)
	if onlyEnters {
		return
	}
	if owns && !m.isGone() {
		l.compareEntry(&m, l.entryBefore(laterPlans, name))
	}
	if m.replaces && len(m.starts) > 0 { // a run can be cancelled only once it has started
		m.wake = m.Now.Add(50 * ms)
	}
	l.known.lastPlans[name] = lastPlan{job, m.verdict}
	l.noteMarks(plan)
	l.takeDecision(job, decision)
	l.noteWhatIsReached(&m)
}

func (l *loop) compareDecision(plan *engine.Plan, want *verdict) {
	decision := &plan.Decision
	got := verdict{replaces: decision.CancelRuns, waitsFor: decision.WaitsFor}
	for i := range decision.Starts {
		s := &decision.Starts[i]
		got.starts = append(got.starts, fateOfRun{tick: s.Tick.UnixNano(), request: s.Request, due: s.Due.UnixNano(), adopted: s.Adopted, wasQueued: s.WasQueued})
	}
	for i := range decision.Results {
		r := &decision.Results[i]
		f := fateOfRun{tick: r.Tick.UnixNano(), request: jobstate.RequestOfRunID(r.ID), outcome: r.Outcome, reason: r.Reason}
		if !r.LastTick.IsZero() {
			f.lastTick, f.count = r.LastTick.UnixNano(), r.Count
		}
		got.addEnd(f)
	}
	if l.trace.keepsLines {
		l.trace.explain("at %s, attended since %s, with %d runs: %v %v, waits for room %d, wakes at %s", clockText(plan.Situation.Now),
			clockText(plan.Situation.AttendedSince), plan.Situation.Runs, got.starts, got.ends, got.waitsFor, clockText(decision.Wake))
	}
	switch name := plan.Job.Name; {
	case !slices.Equal(got.starts, want.starts) || !slices.Equal(got.ends, want.ends):
		l.fail("policy", "%s is planned as %v %v, and not as %v %v", name, got.starts, got.ends, want.starts, want.ends)
	case got.replaces != want.replaces:
		l.fail("policy", "that %s replaces its runs is %t, and should not be", name, got.replaces)
	case got.waitsFor != want.waitsFor || want.waitsFor == jobstate.RoomInGroup && !decision.WaitingSince.Equal(want.waitingSince):
		l.fail("policy", "%s waits for room %d since %s, and not for %d since %s",
			name, got.waitsFor, clockText(decision.WaitingSince), want.waitsFor, clockText(want.waitingSince))
	}
}

// compareEntry requires that the next plan finds what the model has left.
func (l *loop) compareEntry(m *model, got *jobstate.JobState) {
	want := &m.entry
	if isNotification(m.job.Name) && got.Stored != m.stored { // another job's plan has stored the next one since
		return
	}
	if !got.Next.Equal(want.Next) || !got.Mark.Equal(want.Mark) || !got.QueuedThrough.Equal(want.QueuedThrough) || got.Backlog != want.Backlog || got.Delayed != want.Delayed {
		l.fail("policy", "%s has the mark %s, the next tick %s, a queue through %s, backlog %t and delayed %t; and not %s, %s, %s, %t and %t", m.job.Name,
			clockText(got.Mark), clockText(got.Next), clockText(got.QueuedThrough), got.Backlog, got.Delayed,
			clockText(want.Mark), clockText(want.Next), clockText(want.QueuedThrough), want.Backlog, want.Delayed)
	}
	if allowed := m.job.firstAllowed(want.Next); !got.NextAllowed().Equal(allowed) {
		l.fail("policy", "%s tells readers that its next run is at %s, and not at %s", m.job.Name, clockText(got.NextAllowed()), clockText(allowed))
	}
}

// judgeTurnInGroup requires that the job which a group admits is the one that has waited longest.
func (l *loop) judgeTurnInGroup(admitted string) {
	since := l.known.lastPlans[admitted].waitingSince
	for name, last := range l.known.lastPlans {
		if last.waitsFor != jobstate.RoomInGroup || !last.waitingSince.Before(since) || l.isAboutToStop(name) || l.wall().Before(l.known.heldUntil) {
			continue
		}
		if job, _ := l.specOf(name, l.state().Jobs[name]); job == last.job {
			l.fail("policy", "the group admits %s, though %s has waited longer", admitted, name)
		}
	}
}

// isAboutToStop reports whether a request that stops the job waits for room in a write.
func (l *loop) isAboutToStop(job string) bool {
	return slices.ContainsFunc(l.session.listing, func(r jobstate.Request) bool {
		_, isAnswered := l.state().Answers[r.ID]
		return !isAnswered && stops(r, job)
	})
}

func stops(r jobstate.Request, job string) bool {
	stopsOne := r.Kind == jobstate.RequestPause || r.Kind == jobstate.RequestDelete || r.Kind == jobstate.RequestCancel
	return stopsOne && r.Job == job || r.Kind == jobstate.RequestPauseAll
}

// noteMarks is for the claims that a plan ends. Nobody is told of one that was cancelled.
func (l *loop) noteMarks(plan *engine.Plan) {
	for i := range plan.Decision.Results {
		key := keyOfResult(&plan.Decision.Results[i])
		if claim := findClaim(plan.Before, key); claim != nil && claim.Cancelled {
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
		r := &run{Start: start, key: keyOf(job.Name, start.Tick, start.Request), job: job, loop: l, lateness: l.wall().Sub(start.Due), mustStart: l.role == nil}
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
	case last.job != job:
		l.fail("timeliness", "%s has had no plan since it was changed", name)
	case last.wake.IsZero():
	case !last.wake.After(now), effects.Write == nil && l.known.nextTurn.After(last.wake):
		l.fail("timeliness", "%s needs a plan at %s. It is %s, and the next turn is at %s", name, clockText(last.wake), clockText(now), clockText(l.known.nextTurn))
	}
	if entry == nil || entry.Next.After(now) && len(entry.Claims)+len(entry.Triggers)+len(entry.FollowUps) == 0 {
		return
	}
	// A backfill looks at its followers from time to time, so only its own plans say when it goes on.
	m := model{Situation: l.trueSituation(job, stored), job: job, stored: stored, forgottenUntil: l.state().ForgottenUntil, followersAreBehind: true}
	if l.maxProcesses > 0 && l.limit.taken == l.maxProcesses { // the job that is first in the group may wait for a process
		m.GroupRoom = 0
	}
	if m.begin(entry) {
		m.plan()
	}
	if len(m.starts) > 0 {
		l.fail("timeliness", "%s could %v, and is not planned", name, m.starts[0])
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
		m := model{Situation: jobstate.Situation{Now: l.wall(), AttendedSince: l.wall()}, job: r.job, stored: entry.Stored}
		m.begin(entry)
		r.mustStart = m.whyTooLate(&r.Claim, r.WasQueued) == ""
		l.reachIf(!r.mustStart, "outcome: a claim is too late after a break")
	}
}

func (l *loop) takeClaimed(started *engine.Run) *run {
	k, key := &l.known, keyOf(started.Job.Name, started.Tick, started.Request)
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
		if !slices.ContainsFunc(written, func(r *jobstate.Result) bool { return r.ID == id && r.Final }) {
			l.fail("P1", "the remote work of %s may be cleaned up, and its result is not acknowledged", id)
		}
	}
}

// judgeOrphans follows a read. No leader runs the owned claims of other processes.
func (l *loop) judgeOrphans() {
	for name, read := range l.known.read {
		entry := orNoEntry(read.job)
		for i := range entry.Claims {
			if c := &entry.Claims[i]; c.Term != 0 {
				l.judgeOrphan(name, entry, c)
			}
		}
	}
}

func (l *loop) judgeOrphan(name string, entry *jobstate.JobState, c *jobstate.Claim) {
	record := l.promises.records[keyOf(name, c.Tick, c.Request)]
	if record == nil || record.run.Term != c.Term || record.run.loop.table == l.table || l.promises.twinned[name] {
		return
	}
	job, _ := l.specOf(name, entry)
	got := findClaim(l.state().Jobs[name], record.run.key)
	stays := c.Remote || job == nil || !c.Cancelled && job.startsAgain(c, false)
	if stays != (got != nil) || got != nil && (got.Term != 0 || got.Remote != c.Remote) {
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
		claim := findClaim(l.role.store.entries[r.key.job].job, r.key)
		if claim != nil && claim.Term == r.Term && !l.session.hasMetFault && !l.promises.twinned[r.key.job] {
			l.fail("P2", "%s ends with the result of %s unwritten, though it could write", l.label, r.id)
		}
	}
}

var (
	reachedSkips = prefixed("skipped: ", "missed", "catch-up-window", "overlap", "paused", "disabled", "schedule-changed", "calendar", "foreign-leader")
	reachedWaits = map[jobstate.Room]string{
		jobstate.RoomInGroup: "wait: in a group", jobstate.RoomForProcess: "wait: for a process", jobstate.RoomForExtraRun: "wait: at the cap on all extra runs",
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

func (l *loop) noteWhatIsReached(m *model) {
	for _, f := range m.ends {
		l.reachIf(f.reason != "", reachedSkips[f.reason])
	}
	l.reachIf(m.waitsFor != jobstate.NoRoomNeeded, reachedWaits[m.waitsFor])
	l.reachIf(m.metCatchUp, reachedCatchUps[m.job.CatchUp])
	l.reachIf(m.metRun, reachedOverlaps[m.job.Overlap])
	l.reachIf(m.Runs == maxRunsOfJob && m.isDue(m.entry.Next), "wait: at the cap on a job's runs")
	l.reachIf(m.entry.Delayed, "wait: behind a backfill")
	if len(m.starts) > 0 {
		l.reachIf(m.job.Jitter > 0, "start: with jitter")
		l.reachIf(m.job.ticks.kind == fixedDelay, "start: of a fixed delay")
		l.reachIf(m.job.EveryReplica, "start: on every replica")
		l.reachIf(m.stored != nil && m.job.ticks.kind != oneOff, "start: of a stored job")
		l.reachIf(m.job.ticks.kind == oneOff && !isNotification(m.job.Name), "start: of a one-off")
		l.reachIf(m.starts[0].adopted, "start: adopts remote work")
		l.reachIf(m.job.NotBefore != time.Time{}, "start: within bounds")
	}
}
