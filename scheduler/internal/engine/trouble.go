package engine

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file finds the faults that stop a job and yet give no result.

// longestRun is when a run with no limit of its own is stuck, however rare its job's ticks are.
const longestRun = 48 * time.Hour

func (e *Engine) judgeWhetherStuck(seen RunObserved) {
	r := seen.Run
	// Remote work ends as slowly as its pods do.
	if r.cancelSeen.IsZero() && seen.Cancelled && !r.Remote {
		r.cancelSeen = e.time.Monotonic
	}
	why := e.whyStuck(seen, cmp.Or(r.slot.job, r.Job))
	if why == r.stuck {
		return
	}
	r.stuck = why
	e.publishTrouble(r.slot)
	if why != "" {
		term := min(r.Term, e.config.Term) // the run's own, or 0 if there is none
		age := e.time.Monotonic.Sub(r.began).Round(time.Second)
		e.effects.Log = append(e.effects.Log, LogLine{slog.LevelWarn, "run is stuck", []slog.Attr{
			slog.String("job", r.Job.Name), slog.Uint64("term", term), slog.Time("tick", r.Tick), slog.Duration("age", age), slog.String("reason", why),
		}})
	}
}

// whyStuck returns "" for a run that is not stuck. job is its job's latest definition.
func (e *Engine) whyStuck(seen RunObserved, job *Definition) string {
	r, now := seen.Run, e.time.Monotonic
	// Work that has gone on from where an earlier leader left it is as old as its first claim.
	var earlier time.Duration
	if r.Adopted || r.Job.Resumes() {
		earlier = max(r.ClaimedAt.Sub(r.Began()), 0)
	}
	age := now.Sub(r.began) + earlier
	switch {
	case seen.Obstacle != "":
		return seen.Obstacle
	case !r.cancelSeen.IsZero() && now.Sub(r.cancelSeen) >= defaults.StopWait:
		return "it ignores its cancellation"
	case !seen.TimeoutAt.IsZero() && now.Sub(seen.TimeoutAt) >= defaults.StopWait:
		return "it ignores its timeout"
	case job.Policy().Outlasted(r.Due.Add(r.lateness-earlier), age):
		return "it has outlasted stuck-after"
	case job.After != "" && job.StuckAfter == 0 && now.Sub(r.began) >= time.Minute && e.followUpsWaiting(job.Name) >= 2:
		return "it has outlasted two further successes of " + job.After
	case job.StuckAfter == 0 && r.Job.Timeout == 0 && age >= longestRun:
		return "it has lasted two days, with no timeout or stuck-after"
	}
	return ""
}

func (e *Engine) followUpsWaiting(job string) int64 {
	if !e.hasState() || e.state.Jobs[job] == nil {
		return 0
	}
	return e.state.Jobs[job].FollowUpsWaiting()
}

// checkAfterPlan reports a schedule that failed during the job's plan, and a mark in the future.
func (e *Engine) checkAfterPlan(s *slot, mark time.Time) {
	var err error
	if s.job.guard != nil {
		err = s.job.guard.TakeError()
	}
	failedBefore := s.scheduleError != ""
	s.scheduleError = ""
	if err != nil {
		s.scheduleError = jobstate.Clip(err.Error(), jobstate.MaxErrorText)
		if s.reminder.take(e.time.Now) || !failedBefore {
			e.logJob(slog.LevelError, "the job's schedule has failed, and is asked again each second", s.name, slog.Any("err", err))
		}
	}
	e.publishTrouble(s)

	if mark.After(e.time.Wall.Add(jobstate.Tolerance)) && s.reminder.take(e.time.Now) {
		e.logJob(slog.LevelError, "the job's mark lies in the future, so it will not run until then: a clock is or was wrong, and `resume --rewind` repairs it",
			s.name, slog.Time("mark", mark))
	}
}

// publishTrouble brings the shell and the state up to date with a slot.
func (e *Engine) publishTrouble(s *slot) {
	trouble := jobtype.Trouble{Job: s.name}
	if s.job != nil {
		for _, r := range s.runs {
			trouble.StuckReason = cmp.Or(trouble.StuckReason, r.stuck)
		}
		trouble.Task, trouble.Stuck, trouble.ScheduleError = s.job.Task(), trouble.StuckReason != "", s.scheduleError
	}
	switch {
	case trouble.Stuck || trouble.ScheduleError != "":
		s.trouble = new(trouble)
	case s.trouble == nil:
		return
	default:
		s.trouble = nil
	}
	e.effects.Troubles = append(e.effects.Troubles, trouble)
	e.storeTrouble(s)
}

func (e *Engine) storeTrouble(s *slot) {
	if !e.hasState() {
		return
	}
	stored := jobstate.Trouble{Term: e.config.Term}
	if t := s.trouble; t != nil {
		stored.Stuck, stored.StuckReason, stored.ScheduleError = t.Stuck, t.StuckReason, t.ScheduleError
	}
	e.state.SetTrouble(s.name, stored)
	for _, r := range s.runs {
		if r.stuck != "" {
			e.state.NotifyOfStuck(cmp.Or(s.job, r.Job).Policy(), &r.Owed, r.stuck, e.time.Wall)
		}
	}
}
