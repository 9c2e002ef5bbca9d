package enginesim

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file reads the pauses that a ledger has, and holds the claims against those that operators have asked for.

// pausesOf returns those that a ledger has for a job, also if they have ended.
func pausesOf(name string, entry *jobstate.JobState, wide []jobstate.WidePause) (pauses []jobstate.Pause) {
	if entry.Pause != nil {
		pauses = append(pauses, *entry.Pause)
	}
	task := workOf(entry.Stored).Task
	for _, w := range wide {
		switch ofTask, isOut := w.OfTasks[task]; {
		case w.Number <= entry.Exempt || w.Task != "" && w.Task != task || isNotification(name):
		case isOut:
			pauses = append(pauses, ofTask)
		default:
			pauses = append(pauses, w.Pause)
		}
	}
	return pauses
}

func holds(p jobstate.Pause, now time.Time) bool {
	return !p.Ended && (p.Until.IsZero() || now.Before(p.Until))
}

func covers(p jobstate.Pause, tick time.Time) bool {
	return !tick.Before(p.Since) && (p.Until.IsZero() || tick.Before(p.Until))
}

func isPausedAt(now time.Time, pauses []jobstate.Pause) bool {
	return slices.ContainsFunc(pauses, func(p jobstate.Pause) bool { return holds(p, now) })
}

func (s *step) isPaused() bool { return isPausedAt(s.Now, pausesOf(s.name, s.after, s.widePauses)) }

// pauses has those that the step has found.
func (s *step) pauses() []jobstate.Pause {
	entry := *s.before
	if s.request == nil && s.stored == nil && entry.Stored != nil { // a configured job takes a stored one's name
		if isGone(&entry) {
			entry.Pause = nil
		}
		entry.Stored = nil
	}
	return pausesOf(s.name, &entry, s.widePauses)
}

func (s *step) pausesOver(tick time.Time) []jobstate.Pause {
	return slices.DeleteFunc(s.pauses(), func(p jobstate.Pause) bool { return !covers(p, tick) })
}

func (s *step) isSkippedByPause(tick time.Time) bool {
	return slices.ContainsFunc(s.pausesOver(tick), func(p jobstate.Pause) bool { return !p.CatchUp })
}

func (s *step) mustBeSkippedByPause(tick time.Time) bool {
	over := s.pausesOver(tick)
	return len(over) > 0 && !slices.ContainsFunc(over, func(p jobstate.Pause) bool { return p.CatchUp })
}

// releaseOf returns when a pause last let go of a run, or zero. The ticks of the pause itself are as old as they are.
func (s *step) releaseOf(run owedRun) time.Time {
	released := run.Released
	for _, p := range s.pauses() {
		// A stretch that begins before the pause and reaches into it was queued in another role, so the pause has held all of it.
		isOwnTick := run.Source == jobstate.FromSchedule && !run.OneOff && covers(p, run.tick) && (run.isNew || covers(p, run.Tick))
		if !holds(p, s.Now) && run.tick.Before(p.Until) && !isOwnTick {
			released = later(released, p.Until)
		}
	}
	return released
}

// nextEndOfPause returns zero if no pause ends by itself.
func (s *step) nextEndOfPause() time.Time {
	var v leftovers
	for _, p := range pausesOf(s.name, s.after, s.widePauses) {
		if holds(p, s.Now) {
			v.wakeBy(p.Until)
		}
	}
	return v.wake
}

// askedPause is one that an operator has been granted.
type askedPause struct {
	// role is nil for a job's own, which moves with it.
	role      *role
	job, task string
	until     time.Time
	// freed names the jobs and the tasks that were resumed by themselves.
	freed map[string]bool
}

func (p *askedPause) isOver(r *role, job string, entry *jobstate.JobState) bool {
	if p.role == nil {
		return p.job == job
	}
	task := workOf(entry.Stored).Task
	return p.role == r && (p.task == "" || p.task == task) && !p.freed[job] && !p.freed[task] && !isNotification(job)
}

func (r *role) endPauses(matches func(*askedPause) bool) {
	r.promises.pauses = slices.DeleteFunc(r.promises.pauses, matches)
}

func (r *role) endOwnPause(job string) { r.endPauses(func(p *askedPause) bool { return p.job == job }) }

// takePauses follows the requests of a write that lands, in order.
func (r *role) takePauses(w *write) {
	var last string
	for _, s := range w.requests {
		letter, isFirst := s.request, s.request.ID != last
		last = letter.ID
		switch {
		case s.is(jobstate.RequestPause) && s.after.Pause != s.before.Pause:
			r.endOwnPause(s.name)
			r.promises.pauses = append(r.promises.pauses, &askedPause{job: s.name, until: letter.Pause.Until})
		case s.is(jobstate.RequestPause) && letter.Kind == jobstate.RequestPause:
			r.fail("requests", "%s is accepted, and the job has no new pause", describeRequest(*letter))
		case s.is(jobstate.RequestResume), s.is(jobstate.RequestRewind):
			r.endOwnPause(s.name)
			r.freeFromWidePauses(s.name)
		case s.is(jobstate.RequestPauseAll) && isFirst:
			r.endPauses(func(p *askedPause) bool { return p.role == r && p.task == letter.Task })
			r.promises.pauses = append(r.promises.pauses, &askedPause{role: r, task: letter.Task, until: letter.Pause.Until, freed: map[string]bool{}})
			r.reachIf(letter.Task != "", "accepted: a pause of a task")
		case s.is(jobstate.RequestResumeAll):
			r.endPauses(func(p *askedPause) bool { return p.role == r && (letter.Task == "" || p.task == letter.Task) })
			if letter.Task != "" {
				r.freeFromWidePauses(letter.Task)
			}
			if letter.Task == "" || letter.Task == workOf(s.before.Stored).Task {
				r.endOwnPause(s.name)
			}
		case s.is(jobstate.RequestPut) && (s.before.Stored == nil || isGone(s.before)) && s.after.Stored != s.before.Stored:
			r.endOwnPause(s.name)
		}
	}
	r.endPauses(func(p *askedPause) bool { return !p.until.IsZero() && !w.latestWall.Before(p.until) })
}

func (r *role) freeFromWidePauses(jobOrTask string) {
	for _, p := range r.promises.pauses {
		if p.role == r {
			p.freed[jobOrTask] = true
		}
	}
}

// judgePauses requires that a pause stays in the ledger, and that only triggers are claimed in it.
func (r *role) judgePauses(w *write, c *change) {
	if c.new.Pause == nil && (c.isDropped || c.old.Stored != nil && c.new.Stored == nil) { // the name has passed to a new job
		r.endOwnPause(c.job)
	}
	isPaused := slices.ContainsFunc(r.promises.pauses, func(p *askedPause) bool { return p.isOver(r, c.job, c.new) })
	if !isPaused || c.new == noEntry || c.new.Move.Stage != jobstate.Owned {
		return
	}
	if !isPausedAt(w.latestWall, pausesOf(c.job, c.new, w.widePauses)) {
		r.fail("requests", "the pause of %s is lost", c.job)
	}
	for _, claim := range c.claims {
		if !claim.Adopted && claim.Source != jobstate.FromTrigger {
			r.fail("requests", "%v is claimed while its job is paused", claim.key)
		}
	}
}
