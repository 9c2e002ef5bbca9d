package app

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
)

// mostOverlappingRuns is the scheduler's cap on the runs of one job.
const mostOverlappingRuns = 100

// jobSet keeps the scheduler's jobs, tasks and groups in step with the application's
// options and the config. It leaves alone what the program sets on the scheduler itself.
type jobSet struct {
	scheduler *scheduler.Scheduler
	setup     *setup
	roles     roles
	inGo      definitions

	// mu guards applied against has, which alone is called beside apply.
	mu      sync.Mutex
	applied definitions
}

// definitions are jobs and tasks by name, with the config that they were made from.
type definitions struct {
	jobs, tasks map[string]scheduler.Job
	groups      map[string]scheduler.Group
	config      *config.Config
}

func newJobSet(s *setup, target *scheduler.Scheduler, jobs, tasks []scheduler.Job, all roles) (*jobSet, error) {
	set := &jobSet{scheduler: target, setup: s, roles: all, applied: definitions{config: config.Default()}}
	var jobsErr, tasksErr error
	set.inGo.jobs, jobsErr = byName(jobs, "jobs")
	set.inGo.tasks, tasksErr = byName(tasks, "tasks")
	return set, errors.Join(jobsErr, tasksErr)
}

func byName(jobs []scheduler.Job, kind string) (map[string]scheduler.Job, error) {
	named := map[string]scheduler.Job{}
	for _, j := range jobs {
		if _, twice := named[j.Name]; twice {
			return nil, fmt.Errorf("two Go %s are named %q", kind, j.Name)
		}
		named[j.Name] = j
	}
	return named, nil
}

// has reports whether a job comes from the application's options or its config.
func (s *jobSet) has(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, found := s.applied.jobs[name]
	return found
}

// apply changes nothing unless all of c is good. It names the jobs that it removed.
func (s *jobSet) apply(c *config.Config) (removed []string, _ error) {
	limited, mostRuns := s.limitedJobs(c)
	next, err := s.mergeAll(c, limited)
	if err != nil {
		return nil, err
	}
	// A scheduler that never runs finds what is missing once the old definitions are gone.
	trial, err := scheduler.New(s.setup.withElections(scheduler.Config{Identity: "trial", Log: s.setup.log}, s.roles))
	if err != nil {
		return nil, err
	}
	if err := install(trial, definitions{config: config.Default()}, next); err != nil {
		return nil, err
	}
	s.setup.secrets.learn(c)
	if err := install(s.scheduler, s.applied, next); err != nil { // the program may have set jobs of its own
		return nil, errors.Join(err, install(s.scheduler, next, s.applied))
	}
	if limit := s.setup.limits.MaxCommands(); mostRuns > limit {
		s.setup.log.Info("commands that are due together will take turns: to run more at once, raise the limits on open files and on tasks", "limit", limit)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	removed = missingFrom(next.jobs, s.applied.jobs)
	s.applied = next
	return removed, nil
}

func (s *jobSet) mergeAll(c *config.Config, limited func(config.Job) bool) (definitions, error) {
	all := definitions{jobs: map[string]scheduler.Job{}, tasks: map[string]scheduler.Job{}, config: c}
	var errs []error
	for _, name := range namesIn(s.inGo.tasks, c.Tasks) {
		task, err := s.mergeTask(name, c)
		if err != nil {
			errs = append(errs, fmt.Errorf("task %q: %w", name, err))
		}
		all.tasks[name] = task
	}
	for _, name := range namesIn(s.inGo.jobs, c.Jobs) {
		job, err := s.merge(name, c)
		if err != nil {
			errs = append(errs, fmt.Errorf("job %q: %w", name, err))
		}
		job.StartsProcess = job.StartsProcess || limited(c.Jobs[name])
		job.Role = s.roleWithGroup(job, c)
		all.jobs[name] = job
	}
	all.groups = groupsOf(all)
	return all, errors.Join(errs...)
}

func namesIn(inGo map[string]scheduler.Job, inConfig map[string]config.Job) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(inGo)), maps.Keys(inConfig))
	slices.Sort(names)
	return slices.Compact(names)
}

// install takes a scheduler from one set of definitions to another. What a job refers to comes before it.
func install(target *scheduler.Scheduler, from, to definitions) error {
	if err := target.SetGroups(whileJobsMove(from.groups, to.groups)...); err != nil {
		return err
	}
	if err := installCalendars(target, from.config.Calendars, to.config.Calendars); err != nil {
		return err
	}
	if err := target.SetTasks(changed(from.tasks, to.tasks, from.config.Tasks, to.config.Tasks)...); err != nil {
		return err
	}
	target.Remove(missingFrom(to.jobs, from.jobs)...) // first, to make room under the backend's limit
	if err := target.Set(changed(from.jobs, to.jobs, from.config.Jobs, to.config.Jobs)...); err != nil {
		return err
	}
	target.RemoveTasks(missingFrom(to.tasks, from.tasks)...)
	target.RemoveGroups(missingFrom(to.groups, from.groups)...)
	return target.SetGroups(slices.Collect(maps.Values(to.groups))...)
}

func installCalendars(target *scheduler.Scheduler, from, to map[string]config.Calendar) error {
	var errs []error
	for _, name := range missingFrom(to, from) {
		errs = append(errs, target.SetCalendar(name, nil))
	}
	for name, calendar := range to {
		errs = append(errs, target.SetCalendar(name, calendar.Times))
	}
	return errors.Join(errs...)
}

// missingFrom returns the names in others that some lacks.
func missingFrom[T any](some, others map[string]T) (names []string) {
	for name := range others {
		if _, found := some[name]; !found {
			names = append(names, name)
		}
	}
	return names
}

// changed returns the jobs that are new or differ, in order of name. An action cannot be
// compared, but the entry that it was made from can.
func changed(before, after map[string]scheduler.Job, entriesBefore, entriesAfter map[string]config.Job) (jobs []scheduler.Job) {
	for _, name := range slices.Sorted(maps.Keys(after)) {
		old, known := before[name]
		if job := after[name]; !known || inheritsOtherwise(old, job) || !reflect.DeepEqual(entriesBefore[name], entriesAfter[name]) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// inheritsOtherwise compares what a job takes from the parts of the config outside its entry.
// Each load has calendars of its own, so a job with one of those always differs, which does no harm.
func inheritsOtherwise(a, b scheduler.Job) bool {
	return a.Schedule.String() != b.Schedule.String() || a.TimeZone.String() != b.TimeZone.String() ||
		a.Schedule.Zone().String() != b.Schedule.Zone().String() || a.StartsProcess != b.StartsProcess || a.Role != b.Role ||
		a.OnFailure != b.OnFailure || a.OnSuccess != b.OnSuccess || a.OnRecovery != b.OnRecovery || a.OnStuck != b.OnStuck ||
		!a.NotBefore.Equal(b.NotBefore) || !a.NotAfter.Equal(b.NotAfter) || !slices.Equal(a.Except, b.Except)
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
	if s.setup.limits.HasRoomFor(commands, requests) {
		return func(entry config.Job) bool { return entry.Command != nil }, commands
	}
	return func(entry config.Job) bool { return entry.Command != nil || entry.HTTP != nil }, commands + requests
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
