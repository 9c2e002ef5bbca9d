package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// The default rule for a stuck run.
const (
	stuckAfter      = time.Minute
	stuckAfterTicks = 2
	// A run that goes on for this long after its cancellation ignores it.
	ignoredAfter = 5 * time.Second
)

// tooLong returns the earliest and the latest time from which a run that began at
// a time has lasted too long. Both are never if no further ticks come.
func tooLong(job scheduler.Job, began time.Time) (earliest, latest time.Time) {
	if job.StuckAfter > 0 {
		return began.Add(job.StuckAfter), began.Add(job.StuckAfter)
	}
	earliest, ticks := began.Add(stuckAfter), began
	for range stuckAfterTicks {
		ticks = job.Schedule.Next(ticks)
		if ticks.IsZero() {
			return never, never
		}
	}
	// The further ticks of a run that began late may lie before its start.
	return earliest, later(earliest, ticks.Add(job.Jitter))
}

// mayBeStuck reports whether a run that began at a time has lasted too long by
// now, under any version of its job.
func (m *model) mayBeStuck(job string, began, now time.Time) bool {
	return m.anyVersion(job, func(v version) bool {
		earliest, _ := tooLong(v.Job, began)
		return !earliest.After(now.Add(2*m.maxSkew + rounding))
	})
}

// mayIgnoreCancellation reports whether r had gone on for longer
// after its cancellation, by then, than one that heeds it does.
func (m *model) mayIgnoreCancellation(r *run, then time.Time) bool {
	lasted := span{r.started, earlier(r.ended, then)}
	return lasted.to.Sub(r.cancelled) > m.Heed || r.process.frozen.meet(lasted)
}

// stuckSince returns from when a run that is still going now is certainly stuck, or never.
func (m *model) stuckSince(r *run, now time.Time) time.Time {
	versions := m.versionsDuring(r.process.name, r.Job, span{r.going.from, now})
	going := r.started.Before(now) && r.going.to.After(now)
	unchanged := len(versions) == 1 && versions[0].has(now) && versions[0].StuckAfter == r.job.StuckAfter
	if !going || !unchanged {
		return never
	}
	_, since := tooLong(r.job, r.going.from.Add(m.maxSkew)) // the further ticks are by the process's clock
	if !since.Equal(never) {
		since = since.Add(m.maxSkew)
	}
	if r.job.StuckAfter == 0 && !r.cancelled.Equal(never) {
		since = earlier(since, r.cancelled.Add(ignoredAfter))
	}
	return since
}

// judgeStuck checks what a reader of the ledger was told of a job.
func (m *model) judgeStuck(e entry) {
	if m.unsettled.has(e.from) { // a restored ledger says what was true at its backup
		return
	}
	claimed := func(c scheduler.RunStatus) bool { return m.claimMayBeStuck(e, c) }
	if e.Stuck && !slices.ContainsFunc(e.Running, claimed) && !m.leftoverMayBeStuck(e) {
		m.fail(Health, e.from, "job %s is called stuck, but no run of it is", e.Name)
	}
	p := m.leaderOf(e.term)
	if e.Stuck || p == nil || len(e.Running) == 0 {
		return
	}
	for _, r := range p.runs[slot{job: e.Name}] {
		if r.Term != e.term || !claims(*e.JobStatus, r.Run) {
			continue
		}
		stuck := span{m.stuckSince(r, e.from), e.from}.within(m.duty(p.name, e.term))
		if stuck.length() > 0 && longestGap(stuck, append(p.busy(), m.unsettled)...).length() > writeWithin {
			m.fail(Health, e.from, "job %s is not called stuck, but %s has been since %s", e.Name, r.ID, clock(stuck.from))
		}
	}
}

func (m *model) claimMayBeStuck(e entry, c scheduler.RunStatus) bool {
	p := m.leaderOf(c.Term)
	return m.mayBeStuck(e.Name, c.Started, e.from) || p != nil && slices.ContainsFunc(p.runs[slot{job: e.Name}], func(r *run) bool {
		return r.ID == c.ID && m.mayIgnoreCancellation(r, e.from)
	})
}

// leftoverMayBeStuck reports whether the leader may know of a stuck run from an
// earlier term of its own. That has no claim, but still holds up the job.
func (m *model) leftoverMayBeStuck(e entry) bool {
	p := m.leaderOf(e.term)
	if p == nil { // it crashed before any subscriber heard of the grant
		return true
	}
	duty := m.duty(p.name, e.term)
	return slices.ContainsFunc(p.runs[slot{job: e.Name}], func(r *run) bool {
		over := span{earlier(r.going.to, e.from), e.from}.within(duty)
		if r.Term >= e.term || r.going.to.Before(duty.from) || longestGap(over, append(p.busy(), m.unsettled)...).length() > writeWithin {
			return false
		}
		return m.mayIgnoreCancellation(r, e.from) || m.mayBeStuck(e.Name, r.claim.write.from, e.from)
	})
}

// judgeTroubles checks what a process said of the jobs that it was scheduling.
func (m *model) judgeTroubles(e *Event) {
	p := m.process(e.Process)
	if p.frozen.has(e.At) {
		// A real process that is frozen says nothing. This one may have frozen
		// between the start of a run and the job's first step, which no event shows.
		return
	}
	possible := map[string]bool{}
	for of, runs := range p.runs {
		if m.isMixed(of.job) {
			continue
		}
		// What it says is as of its last plan.
		busy := p.busy()
		if of.everyReplica {
			busy = []spans{p.absent}
		}
		scheduling := m.scheduling(p, of, e.At)
		for _, r := range runs {
			if r.going.from.After(e.At) {
				break
			}
			stuck := span{m.stuckSince(r, e.At), e.At}.within(scheduling)
			if !slices.Contains(e.Stuck, of.job) && stuck.length() > 0 && longestGap(stuck, busy...).length() > writeWithin {
				m.fail(Health, e.At, "%s does not call %s stuck, but %s has been since %s", p.name, of.job, r.ID, clock(stuck.from))
			}
			if !slices.Contains(e.Stuck, of.job) || longestGap(span{earlier(r.going.to, e.At), e.At}, busy...).length() > startWithin {
				continue
			}
			if m.mayBeStuck(of.job, r.claim.write.from, e.At) || m.mayIgnoreCancellation(r, e.At) {
				possible[of.job] = true
			}
		}
	}
	for _, job := range e.Stuck {
		if !possible[job] && !m.isMixed(job) {
			m.fail(Health, e.At, "%s calls %s stuck, but no run of it is", p.name, job)
		}
	}
}

// scheduling returns the duty in which a process is scheduling a slot at a time, or an empty span.
func (m *model) scheduling(p *process, of slot, at time.Time) span {
	if duty := m.duty(p.name, 0); of.everyReplica && duty.has(at) {
		return duty
	}
	for _, t := range m.terms {
		if duty := m.duty(p.name, t.number); t.process == p.name && duty.has(at) {
			return duty
		}
	}
	return span{at, at}
}
