package scheduler

import (
	"cmp"
	"slices"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file is the part of a termLoop that takes in changed jobs and ended runs.

// takeEvents brings slots and state up to date, and notes the jobs that need a plan.
func (l *termLoop) takeEvents() {
	changes, ended := l.table.take()
	l.takeSaves() // after the ended runs were taken, so that none of theirs is left behind
	for _, change := range changes {
		s := l.slotOf(change.name)
		s.configured = change.definition
		l.define(s)
		l.enterUpstream(s)
		l.planSoon(s)
	}
	if shared := l.table.shared.Load(); shared != l.shared {
		l.shared = shared
		l.defineStoredJobs()
	}
	for _, r := range ended {
		if r.runner == l.runner {
			l.active--
		}
		l.endRun(r)
	}
}

// enterUpstream makes a job's entry name the job that it comes after. That cannot wait
// for the job's plan, since a success that is settled before then would not be followed.
func (l *termLoop) enterUpstream(s *slot) {
	if l.state == nil || s.configured == nil {
		return
	}
	var entered string
	if entry := l.state.Jobs[s.name]; entry != nil {
		entered = entry.After
	}
	if entered != s.configured.After {
		l.state.Enter(s.job.policy(), l.situationOf(s), &l.decision)
		l.keepResults(&l.decision)
	}
}

// endRun takes a run that has ended, or will never start, out of its slot and into the state.
func (l *termLoop) endRun(r *run) {
	s := r.slot
	l.removeRun(r)
	l.table.unsettled = append(l.table.unsettled, r)
	idle := false
	if l.state != nil {
		idle = l.settle(r, s.job)
	}
	// Most often the job has nothing to do until a wake that is set already.
	if !idle || !s.wakesForTick {
		l.planSoon(s)
	}
	if r.stuck != "" {
		l.publishTrouble(s)
	}
}

// settle enters a run's end in the state. latest is its job's definition, or nil
// if that was removed. settle reports whether nothing of the job is left waiting.
func (l *termLoop) settle(r *run, latest *definition) (idle bool) {
	if r.detached || r.Adopted && !r.called() {
		l.state.Detach(r.job.Name, &r.Claim)
		return false
	}
	if !r.called() {
		l.state.GiveBack(r.job.Name, &r.Start)
		return false
	}
	j := l.state.Settle(cmp.Or(latest, r.job).policy(), &r.Claim, &r.result, l.now)
	r.wasSettled = j != nil
	return latest != nil && j != nil && j.Idle(l.now)
}

// Definition implements [jobstate.Leader].
func (l *termLoop) Definition(job string) *jobstate.Job {
	if s := l.slots[job]; s != nil && s.job != nil {
		return s.job.policy()
	}
	return nil
}

// Runs implements [jobstate.Leader].
func (l *termLoop) Runs(job string, claim *jobstate.Claim) bool {
	s := l.slots[job]
	return s != nil && slices.ContainsFunc(s.runs, func(r *run) bool { return r.Same(claim) })
}

func (l *termLoop) slotOf(name string) *slot {
	s := l.slots[name]
	if s == nil {
		s = &slot{name: name, index: notQueued}
		l.slots[name] = s
	}
	return s
}

func (l *termLoop) addRun(s *slot, r *run) {
	if len(s.runs) == 0 {
		s.busyIndex = len(l.busy)
		l.busy = append(l.busy, s)
	} else {
		l.extraRuns++
	}
	s.runs = append(s.runs, r)
	l.countInGroup(r, +1)
	r.slot = s
}

func (l *termLoop) removeRun(r *run) {
	s := r.slot
	l.countInGroup(r, -1)
	s.runs = slices.DeleteFunc(s.runs, func(other *run) bool { return other == r })
	if len(s.runs) > 0 {
		l.extraRuns--
		return
	}
	// The last slot of the list takes this one's place.
	last := l.busy[len(l.busy)-1]
	last.busyIndex = s.busyIndex
	l.busy[s.busyIndex] = last
	l.busy = l.busy[:len(l.busy)-1]
}
