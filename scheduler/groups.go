package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// Group limits how many runs of the jobs that name it go on at once. Further ticks wait
// unclaimed, oldest first, also through a failover.
//
// A role's leader counts only its own runs. So in a Scheduler with several roles, a group's
// jobs must all be in the group's role, and so must the stored jobs of its tasks, unless it is PerRole.
type Group struct {
	Name string
	// MaxConcurrent is above 0.
	MaxConcurrent int
	// Role defaults to the main one. With several roles, a group that a task names must give it, or be PerRole.
	Role string
	// PerRole lets any role use the group. The limit then holds for each role alone.
	PerRole bool
}

// SetGroup is [Scheduler.SetGroups] for one group with neither Role nor PerRole.
func (s *Scheduler) SetGroup(name string, maxConcurrent int) error {
	return s.SetGroups(Group{Name: name, MaxConcurrent: maxConcurrent})
}

// SetGroups adds groups, or replaces those of the same names. If any is wrong, nothing
// changes. A lower limit cancels no run. To give a group that has jobs another role,
// make it PerRole, set the jobs with the new role, and then give the group that role.
func (s *Scheduler) SetGroups(groups ...Group) error {
	return s.changeShared(func(next *sharedDefinitions) error {
		movesAny := false
		for _, g := range groups {
			if err := s.checkGroup(g); err != nil {
				return err
			}
			old, known := next.groups[g.Name]
			movesAny = movesAny || known && !g.PerRole && (old.PerRole || old.Role != g.Role)
			next.groups[g.Name] = g
		}
		if !movesAny {
			return nil
		}
		return errors.Join(s.checkGroupsOfJobs(next, s.leaderOnly.appendJobs(nil)), s.checkGroupsOfTasks(next, s.Tasks()))
	})
}

// RemoveGroups takes groups out, apart from those that a job or a task still names.
func (s *Scheduler) RemoveGroups(names ...string) {
	if len(names) == 0 {
		return
	}
	_ = s.changeShared(func(next *sharedDefinitions) error {
		inUse := map[string]bool{}
		for _, j := range s.leaderOnly.appendJobs(s.Tasks()) {
			inUse[j.Group] = true
		}
		maps.DeleteFunc(next.groups, func(name string, _ Group) bool { return slices.Contains(names, name) && !inUse[name] })
		return nil
	})
}

// RoleOfTask returns the Role of a task's group, or "" if there is none. It fits [Control.WithTaskRoles].
func (s *Scheduler) RoleOfTask(name string) string {
	shared := s.leaderOnly.shared.Load()
	if shared.Tasks[name] == nil {
		return ""
	}
	return shared.groups[shared.Tasks[name].Group].Role
}

func (s *Scheduler) checkGroup(g Group) error {
	if err := names.CheckGroup(g.Name); err != nil {
		return err
	}
	switch known := s.roleNames(); {
	case g.MaxConcurrent < 1:
		return fmt.Errorf("group %q: the limit %d is not above 0", g.Name, g.MaxConcurrent)
	case g.Role != "" && g.PerRole:
		return fmt.Errorf("group %q: it takes Role or PerRole, not both", g.Name)
	case g.Role != "" && len(known) > 0 && !slices.Contains(known, g.Role):
		return fmt.Errorf("group %q: there is no role %.80q, only %q", g.Name, g.Role, known)
	}
	return nil
}

// roleOfGroup returns the only role that may use a group. It is empty if any may, or there is no such group.
func (d *sharedDefinitions) roleOfGroup(name, mainRole string) string {
	g, found := d.groups[name]
	if !found || g.PerRole {
		return ""
	}
	return cmp.Or(g.Role, mainRole)
}

// roleOfTask is roleOfGroup for a task's group.
func (d *sharedDefinitions) roleOfTask(name, mainRole string) string {
	if d.Tasks[name] == nil {
		return ""
	}
	return d.roleOfGroup(d.Tasks[name].Group, mainRole)
}

// offerOf leaves out the groups of other roles, and their tasks.
func (d *sharedDefinitions) offerOf(role, mainRole string) jobstate.Offer {
	offer := jobstate.Offer{TasksElsewhere: map[string]string{}, Groups: map[string]int{}}
	for name, g := range d.groups {
		if only := d.roleOfGroup(name, mainRole); only == "" || only == role {
			offer.Groups[name] = g.MaxConcurrent
		}
	}
	for _, name := range d.taskNames {
		if only := d.roleOfTask(name, mainRole); only == "" || only == role {
			offer.Tasks = append(offer.Tasks, name)
		} else {
			offer.TasksElsewhere[name] = only
		}
	}
	return offer
}

// checkGroupsOfJobs reports the jobs that would use a group outside its role.
func (s *Scheduler) checkGroupsOfJobs(d *sharedDefinitions, jobs []Job) error {
	if len(s.roles) < 2 {
		return nil
	}
	mainRole := s.leaderOnly.role
	var errs []error
	for i := range jobs {
		j := &jobs[i]
		role := cmp.Or(j.Role, mainRole)
		if only := d.roleOfGroup(j.Group, mainRole); only != "" && only != role {
			errs = append(errs, fmt.Errorf("job %q: it is in role %q, and its group %q in role %q: give both the same role, or make the group per-role", j.Name, role, j.Group, only))
		}
		if err := d.checkNotifiedTasks(j, role, mainRole); err != nil {
			errs = append(errs, fmt.Errorf("job %q: %w", j.Name, err))
		}
	}
	return errors.Join(errs...)
}

// checkGroupsOfTasks is checkGroupsOfJobs for tasks. Their stored jobs may be in any role
// already, so a group must not keep them to the main one by default.
func (s *Scheduler) checkGroupsOfTasks(d *sharedDefinitions, tasks []Task) error {
	if len(s.roles) < 2 {
		return nil
	}
	mainRole := s.leaderOnly.role
	var errs []error
	for i := range tasks {
		task := &tasks[i]
		if g, found := d.groups[task.Group]; found && g.Role == "" && !g.PerRole {
			errs = append(errs, fmt.Errorf("task %q: its stored jobs can be in any role, so give its group %q a role, or make the group per-role", task.Name, g.Name))
		} else if err := d.checkNotifiedTasks(task, d.roleOfGroup(task.Group, mainRole), mainRole); err != nil {
			errs = append(errs, fmt.Errorf("task %q: %w", task.Name, err))
		}
	}
	return errors.Join(errs...)
}

// checkNotifiedTasks names a task that j tells of its results, and that cannot run in
// j's role. role is empty for a task that can run in any.
func (d *sharedDefinitions) checkNotifiedTasks(j *Job, role, mainRole string) error {
	for _, task := range notifiedTasks(j) {
		if only := d.roleOfTask(task, mainRole); only != "" && only != role {
			return fmt.Errorf("task %q cannot be told of its results outside role %q, which has that task's group: make the group per-role", task, only)
		}
	}
	return nil
}
