package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// sharedDefinitions are what jobs refer to by name. They never change: a Scheduler makes new ones.
type sharedDefinitions struct {
	engine.Catalog
	groups map[string]Group
	// taskNames is in order.
	taskNames []string
}

// SetTasks adds tasks, or replaces those of the same names. If any is wrong, nothing
// changes. As with [Scheduler.Set], every replica should have the same.
func (s *Scheduler) SetTasks(tasks ...Task) error {
	tasks, err := completeAll(tasks, "task", completeTask)
	if err != nil {
		return err
	}
	return s.changeShared(func(next *sharedDefinitions) error {
		for _, task := range tasks {
			next.Tasks[task.Name] = engine.Define(task, s.leaderOnly.role, nil, time.Now(), next.Tasks[task.Name])
		}
		return errors.Join(next.checkReferences(tasks, "task"), s.checkGroupsOfTasks(next, tasks))
	})
}

// RemoveTasks takes tasks out. Their runs go on, and their stored jobs wait for a leader that has them.
func (s *Scheduler) RemoveTasks(names ...string) {
	_ = s.changeShared(func(next *sharedDefinitions) error {
		for _, name := range names {
			delete(next.Tasks, name)
		}
		return nil
	})
}

// Tasks returns the tasks in order of name, with their defaults filled in.
func (s *Scheduler) Tasks() []Task {
	shared := s.leaderOnly.shared.Load()
	tasks := make([]Task, len(shared.taskNames))
	for i, name := range shared.taskNames {
		tasks[i] = shared.Tasks[name].Job
	}
	return tasks
}

// HasTask reports whether a task is set. It fits [Control.WithTasks].
func (s *Scheduler) HasTask(name string) bool { return s.leaderOnly.shared.Load().Tasks[name] != nil }

// changeShared lets change work on a copy, which is used unless it fails or changes nothing.
func (s *Scheduler) changeShared(change func(next *sharedDefinitions) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.leaderOnly.shared.Load()
	next := &sharedDefinitions{groups: map[string]Group{}}
	next.Tasks, next.Calendars = map[string]*engine.Definition{}, map[string]*engine.Calendar{}
	maps.Copy(next.Tasks, old.Tasks)
	maps.Copy(next.groups, old.groups)
	maps.Copy(next.Calendars, old.Calendars)
	if err := change(next); err != nil {
		return err
	}
	if maps.Equal(old.Tasks, next.Tasks) && maps.Equal(old.groups, next.groups) && maps.Equal(old.Calendars, next.Calendars) {
		return nil
	}
	next.taskNames, next.CalendarNames = slices.Sorted(maps.Keys(next.Tasks)), slices.Sorted(maps.Keys(next.Calendars))
	next.GroupSizes = map[string]int{}
	for name, g := range next.groups {
		next.GroupSizes[name] = g.MaxConcurrent
	}
	next.Offers = map[string]jobstate.Offer{}
	for _, role := range s.roleNames() {
		next.Offers[role] = next.offerOf(role, s.leaderOnly.role)
	}
	s.leaderOnly.shared.Store(next)
	s.leaderOnly.signal()
	for _, table := range s.furtherTables {
		table.shared.Store(next)
		table.signal()
	}
	return nil
}

// checkReferences reports the groups and tasks that jobs name and that are not set.
func (d *sharedDefinitions) checkReferences(jobs []Job, kind string) error {
	var errs []error
	for i := range jobs {
		j := &jobs[i]
		if j.Group != "" && d.groups[j.Group] == (Group{}) {
			errs = append(errs, fmt.Errorf("%s %q: there is no group %.80q", kind, j.Name, j.Group))
		}
		for _, task := range notifiedTasks(j) {
			if task != "" && d.Tasks[task] == nil {
				errs = append(errs, fmt.Errorf("%s %q: there is no task %.80q to tell of its results", kind, j.Name, task))
			}
		}
	}
	return errors.Join(errs...)
}

// checkChains reports the jobs whose After would never start them, once they are set.
func (s *Scheduler) checkChains(jobs []Job) error {
	if !slices.ContainsFunc(jobs, func(j Job) bool { return j.After != "" }) {
		return nil
	}
	given := make(map[string]*Job, len(jobs))
	for i := range jobs {
		given[jobs[i].Name] = &jobs[i]
	}
	find := func(name string) *Job {
		if d := s.leaderOnly.Get(name); d != nil {
			return cmp.Or(given[name], &d.Job)
		}
		return given[name]
	}

	var errs []error
	// reachedFrom has, for each job that a walk has passed, the job at which that walk began.
	reachedFrom := map[string]string{}
	for i := range jobs {
		first := &jobs[i]
		switch upstream := find(first.After); {
		case first.After == "":
		case upstream == nil:
			errs = append(errs, fmt.Errorf("job %q: it comes after %.80q, and there is no such job", first.Name, first.After))
		case upstream.EveryReplica:
			errs = append(errs, fmt.Errorf("job %q: it comes after %.80q, which is not a leader-only job", first.Name, first.After))
		}
		var path []string
		j := first
		for j != nil && reachedFrom[j.Name] == "" {
			reachedFrom[j.Name] = first.Name
			path = append(path, j.Name)
			j = find(j.After)
		}
		if j != nil && reachedFrom[j.Name] == first.Name {
			cycle := append(path[slices.Index(path, j.Name):], j.Name)
			errs = append(errs, fmt.Errorf("these jobs wait for each other, so none would run: %.400s", strings.Join(cycle, " after ")))
		}
	}
	return errors.Join(errs...)
}
