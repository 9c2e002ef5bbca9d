package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// definition is a Job as the loop uses it. It never changes: Set makes a new one.
type definition struct {
	Job
	// home names the job's role, also if that is the main one.
	home string
	// scheduleText is the schedule as the ledger has it. previous is the one that it replaced, or nil.
	scheduleText string
	previous     *schedule.Schedule
	// guard is nil unless the schedule is a custom one.
	guard *scheduleGuard
	// since is when the job was given this schedule, or enabled, on the monotonic clock.
	since time.Time
	// stored and task are a stored job's spec and its task's definition, and otherwise nil.
	stored *jobstate.Stored
	task   *definition
	// kept is the policy of a job with bounds or calendars, and otherwise nil. Plans
	// know by its address that they have already searched those.
	kept *jobstate.Job
}

// define makes the definition of a checked job. old is the one that it replaces, or nil.
func define(j Job, role string, stored *jobstate.Stored, old *definition) *definition {
	d := &definition{Job: j, home: role, stored: stored, scheduleText: jobstate.ScheduleText(j.Schedule), guard: guardIfCustom(j.Schedule), since: time.Now()}
	switch {
	case old == nil:
	case old.scheduleText != d.scheduleText:
		d.previous = new(old.guardedSchedule())
	case old.Disabled != d.Disabled:
		d.previous = old.previous
	default:
		d.previous, d.since = old.previous, old.since
	}
	if !j.Filter().IsZero() {
		d.kept = d.policy()
	}
	return d
}

// policy returns what plans need of the job. Most are made anew, since keeping one doubles an idle job's definition.
func (d *definition) policy() *jobstate.Job {
	if d.kept != nil {
		return d.kept
	}
	return &jobstate.Job{
		Name: d.Name, Schedule: d.guardedSchedule(), ScheduleText: d.scheduleText, Custom: d.guard != nil, Previous: d.previous, Filter: d.Filter(),
		Disabled: d.Disabled, EveryReplica: d.EveryReplica,
		CatchUp: d.CatchUp, CatchUpWindow: d.CatchUpWindow, Overlap: d.Overlap,
		Rerun: d.OnInterrupt != OnInterruptSkip && d.Remote == nil, Resume: d.OnInterrupt == OnInterruptResume, MaxReruns: max(d.MaxReruns, 0),
		Remote: d.Remote != nil, Jitter: d.Jitter, StuckAfter: d.StuckAfter, Group: d.Group, After: d.After, Stored: d.stored,
		Notify: jobstate.Notify{OnFailure: d.OnFailure, OnSuccess: d.OnSuccess, OnRecovery: d.OnRecovery, Role: d.home},
	}
}

// guardedSchedule returns a custom schedule behind its guard, and any other as it is.
func (d *definition) guardedSchedule() schedule.Schedule {
	if d.guard != nil {
		return d.guard.guarded
	}
	return d.Schedule
}

// jobTable is what outlasts a term: the jobs, and this process's runs of them. A
// Scheduler has one for each role, and one for jobs that run on every replica. It is how other
// goroutines talk to the loop, of which at most one uses it at a time.
type jobTable struct {
	// news is signalled when there is something for the loop to take.
	news chan struct{}
	role string
	// shared is replaced whole, under the Scheduler's mutex.
	shared atomic.Pointer[sharedDefinitions]

	// Only the loop uses these.
	//
	// going holds the runs that outlived the last loop. unsettled holds the ended
	// runs whose end is not in an acknowledged write.
	going, unsettled []*run
	// confirmed names the jobs of a further role for which this process has looked at the other roles.
	confirmed map[string]bool

	mu   sync.Mutex
	jobs map[string]*definition
	// changed names the jobs that were set or removed since the loop last looked.
	// It is nil while there is no loop, so a follower keeps nothing of removed jobs.
	changed  map[string]struct{}
	ended    []*run
	troubles map[string]Trouble
}

func newJobTable() *jobTable {
	t := &jobTable{news: make(chan struct{}, 1), jobs: map[string]*definition{}}
	t.shared.Store(&sharedDefinitions{})
	return t
}

func (t *jobTable) signal() {
	select {
	case t.news <- struct{}{}:
	default:
	}
}

// set needs the Scheduler's mutex held.
func (t *jobTable) set(j Job, mainRole string) *definition {
	d := define(j, cmp.Or(j.Role, mainRole), nil, t.get(j.Name))
	t.put(d)
	return d
}

func (t *jobTable) put(d *definition) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.jobs[d.Name] = d
	t.noteChange(d.Name)
}

func (t *jobTable) remove(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.jobs[name] != nil {
		delete(t.jobs, name)
		t.noteChange(name)
	}
}

func (t *jobTable) noteChange(name string) {
	if t.changed != nil {
		t.changed[name] = struct{}{}
		t.signal()
	}
}

// get returns nil for a job that is not set.
func (t *jobTable) get(name string) *definition {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.jobs[name]
}

func (t *jobTable) size() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.jobs)
}

func (t *jobTable) appendJobs(jobs []Job) []Job {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, d := range t.jobs {
		jobs = append(jobs, d.Job)
	}
	return jobs
}

// addEnded tells the loop that a run has ended.
func (t *jobTable) addEnded(r *run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = append(t.ended, r)
	if len(t.ended) == 1 {
		t.signal()
	}
}

// attach begins a loop's use of the table. Its first take has all jobs.
func (t *jobTable) attach() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed = make(map[string]struct{}, len(t.jobs))
	for name := range t.jobs {
		t.changed[name] = struct{}{}
	}
	t.troubles = map[string]Trouble{}
}

func (t *jobTable) detach() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed, t.troubles = nil, nil
}

// jobChange is a job's new definition, which is nil if the job was removed.
type jobChange struct {
	name       string
	definition *definition
}

// take returns what has happened since the last take.
func (t *jobTable) take() (changes []jobChange, ended []*run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.changed) > 0 {
		for name := range t.changed {
			changes = append(changes, jobChange{name, t.jobs[name]})
		}
		t.changed = map[string]struct{}{}
	}
	ended, t.ended = t.ended, nil
	return changes, ended
}

func (t *jobTable) setTrouble(trouble Trouble) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if isTrouble(trouble) {
		t.troubles[trouble.Job] = trouble
	} else {
		delete(t.troubles, trouble.Job)
	}
}

func (t *jobTable) appendTroubles(troubles []Trouble) []Trouble {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.AppendSeq(troubles, maps.Values(t.troubles))
}
