package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// judgeSkip checks the two reasons that rest on what the engine is told: that the shell
// or the Store has had a break, and that the election has seen a foreign leader.
func (m *model) judgeSkip(e *Event) {
	r, p := e.Result, m.process(e.Process)
	// during runs from the term's beginning to when the skip was decided at the latest.
	during := span{m.duty(p.name, r.Term).from, m.decided(e)}
	if r.Term != 0 && m.leaderOf(r.Term) == nil {
		// The process crashed before a subscriber heard of the grant, so the term had only just begun.
		during.from = during.to
	}
	holds := true
	switch r.Reason {
	case "missed":
		_, attended := p.wall(span{during.from, m.lastPossibleBreak(p, r, during)})
		holds = slices.ContainsFunc(m.versionsDuring(p.name, r.Job, during), func(v version) bool {
			return attended.Sub(due(v.Job, r.Tick)) > onTime-rounding
		})
	case "foreign-leader":
		// A replica cannot tell when a foreign leader stopped, if it was not watching.
		holds = m.foreign.meet(span{time.Time{}, during.from}) && !r.LastTick.After(during.from.Add(m.maxSkew))
	}
	if !holds {
		m.fail(Skips, during.to, "%s may not skip tick %s of %s as %q in term %d", p.name, clock(r.Tick), r.Job, r.Reason, r.Term)
	}
}

// decided returns when a stretch's first tick was in the ledger, which can be long before the stretch's report.
func (m *model) decided(report *Event) time.Time {
	r, tick := report.Result, report.Result.Tick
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

// lastPossibleBreak returns the latest time at which the process may have begun
// to attend to a job without a break.
func (m *model) lastPossibleBreak(p *process, skip *scheduler.Result, during span) time.Time {
	breaks := slices.Clone(p.absent)
	for _, c := range p.clocks[1:] {
		breaks = append(breaks, span{c.from, c.from.Add(noticeWithin)})
	}
	for _, v := range m.versions[replicaJob{p.name, skip.Job}] {
		breaks = append(breaks, span{v.from, v.from})
	}
	if skip.Term != 0 {
		breaks = slices.Concat(breaks, p.failing, p.rereading())
	}
	last := during.from
	for _, b := range breaks {
		if b.meets(during) {
			last = later(last, earlier(b.to, during.to))
		}
	}
	return last
}
