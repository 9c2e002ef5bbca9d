package jobstate

import (
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file ends the waiting runs that the job's definition leaves out, before any run starts.

func (p *planner) review() {
	p.endCancelled()
	for i := 0; i < len(p.state.Owed); {
		if changed := p.reviewItem(i); !changed {
			i++
		}
	}
}

// reviewItem reports whether the i'th item has become another.
func (p *planner) reviewItem(i int) (changed bool) {
	o := &p.state.Owed[i]
	// Remote work that is known to exist can still be followed to its end.
	mayNotExist := o.State == Detached && o.Place == ""
	switch {
	case o.State == Detached && !p.job.Remote:
		p.giveUp(i, "the job no longer runs as a Kubernetes Job, so nobody follows the one that this run may have")
	case o.State != Waiting && !mayNotExist:
		return false
	case o.IsForOtherWork(p.job) && p.state.isSetAside(o):
		return false
	case o.IsForOtherWork(p.job):
		p.endOtherWork(i)
	case mayNotExist:
		return false
	case !o.InterruptedAt.IsZero():
		return p.reviewInterrupted(i)
	case o.WaitsForRetry() && o.Failures-o.Forgiven > p.job.Retries.limit():
		p.end(i, o.failedResult(p.job.Name), "this leader's definition of the job has no retry left")
	case p.stopBackfillOfUnknownTicks(o), p.skipUnknownTicks(i):
	case !o.isUnstarted() || o.Source == FromTrigger || o.Source == FromBackfill:
		return false
	case p.Placement.Belongs != "" && o.Source == FromSchedule: // its next role decides
		return false
	default:
		return p.skipTooOld(i) || o.Source == FromSchedule && p.applyCatchUp(i)
	}
	return true
}

func (p *planner) giveUp(i int, why string) {
	r := p.state.Owed[i].result(p.job.Name, jobtype.Interrupted)
	r.GivenUp = true
	p.end(i, r, why)
}

// endOtherWork keeps what a stored job was owed, since no policy of its own leaves that out.
func (p *planner) endOtherWork(i int) {
	o := &p.state.Owed[i]
	switch {
	case o.hasBegun():
		p.giveUp(i, "the job was given other work before the run could start again")
	case o.isUnstartedBackfill():
		p.state.stopBackfill("the job was given other work", p.Now)
	default:
		r := o.skipped(p.job.Name, skipChanged)
		r.Kept = p.job.Stored != nil && (o.Work.Task != "" || p.job.AtLeastOnce)
		p.end(i, r, "")
	}
}

// reviewInterrupted lets this leader's definition decide, since the one that saw the interruption may have had none.
func (p *planner) reviewInterrupted(i int) (changed bool) {
	o := &p.state.Owed[i]
	r := o.result(p.job.Name, jobtype.Interrupted)
	r.HandedOver, r.Attempt = o.HandedOver, o.Attempt()
	p.job.JudgeInterruption(&r, o, o.Reruns, o.InterruptedAt)
	// How long a run had lasted must not count against it if it was handed over, or will resume.
	windowBegins := later(o.ClaimedAt, o.Released)
	if o.HandedOver || p.job.Resume {
		windowBegins = later(windowBegins, o.InterruptedAt)
	}
	isTooOld := !p.pauseHolds(o) && p.Now.Sub(windowBegins) > max(p.job.CatchUpWindow, Tolerance)
	if isTooOld && !r.Final && r.RetryAt.IsZero() {
		r.Final, r.GivenUp, r.Error = true, true, "its leader's term ended, and the catch-up window passed before it could start again"
		if p.job.Retries.OfInterrupted {
			p.job.JudgeFailure(&r, o, Advice{}, o.InterruptedAt)
		}
	}
	switch {
	case r.Final:
		p.end(i, r, "this leader's definition of the job does not run it again")
	case !r.RetryAt.IsZero():
		p.state.awaitRetry(i, &r, p.Now)
	default:
		return false
	}
	return true
}

// scheduleOf returns the schedule that has an item's ticks. If that is code which
// this process does not have, it returns one that gives no further tick.
func (p *planner) scheduleOf(o *Owed) (_ schedule.Schedule, known bool) {
	if o.Stretch == nil {
		return p.job.Schedule, true
	}
	return p.job.scheduleNamed(o.Stretch.Schedule)
}

// skipUnknownTicks leaves only the first and the last tick of a stretch whose schedule is not known.
func (p *planner) skipUnknownTicks(i int) (skipped bool) {
	j := p.state
	if _, known := p.scheduleOf(&j.Owed[i]); known || !p.job.isDefined() {
		return false
	}
	between := j.Owed[i]
	last := between
	last.Tick, last.Stretch = between.Stretch.Last, nil
	j.Owed[i].Stretch = nil
	j.insert(i+1, last)
	if n := between.Count() - 2; n > 0 {
		between.Tick = between.Tick.Add(time.Millisecond)
		between.Stretch = &Stretch{Last: last.Tick.Add(-time.Millisecond), Count: n}
		j.insert(i+1, between)
		p.skip(i+1, skipChanged)
	}
	return true
}

// windowCutoff is the latest due time that is outside the catch-up window. However
// short the window, a tick that is on time is inside it.
func (p *planner) windowCutoff() time.Time {
	window := max(p.job.CatchUpWindow, Tolerance+p.overlapWait())
	return p.Now.Add(-window - time.Nanosecond)
}

func (p *planner) skipTooOld(i int) (skipped bool) {
	o, cutoff := &p.state.Owed[i], p.windowCutoff()
	if o.Tick.After(cutoff) || later(o.From, o.Released).After(cutoff) || p.pauseHolds(o) {
		return false
	}
	if o.Source == FromUpstream { // jitter is only for the job's own ticks
		return p.skipUpTo(i, cutoff, skipWindow)
	}
	return p.skipUpTo(i, p.lastDueBy(o, cutoff), skipWindow)
}

// applyCatchUp deals with the item's missed ticks, and reports whether it skipped any.
func (p *planner) applyCatchUp(i int) (skipped bool) {
	o := &p.state.Owed[i]
	var lastMissed time.Time
	switch cutoff := p.missedCutoff(p.job); {
	case o.Standing == Missed:
		lastMissed = o.LastTick()
	case o.Standing == Fresh && !o.Tick.After(cutoff):
		lastMissed = p.lastDueBy(o, cutoff)
	}
	switch {
	case lastMissed.IsZero():
	case p.job.CatchUp == jobtype.CatchUpNone || p.job.EveryReplica:
		return p.skipUpTo(i, lastMissed, skipMissed)
	case p.job.CatchUp == jobtype.CatchUpAll:
		p.state.setStanding(i, Backlog)
	case !o.OneOff: // a later put does not make up for it
		return p.skipUpTo(i, earlier(lastMissed, p.state.newestTick().Add(-time.Nanosecond)), skipMissed)
	}
	return false
}

// newestTick is that of the schedule's runs that are waiting or going.
func (j *JobState) newestTick() (newest time.Time) {
	for i := range j.Owed {
		if o := &j.Owed[i]; o.Source == FromSchedule && o.Active() {
			newest = later(newest, o.LastTick())
		}
	}
	return newest
}

// lastDueBy returns the item's newest tick that is due by limit, or zero.
func (p *planner) lastDueBy(o *Owed, limit time.Time) time.Time {
	s, _ := p.scheduleOf(o)
	return p.job.timing(o).lastDueBy(s, o.Tick, o.LastTick(), limit)
}

// skipUpTo skips the i'th item's ticks up to the given one, and reports whether there were any.
func (p *planner) skipUpTo(i int, tick time.Time, reason string) (skipped bool) {
	s, _ := p.scheduleOf(&p.state.Owed[i])
	if !p.state.cut(i, tick, s) {
		return false
	}
	p.skip(i, reason)
	return true
}

func (p *planner) skip(i int, reason string) {
	p.end(i, p.state.Owed[i].skipped(p.job.Name, reason), "")
}

func (o *Owed) skipped(job, reason string) Result {
	r := o.result(job, jobtype.Skipped)
	r.Reason = reason
	return r
}

// end gives the i'th item, which no leader is running, its final result. That gets the given error unless it has one.
func (p *planner) end(i int, r Result, why string) {
	p.sign(&r)
	r.Started = p.Now
	if r.Outcome == jobtype.Skipped { // its place in the history is its tick, or its request
		r.Started = p.state.Owed[i].AskedAt
	}
	if r.Error == "" {
		r.Error = why
	}
	p.state.conclude(i, p.job, &r, p.Now)
	p.out.Results = append(p.out.Results, r)
}

// TooLate reports whether a claim that took an outage to write must not start
// after all. The caller then gives it back with [State.GiveBack], and the next
// plan counts it as skipped.
func (s *State) TooLate(job *Job, start *Start, now time.Time) bool {
	j := s.Jobs[job.Name]
	switch {
	case j == nil, start.Source != FromSchedule, start.hasBegun(), start.Standing == Insisted: // catch-up is only about a tick's first start
		return false
	case now.Sub(later(start.Due, start.Released)) > max(job.CatchUpWindow, Tolerance):
		return true
	case start.Standing != Fresh && start.Standing != Missed, now.Sub(start.Due) <= Tolerance:
		return false
	case job.CatchUp == jobtype.CatchUpLatest && !start.OneOff:
		next, _ := job.Filter.FirstAllowed(job.Schedule, j.Next)
		return j.newestTick().After(start.Tick) || j.Expected(now) && !next.IsZero() && !job.due(next).After(now)
	}
	return job.CatchUp == jobtype.CatchUpNone
}
