package enginesim

import (
	"slices"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file requires that a request is applied once, and has its effect in the write that answers it.

var reachedRequests = prefixed("accepted: ", jobstate.RequestPause, jobstate.RequestResume, jobstate.RequestRewind, jobstate.RequestTrigger,
	jobstate.RequestForget, jobstate.RequestForgetUnknown, jobstate.RequestPut, jobstate.RequestDelete, jobstate.RequestBackfill,
	jobstate.RequestCancel, jobstate.RequestYield, jobstate.RequestPauseAll, jobstate.RequestResumeAll, jobstate.RequestRetry, jobstate.RequestEach,
	jobstate.RequestPutMany)

// sortRequests gives each change the requests that the write accepts for its job.
func (r *role) sortRequests(w *write, all changes) {
	for _, letter := range w.listing {
		_, wasAnswered := r.store.answers[letter.ID]
		answer, isAnswered := w.Answers[letter.ID]
		isConsumed := slices.Contains(w.Consumed, letter.ID)
		if wasAnswered {
			continue
		}
		if !isAnswered && !isConsumed {
			r.judgeWaitingRequest(w, letter)
			continue
		}
		if r.requests[letter.ID].isApplied {
			r.fail("requests", "%s is applied a second time", describeRequest(letter))
		}
		r.requests[letter.ID].isApplied = true
		r.reachIf(isConsumed, "outcome: a request is consumed")
		r.reachIf(answer.Refusal != "", "outcome: a request is refused")
		r.reachIf(answer.RunID != "", "outcome: a trigger's key is known")
		if answer.Refusal != "" || answer.RunID != "" {
			continue
		}
		if letter.Withdrawn {
			r.fail("requests", "%s was withdrawn, and is accepted", describeRequest(letter))
		}
		r.reach(reachedRequests[letter.Kind])
		for i, put := range letter.EachPut() {
			if answer.OfPut(i).Refusal == "" && !all.of(r, put.Job).isWritten {
				r.fail("requests", "%s is accepted in a write without the entry of %s", describeRequest(letter), put.Job)
			}
		}
		if c := all.of(r, letter.Job); c.isWritten {
			c.requests = append(c.requests, letter)
		} else if letter.Job != "" {
			r.fail("requests", "%s is accepted in a write without the job's entry", describeRequest(letter))
		}
	}
}

// judgeWaitingRequest is for one that the engine has been shown, and has left for a later write.
func (r *role) judgeWaitingRequest(w *write, letter jobstate.Request) {
	for _, claim := range w.claims {
		r.reach("outcome: a request waits for room in a write")
		if stops(letter, claim.key.job) {
			r.fail("requests", "%s is claimed, though the engine has been shown %s", claim.RunID(claim.key.job), describeRequest(letter))
		}
	}
}

func (r *role) judgeRequests(w *write, c *change) {
	if c.isDropped {
		delete(r.promises.keys, c.job)
	}
	for _, s := range w.requests {
		switch {
		case s.name != c.job:
		case s.is(jobstate.RequestPut) && s.after.Stored == nil && s.after.Shadowed == nil:
			r.fail("requests", "%s is accepted, and the job is not stored", describeRequest(*s.request))
		case s.is(jobstate.RequestTrigger) && s.request.Key != "":
			r.takeKey(c, s.request.ID)
		case s.is(jobstate.RequestCancel):
			r.judgeCancellation(w, s)
		}
	}
	for _, result := range c.results {
		r.freeKey(result)
	}
}

// takeKey requires that the last trigger with the key, if there was one, was skipped.
func (r *role) takeKey(c *change, request string) {
	for _, result := range c.results {
		r.freeKey(result)
	}
	if r.promises.keys[c.job] != "" {
		r.fail("requests", "%s has a second run for one key", c.job)
	}
	r.promises.keys[c.job] = request
}

func (r *role) freeKey(result *jobstate.Result) {
	if result.Reason != "" && keyOfResult(result).request == r.promises.keys[result.Job] {
		delete(r.promises.keys, result.Job)
	}
}

// judgeCancellation requires that the leader has cancelled the runs that it has going.
func (r *role) judgeCancellation(w *write, s *step) {
	for _, run := range w.loop.table.runs.byJob[s.name] {
		claim := findRun(s.runs, run.key)
		if claim == nil || !s.cancels(*claim) || run.started == nil || run.hasEnded || run.Term != claim.Term || r.twinned[s.name] {
			continue
		}
		r.reach("outcome: an operator cancels a run")
		if !run.isEndedForGood {
			r.fail("requests", "%s goes on after its cancellation", run.id)
		}
	}
}
