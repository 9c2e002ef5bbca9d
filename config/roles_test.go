package config

import (
	"slices"
	"strings"
	"testing"
)

func TestMistakesAboutRolesAreNamed(t *testing.T) {
	const (
		two  = "leader: {role: a, roles: [b]}\n"
		free = two + "groups: {db: {max-concurrent: 1}}\n"
		inB  = two + "groups: {db: {max-concurrent: 1, role: b}}\n"
	)
	for text, want := range map[string]string{
		"leader: {role: a, roles: [b, a]}":                      `"a" is the main role`,
		"leader: {roles: [b, b]}":                               `role "b" is given twice`,
		"leader: {roles: [Reports]}":                            "not a valid object name",
		"leader: {roles: [a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p]}":    "at most 16 roles",
		two + "jobs: {j: {role: c}}":                            `there is no role "c", only a, b`,
		two + "jobs: {j: {role: b, leader-only: false}}":        "runs on every replica",
		two + "tasks: {t: {role: b, command: x}}":               "a task has no role",
		two + "jobs: {j: {command: x}, k: {role: b, after: j}}": `it is in role "b" and comes after "j", which is in role "a"`,

		two + "groups: {db: {max-concurrent: 1, role: c}}":                 `there is no role "c", only a, b`,
		two + "groups: {db: {max-concurrent: 1, role: b, per-role: true}}": "role or per-role, not both",

		free + "jobs: {j: {command: x, group: db}, k: {command: x, group: db, role: b}}":    `the roles "a" and "b" both have jobs in it`,
		free + "tasks: {t: {command: x, group: db}}":                                        `the stored jobs of task "t" can be in any role`,
		inB + "jobs: {j: {group: db, role: a}}":                                             `it is in role "a", and its group "db" in role "b"`,
		inB + "tasks: {t: {command: x, group: db}}\njobs: {j: {command: x}}\non-failure: t": `task "t" cannot be told of its results`,
		inB + "tasks: {t: {command: x, group: db}, u: {command: x, on-success: t}}":         `task "t" cannot be told of its results`,
	} {
		if _, err := Parse("c.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\ngot %v, want %s", text, err, want)
		}
	}
}

func TestJobIsInItsOwnRoleOrElseInThatOfItsGroup(t *testing.T) {
	c, err := Parse("c.yaml", []byte(`
leader: {role: a, roles: b}
groups:
  each: {max-concurrent: 1, per-role: true}
  of-b: {max-concurrent: 1, role: b}
  used-in-b: {max-concurrent: 1}
tasks:
  alert: {command: x, group: each}
  report: {command: x, group: of-b}
on-failure: alert
jobs:
  j: {command: x, group: each}
  k: {command: x, group: each, role: b}
  l: {command: x, group: of-b, on-success: report}
  m: {command: x, group: used-in-b, role: b}
  after-a-go-job: {command: x, after: in-go, role: b}
  in-go: {group: used-in-b}
`))
	if err != nil {
		t.Fatal(err)
	}
	roles := []string{c.RoleOf("j"), c.RoleOf("k"), c.RoleOf("l"), c.RoleOf("m")}
	if !slices.Equal(c.Leader.AllRoles(), []string{"a", "b"}) || !slices.Equal(roles, []string{"a", "b", "b", "b"}) || len(c.Warnings) > 0 {
		t.Errorf("the roles are %q, the jobs are in %q, and the warnings are %q", c.Leader.AllRoles(), roles, c.Warnings)
	}
}
