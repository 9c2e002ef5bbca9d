package apptest_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/app/apptest"
	"github.com/leadcron/leadcron/scheduler"
)

func TestWaitForATriggerFollowsItsJobToAnotherRole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failsOnce := func(_ context.Context, run scheduler.Run) error {
			if run.Attempt == 1 {
				return errors.New("not yet")
			}
			return nil
		}
		inRole := func(role string) fx.Option {
			return fx.Options(withRoles([]string{"a", "b"}, unbalanced), app.JobFunc("j", "-", failsOnce, func(j *scheduler.Job) {
				j.Role, j.RetryDelays = role, []time.Duration{10 * time.Minute}
			}))
		}
		fleet := apptest.Start(t, 1, inRole("a"))
		control := fleet.Control()
		id, err := control.Trigger(t.Context(), "j")
		must(t, err)
		ofOldRole, err := control.For("a")
		must(t, err)

		var waits sync.WaitGroup
		waits.Go(func() {
			if result, err := control.Wait(t.Context(), id); err != nil || result.Outcome != scheduler.Succeeded || result.Role != "b" {
				t.Errorf("got %+v and %v", result, err)
			}
		})
		waits.Go(func() {
			if _, err := ofOldRole.Wait(t.Context(), id); !errors.Is(err, scheduler.ErrNoResult) {
				t.Errorf("a wait in the old role alone gives %v", err)
			}
		})
		time.Sleep(time.Minute)
		old := fleet.Leader()
		fleet.Add(inRole("b"))
		old.YieldRole("a") // the job leaves, and cannot arrive until role b has a leader that knows it
		time.Sleep(time.Minute)
		old.Stop()
		waits.Wait()
	})
}

func TestResumeOfAStateDoesNotVouchForARemovedRole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, withJobIn("a", "a", "b"))
		time.Sleep(5500 * time.Millisecond)
		must(t, fleet.Control().Pause(t.Context(), "j"))
		replace(fleet, withJobIn("b", "a", "b"))
		old := fleet.Leader()
		fleet.Add(withJobIn("a", "a"))
		old.YieldRole("a")
		time.Sleep(time.Second)

		resumed, err := fleet.Control().ResumeWhere(t.Context(), scheduler.Where{State: "paused"}, scheduler.ResumeOptions{})
		time.Sleep(10 * time.Second)
		wantNoTickTwice(t, fleet.Runs("j"))
		if resumed != 1 || err != nil {
			t.Errorf("it resumed %d, with %v", resumed, err)
		}
	})
}
