package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tree has the text of files by their paths.
type tree map[string]string

func (files tree) writeTo(t *testing.T, root string) {
	t.Helper()
	for path, text := range files {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

const (
	jobs = `package jobs
type Job struct{ Timeout, Spare int }
func (Job) Check() error { return nil }
`
	rest = `package jobs
const Limit = 1
type Runner interface{ Run(Job) }
type hidden struct{ Count int }
func Open[T any](jobs ...Job) *hidden { return nil }
`
	alias = "package jobs\nimport \"example.test/m/low\"\ntype Job = low.Job\n"
	step  = "# Changelog\n\n## Unreleased\n\n### Upgrading\n\nRemove `jobs.Job.Timeout`.\n"
)

func TestCheckAcceptsOnlyListedChangesThatAreUndocumentedOrHaveAStep(t *testing.T) {
	low := strings.Replace(jobs, "package jobs", "package low", 1)
	without := func(text, part string) string { return strings.Replace(text, part, "", 1) }
	for name, c := range map[string]struct {
		change tree
		// want has a part of each line of the error.
		want []string
	}{
		"an addition":             {tree{"jobs/more.go": "package jobs\nfunc (*Job) More() {}"}, nil},
		"a parameter's name":      {tree{"jobs/rest.go": strings.Replace(rest, "jobs ...", "all ...", 1)}, nil},
		"an internal package":     {tree{"internal/x/x.go": "package x"}, nil},
		"a move with an alias":    {tree{"jobs/job.go": alias, "low/job.go": low}, nil},
		"a move out of sight":     {tree{"jobs/job.go": strings.Replace(alias, "m/low", "m/internal/low", 1), "internal/low/job.go": low}, nil},
		"a move that loses parts": {tree{"jobs/job.go": alias, "low/job.go": "package low\ntype Job struct{ Timeout int }"}, []string{"jobs.Job.Check has changed", "jobs.Job.Spare has changed"}},

		"a field's type":        {tree{"jobs/job.go": strings.Replace(jobs, "Timeout, Spare int", "Timeout int; Spare uint", 1)}, []string{`it had "field int"`}},
		"a promoted field":      {tree{"jobs/job.go": strings.Replace(jobs, "Timeout, Spare int }", "Timeout int; more }\ntype more struct{ Spare int }", 1)}, []string{"promoted field"}},
		"no longer comparable":  {tree{"jobs/job.go": strings.Replace(jobs, "Spare int", "Spare int; all []int", 1)}, []string{"is comparable"}},
		"a pointer receiver":    {tree{"jobs/job.go": strings.Replace(jobs, "(Job)", "(*Job)", 1)}, []string{"jobs.Job.Check has changed"}},
		"a constant's value":    {tree{"jobs/rest.go": strings.Replace(rest, "= 1", "= 2", 1)}, []string{"jobs.Limit has changed"}},
		"an interface's method": {tree{"jobs/rest.go": strings.Replace(rest, "Run(Job)", "Run(Job); Stop()", 1)}, []string{"jobs.Runner has changed"}},
		"a constraint":          {tree{"jobs/rest.go": strings.Replace(rest, "T any", "T comparable", 1)}, []string{"jobs.Open has changed"}},
		"a result's field":      {tree{"jobs/rest.go": without(rest, "Count int")}, []string{"jobs.hidden.Count has changed"}},
		"a whole type":          {tree{"jobs/rest.go": without(rest, "type Runner interface{ Run(Job) }")}, []string{"jobs.Runner has changed"}},

		"listed and undocumented": {tree{"jobs/job.go": without(jobs, ", Spare"), changesFile: "jobs.Job.Spare"}, nil},
		"listed and documented":   {tree{"jobs/job.go": without(jobs, "Timeout, "), changesFile: "jobs.Job.Timeout", "docs/jobs.md": ""}, []string{"no upgrade step"}},
		"listed with a step":      {tree{"jobs/job.go": without(jobs, "Timeout, "), changesFile: "jobs.Job.Timeout", "CHANGELOG.md": step}, nil},
		"only a step":             {tree{"jobs/job.go": without(jobs, "Timeout, "), "CHANGELOG.md": step}, []string{"does not list it"}},
		"an earlier release's step": {
			tree{"jobs/job.go": without(jobs, "Timeout, "), changesFile: "jobs.Job.Timeout", "CHANGELOG.md": strings.Replace(step, "###", "## First\n\n###", 1)},
			[]string{"no upgrade step"},
		},
		"a remark that is no step": {
			tree{"jobs/job.go": without(jobs, "Timeout, "), changesFile: "jobs.Job.Timeout", "CHANGELOG.md": strings.Replace(step, "Upgrading", "Changes", 1)},
			[]string{"no upgrade step"},
		},
		"listed and unchanged": {tree{changesFile: "jobs.Job.Spare"}, []string{"which has not changed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			tree{
				"go.mod": "module example.test/m\ngo 1.26\n", "jobs/job.go": jobs, "jobs/rest.go": rest, "internal/x/x.go": "package x\nconst X = 1",
				"docs/jobs.md": "Set a job's `Timeout`.", "CHANGELOG.md": "", changesFile: "stale",
			}.writeTo(t, root)
			if err := writeRecord(root); err != nil {
				t.Fatal(err)
			}
			c.change.writeTo(t, root)
			var got []string
			if err := check(root); err != nil {
				got = strings.Split(err.Error(), "\n")
			}
			if len(got) != len(c.want) {
				t.Fatalf("got %q, want %q", got, c.want)
			}
			for i, part := range c.want {
				if !strings.Contains(got[i], part) {
					t.Errorf("got %q, want %q in it", got[i], part)
				}
			}
		})
	}
}
