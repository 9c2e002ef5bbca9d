package enginesim

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// knowledge is what an engine should know, by what the world has done and what its loop has told it.
type knowledge struct {
	// catalog is the last that the engine was given. It is of config, and the process has had its parts since those times.
	catalog      *engine.Catalog
	config       *version
	taskSince    map[string]time.Duration
	closureSince time.Duration
	// jobs has the configured ones, and givenAt since when the engine has had a job of that name.
	jobs    map[string]*tableJob
	givenAt map[string]time.Duration
	// specs has the stored jobs as their tasks make them.
	specs map[*jobstate.Stored]*jobSpec

	// These are on the wall clock. lastWall is that of the last step.
	began, attendedSince, foreignUntil, lastWall, latestWall, nextTurn time.Time
	// disturbances is the process's count when the loop last went to sleep.
	disturbances  int
	wasUnreadable bool

	// arriving has the entries that were so before this turn, and arrivedAt the ends of the waits.
	arriving  map[string]jobstate.Move
	arrivedAt map[string]time.Time
	// confirmation is the query that holds up all plans, or nil.
	confirmation *engine.OtherRolesQuery
	// heldUntil is when jobs are looked at again, after a pause of all jobs that one write had no room for.
	heldUntil time.Time

	// lastPlans has each job's since it was last changed or read.
	lastPlans             map[string]lastPlan
	claimed, toBeReplaced []*run
	// endedAsCancelled has the claims with that mark which plans have ended since the last read.
	endedAsCancelled []runKey
	// entries has each job's as it was last read or written, only to tell it from a new one of that name.
	entries map[string]*jobstate.JobState
	// positions has each job's after its last step. deeds has what steps have done that is in no write yet, and requests those steps that were requests.
	positions map[string]position
	deeds     map[string][]deed
	requests  []*step
	// departed has, by schedule, the furthest mark of a job that the leader has ceased to know.
	departed map[string]time.Time
	// lastToLeave has, by schedule, the last such job whose next tick was meant to run.
	lastToLeave map[string]*jobstate.JobState
	// atMostOnce names the jobs and tasks that the engine has had with that delivery.
	atMostOnce map[string]bool
	// read is the ledger as the last read found it.
	read   map[string]entry
	window windowKnowledge
}

type lastPlan struct {
	job          *jobSpec
	waitsInGroup bool
	// waitsOutsideQueue says that the next tick was due, and was left where it is for lack of room.
	waitsOutsideQueue bool
	// waitingSince is when the wait in the group began, and wake the latest time for the next plan, or zero.
	waitingSince, wake time.Time
}

func newKnowledge(l *loop) knowledge {
	now := l.wall()
	return knowledge{
		began: now, attendedSince: now, lastWall: now, latestWall: now, nextTurn: now, foreignUntil: l.setup.ForeignUntil, disturbances: l.disturbances,
		jobs: map[string]*tableJob{}, givenAt: map[string]time.Duration{}, lastPlans: map[string]lastPlan{},
		positions: map[string]position{}, deeds: map[string][]deed{}, departed: map[string]time.Time{}, atMostOnce: map[string]bool{},
		lastToLeave: map[string]*jobstate.JobState{},
	}
}

func (l *loop) noteCatalog() {
	k := &l.known
	k.catalog, k.config, k.taskSince, k.closureSince = l.catalog, l.config, maps.Clone(l.taskSince), l.closureSince
	k.specs = map[*jobstate.Stored]*jobSpec{}
	for _, task := range k.config.tasks {
		k.atMostOnce[task.Name] = k.atMostOnce[task.Name] || !task.isAtLeastOnce()
	}
}

func (l *loop) noteJob(name string) {
	k, job := &l.known, l.table.find(name)
	if old := k.jobs[name]; old == nil || job == nil || old.After != job.After {
		k.givenAt[name] = l.now
	}
	k.jobs[name] = job
	k.atMostOnce[name] = k.atMostOnce[name] || job != nil && !job.isAtLeastOnce()
	delete(k.lastPlans, name)
}

// keepsFailuresOf reports whether each definition that the engine has had for a job has at-least-once delivery.
func (l *loop) keepsFailuresOf(c *change) bool {
	return !l.known.atMostOnce[c.job] && !l.known.atMostOnce[workOf(c.old.Stored).Task] && !l.known.atMostOnce[workOf(c.new.Stored).Task]
}

// noteDeparture is for a job that the leader does not know. entry may be nil.
func (l *loop) noteDeparture(entry *jobstate.JobState) {
	if entry != nil && !entry.UnknownSince.IsZero() && entry.Stored == nil && entry.Move.Stage == jobstate.Owned && entry.Schedule != noTicks.text {
		l.known.departed[entry.Schedule] = later(l.known.departed[entry.Schedule], entry.Mark)
		last := l.known.lastToLeave[entry.Schedule]
		isLast := last == nil || cmp.Or(entry.UnknownSince.Compare(last.UnknownSince), entry.Next.Compare(last.Next)) > 0
		isExcluded := entry.Excluded != nil && entry.Excluded.From.Equal(entry.Next)
		if isLast && !entry.Next.IsZero() && entry.Pause == nil && !entry.Disabled && !isExcluded {
			l.known.lastToLeave[entry.Schedule] = entry.Copy()
		}
	}
}

func (l *loop) noteDelivered(events []engine.Event) {
	for _, event := range events {
		switch event := event.(type) {
		case *engine.RunEnded:
			r := event.Run.Handle.(*run)
			r.deliveredAt = l.now
			l.table.runs.remove(r)
			if event.Result != nil && l.role != nil {
				l.table.unwritten = append(l.table.unwritten, r)
			}
		case *engine.Save:
			if s := l.saves[event]; s.run.loop == l {
				l.session.saves = append(l.session.saves, s)
			}
		case engine.Fetched:
			l.noteFetched(event)
		case engine.OtherRolesRead:
			if event.Query == l.known.confirmation {
				l.known.confirmation = nil
			}
		}
	}
}

// noteTime finds the breaks. A step that comes over a second late must have a cause that the world has made.
func (l *loop) noteTime() {
	k, now := &l.known, l.wall()
	if k.lastWall.Sub(now) > onTime || now.Sub(k.nextTurn) > onTime {
		if l.disturbances == k.disturbances && l.stage < writingLast {
			l.fail("knowledge", "%s has a break with no freeze and no jump of its clock", l.label)
		}
		k.attendedSince = now
	}
	k.lastWall, k.latestWall, k.foreignUntil = now, later(k.latestWall, now), earlier(k.foreignUntil, now)
}

func (l *loop) noteAnswer(answer engine.StoreCallEnded, written *write) {
	k := &l.known
	l.noteTime()
	hasRead := written == nil && answer.Ending == engine.Done
	if answer.Outage || hasRead && k.wasUnreadable {
		k.attendedSince = l.wall()
	}
	k.wasUnreadable = answer.Ending == engine.Unreadable || k.wasUnreadable && !hasRead
	if hasRead {
		k.entries, k.endedAsCancelled = maps.Clone(answer.State.Jobs), nil
		clear(k.lastPlans)
		clear(k.positions)
		clear(k.deeds)
		clear(k.departed)
		clear(k.lastToLeave)
		k.requests, k.window = nil, windowKnowledge{}
		for name, entry := range answer.State.Jobs {
			l.notePosition(name, entry)
			l.noteDeparture(entry)
		}
	}
}

// noteWrittenEntry gets nil for an entry that is dropped.
func (l *loop) noteWrittenEntry(w *write, name string, entry *jobstate.JobState) {
	k := &l.known
	if known := k.entries[name]; known != nil && known != entry {
		w.replaced = append(w.replaced, name)
	}
	l.judgePosition(name, entry)
	k.entries[name], w.deeds[name] = entry, k.deeds[name]
	delete(k.deeds, name)
}

func (l *loop) noteQuery(query *engine.OtherRolesQuery) {
	if state := l.state(); state != nil && state.Jobs[query.Jobs[0]].Move.Stage == jobstate.Owned {
		l.known.confirmation = query
	}
}

func (l *loop) noteArrivingJobs() {
	state := l.state()
	if !l.hasTwoRoles || state == nil {
		return
	}
	for name, entry := range state.Jobs {
		if entry.Move.Stage == jobstate.Arriving {
			if l.known.arriving == nil {
				l.known.arriving = map[string]jobstate.Move{}
			}
			l.known.arriving[name] = entry.Move
		}
	}
}

// noteArrivals follows a turn. A job that has moved must go on from where the other role has left it.
func (l *loop) noteArrivals(plans []engine.Plan) {
	k, state := &l.known, l.state()
	for name, before := range k.arriving {
		delete(k.arriving, name)
		if state == nil {
			continue
		}
		entry := state.Jobs[name]
		if i := slices.IndexFunc(plans, func(p engine.Plan) bool {
			return p.Job == name && p.Request == nil && p.Before.Move.Stage == jobstate.Owned
		}); i >= 0 {
			entry = plans[i].Before
		}
		if entry == nil || entry.Move.Stage != jobstate.Owned || before.Obstacle == "" && entry.Move.Count == 0 {
			continue
		}
		if k.arrivedAt == nil {
			k.arrivedAt = map[string]time.Time{}
		}
		k.arrivedAt[name] = l.wall()
		other := l.otherRole().store.entries[name].job
		if other == nil || l.role.term != l.setup.Term || other.Move.Count <= before.Count || l.hasForgottenSince(name, other) {
			continue
		}
		l.reach("outcome: a job moves to another role")
		if !entry.Mark.Equal(other.Mark) || !entry.Next.Equal(other.Next) || !samePointee(entry.Pause, other.Pause) && other.Pause != nil && !other.Pause.Ended {
			l.fail("P2", "%s arrives with the mark %s, and has left with %s", name, clockText(entry.Mark), clockText(other.Mark))
		}
	}
}

// specOf returns a job as the engine should have it, or nil. entry may be nil. stored is nil for a configured job.
func (l *loop) specOf(name string, entry *jobstate.JobState) (_ *jobSpec, stored *jobstate.Stored) {
	k := &l.known
	if job := k.jobs[name]; job != nil {
		return job.jobSpec, nil
	}
	if entry == nil || entry.Stored == nil || isGone(entry) && !hasItem(entry, isActive) {
		return nil, nil
	}
	spec, found := k.specs[entry.Stored]
	if !found {
		spec = k.config.storedJob(name, entry.Stored.Spec)
		k.specs[entry.Stored] = spec
		l.reachIf(spec == nil, "outcome: a stored job waits for its task or its calendar")
	}
	return spec, entry.Stored
}

// storedJob returns nil if the version lacks the job's task or calendar.
func (v *version) storedJob(name string, spec jobtype.EncodedSpec) *jobSpec {
	task := findSpec(v.tasks, spec.Task)
	if task == nil || spec.Except != "" && v.closure == nil {
		return nil
	}
	j := *task
	j.task = spec.Task
	j.Name, j.ticks, j.NotBefore, j.NotAfter = name, timetableOf(spec.Schedule), spec.NotBefore, spec.NotAfter
	if spec.Except != "" {
		j.closure = v.closure
	}
	if j.ticks.kind == oneOff && j.Overlap == jobtype.OverlapSkip {
		j.Overlap = jobtype.OverlapQueue
	}
	if isNotification(name) {
		j.CatchUp, j.CatchUpWindow, j.Overlap = jobtype.CatchUpLatest, max(j.CatchUpWindow, 24*time.Hour), jobtype.OverlapQueue
		if j.OnInterrupt == jobtype.OnInterruptSkip || j.OnInterrupt == jobtype.OnInterruptRetry {
			j.OnInterrupt = jobtype.OnInterruptRerun
		}
	}
	return &j
}

// withoutTask returns what a leader can know of a stored job whose task or calendar it lacks.
func withoutTask(name string, spec jobtype.EncodedSpec) *jobSpec {
	return &jobSpec{ticks: timetableOf(spec.Schedule), Job: jobtype.Job{Name: name, NotBefore: spec.NotBefore, NotAfter: spec.NotAfter, Delivery: jobtype.AtLeastOnce}}
}

// trueSituation has room in the group if that is not full.
func (l *loop) trueSituation(job *jobSpec, stored *jobstate.Stored) jobstate.Situation {
	k, runs, now := &l.known, &l.table.runs, l.wall()
	onWallClock := func(at time.Duration) time.Time { return now.Add(at - l.now) }
	in := jobstate.Situation{
		Now: now, Term: l.setup.Term, AttendedSince: k.attendedSince, ForeignUntil: k.foreignUntil, Placement: l.setup.Placement,
		Runs: len(runs.byJob[job.Name]), ExtraRoom: maxExtraRuns - runs.extra, ProcessRoom: math.MaxInt,
	}
	if l.role == nil {
		in.Term = math.MaxUint64
	}
	if arrived := k.arrivedAt[job.Name]; !arrived.After(now) {
		in.AttendedSince = later(in.AttendedSince, arrived)
	}
	if stored == nil {
		in.DefinedSince = onWallClock(k.jobs[job.Name].since)
		if l.role != nil && job.home() != l.role.name {
			in.Placement.Belongs = job.home()
		}
	} else {
		since := k.taskSince[stored.Spec.Task]
		if job.closure != nil {
			since = max(since, k.closureSince)
		}
		in.AttendedSince, in.DefinedSince = later(in.AttendedSince, onWallClock(since)), stored.PutAt
	}
	if l.setup.Beginning != engine.Inherited {
		in.DefinedSince = later(in.DefinedSince, k.began)
	}
	if in.Runs > 0 {
		in.Lateness = runs.byJob[job.Name][in.Runs-1].lateness
	}
	if job.StartsProcess {
		in.ProcessRoom = l.maxProcesses - l.limit.taken
	}
	if job.Group != "" && runs.inGroup < k.config.groupSize {
		in.GroupRoom = 1
	}
	in.TaskRoom = max(job.MaxConcurrent-runs.ofTask[job.task], 0)
	return in
}

// judgeSituation holds what the engine says that it knew against the truth. A plan that only enters a job is given no room.
func (l *loop) judgeSituation(job string, said, truth jobstate.Situation, onlyEnters bool) {
	require := func(holds bool, what string) {
		if !holds {
			l.fail("knowledge", "%s has the wrong %s for %s:\n said %+v\ntruth %+v", l.label, what, job, said, truth)
		}
	}
	require(said.Now.Equal(truth.Now) && said.Term == truth.Term, "time or term")
	require(said.AttendedSince.Equal(truth.AttendedSince), "AttendedSince")
	require(said.DefinedSince.Equal(truth.DefinedSince), "DefinedSince")
	require(said.ForeignUntil.Equal(truth.ForeignUntil), "ForeignUntil")
	require(said.Runs == truth.Runs && said.Lateness == truth.Lateness, "runs")
	require(said.Placement.Belongs == truth.Placement.Belongs, "role")
	if !onlyEnters {
		require(said.ExtraRoom == truth.ExtraRoom, "room for extra runs")
		require(said.ProcessRoom == truth.ProcessRoom, "room for processes")
		require(said.GroupRoom <= truth.GroupRoom, "room in the group")
		require(said.TaskRoom <= truth.TaskRoom || l.known.jobs[job] != nil, "room in the task")
	}
}

// hasForgottenSince reports whether the role has owned a job and forgotten it, since that left the other role.
func (l *loop) hasForgottenSince(job string, left *jobstate.JobState) bool {
	return slices.Contains(l.state().ForgottenOwners, jobstate.ForgottenOwner{Job: job, Count: left.Move.Count})
}
