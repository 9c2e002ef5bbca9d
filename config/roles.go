package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/names"
)

// This file reads the further roles, and what names one.

// AllRoles returns the main role, with its default, and then the further ones.
func (l Leader) AllRoles() []string {
	all := []string{cmp.Or(l.Role, defaults.Role)}
	if l.Roles != nil {
		all = append(all, *l.Roles...)
	}
	return all
}

// RoleOf returns the role that a job's entry names, or else that of its group, or else the
// main one. It cannot know of a role that a Go job sets in its code.
func (c *Config) RoleOf(job string) string {
	return cmp.Or(c.Jobs[job].Role, c.Groups[c.Jobs[job].Group].Role, c.Leader.Role, defaults.Role)
}

// readRoles needs the main role to be read.
func readRoles(s section, l *Leader) {
	for _, item := range s.get("roles").items() {
		role, known := item.text(), l.AllRoles()
		switch {
		case !item.check(names.CheckRole(role), "a role"):
		case role == known[0]:
			item.fail("%s is the main role: list only the further ones", quote(role))
		case slices.Contains(known, role):
			item.fail("role %s is given twice", quote(role))
		case len(known) == names.MaxRoles:
			item.fail("a service has at most %d roles, the main one included, and this is one more", names.MaxRoles)
			return
		case len(cmp.Or(l.LeaseName, l.ConfigMapName)+"-"+role+"-history") > objectRule.length:
			item.fail("the names of this role's Kubernetes objects would be longer than %d characters", objectRule.length)
		default:
			l.Roles = new(append(known[1:], role))
		}
	}
}

// checkRole reports a section's key "role" if the service has no such role.
func checkRole(s section, role string, c *Config) {
	if roles := c.Leader.AllRoles(); role != "" && !slices.Contains(roles, role) {
		s.get("role").fail("there is no role %s, only %s: add it to leader.roles", quote(role), strings.Join(roles, ", "))
	}
}

// hasKnownRole is false for a job on every replica. It is also false for an entry with no
// action and no role, which may be that of a Go job whose code gives the role.
func (j Job) hasKnownRole() bool { return (j.Role != "" || j.HasAction()) && !isFalse(j.LeaderOnly) }

// checkRolesOfJobs reports what would tie jobs of two roles together.
func checkRolesOfJobs(entries []entry, c *Config) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return !c.Jobs[e.name].hasKnownRole() })
	for _, e := range entries {
		role, upstream := c.RoleOf(e.name), c.Jobs[e.name].After
		if upstream != "" && c.Jobs[upstream].hasKnownRole() && c.RoleOf(upstream) != role {
			e.key.fail("it is in role %s and comes after %s, which is in role %s: give both the same role", quote(role), quote(upstream), quote(c.RoleOf(upstream)))
		}
	}
	checkGroupsOfJobs(entries, c)
}
