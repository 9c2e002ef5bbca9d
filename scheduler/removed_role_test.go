package scheduler_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

// These tests are about a job that an operator resumes after its last role was removed.

// deployments has the main role "role", and the further roles "b", "c" and "d". It runs one replica at a time.
type deployments struct {
	*world
	roles map[string]*world
	// unreadable says that a replica cannot open a role that it does not have.
	unreadable atomic.Bool
	processes  []*faulty.Process
	stop       func()
}

func inDeployments(t *testing.T, test func(d *deployments)) {
	inWorld(t, func(w *world) {
		d := &deployments{world: w, roles: map[string]*world{"": w}, stop: func() {}}
		for _, name := range []string{"b", "c", "d"} {
			d.roles[name] = w.roleNamed(name)
		}
		w.SetOtherRoles(func(role string) *faulty.Server {
			if d.unreadable.Load() {
				return nil
			}
			return d.roles[role].Server
		})
		defer func() { d.stop() }()
		test(d)
	})
}

// deploy replaces the replica by one that has the given further roles, and the jobs in home.
func (d *deployments) deploy(further, home string, jobs ...scheduler.Job) {
	d.stop()
	d.processes = []*faulty.Process{d.Connect()}
	for role := range strings.FieldsSeq(further) {
		d.processes = append(d.processes, d.roles[role].Connect())
	}
	for i := range jobs {
		jobs[i].Role = home
	}
	_, d.stop = d.schedulerInRoles("replica", jobs, d.processes...)
	time.Sleep(5 * time.Second)
}

func (d *deployments) resumeIn(role, job string) {
	d.Helper()
	d.must(d.roles[role].Resume(d.Context(), job))
	time.Sleep(5 * time.Second)
}

func (d *deployments) wantFailedIn(role string, want int64) {
	d.Helper()
	var got int64
	for _, failed := range d.roles[role].status().Failed {
		got += max(failed.Count, 1)
	}
	if got != want {
		d.Errorf("role %q keeps %d runs as failed work, want %d", role, got, want)
	}
}

func (d *deployments) wantMovingIn(role, text string) {
	d.Helper()
	if moving := d.roles[role].status().Moving; !strings.Contains(moving, text) {
		d.Errorf("role %q says %q, want %q", role, moving, text)
	}
}

// failingAt is an at-least-once job with a tick each minute. The first attempt of one tick fails.
func (d *deployments) failingAt(tick string) scheduler.Job {
	job := d.atLeastOnce("* * * * *")
	job.Func = func(_ context.Context, run scheduler.Run) error {
		d.note(run)
		if run.Tick.Equal(d.at(tick)) && run.Attempt == 1 {
			return errors.New("disk full")
		}
		return nil
	}
	return job
}

func TestRollbackToAConfigWithoutTheJobsRoleLosesNothing(t *testing.T) {
	inDeployments(t, func(d *deployments) {
		job := d.failingAt("2m")
		d.deploy("", "", job)
		d.until("1m10s")
		d.deploy("b", "b", job)
		d.until("3m10s")
		d.deploy("", "", job)
		d.until("5m10s")
		d.resumeIn("", "job")
		d.wantTicks("1m0s 2m0s 3m0s 4m0s 5m0s")
		d.wantCounts(counts{"succeeded": 3})
		d.wantFailedIn("", 1)
	})
}

func TestRenamedRoleHandsOnFailedWorkAndTheTicksOfAPause(t *testing.T) {
	inDeployments(t, func(d *deployments) {
		job := d.failingAt("1m")
		d.deploy("b", "b", job)
		d.until("1m10s")
		d.must(d.roles["b"].Pause(d.Context(), "job"))
		d.until("3m10s")
		d.deploy("c", "c", job)
		d.until("4m10s")
		d.resumeIn("c", "job")
		d.wantTicks("1m0s 2m0s 3m0s 4m0s")
		d.wantFailedIn("c", 1)
	})
}

func TestTicksSinceARoleWasRemovedAreLeftToCatchUp(t *testing.T) {
	inDeployments(t, func(d *deployments) {
		job := d.job("* * * * *", 0)
		job.CatchUp = scheduler.CatchUpNone
		d.deploy("b", "b", job)
		d.until("1m10s")
		d.deploy("c", "c", job)
		d.until("3m10s")
		d.resumeIn("c", "job")
		d.until("4m10s")
		d.roles["c"].wantCounts(counts{"missed": 2, "succeeded": 1})
	})
}

func TestRunThatACrashLeftInARemovedRoleIsInterrupted(t *testing.T) {
	for delivery, want := range map[scheduler.Delivery]counts{
		scheduler.AtLeastOnce: {"succeeded": 1},
		scheduler.AtMostOnce:  {"interrupted": 1},
	} {
		inDeployments(t, func(d *deployments) {
			job := d.job("1 0 * * *", 30*time.Second)
			job.Delivery = delivery
			d.deploy("b", "b", job)
			d.until("1m10s")
			for _, process := range d.processes {
				process.ProveDead()
			}
			d.deploy("", "", job)
			d.until("2m")
			d.resumeIn("", "job")
			d.until("5m")
			d.wantCounts(want)
		})
	}
}

func TestRemovedRoleThatComesBackRepeatsNothingThatWasTakenFromIt(t *testing.T) {
	for _, homes := range [][]string{{"b"}, {"c", "b"}} {
		inDeployments(t, func(d *deployments) {
			job := d.failingAt("1m")
			job.RetryDelays = []time.Duration{2 * time.Minute}
			d.deploy("b", "b", job)
			d.until("1m10s")
			d.deploy("c", "c", job)
			d.resumeIn("c", "job")
			d.until("5m10s")
			for _, home := range homes {
				d.deploy("b c", home, job)
			}
			d.until("6m10s")
			d.wantTicks("1m0s 1m0s 2m0s 3m0s 4m0s 5m0s 6m0s")
		})
	}
}

func TestSecondRenameOfARoleGoesOnFromTheLatestOne(t *testing.T) {
	for _, last := range []string{"", "b", "d"} {
		inDeployments(t, func(d *deployments) {
			job := d.failingAt("2m")
			d.deploy("b", "b", job)
			d.until("1m10s")
			d.deploy("c", "c", job)
			d.resumeIn("c", "job")
			d.until("3m10s")
			d.deploy(last, last, job)
			d.until("4m10s")
			d.wantMovingIn(last, `"c"`)
			d.resumeIn(last, "job")
			d.wantTicks("1m0s 2m0s 3m0s 4m0s")
			d.wantFailedIn(last, 1)
		})
	}
}

func TestRenameOfARoleThatIsRolledBackBeforeAResumeNeedsNone(t *testing.T) {
	inDeployments(t, func(d *deployments) {
		job := d.atLeastOnce("* * * * *")
		d.deploy("b", "b", job)
		d.until("1m10s")
		d.deploy("c", "c", job)
		d.until("2m10s")
		d.deploy("b", "b", job)
		d.wantTicks("1m0s 2m0s")
	})
}

func TestResumeWaitsWhileTheRemovedRoleHasALeader(t *testing.T) {
	inDeployments(t, func(d *deployments) {
		job := d.atLeastOnce("* * * * *")
		d.deploy("b", "b", job)
		d.deploy("", "", job)
		job.Role = "b"
		stopOld := d.startInRoles("old", job, d.Connect(), d.roles["b"].Connect())
		d.until("1m10s")
		d.resumeIn("", "job")
		d.until("2m10s")
		d.wantMovingIn("", "still has a leader")
		stopOld()
		d.until("3m10s")
		d.want("1m0s on old", "2m0s on old", "3m0s on replica")
	})
}

func TestResumeOutlastsAnOutageOfTheRemovedRole(t *testing.T) {
	inDeployments(t, func(d *deployments) {
		job := d.failingAt("1m")
		d.deploy("b", "b", job)
		d.until("1m10s")
		d.unreadable.Store(true)
		d.deploy("c", "c", job)
		d.resumeIn("c", "job")
		d.until("2m10s")
		d.wantMovingIn("c", "the role is out of reach")
		d.deploy("c", "c", job)
		d.unreadable.Store(false)
		d.until("3m10s")
		d.wantTicks("1m0s 2m0s 3m0s")
		d.wantFailedIn("c", 1)
	})
}

func TestSecondResumeGoesOnWithoutARemovedRoleThatCannotBeRead(t *testing.T) {
	inDeployments(t, func(d *deployments) {
		job := d.failingAt("2m")
		d.deploy("", "", job)
		d.until("1m10s")
		d.deploy("b", "b", job)
		d.until("2m10s")
		d.unreadable.Store(true)
		d.deploy("", "", job)
		d.until("4m10s")
		d.resumeIn("", "job")
		d.wantMovingIn("", "`leadcron resume job` again")
		d.until("5m10s")
		d.resumeIn("", "job")
		d.wantTicks("1m0s 2m0s 5m0s")
		d.wantCounts(counts{"succeeded": 2, "may-have-run": 3})
		d.wantFailedIn("", 3)

		// The role has its own failed run again, and the two ticks that it never had.
		d.deploy("b", "b", job)
		d.wantTicks("1m0s 2m0s 5m0s")
		d.wantFailedIn("b", 3)
	})
}

func TestRemovedRoleThatWasNotReadKeepsWhatItIsOwed(t *testing.T) {
	inDeployments(t, func(d *deployments) {
		job := d.failingAt("1m")
		d.deploy("b", "b", job)
		d.until("1m10s")
		d.unreadable.Store(true)
		d.deploy("c", "c", job)
		d.resumeIn("c", "job")
		d.resumeIn("c", "job")
		d.until("2m10s")
		d.deploy("b c", "b", job)
		d.wantTicks("1m0s 2m0s")
		d.wantFailedIn("b", 1)
	})
}

func TestRemovedRoleWithNoLedgerHasNothingToHandOn(t *testing.T) {
	inDeployments(t, func(d *deployments) {
		job := d.atLeastOnce("* * * * *")
		d.deploy("b", "b", job)
		d.deploy("c", "c", job)
		d.roles["b"].DeleteLedger()
		d.until("1m10s")
		d.resumeIn("c", "job")
		d.wantTicks("1m0s")
	})
}

func TestFollowUpsSurviveTheRemovalOfTheirChainsRole(t *testing.T) {
	for unreadable, want := range map[bool]string{false: "1m0s 2m0s 3m0s", true: "2m0s 3m0s"} {
		inDeployments(t, func(d *deployments) {
			export, job := d.export(), d.jobAfterExport(0)
			job.Delivery = scheduler.AtLeastOnce
			resume := func(name string) {
				d.resumeIn("c", name)
				if unreadable {
					d.resumeIn("c", name)
				}
			}
			d.deploy("b", "b", export, job)
			d.must(d.roles["b"].Pause(d.Context(), "job"))
			d.until("1m10s")
			d.unreadable.Store(unreadable)
			d.deploy("c", "c", export, job)
			resume("export")
			d.until("2m10s")
			resume("job")
			d.until("3m10s")
			d.wantTicks(want)
		})
	}
}

func TestJobThatWasForgottenInItsNewRoleRepeatsNoTickWhenItComesBack(t *testing.T) {
	for _, home := range []string{"", "b"} {
		inDeployments(t, func(d *deployments) {
			job := d.atLeastOnce("* * * * *")
			d.deploy("b", "", job)
			d.until("1m30s")
			d.deploy("b", "b", job)
			d.until("3m30s")
			d.deploy("b", "b")
			d.until("3m40s")
			d.must(d.roles["b"].Forget(d.Context(), "job"))
			d.until("5m30s")
			d.deploy("b", home, job)
			d.until("6m30s")
			d.wantTicks("1m0s 2m0s 3m0s 6m0s")
		})
	}
}
