package enginesim

import (
	"cmp"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file accounts for each run in a step: it was owed before or has become so, and it stays or has an end.

// step is a plan for one job, or what a request does to one.
type step struct {
	jobstate.Situation
	l    *loop
	name string
	// job is nil if the leader lacks it. stored is nil for a configured job.
	job    *jobSpec
	stored *jobstate.Stored
	// before and after are never nil.
	before, after *jobstate.JobState
	decision      *jobstate.Decision
	// request is nil for a plan.
	request *jobstate.Request
	answer  jobstate.Answer
	// These are what the step needs of the rest of the State.
	widePauses     []jobstate.WidePause
	forgottenUntil time.Time

	// runs has those that were owed before and the new ones, and left those that are in the queue afterwards.
	runs, left []owedRun
}

func (l *loop) newStep(plan *engine.Plan) *step {
	s := &step{
		Situation: plan.Situation, l: l, name: plan.Job, before: orNoEntry(plan.Before), after: orNoEntry(plan.After),
		decision: &plan.Decision, request: plan.Request, answer: plan.Answer,
		widePauses: plan.Pauses, forgottenUntil: plan.ForgottenUntil,
	}
	s.job, s.stored = l.specOf(s.name, plan.Before)
	if s.request == nil {
		return s
	}
	// A request finds a configured job as its entry has it.
	if s.stored = s.before.Stored; s.stored != nil && l.known.jobs[s.name] != nil {
		s.job = nil
	}
	s.Now = l.wall()
	if s.job != nil {
		s.Situation = l.trueSituation(s.job, s.stored)
		s.EnabledAt = plan.Situation.EnabledAt
	} else if s.stored != nil {
		s.DefinedSince = s.stored.PutAt
	}
	return s
}

func (s *step) fail(verdict, format string, args ...any) { s.l.fail(verdict, format, args...) }

func (s *step) nowInMillis() time.Time { return s.Now.Truncate(ms) }

// is reports whether the step is an accepted request of that kind, for this job.
func (s *step) is(kind jobstate.RequestKind) bool {
	switch r := s.request; {
	case r == nil || s.answer.Refusal != "" || s.answer.RunID != "":
		return false
	case r.Kind == jobstate.RequestEach:
		return r.Each == kind && (r.Task == "" || r.Task == workOf(s.before.Stored).Task)
	default:
		return r.Kind == kind
	}
}

// timeOfRequest is when it was made if its sender has promised it, and otherwise now.
func (s *step) timeOfRequest() time.Time {
	if s.request.Promised {
		return earlier(s.request.At, s.nowInMillis())
	}
	return s.nowInMillis()
}

// owns reports whether the entry has its job during the step.
func (s *step) owns() bool {
	if s.request == nil && (s.before == noEntry || s.before.Stored != nil && s.Placement.Belongs == "") {
		return len(s.Placement.Others) == 0 || s.stored != nil
	}
	return s.before.Move.Stage == jobstate.Owned
}

func (s *step) newRun(o *jobstate.Owed) owedRun {
	return owedRun{Owed: o, key: keyOf(s.name, o), tick: o.Tick, isNew: true}
}

// judgeRuns reports false if the job has two runs that cannot be told apart.
func (s *step) judgeRuns() (isClear bool) {
	s.runs, s.left = runsIn(s.name, s.before), runsIn(s.name, s.after)
	for _, run := range s.newRuns() {
		s.runs = append(s.runs, run)
		s.note(deed{kind: becomesOwed, run: run})
	}
	if !s.l.areDistinct(s.name, s.runs) {
		return false
	}
	for _, run := range s.left {
		if findRun(s.runs, run.key) == nil {
			s.fail("P9", "%v is in the queue, and was never owed", run.key)
		}
	}
	var ended, revived []owedRun
	for _, run := range s.runs {
		left := findRun(s.left, run.key)
		s.takeRequestFor(run, left)
		switch {
		case isActive(run.Owed) && (left == nil || isKept(left.Owed)):
			ended = append(ended, run)
		case isKept(run.Owed) && left == nil:
			s.judgeDiscard(run)
		case isKept(run.Owed) && isActive(left.Owed):
			revived = append(revived, run)
		case run.isNew && s.mends(run) && s.skips(run.tick, "calendar"):
			ended, revived = append(ended, run), append(revived, run)
		}
		if left != nil {
			s.judgeWork(run, left)
			s.judgeRetryOfInterrupted(run, left)
		}
	}
	for i := range s.decision.Results {
		ended = s.takeResult(&s.decision.Results[i], ended)
	}
	for _, run := range ended {
		s.judgeEndWithNoResult(run)
	}
	for _, run := range revived {
		s.judgeRevival(run)
	}
	return true
}

func (s *step) newRuns() (runs []owedRun) {
	switch {
	case !s.owns():
		return nil
	case s.request != nil && s.before == noEntry:
		if once := timetableOf(s.request.Spec.Schedule).once; s.skips(once, "may-have-run") {
			return []owedRun{s.newRun(&jobstate.Owed{Tick: once, OneOff: true})}
		}
		return nil
	}
	runs = s.ticksThatFellDue()
	switch r := s.request; {
	case s.is(jobstate.RequestTrigger) && r.Tick.IsZero():
		runs = append(runs, s.newRun(&jobstate.Owed{Source: jobstate.FromTrigger, Tick: r.At, Request: r.ID}))
	case s.is(jobstate.RequestTrigger):
		runs = append(runs, s.newRun(&jobstate.Owed{Source: jobstate.FromTrigger, Tick: r.Tick, Request: r.ID}))
	case s.is(jobstate.RequestBackfill):
		for _, tick := range s.ticksOfBackfill() {
			runs = append(runs, s.newRun(&jobstate.Owed{Source: jobstate.FromBackfill, Tick: tick, Request: r.ID}))
		}
	}
	return runs
}

// ticksOfBackfill goes from the first tick of the range that is not excluded to the last.
func (s *step) ticksOfBackfill() (ticks []time.Time) {
	timetable, tick := timetableOf(s.before.Schedule), cmp.Or(s.before.Next, s.before.Mark)
	if timetable.kind == cron {
		tick = timetable.after(s.Now)
	}
	for tick.After(s.request.From) {
		tick = tick.Add(-timetable.period)
	}
	isExcluded := func(tick time.Time) bool {
		if s.job == nil && s.stored != nil {
			return withoutTask(s.name, s.stored.Spec).excludes(tick)
		}
		return s.job != nil && s.job.ticks == timetable && s.job.excludes(tick)
	}
	for ; !tick.After(earlier(s.request.To, s.Now)); tick = tick.Add(timetable.period) {
		if !tick.Before(s.request.From) && (len(ticks) > 0 || !isExcluded(tick)) {
			ticks = append(ticks, tick)
		}
	}
	for len(ticks) > 0 && isExcluded(ticks[len(ticks)-1]) {
		ticks = ticks[:len(ticks)-1]
	}
	return ticks
}

// takeResult gives a result to the runs that it stands for, and returns the others.
func (s *step) takeResult(r *jobstate.Result, ended []owedRun) []owedRun {
	for _, first := range ended {
		standsFor := func(run owedRun) bool {
			if r.ID != "" {
				return run.key == keyOfResult(r)
			}
			isAlike := run.Source == first.Source && run.key.request == first.key.request && run.key.variant == first.key.variant
			return isAlike && r.Triggered == (run.key.request != "") && !run.tick.Before(r.Tick) && !run.tick.After(r.LastTick)
		}
		if !first.tick.Equal(r.Tick) || !standsFor(first) {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(ended), standsFor)
		if int64(len(ended)-len(others)) != max(r.Count, 1) || !r.Final {
			continue
		}
		for _, run := range ended {
			if standsFor(run) {
				s.judgeEnd(run, r)
				s.note(deed{kind: ends, run: run, result: r, job: s.job, hasDefinition: s.hasDefinition()})
			}
		}
		return others
	}
	s.fail("P9", "%s has the result %s for %d runs of %s..%s, and those have not ended", s.name, r.Outcome, r.Count, clockText(r.Tick), clockText(r.LastTick))
	return nil
}

// hasDefinition also holds for the put of a new job whose task the leader has.
func (s *step) hasDefinition() bool {
	return s.job != nil || s.before == noEntry && s.is(jobstate.RequestPut) && s.l.known.config.storedJob(s.name, s.request.Spec) != nil
}

func (s *step) judgeEndWithNoResult(run owedRun) {
	switch {
	case run.HandedOn && s.after == noEntry:
		s.note(deed{kind: isForgottenOnItsWay, run: run})
	case s.leavesOutOfBackfill(run), s.isTakenBackByRewind(run):
		s.note(deed{kind: isWithdrawn, run: run})
	default:
		s.fail("P9", "%v was owed, and has gone with no result", run.key)
	}
}

// leavesOutOfBackfill reports whether a tick is excluded, or the backfill's status says why it was stopped.
func (s *step) leavesOutOfBackfill(run owedRun) bool {
	if run.Source != jobstate.FromBackfill || !isUnstarted(run.Owed) {
		return false
	}
	isAskedFor := s.is(jobstate.RequestCancel) || s.deletes() || s.before.Stored != s.after.Stored || s.isForOtherWork(run.Owed)
	return s.job != nil && s.job.excludes(run.tick) || isAskedFor && (s.after == noEntry || s.after.Backfill.Stopped != "")
}

// isTakenBackByRewind reports whether a tick that waits is in the future again.
func (s *step) isTakenBackByRewind(run owedRun) bool {
	return s.is(jobstate.RequestRewind) && isUnstartedTick(run.Owed) && !run.OneOff && run.tick.After(s.after.Mark)
}

// deletes reports whether an operator wants the job gone.
func (s *step) deletes() bool {
	isForgotten := s.after == noEntry && (s.is(jobstate.RequestForget) || s.is(jobstate.RequestForgetUnknown))
	return isForgotten || s.is(jobstate.RequestDelete) && (!s.request.AfterDue || s.before.Shadowed != nil)
}

// names reports whether the request has a run's ID.
func (s *step) names(run owedRun) bool { return s.request.RunID != "" && s.request.RunID == run.id() }

func (s *step) cancels(run owedRun) bool {
	return s.is(jobstate.RequestCancel) && (s.names(run) || s.request.RunID == "" && !s.request.Failed)
}

// takeRequestFor requires that a cancellation, a delete or a retry reaches each run that it is about. left may be nil.
func (s *step) takeRequestFor(run owedRun, left *owedRun) {
	if s.request == nil || !s.owns() {
		return
	}
	// A request about many jobs may not have come to this one yet.
	isSure := s.request.Kind != jobstate.RequestEach || s.after.Stored != s.before.Stored
	switch {
	case s.cancels(run) && isActive(run.Owed):
		s.note(deed{kind: isCancelled, run: run})
		if left != nil && !isKept(left.Owed) && (!isGoing(left.Owed) || !left.Cancelled) {
			s.fail("requests", "%v is cancelled, and stays", run.key)
		}
	case s.deletes() && s.before.Shadowed == nil && (isSure || left == nil || left.Deleted && !run.Deleted):
		s.note(deed{kind: isDeleted, run: run})
		if left != nil && (!isGoing(left.Owed) || !left.Deleted) {
			s.fail("requests", "%v stays, though its job is deleted", run.key)
		}
	case s.is(jobstate.RequestRetry) && s.names(run) && waitsForRetry(run.Owed):
		s.note(deed{kind: isHurried, run: run})
	case s.is(jobstate.RequestRetry) && isSure && (s.names(run) || s.request.RunID == ""):
		if left == nil || isKept(left.Owed) && !s.lacksPayloadFor(run) {
			s.fail("requests", "%v is retried, and does not wait to start", run.key)
		}
	}
}

func (s *step) judgeDiscard(run owedRun) {
	isAskedFor := s.is(jobstate.RequestCancel) && (s.names(run) || s.request.Failed && s.request.RunID == "")
	switch {
	case run.HandedOn && s.after == noEntry:
		s.note(deed{kind: isForgottenOnItsWay, run: run})
	case isAskedFor || s.deletes():
		s.note(deed{kind: isDiscarded, run: run})
	default:
		s.fail("P9", "%v was kept, and has gone though no operator has discarded it", run.key)
	}
}

func (s *step) judgeRevival(run owedRun) {
	isRetried := s.is(jobstate.RequestRetry) && (s.names(run) || s.request.RunID == "")
	if !s.mends(run) && !isRetried {
		s.fail("P1", "%v has failed for good, and starts again though no operator has retried it", run.key)
	}
	if s.mends(run) && withoutTask(s.name, s.request.Spec).excludes(run.tick) {
		s.fail("policy", "%v is out of its bounds, and a put starts it", run.key)
	}
	s.note(deed{kind: isRevived, run: run})
}

// mends reports whether the step is a put of the run's one-off, for the same time.
func (s *step) mends(run owedRun) bool {
	return s.is(jobstate.RequestPut) && run.OneOff && !isGoing(run.Owed) && s.stored != nil && s.request.Spec.Schedule == s.stored.Spec.Schedule
}

// judgeRetryOfInterrupted is for an attempt that has waited to start again, and that this leader's definition counts as failed.
func (s *step) judgeRetryOfInterrupted(run owedRun, left *owedRun) {
	if run.InterruptedAt.IsZero() || !waitsForRetry(left.Owed) {
		return
	}
	if s.mayRerun(run.Owed) || !s.job.retriesInterrupted(run.Owed) || left.From.Before(run.InterruptedAt.Add(s.job.waitBefore(run.Failures-run.Forgiven+1))) {
		s.fail("attempts", "%v was interrupted, and is to be retried at %s", run.key, clockText(left.From))
	}
	s.note(deed{kind: awaitsRetry, run: *left})
}

// judgeWork requires that a run keeps its task and its payload.
func (s *step) judgeWork(run owedRun, left *owedRun) {
	was, is := workOfRun(run.Owed, s.before), workOfRun(left.Owed, s.after)
	if was != is || s.mends(run) && s.after.Stored != s.stored {
		s.note(deed{kind: getsNewWork, run: run})
	}
	if was == is {
		s.l.reachIf(left.Work != nil && left.State == jobstate.Waiting && s.is(jobstate.RequestPut), "owed: a run keeps a payload that is replaced")
		return
	}
	takesNewWork := s.is(jobstate.RequestPut) && !run.OneOff && isUnstarted(run.Owed) && (was.Task != is.Task || run.Source == jobstate.FromBackfill)
	isRetriedByNewTask := isKept(run.Owed) && isActive(left.Owed) && was.Task != is.Task
	isOfNewJob := run.isNew && s.request == nil || s.before == noEntry
	mayChange := s.mends(run) || takesNewWork || isRetriedByNewTask || isOfNewJob
	if is != workOf(s.after.Stored) || !mayChange {
		s.fail("P9", "%v was owed as %+v, and is now %+v", run.key, was, is)
	}
}

// note keeps what the step has done to a run until the write that has the job's entry.
func (s *step) note(d deed) {
	if s.l.role != nil {
		s.l.known.deeds[s.name] = append(s.l.known.deeds[s.name], d)
	}
}

func (j *jobSpec) isAtLeastOnce() bool { return j != nil && j.Delivery == jobtype.AtLeastOnce }
