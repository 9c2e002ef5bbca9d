package check

import (
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// books is the range in which the number of a job's claimed or counted ticks must lie.
type books struct{ least, most int64 }

// mixedTicksAreBooked decides P2, and that each counted success has one follow-up.
func (j *judge) mixedTicksAreBooked() {
	accounts := map[string]books{}
	for i := 1; i < len(j.ledgers); i++ {
		before, l := j.ledgers[i-1], j.ledgers[i]
		if l.unsettled || before.unsettled {
			clear(accounts)
			continue
		}
		for _, old := range before.Status.Jobs {
			if j.isMixed(old.Name) {
				j.balanceMixed(accounts, old, before, l)
			}
		}
	}
}

// balanceMixed follows one job from a reading to the next.
func (j *judge) balanceMixed(accounts map[string]books, old scheduler.JobStatus, before, l reading) {
	s := jobIn(l.Status, old.Name)
	account, isOpen := accounts[old.Name]
	delete(accounts, old.Name)
	if s.Name == "" {
		isOneOff := strings.HasPrefix(old.Schedule, "@at")
		if !isOneOff && !j.everAsked(Delete, old.Name) {
			j.fail(P2, l.At, "job %s has left the ledger", old.Name)
		}
		return
	}
	if s.Mark.Before(old.Mark) || sum(s.Counts) < sum(old.Counts) {
		j.fail(P2, l.At, "job %s went back from mark %s and %d counted ticks", s.Name, clock(old.Mark), sum(old.Counts))
	}
	passed, known := j.passedBetween(old, s, before, l)
	if !known {
		return
	}
	if !isOpen {
		// Until a leader has planned a job, its mark says nothing of its first tick.
		if old.After == "" && old.Next == nil {
			return
		}
		account.least, account.most = j.booked(old)
	}
	least, most := j.booked(s)
	if most < account.least+passed || least > account.most+passed {
		promise := P2
		if s.After != "" {
			promise = Chains
		}
		j.fail(promise, l.At, "job %s accounts for %d ticks and has %d waiting, but has had %d", s.Name, least, s.Waiting, account.least+passed)
		return
	}
	accounts[s.Name] = books{max(least, account.least+passed), min(most, account.most+passed)}
}

// passedBetween returns how many ticks a job has had from one reading to the next, if it stayed the same job.
func (j *judge) passedBetween(old, s scheduler.JobStatus, before, l reading) (passed int64, known bool) {
	edited := s.Schedule != old.Schedule
	if edited && !markIsTimeOfEdit(s) || s.After != old.After || !j.isOnePutApart(old, s, l.At) {
		return 0, false
	}
	if j.scheduleUnseen(&account{last: old, read: before.At}, s, l.At) {
		return 0, false
	}
	if s.After != "" {
		// Failed work that succeeds after all has a follow-up, but was counted before.
		known = !j.anyCall(func(c *Call) bool { return c.is(Retry, s.After) && !c.Began.After(l.At) })
		return jobIn(l.Status, s.After).Counts[scheduler.Succeeded] - jobIn(before.Status, s.After).Counts[scheduler.Succeeded], known
	}
	ticks, countable := series(old)
	if !countable || !ticks.Once().IsZero() {
		return 0, false
	}
	first := ticks.Next(old.Mark)
	passed, _ = ticks.Count(first, s.Mark)
	// A new job's mark is a millisecond before its beginning, and a tick at the beginning is not owed.
	return passed, first.Sub(old.Mark) != time.Millisecond
}

// isOnePutApart reports whether no more than one put of a recurring job can lie between two of its states.
func (j *judge) isOnePutApart(old, s scheduler.JobStatus, at time.Time) bool {
	if s.Payload == old.Payload {
		return true
	}
	i := slices.IndexFunc(j.calls, func(c *Call) bool { return c.is(Put, s.Name) && c.Spec.Payload == old.Payload })
	if i < 0 || s.Payload == "" || j.hasBeenOneOff(s.Name) {
		return false
	}
	if j.calls[i].Spec.Schedule.String() != old.Schedule { // no leader has planned that put, so its schedule lies between the two as well
		return false
	}
	return j.firstToFollow(j.calls[i], func(other *Call) bool {
		return other.is(Delete, s.Name) || other.is(Put, s.Name) && other.Spec.Payload != s.Payload
	}).After(at)
}

// countsAreOfRuns checks the counted successes against the runs, and that no tick both ran and was skipped.
func (j *judge) countsAreOfRuns() {
	ticks := j.mixedAttempts(func(a *attempt) bool { return !a.Triggered })
	for _, s := range j.lastLedger().Status.Jobs {
		succeeded := j.mixedAttempts(func(a *attempt) bool { return a.Job == s.Name && !a.Triggered && a.succeeded() })
		if j.isMixed(s.Name) && s.Counts[scheduler.Succeeded] > int64(len(succeeded)) {
			j.fail(P2, j.lastLedger().At, "job %s counts %d successes, but had %d", s.Name, s.Counts[scheduler.Succeeded], len(succeeded))
		}
	}
	if len(j.unsettled) > 0 {
		return
	}
	for _, e := range j.Events {
		r := e.Result
		if e.Kind != Reported || r.Outcome != scheduler.Skipped || r.Triggered {
			continue
		}
		// What was owed to a stored job's earlier task is kept.
		mayBeRetried := j.mayBeRetriedOneOff(r.Job) || r.Reason == "schedule-changed" && j.everAsked(Retry, r.Job)
		// A skip has no ID, which alone tells a job's tick from a follow-up with that tick.
		hasChangedSource := slices.ContainsFunc(j.allVersions(r.Job), func(v version) bool { return v.After != j.allVersions(r.Job)[0].After })
		if mayBeRetried || hasChangedSource {
			continue
		}
		for _, a := range ticks {
			if a.Job == r.Job && (span{r.Tick, r.LastTick}).has(a.Tick) {
				j.fail(P2, e.At, "tick %s of %s both ran and was skipped", clock(a.Tick), r.Job)
			}
		}
	}
}

func (j *judge) followUpsFollowSuccesses() {
	for _, a := range j.mixedAttempts(func(a *attempt) bool { return len(j.upstreams(a.Job)) > 0 }) {
		upstreams := j.upstreams(a.Job)
		followed := slices.ContainsFunc(j.attempts, func(u *attempt) bool {
			return u.Tick.Equal(a.Tick) && slices.Contains(upstreams, u.Job) && isSameTurn(u.ID, a.ID) && u.succeeded() && !u.ended.After(a.started)
		})
		mayBeOwn := a.Triggered && j.everAsked(Trigger, a.Job) || slices.ContainsFunc(j.allVersions(a.Job), func(v version) bool {
			return v.Schedule.Next(a.Tick.Add(-time.Nanosecond)).Equal(a.Tick)
		})
		if !followed && !mayBeOwn {
			j.fail(Chains, a.started, "%s follows no success of %s", a.ID, upstreams)
		}
	}
}

// triggeredSuccessesAreFollowed is for the runs that the ledger does not count.
func (j *judge) triggeredSuccessesAreFollowed() {
	for i := 1; i < len(j.ledgers) && j.ledgers[i].At.Before(j.calm); i++ {
		l := j.ledgers[i]
		for _, s := range l.Status.Jobs {
			last, old := jobIn(l.Status, s.After).Last, jobIn(j.ledgers[i-1].Status, s.After).Last
			isNews := last != nil && last.Triggered && last.Outcome == scheduler.Succeeded && (old == nil || old.ID != last.ID)
			if !isNews || jobIn(j.ledgers[i-1].Status, s.Name).After != s.After {
				continue
			}
			followed := slices.ContainsFunc(j.claimed, func(c newClaim) bool { return c.job == s.Name && isSameTurn(c.ID, last.ID) })
			mayBeSkipped := j.everAsked(Cancel, s.Name) || slices.ContainsFunc(j.allVersions(s.Name), func(v version) bool {
				return v.Disabled || v.CatchUpWindow < time.Hour
			})
			if !followed && !mayBeSkipped && !j.mayStarve() && !j.unsettled.meet(span{l.At, never}) {
				j.fail(Chains, l.At, "no run of %s followed %s", s.Name, last.ID)
			}
		}
	}
}
