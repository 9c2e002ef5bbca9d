package jobstate

import (
	"math"
	"time"
)

// This file applies requests to a State, and keeps their answers.

// Applier applies requests to a State, with no other change to it in between.
type Applier struct {
	// Leader is nil for a reader or a sender, which only foresees the answers.
	Leader Leader

	// decided has the results of the runs that requests have ended.
	decided Decision
	state   *State
	now     time.Time
	limits  Limits
	// usage is empty until a put is refused for lack of room.
	usage string
	// pendingTriggers is negative until they are counted.
	pendingTriggers int
}

// NewApplier returns an Applier. now is the time on the caller's clock.
func (s *State) NewApplier(now time.Time, limits Limits) *Applier {
	return &Applier{state: s, now: now.Truncate(time.Millisecond), limits: limits, pendingTriggers: -1}
}

// Results returns those of the runs that the requests have ended. They are to be reported once the State is written.
func (a *Applier) Results() []Result { return a.decided.Results }

// timeOf is when a request takes effect. The sender of a promised one was told so when it was made.
func (a *Applier) timeOf(r Request) time.Time {
	if r.Promised && !r.At.IsZero() {
		return earlier(r.At.Truncate(time.Millisecond), a.now)
	}
	return a.now
}

// plannerFor returns a planner that must start no run.
func (a *Applier) plannerFor(j *JobState) *planner {
	p := &planner{Situation: Situation{Now: a.now}, state: j, out: &a.decided, earlierResults: len(a.decided.Results), paused: j.Paused(a.now)}
	if a.Leader != nil {
		p.job = a.Leader.Definition(j.name)
		p.Situation = a.Leader.Situation(j.name)
	}
	if p.job == nil || p.job.Stored != j.Stored {
		p.job = j.jobOfEntry()
	}
	return p
}

// settleFirst comes before a request changes a job. The ticks that fell due before it join the queue.
func (p *planner) settleFirst(at time.Time, how reach) {
	j := p.state
	if j.Gone() || j.Stage() != Owned {
		return
	}
	knowsAllTicks := p.job.isDefined()
	switch { // a stored job may have had no plan since it was put
	case j.Stored == nil:
	case p.job.isDefined():
		p.adoptDefinition()
	default:
		knowsAllTicks = p.adoptSpec(how)
	}
	switch {
	case j.Unknown() && how == leaveNothing: // it has had no tick since it was removed
		p.collectAll(earlier(at, j.UnknownSince))
	case !knowsAllTicks || j.Schedule != p.job.ScheduleText || j.Unknown():
	case how == leaveNothing:
		p.collectAll(at)
	case !j.Disabled:
		p.collect(at, how)
	}
}

// Foresee applies the requests that have no answer to a State that will not be stored, and returns
// their answers. The State may lack jobs, so the leader's word on its room takes the place of limits.
func (s *State) Foresee(requests []Request, now time.Time) map[string]Answer {
	const unlimited = math.MaxInt / 2
	limits := Limits{Jobs: unlimited, Record: unlimited}
	if !s.Full {
		limits.StoredJobs, limits.StoredBytes = unlimited, unlimited
	}
	applier, answers := s.NewApplier(now, limits), map[string]Answer{}
	for _, r := range requests {
		if _, answered := s.Answers[r.ID]; !answered {
			answers[r.ID] = applier.Apply(r)
		}
	}
	return answers
}

// Apply carries out a request, or refuses it. Most requests only leave a note, on
// which the job's next Plan acts. Unless the caller keeps the answer with
// [State.SetAnswer], nothing shows that the request was applied.
func (a *Applier) Apply(r Request) Answer {
	if r.IsPutOrDelete() {
		defer a.measure(r.Job)
	}
	switch {
	case r.Kind == RequestLost:
		return refusal("the mailbox was damaged, so any requests that waited in it are lost")
	case r.Withdrawn:
		return refusal("its sender has withdrawn the request")
	case r.Kind == RequestYield, r.Kind == RequestVerdict, r.Kind == RequestPutMany:
		return Answer{}
	case r.Kind == RequestPauseAll:
		return a.pauseAll(r)
	case r.Kind == RequestResumeAll:
		return a.resumeAll(r)
	case r.Kind == RequestForgetUnknown:
		return a.forgetUnknown(r)
	case r.Kind == RequestEach:
		return a.each(r)
	case r.Kind == RequestForgetLost:
		return a.forgetLost()
	case a.state.Jobs[r.Job].Damage() != "":
		return a.applyToDamaged(r, a.state.Jobs[r.Job])
	}
	if why := a.whyNoRoom(r); why != "" {
		return Answer{Refusal: why, Cause: CauseFull}
	}
	if r.Kind == RequestPut {
		return a.put(r)
	}
	j := a.state.Jobs[r.Job]
	if key := j.findKey(r.Key); key != nil {
		j.touchUrgently() // the entry was read back, but may not be durable before it is written again
		return Answer{RunID: key.runID(j.name)}
	}
	// A job that is gone gets no new run, but those that it is still owed can be dealt with.
	addsRuns := r.Kind == RequestTrigger || r.Kind == RequestBackfill
	if j == nil || j.Gone() && (addsRuns || len(j.Owed) == 0) {
		return Answer{UnknownJob: true, Refusal: "the ledger does not have it"}
	}
	answer := a.applyToJob(r, j)
	if j.Gone() && j.NeedsTask() == nil {
		j.stopWaiting()
	}
	if answer.Refusal == "" {
		j.touchUrgently()
		a.state.affect(j)
	}
	return answer
}

func (a *Applier) applyToJob(r Request, j *JobState) Answer {
	if j.Stage() != Owned && r.Kind != RequestForget {
		return a.applyToMoving(r, j)
	}
	switch r.Kind {
	case RequestPause:
		a.pause(r, j)
	case RequestResume:
		a.resume(r, j)
	case RequestRewind:
		a.resume(r, j)
		// A mark just ahead is left alone: that is a tick which was claimed on another clock.
		if j.Mark.Sub(a.now) > Tolerance {
			a.plannerFor(j).takeBackTicksAfter(a.now)
			j.rewind(a.now)
		}
	case RequestTrigger:
		return a.trigger(r, j)
	case RequestBackfill:
		r.To = earlier(r.To, r.At) // so that its sender and a later leader find the same ticks
		answer := a.backfill(r, j)
		if r.Promised && answer.Refusal != "" && !j.Backfilling() { // its sender will look for it in the status
			j.Backfill = &Backfill{Request: r.ID, First: r.From, Last: r.To, ChangedAt: a.now, Stopped: answer.Refusal}
			j.touch()
		}
		return answer
	case RequestCancel:
		return a.cancel(r, j)
	case RequestRetry:
		return a.retry(r, j)
	case RequestForget:
		return a.forget(j)
	case RequestDelete:
		return a.delete(r, j)
	default:
		return refusal("the leader's release does not know the request %.40q", r.Kind)
	}
	return Answer{}
}

func (a *Applier) forget(j *JobState) Answer {
	switch {
	case j.Stored != nil:
		return refusal("job %q is a stored one: delete it", j.name)
	case !j.Unknown():
		return refusal("the latest leader has job %q: remove it there first", j.name)
	case j.isRunning():
		return refusal("a run of job %q is still going", j.name)
	}
	p := a.plannerFor(j)
	p.settleFirst(a.now, leaveNothing)
	p.cancelOwed(forgottenText)
	a.state.Drop(j.name)
	j.touchUrgently()
	return Answer{Forgotten: 1}
}

func (a *Applier) forgetUnknown(r Request) (answer Answer) {
	// A later leader may lack jobs that were known when the request was promised.
	isMeant := func(j *JobState) bool { return j.Unknown() && (!r.Promised || !j.UnknownSince.After(r.At)) }
	for _, j := range a.state.jobsThat(func(j *JobState) bool { return isMeant(j) && !j.isRunning() }) {
		if answer.Forgotten == maxForgottenAtOnce {
			answer.More = true
			break
		}
		answer.Forgotten += a.forget(j).Forgotten
	}
	return answer
}

func (j *JobState) isRunning() bool { return j.has((*Owed).Going) }

// SetAnswer records that a request was applied.
func (s *State) SetAnswer(id string, answer Answer) {
	s.Answers[id] = answer
	s.answersChanged = true
}

// Consume is SetAnswer for a success, where the write can remove the request's letter.
func (s *State) Consume(id string) {
	s.consumed = append(s.consumed, id)
	s.answersChanged = true
}

// DropAnswer is for a request that nobody can come across again.
func (s *State) DropAnswer(id string) {
	if _, answered := s.Answers[id]; answered {
		delete(s.Answers, id)
		s.answersChanged = true
	}
}
