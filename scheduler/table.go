package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
)

// jobTable is what outlasts a term: the jobs, and this process's runs of them. A
// Scheduler has one for each role, and one for jobs that run on every replica. It is how other
// goroutines talk to the loop, of which at most one uses it at a time.
type jobTable struct {
	// news is signalled when there is something for the loop to take.
	news chan struct{}
	role string
	// shared is replaced whole, under the Scheduler's mutex.
	shared atomic.Pointer[sharedDefinitions]

	// leftovers is what the last loop has left for the next. Only a loop uses it.
	leftovers engine.Leftovers

	mu   sync.Mutex
	jobs map[string]*engine.Definition
	// changed names the jobs that were set or removed since the loop last looked.
	// It is nil while there is no loop, so a follower keeps nothing of removed jobs.
	changed map[string]struct{}
	// events has what runs have sent since then.
	events   []engine.Event
	troubles map[string]Trouble
}

func newJobTable() *jobTable {
	t := &jobTable{news: make(chan struct{}, 1), jobs: map[string]*engine.Definition{}}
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
func (t *jobTable) set(j Job, mainRole string) *engine.Definition {
	d := engine.Define(j, cmp.Or(j.Role, mainRole), guardIfCustom(j.Schedule), time.Now(), t.Get(j.Name))
	t.put(d)
	return d
}

func (t *jobTable) put(d *engine.Definition) {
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

// Get returns nil for a job that is not set.
func (t *jobTable) Get(name string) *engine.Definition {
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

// Send keeps an event for the loop of this term, or of a later one.
func (t *jobTable) Send(event engine.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events = append(t.events, event)
	if len(t.events) == 1 {
		t.signal()
	}
}

// attach begins a loop's use of the table. Its first news has all jobs.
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

// takeNews appends what has happened since it was last called.
func (t *jobTable) takeNews(news []engine.Event) []engine.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.changed) > 0 {
		for _, name := range slices.Sorted(maps.Keys(t.changed)) {
			news = append(news, engine.JobChanged{Name: name, Definition: t.jobs[name]})
		}
		t.changed = map[string]struct{}{}
	}
	news = append(news, t.events...)
	t.events = nil
	return news
}

func (t *jobTable) setTrouble(trouble Trouble) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if trouble.Stuck || trouble.ScheduleError != "" {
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
