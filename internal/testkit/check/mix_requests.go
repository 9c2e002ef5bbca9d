package check

import (
	"slices"
	"strings"

	"github.com/leadcron/leadcron/scheduler"
)

// requestsTakeEffect checks, at the end, that no accepted request has vanished, and that no run was made up.
func (j *judge) requestsTakeEffect() {
	for _, c := range j.calls {
		if !j.binds(c) || c.Job != "" && !j.isMixed(c.Job) {
			continue
		}
		switch c.Ask {
		case Put:
			j.judgePut(c)
		case Delete:
			j.judgeDelete(c)
		case Trigger:
			j.judgeTrigger(c)
		case Backfill:
			j.judgeBackfill(c)
		case Cancel:
			j.judgeCancel(c)
		case Resume:
			j.judgeResume(c)
		case Pause: // see stopsHold
		case Retry, Discard:
			j.judgeActOnFailed(c)
		}
	}
	for _, a := range j.mixedAttempts(func(a *attempt) bool { return a.Task != "" && !isNotification(a.Job) }) {
		wasPut := slices.ContainsFunc(j.calls, func(c *Call) bool {
			return c.is(Put, a.Job) && c.Spec.Task == a.Task && c.Spec.Payload == a.Payload && !c.Began.After(a.started)
		})
		if !wasPut {
			j.fail(Requests, a.started, "%s started with task %s and payload %q, which nobody has put", a.ID, a.Task, a.Payload)
		}
	}
}

// isLastWord reports whether no put or delete of the job, but for a repeat of c, may have taken effect after c.
func (j *judge) isLastWord(c *Call) bool {
	return j.firstToFollow(c, func(other *Call) bool {
		changes := other.is(Put, c.Job) || other.is(Delete, c.Job)
		return changes && (other.Ask != c.Ask || other.Spec.Payload != c.Spec.Payload)
	}).Equal(never)
}

// HidesStoredJob reports whether a stored job is set aside for this configured one.
func HidesStoredJob(s scheduler.JobStatus) bool {
	return strings.HasPrefix(s.ScheduleError, "a stored job has the same name")
}

func (j *judge) judgePut(c *Call) {
	if !j.isLastWord(c) {
		return
	}
	l := j.lastLedger()
	s := jobIn(l.Status, c.Job)
	if isConfigured := s.Name != "" && s.Task == "" && !s.Unknown; isConfigured {
		if !HidesStoredJob(s) && !c.isOneOff() {
			j.fail(Requests, l.At, "the ledger has not set aside the job of: %v", c)
		}
		return
	}
	runs := j.mixedAttempts(func(a *attempt) bool { return a.Job == c.Job && a.Payload == c.Spec.Payload })
	isDone := c.isOneOff() && (j.mayBeDiscarded(c.Job) || slices.ContainsFunc(runs, (*attempt).succeeded))
	if s.Payload != c.Spec.Payload && !isDone {
		j.fail(Requests, l.At, "the ledger does not have the job of: %v", c)
	}
	if c.isOneOff() {
		j.judgeOneOff(c, slices.DeleteFunc(runs, func(a *attempt) bool { return a.Triggered }))
	}
}

// judgeOneOff checks that the last put of a one-off has run under one ID, and is kept as failed work if it is over.
func (j *judge) judgeOneOff(c *Call, runs []*attempt) {
	replaced := j.mayBeDiscarded(c.Job)
	for _, other := range j.calls {
		isRepeat := other.is(Put, c.Job) && other.Spec.Payload == c.Spec.Payload
		replaced = replaced || !isRepeat && (other.is(Put, c.Job) || other.is(Delete, c.Job))
	}
	second := slices.IndexFunc(runs, func(a *attempt) bool { return a.ID != runs[0].ID })
	if second >= 0 && !replaced && len(j.unsettled) == 0 {
		j.fail(P1, runs[second].started, "one put of a one-off ran as %s and as %s", runs[0].ID, runs[second].ID)
	}
	l := j.lastLedger()
	s := jobIn(l.Status, c.Job)
	isOver := s.Payload == c.Spec.Payload && s.Next == nil && len(s.Running)+s.Waiting == 0 && !s.Paused
	if isOver && len(s.Failed) == 0 {
		j.fail(P9, l.At, "one-off %s is over, but neither gone nor kept as failed work", c.Job)
	}
}

func (j *judge) judgeDelete(c *Call) {
	if l := j.lastLedger(); j.isLastWord(c) && (jobIn(l.Status, c.Job).Payload != "" || HidesStoredJob(jobIn(l.Status, c.Job))) {
		j.fail(Requests, l.At, "the ledger still has the job of: %v", c)
	}
}

func (j *judge) judgeResume(c *Call) {
	l := j.lastLedger()
	for _, s := range l.Status.Jobs {
		pausedAgain := j.firstToFollow(c, func(other *Call) bool { return other.is(Pause, s.Name) })
		if s.Paused && c.is(Resume, s.Name) && (c.Task == "" || j.isAlwaysOfTask(s.Name, c.Task)) && pausedAgain.Equal(never) {
			j.fail(Requests, l.At, "job %s is still paused after: %v", s.Name, c)
		}
	}
}

// judgeActOnFailed checks that a retry or a discard has left none of the failed work that there was.
func (j *judge) judgeActOnFailed(c *Call) {
	l := j.lastLedger()
	for _, old := range jobIn(j.ledgerAt(c.Began), c.Job).Failed {
		isSame := func(f scheduler.FailedWork) bool { return f.ID == old.ID && f.Ended.Equal(old.Ended) }
		if slices.ContainsFunc(jobIn(l.Status, c.Job).Failed, isSame) {
			j.fail(Requests, l.At, "%s is still failed work after: %v", old.ID, c)
		}
	}
}

func (j *judge) judgeTrigger(c *Call) {
	s := jobIn(j.lastLedger().Status, c.Job)
	i := slices.IndexFunc(j.Events, func(e Event) bool { return e.Kind == Awaited && e.Run.ID == c.ID })
	switch {
	case i >= 0 && j.Events[i].Failed && !j.rolledBack: // the trigger of a write that was undone may be refused
		j.fail(Requests, j.Events[i].At, "%s has no result: %s", c.ID, j.Events[i].Text)
	case i < 0 && len(s.Running) == 0 && !s.Unknown && !s.Disabled && !HidesStoredJob(s) && !j.mayStarve():
		j.fail(Requests, j.lastLedger().At, "%s still has no result", c.ID)
	}
}

func isBackfill(id string) bool { return strings.Contains(id, "@backfill~") }

// isOfBackfill reports whether a job's run is known to be one of a backfill of that job.
func (j *judge) isOfBackfill(job, id string) bool {
	return slices.ContainsFunc(j.calls, func(c *Call) bool { return c.is(Backfill, job) && c.ID != "" && requestOf(c.ID) == requestOf(id) })
}

// judgeBackfill checks that its ticks are claimed in order, and all of them unless it was stopped.
func (j *judge) judgeBackfill(c *Call) {
	var ticks []newClaim
	for _, claim := range j.claimed {
		if claim.job != c.Job || requestOf(claim.ID) != requestOf(c.ID) {
			continue
		}
		if n := len(ticks); n > 0 && claim.Tick.Before(ticks[n-1].Tick) {
			j.fail(Requests, claim.at, "a backfill claimed %s after %s", claim.ID, ticks[n-1].ID)
		}
		ticks = append(ticks, claim)
	}
	ticks = slices.CompactFunc(ticks, func(a, b newClaim) bool { return a.ID == b.ID })
	var last *scheduler.BackfillStatus
	for _, l := range j.ledgers {
		if b := jobIn(l.Status, c.Job).Backfill; b != nil && b.ID == c.ID {
			last = b
		}
	}
	mayBeStopped := j.everAsked(Cancel, c.Job) || j.everAsked(Delete, c.Job)
	switch at := j.lastLedger().At; {
	case last == nil && !mayBeStopped && !j.rolledBack:
		j.fail(Requests, at, "no ledger has the backfill of: %v", c)
	case last != nil && last.Ended && last.Stopped == "" && (last.Done != last.Total || len(ticks) != last.Total):
		j.fail(Requests, at, "%s ended as %+v, with %d ticks claimed", c.ID, *last, len(ticks))
	}
}

// judgeCancel checks that a run does not outlast the storm in which it was cancelled.
func (j *judge) judgeCancel(c *Call) {
	settled := j.calm.Add(j.Recovery)
	for _, a := range j.mixedAttempts(func(a *attempt) bool {
		return a.ID == c.ID || c.ID == "" && a.Job == c.Job && a.started.Before(c.Began)
	}) {
		if over := earlier(earlier(a.cancelled, a.ended), j.crashed(a.process)); !over.Before(settled) {
			j.fail(Requests, settled, "%s was not cancelled by: %v", a.ID, c)
		}
	}
}
