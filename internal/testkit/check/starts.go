package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// judgeDelay checks that the shell wakes in time: that something held a run back for as long as it was due.
func (m *model) judgeDelay(r *run) {
	p, start, dueAt := r.process, r.going.from, due(r.job, r.Tick)
	during := m.duty(p.name, r.Term)
	during.to = earlier(during.to, start)
	for _, v := range m.versionsDuring(p.name, r.Job, during) {
		if v.Schedule.String() != r.job.Schedule.String() || v.Jitter != r.job.Jitter { // the tick was not due then
			during.from = v.to
		}
	}
	within := startWithin
	if r.job.Overlap == scheduler.OverlapSkip && p.going(r.slot()).meet(span{dueAt.Add(-m.maxSkew), start.Add(-startWithin)}) {
		within = writeWithin // a skip that is not written yet is planned anew after an operator's request
	}
	if gap := m.idle(p, r.slot(), r.Term, dueAt, during); gap.length() > within {
		m.fail(Starts, start, "%s started %s late: nothing held it back from %s to %s", p.name, r.ID, clock(gap.from), clock(gap.to))
	}
}

// claim is how a run came to be in the ledger.
type claim struct {
	// write runs from when the claim was planned at the earliest to when it was confirmed.
	write span
	// inherited says that an earlier term had claimed the tick.
	inherited bool
}

// claimOf finds a run's claim, and checks that it was acknowledged before the run began.
func (m *model) claimOf(r *run) claim {
	c := claim{write: span{r.going.from, r.going.from}}
	if r.Term == 0 {
		return c
	}
	entries := m.entries[r.Job]
	i := slices.IndexFunc(entries, func(e entry) bool { return claims(*e.JobStatus, r.Run) })
	if i < 0 || entries[i].from.After(r.going.from) {
		m.fail(P1, r.going.from, "%s started %s with no claim in the ledger", r.process.name, r.ID)
		return c
	}
	c.inherited = i > 0 && !entries[i-1].Mark.Before(r.Tick) || slices.ContainsFunc(m.unsettled, func(s span) bool { return s.has(entries[i].from) })
	acknowledged := r.process.nextAcknowledged(entries[i].from)
	if acknowledged.After(r.going.from) {
		m.fail(P1, r.going.from, "%s started %s before any write since its claim was acknowledged", r.process.name, r.ID)
		return c
	}
	// A write can take several requests, and wait for its turn behind others.
	c.write = span{entries[i].from, acknowledged}
	waits := slices.Concat(r.process.inFlight, r.process.failing, r.process.frozen)
	slices.SortFunc(waits, func(a, b span) int { return b.from.Compare(a.from) })
	for _, wait := range waits {
		if wait.has(c.write.from) {
			c.write.from = wait.from
		}
	}
	return c
}

// judgeOutage checks that the Store tells the engine of an outage: a tick that failed writes have held up
// does not start under catch-up: none. It leaves out the jobs whose ticks can wait for anything else.
func (m *model) judgeOutage(r *run) {
	canWait := m.anyVersion(r.Job, func(v version) bool {
		return v.CatchUp != scheduler.CatchUpNone || v.StartsProcess && m.Setup.MaxProcesses > 0
	})
	if r.Term == 0 || r.claim.inherited || canWait || len(m.unsettled) > 0 || m.mayHaveWaited(r.Job, span{r.Tick, r.going.from}) {
		return
	}
	p, start := r.process, r.going.from
	for _, e := range p.requests {
		failed := e.Request.writesLedger() && e.Request.Failed && e.At.Before(r.claim.write.to) && p.heldUp(e)
		if !failed || !m.duty(p.name, r.Term).has(e.At) {
			continue
		}
		if attended, _ := p.wall(span{e.At, start}); attended.Sub(due(r.job, r.Tick)) > onTime+rounding {
			m.fail(Starts, start, "%s started %s, which was missed, with catch-up: none", p.name, r.ID)
			return
		}
	}
}

// idle returns the longest part of s in which nothing kept a process from
// starting a tick that is due at the given time by its clock.
func (m *model) idle(p *process, of slot, term uint64, dueAt time.Time, s span) span {
	s.from = later(s.from, dueAt.Add(-m.maxSkew))
	if s.length() <= startWithin {
		return span{}
	}
	excuses := []spans{p.before(dueAt), p.absent, p.going(of), m.retryWaits(p, of)}
	if term != 0 {
		excuses = append(excuses, m.unsettled, m.pauses(p, of.job))
		excuses = append(excuses, p.busy()...)
	}
	var longest span
	for _, v := range m.versionsDuring(p.name, of.job, s) {
		if v.Disabled || v.EveryReplica != of.everyReplica {
			continue
		}
		own := slices.Clip(excuses)
		if v.StartsProcess {
			own = append(own, p.noProcess)
		}
		if v.StartsProcess && m.Setup.MaxProcesses > 0 { // a claim holds its place while it is written
			own = append(own, p.inFlight, p.failing)
		}
		if gap := longestGap(s.within(v.span), own...); gap.length() > longest.length() {
			longest = gap
		}
	}
	return longest
}

// pauses returns when a job was paused, as far as a leader could know. A watch
// may lag, so only its next request is sure to tell it of a resume.
func (m *model) pauses(p *process, job string) (paused spans) {
	for _, e := range m.entries[job] {
		if e.Paused {
			paused = append(paused, span{e.from, p.nextRequest(e.to)})
		}
	}
	return paused
}
