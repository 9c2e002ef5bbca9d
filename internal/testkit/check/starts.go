package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// judgeStart checks that a run began when it should have, and that it should have begun.
func (m *model) judgeStart(r *run) {
	p, start := r.process, r.going.from
	duty := m.duty(p.name, r.Term)
	during := span{duty.from, start}
	if r.job.Disabled {
		m.fail(Starts, start, "%s started %s of a disabled job", p.name, r.ID)
	}
	if r.Triggered {
		return
	}
	dueAt := due(r.job, r.Tick)
	_, now := p.wall(during)
	early := now.Before(dueAt.Add(-rounding))
	if r.claim.inherited { // it was due by the clock of an earlier leader, and under that one's jitter
		early = start.Add(m.maxSkew).Before(r.Tick)
	}
	if early {
		m.fail(Starts, start, "%s started %s before %s, when it was due", p.name, r.ID, clock(dueAt))
	}
	m.judgeDelay(r, during.within(duty))
	reruns := func(v version) bool { return v.OnInterrupt == scheduler.OnInterruptRerun }
	if r.Term != 0 && (!r.claim.inherited || !m.anyVersion(r.Job, reruns)) {
		m.judgeCatchUp(r)
	}
}

// judgeDelay checks that something held a run back for as long as it was due.
func (m *model) judgeDelay(r *run, during span) {
	p, start, dueAt := r.process, r.going.from, due(r.job, r.Tick)
	for _, v := range m.versionsDuring(p.name, r.Job, during) {
		if v.Schedule.String() != r.job.Schedule.String() || v.Jitter != r.job.Jitter { // the tick was not due then
			during.from = v.to
		}
	}
	for _, earlierRun := range p.runs[r.slot()] {
		if earlierRun.ID == r.ID && earlierRun.Term < r.Term { // a rerun waits for the run that it repeats
			during.from = later(during.from, earlierRun.going.to)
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

// judgeCatchUp checks that a tick which started was neither too old, nor one that catch-up leaves out.
func (m *model) judgeCatchUp(r *run) {
	p, start, dueAt := r.process, r.going.from, due(r.job, r.Tick)
	broken := m.lastCertainBreak(r)
	if checked, _ := p.wall(span{later(r.claim.write.from, broken), start}); checked.Sub(dueAt) > r.job.CatchUpWindow+rounding {
		m.fail(Starts, start, "%s started %s outside its catch-up-window of %v", p.name, r.ID, r.job.CatchUpWindow)
	}
	attended, _ := p.wall(span{broken, start})
	// A claim that the break held up reaches the ledger only with the next write that works.
	queued := span{r.Tick, earlier(p.nextAcknowledged(broken), start)}
	if attended.Sub(dueAt) <= onTime+rounding || m.mayHaveWaited(r.Job, queued, r.ID) || m.mayHaveLackedProcess(r, span{r.Tick, broken}) {
		return
	}
	switch {
	case r.job.CatchUp == scheduler.CatchUpNone:
		m.fail(Starts, start, "%s started %s, which was missed, with catch-up: none", p.name, r.ID)
	case r.job.CatchUp == scheduler.CatchUpLatest && newerDue(r.job, r.Tick, attended.Add(-rounding)) && !m.newerMayBeVoid(r):
		m.fail(Starts, start, "%s started %s, which was missed and is not the latest", p.name, r.ID)
	}
}

// lastCertainBreak returns the end of the last break that the leader must have
// noticed by the time that a claim was confirmed.
func (m *model) lastCertainBreak(r *run) time.Time {
	p := r.process
	last := m.duty(p.name, r.Term).from
	for _, f := range slices.Backward(p.frozen) {
		if f.has(last) { // it may have begun before the freeze, and its subscribers heard only after
			last = f.from
		}
	}
	consider := func(end time.Time) {
		if end.Before(r.claim.write.to) {
			last = later(last, end)
		}
	}
	for _, e := range p.requests {
		// The write that restores a lost ledger is not the scheduler's, which notices
		// its faults only if the budget lets it try a write of its own meanwhile.
		mayBeUnnoticed := m.Setup.WriteBudget > 0 && m.unsettled.meet(span{e.At.Add(-m.Setup.RenewDeadline), e.At})
		if e.Request.writesLedger() && e.Request.Failed && p.heldUp(e) && !mayBeUnnoticed {
			consider(e.At)
		}
	}
	for _, f := range p.frozen {
		if f.length() > noticeWithin+onTime {
			consider(f.to)
		}
	}
	for i, setting := range p.clocks[1:] {
		if setting.skew-p.clocks[i].skew > noticeWithin+onTime && setting.to.After(r.claim.write.to) {
			consider(setting.from)
		}
	}
	return last
}

// mayHaveWaited reports whether a tick may have been in a queue or a backlog during
// s, behind another run than the one with the given ID. The ledger remembers
// that for the next leader, so such a tick is neither missed nor overdue.
func (m *model) mayHaveWaited(job string, s span, ownID string) bool {
	s.from = s.from.Add(-m.maxSkew)
	queues := m.anyVersion(job, func(v version) bool {
		return v.CatchUp == scheduler.CatchUpAll || v.Overlap == scheduler.OverlapQueue || v.Overlap == scheduler.OverlapReplace
	})
	otherRun := m.anyEntry(job, s, func(e entry) bool {
		return slices.ContainsFunc(e.Running, func(c scheduler.RunStatus) bool { return c.ID != ownID })
	})
	queues = queues || m.claimsCapped
	for _, p := range m.processes {
		queues = queues || len(p.capped[slot{job: job}]) > 0
		otherRun = otherRun || slices.ContainsFunc(p.runs[slot{job: job}], func(r *run) bool { return r.ID != ownID && r.going.meets(s) })
	}
	return queues && otherRun
}

// mayHaveLackedProcess reports whether a tick may have waited for the process limit, which misses none.
func (m *model) mayHaveLackedProcess(r *run, s span) bool {
	s.from = s.from.Add(-m.maxSkew)
	for _, p := range m.processes {
		if p.noProcess.meet(s) {
			return m.anyVersion(r.Job, func(v version) bool { return v.StartsProcess })
		}
	}
	return false
}

// newerMayBeVoid reports whether the ticks after a run's may have been ones that were not to run.
func (m *model) newerMayBeVoid(r *run) bool {
	since := span{r.Tick.Add(-m.maxSkew), r.going.from}
	stopped := m.anyEntry(r.Job, since, func(e entry) bool { return e.Paused || e.Disabled })
	return stopped || m.pauseEnded(r.Job, r.Tick, r.going.from) || m.rescheduled(r)
}

// rescheduled reports whether the job ever had another schedule than the run's.
func (m *model) rescheduled(r *run) bool {
	return m.anyVersion(r.Job, func(v version) bool { return v.Schedule.String() != r.job.Schedule.String() })
}

// idle returns the longest part of s in which nothing kept a process from
// starting a tick that is due at the given time by its clock.
func (m *model) idle(p *process, of slot, term uint64, dueAt time.Time, s span) span {
	s.from = later(s.from, dueAt.Add(-m.maxSkew))
	if s.length() <= startWithin {
		return span{}
	}
	excuses := []spans{p.before(dueAt), p.absent, p.capped[of]}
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
		if v.Overlap != scheduler.OverlapAllow || v.CatchUp == scheduler.CatchUpAll || v.Schedule.IsFixedDelay() {
			own = append(own, p.going(of))
		}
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
