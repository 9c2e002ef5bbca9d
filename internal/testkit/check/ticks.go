package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// jobIn returns a job's entry, which is zero if there is none.
func jobIn(s *scheduler.Status, name string) scheduler.JobStatus {
	if i := slices.IndexFunc(s.Jobs, func(job scheduler.JobStatus) bool { return job.Name == name }); i >= 0 {
		return s.Jobs[i]
	}
	return scheduler.JobStatus{}
}

// claims reports whether s has the claim of run, made in run's term for its attempt.
func claims(s scheduler.JobStatus, run scheduler.Run) bool {
	return slices.ContainsFunc(s.Running, func(r scheduler.RunStatus) bool {
		return r.ID == run.ID && r.Term == run.Term && r.Attempt == run.Attempt
	})
}

// noTickVanishes decides P2. The ledger cannot answer for what it held before
// it was replaced, so the accounts then begin again.
func (j *judge) noTickVanishes() {
	accounts := map[string]*account{}
	base := reading{Event: Event{Status: &scheduler.Status{}}}
	for _, l := range j.ledgers {
		if l.unsettled {
			clear(accounts)
			base = l
		}
		for name, a := range accounts {
			if !a.last.Unknown && !slices.ContainsFunc(l.Status.Jobs, func(s scheduler.JobStatus) bool { return s.Name == name }) {
				j.fail(P2, l.At, "job %s has left the ledger", name)
				delete(accounts, name)
			}
		}
		for _, s := range l.Status.Jobs {
			if j.isMixed(s.Name) {
				continue
			}
			if a := accounts[s.Name]; a != nil {
				j.balance(l.At, a, s)
			} else {
				accounts[s.Name] = j.open(l.At, s, base.unsettled)
			}
		}
	}
	if len(j.ledgers) > 0 {
		j.matchRuns(base, j.ledgers[len(j.ledgers)-1])
	}
}

// account follows one job from ledger to ledger.
type account struct {
	last scheduler.JobStatus
	read time.Time // of last
	// next is the first tick after the mark, or zero if that is not known.
	next time.Time
	// The mark has passed at least least ticks, and at most most.
	least, most int64
}

// booked returns how many ticks s accounts for. It is a range only while something
// is waiting that may be a trigger, or while failed work, which is counted, may have been started again.
func (j *judge) booked(s scheduler.JobStatus) (least, most int64) {
	least = sum(s.Counts)
	for _, r := range s.Running {
		if !r.Triggered {
			least++
		}
	}
	for _, r := range s.Retrying {
		if requestOf(r.ID) == "" {
			least++
		}
	}
	most = least + int64(s.Waiting-len(s.Retrying))
	switch {
	case j.revivals(s.Name) > 0:
		return sum(s.Counts), most
	case j.Setup == nil, j.everAsked(Trigger, s.Name), len(j.upstreams(s.Name)) > 0:
		return least, most
	}
	return most, most
}

// nextUnbooked returns the first tick after the mark, if s shows it, and else zero.
func nextUnbooked(s scheduler.JobStatus) time.Time {
	if s.Next == nil || !s.Next.After(s.Mark) {
		return time.Time{}
	}
	return *s.Next
}

// markIsTimeOfEdit reports whether a job whose schedule was edited has had no tick of the new one.
func markIsTimeOfEdit(s scheduler.JobStatus) bool {
	ticks, countable := series(s)
	return countable && ticks.Period() == 0 && ticks.Once().IsZero() && !ticks.Next(s.Mark.Add(-time.Nanosecond)).Equal(s.Mark)
}

// series returns a job's schedule if its ticks can be worked out: those of a
// fixed delay depend on its runs, and a custom schedule cannot be parsed.
func series(s scheduler.JobStatus) (_ schedule.Schedule, ok bool) {
	parsed, err := schedule.Parse(s.Schedule)
	return parsed, err == nil && !parsed.IsFixedDelay()
}

// delayedFromMark reports whether the end of a run has moved a fixed delay's mark.
func delayedFromMark(s scheduler.JobStatus) bool {
	parsed, err := schedule.Parse(s.Schedule)
	return err == nil && parsed.IsFixedDelay() && s.Last != nil && s.Last.Started.Add(s.Last.Duration).Truncate(time.Millisecond).Equal(s.Mark)
}

// open begins an account. Unless the ledger was replaced or the job has had another
// schedule, the ticks so far go back at least to the oldest that anyone saw.
func (j *judge) open(at time.Time, s scheduler.JobStatus, replaced bool) *account {
	a := &account{last: s, read: at}
	a.least, a.most = j.booked(s)
	a.next = nextUnbooked(s)
	sinceTheStart := &account{last: s}
	if ticks, ok := series(s); ok && !replaced && !j.scheduleUnseen(sinceTheStart, s, at) {
		if passed, _ := ticks.Count(j.oldestTick(s.Name, at), s.Mark); a.most < passed {
			j.fail(P2, at, "job %s accounts for %d ticks, but its mark has passed %d", s.Name, a.most, passed)
		}
	}
	return a
}

// oldestTick returns the oldest tick of a leader-only job that had started or had a result by then.
func (j *judge) oldestTick(job string, then time.Time) time.Time {
	first := never
	for _, e := range j.Events {
		switch {
		case e.At.After(then):
			return first
		case e.Kind == Started && e.Run.Job == job && !e.Run.Triggered && e.Run.Term != 0:
			first = earlier(first, e.Run.Tick)
		case e.Kind == Reported && e.Result.Job == job && !e.Result.Triggered && e.Result.Term != 0:
			first = earlier(first, e.Result.Tick)
		}
	}
	return first
}

// scheduleUnseen reports whether a leader may have had a schedule for the job,
// between two readings, that neither shows. Its ticks cannot be counted.
func (j *judge) scheduleUnseen(a *account, now scheduler.JobStatus, at time.Time) bool {
	// A write that is on its way at the first reading was planned before it.
	between := span{j.previousWrite(a.read), at}
	for _, t := range j.terms {
		if !between.meets(span{t.began, earlier(t.revoked, j.crashed(t.process))}) {
			continue
		}
		for _, v := range j.versions[replicaJob{t.process, now.Name}] {
			if text := v.Schedule.String(); v.meets(between) && text != a.last.Schedule && text != now.Schedule {
				return true
			}
		}
	}
	return false
}

// previousWrite returns when the last write of the ledger that was acknowledged before at was sent.
func (j *judge) previousWrite(at time.Time) time.Time {
	i, _ := slices.BinarySearchFunc(j.writes, at, func(s span, at time.Time) int { return s.to.Compare(at) })
	if i == 0 {
		return time.Time{}
	}
	return j.writes[i-1].from
}

// balance checks that a job accounts for exactly the ticks that its mark has passed.
func (j *judge) balance(at time.Time, a *account, s scheduler.JobStatus) {
	if s.Mark.Before(a.last.Mark) {
		j.fail(P2, at, "the mark of %s fell from %s to %s", s.Name, clock(a.last.Mark), clock(s.Mark))
	}
	if skipped := s.Counts[scheduler.Skipped]; sum(s.Skips) != skipped {
		j.fail(P2, at, "job %s gives reasons for %d of %d skipped ticks", s.Name, sum(s.Skips), skipped)
	}
	least, most := j.booked(s)
	ticks, exact := series(a.last)
	if exact && ticks.Period() == 0 && a.next.IsZero() {
		a.next = ticks.Next(a.last.Mark)
		// A new job's mark is a millisecond before its beginning, and a tick at the beginning is not owed.
		if _, before := j.booked(a.last); before == 0 && a.next.Sub(a.last.Mark) == time.Millisecond {
			exact, a.next = false, time.Time{}
		}
	}
	exact = exact && (ticks.Period() == 0 || !a.next.IsZero())
	changed := s.Schedule != a.last.Schedule
	if changed {
		exact = exact && (markIsTimeOfEdit(s) || most == a.least)
	}
	if j.scheduleUnseen(a, s, at) {
		exact, a.next = false, time.Time{}
	}
	if changed && delayedFromMark(s) { // the old schedule's next tick may have come after the change
		exact, a.next = false, time.Time{}
	}

	var passed int64
	if exact {
		var last time.Time
		if passed, last = ticks.Count(a.next, s.Mark); passed > 0 {
			a.next = ticks.Next(last)
		}
		a.most += passed
	} else {
		if !a.next.IsZero() && !a.next.After(s.Mark) {
			passed = 1
		}
		a.most = most
	}
	a.least += passed
	if most < a.least || least > a.most {
		j.fail(P2, at, "job %s accounts for %d ticks and has %d waiting, but its mark has passed %d", s.Name, least, s.Waiting, a.least)
		a.least, a.most = least, most
	}
	a.least, a.most = max(a.least, least), min(a.most, most)

	if !exact || changed {
		a.next = time.Time{}
	}
	if next := nextUnbooked(s); !next.IsZero() {
		if !a.next.IsZero() && !a.next.Equal(next) {
			j.fail(P2, at, "the next tick of %s is %s, not %s", s.Name, clock(next), clock(a.next))
		}
		a.next = next
	}
	a.last, a.read = s, at
}

// matchRuns checks what the ledger has counted from base to l against what really ran.
func (j *judge) matchRuns(base, l reading) {
	ran, ranBefore := map[string]map[int64]bool{}, map[string]map[int64]bool{}
	for _, a := range j.attempts {
		if a.Triggered || j.isMixed(a.Job) || base.unsettled && !a.Tick.After(jobIn(base.Status, a.Job).Mark) || j.claimMayBeLost(a, l.At) {
			continue
		}
		if ran[a.Job] == nil {
			ran[a.Job], ranBefore[a.Job] = map[int64]bool{}, map[int64]bool{}
		}
		ran[a.Job][a.Tick.UnixNano()] = true
		if a.started.Before(l.At) {
			ranBefore[a.Job][a.Tick.UnixNano()] = true
		}
	}
	skips := j.reportedSkips(base, l, ran)
	for _, s := range l.Status.Jobs {
		if j.isMixed(s.Name) {
			continue
		}
		old := jobIn(base.Status, s.Name)
		_, most := j.booked(s)
		skipped := s.Counts[scheduler.Skipped] - old.Counts[scheduler.Skipped]
		unskipped := most - sum(old.Counts) - skipped
		cancelled := s.Counts[scheduler.Cancelled] - old.Counts[scheduler.Cancelled]
		if n := finished(s) - finished(old) - min(cancelled, j.unstartedClaims(s.Name, ran[s.Name])); n > int64(len(ran[s.Name])+len(old.Running)+old.Waiting) {
			j.fail(P2, l.At, "job %s counts %d finished runs, but %d ticks started", s.Name, n, len(ran[s.Name]))
		}
		if started := int64(len(ranBefore[s.Name])); started > unskipped {
			j.fail(P2, l.At, "%d ticks of %s started, but it accounts for %d", started, s.Name, unskipped)
		}
		if skips[s.Name] > skipped {
			j.fail(P2, l.At, "%d ticks of %s were reported skipped, but it counts %d", skips[s.Name], s.Name, skipped)
		}
		delete(ranBefore, s.Name)
	}
	for name, ticks := range ranBefore {
		if len(ticks) > 0 {
			j.fail(P2, l.At, "job %s ran, but is not in the ledger", name)
		}
	}
}

// unstartedClaims counts the job's ticks that were claimed and did not run. One that waits for its next attempt can be replaced.
func (j *judge) unstartedClaims(job string, ran map[int64]bool) int64 {
	ticks := map[int64]bool{}
	for _, c := range j.claimed {
		if c.job == job && !c.Triggered && !ran[c.Tick.UnixNano()] {
			ticks[c.Tick.UnixNano()] = true
		}
	}
	return int64(len(ticks))
}

// reportedSkips counts each job's ticks that were reported skipped between two
// readings, and checks that none of them ran.
func (j *judge) reportedSkips(base, l reading, ran map[string]map[int64]bool) map[string]int64 {
	skips := map[string]int64{}
	for _, e := range j.Events {
		r := e.Result
		if e.Kind != Reported || r.Outcome != scheduler.Skipped || r.Triggered || r.Term == 0 {
			continue
		}
		if base.unsettled && (r.Term < termOf(base.Status) || e.At.Before(base.At) || !r.Tick.After(jobIn(base.Status, r.Job).Mark)) {
			continue
		}
		if e.At.Before(l.At) {
			skips[r.Job] += r.Count
		}
		for tick := range ran[r.Job] {
			if r.Tick.UnixNano() <= tick && tick <= r.LastTick.UnixNano() {
				j.fail(P2, e.At, "tick %s of %s both ran and was skipped", clock(time.Unix(0, tick)), r.Job)
			}
		}
	}
	return skips
}

// finished counts the runs that lived to report an outcome of their own.
func finished(s scheduler.JobStatus) int64 {
	return sum(s.Counts) - s.Counts[scheduler.Skipped] - s.Counts[scheduler.Interrupted]
}
