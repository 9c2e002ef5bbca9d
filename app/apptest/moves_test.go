package apptest_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app/apptest"
	"github.com/leadcron/leadcron/scheduler"
)

// withJobIn is an application whose job j ticks each second.
func withJobIn(role string, roles ...string) fx.Option {
	return fx.Options(withRoles(roles, unbalanced), jobIn(role, "j", "* * * * * *", 0))
}

// replace is a rollout of a fleet with one replica.
func replace(fleet *apptest.Fleet, version fx.Option) {
	old := fleet.Replicas()[len(fleet.Replicas())-1]
	fleet.Add(version)
	old.Stop()
	time.Sleep(10 * time.Second)
}

func resumeIn(t *testing.T, fleet *apptest.Fleet, role string) {
	t.Helper()
	control, err := fleet.Control().For(role)
	must(t, err)
	must(t, control.Resume(t.Context(), "j"))
}

func wantNoTickTwice(t *testing.T, runs []apptest.Run) {
	t.Helper()
	roleOfTick := map[int64]string{}
	for _, run := range runs {
		if role, ran := roleOfTick[run.Tick.Unix()]; ran {
			t.Fatalf("%v in role %q has run in role %q too", run, run.Role, role)
		}
		roleOfTick[run.Tick.Unix()] = run.Role
	}
}

func TestARoleThatComesBackRepeatsNothingOfAJobThatWasResumedElsewhere(t *testing.T) {
	for to, label := range map[string]string{"a": "", "c": "c"} {
		for _, comesBackWithJob := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				fleet := apptest.Start(t, 1, withJobIn("a", "a", "b", "c"))
				time.Sleep(5500 * time.Millisecond)
				replace(fleet, withJobIn("b", "a", "b", "c"))
				replace(fleet, withJobIn(to, "a", "c"))
				resumeIn(t, fleet, to)
				time.Sleep(10 * time.Second)
				if !comesBackWithJob {
					replace(fleet, withJobIn(to, "a", "b", "c"))
				}

				old := fleet.LeaderOf(to)
				fleet.Add(withJobIn("b", "a", "b", "c"))
				time.Sleep(10 * time.Second)
				old.Stop()
				time.Sleep(10 * time.Second)
				runs := fleet.Runs("j")
				wantNoTickTwice(t, runs)
				wantEachTickOnce(t, runs[len(runs)-25:], time.Second)
				if roles := rolesOf(runs); !slices.Equal(roles, []string{"", "b", label, "b"}) {
					t.Errorf("the job ran in the roles %q", roles)
				}
			})
		}
	}
}

func TestAJobKeepsWaitingForARoleThatIsRemovedBeforeItHasGivenTheJobUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, withJobIn("b", "a", "b"))
		time.Sleep(5500 * time.Millisecond)
		first := fleet.Leader()
		second := fleet.Add(withJobIn("c", "a", "b", "c"))
		first.YieldRole("a")
		time.Sleep(10 * time.Second)
		fleet.Add(withJobIn("c", "a", "c"))
		second.Stop()
		time.Sleep(10 * time.Second)
		wantNoTickTwice(t, fleet.Runs("j"))
		if moving := statusOfJ(t, fleet, "c").Moving; !strings.Contains(moving, "leadcron resume j") {
			t.Errorf("role c says %q", moving)
		}
	})
}

func TestABackfillMovesWithItsJobAndIsNotRepeatedByTheOldRole(t *testing.T) {
	version := func(role string, roles ...string) fx.Option {
		return fx.Options(withRoles(roles, unbalanced), jobIn(role, "j", "@daily", 3*time.Second))
	}
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, version("a", "a", "b"))
		time.Sleep(time.Second)
		_, err := fleet.Control().Backfill(t.Context(), "j", time.Now().AddDate(0, 0, -3), time.Now())
		must(t, err)
		replace(fleet, version("b", "a", "b"))
		replace(fleet, version("a", "a"))
		resumeIn(t, fleet, "a")
		time.Sleep(time.Minute)
		runs := fleet.Runs("j")
		wantNoTickTwice(t, runs)
		if len(runs) != 3 || !slices.Equal(rolesOf(runs), []string{"", "b"}) {
			t.Errorf("the runs are %v", runs)
		}
	})
}

func TestResumeOfAllDoesNotVouchForARemovedRole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, withJobIn("a", "a", "b"))
		time.Sleep(5500 * time.Millisecond)
		must(t, fleet.Control().Pause(t.Context(), "j"))
		replace(fleet, withJobIn("b", "a", "b"))
		old := fleet.Leader()
		fleet.Add(withJobIn("a", "a"))
		old.YieldRole("a")
		time.Sleep(time.Second)

		resumed, err := fleet.Control().ResumeAll(t.Context())
		time.Sleep(10 * time.Second)
		wantNoTickTwice(t, fleet.Runs("j"))
		if resumed != 1 || err != nil {
			t.Errorf("it resumed %d, with %v", resumed, err)
		}
	})
}

func TestPauseOfAllHoldsDuringAMove(t *testing.T) {
	for _, newVersionLeads := range []string{"a", "b"} {
		synctest.Test(t, func(t *testing.T) {
			fleet := apptest.Start(t, 1, withJobIn("a", "a", "b"))
			time.Sleep(5500 * time.Millisecond)
			old := fleet.Leader()
			fleet.Add(withJobIn("b", "a", "b"))
			old.YieldRole(newVersionLeads)
			time.Sleep(5 * time.Second)

			_, err := fleet.Control().PauseAll(t.Context(), scheduler.PauseOptions{})
			before := len(fleet.Runs("j"))
			old.Stop()
			time.Sleep(10 * time.Second)
			if err != nil || len(fleet.Runs("j")) > before {
				t.Errorf("it returned %v, and %d ticks started", err, len(fleet.Runs("j"))-before)
			}
		})
	}
}
