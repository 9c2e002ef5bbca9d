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
		if !isOneOff && !j.deleteDropsWhatWaits(old.Name) {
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
		account.least, account.most = booked(old)
	}
	least, most := booked(s)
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
	changed := s.Schedule != old.Schedule || s.After != old.After || s.Payload != old.Payload
	if changed || j.scheduleUnseen(&account{last: old, read: before.At}, s, l.At) {
		return 0, false
	}
	if s.After != "" {
		return jobIn(l.Status, s.After).Counts[scheduler.Succeeded] - jobIn(before.Status, s.After).Counts[scheduler.Succeeded], true
	}
	ticks, countable := series(s)
	if !countable || !ticks.Once().IsZero() {
		return 0, false
	}
	first := ticks.Next(old.Mark)
	passed, _ = ticks.Count(first, s.Mark)
	// A new job's mark is a millisecond before its beginning, and a tick at the beginning is not owed.
	return passed, first.Sub(old.Mark) != time.Millisecond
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
		if e.Kind != Reported || r.Outcome != scheduler.Skipped || r.Triggered || j.tickMayAlsoFollow(r.Job) {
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
	for _, a := range j.mixedAttempts(func(a *attempt) bool { return a.job.After != "" && !j.tickMayAlsoFollow(a.Job) }) {
		upstream := renamed(a.ID, a.job.After)
		followed := slices.ContainsFunc(j.attempts, func(u *attempt) bool { return u.ID == upstream && u.succeeded() && !u.ended.After(a.started) })
		mayBeOwnTrigger := a.Triggered && j.everAsked(Trigger, a.Job)
		if !followed && !mayBeOwnTrigger {
			j.fail(Chains, a.started, "%s follows no success of %s", a.ID, upstream)
		}
	}
}

// triggeredSuccessesAreFollowed is for the runs that the ledger does not count.
func (j *judge) triggeredSuccessesAreFollowed() {
	claimed := map[string]bool{}
	for _, c := range j.newClaims() {
		claimed[c.ID] = true
	}
	for i := 1; i < len(j.ledgers) && j.ledgers[i].At.Before(j.calm); i++ {
		l := j.ledgers[i]
		for _, s := range l.Status.Jobs {
			last, old := jobIn(l.Status, s.After).Last, jobIn(j.ledgers[i-1].Status, s.After).Last
			isNews := last != nil && last.Triggered && last.Outcome == scheduler.Succeeded && (old == nil || old.ID != last.ID)
			if !isNews || claimed[renamed(last.ID, s.Name)] || jobIn(j.ledgers[i-1].Status, s.Name).After != s.After {
				continue
			}
			mayBeSkipped := j.everAsked(Pause, s.Name) || slices.ContainsFunc(j.allVersions(s.Name), func(v version) bool {
				return v.Disabled || v.CatchUpWindow < time.Hour || v.After != s.After
			})
			if !mayBeSkipped && !j.mayStarve() && !j.unsettled.meet(span{l.At, never}) {
				j.fail(Chains, l.At, "no run of %s followed %s", s.Name, last.ID)
			}
		}
	}
}
