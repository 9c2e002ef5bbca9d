package jobstate

import (
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is an operator's cancellation. A run that waits ends at once. One that is going
// is marked, and the leader that runs it cancels it.

const (
	cancelledText = "an operator has cancelled it"
	deletedText   = "the job was deleted"
	forgottenText = "an operator has forgotten the job"
)

// cancel is for what the request's RunID names, or else for all that the job is owed but its failed work.
func (a *Applier) cancel(r Request, j *JobState) Answer {
	if r.Failed {
		return a.discard(r, j)
	}
	var answer Answer
	p := a.plannerFor(j)
	p.settleFirst(a.timeOf(r), stopAtPause)
	if p.job.isStoredOneOff() || p.job.AtLeastOnce && p.job.isDefined() { // it is also owed the ticks of a pause
		p.settleFirst(a.timeOf(r), leaveNothing)
	}
	wholeBackfill := j.Backfilling() && r.cancels(j.Backfill.ID(j.name))
	if wholeBackfill {
		j.stopBackfill(cancelledText, a.now)
		answer.Backfill = new(*j.Backfill)
	}
	id := r.RunID
	if wholeBackfill {
		id = ""
	}
	picked := p.pick(id)
	for _, i := range picked {
		if o := &j.Owed[i]; o.Active() && (id == r.RunID || j.Backfill.has(o)) {
			o.Cancelled = true
			answer.Cancelled += int(o.Count())
		}
	}
	if id != "" {
		answer.Cancelled += j.discard(picked, a.now)
	}
	p.endCancelled()
	switch {
	case answer.Cancelled > 0 || wholeBackfill || r.Promised: // what it was promised for has ended
		return answer
	case r.RunID != "":
		return refusal("job %q has no run %.160q that is going or waiting", j.name, r.RunID)
	}
	return refusal("job %q has no run, trigger or backfill to cancel", j.name)
}

// discard is a cancellation that is only for failed work.
func (a *Applier) discard(r Request, j *JobState) Answer {
	runs := j.discard(a.plannerFor(j).pick(r.RunID), a.now)
	switch {
	case runs > 0 || r.Promised:
		return Answer{Cancelled: runs}
	case r.RunID != "":
		return refusal("job %q has no run %.160q among its failed work", j.name, r.RunID)
	}
	return refusal("job %q has no failed work", j.name)
}

func (r *Request) cancels(id string) bool { return !r.Failed && (r.RunID == id || r.RunID == "") }

// endCancelled gives a result to each waiting run that an operator has cancelled, or whose job was deleted.
func (p *planner) endCancelled() {
	isCancelled := func(o *Owed) bool { return o.State == Waiting && (o.Cancelled || o.Deleted) }
	for i := p.state.first(isCancelled); i >= 0; i = p.state.first(isCancelled) {
		if p.state.Owed[i].Deleted {
			p.cancelWaiting(i, deletedText)
		} else {
			p.cancelWaiting(i, cancelledText)
		}
	}
}

func (p *planner) cancelWaiting(i int, why string) {
	p.end(i, p.state.Owed[i].result(p.job.Name, jobtype.Cancelled), why)
}

// cancelOwed leaves only the runs that are going, and gives those no further attempt.
func (p *planner) cancelOwed(why string) {
	j := p.state
	j.stopBackfill(why, p.Now)
	j.removeAll(func(o *Owed) bool { return o.State == Failed || o.HandedOn })
	for i := range j.Owed {
		j.Owed[i].Deleted = true
		j.touch()
	}
	isWaiting := func(o *Owed) bool { return o.State == Waiting }
	for i := j.first(isWaiting); i >= 0; i = j.first(isWaiting) {
		p.cancelWaiting(i, why)
	}
}

// MarkPromisedCancellations follows a leader's read of the State. The leader ends the claims of an earlier
// term before it applies requests, and a run whose cancellation was promised must not end as interrupted.
func (s *State) MarkPromisedCancellations(waiting []Request) {
	for _, r := range waiting {
		j := s.Jobs[r.Job]
		if _, answered := s.Answers[r.ID]; answered || r.Kind != RequestCancel || !r.Promised || j == nil {
			continue
		}
		for i := range j.Owed {
			o := &j.Owed[i]
			isMeant := r.cancels(o.RunID(j.name)) || j.Backfill.has(o) && r.cancels(j.Backfill.ID(j.name))
			if isMeant && o.Going() {
				o.Cancelled = true
				j.touch()
			}
		}
	}
}

// IsCancelled reports whether an operator has cancelled a claim's run.
func (s *State) IsCancelled(job string, claim *Owed) bool {
	j, i, found := s.find(job, claim)
	return found && j.Owed[i].Cancelled
}
