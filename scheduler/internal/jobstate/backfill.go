package jobstate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file runs ticks that have passed. Each becomes a triggered run with the backfill's
// request, so it has an ID of its own, is not counted, and leaves the mark alone.

const (
	// MaxBackfill is the most ticks in one backfill.
	MaxBackfill = 10_000
	// keepBackfill is how long one that has ended stays to be seen.
	keepBackfill = 24 * time.Hour
	// followerPoll is how soon a backfill looks again whether the jobs that come after its own have caught up.
	followerPoll = 250 * time.Millisecond
)

// Backfill is a range of ticks to run, one at a time. It is a stored format.
type Backfill struct {
	Request string `json:"request"`
	// Schedule is the text of the one that the ticks are of.
	Schedule string    `json:"schedule"`
	First    time.Time `json:"first"`
	Last     time.Time `json:"last"`
	// Next is the oldest tick that has no claim, or zero.
	Next time.Time `json:"next,omitzero"`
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

// has reports whether a claim is for one of its ticks. b may be nil.
func (b *Backfill) has(c *Claim) bool { return b != nil && c.Request == b.Request }

// Backfilling reports whether the job has a backfill that has not ended.
func (j *JobState) Backfilling() bool {
	return j.Backfill != nil && (!j.Backfill.Next.IsZero() || j.hasBackfillClaim())
}

func (j *JobState) hasBackfillClaim() bool {
	return slices.ContainsFunc(j.Claims, func(c Claim) bool { return j.Backfill.has(&c) })
}

// ticksOf returns a job with only its ticks. That is the leader's own definition if there
// is one. What the entry alone gives has no calendars, and is nil for a custom schedule.
func (a *Applier) ticksOf(j *JobState) *Job {
	if a.Leader != nil {
		if job := a.Leader.Definition(j.name); job != nil && job.ScheduleText == j.Schedule {
			return job
		}
	}
	parsed, err := schedule.Parse(j.Schedule)
	if err != nil {
		return nil
	}
	return &Job{Name: j.name, Schedule: parsed, ScheduleText: j.Schedule}
}

// firstTickFrom returns the job's first tick that is not before from, or zero.
// A fixed rate is counted back from its next tick.
func (j *JobState) firstTickFrom(job *Job, from time.Time) time.Time {
	period := job.Schedule.Period()
	if period == 0 {
		return job.Schedule.Next(from.Add(-time.Nanosecond))
	}
	offset := j.Next.Sub(from) % period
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
	b := &Backfill{Request: r.ID, Schedule: j.Schedule, ChangedAt: a.now}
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
	return Answer{Backfill: new(*b)}
}

func (b *Backfill) include(tick time.Time) {
	if b.Total == 0 {
		b.First, b.Next = tick, tick
	}
	b.Last = tick
	b.Total++
}

// stopBackfill leaves out the ticks that have no claim yet, if there are any.
func (j *JobState) stopBackfill(why string, now time.Time) {
	if j.Backfill.hasTicksLeft() {
		j.Backfill.stop(why, now)
		j.touch()
	}
}

// hasTicksLeft is false for a nil Backfill.
func (b *Backfill) hasTicksLeft() bool { return b != nil && !b.Next.IsZero() }

func (b *Backfill) stop(why string, now time.Time) {
	b.Next, b.Stopped, b.ChangedAt = time.Time{}, why, now
}

// noteBackfillResult takes the final result of one of the backfill's runs.
func (j *JobState) noteBackfillResult(r *Result, now time.Time) {
	b := j.Backfill
	b.Done++
	if r.Outcome != jobtype.Succeeded {
		b.Failed++
	}
	b.ChangedAt, b.Took, b.GaveWayTo = now, r.Duration, time.Time{}
	j.touch()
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
	isBackfills := func(c Claim) bool { return p.state.Backfill.has(&c) && c.Going() }
	return p.Runs == 1 && slices.ContainsFunc(p.state.Claims, isBackfills)
}

// planBackfill comes last in a plan, so a backfill gets only the room that is left.
func (p *planner) planBackfill() {
	j, b := p.state, p.state.Backfill
	if b == nil || b.Next.IsZero() {
		return
	}
	if b.Schedule != j.Schedule {
		j.stopBackfill("the job's schedule has changed", p.Now)
		return
	}
	for !b.Next.IsZero() && p.job.excludes(b.Next) { // it was asked for with no leader, or before an edit
		p.advanceBackfill()
	}
	switch {
	case b.Next.IsZero():
	case j.hasBackfillClaim(), p.out.WaitsFor != NoRoomNeeded:
	case !p.overlapAllowsStart():
		p.waitForRuns()
	case j.followersAreBehind():
		p.wakeBy(p.Now.Add(followerPoll))
	case p.backfillShouldGiveWay():
		b.GaveWayTo = j.Next
		j.touch()
	case p.hasRoom(b.ChangedAt):
		claim := Claim{Tick: b.Next, Request: b.Request, AskedAt: p.Now}
		p.own(&claim)
		j.addClaim(claim)
		p.advanceBackfill()
		p.start(Start{Claim: claim, Due: p.Now})
	}
}

func (p *planner) advanceBackfill() {
	b := p.state.Backfill
	next := p.job.Schedule.Next(b.Next).UTC()
	if next.IsZero() && b.Next.Before(b.Last) { // a custom schedule has failed
		p.state.stopBackfill("the job's schedule gave no tick after "+b.Next.Format(time.RFC3339), p.Now)
		return
	}
	b.Next = next
	if b.Next.IsZero() || b.Next.After(b.Last) {
		// An edit of the calendars may have changed the number of runs.
		b.Next, b.Total = time.Time{}, b.Done
		if p.state.hasBackfillClaim() {
			b.Total++
		}
	}
	p.state.touch()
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

// followersAreBehind keeps a backfill from piling up more follow-ups than may wait.
func (j *JobState) followersAreBehind() bool {
	return slices.ContainsFunc(j.owner.followers[j.name], func(follower *JobState) bool {
		return !follower.Unknown() && (len(follower.FollowUps) > 0 || follower.followersAreBehind())
	})
}
