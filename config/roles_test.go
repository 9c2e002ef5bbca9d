package config

import (
	"slices"
	"strings"
	"testing"
)

func TestMistakesAboutRolesAreNamed(t *testing.T) {
	const two = "leader: {role: a, roles: [b]}\n"
	for text, want := range map[string]string{
		"leader: {role: a, roles: [b, a]}":                      `"a" is the main role`,
		"leader: {roles: [b, b]}":                               `role "b" is given twice`,
		"leader: {roles: [Reports]}":                            "not a valid object name",
		"leader: {roles: [a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p]}":    "at most 16 roles",
		two + "jobs: {j: {role: c}}":                            `there is no role "c", only a, b`,
		two + "jobs: {j: {role: b, leader-only: false}}":        "runs on every replica",
		two + "tasks: {t: {role: b, command: x}}":               "a task has no role",
		two + "jobs: {j: {command: x}, k: {role: b, after: j}}": `it is in role "b" and comes after "j", which is in role "a"`,
	} {
		if _, err := Parse("c.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\ngot %v, want %s", text, err, want)
		}
	}
}

func TestAGroupInTwoRolesIsAWarning(t *testing.T) {
	c, err := Parse("c.yaml", []byte(`
leader: {role: a, roles: b}
groups: {db: {max-concurrent: 1}}
jobs:
  j: {command: x, group: db}
  k: {command: x, group: db, role: b}
  after-a-go-job: {command: x, after: in-go, role: b}
  in-go: {timeout: 1s}
`))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(c.Leader.AllRoles(), []string{"a", "b"}) || c.RoleOf("j") != "a" || c.RoleOf("k") != "b" {
		t.Errorf("the roles are %q, with the jobs in %s and %s", c.Leader.AllRoles(), c.RoleOf("j"), c.RoleOf("k"))
	}
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "holds for each role alone") {
		t.Errorf("the warnings are %q", c.Warnings)
	}
}
