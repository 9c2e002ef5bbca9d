package check

import (
	"slices"
	"strings"
	"time"
)

// judgeWaits checks that no tick or trigger stays unclaimed while its leader could claim it.
func (m *model) judgeWaits(job string) {
	m.eachWait(job, func(e entry) time.Time {
		if e.Next == nil {
			return time.Time{}
		}
		return *e.Next
	}, func(p *process, term uint64, tick time.Time, s span) {
		dueAt := tick
		for _, v := range m.versionsDuring(p.name, job, s) {
			dueAt = later(dueAt, due(v.Job, tick))
		}
		if gap := m.idle(p, slot{job: job}, term, dueAt, s); gap.length() > writeWithin {
			m.fail(Starts, gap.to, "%s left tick %s of %s unclaimed from %s on, with nothing to wait for", p.name, clock(tick), job, clock(gap.from))
		}
	})
	m.eachWait(job, func(e entry) time.Time {
		if hasTickInLine := e.Next != nil && !e.Next.After(e.Mark); e.Waiting == 0 || hasTickInLine {
			return time.Time{}
		}
		return never
	}, func(p *process, term uint64, _ time.Time, s span) {
		s.from = p.nextRequest(s.from)
		if gap := m.idle(p, slot{job: job}, term, time.Time{}, s); gap.length() > writeWithin {
			m.fail(Starts, gap.to, "%s left a trigger, a retry or a rerun of %s waiting from %s on, with nothing to wait for", p.name, job, clock(gap.from))
		}
	})
}

// eachWait calls visit for each stretch of a term in which awaited gives the
// same time, other than zero, for the job's entry.
func (m *model) eachWait(job string, awaited func(entry) time.Time, visit func(p *process, term uint64, awaited time.Time, s span)) {
	entries := m.entries[job]
	for len(entries) > 0 {
		first, n := entries[0], 1
		for n < len(entries) && entries[n].term == first.term && awaited(entries[n]).Equal(awaited(first)) && entries[n].from.Equal(entries[n-1].to) {
			n++
		}
		if p := m.leaderOf(first.term); p != nil && !awaited(first).IsZero() {
			visit(p, first.term, awaited(first), span{first.from, entries[n-1].to}.within(m.duty(p.name, first.term)))
		}
		entries = entries[n:]
	}
}

// judgeFirstTicks checks that a job which is new to the ledger goes on from when
// its leader was given it, so that the ticks of a failover are accounted for.
func (m *model) judgeFirstTicks(job string) {
	first := m.entries[job][0]
	p := m.leaderOf(first.term)
	ticks, countable := series(*first.JobStatus)
	oldest := slices.IndexFunc(m.ledgers, func(l reading) bool { return termOf(l.Status) < first.term && len(l.Status.Jobs) > 0 })
	ledgerKept := oldest >= 0 && !m.unsettled.meet(span{time.Time{}, first.from})
	if p == nil || !countable || !ledgerKept || first.Disabled || first.Next == nil {
		return
	}
	versions := m.versionsDuring(p.name, job, span{time.Time{}, first.from})
	if len(versions) == 0 {
		m.fail(Starts, first.from, "job %s is in the ledger, but %s was never given it", job, p.name)
		return
	}
	v := versions[len(versions)-1]
	if v.Schedule.String() != first.Schedule {
		return
	}
	if strings.HasPrefix(first.Schedule, "@fixed-rate") { // its first tick waits for a leader
		return
	}
	// The scheduler may have been frozen before it could read the clock. A later freeze, between
	// its readings of the monotonic and the wall clock, makes the job seem that much younger.
	given := v.from
	for _, f := range p.frozen {
		if f.has(given) {
			given = f.to
		} else if f.meets(span{given, first.from}) {
			given = given.Add(f.length())
		}
	}
	// No tick is owed from before the role's first ledger.
	seen := m.ledgers[oldest].At.Add(m.maxSkew)
	// If its clock has jumped since, it may go by either setting.
	for _, c := range p.clocks {
		if c.meets(span{v.from, first.from}) {
			seen = later(seen, given.Add(c.skew))
		}
	}
	// It leaves out what a job with its schedule has handled, since that may be its old name.
	for _, other := range m.ledgerAt(first.from.Add(time.Nanosecond)).Jobs {
		if other.Unknown && other.Schedule == first.Schedule {
			seen = later(seen, other.Mark)
		}
	}
	owed, _ := ticks.Count(v.Schedule.First(seen.Add(rounding)), first.Next.Add(-rounding))
	if _, most := m.booked(*first.JobStatus); most < owed {
		m.fail(Starts, first.from, "job %s accounts for %d ticks, but %d were due since %s was given it", job, most, owed, p.name)
	}
}
