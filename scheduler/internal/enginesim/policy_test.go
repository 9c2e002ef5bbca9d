package enginesim

import (
	"math"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file has the manual's rules: what justifies each end and each start in a step, and what no plan may leave undone.

// The figures of docs/jobs.md and docs/tasks.md.
const (
	onTime       = time.Second
	maxRunsOfJob = 100
	maxExtraRuns = 500
	// spreadOfNotifications is the least span of the jitter of their retries.
	spreadOfNotifications = 30 * time.Second
)

func (j *jobSpec) reruns() bool {
	return (j.OnInterrupt == jobtype.OnInterruptRerun || j.OnInterrupt == jobtype.OnInterruptResume) && j.Remote == nil
}

// startsAgain says whether an interrupted attempt does. A planned handover uses up no rerun.
func (j *jobSpec) startsAgain(o *jobstate.Owed, handedOver bool) bool {
	return j.reruns() && (handedOver || o.Reruns < j.MaxReruns)
}

func (j *jobSpec) retries() int { return max(j.Retries, len(j.RetryDelays)) }

// retriesInterrupted says whether an interrupted attempt that does not start again is followed by another.
func (j *jobSpec) retriesInterrupted(o *jobstate.Owed) bool {
	return j.OnInterrupt != jobtype.OnInterruptSkip && j.Remote == nil && !j.EveryReplica && o.Failures-o.Forgiven < j.retries()
}

// waitBefore is for the n'th retry, counted from 1, and has no jitter.
func (j *jobSpec) waitBefore(n int) time.Duration {
	if len(j.RetryDelays) > 0 {
		return j.RetryDelays[n-1]
	}
	return min(j.RetryBackoff<<(n-1), j.RetryBackoffMax)
}

// due is the tick with its jitter. A one-off for a time that had passed is due at its put.
func (s *step) due(run owedRun) time.Time {
	tick := run.tick
	due, span := tick, s.job.Jitter
	if span > 0 {
		if next := later(s.job.ticks.after(tick), s.job.ticks.once); next.After(tick) { // a one-off may have been put again
			span = min(span, next.Sub(tick))
		}
		due = tick.Add(jitterOf(s.name, tick, span))
	}
	if run.OneOff && s.job.ticks.kind == oneOff {
		return later(due, s.stored.PutAt)
	}
	return due
}

// dueOfNext is for a tick that is not in the queue yet.
func (s *step) dueOfNext(tick time.Time) time.Time {
	return s.due(owedRun{Owed: &jobstate.Owed{OneOff: true}, tick: tick})
}

// hasEarlierJitter reports whether several ticks of an earlier schedule wait. Their jitter can reach
// past each other, and catch-up then decides on them together.
func (s *step) hasEarlierJitter() bool {
	return s.job != nil && s.job.Jitter > 0 && slices.ContainsFunc(s.runs, func(run owedRun) bool {
		return run.Stretch != nil && run.Stretch.Schedule != s.job.ticks.text || run.isNew && s.before.Schedule != s.job.ticks.text
	})
}

// dueOf is when a run that waits may start.
func (s *step) dueOf(run owedRun) time.Time {
	switch {
	case waitsForRetry(run.Owed):
		return run.From
	case isUnstartedTick(run.Owed):
		return s.due(run)
	}
	return time.Time{}
}

func (s *step) window() time.Duration { return max(s.job.CatchUpWindow, onTime) }

// age counts from when a run was due, or from when a pause let go of it.
func (s *step) age(run owedRun) time.Duration {
	since := later(later(run.tick, run.From), s.releaseOf(run))
	if run.Source == jobstate.FromSchedule {
		since = later(since, s.due(run))
	}
	return s.Now.Sub(since)
}

func (s *step) hasWindow(run owedRun) bool {
	isLeaving := s.Placement.Belongs != "" && run.Source == jobstate.FromSchedule
	return isUnstarted(run.Owed) && (run.Source == jobstate.FromSchedule || run.Source == jobstate.FromUpstream) && !s.isPaused() && !isLeaving
}

// hasWaitedUnread reports whether a tick fell due in a backlog of resting jobs. A new schedule's ticks have not.
func (s *step) hasWaitedUnread(tick time.Time) bool {
	return !tick.After(s.before.QueuedUntil) && s.before.Schedule == s.after.Schedule
}

// isMissed reports whether catch-up decides on a tick.
func (s *step) isMissed(run owedRun) bool {
	if !isUnstartedTick(run.Owed) || run.isNew && s.hasWaitedUnread(run.tick) {
		return false
	}
	if run.isNew && len(s.pausesOver(run.tick)) > 0 {
		return !run.OneOff
	}
	attended := s.AttendedSince
	if s.stored == nil {
		attended = later(attended, s.DefinedSince)
	}
	return run.Standing == jobstate.Missed || run.Standing == jobstate.Fresh && earlier(attended, s.Now).Sub(s.due(run)) > onTime
}

// isLeftOutByCatchUp takes the runs among which a newer tick makes up for a missed one.
func (s *step) isLeftOutByCatchUp(run owedRun, others []owedRun) bool {
	if !s.isMissed(run) {
		return false
	}
	s.l.reach(reachedCatchUps[s.job.CatchUp])
	return s.job.CatchUp == jobtype.CatchUpNone || s.job.EveryReplica || s.job.CatchUp == jobtype.CatchUpLatest && hasNewerTick(run, others)
}

func hasNewerTick(run owedRun, others []owedRun) bool {
	return !run.OneOff && slices.ContainsFunc(others, func(other owedRun) bool { return isActiveTick(other.Owed) && other.tick.After(run.tick) })
}

// queued returns the runs that were in the queue during the step.
func (s *step) queued() []owedRun {
	return slices.DeleteFunc(slices.Clone(s.runs), func(run owedRun) bool {
		return run.isNew && slices.ContainsFunc(reasonsBeforeTheQueue, func(reason string) bool { return s.skips(run.tick, reason) })
	})
}

func (s *step) isForOtherWork(o *jobstate.Owed) bool {
	return !isNotification(s.name) && workOfRun(o, s.before).Task != workOf(s.stored).Task
}

// isSetAside reports whether a run waits for its stored job to get its name back.
func (s *step) isSetAside(o *jobstate.Owed) bool {
	return s.after.Shadowed != nil && o.Work != nil && o.Work.Task == s.after.Shadowed.Spec.Task
}

func (s *step) isHeld(o *jobstate.Owed) bool {
	return s.after.Disabled || s.isPaused() && o.Source != jobstate.FromTrigger || s.isSetAside(o)
}

func (s *step) isBetweenAttempts(o *jobstate.Owed) bool {
	return o.State == jobstate.Waiting && hasBegun(o) && o.Source != jobstate.FromBackfill && !s.isHeld(o)
}

// busy counts the runs that the overlap policy sees once the step is done.
func (s *step) busy() int {
	n := s.going()
	for i := range s.after.Owed {
		if s.isBetweenAttempts(&s.after.Owed[i]) {
			n++
		}
	}
	return n
}

func (s *step) going() int { return s.Runs + len(s.decision.Starts) }

// onlyBackfillRuns reports whether the job's one run is a backfill's, for which nothing is skipped or replaced.
func (s *step) onlyBackfillRuns() bool {
	return s.busy() == 1 && hasItem(s.after, func(o *jobstate.Owed) bool { return o.Source == jobstate.FromBackfill && isGoing(o) })
}

// inBacklog reports whether ticks run one at a time, whatever the overlap policy.
func (s *step) inBacklog() bool {
	return s.job.CatchUp == jobtype.CatchUpAll && slices.ContainsFunc(s.runs, func(run owedRun) bool {
		isOfBacklog := isActiveTick(run.Owed) && run.Standing == jobstate.Backlog || s.isMissed(run) && s.Placement.Belongs == ""
		left := findRun(s.left, run.key)
		return isOfBacklog && left != nil && isActive(left.Owed)
	})
}

// waitForLateRun is how long a tick waits for a run that began late. That is up to a second, unless a backfill has delayed it.
func (s *step) waitForLateRun() time.Duration {
	lateness := s.Lateness
	if n := len(s.decision.Starts); n > 0 {
		lateness = s.Now.Sub(s.decision.Starts[n-1].Due)
	}
	switch {
	case s.going() == 0 || lateness < 0:
		return 0
	case s.isDelayed():
		return lateness
	}
	return min(lateness, onTime)
}

func (s *step) isDelayed() bool {
	return slices.ContainsFunc(s.runs, func(run owedRun) bool {
		return run.Standing == jobstate.Delayed && (findRun(s.left, run.key) != nil || s.skips(run.tick, "overlap"))
	})
}

// judgeEnd requires a reason in the manual for a result that had no attempt.
func (s *step) judgeEnd(run owedRun, r *jobstate.Result) {
	s.l.reachIf(r.Reason != "", reachedSkips[r.Reason])
	var isJustified bool
	switch r.Outcome {
	case jobtype.Skipped:
		isJustified = isUnstarted(run.Owed) && s.maySkip(run, r.Reason) || r.Reason == "schedule-changed" && s.isForOtherWork(run.Owed)
		isJustified = isJustified || r.Reason == "may-have-run" && s.isInDoubt(run)
	case jobtype.Cancelled:
		isJustified = run.Cancelled || run.Deleted || s.cancels(run) || s.deletes() || s.isReplacedBetweenAttempts(run)
	case jobtype.Interrupted, jobtype.Failed, jobtype.TimedOut:
		isJustified = s.request == nil && s.getsNoFurtherAttempt(run.Owed)
	case jobtype.Succeeded:
	}
	if !isJustified && r.Reason != "" && s.hasEarlierJitter() {
		plain, job := *s, *s.job
		plain.job, job.Jitter = &job, 0
		isJustified = plain.maySkip(run, r.Reason)
	}
	if !isJustified {
		s.fail("policy", "%v ends as %q, %s, and no rule says so", run.key, r.Reason, r.Outcome)
	}
}

func (s *step) maySkip(run owedRun, reason string) bool {
	isNewTick := run.isNew && run.Source == jobstate.FromSchedule
	job := s.job
	if job == nil && s.stored != nil {
		job = withoutTask(s.name, s.stored.Spec)
	}
	switch reason {
	case "calendar":
		recorded := s.before.Excluded // these stay excluded, whatever has been edited since
		wasExcluded := recorded != nil && recorded.From.Equal(s.before.Next) && (recorded.Until.IsZero() || run.tick.Before(recorded.Until))
		return isNewTick && (wasExcluded || job != nil && job.excludes(run.tick))
	case "paused":
		return isNewTick && !run.OneOff && !job.isAtLeastOnce() && s.isSkippedByPause(run.tick)
	case "disabled":
		return isNewTick && s.wasDisabledAt(run.tick) && !run.OneOff || run.Source != jobstate.FromSchedule && s.after.Disabled
	case "foreign-leader":
		return isNewTick && s.stored == nil && !run.tick.After(s.ForeignUntil)
	case "renamed":
		return isNewTick && !s.before.UnknownSince.IsZero() && !run.tick.After(s.l.known.departed[s.before.Schedule])
	case "may-have-run":
		return s.request != nil && run.OneOff && s.request.Promised && !run.tick.After(s.l.state().Horizon)
	case "schedule-changed":
		return run.Source == jobstate.FromUpstream && !s.owns() && !run.HandedOn
	case "catch-up-window":
		return s.request == nil && s.hasWindow(run) && s.age(run) > s.window()
	case "missed":
		return s.request == nil && s.isLeftOutByCatchUp(run, s.queued())
	case "overlap":
		return s.job != nil && s.isLeftOutByOverlap(run)
	}
	return false
}

// wasDisabledAt also holds for a stored job that a request settles before any plan has told its entry.
func (s *step) wasDisabledAt(tick time.Time) bool {
	return s.before.Disabled && !s.isAfterEnabling(tick) || s.request != nil && s.job != nil && s.job.Disabled
}

// isAfterEnabling reports whether a tick of a resting job is owed, since its task was enabled before the job was fetched.
func (s *step) isAfterEnabling(tick time.Time) bool {
	return !s.EnabledAt.IsZero() && s.job != nil && !s.job.Disabled && tick.After(s.EnabledAt)
}

func (s *step) isLeftOutByOverlap(run owedRun) bool {
	skips := s.job.Overlap == jobtype.OverlapSkip
	switch {
	case run.Source == jobstate.FromTrigger && run.isNew:
		isBehindTrigger := hasItem(s.before, func(o *jobstate.Owed) bool { return o.Source == jobstate.FromTrigger && o.State == jobstate.Waiting })
		return skips && !s.request.Queue && !s.request.Promised && (isBehindTrigger || s.busy() > 0 && !s.onlyBackfillRuns())
	case s.request != nil || s.onlyBackfillRuns():
		return false
	case run.Source == jobstate.FromTrigger:
		return skips && s.busy() > 0
	case run.Source != jobstate.FromSchedule || s.inBacklog() || s.isHeld(run.Owed):
		return false
	case skips:
		return s.busy() > 0 && s.Now.Sub(s.due(run)) >= s.waitForLateRun()
	}
	wasBusy := s.busy() > 0 || hasItem(s.before, s.isBetweenAttempts)
	return s.job.Overlap == jobtype.OverlapReplace && wasBusy && hasNewerTick(run, s.queued())
}

func (s *step) isReplacedBetweenAttempts(run owedRun) bool {
	isReplaced := s.request == nil && s.job.Overlap == jobtype.OverlapReplace && s.isBetweenAttempts(run.Owed) && slices.ContainsFunc(s.runs, s.mayReplace)
	s.l.reachIf(isReplaced, "outcome: a run is replaced between its attempts")
	return isReplaced
}

func (s *step) mayReplace(run owedRun) bool {
	isTick := run.Source == jobstate.FromSchedule && s.Placement.Belongs == "" && !s.due(run).After(s.Now)
	return isUnstarted(run.Owed) && !s.isHeld(run.Owed) && (isTick || run.Source == jobstate.FromTrigger)
}

// getsNoFurtherAttempt is for a run that has begun.
func (s *step) getsNoFurtherAttempt(o *jobstate.Owed) bool {
	switch {
	case o.State == jobstate.Detached:
		return s.job.Remote == nil || s.isForOtherWork(o) && o.Place == ""
	case !hasBegun(o) || o.State != jobstate.Waiting || s.isSetAside(o):
		return false
	case s.isForOtherWork(o):
		return true
	case waitsForRetry(o):
		return o.Failures-o.Forgiven > s.job.retries()
	}
	return !o.InterruptedAt.IsZero() && !s.mayRerun(o) && !s.job.retriesInterrupted(o)
}

// mayRerun is for an interrupted attempt.
func (s *step) mayRerun(o *jobstate.Owed) bool {
	since := later(o.ClaimedAt, s.releaseOf(owedRun{Owed: o, tick: o.Tick}))
	if o.HandedOver || s.job.OnInterrupt == jobtype.OnInterruptResume {
		since = later(since, o.InterruptedAt)
	}
	isHeldByPause := s.isPaused() && o.Source != jobstate.FromTrigger
	return s.job.startsAgain(o, o.HandedOver) && (isHeldByPause || s.Now.Sub(since) <= s.window())
}

// judgeStarts goes through them in order, with the room that the earlier ones have left.
func (s *step) judgeStarts() {
	room := s.Situation
	for i := range s.decision.Starts {
		start := &s.decision.Starts[i]
		run := findRun(s.runs, keyOf(s.name, &start.Owed))
		if run == nil || start.Adopted != (run.State == jobstate.Detached) {
			s.fail("policy", "%s starts, and has not been waiting", start.RunID(s.name))
		}
		if why := s.whyNoStart(*run, start, &room); why != "" && !start.Adopted {
			s.fail("policy", "%v starts, though %s", run.key, why)
		}
		if room.Runs > 0 {
			room.ExtraRoom--
		}
		room.Runs++
		room.ProcessRoom--
		room.GroupRoom--
		room.TaskRoom--
		s.noteStart(*run, start)
	}
}

// whyNoStart returns "" if the run may start.
func (s *step) whyNoStart(run owedRun, start *jobstate.Start, room *jobstate.Situation) string {
	isFirstStart := isUnstarted(run.Owed)
	others := room.Runs
	if !hasBegun(run.Owed) {
		others += s.busy() - s.going()
	}
	isOvertaken := func(other owedRun) bool {
		return isUnstarted(other.Owed) && other.Source == run.Source && other.tick.Before(run.tick) && !s.isSetAside(other.Owed) && !other.OneOff
	}
	switch {
	case run.State != jobstate.Waiting || run.Cancelled || run.Deleted || s.isForOtherWork(run.Owed) && !run.isNew:
		return "it is not the job's to run"
	case s.isHeld(run.Owed):
		return "its job is paused or disabled"
	case s.dueOf(run).After(s.Now) || isUnstartedTick(run.Owed) && run.From.IsZero() && !start.Due.Equal(s.due(run)):
		return "it is due at " + clockText(s.dueOf(run))
	case !s.overlapAllows(others, room) || others > 0 && run.Source == jobstate.FromSchedule && s.inBacklog() && isFirstStart:
		return "the job has other runs"
	case s.job.Group != "" && room.GroupRoom <= 0 || s.job.task != "" && room.TaskRoom <= 0 || room.ProcessRoom <= 0:
		return "it has no room"
	case s.getsNoFurtherAttempt(run.Owed) || !run.InterruptedAt.IsZero() && !s.mayRerun(run.Owed) && start.Failures == run.Failures:
		return "it has no attempt left"
	case !isFirstStart:
		return ""
	case s.hasWindow(run) && s.age(run) > max(s.job.CatchUpWindow, onTime+max(s.Lateness, 0)):
		return "it is outside the catch-up window"
	case s.isLeftOutByCatchUp(run, s.left):
		return "it was missed"
	case run.Source == jobstate.FromBackfill && s.job.excludes(run.tick):
		return "it is excluded"
	case run.Source != jobstate.FromTrigger && run.Source != jobstate.FromUpstream && slices.ContainsFunc(s.left, isOvertaken):
		return "an older one waits"
	}
	return ""
}

func (s *step) overlapAllows(others int, room *jobstate.Situation) bool {
	return others == 0 || s.job.Overlap == jobtype.OverlapAllow && others < maxRunsOfJob && (room.Runs == 0 || room.ExtraRoom > 0)
}

// judgeNewTicks requires that a tick joins the queue only if it is meant to run.
func (s *step) judgeNewTicks() {
	for _, run := range s.runs {
		if left := findRun(s.left, run.key); !run.isNew || run.Source != jobstate.FromSchedule || left == nil || isKept(left.Owed) || left.Standing == jobstate.Insisted {
			continue
		}
		isForeign := s.stored == nil && !run.tick.After(s.ForeignUntil)
		isPaused := !run.OneOff && !s.job.isAtLeastOnce() && s.mustBeSkippedByPause(run.tick)
		isExcluded := s.job.excludes(run.tick)
		if s.isSetAside(findRun(s.left, run.key).Owed) { // the tick is the stored job's, whose name this one has taken
			isExcluded = withoutTask(s.name, s.after.Shadowed.Spec).excludes(run.tick)
		}
		if isForeign || isPaused || isExcluded || run.tick.After(s.Now) || s.before.Disabled && !s.isAfterEnabling(run.tick) && !run.OneOff {
			s.fail("policy", "%v joins the queue, and is not meant to run", run.key)
		}
	}
}

// leftovers is what a plan leaves for later.
type leftovers struct {
	// couldStart is a run that needs nothing but a plan, or nil.
	couldStart *owedRun
	replaces   bool
	waitsFor   []jobstate.Room
	// wake is the latest time for the next plan, or zero.
	wake time.Time
}

func (v *leftovers) wakeBy(t time.Time) {
	if !t.IsZero() && (v.wake.IsZero() || t.Before(v.wake)) {
		v.wake = t
	}
}

// whatIsLeft looks at each run that waits after the step.
func (s *step) whatIsLeft() (v leftovers) {
	room := s.Situation
	starts := len(s.decision.Starts)
	room.Runs, room.GroupRoom, room.TaskRoom = s.going(), room.GroupRoom-starts, room.TaskRoom-starts
	room.ExtraRoom -= min(starts, max(room.Runs-1, 0))
	if room.ProcessRoom != math.MaxInt {
		room.ProcessRoom -= starts
	}
	busy, inBacklog := s.busy(), s.inBacklog()
	v.wakeBy(s.nextEndOfPause())
	isAhead := map[jobstate.Source]bool{}
	for i, run := range s.left {
		isFirstStart := isUnstarted(run.Owed)
		isLeftToNextRole := s.Placement.Belongs != "" && (run.Stretch != nil || isFirstStart && run.Source != jobstate.FromTrigger && run.Source != jobstate.FromUpstream)
		if run.State != jobstate.Waiting || s.isHeld(run.Owed) || isLeftToNextRole || isFirstStart && isAhead[run.Source] {
			continue
		}
		isAhead[run.Source] = isAhead[run.Source] || isFirstStart
		others := busy
		if hasBegun(run.Owed) {
			others = room.Runs
		}
		switch {
		case s.dueOf(run).After(s.Now):
			v.wakeBy(s.dueOf(run))
		case others > 0 && inBacklog && (!isFirstStart || run.Source == jobstate.FromSchedule):
		case !s.overlapAllows(others, &room):
			s.waitForRuns(run, &v, room.ExtraRoom)
		case isFirstStart && run.Source == jobstate.FromBackfill && s.backfillWaits(), s.waitsForItsChain():
		case s.job.Group != "" && room.GroupRoom <= 0:
			v.waitsFor = append(v.waitsFor, jobstate.RoomInGroup)
		case s.job.task != "" && room.TaskRoom <= 0:
			v.waitsFor = append(v.waitsFor, jobstate.RoomInTask)
		case room.ProcessRoom <= 0:
			v.waitsFor = append(v.waitsFor, jobstate.RoomForProcess)
		case others > 0 && run.Standing == jobstate.Backlog && s.hasEarlierJitter():
		default:
			v.couldStart = &s.left[i]
		}
	}
	return v
}

// waitForRuns is for a run that cannot start beside the job's others.
func (s *step) waitForRuns(run owedRun, v *leftovers, extraRoom int) {
	if s.job.Overlap == jobtype.OverlapAllow && extraRoom <= 0 {
		v.waitsFor = append(v.waitsFor, jobstate.RoomForExtraRun)
	}
	s.l.reachIf(isUnstartedTick(run.Owed), reachedOverlaps[s.job.Overlap])
	s.l.reachIf(s.going() == maxRunsOfJob, "wait: at the cap on a job's runs")
	s.l.reachIf(run.Standing == jobstate.Delayed, "wait: behind a backfill")
	if !s.mayReplace(run) || s.onlyBackfillRuns() {
		return
	}
	patience := s.Now
	if run.Source == jobstate.FromSchedule && (s.job.Overlap == jobtype.OverlapSkip || s.isDelayed()) {
		patience = s.due(run).Add(s.waitForLateRun())
	}
	switch {
	case s.job.Overlap != jobtype.OverlapSkip && s.job.Overlap != jobtype.OverlapReplace:
	case s.job.Overlap == jobtype.OverlapReplace && !patience.After(s.Now):
		v.replaces = true
	default:
		v.wakeBy(patience)
	}
}

// backfillWaits reports whether it has a run, has followers that are behind, or gives way to one live tick.
func (s *step) backfillWaits() bool {
	b, next := s.after.Backfill, s.after.Next
	hasRun := hasItem(s.after, func(o *jobstate.Owed) bool { return o.Request == b.Request && !o.Counted && !isUnstarted(o) })
	mayGiveWay := s.job.Overlap != jobtype.OverlapAllow && !next.IsZero() && !s.job.excludes(next) && b.GaveWayTo.Equal(next)
	return hasRun || s.l.hasFollowers(s.name) || mayGiveWay || s.decision.WaitsFor != jobstate.NoRoomNeeded
}

// waitsForItsChain reports whether the job has moved here, and one that comes after it may still be on its way.
// The store is asked too, since a later plan of the same turn can take that job's link away.
func (s *step) waitsForItsChain() bool {
	if !s.after.Move.LastTakenOver {
		return false
	}
	for _, e := range s.l.role.store.entries {
		if e.job != nil && e.job.After == s.name && e.job.Move.Stage == jobstate.Arriving {
			return true
		}
	}
	return s.l.hasFollowers(s.name)
}

// judgeWhatIsLeft follows a whole plan, and returns the latest time for the next.
func (s *step) judgeWhatIsLeft() (wake time.Time) {
	for _, run := range s.left {
		if why := s.whyNoWait(run); why != "" {
			s.fail("policy", "%v still waits, though %s", run.key, why)
		}
	}
	v := s.whatIsLeft()
	s.waitForNextTick(&v)
	s.l.reachIf(s.decision.WaitsFor != jobstate.NoRoomNeeded, reachedWaits[s.decision.WaitsFor])
	switch waitsFor := s.decision.WaitsFor; {
	case v.couldStart != nil:
		s.fail("policy", "%v could start, and does not", v.couldStart.key)
	case v.replaces != s.decision.CancelRuns:
		s.fail("policy", "that %s replaces its runs is %t, and should not be", s.name, s.decision.CancelRuns)
	case len(v.waitsFor) > 0 && !slices.Contains(v.waitsFor, waitsFor):
		s.fail("policy", "%s waits for room %d, and not for one of %d", s.name, waitsFor, v.waitsFor)
	case !v.wake.IsZero() && !v.wake.After(s.Now):
		s.fail("policy", "%s has had something to do since %s, and leaves it", s.name, clockText(v.wake))
	}
	if allowed := s.job.firstAllowed(s.after.Next); !s.after.NextAllowed().Equal(allowed) {
		s.fail("policy", "%s tells readers that its next run is at %s, and not at %s", s.name, clockText(s.after.NextAllowed()), clockText(allowed))
	}
	return v.wake
}

// whyNoWait returns "" if a run may stay as it is.
func (s *step) whyNoWait(run owedRun) string {
	switch {
	case run.State == jobstate.Detached:
		return "its remote work goes on"
	case run.State != jobstate.Waiting || s.isSetAside(run.Owed):
	case run.Cancelled || run.Deleted:
		return "it is cancelled"
	case s.getsNoFurtherAttempt(run.Owed):
		return "it has no attempt left"
	case s.hasWindow(run) && s.age(run) > max(s.job.CatchUpWindow, onTime+max(s.Lateness, 0)):
		return "it is outside the catch-up window"
	case !isUnstartedTick(run.Owed) || s.Placement.Belongs != "":
	case s.isLeftOutByCatchUp(*findRun(s.runs, run.key), s.left):
		return "it was missed"
	case run.Standing == jobstate.Fresh || run.Standing == jobstate.Missed:
		return "the next leader would take it for missed"
	case (run.Standing == jobstate.Backlog) != s.inBacklog() && !s.hasEarlierJitter():
		return "it is wrong about being in a backlog"
	}
	return ""
}

// waitForNextTick is for the first tick that is not in the queue.
func (s *step) waitForNextTick(v *leftovers) {
	job, next := s.job, s.after.Next
	waitsForResume := s.isPaused() && (!job.isAtLeastOnce() || job.task != "" && job.ticks.kind == oneOff)
	switch {
	case next.IsZero() || waitsForResume || s.after.Disabled || s.Placement.Belongs != "":
	case job.ticks.kind != oneOff && s.Now.Before(job.NotBefore):
		v.wakeBy(job.NotBefore)
	case job.ticks.kind != oneOff && job.hasEndedBy(next):
	case s.waitsOutsideQueue():
		s.l.reach("wait: with no change to the entry")
		v.waitsFor = append(v.waitsFor, jobstate.RoomInTask, jobstate.RoomForProcess)
		if after := job.ticks.after(next); !after.IsZero() {
			v.wakeBy(s.dueOfNext(after))
		}
	default:
		v.wakeBy(s.dueOfNext(next))
	}
}

// waitsOutsideQueue reports whether a stored job's due tick lacks room, and a later leader would run it even if it were missed.
func (s *step) waitsOutsideQueue() bool {
	job, next := s.job, s.after.Next
	isDue := !next.IsZero() && !s.dueOfNext(next).After(s.Now)
	lacksRoom := job.task != "" && job.Group == "" && (s.TaskRoom <= 0 || s.ProcessRoom <= 0)
	wouldRun := job.CatchUp == jobtype.CatchUpAll || job.CatchUp == jobtype.CatchUpLatest && (job.ticks.kind == oneOff || job.Overlap == jobtype.OverlapSkip)
	return isDue && lacksRoom && wouldRun && !hasItem(s.after, isActive) && s.decision.WaitsFor != jobstate.NoRoomNeeded
}

func (s *step) noteStart(run owedRun, start *jobstate.Start) {
	l := s.l
	l.reachIf(s.job.Jitter > 0, "start: with jitter")
	l.reachIf(s.job.ticks.kind == fixedDelay, "start: of a fixed delay")
	l.reachIf(s.job.EveryReplica, "start: on every replica")
	l.reachIf(s.stored != nil && s.job.ticks.kind != oneOff, "start: of a stored job")
	l.reachIf(run.OneOff && !isNotification(s.name), "start: of a one-off")
	l.reachIf(run.Source == jobstate.FromTrigger, "start: of a trigger")
	l.reachIf(run.Source == jobstate.FromUpstream, "start: of a follow-up")
	l.reachIf(run.Source == jobstate.FromBackfill && s.after.Backfill.Done > 0, "start: of a backfill's second tick")
	l.reachIf(start.Adopted, "start: adopts remote work")
	l.reachIf(!s.job.NotBefore.IsZero(), "start: within bounds")
	l.reachIf(!start.Released.IsZero(), "owed: a run starts that a pause has held")
	l.reachIf(isGone(s.before) && s.stored != nil && !isNotification(s.name), "owed: a run starts after a delete that lets it")
}
