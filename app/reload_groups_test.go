//go:build unix

package app_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/internal/testkit/logtest"
	"github.com/leadcron/leadcron/scheduler"
)

// startWithGroups returns a function that saves the config and waits for the groups and jobs that status then has.
func startWithGroups(t *testing.T, text string) (r reloading, reload func(text, want string)) {
	path := writeFile(t, filepath.Join(t.TempDir(), "leadcron.yaml"), text)
	r = reloading{T: t, log: logtest.New(t)}
	var control *scheduler.Control
	t.Cleanup(fxtest.New(t, base(r.log), inMemory(), app.ConfigFile(path), fx.Populate(&r.scheduler, &control)).RequireStart().RequireStop)
	return r, func(text, want string) {
		t.Helper()
		writeFile(t, path, text)
		r.await(want, func() bool {
			status, err := control.Status(t.Context())
			var got []string
			for _, g := range status.Groups {
				got = append(got, g.Name+":"+g.Role)
			}
			return err == nil && fmt.Sprint(got) == want
		})
	}
}

func TestRemovedGroupLeavesTheStatusUnlessTheProgramsOwnJobNeedsIt(t *testing.T) {
	t.Parallel()
	const three = "groups: {a: {max-concurrent: 1}, b: {max-concurrent: 1}, own: {max-concurrent: 1}}\njobs: {j: {schedule: '-', command: x, group: b}}\n"
	r, reload := startWithGroups(t, three)
	reload(three, "[a: b: own:]")
	if err := r.scheduler.Set(scheduler.Job{Name: "own", Schedule: hourly, Func: nothing, Group: "own"}); err != nil {
		t.Fatal(err)
	}
	reload("groups: {a: {max-concurrent: 1}}\n"+jobsNamed("j"), "[a: own:]")
}

func TestReloadMovesAGroupWithItsJobs(t *testing.T) {
	t.Parallel()
	const text = "leader: {role: a, roles: b}\ngroups: {db: {max-concurrent: 1, role: %s}}\njobs: {j: {schedule: '-', command: x, group: db}}\n"
	r, reload := startWithGroups(t, fmt.Sprintf(text, "a"))
	reload(fmt.Sprintf(text, "b"), "[db:b]")
	if job := r.scheduler.Jobs()[0]; job.Role != "b" {
		t.Errorf("the job is in role %q", job.Role)
	}
}
