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

// mayReplace reports whether the engine may have asked, by then, for a run to be replaced.
func (m *model) mayReplace(r *run, then time.Time) bool {
	versions := m.versionsDuring(r.process.name, r.Job, span{m.duty(r.process.name, r.Term).from, then})
	return slices.ContainsFunc(versions, func(v version) bool { return v.Overlap == scheduler.OverlapReplace })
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
