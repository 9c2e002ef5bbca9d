package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Mix describes the jobs that use what the model of the policies does not know: tasks, groups,
// chains, notifications, backfills, cancellations, calendars and checkpoints. They are judged
// by promises that hold under any policy.
//
// Their schedules are cron expressions or one-offs. Each keeps its on-interrupt and its
// notifications in all versions. After Calm, each replica has all their tasks and
// calendars, none is paused, and their runs are quick.
type Mix struct {
	// Has reports whether a job is one of them, or a notification of one.
	Has func(job string) bool
	// Groups has the highest limit that each has had.
	Groups map[string]int
	// Calendars are those that stored jobs name.
	Calendars map[string]*schedule.Calendar
}

func (j *judge) isMixed(job string) bool { return j.Mix != nil && j.Mix.Has(job) }

func (j *judge) judgeMix() {
	if len(j.ledgers) == 0 {
		return
	}
	j.mixedTicksAreBooked()
	j.countsAreOfRuns()
	j.groupsHold()
	j.followUpsFollowSuccesses()
	j.triggeredSuccessesAreFollowed()
	j.filtersHold()
	j.runsProgress()
	j.notificationsAreTrue()
	j.resultsAreTold()
	j.requestsTakeEffect()
	j.mixRecovers()
}

func (j *judge) lastLedger() reading { return j.ledgers[len(j.ledgers)-1] }

// mixedAttempts returns the attempts of the Mix's jobs that match.
func (j *judge) mixedAttempts(matches func(*attempt) bool) (found []*attempt) {
	for _, a := range j.attempts {
		if j.isMixed(a.Job) && matches(a) {
			found = append(found, a)
		}
	}
	return found
}

func (a *attempt) succeeded() bool { return !a.ended.Equal(never) && !a.failed }

// requestOf returns the request that a triggered run's or a backfill's ID names.
func requestOf(id string) string {
	_, request, _ := strings.Cut(id, "~")
	return request
}

// renamed returns the ID that another job's run has for the same tick and request.
func renamed(id, job string) string { return job + id[strings.Index(id, "@"):] }

// allVersions returns every version of a configured job, on any process.
func (j *judge) allVersions(job string) (found []version) {
	for key, versions := range j.versions {
		if key.job == job {
			found = append(found, versions...)
		}
	}
	return found
}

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

// groupsHold checks the limits in each state of the ledger, and on the attempts that really go on in a term.
func (j *judge) groupsHold() {
	for _, l := range j.ledgers {
		for _, g := range l.Status.Groups {
			if g.Running > j.Mix.Groups[g.Name] {
				j.fail(Groups, l.At, "the ledger has %d runs in group %s", g.Running, g.Name)
			}
		}
	}
	type place struct {
		group string
		term  uint64
	}
	going := map[place]int{}
	for _, e := range j.Events {
		if e.Kind != Started && e.Kind != Ended || e.Job.Group == "" {
			continue
		}
		in := place{e.Job.Group, e.Run.Term}
		if e.Kind == Ended {
			going[in]--
			continue
		}
		going[in]++
		if going[in] > j.Mix.Groups[in.group] {
			j.fail(Groups, e.At, "%s has %d runs in group %s", e.Process, going[in], in.group)
		}
	}
}

func (j *judge) followUpsFollowSuccesses() {
	for _, a := range j.mixedAttempts(func(a *attempt) bool { return a.job.After != "" && !j.tickMayAlsoFollow(a.Job) }) {
		upstream := renamed(a.ID, a.job.After)
		followed := slices.ContainsFunc(j.attempts, func(u *attempt) bool { return u.ID == upstream && u.succeeded() && !u.ended.After(a.started) })
		if !followed && !(a.Triggered && j.everAsked(Trigger, a.Job)) {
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
			if !mayBeSkipped && !j.mayStarve(s.Name) && !j.unsettled.meet(span{l.At, never}) {
				j.fail(Chains, l.At, "no run of %s followed %s", s.Name, last.ID)
			}
		}
	}
}

// exclusions reports whether any version of a job excludes a tick, and whether any allows it.
func (j *judge) exclusions(job string, tick time.Time) (excluded, allowed bool) {
	consider := func(ticks schedule.Schedule, filter schedule.Filter) {
		excludes, _ := filter.Excludes(ticks, tick)
		excluded, allowed = excluded || excludes, allowed || !excludes
	}
	for _, v := range j.allVersions(job) {
		consider(v.Schedule, schedule.Filter{NotBefore: v.NotBefore, NotAfter: v.NotAfter, Except: v.Except})
	}
	for _, c := range j.calls {
		if c.is(Put, job) {
			filter := schedule.Filter{NotBefore: c.Spec.NotBefore, NotAfter: c.Spec.NotAfter}
			for _, name := range c.Spec.Except {
				filter.Except = append(filter.Except, j.Mix.Calendars[name])
			}
			consider(c.Spec.Schedule, filter)
		}
	}
	return excluded, allowed
}

func (j *judge) filtersHold() {
	for _, a := range j.mixedAttempts(func(a *attempt) bool { return !a.Triggered || j.isOfBackfill(a.Job, a.ID) }) {
		if excluded, allowed := j.exclusions(a.Job, a.Tick); excluded && !allowed {
			j.fail(Calendars, a.started, "%s started, though its tick is excluded", a.ID)
		}
	}
	for _, e := range j.Events {
		if e.Kind != Reported || e.Result.Reason != "calendar" {
			continue
		}
		for _, tick := range []time.Time{e.Result.Tick, e.Result.LastTick} {
			if excluded, _ := j.exclusions(e.Result.Job, tick); !excluded {
				j.fail(Calendars, e.At, "tick %s of %s was skipped, though nothing excludes it", clock(tick), e.Result.Job)
			}
		}
	}
}

// runsProgress checks retries and checkpoints.
func (j *judge) runsProgress() {
	attempts, saves := map[string][]*attempt{}, map[string][]*Event{}
	for i, e := range j.Events {
		if e.Kind == Saved {
			saves[e.Run.ID] = append(saves[e.Run.ID], &j.Events[i])
		}
	}
	for _, a := range j.mixedAttempts(func(a *attempt) bool { return !j.tickMayAlsoFollow(a.Job) }) {
		tried := 0
		for _, before := range attempts[a.ID] {
			if !sharesRetries(before, a) {
				continue
			}
			tried++
			if before.succeeded() {
				j.fail(Progress, a.started, "%s was retried after it had succeeded", a.ID)
			}
		}
		if tried > a.job.Retries {
			j.fail(Progress, a.started, "%s had %d attempts, with %d retries", a.ID, tried+1, a.job.Retries)
		}
		attempts[a.ID] = append(attempts[a.ID], a)
		for _, saved := range saves[a.ID] {
			isRetry := saved.Run.Term == a.Term && saved.Run.Attempt < a.Attempt
			isResumed := saved.Run.Term < a.Term && a.job.OnInterrupt == scheduler.OnInterruptResume && len(j.unsettled) == 0
			if (isRetry || isResumed) && a.step < saved.Step {
				j.fail(Progress, a.started, "term %d saved step %d of %s, but term %d went on after step %d", saved.Run.Term, saved.Step, a.ID, a.Term, a.step)
			}
		}
	}
}

// mayStarve reports whether a job needs a process, or shares a group with one that does.
// The limit on processes promises no order.
func (j *judge) mayStarve(string) bool {
	return j.Setup.MaxProcesses > 0 && slices.ContainsFunc(j.Events, func(e Event) bool {
		return e.Kind == Set && j.isMixed(e.Job.Name) && e.Job.StartsProcess
	})
}

// mixRecovers checks that nothing from the storm is left to do at the end.
func (j *judge) mixRecovers() {
	l, settled := j.lastLedger(), j.calm.Add(j.Recovery)
	for _, s := range l.Status.Jobs {
		if !j.isMixed(s.Name) || s.Unknown || s.Disabled || s.Paused || j.mayStarve(s.Name) {
			continue
		}
		if s.TaskMissing || s.ScheduleError != "" {
			j.fail(Recovery, l.At, "job %s cannot run: %s", s.Name, cmp.Or(s.ScheduleError, "its task is missing"))
		}
		if s.Next != nil && s.Next.Before(settled) {
			j.fail(Recovery, l.At, "tick %s of %s is still unclaimed", clock(*s.Next), s.Name)
		}
		if ticks, ok := series(s); ok && s.Next == nil && !s.Excluded && ticks.Once().IsZero() && s.Schedule != "-" && len(s.Running) == 0 {
			j.fail(Recovery, l.At, "job %s has no next tick", s.Name)
		}
		if s.Backfill != nil && !s.Backfill.Ended {
			j.fail(Recovery, l.At, "the backfill of %s is still at %d of %d", s.Name, s.Backfill.Done, s.Backfill.Total)
		}
	}
}
