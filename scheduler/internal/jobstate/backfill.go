package jobstate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file runs ticks that have passed. They join the queue as one stretch. Each becomes a triggered
// run with the backfill's request, so it has an ID of its own, is not counted, and leaves the mark alone.

const (
	// MaxBackfill is the most ticks in one backfill.
	MaxBackfill = 10_000
	// keepBackfill is how long one that has ended stays to be seen.
	keepBackfill = 24 * time.Hour
	// followerPoll is how soon a backfill looks again whether the jobs that come after its own have caught up.
	followerPoll = 250 * time.Millisecond
)

// Backfill is the progress of a range of ticks that run one at a time. It is a stored format.
type Backfill struct {
	Request string    `json:"request"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
	// Done counts the runs with a final result, and Failed those of them that did not succeed.
	Total  int `json:"total"`
	Done   int `json:"done,omitempty"`
	Failed int `json:"failed,omitempty"`
	// ChangedAt is when it was asked for or stopped, or when its last run ended. Took is that run's duration.
	ChangedAt time.Time     `json:"changed"`
	Took      time.Duration `json:"tookNanos,omitempty"`
	// GaveWayTo is a live tick that it has waited for since its last run, or zero.
	GaveWayTo time.Time `json:"gaveWayTo,omitzero"`
	// Stopped says why the ticks that are left will not run.
	Stopped string `json:"stopped,omitempty"`
}

// ID names a backfill of the job. Each of its runs' IDs ends as this does.
func (b *Backfill) ID(job string) string { return job + "@backfill~" + b.Request }

// has reports whether an item has ticks of the backfill. b may be nil.
func (b *Backfill) has(o *Owed) bool {
	return b != nil && o.Source == FromBackfill && o.Request == b.Request
}

func (o *Owed) isUnstartedBackfill() bool { return o.Source == FromBackfill && o.isUnstarted() }

// Backfilling reports whether the job has a backfill that has not ended.
func (j *JobState) Backfilling() bool {
	return j.Backfill != nil && j.has(func(o *Owed) bool { return j.Backfill.has(o) && o.Active() && !o.Counted })
}

// NextOfBackfill returns the oldest tick of the backfill that has yet to start, or zero.
func (j *JobState) NextOfBackfill() time.Time {
	if i := j.first((*Owed).isUnstartedBackfill); i >= 0 {
		return j.Owed[i].Tick
	}
	return time.Time{}
}

// ticksOf returns a job with only its ticks. That is the leader's own definition if there
// is one. What the entry alone gives has no calendars, and is nil for a custom schedule.
func (a *Applier) ticksOf(j *JobState) *Job {
	if a.Leader != nil {
		if job := a.Leader.Definition(j.name); job != nil && job.ScheduleText == j.Schedule {
			return job
		}
	}
	if job := j.jobOfEntry(); !job.Custom {
		return job
	}
	return nil
}

// firstTickFrom returns the job's first tick that is not before from, or zero.
// A fixed rate is counted back from its next tick, or from its mark while it has none.
func (j *JobState) firstTickFrom(job *Job, from time.Time) time.Time {
	period := job.Schedule.Period()
	if period == 0 {
		return job.Schedule.Next(from.Add(-time.Nanosecond))
	}
	offset := cmp.Or(j.Next, j.Mark).Sub(from) % period
	return from.Add((offset + period) % period)
}

// whyNoTick returns "" if a trigger may have this tick. A job with no ticks of its own,
// or with ticks at no particular time, takes any that has passed.
func (a *Applier) whyNoTick(j *JobState, tick time.Time) string {
	if tick.Sub(a.now) > Tolerance {
		return fmt.Sprintf("the tick %s has yet to come", tick.Format(time.RFC3339))
	}
	job := a.ticksOf(j)
	if job == nil || j.Schedule == manualSchedule || job.Schedule.Period() > 0 {
		return ""
	}
	zone := cmp.Or(job.Schedule.Zone(), time.UTC)
	show := func(t time.Time) string { return t.In(zone).Format(time.RFC3339Nano) }
	switch next := j.firstTickFrom(job, tick); {
	case next.Equal(tick):
		return ""
	case next.IsZero():
		return fmt.Sprintf("job %q has no tick at %s, or after that", j.name, show(tick))
	default:
		return fmt.Sprintf("job %q has no tick at %s: the first after that is %s", j.name, show(tick), show(next))
	}
}

func (a *Applier) backfill(r Request, j *JobState) Answer {
	job := a.ticksOf(j)
	switch {
	case j.Unknown() && !r.Promised:
		return Answer{UnknownJob: true, Refusal: "the latest leader does not know it"}
	case j.Disabled && !r.Promised:
		return refusal("job %q is disabled", j.name)
	case j.Backfilling():
		return refusal("job %q has a backfill going, %s: wait for it, or cancel it", j.name, j.Backfill.ID(j.name))
	case j.After != "":
		return refusal("job %q comes after %q: backfill that job, and this one follows", j.name, j.After)
	case job == nil:
		return refusal("only a leader that has job %q knows its ticks: try again when there is one", j.name)
	case j.Schedule == manualSchedule || job.Schedule.IsFixedDelay() || !job.Schedule.Once().IsZero():
		return refusal("job %q has no regular ticks: trigger it with a tick", j.name)
	}

	to := earlier(r.To, a.now)
	b := &Backfill{Request: r.ID, ChangedAt: a.now}
	tick := j.firstTickFrom(job, r.From)
	for seen := 0; !tick.IsZero() && !tick.After(to); seen++ {
		if seen == MaxBackfill {
			return refusal("the range has over %d ticks of job %q: one backfill can reach %s", MaxBackfill, j.name, tick.Add(-time.Second).UTC().Format(time.RFC3339))
		}
		if !job.excludes(tick) {
			b.include(tick.UTC())
		}
		tick = job.Schedule.Next(tick)
	}
	if b.Total == 0 {
		return refusal("job %q has had no tick from %s to %s, apart from any that its calendars or bounds exclude", j.name, r.From.Format(time.RFC3339), r.To.Format(time.RFC3339))
	}
	j.Backfill = b
	o := Owed{Source: FromBackfill, Tick: b.First, Request: r.ID, AskedAt: a.now}
	withExcluded, _ := job.Schedule.Count(b.First, b.Last)
	o.endAt(b.Last, withExcluded, job.Schedule.String())
	j.push(o)
	return Answer{Backfill: new(*b)}
}

func (b *Backfill) include(tick time.Time) {
	if b.Total == 0 {
		b.First = tick
	}
	b.Last = tick
	b.Total++
}

// stopBackfill leaves out the ticks that have yet to start, if there are any.
func (j *JobState) stopBackfill(why string, now time.Time) {
	if j.has((*Owed).isUnstartedBackfill) {
		j.removeAll((*Owed).isUnstartedBackfill)
		j.Backfill.Stopped, j.Backfill.ChangedAt = why, now
	}
}

// stopBackfillOfUnknownTicks is for the ticks of a custom schedule that the job no longer has.
func (p *planner) stopBackfillOfUnknownTicks(o *Owed) (stopped bool) {
	if !o.isUnstartedBackfill() {
		return false
	}
	_, known := p.scheduleOf(o)
	if !known {
		p.state.stopBackfill("the job's schedule has changed", p.Now)
	}
	return !known
}

// noteBackfillResult takes the final result of one of the backfill's runs.
func (j *JobState) noteBackfillResult(o *Owed, r *Result, now time.Time) {
	b := j.Backfill
	if o.Counted { // an operator has retried it
		b.Failed--
	} else {
		b.Done++
	}
	if r.Outcome != jobtype.Succeeded {
		b.Failed++
	}
	b.ChangedAt, b.Took, b.GaveWayTo = now, r.Duration, time.Time{}
	j.correctBackfillTotal()
}

// correctBackfillTotal counts the runs once all have started, since an edit of the calendars may have changed their number.
func (j *JobState) correctBackfillTotal() {
	b := j.Backfill
	started := b.Done
	if b.Stopped == "" && !j.has((*Owed).isUnstartedBackfill) {
		started += j.countItems(j.isOpenBackfillRun)
		if started < b.Total {
			b.Stopped = fmt.Sprintf("a new calendar or bound excludes %d of its ticks", b.Total-started)
		}
	}
	b.Total = max(b.Total, started)
	j.touch()
}

// isOpenBackfillRun reports whether a run of the backfill has started, and has yet to get its result.
func (j *JobState) isOpenBackfillRun(o *Owed) bool {
	return j.Backfill.has(o) && !o.Counted && !o.isUnstarted()
}

func (j *JobState) expireBackfill(now time.Time) {
	if j.Backfill != nil && !j.Backfilling() && now.Sub(j.Backfill.ChangedAt) > keepBackfill {
		j.Backfill = nil
		j.touch()
	}
}

// onlyBackfillRuns reports whether the job's one run is a backfill's. Whatever the
// overlap policy, nothing is skipped for such a run, and nothing replaces it.
func (p *planner) onlyBackfillRuns() bool {
	return p.busy() == 1 && p.state.has(func(o *Owed) bool { return o.Source == FromBackfill && o.Going() })
}

// serveBackfill comes last in a plan, so a backfill gets only the room that is left.
func (p *planner) serveBackfill(i int) (goOn bool) {
	j, b, o := p.state, p.state.Backfill, &p.state.Owed[i]
	switch {
	case p.isHeld(o):
	case p.job.excludes(o.Tick):
		return p.leaveOutOfBackfill(i)
	case j.has(j.isOpenBackfillRun), p.out.WaitsFor != NoRoomNeeded:
	case !p.overlapAllowsStart():
		p.waitForRuns()
	case j.followersAreBehind():
		p.wakeBy(p.Now.Add(followerPoll))
	case p.backfillShouldGiveWay():
		b.GaveWayTo = j.Next
		j.touch()
	default:
		o.From = b.ChangedAt // its place in a group's queue
		if p.startIfRoom(i) {
			j.correctBackfillTotal()
		}
	}
	return false
}

// leaveOutOfBackfill drops the first tick of the i'th item, and reports whether it could.
func (p *planner) leaveOutOfBackfill(i int) bool {
	j := p.state
	s, _ := p.scheduleOf(&j.Owed[i])
	if !j.cut(i, j.Owed[i].Tick, s) {
		return false
	}
	j.remove(i)
	j.correctBackfillTotal()
	return true
}

// backfillShouldGiveWay reports whether a run as long as the last would make the next live
// tick late. A backfill waits for only one tick between two of its runs, so that it gets on.
func (p *planner) backfillShouldGiveWay() bool {
	j, b := p.state, p.state.Backfill
	if p.job.Overlap == jobtype.OverlapAllow || j.Next.IsZero() || p.job.excludes(j.Next) {
		return false
	}
	hasGivenWay := !b.GaveWayTo.IsZero() && !b.GaveWayTo.Equal(j.Next)
	return !hasGivenWay && p.Now.Add(b.Took+b.Took/4).After(p.job.due(j.Next))
}

// followersAreBehind keeps a backfill from piling up more follow-ups than may wait. A disabled job skips its new ones.
func (j *JobState) followersAreBehind() bool {
	return slices.ContainsFunc(j.owner.followers[j.name], func(follower *JobState) bool {
		return !follower.Unknown() && !follower.Disabled && (follower.has((*Owed).isUnstartedFollowUp) || follower.followersAreBehind())
	})
}
