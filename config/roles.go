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

// RoleOf returns the role that a job's entry names, or else the main one. It cannot
// know of a role that a Go job sets in its code.
func (c *Config) RoleOf(job string) string {
	return cmp.Or(c.Jobs[job].Role, c.Leader.Role, defaults.Role)
}

func (l *Leader) showRoles() any {
	if l.Roles == nil {
		return nil
	}
	return *l.Roles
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

func checkJobRole(s section, job Job, c *Config) {
	if roles := c.Leader.AllRoles(); job.Role != "" && !slices.Contains(roles, job.Role) {
		s.get("role").fail("there is no role %s, only %s: add it to leader.roles", quote(job.Role), strings.Join(roles, ", "))
	}
}

// checkRolesOfJobs reports what would tie jobs of two roles together. An entry with no action
// and no role may be that of a Go job, whose role is not known here.
func checkRolesOfJobs(entries []entry, c *Config) {
	isKnown := func(job Job) bool { return (job.Role != "" || job.HasAction()) && !isFalse(job.LeaderOnly) }
	roleOfGroup, warned := map[string]string{}, map[string]bool{}
	for _, e := range entries {
		job, role := c.Jobs[e.name], c.RoleOf(e.name)
		if !isKnown(job) {
			continue
		}
		if job.After != "" && isKnown(c.Jobs[job.After]) && c.RoleOf(job.After) != role {
			e.key.fail("it is in role %s and comes after %s, which is in role %s: give both the same role", quote(role), quote(job.After), quote(c.RoleOf(job.After)))
		}
		if job.Group == "" {
			continue
		}
		roleOfGroup[job.Group] = cmp.Or(roleOfGroup[job.Group], role)
		if other := roleOfGroup[job.Group]; other != role && !warned[job.Group] {
			warned[job.Group] = true
			e.key.warn("group %s has jobs in the roles %s and %s, and its limit holds for each role alone", quote(job.Group), quote(other), quote(role))
		}
	}
}
