package app

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/leadcron/leadcron/app/internal/action"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
)

// mostOverlappingRuns is the scheduler's cap on the runs of one job.
const mostOverlappingRuns = 100

// jobSet keeps the scheduler's jobs in step with the Go jobs and the config.
// It leaves alone the jobs that the program sets on the scheduler itself.
type jobSet struct {
	scheduler *scheduler.Scheduler
	setup     *setup
	log       *slog.Logger
	limits    action.Limits
	lifeline  func() *os.File
	inGo      map[string]scheduler.Job

	// mu guards jobs against has, which alone is called beside apply.
	mu      sync.Mutex
	applied *config.Config
	jobs    map[string]scheduler.Job
}

func newJobSet(s *setup, target *scheduler.Scheduler, inGo []scheduler.Job, lifeline func() *os.File) (*jobSet, error) {
	set := &jobSet{scheduler: target, setup: s, log: s.log, limits: s.limits, lifeline: lifeline, inGo: map[string]scheduler.Job{}}
	for _, j := range inGo {
		if _, twice := set.inGo[j.Name]; twice {
			return nil, fmt.Errorf("two Go jobs are named %q", j.Name)
		}
		set.inGo[j.Name] = j
	}
	return set, nil
}

// has reports whether a job comes from the application's options or its config.
func (s *jobSet) has(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found := s.jobs[name]
	return found
}

// apply changes nothing unless all of c's jobs are good. It names the jobs that it removed.
func (s *jobSet) apply(c *config.Config) (removed []string, _ error) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(s.inGo)), maps.Keys(c.Jobs))
	slices.Sort(names)
	var errs []error
	var changed []scheduler.Job
	jobs := make(map[string]scheduler.Job, len(names))
	limited, mostRuns := s.limitedJobs(c)
	for _, name := range slices.Compact(names) {
		job, err := s.merge(name, c)
		if err != nil {
			errs = append(errs, fmt.Errorf("job %q: %w", name, err))
		}
		job.StartsProcess = job.StartsProcess || limited(c.Jobs[name])
		jobs[name] = job
		if s.differs(job, c) {
			changed = append(changed, job)
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	var gone []scheduler.Job
	for name, job := range s.jobs {
		if _, kept := jobs[name]; !kept {
			gone, removed = append(gone, job), append(removed, name)
			s.scheduler.Remove(name) // first, to make room under the backend's limit
		}
	}
	if err := s.scheduler.Set(changed...); err != nil {
		return nil, errors.Join(err, s.scheduler.Set(gone...))
	}
	if limit := s.limits.MaxCommands(); mostRuns > limit {
		s.log.Info("commands that are due together will take turns: to run more at once, raise the limits on open files and on tasks", "limit", limit)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applied, s.jobs = c, jobs
	return removed, nil
}

// differs reports whether job, which was made from c, is new or has changed.
func (s *jobSet) differs(job scheduler.Job, c *config.Config) bool {
	old, known := s.jobs[job.Name]
	return !known || old.Schedule.String() != job.Schedule.String() || old.StartsProcess != job.StartsProcess ||
		!reflect.DeepEqual(s.applied.Jobs[job.Name], c.Jobs[job.Name])
}

// limitedJobs tells which of c's entries count toward the limit on commands, and
// how many runs these could have at once. HTTP requests are cheap, and would wait
// behind slow commands, so they count only if they could use up the descriptors.
func (s *jobSet) limitedJobs(c *config.Config) (limited func(config.Job) bool, mostRuns int) {
	var commands, requests int
	for _, entry := range c.Jobs {
		runs := 1
		if scheduler.Overlap(entry.Overlap) == scheduler.OverlapAllow {
			runs = mostOverlappingRuns
		}
		switch {
		case entry.Command != nil:
			commands += runs
		case entry.HTTP != nil:
			requests += runs
		}
	}
	if s.limits.HasRoomFor(commands, requests) {
		return func(entry config.Job) bool { return entry.Command != nil }, commands
	}
	return func(entry config.Job) bool { return entry.Command != nil || entry.HTTP != nil }, commands + requests
}

// merge lays a config's entry over the Go job of its name.
func (s *jobSet) merge(name string, c *config.Config) (scheduler.Job, error) {
	job, inGo := s.inGo[name]
	entry := c.Jobs[name]
	job.Name = name
	overridePolicies(&job, entry)
	if err := s.setAction(&job, entry, inGo); err != nil {
		return job, err
	}

	switch zone := job.Schedule.Zone(); {
	case !entry.Schedule.IsZero():
		job.Schedule = entry.Schedule
	case job.Schedule.IsZero():
		return job, errors.New("it has no schedule, in Go or in the config")
	case zone != nil && entry.TimeZone != nil && zone.String() != entry.TimeZone.String():
		return job, fmt.Errorf("its Go schedule names the zone %s, so to use %s the config must give the schedule too", zone, entry.TimeZone)
	default:
		for _, warning := range job.Schedule.Warnings() {
			s.log.Warn("schedule warning", "job", name, "warning", warning)
		}
	}
	job.Schedule = job.Schedule.In(entry.TimeZone).In(c.TimeZone)
	return job, nil
}

// setAction gives a job whose policies are set the action of its entry.
func (s *jobSet) setAction(job *scheduler.Job, entry config.Job, inGo bool) (err error) {
	resumes := job.OnInterrupt == scheduler.OnInterruptResume
	switch {
	case inGo && entry.HasAction():
		return errors.New("it is a Go job, and the config also gives it a command, an HTTP call or a Kubernetes Job")
	case !inGo && !entry.HasAction():
		return errors.New("it has no command and no HTTP call or Kubernetes Job, and there is no Go job of that name")
	case entry.Command != nil && resumes:
		job.Func = action.ResumableCommand(*entry.Command, s.log, s.lifeline)
	case entry.Command != nil:
		job.Func = action.Command(*entry.Command, s.log, s.lifeline)
	case entry.HTTP != nil:
		job.Func = action.HTTP(*entry.HTTP, resumes)
	case entry.Kubernetes != nil:
		job.Remote, err = s.setup.remoteFor(entry.Kubernetes)
	}
	return err
}

func overridePolicies(job *scheduler.Job, entry config.Job) {
	if entry.Enabled != nil {
		job.Disabled = !*entry.Enabled
	}
	if entry.LeaderOnly != nil {
		job.EveryReplica = !*entry.LeaderOnly
	}
	job.CatchUp = cmp.Or(scheduler.CatchUp(entry.CatchUp), job.CatchUp)
	job.Overlap = cmp.Or(scheduler.Overlap(entry.Overlap), job.Overlap)
	job.OnInterrupt = cmp.Or(scheduler.OnInterrupt(entry.OnInterrupt), job.OnInterrupt)
	override(&job.CatchUpWindow, entry.CatchUpWindow)
	override(&job.Timeout, entry.Timeout)
	override(&job.Retries, entry.Retries)
	override(&job.RetryBackoff, entry.RetryBackoff)
	override(&job.Jitter, entry.Jitter)
	override(&job.StuckAfter, entry.StuckAfter)
	if entry.MaxReruns != nil {
		job.MaxReruns = zeroIsNone(*entry.MaxReruns)
	}
}

func override[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

// listSome joins the first names, in order, for a line of the log.
func listSome(names []string) string {
	const most = 20
	names = slices.Sorted(slices.Values(names))
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}
