package scheduler

import (
	"errors"
	"math"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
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

var (
	errReplaced  = errors.New("a later run replaces this one")
	errCancelled = errors.New("an operator has cancelled the run")
)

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
	l.limits = l.commits.limits()
	l.planWaiting(jobstate.RoomForProcess, l.processes.hasRoom)
	l.planWaiting(jobstate.RoomForExtraRun, func() bool { return l.extraRuns < jobstate.MaxExtraRuns })

	for len(l.toPlan) > 0 && l.batchHasRoom() {
		s := l.toPlan[0]
		l.toPlan = l.toPlan[1:]
		s.toPlan = false
		l.plan(s, 0)
	}
	// Until every job has had its plan, a group may not know of all its runs and oldest ticks.
	mayAdmit := len(l.toPlan) == 0
	if mayAdmit {
		l.toPlan = nil
	}
	for len(l.wakes) > 0 && !l.wakes.earliest().After(l.now) && l.batchHasRoom() {
		l.plan(l.wakes[0], 0)
	}
	if mayAdmit {
		l.admitToGroups()
	}
	l.batchIsFull = !l.batchHasRoom()
}

// batchHasRoom is true for the first claim in any case, so that requests cannot crowd out all ticks.
func (l *termLoop) batchHasRoom() bool {
	return len(l.claimed) == 0 || len(l.claimed) < l.limits.Jobs && !l.state.WriteIsFull(l.limits)
}

func (l *termLoop) planWaiting(room jobstate.Room, hasRoom func() bool) {
	// A job that has to wait again joins the end of the list, and is not asked twice.
	for range len(l.waiting[room]) {
		if !hasRoom() || l.state.WriteIsFull(l.limits) {
			return
		}
		s := l.waiting[room][0]
		l.waiting[room] = l.waiting[room][1:]
		if s.waitsFor == room {
			s.waitsFor = jobstate.NoRoomNeeded
			l.plan(s, 0)
		}
	}
}

// plan decides for one job, which may start groupRoom runs in its group.
func (l *termLoop) plan(s *slot, groupRoom int) {
	if s.dropped {
		return // the name may have a new slot
	}
	if l.aboutToStop[s.name] {
		l.wakes.set(s, l.now.Add(gatherTime))
		return
	}
	defer l.takeAffected()
	l.define(s)
	if s.job == nil {
		l.planRemoved(s)
		return
	}
	if s.job.Remote != nil {
		l.attendRemote(s)
	}
	situation, decision := l.situationOf(s), &l.decision
	situation.GroupRoom = groupRoom
	situation.Target = remote.TargetOf(s.job.Remote)
	if s.job.StartsProcess {
		situation.ProcessRoom = l.processes.reserve(maxProcessesAtOnce)
	}
	l.state.Plan(s.job.policy(), situation, decision)
	if s.job.StartsProcess {
		l.processes.release(situation.ProcessRoom - len(decision.Starts))
	}

	if decision.CancelRuns {
		for _, r := range s.runs {
			r.cancelIfStarted(errReplaced)
		}
	}
	for _, start := range decision.Starts {
		r := &run{Start: start, job: s.job, runner: l.runner, lateness: l.now.Sub(start.Due)}
		l.addRun(s, r)
		l.claimed = append(l.claimed, r)
	}
	l.keepResults(decision)
	l.noteMove(s)
	l.checkAfterPlan(s, decision.Mark)
	l.scheduleNextPlan(s, decision)
	s.dropIdleDefinition()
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
		Place:        l.placeOf(s.job),
	}
	if s.arrived.After(in.AttendedSince) && !s.arrived.After(l.now) { // no tick could start during the move
		in.AttendedSince = s.arrived
	}
	if stored := s.job.stored; stored != nil {
		if in.DefinedSince.After(in.AttendedSince) { // no tick could start without the task
			in.AttendedSince = in.DefinedSince
		}
		in.DefinedSince = stored.PutAt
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

	l.setTurn(s, decision)
	room := decision.WaitsFor
	if room != jobstate.NoRoomNeeded && room != jobstate.RoomInGroup && room != s.waitsFor {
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
	s.waitsFor, s.turn = jobstate.NoRoomNeeded, nil
	if l.term == 0 {
		l.state.Drop(s.name) // no other replica shares this state
	} else {
		l.state.MarkUnknown(s.name, l.now)
	}
	l.publishTrouble(s)
	if len(s.runs) == 0 {
		delete(l.slots, s.name)
		delete(l.table.confirmed, s.name)
		s.dropped = true
	}
}
