package jobstate

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is failed work: the runs that stay in the queue after their final result, until an operator acts.

const (
	// maxFailed is how many items of failed work a job may have before it starts no new run.
	maxFailed = 250
	// keptErrors is how many of them have their error's text. The history has the others.
	keptErrors = 3
)

// keeps reports whether a run that ends with r stays as failed work.
func (j *Job) keeps(o *Owed, r *Result) bool {
	switch {
	case r.Outcome == jobtype.Succeeded, o.Deleted:
		return false
	case r.Kept:
		return true
	case o.OneOff:
		isReplacedByLaterPut := r.Outcome == jobtype.Cancelled && !o.Cancelled && !o.isLatestPut()
		return !isReplacedByLaterPut
	}
	hasLostItsTask := j.Stored != nil && o.IsForOtherWork(j) && o.Work.Task != "" // and with that its retries and its delivery
	return (j.AtLeastOnce || o.Counted || hasLostItsTask) && r.Outcome.IsFailure() && !o.Cancelled
}

// keep moves the i'th item to Failed. A row of ticks that have failed alike takes one item.
func (j *JobState) keep(i int, job *Job, r *Result, now time.Time) {
	o := j.endAttempt(i, r, now)
	o.State, o.Standing, o.Counted, o.Cancelled = Failed, Fresh, true, false
	o.From, o.Released = time.Time{}, time.Time{}

	// Nobody could tell the ticks of a custom schedule once it has changed.
	if before := j.lastBefore(i, isFailed); before != nil && !job.Custom && before.absorb(o, job.Schedule) {
		before.Failure = o.Failure
		j.remove(i)
	}
	newer := 0
	for k := len(j.Owed) - 1; k >= 0; k-- {
		if item := &j.Owed[k]; item.State == Failed {
			newer++
			if newer > keptErrors && item.Failure.Error != "" {
				item.Failure = &Failure{Outcome: item.Failure.Outcome, At: item.Failure.At}
			}
		}
	}
}

func isFailed(o *Owed) bool { return o.State == Failed }

// HasFailedWork reports whether the job keeps any.
func (j *JobState) HasFailedWork() bool { return j.has(isFailed) }

// KeepsAsFailed reports whether the run with an ID is among the job's failed work.
func (j *JobState) KeepsAsFailed(id string) bool {
	return j.has(func(o *Owed) bool { return o.State == Failed && o.spans(j.name, id) })
}

// spans reports whether a run's ID fits the item, with a tick that is within its own.
func (o *Owed) spans(job, id string) bool {
	tick, _ := TickOfRunID(id)
	return !tick.Before(o.Tick) && !tick.After(o.LastTick()) && runID(job, tick, o.Variant, o.Request) == id
}

// revive moves the i'th item from Failed to Waiting, with all of the job's retries before it.
func (j *JobState) revive(i int, now time.Time) {
	o := &j.Owed[i]
	o.State, o.Standing, o.From = Waiting, Insisted, now
	o.Failure, o.Forgiven, o.Reruns, o.ToldStuck = nil, o.Failures, 0, false
	if j.isOfEarlierTask(o) { // only the present task can run it
		j.setWork(i, j.presentWork())
		j.setCheckpoint(i, nil, time.Time{})
	}
	j.touchUrgently()
}

func (j *JobState) isOfEarlierTask(o *Owed) bool { return o.Work != nil && o.Work.Task != j.task() }

// retry starts the job's failed work again, or the one run that the request names. That may also be one that waits for a retry.
func (a *Applier) retry(r Request, j *JobState) (answer Answer) {
	if j.Shadowed != nil && j.has(func(o *Owed) bool { return o.State == Failed && o.Work != nil }) {
		return refusal("job %q has failed work of the stored job that is set aside: rename the configured job first", j.name)
	}
	lacksPayload := false
	for _, i := range a.plannerFor(j).pick(r.RunID) {
		switch o := &j.Owed[i]; {
		case o.State == Failed && j.Gone() && j.isOfEarlierTask(o):
			lacksPayload = true
		case o.State == Failed:
			answer.Retried += int(o.Count())
			j.revive(i, a.now)
		case r.RunID != "" && o.WaitsForRetry():
			answer.Retried++
			o.From = earlier(o.From, a.now)
		}
	}
	switch {
	case answer.Retried > 0 || r.Promised:
		return answer
	case lacksPayload:
		return refusal("job %q has ended, and its failed work is for another task than its last: put it again with the task that is to run that", j.name)
	case r.RunID != "":
		return refusal("job %q has no run %.160q that has failed or waits for a retry", j.name, r.RunID)
	}
	return refusal("job %q has no failed work", j.name)
}

// pick returns the indexes of all items or, with an ID, that of the one run, which it cuts out of its stretch.
func (p *planner) pick(id string) (indexes []int) {
	j := p.state
	tick, _ := TickOfRunID(id)
	for i := 0; i < len(j.Owed); i++ {
		o := &j.Owed[i]
		if id == "" {
			indexes = append(indexes, i)
			continue
		}
		if !o.spans(j.name, id) {
			continue
		}
		s, _ := p.scheduleOf(o)
		if _, last := s.Count(o.Tick, tick); !last.Equal(tick) {
			continue
		}
		if j.cut(i, tick.Add(-time.Nanosecond), s) {
			i++
		}
		if j.Owed[i].Tick.Equal(tick) && j.cut(i, tick, s) {
			return []int{i}
		}
	}
	return indexes
}

// discard drops those of the given items that are failed work, and returns the number of their runs.
// A one-off whose run is discarded is deleted.
func (j *JobState) discard(indexes []int, now time.Time) (runs int) {
	endsJob := false
	for _, i := range slices.Backward(indexes) {
		if j.Owed[i].State == Failed {
			runs += int(j.Owed[i].Count())
			endsJob = endsJob || j.Owed[i].isLatestPut()
			j.remove(i)
		}
	}
	if endsJob && j.Stored != nil && !j.Gone() {
		j.end(now)
	}
	return runs
}
