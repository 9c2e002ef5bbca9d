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
)

// Call is one call of a [scheduler.Control].
type Call struct {
	Ask Ask
	// Job is empty for a pause or a resume of all jobs.
	Job             string
	Began, Returned time.Time
	Err             error
	// MailboxOnly says that the caller may not write the ledger's head.
	MailboxOnly bool

	// Until is when a pause ends by itself, or zero.
	Until time.Time
	// Spec is what was put. Its payload is its own: only a repeat of a one-off's put has the same.
	Spec scheduler.Spec
	// ID is that of the run or the backfill that was begun or cancelled. It is empty for a cancellation of all.
	ID string
}

func (c *Call) String() string {
	text := fmt.Sprint(c.Ask, " ", cmp.Or(c.ID, c.Job, "all"))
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
	return slices.ContainsFunc(j.calls, func(c *Call) bool { return c.is(ask, job) })
}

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

// newClaim is a claim, at the first reading that has it in its term.
type newClaim struct {
	scheduler.RunStatus
	job    string
	stored bool
	at     time.Time
}

func (j *judge) newClaims() (found []newClaim) {
	before := &scheduler.Status{}
	for _, l := range j.ledgers {
		for _, s := range l.Status.Jobs {
			for _, r := range s.Running {
				if !claims(jobIn(before, s.Name), scheduler.Run{ID: r.ID, Term: r.Term}) {
					found = append(found, newClaim{r, s.Name, s.Task != "", l.At})
				}
			}
		}
		before = l.Status
	}
	return found
}

// stopsHold checks that nothing is claimed once a pause, a delete or a cancellation has returned.
func (j *judge) stopsHold() {
	claimed := j.newClaims()
	for _, c := range j.calls {
		if !j.binds(c) {
			continue
		}
		for _, claim := range claimed {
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
	started := slices.ContainsFunc(j.attempts, func(a *attempt) bool { return a.ID == claim.ID && a.Term == claim.Term })
	return c.MailboxOnly && !started && termOf(j.ledgerAt(c.Returned)) == claim.Term
}

// rulesOut reports whether a call that has returned still forbids a claim.
func (j *judge) rulesOut(c *Call, claim newClaim) bool {
	isPut := func(other *Call) bool { return other.is(Put, claim.job) }
	switch {
	case c.is(Cancel, claim.job):
		return c.ID == claim.ID || isBackfill(c.ID) && requestOf(c.ID) == requestOf(claim.ID)
	case c.is(Delete, claim.job):
		return claim.stored && claim.at.Before(j.firstToFollow(c, isPut))
	case c.is(Pause, claim.job):
		return (!claim.Triggered || j.isOfBackfill(claim.job, claim.ID)) && claim.at.Before(j.endOfPause(c, claim.job))
	}
	return false
}

// endOfPause returns the earliest time at which something may have lifted a pause from a job.
func (j *judge) endOfPause(pause *Call, job string) time.Time {
	if pause.Job == "" && (isNotification(job) || jobIn(j.ledgerAt(pause.Began), job).Name == "") {
		return pause.Returned // it holds only for the jobs that there were, and each notification is a new one
	}
	end := j.firstToFollow(pause, func(other *Call) bool { return other.is(Resume, job) || other.is(Delete, job) })
	// A one-off that succeeds is gone, and whatever takes its name is a new job.
	if slices.ContainsFunc(j.calls, func(c *Call) bool { return c.is(Put, job) && c.isOneOff() }) {
		end = earlier(end, j.firstToFollow(pause, func(other *Call) bool { return other.is(Put, job) }))
		if len(j.allVersions(job)) > 0 {
			return pause.Returned
		}
	}
	for _, other := range j.calls {
		if other.is(Pause, job) && !other.Until.IsZero() && (j.mayFollow(other, pause) || other.Until.Add(j.maxSkew).After(pause.Began)) {
			end = earlier(end, other.Until.Add(-j.maxSkew-rounding))
		}
	}
	return end
}

// ledgerAt returns the last reading before a time, which is empty if there is none.
func (j *judge) ledgerAt(at time.Time) *scheduler.Status {
	i, _ := slices.BinarySearchFunc(j.ledgers, at, func(l reading, at time.Time) int { return l.At.Compare(at) })
	if i == 0 {
		return &scheduler.Status{}
	}
	return j.ledgers[i-1].Status
}
