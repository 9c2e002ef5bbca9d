package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// judgeOverdue checks what a reader with a true clock was told of a job.
func (m *model) judgeOverdue(e entry) {
	due := oldestDue(*e.JobStatus)
	if e.from.Sub(due) <= overdueAfter {
		if e.Overdue {
			m.fail(Health, e.from, "job %s is called overdue, but no tick is %v late", e.Name, overdueAfter)
		}
		return
	}
	if e.Overdue && m.waitsItsTurn(e) {
		m.fail(Health, e.from, "job %s is called overdue, but tick %s waits for a run", e.Name, clock(due))
	}
	withinJitter := m.anyVersion(e.Name, func(v version) bool { return e.from.Sub(due) <= overdueAfter+v.Jitter })
	// A queue or a backlog is an excuse only while it has runs.
	lately := span{e.from.Add(-overdueAfter - m.maxSkew - rounding), e.from}
	hasRuns := m.anyEntry(e.Name, lately, func(e entry) bool { return len(e.Running)+len(e.Retrying) > 0 })
	inLine := hasRuns && (!due.After(e.Mark) || m.mayHaveWaited(e.Name, span{due, e.from}))
	if !e.Overdue && !withinJitter && !inLine {
		m.fail(Health, e.from, "job %s is not called overdue, but tick %s is late and waits for no run", e.Name, clock(due))
	}
}

// oldestDue returns the time of a job's oldest tick or retry that is meant to start, or never.
func oldestDue(s scheduler.JobStatus) time.Time {
	oldest := never
	if s.Next != nil {
		oldest = *s.Next
	}
	if s.Paused || s.Disabled || s.Unknown {
		return oldest
	}
	for _, retry := range s.Retrying {
		oldest = earlier(oldest, later(retry.Tick, retry.Next))
	}
	return oldest
}

// mayHaveWaited reports whether a tick may have been in a queue or a backlog during s.
// The ledger remembers that for the next leader, so such a tick is not overdue.
func (m *model) mayHaveWaited(job string, s span) bool {
	s.from = s.from.Add(-m.maxSkew)
	queues := m.anyVersion(job, func(v version) bool {
		return v.CatchUp == scheduler.CatchUpAll || v.Overlap == scheduler.OverlapQueue || v.Overlap == scheduler.OverlapReplace
	})
	queues = queues || m.anyEntry(job, s, func(e entry) bool { return len(e.Running) >= maxJobRuns })
	hadRun := m.anyEntry(job, s, func(e entry) bool { return len(e.Running) > 0 })
	for _, p := range m.processes {
		hadRun = hadRun || p.going(slot{job: job}).meet(s)
	}
	return queues && hadRun
}

// waitsItsTurn reports whether a job's next tick is behind a run that is still
// going, on a leader that has had the time to say so in the ledger.
func (m *model) waitsItsTurn(e entry) bool {
	p := m.leaderOf(e.term)
	if p == nil || !m.duty(p.name, e.term).has(e.from) || m.unsettled.has(e.from) {
		return false
	}
	versions := m.versionsDuring(p.name, e.Name, span{e.from, e.from})
	if len(versions) != 1 || len(p.noProcess) > 0 && versions[0].StartsProcess {
		return false
	}
	excuses := append(p.busy(), p.before(due(versions[0].Job, oldestDue(*e.JobStatus))), m.pauses(p, e.Name), m.unsettled)
	return slices.ContainsFunc(p.runs[slot{job: e.Name}], func(r *run) bool {
		behind := span{r.going.from, e.from}.within(m.duty(p.name, e.term)).within(versions[0].span)
		return r.going.has(e.from) && claims(*e.JobStatus, r.Run) && longestGap(behind, excuses...).length() > writeWithin
	})
}

// judgeStepDown checks that a leader steps down if, and only if, it cannot write
// the ledger for renew-deadline, and that it then lets others lead.
func (m *model) judgeStepDown(t *term) {
	p, duty, deadline := m.process(t.process), m.duty(t.process, t.number), m.Setup.RenewDeadline
	if since := p.unwritableSince(duty, deadline+onTime); !since.Equal(never) && m.late(p.name, since.Add(deadline+onTime), t.revoked) {
		m.fail(Health, since.Add(deadline), "%s kept term %d, though it could not write the ledger from %s on", p.name, t.number, clock(since))
	}
	if !t.unable {
		return
	}
	last := span{t.revoked.Add(-deadline + rounding), t.revoked}
	if gap := longestGap(last, p.frozen, p.inFlight, p.failing); gap.length() > 0 {
		m.fail(Health, t.revoked, "%s gave up term %d, though it had no write to wait for at %s", p.name, t.number, clock(gap.from))
	}
	for _, next := range m.terms {
		sitOut := span{t.revoked, t.revoked.Add(m.Setup.Lease + m.Setup.YieldBackoff - rounding)}
		if next.process == p.name && next.number > t.number && sitOut.has(next.began) && !p.frozen.has(t.revoked) {
			m.fail(Health, next.began, "%s led again %v after it could not write the ledger", p.name, next.began.Sub(t.revoked))
		}
	}
}

// unwritableSince returns the first failure in s after which writes of the
// ledger did nothing but fail for the given time, or never.
func (p *process) unwritableSince(s span, atLeast time.Duration) time.Time {
	since := never
	for _, e := range p.requests {
		switch r := e.Request; {
		case !r.writesLedger() || !s.has(r.Sent):
		case !r.Failed:
			since = never
		case e.At.Sub(earlier(since, e.At)) > atLeast:
			return since
		default:
			since = earlier(since, e.At)
		}
	}
	return never
}
