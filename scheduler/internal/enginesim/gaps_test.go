package enginesim

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file has all that the product does not promise, and that a judge would otherwise require.

// mayRepeatItsTicks reports whether an operator has lowered the mark below a tick, of its job or of one that it may come after.
func (w *world) mayRepeatItsTicks(key runKey) bool {
	return !key.time().After(w.rewound[key.job]) || slices.ContainsFunc(upstreams[baseName(key.job)], func(upstream string) bool {
		return w.mayRepeatItsTicks(runKey{job: upstream, tick: key.tick})
	})
}

// isNotMeantToRun reports whether ticks are skipped that even at-least-once delivery does not run.
func isNotMeantToRun(r *jobstate.Result) bool {
	return slices.Contains([]string{"calendar", "disabled", "foreign-leader", "schedule-changed"}, r.Reason)
}

// isMadeUpFor reports whether a one-off that has failed may go: a trigger has done its work, or a later notification counts it.
func isMadeUpFor(c *change, record *record) bool {
	hasDoneItsWork := func(r *jobstate.Result) bool { return r.Triggered && r.Outcome == jobtype.Succeeded }
	return isNotification(c.job) || record.oneOff && slices.ContainsFunc(c.results, hasDoneItsWork)
}

// givesNameBack reports whether a stored job may just have got its name back. The configured one's ticks end there.
func givesNameBack(entry *jobstate.JobState) bool {
	if entry.Stored == nil {
		return false
	}
	isOneOffThatHadItsTick := entry.Stored.Spec.IsOneOff() && entry.Schedule == entry.Stored.Spec.Schedule && hasItem(entry, func(o *jobstate.Owed) bool { return o.OneOff })
	return entry.Schedule == "" || isOneOffThatHadItsTick
}

// knowsTicksWithoutTask reports whether a put or a delete settles a stored job's ticks, though the leader lacks the job's
// task or calendar. Otherwise it cannot tell them: a put leaves them to the new spec, and a delete records none.
func knowsTicksWithoutTask(spec jobtype.EncodedSpec, scheduleOfEntry string) bool {
	return spec.IsOneOff() || spec.Except == "" && (spec.Schedule == scheduleOfEntry || timetableOf(spec.Schedule).kind != cron)
}

// waitsForItsName reports whether a one-off's tick is skipped as a configured job takes its name. Its spec is set aside, and runs later.
func waitsForItsName(c *change, d deed) bool {
	return d.run.isNew && d.result.Reason == "schedule-changed" && c.new.Shadowed != nil
}

// isStoppedByNameGivenBack reports whether a run is a tick of a configured job's backfill, whose status says that it has ended there.
func (r *role) isStoppedByNameGivenBack(c *change, record *record) bool {
	b := c.new.Backfill
	return b != nil && b.Request == record.key.request && b.Stopped != "" && c.new.Stored != nil && c.old.Stored == nil
}

// waitsForPausedFollower reports whether a backfill waits until a job that comes after its own is resumed.
func (l *loop) waitsForPausedFollower(job string) bool {
	for name, e := range l.role.store.entries {
		if e.job != nil && e.job.After == job && (l.isPaused(name, e.job) || l.waitsForPausedFollower(name)) {
			return true
		}
	}
	return false
}

// takesIDOfForgottenOneOff reports whether a put is kept as "may-have-run". It has the ID of the run that it may be, and starts only if an operator says so.
func takesIDOfForgottenOneOff(c *change, d deed) bool {
	return slices.ContainsFunc(c.results, func(r *jobstate.Result) bool { return r.Reason == "may-have-run" && r.Tick.Equal(d.run.tick) })
}

// takesIDOfForgottenTick reports whether a one-off is for the time of a tick that a recurring job of its name has had, and that job is forgotten.
// It is other work, and the horizon is only for one-offs. Remote work, which is found by its ID, gets another time.
func (r *role) takesIDOfForgottenTick(d deed) bool {
	earlier := r.promises.records[d.run.key]
	return d.run.OneOff && earlier != nil && !earlier.oneOff && earlier.state == ended && earlier.life < r.promises.drops[d.run.key.job]
}

// lacksPayloadFor reports whether failed work stays failed through a retry: it is of an earlier task, and its job has ended and has no payload to give it.
func (s *step) lacksPayloadFor(run owedRun) bool {
	return isGone(s.before) && run.Work != nil && run.Work.Task != s.before.Stored.Spec.Task
}

// waitsForItsEntry reports whether a configured job has no plan since a resting job may have its name. A fetch must be under way.
func (l *loop) waitsForItsEntry(job string) bool {
	return !l.state().Knows(job) && l.known.window.fetch != nil
}

// planOfFetched stands for the last plan of a job that has just been fetched. It needs none before the wake that it has rested with.
// So a job that has left the window has lost its place among those that wait for room, until it is planned again.
func planOfFetched(job *jobSpec, row resting.Filing) lastPlan {
	if row.Wake == resting.NoWake {
		return lastPlan{job: job}
	}
	return lastPlan{job: job, wake: time.UnixMilli(int64(row.Wake))}
}

// waitsForRequestThatFetches reports whether a job has no plan since a request that stops it waits, or is behind one that waits, for a fetch.
func (l *loop) waitsForRequestThatFetches(job string) bool {
	return l.known.window.fetch != nil && l.isAboutToStop(job)
}

// isOrphanUnread reports whether a claim of an earlier term still shows in the ledger, since it is ended only once its entry is fetched.
func (l *loop) isOrphanUnread(e entry, claim jobstate.Owed) bool {
	return e.rests && claim.Term != l.setup.Term && !l.state().Knows(e.name)
}

// isInUnreadLane reports whether a resting job keeps its class and its wake, whatever the time. A leader does not
// read a job that it cannot run: its task or its calendar is lacking, or a pause holds its lane.
func (l *loop) isInUnreadLane(row resting.Row) bool {
	entry := l.role.store.entries[row.Name].job
	return l.known.config.storedJob(row.Name, entry.Stored.Spec) == nil || l.state().IsPaused(entry.Lane(), l.wall())
}

// latestWakeFor returns the latest wake that a job may rest with. A plan that is due is put off a little while a request waits that stops the job.
func (l *loop) latestWakeFor(plan time.Time) time.Time {
	return later(plan, l.known.latestWall.Add(50*ms))
}

// restsAsIfResumed reports whether a job's pause had run out on the clock that wrote its entry. A request to resume all passes it over, and it ends by itself.
func restsAsIfResumed(job *jobstate.JobState, class resting.Class) bool {
	return !job.Pause.Until.IsZero() && class&jobstate.TraitPaused == 0
}

// isInDoubt reports whether a run is from before damage was found, and a put has since given its job a one-off that a lost entry may have run.
func (s *step) isInDoubt(run owedRun) bool {
	return s.request == nil && !run.tick.After(s.before.InDoubtUntil)
}
