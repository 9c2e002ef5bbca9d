package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// With -v, this test prints how long each call takes.
func TestSelectorReachesEachOfTwentyThousandJobsOnce(t *testing.T) {
	const jobs = 20_000
	p := newPlace(t, pgserver.Start(t))
	config := daemon.WriteConfig(t, t.TempDir(), fmt.Sprintf("leader: {role: world, backend: postgres, dsn: %q}", p.dsn()))
	var (
		control *scheduler.Control
		calls   atomic.Int64
	)
	charge := func(context.Context, scheduler.Run) error {
		calls.Add(1)
		return errors.New("declined")
	}
	defer fxtest.New(t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, app.ConfigFile(config), app.Postgres(postgres.New),
		app.TaskFunc("charge", charge), fx.Populate(&control)).RequireStart().RequireStop()

	ctx, due := t.Context(), schedule.At(time.Now())
	timed := func(what string, want int, call func() (int, error)) {
		t.Helper()
		began := time.Now()
		if got, err := call(); got != want || err != nil {
			t.Fatalf("%s: got %d and %v, want %d", what, got, err, want)
		}
		t.Logf("%s took %v", what, time.Since(began).Round(time.Millisecond))
	}
	putAll := func(wanted scheduler.PutEffect) int {
		var (
			callers sync.WaitGroup
			n       atomic.Int64
		)
		for caller := range 100 {
			callers.Go(func() {
				for i := caller; i < jobs; i += 100 {
					effect, err := control.PutWithEffect(ctx, scheduler.Spec{Name: fmt.Sprint("charge-of-customer-", i), Task: "charge", Schedule: due})
					if err != nil || effect != wanted {
						t.Errorf("a put gives %q and %v", effect, err)
						return
					}
					n.Add(1)
				}
			})
		}
		callers.Wait()
		return int(n.Load())
	}
	awaitFailures := func(rounds int64) {
		t.Helper()
		for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(time.Second) {
			status, err := control.Status(ctx)
			must(t, err)
			page, err := status.Page(scheduler.StatusQuery{Limit: 1})
			must(t, err)
			if page.Totals["failed"] == jobs && calls.Load() == rounds*jobs {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("after %d calls the totals are %v", calls.Load(), page.Totals)
			}
		}
	}

	ofTask, failed := scheduler.Where{Task: "charge"}, scheduler.Where{State: "failed"}
	timed("the puts", jobs, func() (int, error) { return putAll(scheduler.PutStored), nil })
	awaitFailures(1)
	timed("the same puts", jobs, func() (int, error) { return putAll(scheduler.PutFailed), nil })
	timed("a retry by task", jobs, func() (int, error) { return control.Retry(ctx, ofTask) })
	awaitFailures(2)
	timed("a retry by state", jobs, func() (int, error) { return control.Retry(ctx, failed) })
	awaitFailures(3)
	timed("a page of the history by task and state", 50, func() (int, error) {
		history, err := control.HistoryPage(ctx, scheduler.HistoryQuery{Task: "charge", State: "failed", Limit: 50})
		return len(history.Results), err
	})
	timed("a pause by task", jobs, func() (int, error) { return control.PauseWhere(ctx, ofTask, scheduler.PauseOptions{}) })
	timed("a delete by task", jobs, func() (int, error) { return control.DeleteWhere(ctx, ofTask, scheduler.DeleteOptions{}) })
	timed("a list", 0, func() (int, error) {
		specs, _, err := control.List(ctx, scheduler.ListQuery{})
		return len(specs), err
	})
}
