package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// skip is the first or the last tick of a stretch that was reported skipped.
type skip struct {
	*scheduler.Result
	process *process
	tick    time.Time
	// during runs from the term's beginning to when the skip was decided at the latest.
	during span
	// now is the most that the process's clock showed by then.
	now time.Time
}

// judgeSkip checks that the reason for a stretch of skipped ticks holds at both
// of its ends, under some version of the job that the process had.
func (m *model) judgeSkip(e *Event) {
	r, p := e.Result, m.process(e.Process)
	for _, tick := range []time.Time{r.Tick, later(r.Tick, r.LastTick)} {
		s := skip{Result: r, process: p, tick: tick}
		s.during = span{m.duty(p.name, r.Term).from, m.decided(e, tick)}
		if r.Term != 0 && m.leaderOf(r.Term) == nil {
			// The process crashed before a subscriber heard of the grant, so the term had only just begun.
			s.during.from = s.during.to
		}
		_, s.now = p.wall(s.during)
		versions := m.versionsDuring(p.name, r.Job, s.during)
		if !slices.ContainsFunc(versions, func(v version) bool { return m.maySkip(s, v.Job) }) {
			m.fail(Skips, s.during.to, "%s may not skip tick %s of %s as %q in term %d", p.name, clock(tick), r.Job, r.Reason, r.Term)
			return
		}
	}
}

// decided returns when a skipped tick was in the ledger, which can be long
// before the report of its stretch.
func (m *model) decided(report *Event, tick time.Time) time.Time {
	r := report.Result
	if r.Triggered || r.Term == 0 {
		return report.At
	}
	since := report.At
	for _, e := range m.entries[r.Job] {
		if e.from.After(report.At) {
			break
		}
		claimed := e.Waiting > 0 || slices.ContainsFunc(e.Running, func(c scheduler.RunStatus) bool { return c.Tick.Equal(tick) })
		if e.term == r.Term && !e.Mark.Before(tick) && !claimed {
			since = earlier(since, e.from)
		} else { // not yet, or the write was lost
			since = report.At
		}
	}
	return since
}

func (m *model) maySkip(s skip, job scheduler.Job) bool {
	// was reports whether the ledger had a state before the tick was counted.
	was := func(state func(entry) bool) bool {
		return m.anyEntry(s.Job, span{time.Time{}, s.during.to}, func(e entry) bool {
			return state(e) && (s.Triggered || e.Mark.Before(s.tick) || e.Waiting+len(e.Running) > 0)
		})
	}
	switch s.Reason {
	case "missed":
		return m.mayMiss(s, job)
	case "catch-up-window":
		return s.now.Sub(s.tick) > job.CatchUpWindow-rounding
	case "overlap":
		return m.mayOverlap(s, job)
	case "paused":
		return m.pauseEnded(s.Job, s.tick, s.during.to) || was(func(e entry) bool { return e.Paused && !s.tick.After(e.to.Add(m.maxSkew)) })
	case "disabled":
		return job.Disabled || was(func(e entry) bool { return e.Disabled })
	case "schedule-changed":
		differs := func(v version) bool { return v.Schedule.String() != job.Schedule.String() }
		return !s.tick.After(s.now) && (was(func(e entry) bool { return e.Schedule != job.Schedule.String() }) ||
			slices.ContainsFunc(m.versionsDuring(s.process.name, s.Job, s.during), differs))
	case "foreign-leader":
		// A replica cannot tell when a foreign leader stopped, if it was not watching.
		return m.foreign.meet(span{time.Time{}, s.during.from}) && !s.tick.After(s.during.from.Add(m.maxSkew))
	}
	return false
}

// pauseEnded reports whether a pause may have ended between a tick and then. No ledger need show
// such a pause, since one write can begin and end it. It ends by the clock of whoever ends it.
func (m *model) pauseEnded(job string, tick, then time.Time) bool {
	return m.wasAsked(job, Pause, span{time.Time{}, then}) && m.wasAsked(job, Resume, span{tick.Add(-m.maxSkew), then})
}

// mayMiss reports whether catch-up may leave a tick out.
func (m *model) mayMiss(s skip, job scheduler.Job) bool {
	_, attended := s.process.wall(span{s.during.from, m.lastPossibleBreak(s)})
	missed := func(tick time.Time) bool { return attended.Sub(due(job, tick)) > onTime-rounding }
	switch {
	case s.Triggered:
		return false
	case s.Term == 0 || job.CatchUp == scheduler.CatchUpNone:
		return missed(s.tick)
	case job.CatchUp == scheduler.CatchUpLatest:
		// Once a tick is missed, all that come before the newest go with it.
		return missed(s.Tick) && newerDue(job, s.tick, s.now)
	}
	return false
}

// lastPossibleBreak returns the latest time at which the process may have begun
// to attend to a job without a break.
func (m *model) lastPossibleBreak(s skip) time.Time {
	p := s.process
	breaks := slices.Clone(p.absent)
	for _, c := range p.clocks[1:] {
		breaks = append(breaks, span{c.from, c.from.Add(noticeWithin)})
	}
	for _, v := range m.versions[replicaJob{p.name, s.Job}] {
		breaks = append(breaks, span{v.from, v.from})
	}
	if s.Term != 0 {
		breaks = slices.Concat(breaks, p.failing, p.rereading())
	}
	last := s.during.from
	for _, b := range breaks {
		if b.meets(s.during) {
			last = later(last, earlier(b.to, s.during.to))
		}
	}
	return last
}

// mayOverlap reports whether a tick or a trigger may be skipped for a run of its job.
func (m *model) mayOverlap(s skip, job scheduler.Job) bool {
	if job.Overlap != scheduler.OverlapSkip && job.Overlap != scheduler.OverlapReplace {
		return false
	}
	// Of several that wait to replace a run, only the last gets to start.
	if job.Overlap == scheduler.OverlapReplace && !s.Triggered && !newerDue(job, s.tick, s.now) && !m.triggerWaited(s) {
		return false
	}
	since := span{s.tick.Add(-m.maxSkew - rounding), s.during.to}
	if s.process.going(slot{s.Job, s.Term == 0}).meet(since) {
		return true
	}
	if s.Term == 0 { // ticks that piled up: one of them starts in the same instant, unless the process dies first
		return s.process.frozen.meet(since) || m.crashed(s.process.name).Equal(s.during.to)
	}
	// Or a run was claimed together with the skip, and starts after it.
	return m.anyEntry(s.Job, since, func(e entry) bool { return e.term == s.Term && len(e.Running) > 0 })
}

func (m *model) triggerWaited(s skip) bool {
	return m.triggerMayWait(s.Job, span{s.tick.Add(-m.maxSkew), s.during.to})
}
