package apptest

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// Fleet is the replicas of one application, and the record of what they did.
type Fleet struct {
	t       testing.TB
	options []fx.Option
	// roles has the first replica's main role first, and servers a backend for each.
	roles    []string
	servers  map[string]*faulty.Server
	replicas []*Replica
	// busy counts the runs and the stops that are going.
	busy sync.WaitGroup

	mu       sync.Mutex
	runs     map[string][]*Run // has a key for each job that is recorded
	taskRuns map[string][]*Run // likewise for each task
	events   []Event
}

// Start starts replicas, one after another, so the first leads. Several roles are spread
// over them in the following seconds. The options are
// those that the program gives to [fx.New], app.Module included. Constructors
// run once for each replica; a value in [fx.Supply] is shared by all.
//
// The test fails if a replica does not start. When it ends, all are killed.
func Start(t testing.TB, replicas int, options ...fx.Option) *Fleet {
	t.Helper()
	needBubble(t)
	if replicas < 1 {
		t.Fatalf("apptest: a fleet needs at least 1 replica, not %d", replicas)
	}
	f := &Fleet{t: t, options: slices.Clone(options), servers: map[string]*faulty.Server{}, runs: map[string][]*Run{}, taskRuns: map[string][]*Run{}}
	t.Cleanup(f.close)
	for range replicas {
		f.Add()
	}
	return f
}

func (f *Fleet) addServer(role string) {
	server := faulty.NewServer(role)
	server.SetOtherRoles(func(other string) *faulty.Server {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.servers[other]
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.roles, f.servers[role] = append(f.roles, role), server
}

func (f *Fleet) close() {
	for _, r := range f.replicas {
		r.Kill()
	}
	f.busy.Wait()
	for _, server := range f.servers {
		server.Wait()
	}
}

// Add starts another replica, as after a restart. Options, if any, take the
// place of those given to [Start], as in a rollout.
func (f *Fleet) Add(options ...fx.Option) *Replica {
	f.t.Helper()
	if len(options) == 0 {
		options = f.options
	}
	synctest.Wait()
	r, err := f.start(options)
	if err != nil {
		f.t.Fatalf("apptest: %s did not start: %v", r.identity, err)
	}
	f.replicas = append(f.replicas, r)
	synctest.Wait()
	return r
}

// Replicas returns all that were started, oldest first, including those that have ended.
func (f *Fleet) Replicas() []*Replica { return slices.Clone(f.replicas) }

// Leader returns the replica that leads the main role now. The test fails if none does; to
// check for that, use [Replica.IsLeader].
func (f *Fleet) Leader() *Replica {
	f.t.Helper()
	i := slices.IndexFunc(f.replicas, (*Replica).IsLeader)
	if i < 0 {
		f.t.Fatalf("apptest: no replica leads at %s; the events were %v", clock(time.Now()), f.Events())
	}
	return f.replicas[i]
}

// LeaderOf is [Fleet.Leader] for any role.
func (f *Fleet) LeaderOf(role string) *Replica {
	f.t.Helper()
	i := slices.IndexFunc(f.replicas, func(r *Replica) bool { return slices.Contains(r.Leads(), role) })
	if i < 0 {
		f.t.Fatalf("apptest: no replica leads role %q at %s; the roles are %q, and the events were %v", role, clock(time.Now()), f.roles, f.Events())
	}
	return f.replicas[i]
}

// Control reads and steers the jobs from outside, as the command line does. Its
// status and history also show the ticks that were skipped. It can put jobs of any
// task that a replica has had.
func (f *Fleet) Control() *scheduler.Control {
	synctest.Wait()
	var further []*leader.Backend
	for _, role := range f.roles[1:] {
		further = append(further, f.servers[role].Backend())
	}
	return scheduler.NewControl(f.servers[f.roles[0]].Backend()).WithRoles(further...).WithTasks(func(task string) bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		_, known := f.taskRuns[task]
		return known
	})
}

// SleepUntil moves the fake clock forward to when: a time of day in UTC such as
// "01:59:59", which may be tomorrow's, or an RFC 3339 time.
func SleepUntil(t testing.TB, when string) {
	t.Helper()
	needBubble(t)
	now := time.Now().UTC()
	until, err := time.Parse(time.TimeOnly, when)
	if err == nil {
		year, month, day := now.Date()
		until = time.Date(year, month, day, until.Hour(), until.Minute(), until.Second(), until.Nanosecond(), time.UTC)
		if until.Before(now) {
			until = until.AddDate(0, 0, 1)
		}
	} else if until, err = time.Parse(time.RFC3339, when); err != nil {
		t.Fatalf("apptest: %q is neither a time of day such as 01:59:59 nor an RFC 3339 time", when)
	}
	if until.Before(now) {
		t.Fatalf("apptest: %s has passed: it is %s", when, now.Format(time.RFC3339Nano))
	}
	time.Sleep(until.Sub(now))
	synctest.Wait()
}

func needBubble(t testing.TB) {
	t.Helper()
	defer func() {
		t.Helper()
		if p := recover(); p != nil {
			t.Fatalf("apptest works only inside synctest.Test: %v", p)
		}
	}()
	synctest.Wait()
}

func clock(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
