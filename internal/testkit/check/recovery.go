package check

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// recovers decides whether the fleet works again by the time of the last ledger.
func (j *judge) recovers() {
	settled := j.calm.Add(j.Recovery)
	if len(j.ledgers) == 0 || j.ledgers[len(j.ledgers)-1].At.Before(settled) {
		j.fail(Recovery, time.Time{}, "the history has no ledger from %v or more after the faults stopped", j.Recovery)
		return
	}
	l := j.ledgers[len(j.ledgers)-1]
	current := termOf(l.Status)
	led := false
	for _, t := range j.terms {
		led = led || t.number == current && t.revoked.After(l.At) && j.crashed(t.process).After(l.At)
		if !t.planned && t.revoked.After(settled) && t.revoked.Before(l.At) {
			j.fail(Recovery, t.revoked, "%s lost term %d after the faults stopped", t.process, t.number)
		}
	}
	if !led {
		j.fail(Recovery, l.At, "nobody leads the ledger's term %d", current)
	}
	for _, s := range l.Status.Jobs {
		if s.Unknown {
			continue
		}
		for _, r := range s.Running {
			if r.Term != current {
				j.fail(Recovery, l.At, "%s of term %d is still in flight", r.ID, r.Term)
			}
		}
		if s.Paused || s.Disabled || j.isMixed(s.Name) || j.mayWaitForLimit(s.Name) {
			continue
		}
		if s.Overdue {
			j.fail(Recovery, l.At, "job %s is overdue", s.Name)
		}
		if s.Next == nil && s.Schedule != "-" && len(s.Running)+s.Waiting == 0 {
			j.fail(Recovery, l.At, "job %s has no next tick", s.Name)
		}
		owed := s.Waiting > 0 || s.Next != nil && s.Next.Before(settled) || s.Mark.After(settled) && !j.missedInHandover(s)
		justClaimed := slices.ContainsFunc(s.Running, func(r scheduler.RunStatus) bool { return l.At.Sub(r.Started) < onTime })
		if owed && !justClaimed && !slices.ContainsFunc(j.attempts, func(a *attempt) bool {
			return a.Job == s.Name && earlier(a.ended, j.crashed(a.process)).After(j.calm)
		}) {
			j.fail(Recovery, l.At, "job %s was due, but has not run since the faults stopped", s.Name)
		}
	}
}

// missedInHandover reports whether a term skipped the job's latest tick, which
// fell before that term began. The job's catch-up policy may ask for that.
func (j *judge) missedInHandover(s scheduler.JobStatus) bool {
	return slices.ContainsFunc(j.Events, func(e Event) bool {
		r := e.Result
		return e.Kind == Reported && r.Job == s.Name && r.LastTick.Equal(s.Mark) && slices.ContainsFunc(j.terms, func(t *term) bool {
			return t.number == r.Term && t.began.After(s.Mark)
		})
	})
}

// mayWaitForLimit reports whether, with no fault, the process limit may keep a job
// waiting, or the write budget has made its ticks too old. The model then
// requires that it waits for nothing else.
func (j *judge) mayWaitForLimit(job string) bool {
	return j.Setup != nil && slices.ContainsFunc(j.Events, func(e Event) bool {
		needsProcess := e.Kind == Set && e.Job.Name == job && e.Job.StartsProcess
		tooOld := e.Kind == Reported && e.Result.Job == job && e.Result.Reason == "catch-up-window" && e.Result.Tick.After(j.calm)
		return needsProcess && j.Setup.MaxProcesses > 0 || tooOld && j.Setup.WriteBudget > 0
	})
}
