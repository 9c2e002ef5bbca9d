package engine

import (
	"math"
	"slices"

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
// run unclaimed, and the job joins a line. When there is room, the line's first job is planned again.
type admission struct {
	lines

	// processes does its own counting, since other engines share it.
	processes ProcessLimit
	// ranOutOfProcesses says that a job has found none in this turn. One that is released
	// meanwhile is left for the next turn, so that it does not go to a job further back.
	ranOutOfProcesses bool
	launches          launchLimit
	// extraRuns counts the runs beside another of their job.
	extraRuns int
	// groupRuns counts each group's runs that are claimed or going. groupSizes has how many it may have.
	groupRuns, groupSizes map[string]int
	tasks                 map[string]*taskLimit
}

func newAdmission(processes ProcessLimit) admission {
	return admission{lines: newLines(), processes: processes, groupRuns: map[string]int{}, tasks: map[string]*taskLimit{}}
}

func (a *admission) setSizes(c *Catalog) {
	a.groupSizes = c.GroupSizes
	for name, task := range c.Tasks { // any order: each has its own limit
		a.taskOf(name).size = task.MaxConcurrent
	}
}

func (a *admission) taskOf(name string) *taskLimit {
	if a.tasks[name] == nil {
		a.tasks[name] = &taskLimit{}
	}
	return a.tasks[name]
}

// count adds a run, or with -1 takes it out. isExtra says that its job has another run.
func (a *admission) count(r *Run, isExtra bool, n int) {
	if isExtra {
		a.extraRuns += n
	}
	if r.awaitsLaunch {
		a.launches.pending += n
	}
	if r.Job.Group != "" {
		a.groupRuns[r.Job.Group] += n
	}
	if task := r.Job.Task(); task != "" {
		a.taskOf(task).runs += n
	}
}

// beginTurn gets the runs whose end no write has yet.
func (a *admission) beginTurn(ended []*Run) {
	a.ranOutOfProcesses = false
	a.launches.beginTurn()
	for _, task := range a.tasks { // any order: each is reset alike
		task.claimed, task.ended = 0, task.ended[:0]
	}
	for _, r := range ended {
		if name := r.Job.Task(); name != "" {
			task := a.taskOf(name)
			task.ended = append(task.ended, r.Job.Name)
		}
	}
}

// hasRoomBesideProcess leaves out the limits on processes and launches.
func (a *admission) hasRoomBesideProcess(n needs) bool {
	switch {
	case n.extraRun:
		return a.extraRuns < jobstate.MaxExtraRuns
	case n.group != "" && a.groupRuns[n.group] >= a.groupSizes[n.group]:
		return false
	}
	return n.task == "" || !a.taskOf(n.task).isFull()
}

func (a *admission) lacksProcess(n needs) bool {
	if n.process && !a.processes.HasRoom() {
		a.ranOutOfProcesses = true
	}
	return n.launch && a.launches.room <= 0 || n.process && a.ranOutOfProcesses
}

// takeNext returns a contender's next job and the line that it has left, or nil if none can start now.
// In a group, a job that lacks only a process keeps its place. One whose task is full does not hold up the others.
func (a *admission) takeNext(c *contender) (*slot, *line) {
	var next *line
	for _, l := range c.lines {
		if !l.isEmpty() && a.hasRoomBesideProcess(l.needs) && (next == nil || l.isAheadOf(next)) {
			next = l
		}
	}
	c.lacksProcess = next != nil && a.lacksProcess(next.needs)
	if next == nil || c.lacksProcess {
		return nil, nil
	}
	return a.takeFirst(next), next
}

// offerRoom fills in how many runs a plan may start. So that the oldest run goes first, a job has room in its group
// only when its line has admitted it. In its task it also has room if no other job can be waiting for that.
// unplanned counts the jobs that still need a plan. Call settleRoom after the plan.
func (a *admission) offerRoom(in *jobstate.Situation, job *Definition, admittedBy *line, unplanned int) {
	n := needsOf(job)
	in.ExtraRoom = jobstate.MaxExtraRuns - a.extraRuns
	in.ProcessRoom = math.MaxInt
	if n.launch {
		in.ProcessRoom = a.launches.room
	}
	if n.process && a.ranOutOfProcesses {
		in.ProcessRoom = 0
	} else if n.process {
		in.ProcessRoom = a.processes.Reserve(min(in.ProcessRoom, maxProcessesAtOnce))
	}
	switch {
	case admittedBy != nil && admittedBy.needs == n:
		in.TaskRoom = 1
		if n.group != "" {
			in.GroupRoom = 1
		}
	case n.task == "", job.Remote != nil: // an unplanned job may have any number of remote runs to adopt
	case a.lineOf(n).isEmpty():
		in.TaskRoom = a.taskOf(n.task).roomOutOfTurn(unplanned)
	}
}

// settleRoom takes back the room that a plan has not used, and puts the job in the line that it now waits in, if any.
func (a *admission) settleRoom(s *slot, in *jobstate.Situation, decision *jobstate.Decision) {
	n, claims := needsOf(s.job), len(decision.Starts)
	if n.process {
		a.processes.Release(in.ProcessRoom - claims)
	}
	if n.launch {
		a.launches.noteClaims(claims)
	}
	if n.task != "" {
		a.taskOf(n.task).claimed += claims
	}
	switch decision.WaitsFor {
	case jobstate.NoRoomNeeded:
		a.leave(s)
	case jobstate.RoomForExtraRun:
		a.join(s, a.lineOf(needs{extraRun: true}), in.Now, in.Now)
	case jobstate.RoomInGroup, jobstate.RoomInTask:
		a.join(s, a.lineOf(n), decision.WaitingSince, in.Now)
	case jobstate.RoomForProcess:
		a.join(s, a.lineOf(n), decision.WaitingSince, in.Now)
		s.waiting.line.contender.lacksProcess = true
	}
}

// releaseUnstarted frees what was reserved for a claim that will not start.
func (a *admission) releaseUnstarted(r *Run) {
	if r.Job.StartsProcess {
		a.processes.Release(1)
	}
}

// busyTasks returns the size of each task whose jobs wait in line, unless that is only for their group.
func (a *admission) busyTasks() (sizes map[string]int) {
	for n, l := range a.byNeeds { // any order: it makes a map
		if n.task == "" || l.isEmpty() {
			continue
		}
		if task := a.taskOf(n.task); task.isFull() || task.size > 0 && n.group == "" {
			if sizes == nil {
				sizes = map[string]int{}
			}
			sizes[n.task] = task.size
		}
	}
	return sizes
}

// busyGroups returns the group of each task whose jobs wait in line for one.
func (a *admission) busyGroups() map[string]string {
	groups := map[string]string{}
	for _, c := range a.contenders {
		for _, l := range c.lines {
			if l.task != "" && l.group != "" && !l.isEmpty() {
				groups[l.task] = l.group
			}
		}
	}
	return groups
}

// holdsUnqueuedTicks reports whether jobs wait for a process or an extra run, and not in a group.
func (a *admission) holdsUnqueuedTicks() bool {
	return slices.ContainsFunc(a.contenders, func(c *contender) bool {
		return c.goesFirst() && c.lines[0].group == "" && c.hasWaiting()
	})
}
