package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// The numbers of docs/delivery.md.
const (
	maxRetryBackoff = 5 * time.Minute
	maxRetryJitter  = time.Minute
)

func retriesOf(job scheduler.Job) int { return max(job.Retries, len(job.RetryDelays)) }

// retryWait returns the least and the most time before the retry of a failed attempt, which must have one.
func retryWait(job scheduler.Job, attempt int) (least, most time.Duration) {
	if len(job.RetryDelays) > 0 {
		least = job.RetryDelays[attempt-1]
	} else {
		least = min(job.RetryBackoff<<(attempt-1), job.RetryBackoffMax)
	}
	return least, least + min(least/2, maxRetryJitter)
}

// retryTimes returns when, by its process's clock, the retry of an attempt may be due, if there may be one.
func (m *model) retryTimes(r *run) (times span, mayRetry bool) {
	if !r.failed {
		return span{}, false
	}
	judged := span{r.ended, r.process.awake(r.ended)}
	earliest, latest := r.process.wall(judged)
	times.from = never
	for _, job := range m.policiesAtEnd(r, judged.to) {
		if r.Attempt <= retriesOf(job) {
			least, most := retryWait(job, r.Attempt)
			times = span{earlier(times.from, earliest.Add(least)), later(times.to, latest.Add(most))}
			mayRetry = true
		}
	}
	return times, mayRetry
}

// judgeRetry checks the time that the ledger gives for an attempt's retry, and that the retry starts then.
func (m *model) judgeRetry(r *run) {
	times, mayRetry := m.retryTimes(r)
	if !mayRetry || r.Term != 0 && m.unsettled.meet(span{r.claim.write.from, never}) {
		return
	}
	due := times
	for _, e := range m.entries[r.Job] {
		i := slices.IndexFunc(e.Retrying, func(s scheduler.RetryStatus) bool { return s.ID == r.ID && s.Attempt == r.Attempt })
		if i < 0 || r.Term == 0 || e.term != r.Term || IsGuess(e.Retrying[i].Error) {
			continue
		}
		stored := e.Retrying[i].Next
		if !times.has(stored) {
			m.fail(Outcomes, e.from, "the retry of %s is due at %s, not from %s to %s", r.ID, clock(stored), clock(times.from), clock(times.to))
			return
		}
		due = span{stored, stored}
	}
	if r.next == nil || r.next.Term != r.Term && due.length() > 0 { // another term may not have had the result
		return
	}
	next := r.next
	if _, wall := next.process.wall(span{r.ended, next.started}); wall.Before(due.from) && !m.rolledBack {
		m.fail(Outcomes, next.started, "%s was retried before %s", r.ID, clock(due.from))
	}
	during := span{r.ended, next.started}.within(m.duty(next.process.name, next.Term))
	if gap := m.idle(next.process, next.slot(), next.Term, due.to, during); gap.length() > startWithin {
		m.fail(Starts, next.started, "%s was retried late: nothing held it back from %s to %s", r.ID, clock(gap.from), clock(gap.to))
	}
}

// retryWaits returns when a run of a slot may have waited for the time of its retry, as far as a process knew.
func (m *model) retryWaits(p *process, of slot) (waits spans) {
	add := func(s span, due time.Time) {
		for _, early := range p.before(due) {
			if early.meets(s) {
				waits = append(waits, early.within(s))
			}
		}
	}
	for _, r := range p.runs[of] {
		if times, mayRetry := m.retryTimes(r); mayRetry {
			until := never
			if r.next != nil {
				until = r.next.started
			}
			add(span{r.ended, until}, times.to)
		}
	}
	if of.everyReplica {
		return waits
	}
	entries := m.entries[of.job]
	for i, e := range entries {
		for _, retry := range e.Retrying {
			// The leader knows of it before it has written it.
			known := e.from
			if i > 0 {
				known = later(entries[i-1].from, e.from.Add(-writeWithin))
			}
			add(span{known, e.to}, retry.Next)
		}
	}
	return waits
}
