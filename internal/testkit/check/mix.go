package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Mix describes the jobs that use what the model does not know: tasks, groups,
// chains, notifications, backfills, cancellations, calendars and checkpoints. They are judged
// by promises that hold under any policy.
//
// Their schedules are cron expressions or one-offs. Each keeps its on-interrupt and its
// notifications in all versions. After Calm, each replica has all their tasks and
// calendars, none is paused, and their runs are quick.
type Mix struct {
	// Has reports whether a job is one of them, or a notification of one.
	Has func(job string) bool
	// Tasks has each by its name. They never change.
	Tasks map[string]scheduler.Job
	// Groups has the highest limit that each has had.
	Groups map[string]int
	// Calendars are those that stored jobs name.
	Calendars map[string]*schedule.Calendar
	// StartsProcesses says that one of the jobs or tasks does.
	StartsProcesses bool
}

func (j *judge) isMixed(job string) bool { return j.Mix != nil && j.Mix.Has(job) }

func (j *judge) judgeMix() {
	if len(j.ledgers) == 0 {
		return
	}
	j.mixedTicksAreBooked()
	j.countsAreOfRuns()
	j.groupsHold()
	j.taskLimitsHold()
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

// unreadOrphans counts the claims of earlier terms that may rest. A leader ends each only when it reads its entry.
func (j *judge) unreadOrphans(status *scheduler.Status) (n int) {
	if j.Setup == nil || j.Setup.Window == 0 {
		return 0
	}
	for i := range status.Jobs {
		for _, run := range status.Jobs[i].Running {
			if status.Jobs[i].Task != "" && run.Term != 0 && run.Term < termOf(status) {
				n++
			}
		}
	}
	return n
}

// groupsHold checks the limits in each state of the ledger, and on the attempts that really go on in a term.
func (j *judge) groupsHold() {
	for _, l := range j.ledgers {
		for _, g := range l.Status.Groups {
			if g.Task == "" && g.Running-j.unreadOrphans(l.Status) > j.Mix.Groups[g.Name] {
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

// taskLimitsHold counts the attempts that go on in a term.
func (j *judge) taskLimitsHold() {
	type place struct {
		task string
		term uint64
	}
	going := map[place]int{}
	for _, e := range j.Events {
		in, limit := place{e.Run.Task, e.Run.Term}, j.Mix.Tasks[e.Run.Task].MaxConcurrent
		switch e.Kind {
		case Ended:
			going[in]--
		case Started:
			going[in]++
			if limit > 0 && going[in] > limit {
				j.fail(Groups, e.At, "%s has %d runs of task %s", e.Process, going[in], in.task)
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
		if excluded, allowed := j.exclusions(a.Job, a.Tick); excluded && !allowed && !j.mayBeRetriedOneOff(a.Job) {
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

// runsProgress checks that no retry and no run that resumes goes on from before a checkpoint.
func (j *judge) runsProgress() {
	saves := map[string][]*Event{}
	for i, e := range j.Events {
		if e.Kind == Saved {
			saves[e.Run.ID] = append(saves[e.Run.ID], &j.Events[i])
		}
	}
	for _, a := range j.attempts {
		isOwn := func(saver *attempt) bool { return saver != a && saver.ID == a.ID && saver.Payload == a.Payload }
		if a.step > 0 && !slices.ContainsFunc(j.attempts, isOwn) {
			j.fail(Progress, a.started, "%s was given the checkpoint of other work", a.ID)
		}
		for _, saved := range saves[a.ID] {
			isRetry := saved.Run.Term == a.Term && saved.Run.Attempt < a.Attempt
			isResumed := saved.Run.Term < a.Term && a.job.OnInterrupt == scheduler.OnInterruptResume
			isSameWork := saved.Run.Payload == a.Payload // a one-off that is mended begins anew
			if (isRetry || isResumed) && isSameWork && a.step < saved.Step && !j.unsettled.meet(span{time.Time{}, a.started}) {
				j.fail(Progress, a.started, "term %d saved step %d of %s, but term %d went on after step %d", saved.Run.Term, saved.Step, a.ID, a.Term, a.step)
			}
		}
	}
}

// mayStarve reports whether the limit on processes, which promises no order, may keep the Mix's jobs
// waiting. One that waits for a process also holds up its group, its followers and its notifications.
func (j *judge) mayStarve() bool { return j.Setup.MaxProcesses > 0 && j.Mix.StartsProcesses }

// mixRecovers checks that nothing from the storm is left to do at the end.
func (j *judge) mixRecovers() {
	l, settled := j.lastLedger(), j.calm.Add(j.Recovery)
	for _, s := range l.Status.Jobs {
		if !j.isMixed(s.Name) || s.Unknown || s.Disabled || s.Paused || j.mayStarve() {
			continue
		}
		if s.TaskMissing || s.ScheduleError != "" && !HidesStoredJob(s) {
			j.fail(Recovery, l.At, "job %s cannot run: %s", s.Name, cmp.Or(s.ScheduleError, "its task is missing"))
		}
		if s.Next != nil && s.Next.Before(settled) {
			j.fail(Recovery, l.At, "tick %s of %s is still unclaimed", clock(*s.Next), s.Name)
		}
		if ticks, ok := series(s); ok && s.Next == nil && !s.Excluded && !s.Deleted && ticks.Once().IsZero() && s.Schedule != "-" && len(s.Running) == 0 {
			j.fail(Recovery, l.At, "job %s has no next tick", s.Name)
		}
		if j.waitsThroughout(s.Name, j.calm.Add(j.Recovery/2)) && !HidesStoredJob(s) { // what that one is owed waits for its name
			j.fail(Recovery, l.At, "job %s still has %d runs waiting", s.Name, s.Waiting)
		}
		if s.Backfill != nil && !s.Backfill.Ended {
			j.fail(Recovery, l.At, "the backfill of %s is still at %d of %d", s.Name, s.Backfill.Done, s.Backfill.Total)
		}
	}
}

// waitsThroughout reports whether a job has a run waiting in each reading from a time on.
func (j *judge) waitsThroughout(job string, from time.Time) bool {
	return !slices.ContainsFunc(j.ledgers, func(l reading) bool { return l.At.After(from) && jobIn(l.Status, job).Waiting == 0 })
}
