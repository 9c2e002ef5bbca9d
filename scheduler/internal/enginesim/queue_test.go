package enginesim

import (
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file reads a job's queue run by run. It calls no code of the planner's.

// runKey has the parts of a run's ID.
type runKey struct {
	job              string
	tick             int64
	variant, request string
}

func keyOf(job string, o *jobstate.Owed) runKey {
	return runKey{job, o.Tick.UnixNano(), o.Variant, o.Request}
}

// keyOfResult is that of the first run, if the result is for several.
func keyOfResult(r *jobstate.Result) runKey {
	_, rest, _ := strings.Cut(r.ID, "@")
	rest, request, _ := strings.Cut(rest, "~")
	_, variant, _ := strings.Cut(rest, "_")
	return runKey{r.Job, r.Tick.UnixNano(), variant, request}
}

func (k runKey) time() time.Time { return time.Unix(0, k.tick).UTC() }

func (k runKey) String() string {
	return k.job + "@" + clockText(k.time()) + strings.TrimSuffix("_"+k.variant, "_") + strings.TrimSuffix("~"+k.request, "~")
}

// owedRun is one run of an item, which may be a stretch of them.
type owedRun struct {
	*jobstate.Owed
	key  runKey
	tick time.Time
	// isNew says that the run has become owed in the step that is being judged.
	isNew bool
}

func (run owedRun) id() string {
	one := *run.Owed
	one.Tick = run.tick
	return one.RunID(run.key.job)
}

// runsIn returns a job's runs in the order of its queue. entry may be nil.
func runsIn(job string, entry *jobstate.JobState) (runs []owedRun) {
	items := orNoEntry(entry).Owed
	for i := range items {
		o := &items[i]
		run := owedRun{Owed: o, key: keyOf(job, o), tick: o.Tick}
		runs = append(runs, run)
		for n := int64(1); o.Stretch != nil && n < o.Stretch.Count; n++ {
			run.tick = timetableOf(o.Stretch.Schedule).after(run.tick)
			run.key.tick = run.tick.UnixNano()
			runs = append(runs, run)
		}
	}
	return runs
}

func lastTickOf(o *jobstate.Owed) time.Time {
	runs := runsIn("", &jobstate.JobState{Owed: []jobstate.Owed{*o}})
	return runs[len(runs)-1].tick
}

// findRun returns nil if there is none.
func findRun(runs []owedRun, key runKey) *owedRun {
	for i := range runs {
		if runs[i].key.tick == key.tick && runs[i].key == key {
			return &runs[i]
		}
	}
	return nil
}

// findItem returns the item that begins with a run, or nil. entry may be nil.
func findItem(entry *jobstate.JobState, key runKey) *jobstate.Owed {
	items := orNoEntry(entry).Owed
	for i := range items {
		if keyOf(key.job, &items[i]) == key {
			return &items[i]
		}
	}
	return nil
}

func hasItem(entry *jobstate.JobState, matches func(*jobstate.Owed) bool) bool {
	return slices.ContainsFunc(orNoEntry(entry).Owed, func(o jobstate.Owed) bool { return matches(&o) })
}

func isGoing(o *jobstate.Owed) bool {
	return o.State == jobstate.Running || o.State == jobstate.Detached
}

func isKept(o *jobstate.Owed) bool { return o.State == jobstate.Failed }

func isActive(o *jobstate.Owed) bool { return !isKept(o) }

func hasBegun(o *jobstate.Owed) bool { return o.Failure != nil || !o.FirstClaimedAt.IsZero() }

// isUnstarted reports whether catch-up and overlap have a say on a run.
func isUnstarted(o *jobstate.Owed) bool {
	return o.State == jobstate.Waiting && !hasBegun(o) && o.Standing != jobstate.Insisted
}

func waitsForRetry(o *jobstate.Owed) bool {
	return o.State == jobstate.Waiting && o.Failure != nil && o.FirstClaimedAt.IsZero()
}

func isActiveTick(o *jobstate.Owed) bool { return o.Source == jobstate.FromSchedule && isActive(o) }

func isUnstartedTick(o *jobstate.Owed) bool {
	return o.Source == jobstate.FromSchedule && isUnstarted(o)
}

func isGone(entry *jobstate.JobState) bool {
	return entry.Stored != nil && (entry.Stored.Deleted || entry.Stored.Done != "")
}

func isNotification(job string) bool { return strings.HasPrefix(job, "on-") }

// workOf returns the task and the payload of a stored job, which may be nil.
func workOf(stored *jobstate.Stored) jobstate.Work {
	if stored == nil {
		return jobstate.Work{}
	}
	return jobstate.Work{Task: stored.Spec.Task, Payload: stored.Spec.Payload}
}

// workOfRun returns what a run would be called with.
func workOfRun(o *jobstate.Owed, entry *jobstate.JobState) jobstate.Work {
	if o.Work != nil {
		return *o.Work
	}
	return workOf(entry.Stored)
}
