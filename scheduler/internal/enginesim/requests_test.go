package enginesim

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file requires that a request is applied once, and has its effect in the write that answers it.

var reachedRequests = prefixed("accepted: ", jobstate.RequestPause, jobstate.RequestResume, jobstate.RequestRewind, jobstate.RequestTrigger,
	jobstate.RequestForget, jobstate.RequestForgetUnknown, jobstate.RequestPut, jobstate.RequestDelete, jobstate.RequestBackfill,
	jobstate.RequestCancel, jobstate.RequestYield, jobstate.RequestPauseAll, jobstate.RequestResumeAll)

// sortRequests gives each change the requests that the write accepts for its job.
func (r *role) sortRequests(w *write, all changes) {
	pausesAll := false
	for _, letter := range w.listing {
		_, wasAnswered := r.store.answers[letter.ID]
		answer, isAnswered := w.Answers[letter.ID]
		isConsumed := slices.Contains(w.Consumed, letter.ID)
		if wasAnswered {
			continue
		}
		w.resumesAll = w.resumesAll || letter.Kind == jobstate.RequestResumeAll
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
		pausesAll = pausesAll || letter.Kind == jobstate.RequestPauseAll
		if c := all.of(r, letter.Job); c.isWritten {
			c.requests = append(c.requests, letter)
		} else if letter.Job != "" {
			r.fail("requests", "%s is accepted in a write without the job's entry", describeRequest(letter))
		}
	}
	if pausesAll {
		r.takePauseOfAll(w, all)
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
	for i, letter := range c.requests {
		r.takeRequest(w, c, letter, c.requests[i+1:])
	}
	for _, t := range c.new.Triggers {
		r.judgeOriginOfTrigger(c, t.Request)
	}
	until, isPaused := r.promises.pauses[c.job]
	hasRunOut := !until.IsZero() && !w.latestWall.Before(until)
	if isPaused && (hasRunOut || w.resumesAll || c.isDropped && !c.new.Paused || c.mayBeAnotherJob() && !c.new.Paused) {
		delete(r.promises.pauses, c.job)
		isPaused = false
	}
	if isPaused && c.new.Move.Stage == jobstate.Owned && !c.new.Paused {
		r.fail("requests", "the pause of %s is lost", c.job)
	}
	for _, claim := range c.claims {
		isBackfills := claim.Request != "" && r.requests[claim.Request].Kind == jobstate.RequestBackfill && !claim.FollowsUp
		if isPaused && !claim.Adopted && (claim.Request == "" || isBackfills) {
			r.fail("requests", "%s is claimed while its job is paused", claim.RunID(c.job))
		}
		switch {
		case claim.Request == "" || claim.FollowsUp || findClaim(c.old, claim.key) != nil:
		case isBackfills:
			r.judgeBackfill(c, claim)
		default:
			r.judgeOriginOfTrigger(c, claim.Request)
			r.reach("start: of a trigger")
		}
	}
}

// mayBeAnotherJob reports whether the name can have passed to a new job, which has no pause.
func (c *change) mayBeAnotherJob() bool {
	if c.old.Stored == nil {
		return c.accepts(jobstate.RequestPut) && c.new.Stored != nil
	}
	canBeGone := c.old.Gone() || c.accepts(jobstate.RequestDelete) || c.old.Stored.Spec.IsOneOff() && c.old.Next.IsZero()
	return canBeGone && (c.accepts(jobstate.RequestPut) || c.new.Stored == nil)
}

// takePauseOfAll is for the jobs that no other request of the write is about.
func (r *role) takePauseOfAll(w *write, all changes) {
	for name, e := range r.store.entries {
		c := all.of(r, name)
		isOwned := c.old.Move.Stage == jobstate.Owned && c.new.Move.Stage == jobstate.Owned
		if e.job == nil || !isOwned || c.old.Gone() || c.new.Gone() || c.isDropped || len(c.requests) > 0 || c.old.Pause != nil || w.resumesAll || isNotification(name) {
			continue
		}
		if !c.new.Paused && !c.mayBeAnotherJob() {
			r.fail("requests", "a pause of all jobs is answered, and leaves out %s", name)
		}
		r.promises.pauses[name] = time.Time{}
	}
}

func (r *role) takeRequest(w *write, c *change, letter jobstate.Request, laterOnes []jobstate.Request) {
	isDeletedLater := slices.ContainsFunc(laterOnes, func(later jobstate.Request) bool { return later.Kind == jobstate.RequestDelete })
	switch letter.Kind {
	case jobstate.RequestPause:
		r.promises.pauses[c.job] = letter.Pause.Until
	case jobstate.RequestResume, jobstate.RequestForget:
		delete(r.promises.pauses, c.job)
	case jobstate.RequestRewind:
		delete(r.promises.pauses, c.job)
		for key, record := range r.promises.records {
			record.mayRepeat = record.mayRepeat || key.job == c.job
		}
	case jobstate.RequestPut:
		if c.new.Stored == nil && c.new.Shadowed == nil && !isDeletedLater && !forgetsItsRuns(c) {
			r.fail("requests", "%s is accepted, and the job is not stored", describeRequest(letter))
		}
	case jobstate.RequestTrigger:
		r.takeTrigger(c, letter)
	case jobstate.RequestCancel:
		r.takeCancellation(w, c, letter)
	}
}

func (r *role) takeTrigger(c *change, letter jobstate.Request) {
	if letter.Key != "" {
		if r.promises.keys[c.job] {
			r.fail("requests", "%s has a second run for one key", c.job)
		}
		r.promises.keys[c.job] = true
	}
	tick := letter.At
	if !letter.Tick.IsZero() {
		tick = letter.Tick
	}
	if n := c.occurrences(keyOf(c.job, tick, letter.ID)); n > 1 || n == 0 && !dropsWhatWaits(c) {
		r.fail("requests", "%s is accepted, and has %d runs", describeRequest(letter), n)
	}
}

// judgeOriginOfTrigger requires that a trigger was waiting before the write, or is accepted in it.
func (r *role) judgeOriginOfTrigger(c *change, request string) {
	wasWaiting := slices.ContainsFunc(c.old.Triggers, func(t jobstate.Trigger) bool { return t.Request == request })
	if !wasWaiting && !slices.ContainsFunc(c.requests, func(letter jobstate.Request) bool { return letter.ID == request }) {
		r.fail("requests", "the trigger %s of %s is applied a second time", request, c.job)
	}
}

// takeCancellation requires that the leader has cancelled the runs that it has going.
func (r *role) takeCancellation(w *write, c *change, letter jobstate.Request) {
	for i := range c.old.Claims {
		claim := &c.old.Claims[i]
		record := r.promises.records[keyOf(c.job, claim.Tick, claim.Request)]
		if letter.RunID != "" && letter.RunID != claim.RunID(c.job) || r.promises.twinned[c.job] {
			continue
		}
		record.isCancelled = true
		if run := record.run; run.loop.table == w.loop.table && run.started != nil && !run.hasEnded && run.Term == claim.Term {
			r.reach("outcome: an operator cancels a run")
			if !run.isEndedForGood {
				r.fail("requests", "%s goes on after its cancellation", run.id)
			}
		}
	}
}

// judgeBackfill requires each tick of the range once, in order and one at a time.
func (r *role) judgeBackfill(c *change, claim *run) {
	letter, last := r.requests[claim.Request], r.promises.backfills[claim.Request]
	r.promises.backfills[claim.Request] = claim.Tick
	going := 0
	for i := range c.new.Claims {
		if c.new.Claims[i].Request == claim.Request {
			going++
		}
	}
	if !claim.Tick.After(last) || claim.Tick.Before(letter.From) || claim.Tick.After(letter.To) || going > 1 {
		r.fail("requests", "the backfill's %s follows %s, with %d claims", claim.RunID(c.job), clockText(last), going)
	}
	if last.IsZero() {
		return
	}
	r.reach("start: of a backfill's second tick")
	if leftOut := claim.job.ticks.after(last); leftOut.Before(claim.Tick) && !r.wasEverExcluded(c, leftOut) {
		r.fail("requests", "the backfill's %s follows %s", claim.RunID(c.job), clockText(last))
	}
}

// wasEverExcluded looks at each definition that the job has had.
func (r *role) wasEverExcluded(c *change, tick time.Time) bool {
	for _, v := range r.versions {
		if job := findSpec(v.jobs, c.job); job != nil && job.excludes(tick) {
			return true
		}
	}
	for _, letter := range r.requests {
		if letter.Job == c.job && (letter.Spec.Except != "" || tick.Before(letter.Spec.NotBefore) || !letter.Spec.NotAfter.IsZero()) {
			return true
		}
	}
	return false
}
