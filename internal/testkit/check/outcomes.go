package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// maxRetryPause is where the doubling of retry-backoff stops.
const maxRetryPause = 5 * time.Minute

// judgeAttempts checks a run's retries, and why each attempt was cancelled.
func (m *model) judgeAttempts(r *run) {
	p, pause := r.process, r.job.RetryBackoff
	if len(r.attempts) > r.job.Retries+1 {
		m.fail(Outcomes, r.last().started, "%s had %d attempts, with %d retries", r.ID, len(r.attempts), r.job.Retries)
	}
	for i, a := range r.attempts {
		if limit := a.started.Add(r.job.Timeout); r.job.Timeout > 0 && m.late(p.name, limit, earlier(a.cancelled, a.ended)) {
			m.fail(Outcomes, limit, "attempt %d of %s was not cancelled at its timeout", a.Attempt, r.ID)
		}
		if at := a.cancelled; !at.Equal(never) && !m.timedOut(r, a, at) && !m.mayReplace(r, at) && !m.termOver(r, at) {
			m.fail(Outcomes, at, "attempt %d of %s was cancelled for no reason", a.Attempt, r.ID)
		}
		if i == 0 {
			continue
		}
		before := r.attempts[i-1]
		if !before.failed {
			m.fail(Outcomes, a.started, "%s was retried after it had succeeded", r.ID)
		}
		if retry := before.ended.Add(pause); a.started.Before(retry) || m.late(p.name, retry, a.started) {
			m.fail(Outcomes, a.started, "%s was retried after %v, not %v", r.ID, a.started.Sub(before.ended), pause)
		}
		pause = min(2*pause, maxRetryPause)
	}
}

// timedOut reports whether an attempt's timeout may have passed by then. A
// process that froze as the attempt began recorded its start only at the thaw,
// and one that froze as it ended has seen the end only at the thaw.
func (m *model) timedOut(r *run, a *attempt, then time.Time) bool {
	began := a.started
	for _, f := range slices.Backward(r.process.frozen) {
		if f.has(began) {
			began = f.from
		}
	}
	for _, f := range r.process.frozen {
		if f.has(then) {
			then = f.to
		}
	}
	return r.job.Timeout > 0 && then.Sub(began) >= r.job.Timeout
}

// termOver reports whether the run's term had ended by then or, for a job of
// every replica, whether its process had begun to shut down.
func (m *model) termOver(r *run, then time.Time) bool {
	over := m.duty(r.process.name, r.Term).to
	return !over.After(then) || r.process.frozen.has(then) && !m.late(r.process.name, then, over)
}

// mayReplace reports whether a later tick or a trigger may have come to replace a run by then.
func (m *model) mayReplace(r *run, then time.Time) bool {
	during := span{m.duty(r.process.name, r.Term).from, then}
	_, now := r.process.wall(during)
	triggered := r.Term != 0 && m.triggerMayWait(r.Job, span{r.going.from, then})
	return slices.ContainsFunc(m.versionsDuring(r.process.name, r.Job, span{during.from, then}), func(v version) bool {
		// A trigger's tick, or one of another schedule, says nothing of when the next is due.
		offSchedule := r.Triggered || m.rescheduled(r)
		return v.Overlap == scheduler.OverlapReplace && (triggered || offSchedule || newerDue(v.Job, r.Tick, now))
	})
}

// possibleOutcomes returns what a run may count as, if its result was made by then.
func (m *model) possibleOutcomes(r *run, then time.Time) (possible []scheduler.Outcome) {
	a := r.last()
	if a.ended.After(then) {
		return nil
	}
	if !a.failed {
		return []scheduler.Outcome{scheduler.Succeeded}
	}
	// What ends a run in the pause before a retry decides its outcome.
	until := earlier(then, r.going.to)
	replaced, over := m.mayReplace(r, until), m.termOver(r, until)
	if replaced {
		possible = append(possible, scheduler.Cancelled)
	}
	if over {
		possible = append(possible, scheduler.Interrupted)
	}
	if len(r.attempts) <= r.job.Retries {
		return possible
	}
	if m.timedOut(r, a, a.ended) {
		possible = append(possible, scheduler.TimedOut)
	}
	if a.cancelled.Equal(never) {
		possible = append(possible, scheduler.Failed)
	}
	return possible
}

// judgeOutcome checks a run's result against what its attempts did.
func (m *model) judgeOutcome(r *run) {
	if r.result == nil {
		return
	}
	result := r.result.Result
	if possible := m.possibleOutcomes(r, r.result.At); !slices.Contains(possible, result.Outcome) {
		m.fail(Outcomes, r.result.At, "%s was reported as %s, but can only be %v", r.ID, result.Outcome, possible)
	}
	if result.Attempt != r.last().Attempt {
		m.fail(Outcomes, r.result.At, "%s was reported with attempt %d, after attempt %d", r.ID, result.Attempt, r.last().Attempt)
	}
}

// judgeUnreported checks a result that a leader gave to a claim with none.
func (m *model) judgeUnreported(e *Event) {
	r := e.Result
	if r.Outcome != scheduler.Interrupted {
		m.fail(Outcomes, e.At, "%s was reported as %s with no attempt", r.ID, r.Outcome)
	}
	for _, state := range m.entries[r.Job] {
		i := slices.IndexFunc(state.Running, func(c scheduler.RunStatus) bool { return c.ID == r.ID })
		if i < 0 {
			continue
		}
		// Later claims of the tick are its reruns.
		term := state.Running[i].Term
		if p := m.leaderOf(term); p != nil && m.late(p.name, e.At, m.duty(p.name, term).to) {
			m.fail(Outcomes, e.At, "%s was reported as interrupted while its term %d went on", r.ID, term)
		}
		return
	}
}

// judgeCounts checks that the last ledger counts no more of an outcome than there were such runs.
func (m *model) judgeCounts(job string) {
	last := m.entries[job][len(m.entries[job])-1]
	runs := map[scheduler.Outcome]int64{}
	for _, p := range m.processes {
		for _, r := range p.runs[slot{job: job}] {
			if r.Triggered {
				continue
			}
			for _, outcome := range m.possibleOutcomes(r, last.from) {
				runs[outcome]++
			}
		}
	}
	for _, outcome := range []scheduler.Outcome{scheduler.Succeeded, scheduler.Failed, scheduler.TimedOut, scheduler.Cancelled} {
		if last.Counts[outcome] > runs[outcome] {
			m.fail(Outcomes, last.from, "job %s counts %d runs as %s, but there were at most %d", job, last.Counts[outcome], outcome, runs[outcome])
		}
	}
}
