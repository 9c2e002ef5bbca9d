package enginesim

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// lease is how long a leader may be frozen and keep its term.
const lease = 2500 * ms

// process is one life of a replica.
type process struct {
	*world
	name string
	// replica is its place in the world's processes, which its successor takes.
	replica int
	// clockError is how far its wall clock is ahead.
	clockError  time.Duration
	frozenUntil time.Duration
	// disturbances counts its freezes, and the jumps of its clock.
	disturbances int
	// stopping says that it shuts down.
	stopping, dead bool

	config  *version
	catalog *engine.Catalog
	// taskSince and closureSince are since when it has had those.
	taskSince    map[string]time.Duration
	closureSince time.Duration
	// tables has one for each role, and then local.
	tables []*table
	local  *table
	limit  processLimit
}

// table is what outlasts a term in a process.
type table struct {
	process *process
	// role is nil for the jobs that run on every replica.
	role *role
	jobs []*tableJob
	// changed and events are the news for the loop, which is nil between terms.
	changed   []string
	events    []engine.Event
	loop      *loop
	leftovers engine.Leftovers
	// runs has those that are claimed, or whose end no engine has been told of. unwritten has the others that are in no acknowledged write.
	runs      runBook
	unwritten []*run
	// records is for the jobs that run on every replica.
	records map[runKey]*record
}

type tableJob struct {
	*jobSpec
	definition *engine.Definition
	// since is when the job was given its schedule, or enabled.
	since time.Duration
}

func (t *table) find(name string) *tableJob {
	for _, j := range t.jobs {
		if j.Name == name {
			return j
		}
	}
	return nil
}

func (t *table) send(event engine.Event) {
	t.events = append(t.events, event)
	t.signal()
}

func (t *table) signal() {
	if t.loop != nil {
		t.loop.signal()
	}
}

func (w *world) startFleet() {
	w.roles = []*role{newRole(w, mainRole)}
	if w.hasTwoRoles {
		w.roles = append(w.roles, newRole(w, sideRole))
	}
	w.processes = make([]*process, w.replicas)
	for i := range w.processes {
		var clockError time.Duration
		if w.chance(20) {
			clockError = w.between(-3*time.Second, 3*time.Second)
			w.reach("fault: clocks differ")
		}
		w.startProcess(i, clockError)
	}
	for _, r := range w.roles {
		w.after(w.between(0, time.Second), r.elect)
	}
}

func (w *world) startProcess(replica int, clockError time.Duration) {
	p := &process{world: w, name: fmt.Sprint("r", replica), replica: replica, clockError: clockError, config: &version{}, taskSince: map[string]time.Duration{}}
	p.limit = processLimit{process: p, free: cmp.Or(w.maxProcesses, math.MaxInt)}
	for _, r := range w.roles {
		p.tables = append(p.tables, &table{process: p, role: r})
	}
	p.local = &table{process: p}
	p.tables = append(p.tables, p.local)
	w.processes[replica] = p
	w.note(p.name, "starts with a clock ahead by µs", "", int64(clockError/us))
	p.load(w.latest())
}

func (p *process) after(wait time.Duration, do func()) {
	p.events.push(event{at: p.now + wait, process: p, do: do})
}

func (p *process) wall() time.Time { return epoch.Add(p.now + p.clockError) }

func monotonic(at time.Duration) time.Time { return epoch.Add(at - 1000*time.Hour) }

func (p *process) clocks() engine.Now { return engine.Now{Wall: p.wall(), Monotonic: monotonic(p.now)} }

// load takes a config, as a start or a reload does.
func (p *process) load(v *version) {
	p.note(p.name, "loads version", "", int64(slices.Index(p.versions, v)+1))
	if p.trace.keepsLines {
		p.explainVersion(v)
	}
	p.loadCatalog(v)
	for _, t := range p.tables {
		t.loadJobs(v)
		t.signal()
	}
	p.config = v
	if p.local.loop == nil && len(p.local.jobs) > 0 && !p.stopping {
		p.local.beginLoop(engine.Config{Beginning: engine.First})
	}
}

func (p *process) loadCatalog(v *version) {
	old := p.config
	if p.catalog != nil && slices.Equal(v.tasks, old.tasks) && v.groupSize == old.groupSize && v.closure == old.closure {
		return
	}
	c := &engine.Catalog{Tasks: map[string]*engine.Definition{}, GroupSizes: map[string]int{theGroup: v.groupSize}}
	offer := jobstate.Offer{Groups: c.GroupSizes}
	for _, task := range v.tasks {
		if findSpec(old.tasks, task.Name) == nil {
			p.taskSince[task.Name] = p.now
		}
		c.Tasks[task.Name] = engine.Define(task.Job, "", nil, monotonic(p.taskSince[task.Name]), nil)
		offer.Tasks = append(offer.Tasks, task.Name)
	}
	slices.Sort(offer.Tasks)
	c.Offers = map[string]jobstate.Offer{mainRole: offer, sideRole: offer}
	if v.closure != nil {
		if old.closure == nil {
			p.closureSince = p.now
		}
		c.Calendars = map[string]*engine.Calendar{closureName: {Times: v.closure.calendar, Since: monotonic(p.closureSince)}}
		c.CalendarNames = []string{closureName}
	}
	p.catalog = c
}

func (t *table) loadJobs(v *version) {
	p := t.process
	var jobs []*tableJob
	for _, spec := range v.jobs {
		if spec.EveryReplica != (t.role == nil) {
			continue
		}
		old := t.find(spec.Name)
		if old != nil && old.jobSpec == spec {
			jobs = append(jobs, old)
			continue
		}
		job := &tableJob{jobSpec: spec, since: p.now}
		var replaced *engine.Definition
		if old != nil {
			replaced = old.definition
			if old.ticks == spec.ticks && old.Disabled == spec.Disabled {
				job.since = old.since
			}
		}
		job.definition = engine.Define(spec.Job, spec.home(), nil, monotonic(p.now), replaced)
		jobs = append(jobs, job)
		t.changed = append(t.changed, spec.Name)
	}
	for _, old := range t.jobs {
		if findSpec(v.jobs, old.Name) == nil {
			t.changed = append(t.changed, old.Name)
		}
	}
	t.jobs = jobs
}

func (j *jobSpec) home() string { return cmp.Or(j.Role, mainRole) }

func (p *process) explainVersion(v *version) {
	for _, j := range slices.Concat(v.jobs, v.tasks) {
		line := fmt.Sprintf("%s: %q %s retries=%d after=%q role=%s disabled=%t catch-up=%s window=%v overlap=%s on-interrupt=%s max-reruns=%d jitter=%v group=%q remote=%t process=%t bounds=%s..%s",
			j.Name, j.ticks.text, j.Delivery, j.retries(), j.After, j.home(), j.Disabled, j.CatchUp, j.CatchUpWindow, j.Overlap, j.OnInterrupt, j.MaxReruns, j.Jitter,
			j.Group, j.Remote != nil, j.StartsProcess, clockText(j.NotBefore), clockText(j.NotAfter))
		if j.closure != nil {
			line += fmt.Sprintf(" except=%s..%s", clockText(j.closure.first), clockText(j.closure.last))
		}
		p.trace.explain("%s", line)
	}
	p.trace.explain("the group takes %d; %+v", v.groupSize, p.scenario)
}

// shutDown is a planned stop. The replica then starts again with the latest version.
func (p *process) shutDown() {
	p.note(p.name, "shuts down", "", 0)
	p.stopping = true
	for _, t := range p.tables {
		if t.loop != nil {
			t.loop.stepDown()
		}
	}
	p.exitIfStopped()
}

func (p *process) exitIfStopped() {
	if p.stopping && !slices.ContainsFunc(p.tables, func(t *table) bool { return t.loop != nil }) {
		p.die()
	}
}

func (p *process) die() {
	if p.dead {
		return
	}
	w := p.world
	w.note(p.name, "is gone", "", 0)
	p.dead = true
	for _, t := range p.tables {
		if t.loop != nil {
			t.loop.vacate(w.between(50*ms, lease+time.Second))
		}
	}
	w.after(w.between(10*ms, 2*time.Second), func() { w.startProcess(p.replica, p.clockError) })
}

// processLimit is as the Scheduler's. taken is the judges' own count.
type processLimit struct {
	process     *process
	free, taken int
}

func (l *processLimit) HasRoom() bool { return l.free > 0 }

func (l *processLimit) Reserve(n int) int {
	n = min(n, l.free)
	l.free -= n
	return n
}

func (l *processLimit) Release(n int) {
	l.free += n
	if n > 0 {
		for _, t := range l.process.tables {
			t.signal()
		}
	}
}

// role is an election and a store.
type role struct {
	*world
	name string
	term uint64
	// leader is nil while the lock is free or has yet to expire.
	leader *loop
	store  store
}

func newRole(w *world, name string) *role {
	return &role{world: w, name: name, store: store{entries: map[string]entry{}}}
}

// elect begins a term. That fences the store, so no write of an earlier term lands afterwards.
func (r *role) elect() {
	p := pick(r.dice, r.processes...)
	t := p.tables[slices.Index(r.roles, r)]
	if p.dead || p.stopping || p.frozenUntil > r.now || t.loop != nil {
		r.after(r.between(20*ms, 300*ms), r.elect)
		return
	}
	r.term++
	r.store.unsure = nil
	config := engine.Config{Term: r.term, Role: r.name, Origin: "origin", Placement: jobstate.Placement{Main: r.name == mainRole}}
	if r.hasTwoRoles {
		config.Placement.Others = []string{otherRoleThan(r.name)}
	}
	switch {
	case r.term == 1:
		config.Beginning = engine.First
	case r.store.willBeLost:
		config.Beginning = engine.Lost
		r.loseLedger()
	case r.chance(3):
		config.ForeignUntil = p.wall()
	}
	r.reachIf(len(t.runs.list) > 0, "outcome: a term begins with runs of an earlier one")
	r.reachIf(len(t.unwritten) > 0, "outcome: a term begins with results of an earlier one")
	r.leader = t.beginLoop(config)
}

// vacate lets the next term begin after a wait, if this one has not given way already.
func (l *loop) vacate(wait time.Duration) {
	if r := l.role; r != nil && r.leader == l {
		r.leader = nil
		r.after(wait, r.elect)
	}
}
