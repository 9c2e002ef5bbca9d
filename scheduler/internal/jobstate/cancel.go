package jobstate

import (
	"slices"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is an operator's cancellation. It only marks claims and triggers. The leader
// that runs a marked claim cancels that run, and a plan ends the others.

const cancelledText = "an operator has cancelled it"

// cancel is for what the request's RunID names, or else for all of the job's runs,
// waiting triggers and backfill.
func (a *Applier) cancel(r Request, j *JobState) Answer {
	var answer Answer
	wholeBackfill := j.Backfilling() && r.cancels(j.Backfill.ID(j.name))
	if wholeBackfill {
		j.stopBackfill(cancelledText, a.now)
		answer.Backfill = new(*j.Backfill)
	}
	for i := range j.Claims {
		if c := &j.Claims[i]; r.cancels(c.RunID(j.name)) || wholeBackfill && j.Backfill.has(c) {
			c.Cancelled = true
			answer.Cancelled++
		}
	}
	for i := range j.Triggers {
		if t := &j.Triggers[i]; r.cancels(RunID(j.name, t.At.UTC(), t.Request)) {
			t.Cancelled = true
			answer.Cancelled++
		}
	}
	switch {
	case answer.Cancelled > 0 || wholeBackfill || r.Promised: // what it was promised for has ended
		return answer
	case r.RunID != "":
		return refusal("job %q has no run %.160q that is going or waiting", j.name, r.RunID)
	}
	return refusal("job %q has no run, trigger or backfill to cancel", j.name)
}

func (r *Request) cancels(id string) bool { return r.RunID == "" || r.RunID == id }

// MarkPromisedCancellations follows a leader's read of the State. The leader ends the claims of an earlier
// term before it applies requests, and a run whose cancellation was promised must not end as interrupted.
func (s *State) MarkPromisedCancellations(waiting []Request) {
	for _, r := range waiting {
		j := s.Jobs[r.Job]
		if _, answered := s.Answers[r.ID]; answered || r.Kind != RequestCancel || !r.Promised || j == nil {
			continue
		}
		for i := range j.Claims {
			if c := &j.Claims[i]; r.cancels(c.RunID(j.name)) || j.Backfill.has(c) && r.cancels(j.Backfill.ID(j.name)) {
				c.Cancelled = true
				j.touch()
			}
		}
	}
}

// IsCancelled reports whether an operator has cancelled a claim's run.
func (s *State) IsCancelled(job string, claim *Claim) bool {
	j, i, found := s.find(job, claim)
	return found && j.Claims[i].Cancelled
}

// endCancelledTriggers gives each its result, wherever it stands in the line.
func (p *planner) endCancelledTriggers() {
	p.state.Triggers = slices.DeleteFunc(p.state.Triggers, func(t Trigger) bool {
		if t.Cancelled {
			claim := t.claim()
			r := claim.result(p.job.Name, jobtype.Cancelled)
			r.Started, r.Error = p.Now, cancelledText
			p.report(r)
		}
		return t.Cancelled
	})
}
