package jobstate

import (
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is about the ticks that a job's bounds and calendars exclude. They stay
// ticks of the schedule: Next stops at each, and the mark passes it once it is counted.

// searchAgainAfter is how long the result of a search for an allowed tick is used.
// A search that gave up gets further as time passes.
const searchAgainAfter = 24 * time.Hour

// maxYear is the last that JSON can hold.
const maxYear = 9999

// Exclusion tells a reader of the ledger, who has no calendars, that a job's next
// ticks are not meant to run. It tells the next leader too, so that an edit of a
// calendar or a bound does not bring back a tick whose time has passed.
type Exclusion struct {
	// From is the Next that it was worked out for. It holds for no other.
	From time.Time `json:"from"`
	// Until is the first later tick that is not known to be excluded, or zero if there is none.
	Until time.Time `json:"until,omitzero"`
	// Unsure says that the search stopped at Until, which may be excluded too.
	Unsure bool `json:"unsure,omitempty"`

	// searchedFor and searchedAt are not stored. They save this process a search for each excluded tick.
	searchedFor *Job
	searchedAt  time.Time
}

// exclusion returns nil unless Next is recorded as excluded.
func (j *JobState) exclusion() *Exclusion {
	if j.Excluded == nil || !j.Excluded.From.Equal(j.Next) {
		return nil
	}
	return j.Excluded
}

// NextAllowed returns the first tick after the mark that is not excluded, or zero if none is known.
func (j *JobState) NextAllowed() time.Time {
	switch excluded := j.exclusion(); {
	case excluded == nil:
		return j.Next
	case excluded.Unsure:
		return time.Time{}
	default:
		return excluded.Until
	}
}

// AllExcluded reports whether the job has further ticks, and none of them is known to run.
func (j *JobState) AllExcluded() bool { return !j.Next.IsZero() && j.NextAllowed().IsZero() }

func (j *Job) excludes(tick time.Time) bool {
	excluded, _ := j.Filter.Excludes(j.Schedule, tick)
	return excluded
}

// recordExclusion ends a plan.
func (p *planner) recordExclusion() {
	state := p.state
	if state.Next.IsZero() || p.job.Filter.IsZero() || !p.job.excludes(state.Next) {
		if state.Excluded != nil {
			state.setExcluded(nil)
		}
		return
	}
	old := state.exclusion()
	if old != nil && old.searchedFor == p.job && p.Now.Sub(old.searchedAt) < searchAgainAfter {
		return
	}
	allowed, gaveUp := p.job.Filter.FirstAllowed(p.job.Schedule, state.Next)
	if gaveUp.Year() > maxYear { // no tick is left that the ledger could hold
		gaveUp = time.Time{}
	}
	found := Exclusion{From: state.Next, Until: later(allowed, gaveUp), Unsure: !gaveUp.IsZero(), searchedFor: p.job, searchedAt: p.Now}
	if old != nil && old.Until.Equal(found.Until) && old.Unsure == found.Unsure {
		state.Excluded = &found // what is stored stays the same, so this needs no write
		return
	}
	state.setExcluded(&found)
}

// isOutOfBounds reports whether the job has not begun, or has ended. Its ticks are
// then left to be counted when that changes, so that such a job causes no writes.
// A one-off is counted at its time, which ends it.
func (p *planner) isOutOfBounds() bool {
	f := &p.job.Filter
	hasEnded := !f.NotAfter.IsZero() && p.state.Next.After(f.NotAfter)
	return (hasEnded || p.Now.Before(f.NotBefore)) && p.job.Schedule.Once().IsZero()
}

// skipExcluded skips the next tick, which is due, if it is excluded, with
// the ticks up to limit that are known to be excluded behind it. It reports whether it did.
func (p *planner) skipExcluded(limit time.Time) (skipped bool) {
	first, s := p.state.Next, p.job.Schedule
	recorded := p.state.exclusion()
	if recorded == nil {
		excluded, through := p.job.Filter.Excludes(s, first)
		if !excluded {
			return false
		}
		limit = earlier(limit, through)
	} else if !recorded.Until.IsZero() {
		limit = earlier(limit, recorded.Until.Add(-time.Nanosecond))
	}
	// Here a fixed delay goes on as if its runs took no time, as it does for FirstAllowed.
	n, last := s.Count(first, later(limit, first))
	p.countSkipped(first, last, n, skipCalendar)
	p.state.advance(last, s.Next(last))
	if recorded != nil && (recorded.Until.IsZero() || p.state.Next.Before(recorded.Until)) {
		rest := *recorded
		rest.From = p.state.Next
		p.state.setExcluded(&rest)
	}
	return true
}

// skipAllowedThrough is skipThrough, but the excluded ticks among them keep their own reason.
func (p *planner) skipAllowedThrough(limit time.Time, reason string) {
	s := p.job.Schedule
	if p.job.Filter.IsZero() {
		p.skipThrough(s, limit, reason)
		return
	}
	for !p.state.Next.IsZero() && !p.state.Next.After(limit) {
		if excluded, through := p.job.Filter.Excludes(s, p.state.Next); excluded {
			p.skipThrough(s, earlier(through, limit), skipCalendar)
		} else {
			p.skipThrough(s, earlier(through, limit), reason)
		}
	}
}

// countSkipped reports and counts the n ticks from first to last. It extends the
// plan's latest result if that has the ticks just before, for the same reason.
func (p *planner) countSkipped(first, last time.Time, n int64, reason string) {
	p.state.countSkipped(reason, n)
	if results := p.out.Results; len(results) > p.earlierResults && !p.job.Filter.IsZero() {
		if r := &results[len(results)-1]; r.Job == p.job.Name && r.Reason == reason && r.LastTick.Equal(p.state.Mark) {
			r.LastTick, r.Count = last, r.Count+n
			return
		}
	}
	r := skipped(p.job.Name, first, last, n, reason)
	p.sign(&r)
	p.out.Results = append(p.out.Results, r)
}

// Excluded reports whether r is of ticks that a bound or a calendar excluded.
func (r *Result) Excluded() bool { return r.Outcome == jobtype.Skipped && r.Reason == skipCalendar }
