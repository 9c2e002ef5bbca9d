package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/lifecycle"
	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler/internal/runner"
)

// LeaderCandidate hands out this replica's terms. [leader.Candidate] is one.
type LeaderCandidate interface {
	// Context returns the latest term, or nil.
	Context() *leader.Context
	// Wait returns the current term as soon as there is one, or else ctx's error.
	Wait(ctx context.Context) (*leader.Context, error)
}

// Config sets up a [Scheduler].
type Config struct {
	// Candidate and Backend belong to one election, which serves one Scheduler at
	// a time. With neither, no leader-only job runs.
	Candidate LeaderCandidate
	Backend   *leader.Backend
	// Roles are further roles, which jobs may name: up to 16 with the main one. Each has its own
	// ledger and terms. Tasks, groups and calendars are set for all, and MaxProcesses is shared.
	Roles []Role
	// Identity names this replica in runs and results. Give the Elector's.
	Identity string
	// ShutdownGrace is how long runs may go on once no more are started. The
	// default is 10 s; a negative value is none. Give the Elector's, since the
	// shorter of the two applies.
	ShutdownGrace time.Duration
	// OnResult, if set, gets each result. It is called from many goroutines,
	// and must not block.
	OnResult func(Result)
	// Log defaults to [slog.Default]. Lines reach it through a queue, so a log
	// that stalls holds up no job.
	Log *slog.Logger
	// MaxProcesses bounds the runs of jobs with [Job.StartsProcess] that go on at
	// once. Further ticks wait, unclaimed. They are late but not missed. Each task and each
	// group takes turns with the other jobs at the places that become free. The default is no bound.
	MaxProcesses int
	// HistoryRetention is how long results are kept on PostgreSQL. The default is 7 days.
	HistoryRetention time.Duration
	// HistoryRows is the most results that each role keeps there. Old successes go first. The default is 10,000,000.
	HistoryRows int
	// DiscardOutput is [Job.DiscardOutput] for all jobs and tasks.
	DiscardOutput bool
	// Middleware wraps every attempt. The first is the outermost.
	Middleware []Middleware
	// TracerProvider, if set, gets a span for each run, with a child for each attempt. The run's
	// links to the span in which it was triggered, and to the one in which its job was put.
	TracerProvider trace.TracerProvider
}

// Scheduler runs jobs. It is safe for concurrent use.
type Scheduler struct {
	config    Config
	log       *slog.Logger
	lifecycle *lifecycle.Lifecycle
	processes *processLimit
	// tracer is nil without a TracerProvider.
	tracer trace.Tracer
	// roles has the main one first. It is empty without an election.
	roles []*role
	// removed opens the roles that a job has been in, and that the Scheduler lacks.
	removed *removedRoles

	// mu makes a change to all tables one step. leaderOnly is the main role's.
	mu                       sync.Mutex
	leaderOnly, everyReplica *jobTable
	furtherTables            []*jobTable
}

// New returns a Scheduler with no jobs.
func New(c Config) (*Scheduler, error) {
	if (c.Candidate == nil) != (c.Backend == nil) {
		return nil, errors.New("a Scheduler needs both a candidate and its backend, or neither")
	}
	if c.Identity == "" {
		return nil, errors.New("a Scheduler needs an identity")
	}
	if err := cmp.Or(notNegative("MaxProcesses", c.MaxProcesses), notNegative("HistoryRetention", c.HistoryRetention), notNegative("HistoryRows", c.HistoryRows)); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.Middleware, func(m Middleware) bool { return m == nil }) {
		return nil, errors.New("a Middleware is nil")
	}
	c.Middleware = slices.Clone(c.Middleware)
	log := logqueue.Wrap(cmp.Or(c.Log, slog.Default()))
	s := &Scheduler{
		config: c, log: log, tracer: runner.NewTracer(c.TracerProvider),
		lifecycle:  lifecycle.New(max(0, cmp.Or(c.ShutdownGrace, defaults.ShutdownGrace)), log),
		leaderOnly: newJobTable(), everyReplica: newJobTable(),
	}
	s.processes = newProcessLimit(c.MaxProcesses, func() {
		s.leaderOnly.signal()
		s.everyReplica.signal()
		for _, table := range s.furtherTables {
			table.signal()
		}
	})
	if err := s.addRoles(); err != nil {
		return nil, err
	}
	return s, nil
}

// Set adds jobs, or replaces those of the same names, before or while the
// Scheduler runs. If any is wrong, nothing changes. A replaced job keeps its
// state, and its runs go on. A job's group, its tasks and the job that it comes
// after must be set already, or the last of these in the same call.
//
// Set changes this process alone, and only the leader's jobs run. So every replica must
// make the same calls. For a job that one replica creates, use [Control.Put].
//
// A job that the ledger does not have yet begins now, even if this replica leads
// only later: the ticks in between are subject to its catch-up policy.
func (s *Scheduler) Set(jobs ...Job) error {
	jobs, err := completeAll(jobs, "job", completeJob)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkRoles(jobs); err != nil {
		return err
	}
	shared := s.leaderOnly.shared.Load()
	err = errors.Join(
		s.checkChainsStayInRole(jobs), s.checkJobLimit(s.leaderOnlyCountAfter(jobs)), s.checkChains(jobs),
		shared.checkReferences(jobs, "job"), s.checkGroupsOfJobs(shared, jobs),
	)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		if j.EveryReplica {
			s.removeLeaderOnly(j.Name)
			s.everyReplica.set(j, "")
		} else {
			s.everyReplica.remove(j.Name)
			s.setLeaderOnly(j)
		}
	}
	return nil
}

func (s *Scheduler) checkJobLimit(total int) error {
	if len(s.roles) == 0 {
		return nil
	}
	store := s.roles[0].backend // its ledger has an entry for the jobs of every role
	if total > store.MaxJobs {
		return fmt.Errorf("%d leader-only jobs are above the limit of %d on the %s backend", total, store.MaxJobs, store.Kind)
	}
	return nil
}

// completeAll returns a copy of jobs with their defaults, or all that is wrong with them.
func completeAll(jobs []Job, kind string, complete func(*Job) error) ([]Job, error) {
	jobs = slices.Clone(jobs)
	var errs []error
	given := make(map[string]bool, len(jobs))
	for i := range jobs {
		j := &jobs[i]
		if err := complete(j); err != nil {
			errs = append(errs, err)
		} else if given[j.Name] {
			errs = append(errs, fmt.Errorf("%s %q is given twice", kind, j.Name))
		}
		given[j.Name] = true
	}
	return jobs, errors.Join(errs...)
}

// leaderOnlyCountAfter counts disabled jobs too, since they have an entry in the ledger.
func (s *Scheduler) leaderOnlyCountAfter(jobs []Job) int {
	total := s.leaderOnly.size()
	for _, j := range jobs {
		if s.leaderOnly.Get(j.Name) != nil {
			total--
		}
		if !j.EveryReplica {
			total++
		}
	}
	return total
}

// Remove takes jobs out; a name that is not there is ignored. Their runs go on.
// The ledger remembers a leader-only job for 30 days, or until [Control.Forget].
func (s *Scheduler) Remove(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		s.removeLeaderOnly(name)
		s.everyReplica.remove(name)
	}
}

// Troubles returns what is wrong with the jobs that this process is scheduling, in
// order of name. Unlike [Control.Status], it covers jobs that run on every replica.
func (s *Scheduler) Troubles() []Trouble {
	troubles := s.everyReplica.appendTroubles(s.leaderOnly.appendTroubles(nil))
	for _, table := range s.furtherTables {
		troubles = table.appendTroubles(troubles)
	}
	slices.SortFunc(troubles, func(a, b Trouble) int { return cmp.Compare(a.Job, b.Job) })
	return troubles
}

// Jobs returns the jobs in order of name, with their defaults filled in.
func (s *Scheduler) Jobs() []Job {
	s.mu.Lock()
	jobs := make([]Job, 0, s.leaderOnly.size()+s.everyReplica.size())
	jobs = s.everyReplica.appendJobs(s.leaderOnly.appendJobs(jobs))
	s.mu.Unlock()
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Compare(a.Name, b.Name) })
	return jobs
}

// Run starts jobs until ctx ends or Shutdown is called. Runs then get the
// shutdown grace, and are cancelled. It returns nil once they have ended, or 4 s
// after that if some will not. Each run's context has ctx's values.
//
// It returns an error if another Scheduler is running on the Candidate, or if the
// Candidate's terms turn out to be on another backend.
func (s *Scheduler) Run(ctx context.Context) error {
	var failure error
	err := s.lifecycle.Run(ctx, func(ctx context.Context) { failure = s.run(ctx) })
	return cmp.Or(err, failure)
}

// Shutdown stops Run, and waits for it. If ctx ends too soon for the shutdown
// grace, the grace is shortened.
func (s *Scheduler) Shutdown(ctx context.Context) error { return s.lifecycle.Shutdown(ctx) }
