package config

import (
	"cmp"

	"github.com/leadcron/leadcron/internal/names"
)

// This file reads the groups, and keeps each one's runs in one role. A role's leader
// counts only its own runs, so a group that two roles use would exceed its limit.

func (g *Group) keys() []key {
	return []key{
		{
			name:      "max-concurrent",
			field:     plain(&g.MaxConcurrent, countKind, 0),
			meaning:   "The most runs of the group's jobs that go on at once. Above 0",
			otherwise: "required",
		},
		{
			name:      "role",
			field:     plain(&g.Role, nameKind(names.CheckRole, "a role"), ""),
			meaning:   "The role that has [all of the group's runs](roles.md#groups). This or `per-role` is required if several roles could use the group",
			otherwise: "that of its jobs",
		},
		{
			name:    "per-role",
			field:   plain(&g.PerRole, booleanKind, false),
			meaning: "With `true`, any role may use the group, and the limit holds for each role alone",
		},
	}
}

func readGroups(v value, c *Config) {
	for _, e := range v.entries(exact, "database: {max-concurrent: 10}, where a group's name is its key") {
		e.key.check(names.CheckGroup(e.name), "a group's name")
		var group Group
		s := e.value.section(groupKeys)
		s.read(group.keys())
		if limit := s.get("max-concurrent"); limit.isBlank() || limit.count() != nil && group.MaxConcurrent == 0 {
			s.first("max-concurrent").fail("a group needs a max-concurrent above 0")
		}
		checkRole(s, group.Role, c)
		if group.Role != "" && group.PerRole {
			s.get("per-role").fail("a group takes role or per-role, not both")
		}
		c.Groups[e.name] = group
	}
}

// lacksRole reports whether a group exists, and has neither role nor per-role.
func (c *Config) lacksRole(name string) bool {
	group, found := c.Groups[name]
	return found && group.Role == "" && !group.PerRole
}

const giveGroupARole = "give the group a role for all of its runs, or per-role: true for a limit in each role"

// checkGroupsOfJobs takes the entries of the jobs whose role is known.
func checkGroupsOfJobs(entries []entry, c *Config) {
	firstRole, reported := map[string]string{}, map[string]bool{}
	for _, e := range entries {
		job, role := c.Jobs[e.name], c.RoleOf(e.name)
		checkNotifiedTasks(e, job, role, c)
		if ofGroup := c.Groups[job.Group].Role; ofGroup != "" && ofGroup != role {
			e.key.fail("it is in role %s, and its group %s in role %s: give both the same role", quote(role), quote(job.Group), quote(ofGroup))
		}
		if !c.lacksRole(job.Group) {
			continue
		}
		firstRole[job.Group] = cmp.Or(firstRole[job.Group], role)
		if first := firstRole[job.Group]; first != role && !reported[job.Group] {
			reported[job.Group] = true
			e.key.fail("group %s would exceed its limit, since the roles %s and %s both have jobs in it: %s", quote(job.Group), quote(first), quote(role), giveGroupARole)
		}
	}
}

func checkGroupsOfTasks(entries []entry, c *Config) {
	if c.Leader.Roles == nil {
		return
	}
	for _, e := range entries {
		task := c.Tasks[e.name]
		if c.lacksRole(task.Group) {
			e.key.fail("group %s could exceed its limit, since the stored jobs of task %s can be in any role: %s", quote(task.Group), quote(e.name), giveGroupARole)
		} else if task.HasAction() { // otherwise Go code may give it a group
			checkNotifiedTasks(e, task, c.Groups[task.Group].Role, c)
		}
	}
}

// checkNotifiedTasks reports the tasks that a job or a task tells of its results, and that
// cannot run in its role. role is empty for a task that can run in any.
func checkNotifiedTasks(e entry, job Job, role string, c *Config) {
	presets := c.Notify.tasks()
	for i, own := range job.Notify.tasks() {
		task := cmp.Or(own, presets[i])
		group := c.Tasks[task].Group
		if ofTask := c.Groups[group].Role; ofTask != "" && ofTask != role {
			e.key.fail("task %s cannot be told of its results outside role %s, which has that task's group %s: give the group per-role: true in place of its role",
				quote(task), quote(ofTask), quote(group))
		}
	}
}
