package scheduler

import (
	"errors"
	"math"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file is the part of a termLoop that finds the jobs which need a plan, asks
// package jobstate for it, and gathers its effects for the next write.

const (
	// scheduleRetry is how soon a custom schedule that has failed is asked again.
	scheduleRetry = time.Second
	// reminder is the least time between two log lines about one lasting fault.
	reminder = time.Minute
	// maxProcessesAtOnce is more than one plan can start.
	maxProcessesAtOnce = 1 << 10
)

var errReplaced = errors.New("a later run replaces this one")

func (l *termLoop) planSoon(s *slot) {
	if !s.toPlan {
		s.toPlan = true
		l.toPlan = append(l.toPlan, s)
	}
}

func (l *termLoop) planAllSoon() {
	for _, s := range l.slots {
		l.planSoon(s)
	}
}

// planJobs plans every job that needs it, or as many as fill a batch. Jobs that
// have been waiting for room come first, in the order in which they began to.
func (l *termLoop) planJobs() {
	l.planWaiting(jobstate.RoomForProcess, l.processes.hasRoom)
	l.planWaiting(jobstate.RoomForExtraRun, func() bool { return l.extraRuns < jobstate.MaxExtraRuns })

	limit := l.commits.limits().Jobs
	for len(l.toPlan) > 0 && len(l.claimed) < limit {
		s := l.toPlan[0]
		l.toPlan = l.toPlan[1:]
		s.toPlan = false
		l.plan(s)
	}
	if len(l.toPlan) == 0 {
		l.toPlan = nil
	}
	for len(l.wakes) > 0 && !l.wakes.earliest().After(l.now) && len(l.claimed) < limit {
		l.plan(l.wakes[0])
	}
	l.batchIsFull = len(l.claimed) >= limit
}

func (l *termLoop) planWaiting(room jobstate.Room, hasRoom func() bool) {
	// A job that has to wait again joins the end of the list, and is not asked twice.
	for range len(l.waiting[room]) {
		if !hasRoom() {
			return
		}
		s := l.waiting[room][0]
		l.waiting[room] = l.waiting[room][1:]
		if s.waitsFor == room {
			s.waitsFor = jobstate.NoRoomNeeded
			l.plan(s)
		}
	}
}

// plan decides for one job.
func (l *termLoop) plan(s *slot) {
	if s.job == nil {
		l.planRemoved(s)
		return
	}
	if s.job.Remote != nil {
		s.job.Remote.Attend(l.remote)
	}
	situation, decision := l.situationOf(s), &l.decision
	if s.job.StartsProcess {
		situation.ProcessRoom = l.processes.reserve(maxProcessesAtOnce)
	}
	l.state.Plan(&s.job.policy, situation, decision)
	if s.job.StartsProcess {
		l.processes.release(situation.ProcessRoom - len(decision.Starts))
	}

	if decision.CancelRuns {
		for _, r := range s.runs {
			r.replaceIfStarted()
		}
	}
	for _, start := range decision.Starts {
		r := &run{Start: start, job: s.job, runner: l.runner, lateness: l.now.Sub(start.Due)}
		l.addRun(s, r)
		l.claimed = append(l.claimed, r)
	}
	l.keepResults(decision)
	l.checkAfterPlan(s, decision.Mark)
	l.scheduleNextPlan(s, decision)
}

// keepResults holds a decision's results until the write that commits them.
func (l *termLoop) keepResults(decision *jobstate.Decision) {
	l.decided = append(l.decided, decision.Results...)
}

func (l *termLoop) situationOf(s *slot) jobstate.Situation {
	in := jobstate.Situation{
		Now: l.now, Term: l.claimTerm, Identity: l.identity, AttendedSince: l.attendedSince, ForeignUntil: l.foreignUntil,
		// The age is monotonic, so a clock that was wrong when the job was set does no harm.
		DefinedSince: l.now.Add(s.job.since.Sub(l.monotonic)),
		Runs:         len(s.runs),
		ExtraRoom:    jobstate.MaxExtraRuns - l.extraRuns,
		ProcessRoom:  math.MaxInt,
	}
	if l.firstState && in.DefinedSince.Before(l.began) { // there was no role, and so no tick to miss
		in.DefinedSince = l.began
	}
	if s.scheduleError != "" { // no tick could start since the schedule failed
		in.AttendedSince = l.now
	}
	if len(s.runs) > 0 {
		in.Lateness = s.runs[len(s.runs)-1].lateness
	}
	return in
}

func (l *termLoop) scheduleNextPlan(s *slot, decision *jobstate.Decision) {
	wake := decision.Wake
	// A run that this plan has claimed can be cancelled only once it has started.
	cancelLater := decision.CancelRuns && len(decision.Starts) > 0
	if cancelLater || !wake.IsZero() && !wake.After(l.now) {
		wake = l.now.Add(gatherTime)
	}
	if retry := l.now.Add(scheduleRetry); s.scheduleError != "" && (wake.IsZero() || wake.After(retry)) {
		wake = retry
	}
	l.wakes.set(s, wake)
	s.wakesForTick = decision.WakesForTick

	room := decision.WaitsFor
	if room != jobstate.NoRoomNeeded && room != s.waitsFor {
		s.waitsFor = room
		l.waiting[room] = append(l.waiting[room], s)
	}
	if room == jobstate.RoomForProcess && l.monotonic.Sub(l.warnedOfLimit) >= reminder {
		l.warnedOfLimit = l.monotonic
		l.log.Warn("ticks are waiting, because as many processes run as the limit allows", "job", s.name, "term", l.term)
	}
}

// planRemoved lets go of a job that is no longer set, once its runs have ended.
func (l *termLoop) planRemoved(s *slot) {
	l.wakes.set(s, time.Time{})
	s.waitsFor = jobstate.NoRoomNeeded
	if l.slots[s.name] != s {
		return // it is gone already, and the name may have been set again
	}
	if l.term == 0 {
		l.state.Drop(s.name) // no other replica shares this state
	} else {
		l.state.MarkUnknown(s.name, l.now)
	}
	l.publishTrouble(s)
	if len(s.runs) == 0 {
		delete(l.slots, s.name)
	}
}
