package engine

import (
	"math"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// ProcessLimit bounds the runs that start a process. The engine reserves a place for each
// such claim. The shell releases it when the run has ended, and the engine if it never starts.
type ProcessLimit interface {
	HasRoom() bool
	// Reserve takes as many places as are free, up to n.
	Reserve(n int) (reserved int)
	Release(n int)
}

// maxProcessesAtOnce is more than one plan can start.
const maxProcessesAtOnce = 1 << 10

// admission keeps runs within the limits that jobs share. A plan that finds no room leaves its
// tick unclaimed, and the job joins that limit's queue. When there is room, the job that has
// waited longest is planned again.
type admission struct {
	// processes is the limit on runs that start a process, and extraRuns that on runs beside another of their job.
	processes, extraRuns limit
	// groups is in the order of their first use.
	groups       []*limit
	groupsByName map[string]*limit

	// processPlaces does the counting for processes, since other engines share them.
	processPlaces ProcessLimit
	// groupSizes has how many runs each group may have.
	groupSizes map[string]int
}

// limit is one bound, with the jobs that wait for room in it.
type limit struct {
	kind jobstate.Room
	// group is the name of a group, and otherwise empty.
	group string
	// runs counts those that are claimed or going.
	runs  int
	queue queue
}

// waiting is a job's place in a limit's queue.
type waiting struct {
	ticket
	limit *limit
}

func newAdmission(processes ProcessLimit) admission {
	return admission{
		processes: limit{kind: jobstate.RoomForProcess}, extraRuns: limit{kind: jobstate.RoomForExtraRun},
		groupsByName: map[string]*limit{}, processPlaces: processes,
	}
}

func (a *admission) groupOf(name string) *limit {
	group := a.groupsByName[name]
	if group == nil {
		group = &limit{kind: jobstate.RoomInGroup, group: name, queue: queue{byName: true}}
		a.groupsByName[name] = group
		a.groups = append(a.groups, group)
	}
	return group
}

// count adds a run, or with -1 takes it out. isExtra says that its job has another run.
func (a *admission) count(r *Run, isExtra bool, n int) {
	if isExtra {
		a.extraRuns.runs += n
	}
	if r.Job.Group != "" {
		a.groupOf(r.Job.Group).runs += n
	}
}

func (a *admission) hasRoom(l *limit) bool {
	switch l.kind {
	case jobstate.RoomForProcess:
		return a.processPlaces.HasRoom()
	case jobstate.RoomForExtraRun:
		return l.runs < jobstate.MaxExtraRuns
	}
	return l.runs < a.groupSizes[l.group]
}

// takeNext returns the job that has waited longest for a limit, or nil if none can start now.
func (a *admission) takeNext(l *limit) *slot {
	first := l.queue.first()
	if first == nil || !a.hasRoom(l) {
		return nil
	}
	s := first.slot
	if l.kind == jobstate.RoomInGroup && s.job != nil && s.job.StartsProcess && !a.hasRoom(&a.processes) {
		return nil // it keeps its place in the group
	}
	a.leave(s)
	return s
}

// offerRoom fills in how many runs a plan may start. A job has room in its group only when that has
// admitted it, so that the oldest tick goes first. Call settleRoom after the plan.
func (a *admission) offerRoom(in *jobstate.Situation, job *Definition, admittedBy *limit) {
	in.ExtraRoom = jobstate.MaxExtraRuns - a.extraRuns.runs
	in.ProcessRoom = math.MaxInt
	if job.StartsProcess {
		in.ProcessRoom = a.processPlaces.Reserve(maxProcessesAtOnce)
	}
	if admittedBy != nil && admittedBy.kind == jobstate.RoomInGroup && admittedBy.group == job.Group {
		in.GroupRoom = 1
	}
}

// settleRoom takes back the room that a plan has not used, and puts the job in the queue that it now waits in, if any.
func (a *admission) settleRoom(s *slot, in *jobstate.Situation, decision *jobstate.Decision) {
	if s.job.StartsProcess {
		a.processPlaces.Release(in.ProcessRoom - len(decision.Starts))
	}
	switch decision.WaitsFor {
	case jobstate.NoRoomNeeded:
		a.leave(s)
	case jobstate.RoomInGroup:
		a.join(s, a.groupOf(s.job.Group), decision.WaitingSince)
	case jobstate.RoomForProcess:
		a.joinOnce(s, &a.processes, in.Now)
	case jobstate.RoomForExtraRun:
		a.joinOnce(s, &a.extraRuns, in.Now)
	}
}

// joinOnce leaves a job that is in the queue already at its place.
func (a *admission) joinOnce(s *slot, l *limit, now time.Time) {
	if s.waiting == nil || s.waiting.limit != l {
		a.join(s, l, now)
	}
}

func (a *admission) join(s *slot, l *limit, since time.Time) {
	a.leave(s)
	s.waiting = &waiting{ticket: ticket{slot: s}, limit: l}
	l.queue.set(&s.waiting.ticket, since)
}

func (a *admission) leave(s *slot) {
	if s.waiting != nil {
		s.waiting.limit.queue.set(&s.waiting.ticket, time.Time{})
		s.waiting = nil
	}
}

// releaseUnstarted frees what was reserved for a claim that will not start.
func (a *admission) releaseUnstarted(r *Run) {
	if r.Job.StartsProcess {
		a.processPlaces.Release(1)
	}
}

// holdsUnqueuedTicks reports whether jobs wait for a limit that is not a group. The next leader may take their ticks for missed.
func (a *admission) holdsUnqueuedTicks() bool {
	return a.processes.queue.Len()+a.extraRuns.queue.Len() > 0
}
