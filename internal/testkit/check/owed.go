package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file decides P9. A job is at-least-once in all of its versions or in none.

func (j *judge) nothingOwedIsLost() {
	if len(j.ledgers) == 0 {
		return
	}
	j.skipsHaveACause()
	j.failedWorkStays()
	j.ticksInLineAreClaimed()
	j.runsSucceedOrAreKept()
}

// isAtLeastOnce is for a configured job, or for all tasks that a stored one has had.
func (j *judge) isAtLeastOnce(job string) bool {
	policies := j.policiesOf(job)
	return len(policies) > 0 && !slices.ContainsFunc(policies, func(p scheduler.Job) bool { return p.Delivery != scheduler.AtLeastOnce })
}

// policiesOf returns each version of a configured job, and each task that was put under its name.
func (j *judge) policiesOf(job string) (policies []scheduler.Job) {
	for _, v := range j.allVersions(job) {
		policies = append(policies, v.Job)
	}
	for _, c := range j.calls {
		if c.is(Put, job) {
			policies = append(policies, j.Mix.Tasks[c.Spec.Task])
		}
	}
	return policies
}

// skipsHaveACause goes by the ledger's counts, since a crash can lose a report.
func (j *judge) skipsHaveACause() {
	seen := map[[2]string]bool{}
	for _, l := range j.ledgers {
		for _, s := range l.Status.Jobs {
			for reason := range s.Skips {
				if key := [2]string{s.Name, reason}; !seen[key] {
					seen[key] = true
					if !j.maySkip(s.Name, reason) {
						j.fail(P9, l.At, "job %s has no cause to skip a tick as %q", s.Name, reason)
					}
				}
			}
		}
	}
}

func (j *judge) maySkip(job, reason string) bool {
	policies := j.policiesOf(job)
	switch reason {
	case "missed", "catch-up-window", "overlap":
		return !j.isAtLeastOnce(job)
	case "paused":
		isRecurring := len(j.allVersions(job)) > 0 || j.anyCall(func(c *Call) bool { return c.is(Put, job) && !c.isOneOff() })
		return isRecurring && j.everAsked(Pause, job) && !j.isAtLeastOnce(job)
	case "disabled":
		return slices.ContainsFunc(policies, func(p scheduler.Job) bool { return p.Disabled })
	case "schedule-changed": // an edit keeps the ticks, unless nobody can tell them, or the name has passed to other work
		return j.hasHadSeveralTasks(job) || slices.ContainsFunc(policies, func(p scheduler.Job) bool { return isCustom(p.Schedule) })
	case "renamed":
		return j.mayHaveHadOtherName(job)
	case "may-have-run": // no history lasts the day for which a one-off is remembered
		return j.ledgerMaySeemLost()
	}
	return true
}

// ledgerMaySeemLost reports whether a leader may have found no ledger, though it was not the first to have a term.
func (j *judge) ledgerMaySeemLost() bool {
	first := slices.IndexFunc(j.ledgers, func(l reading) bool { return termOf(l.Status) > 0 })
	return len(j.unsettled) > 0 || first >= 0 && termOf(j.ledgers[first].Status) > 1
}

func isCustom(s schedule.Schedule) bool {
	_, err := schedule.Parse(s.String())
	return !s.IsZero() && err != nil
}

// mayHaveHadOtherName reports whether a job has been out of a leader's config, and another with its schedule has too.
func (j *judge) mayHaveHadOtherName(job string) bool {
	return slices.ContainsFunc(j.ledgers, func(l reading) bool {
		s := jobIn(l.Status, job)
		return s.Unknown && slices.ContainsFunc(j.ledgers, func(l reading) bool {
			return slices.ContainsFunc(l.Status.Jobs, func(other scheduler.JobStatus) bool {
				return other.Name != job && other.Unknown && other.Schedule == s.Schedule
			})
		})
	})
}

// mayBeDismissed reports whether an operator may have ended a run of a job, or discarded it, by then.
func (j *judge) mayBeDismissed(job, id string, then time.Time) bool {
	return j.anyCall(func(c *Call) bool {
		cancels := c.is(Cancel, job) && (c.ID == "" || c.ID == id || isBackfill(c.ID) && requestOf(c.ID) == requestOf(id))
		return (cancels || j.deletesOwed(c, job) || c.is(Discard, job)) && !c.Began.After(then)
	})
}

// deletesOwed reports whether a call cancels what a job is owed. A stored job that is set aside cannot run that first.
func (j *judge) deletesOwed(c *Call, job string) bool {
	return c.is(Delete, job) && (!c.AfterDue || len(j.allVersions(job)) > 0)
}

// mayBeDiscarded reports whether an operator may have discarded a job's failed work, which deletes a one-off.
func (j *judge) mayBeDiscarded(job string) bool {
	return j.anyCall(func(c *Call) bool { return c.is(Discard, job) || c.is(Cancel, job) && c.ID != "" })
}

// hasHadSeveralTasks counts a configured job as one.
func (j *judge) hasHadSeveralTasks(job string) bool {
	policies := j.policiesOf(job)
	return slices.ContainsFunc(policies, func(p scheduler.Job) bool { return p.Name != policies[0].Name })
}

// failedWorkStays checks that it shrinks only if an operator has acted on its job.
func (j *judge) failedWorkStays() {
	for i := 1; i < len(j.ledgers); i++ {
		before, l := j.ledgers[i-1], j.ledgers[i]
		for _, old := range before.Status.Jobs {
			if len(old.Failed) == 0 || l.unsettled || before.unsettled || isNotification(old.Name) {
				continue
			}
			s := jobIn(l.Status, old.Name)
			acted := j.anyCall(func(c *Call) bool {
				mayAct := c.is(Retry, old.Name) || c.is(Discard, old.Name) || j.deletesOwed(c, old.Name) || c.is(Cancel, old.Name) && c.ID != ""
				isOfOneOff := (c.is(Put, old.Name) || c.is(Trigger, old.Name)) && j.hasBeenOneOff(old.Name)
				return (mayAct || isOfOneOff) && !c.Began.After(l.At)
			})
			if s.FailedRuns() < old.FailedRuns() && !acted {
				j.fail(P9, l.At, "job %s kept %d failed runs, and now keeps %d", old.Name, old.FailedRuns(), s.FailedRuns())
			}
		}
	}
}

// ticksInLineAreClaimed follows each tick of an at-least-once job that the storm has seen wait, through whatever came then.
func (j *judge) ticksInLineAreClaimed() {
	type tick struct {
		job string
		at  int64
	}
	settled := map[tick]bool{}
	for _, c := range j.claimed {
		settled[tick{c.job, c.Tick.UnixNano()}] = true
	}
	end := j.lastLedger()
	for _, l := range j.ledgers {
		for _, s := range l.Status.Jobs {
			if s.Next == nil || s.Next.After(s.Mark) || settled[tick{s.Name, s.Next.UnixNano()}] || l.At.After(j.calm) {
				continue
			}
			settled[tick{s.Name, s.Next.UnixNano()}] = true
			last := jobIn(end.Status, s.Name)
			isThere := last.Waiting > 0 && (last.Next == nil || !last.Next.After(*s.Next) || HidesStoredJob(last))
			mayBeEnded := j.everAsked(Cancel, s.Name) || j.mayBeDismissed(s.Name, "", end.At) || j.maySkip(s.Name, "schedule-changed")
			if j.isAtLeastOnce(s.Name) && !isThere && !mayBeEnded && !j.unsettled.meet(span{l.At, never}) {
				j.fail(P9, end.At, "tick %s of %s has waited, and was never claimed", clock(*s.Next), s.Name)
			}
		}
	}
}

// runsSucceedOrAreKept follows each run of an at-least-once job, and each one-off, that was claimed in the storm.
func (j *judge) runsSucceedOrAreKept() {
	l := j.lastLedger()
	settled := map[string]bool{}
	for _, a := range j.attempts {
		settled[a.ID] = settled[a.ID] || a.succeeded()
	}
	for _, c := range j.claimed {
		if settled[c.ID] || c.at.After(j.calm) || j.unsettled.meet(span{c.at, never}) {
			continue
		}
		settled[c.ID] = true
		s := jobIn(l.Status, c.job)
		isOwed := j.isAtLeastOnce(c.job) && !isNotification(c.job) || j.isOnlyPutOfOneOff(c)
		mayBeDone := j.hasBeenOneOff(c.job) && j.everAsked(Trigger, c.job) // a trigger that succeeds has done a one-off's work
		isWaiting := s.Waiting > 0 || slices.ContainsFunc(s.Running, func(r scheduler.RunStatus) bool { return r.ID == c.ID })
		if isOwed && !mayBeDone && !isWaiting && !keeps(s, c.RunStatus) && !j.mayBeDismissed(c.job, c.ID, l.At) {
			j.fail(P9, l.At, "%s has not succeeded, and is not kept", c.ID)
		}
	}
}

// isOnlyPutOfOneOff reports whether a claim is that of a one-off which no other put has replaced.
func (j *judge) isOnlyPutOfOneOff(c newClaim) bool {
	return j.hasBeenOneOff(c.job) && len(j.allVersions(c.job)) == 0 &&
		!j.anyCall(func(put *Call) bool { return put.is(Put, c.job) && put.Spec.Payload != c.payload })
}

// keeps reports whether a run is among a job's failed work.
func keeps(s scheduler.JobStatus, run scheduler.RunStatus) bool {
	return slices.ContainsFunc(s.Failed, func(f scheduler.FailedWork) bool {
		return requestOf(f.ID) == requestOf(run.ID) && span{f.Tick, f.LastTick}.has(run.Tick)
	})
}

func (j *judge) hasBeenOneOff(job string) bool {
	return j.anyCall(func(c *Call) bool { return c.is(Put, job) && c.isOneOff() })
}

// mayBeRetriedOneOff reports whether a job's run may start though it was skipped or cancelled, since a one-off is then kept.
func (j *judge) mayBeRetriedOneOff(job string) bool {
	return j.hasBeenOneOff(job) && j.revivals(job) > 0
}

// revivals is the most times that a job's failed work may have been started again: by a retry, or by the put of a mended one-off.
func (j *judge) revivals(job string) (n int) {
	puts, payloads := 0, map[string]bool{}
	for _, c := range j.calls {
		if c.is(Retry, job) {
			n++
		} else if c.is(Put, job) && c.isOneOff() {
			puts++
			payloads[c.Spec.Payload] = true
		}
	}
	if len(payloads) > 1 { // a repeated put changes nothing
		n += puts - 1
	}
	return n
}

// mayBeMended reports whether an attempt has the payload of a one-off's put, for whose time another was put too.
func (j *judge) mayBeMended(a *attempt) bool {
	return j.anyCall(func(put *Call) bool {
		return put.is(Put, a.Job) && put.isOneOff() && put.Spec.Payload == a.Payload && j.anyCall(func(other *Call) bool {
			return other.is(Put, a.Job) && other.Spec.Payload != a.Payload && other.Spec.Schedule.Once().Equal(put.Spec.Schedule.Once())
		})
	})
}
