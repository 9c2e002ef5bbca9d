package check

import (
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// IsGuess reports whether an error is that of an attempt whose own result the next leader did not find.
func IsGuess(errorText string) bool {
	return strings.HasSuffix(errorText, "before it reported a result")
}

// judgeCancellation checks that an attempt was cancelled at its timeout, and otherwise only for a reason.
func (m *model) judgeCancellation(r *run) {
	if limit := r.started.Add(r.job.Timeout); r.job.Timeout > 0 && m.late(r.process.name, limit, earlier(r.cancelled, r.ended)) {
		m.fail(Outcomes, limit, "attempt %d of %s was not cancelled at its timeout", r.Attempt, r.ID)
	}
	if at := r.cancelled; !at.Equal(never) && !m.timedOut(r, at) && !m.mayReplace(r, at) && !m.termOver(r, at) {
		m.fail(Outcomes, at, "attempt %d of %s was cancelled for no reason", r.Attempt, r.ID)
	}
}

// timedOut reports whether an attempt's timeout may have passed by then. A
// process that froze as the attempt began recorded its start only at the thaw,
// and one that froze as it ended has seen the end only at the thaw.
func (m *model) timedOut(r *run, then time.Time) bool {
	began := r.started
	for _, f := range slices.Backward(r.process.frozen) {
		if f.has(began) {
			began = f.from
		}
	}
	return r.job.Timeout > 0 && r.process.awake(then).Sub(began) >= r.job.Timeout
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

// possibleOutcomes returns what an attempt may be reported as by then. A failure that is retried is not reported.
func (m *model) possibleOutcomes(r *run, then time.Time) (possible []scheduler.Outcome) {
	if r.ended.After(then) {
		return nil
	}
	if !r.failed {
		return []scheduler.Outcome{scheduler.Succeeded}
	}
	if m.mayReplace(r, r.ended) {
		possible = append(possible, scheduler.Cancelled)
	}
	if m.termOver(r, r.ended) {
		possible = append(possible, scheduler.Interrupted)
	}
	if !slices.ContainsFunc(m.policiesAtEnd(r, then), func(job scheduler.Job) bool { return r.Attempt > retriesOf(job) }) {
		return possible
	}
	if m.timedOut(r, r.ended) {
		possible = append(possible, scheduler.TimedOut)
	}
	if r.cancelled.Equal(never) {
		possible = append(possible, scheduler.Failed)
	}
	return possible
}

// policiesAtEnd returns the versions of the job that may have judged an attempt, from its end until then.
func (m *model) policiesAtEnd(r *run, then time.Time) []scheduler.Job {
	jobs := []scheduler.Job{r.job}
	for _, v := range m.versionsDuring(r.process.name, r.Job, span{r.ended, then}) {
		jobs = append(jobs, v.Job)
	}
	return jobs
}

// judgeOutcome checks an attempt's result against what it did.
func (m *model) judgeOutcome(r *run) {
	if r.result == nil {
		return
	}
	result := r.result.Result
	if possible := m.possibleOutcomes(r, r.result.At); !slices.Contains(possible, result.Outcome) {
		m.fail(Outcomes, r.result.At, "%s was reported as %s, but can only be %v", r.ID, result.Outcome, possible)
	}
	mayGiveUp := slices.ContainsFunc(m.policiesAtEnd(r, r.result.At), func(job scheduler.Job) bool {
		return job.OnInterrupt != scheduler.OnInterruptRetry || r.Attempt > retriesOf(job)
	})
	if result.Outcome == scheduler.Interrupted && result.Final && r.Term != 0 && !mayGiveUp {
		m.fail(Outcomes, r.result.At, "%s was given up at attempt %d, with a retry left", r.ID, r.Attempt)
	}
}

// judgeVerdict checks a result that names an attempt, and does not come from the process that made it.
func (m *model) judgeVerdict(e *Event) {
	r := e.Result
	wasClaimed := m.anyEntry(r.Job, span{time.Time{}, e.At}, func(e entry) bool {
		return slices.ContainsFunc(e.Running, func(c scheduler.RunStatus) bool { return c.ID == r.ID && c.Attempt == r.Attempt })
	})
	if !wasClaimed || !r.Outcome.IsFailure() && r.Outcome != scheduler.Cancelled {
		m.fail(Outcomes, e.At, "%s reported attempt %d of %s, which it never started", e.Process, r.Attempt, r.ID)
	}
}
