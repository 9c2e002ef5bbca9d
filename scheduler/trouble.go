package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/lifecycle"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// longestRun is when a run with no limit of its own is stuck, however rare its job's ticks are.
const longestRun = 48 * time.Hour

func isTrouble(t Trouble) bool { return t.Stuck || t.ScheduleError != "" }

// Troubles returns what is wrong with the jobs that this process is scheduling, in
// order of name. Unlike [Control.Status], it covers jobs that run on every replica.
func (s *Scheduler) Troubles() []Trouble {
	troubles := s.everyReplica.appendTroubles(s.leaderOnly.appendTroubles(nil))
	for _, table := range s.furtherTables {
		troubles = table.appendTroubles(troubles)
	}
	slices.SortFunc(troubles, func(a, b Trouble) int { return cmp.Compare(a.Job, b.Job) })
	return troubles
}

// checkForStuckRuns looks at each run once a second.
func (l *termLoop) checkForStuckRuns() {
	if l.monotonic.Sub(l.checked) < clockCheck {
		return
	}
	l.checked = l.monotonic
	for _, s := range l.busy {
		for _, r := range s.runs {
			why := l.whyStuck(r, cmp.Or(s.job, r.job))
			if why == r.stuck {
				continue
			}
			r.stuck = why
			l.publishTrouble(s)
			if why != "" {
				age := l.monotonic.Sub(r.began).Round(time.Second)
				l.log.Warn("run is stuck", "job", s.name, "term", r.runner.term, "tick", r.Tick, "age", age, "reason", why)
			}
		}
	}
}

// whyStuck returns "" for a run that is not stuck. job is its job's latest definition.
func (l *termLoop) whyStuck(r *run, job *definition) string {
	// Remote work ends as slowly as its pods do.
	if r.cancelSeen.IsZero() && r.wasCancelled() && !r.Remote {
		r.cancelSeen = l.monotonic
	}
	// Work that has gone on from where an earlier leader left it is as old as its first claim.
	var earlier time.Duration
	if r.Adopted || r.job.policy().Resume {
		earlier = max(r.ClaimedAt.Sub(r.Began()), 0)
	}
	age := l.monotonic.Sub(r.began) + earlier
	obstacle := r.obstacle.Load()
	timeout := r.timeoutAt.Load()
	switch {
	case obstacle != nil && *obstacle != "":
		return *obstacle
	case !r.cancelSeen.IsZero() && l.monotonic.Sub(r.cancelSeen) >= lifecycle.StopWait:
		return "it ignores its cancellation"
	case timeout != nil && l.monotonic.Sub(*timeout) >= lifecycle.StopWait:
		return "it ignores its timeout"
	case job.policy().Outlasted(r.Due.Add(r.lateness-earlier), age):
		return "it has outlasted stuck-after"
	case job.After != "" && job.StuckAfter == 0 && l.monotonic.Sub(r.began) >= time.Minute && l.followUpsWaiting(job.Name) >= 2:
		return "it has outlasted two further successes of " + job.After
	case job.StuckAfter == 0 && r.job.Timeout == 0 && age >= longestRun:
		return "it has lasted two days, with no timeout or stuck-after"
	}
	return ""
}

func (l *termLoop) followUpsWaiting(job string) int {
	if l.state == nil || l.state.Jobs[job] == nil {
		return 0
	}
	return len(l.state.Jobs[job].FollowUps)
}

// checkAfterPlan reports a schedule that failed during the job's plan, and a mark in the future.
func (l *termLoop) checkAfterPlan(s *slot, mark time.Time) {
	mayRemind := l.monotonic.Sub(s.warned) > reminder
	failedBefore := s.scheduleError != ""
	s.scheduleError = ""
	if err := s.job.guard.takeError(); err != nil {
		s.scheduleError = jobstate.Clip(err.Error(), maxErrorText)
		if !failedBefore || mayRemind {
			s.warned = l.monotonic
			l.log.Error("the job's schedule has failed, and is asked again each second", "job", s.name, "term", l.term, "err", err)
		}
	}
	l.publishTrouble(s)

	if mark.Sub(l.now) > jobstate.Tolerance && mayRemind {
		s.warned = l.monotonic
		l.log.Error("the job's mark lies in the future, so it will not run until then: a clock is or was wrong, and `resume --rewind` repairs it",
			"job", s.name, "term", l.term, "mark", mark)
	}
}

// publishTrouble brings Troubles and the state up to date with a slot.
func (l *termLoop) publishTrouble(s *slot) {
	trouble := Trouble{Job: s.name, Role: l.reporter.role}
	if s.job != nil {
		trouble.Task = s.job.policy().Task()
		for _, r := range s.runs {
			trouble.StuckReason = cmp.Or(trouble.StuckReason, r.stuck)
		}
		trouble.Stuck = trouble.StuckReason != ""
		trouble.ScheduleError = s.scheduleError
	}
	switch {
	case isTrouble(trouble):
		s.published = new(trouble)
	case s.published == nil:
		return
	default:
		s.published = nil
	}
	l.table.setTrouble(trouble)
	l.storeTrouble(s)
}

func (l *termLoop) storeTrouble(s *slot) {
	if l.state == nil {
		return
	}
	stored := jobstate.Trouble{Term: l.term}
	if t := s.published; t != nil {
		stored.Stuck, stored.StuckReason, stored.ScheduleError = t.Stuck, t.StuckReason, t.ScheduleError
	}
	l.state.SetTrouble(s.name, stored)
}
