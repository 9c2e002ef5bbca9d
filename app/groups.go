package app

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
)

// This file gives groups and their jobs the roles that the config leaves out.

// roleWithGroup returns a merged job's role, which is its group's if neither Go nor the config gives one.
func (s *jobSet) roleWithGroup(job scheduler.Job, c *config.Config) string {
	if job.EveryReplica || c.Jobs[job.Name].Role != "" || s.inGo.jobs[job.Name].Role != "" {
		return job.Role
	}
	return c.Groups[job.Group].Role
}

// groupsOf returns the config's groups. One that has jobs, no task, and neither role nor per-role
// gets the role of its first job. The scheduler then refuses a job of any other.
func groupsOf(d definitions) map[string]scheduler.Group {
	roleOfJobs := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(d.jobs)) {
		job := d.jobs[name]
		if _, found := roleOfJobs[job.Group]; !found {
			roleOfJobs[job.Group] = job.Role
		}
	}
	for _, task := range d.tasks {
		delete(roleOfJobs, task.Group)
	}
	groups := map[string]scheduler.Group{}
	for name, given := range d.config.Groups {
		group := scheduler.Group{Name: name, MaxConcurrent: given.MaxConcurrent, Role: given.Role, PerRole: given.PerRole}
		if !group.PerRole {
			group.Role = cmp.Or(group.Role, roleOfJobs[name])
		}
		groups[name] = group
	}
	return groups
}

// whileJobsMove returns the groups of to. Those that change their role are open to every
// role, since the scheduler never has a job outside its group's role.
func whileJobsMove(from, to map[string]scheduler.Group) (groups []scheduler.Group) {
	for name, group := range to {
		if old, found := from[name]; found && (old.PerRole || old.Role != group.Role) {
			group.Role, group.PerRole = "", true
		}
		groups = append(groups, group)
	}
	return groups
}
