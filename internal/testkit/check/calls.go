package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// Ask is what an operator asks for.
type Ask string

// The requests that the checker knows.
const (
	Pause    Ask = "pause"
	Resume   Ask = "resume"
	Trigger  Ask = "trigger"
	Put      Ask = "put"
	Delete   Ask = "delete"
	Backfill Ask = "backfill"
	Cancel   Ask = "cancel"
	Retry    Ask = "retry"
	Discard  Ask = "discard"
)

// Call is one call of a [scheduler.Control].
type Call struct {
	Ask Ask
	// Job is empty for a pause or a resume of all jobs, or of all of Task's.
	Job, Task       string
	Began, Returned time.Time
	Err             error
	// MailboxOnly says that the caller may not write the ledger's head.
	MailboxOnly bool

	// Until is when a pause ends by itself, or zero.
	Until time.Time
	// AfterDue says that a delete lets what is owed run.
	AfterDue bool
	// Spec is what was put. Its payload is its own: only a repeat of a one-off's put has the same.
	Spec scheduler.Spec
	// ID is that of the run or the backfill that was begun or cancelled. It is empty for a cancellation of all.
	ID string
}

func (c *Call) String() string {
	text := fmt.Sprint(c.Ask, " ", cmp.Or(c.ID, c.Job, "all"))
	if c.Task != "" {
		text += " of task " + c.Task
	}
	if c.AfterDue {
		text += " after what is due"
	}
	if c.Ask == Put {
		text += fmt.Sprintf(" task %s %s %q", c.Spec.Task, c.Spec.Payload, c.Spec.Schedule)
	}
	if !c.Until.IsZero() {
		text += " until " + clock(c.Until)
	}
	return fmt.Sprintf("%s, asked at %s: %v", text, clock(c.Began), c.Err)
}

func (c *Call) is(ask Ask, job string) bool { return c.Ask == ask && (c.Job == job || c.Job == "") }

func (c *Call) isOneOff() bool { return c.Ask == Put && !c.Spec.Schedule.Once().IsZero() }

// everAsked reports whether anyone made such a request, with whatever result.
func (j *judge) everAsked(ask Ask, job string) bool {
	return j.anyCall(func(c *Call) bool { return c.is(ask, job) })
}

func (j *judge) anyCall(matches func(*Call) bool) bool { return slices.ContainsFunc(j.calls, matches) }

// binds reports whether a call was accepted, by a ledger that nobody has deleted or restored since.
func (j *judge) binds(c *Call) bool { return c.Err == nil && !j.unsettled.meet(span{c.Began, never}) }

// mayFollow reports whether other may have taken effect after c. A call that ended
// with no answer may take effect at any later time.
func (j *judge) mayFollow(other, c *Call) bool {
	refused := errors.Is(other.Err, scheduler.ErrRefused) || errors.Is(other.Err, scheduler.ErrUnknownJob)
	switch {
	case refused && other.Job != "" && !j.rolledBack: // a request whose answer is undone is judged again
		return false
	case other.Err != nil:
		return true
	}
	return !other.Returned.Before(c.Began)
}

// firstToFollow returns when the first matching call began that may have taken effect after c, or never.
func (j *judge) firstToFollow(c *Call, matches func(*Call) bool) time.Time {
	first := never
	for _, other := range j.calls {
		if other != c && matches(other) && j.mayFollow(other, c) {
			first = earlier(first, other.Began)
		}
	}
	return first
}

// newClaim is a claim, at the first reading that has it for its term and attempt.
type newClaim struct {
	scheduler.RunStatus
	// stored and payload are of the job as it was then.
	job, payload string
	stored       bool
	at           time.Time
}

func (j *judge) indexClaims() {
	before := &scheduler.Status{}
	for _, l := range j.ledgers {
		for _, s := range l.Status.Jobs {
			for _, r := range s.Running {
				if !claims(jobIn(before, s.Name), scheduler.Run{ID: r.ID, Term: r.Term, Attempt: r.Attempt}) {
					j.claimed = append(j.claimed, newClaim{r, s.Name, s.Payload, s.Task != "", l.At})
				}
			}
		}
		before = l.Status
	}
}

// stopsHold checks that nothing is claimed once a pause, a delete or a cancellation has returned.
func (j *judge) stopsHold() {
	for _, c := range j.calls {
		wasClaimed := func(claim newClaim) bool { return claim.ID == c.ID }
		if errors.Is(c.Err, scheduler.ErrSkipped) && !j.rolledBack && len(j.unsettled) == 0 && slices.ContainsFunc(j.claimed, wasClaimed) {
			j.fail(Requests, c.Returned, "%s was claimed, though it was answered as skipped", c.ID)
		}
		if !j.binds(c) {
			continue
		}
		for _, claim := range j.claimed {
			if claim.at.After(c.Returned) && j.rulesOut(c, claim) && !j.landedLate(c, claim) {
				j.fail(Requests, claim.at, "%s was claimed in term %d after this had returned: %v", claim.ID, claim.Term, c)
				break
			}
		}
	}
}

// landedLate reports whether a claim may be that of a term whose end a caller has waited for,
// since it could not fence that term's writes. Such a claim must never start.
func (j *judge) landedLate(c *Call, claim newClaim) bool {
	started := slices.ContainsFunc(j.attempts, func(a *attempt) bool { return a.ID == claim.ID && a.Term == claim.Term && a.Attempt == claim.Attempt })
	return c.MailboxOnly && !started && termOf(j.ledgerAt(c.Returned)) == claim.Term
}

// rulesOut reports whether a call that has returned still forbids a claim.
func (j *judge) rulesOut(c *Call, claim newClaim) bool {
	isPut := func(other *Call) bool { return other.is(Put, claim.job) }
	switch {
	case c.is(Cancel, claim.job):
		isMeant := c.ID == claim.ID || isBackfill(c.ID) && requestOf(c.ID) == requestOf(claim.ID)
		return isMeant && !j.mayBeRetriedOneOff(claim.job)
	case c.is(Delete, claim.job):
		mayBeOwed := c.AfterDue && (claim.Triggered || !claim.Tick.After(c.Returned.Add(j.maxSkew)))
		return claim.stored && !mayBeOwed && claim.at.Before(j.firstToFollow(c, isPut))
	case c.Task != "" && !j.isAlwaysOfTask(claim.job, c.Task):
		return false
	case c.is(Pause, claim.job):
		return (!claim.Triggered || j.isOfBackfill(claim.job, claim.ID)) && claim.at.Before(j.endOfPause(c, claim.job))
	}
	return false
}

func (j *judge) isAlwaysOfTask(job, task string) bool {
	return j.everAsked(Put, job) && !j.hasHadSeveralTasks(job) && j.policiesOf(job)[0].Name == task
}

// endOfPause returns the earliest time at which something may have lifted a pause from a job.
func (j *judge) endOfPause(pause *Call, job string) time.Time {
	if pause.Job == "" && isNotification(job) {
		return pause.Returned
	}
	end := j.firstToFollow(pause, func(other *Call) bool { return other.is(Resume, job) })
	if pause.Job != "" {
		end = earlier(end, j.endOfJob(pause))
	}
	for _, other := range j.calls {
		if other.Ask == Pause && other.Job == pause.Job && other.Task == pause.Task && !other.Until.IsZero() && (j.mayFollow(other, pause) || other.Until.Add(j.maxSkew).After(pause.Began)) {
			end = earlier(end, other.Until.Add(-j.maxSkew-rounding))
		}
	}
	return end
}

// endOfJob returns the earliest time at which a paused job's name may have passed to a new job.
func (j *judge) endOfJob(pause *Call) time.Time {
	job := pause.Job
	wasOneOff := j.hasBeenOneOff(job) // which is gone once it succeeds
	if wasOneOff && len(j.allVersions(job)) > 0 {
		return pause.Returned
	}
	return j.firstToFollow(pause, func(other *Call) bool { return other.is(Delete, job) || wasOneOff && other.is(Put, job) })
}

// ledgerAt returns the last reading before a time, which is empty if there is none.
func (j *judge) ledgerAt(at time.Time) *scheduler.Status {
	i, _ := slices.BinarySearchFunc(j.ledgers, at, func(l reading, at time.Time) int { return l.At.Compare(at) })
	if i == 0 {
		return &scheduler.Status{}
	}
	return j.ledgers[i-1].Status
}
