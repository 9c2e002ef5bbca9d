package kubeevents_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/app/internal/kubeevents"
	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/logtest"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/memory"
	"github.com/leadcron/leadcron/scheduler"
)

type fixture struct {
	*kubeevents.Reporter
	log  *logtest.Log
	stop func()

	mu    sync.Mutex
	tries []string
}

// start runs a Reporter whose server gives the answer.
func start(t *testing.T, answer func(context.Context) error) *fixture {
	f := &fixture{log: logtest.New(t)}
	f.Reporter = kubeevents.New(func(ctx context.Context, e backend.Event) error {
		f.mu.Lock()
		f.tries = append(f.tries, fmt.Sprint(e.Reason, " ", e.Warning, " ", e.Message))
		f.mu.Unlock()
		return answer(ctx)
	}, "a", f.log.Logger)
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { f.Run(ctx) })
	f.stop = func() { cancel(); wg.Wait() }
	t.Cleanup(f.stop)
	return f
}

func accept(context.Context) error { return nil }

func (f *fixture) fail(job string) {
	f.Observe(scheduler.Result{Job: job, ID: job + "@1", Identity: "a", Outcome: scheduler.Failed, Error: "disk full"})
}

func (f *fixture) sent() []string {
	time.Sleep(time.Second)
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.tries)
}

// lead runs an election until the returned function is called.
func (f *fixture) lead(t *testing.T) (stepDown func()) {
	events := bus.New(f.log.Logger)
	events.Subscribe(f.Handlers()...)
	elector, err := leader.NewElector(memory.New("billing"), events, leader.Config{Identity: "a", Log: f.log.Logger})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- elector.Run(ctx) }()
	time.Sleep(time.Second)
	return func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
}

func TestTermsAndBadRunsAreReportedUpToTheLastRevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, accept)
		stepDown := f.lead(t)
		for _, outcome := range []scheduler.Outcome{scheduler.Succeeded, scheduler.Skipped, scheduler.Cancelled, scheduler.TimedOut, scheduler.Interrupted} {
			f.Observe(scheduler.Result{Job: string(outcome), ID: "x@1", Identity: "b", Outcome: outcome, Error: "exit status 1: its output"})
		}
		stepDown()
		f.stop()
		want := []string{
			"LeadershipGranted false a leads role billing in term 1",
			"RunFailed true run x@1 timed-out on b: leadcron history timed-out says why",
			"RunInterrupted true run x@1 interrupted on b: leadcron history interrupted says why",
			"LeadershipRevoked false a no longer leads role billing, after term 1: the replica is shutting down",
		}
		if got := f.sent(); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAJobThatFailsOftenDoesNotHideAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, accept)
		for range 600 {
			f.fail("often")
			time.Sleep(time.Second)
		}
		f.fail("nightly")
		if got := f.sent(); len(got) != 3 || !strings.Contains(got[2], "nightly") {
			t.Errorf("got %q", got)
		}
	})
}

func TestAStormOfFailuresIsCutShortAndHidesNoGrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, accept)
		for i := range 1000 {
			f.fail(fmt.Sprint("job", i))
		}
		defer f.lead(t)()
		if got := f.sent(); len(got) != 21 || !strings.HasPrefix(got[20], "LeadershipGranted") {
			t.Errorf("got %q", got)
		}
	})
}

func TestARefusalIsLoggedOnceAndSeldomTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, func(context.Context) error { return backend.ErrNoEvents })
		for i := range 15 {
			f.fail(fmt.Sprint("job", i))
			time.Sleep(time.Minute)
		}
		if got := f.sent(); len(got) != 3 { // at once, after a minute, and ten minutes later
			t.Errorf("got %q", got)
		}
		f.log.Want(t, 1)
		f.log.Want(t, 1, "level=INFO", "Events are off")
	})
}

func TestAMomentOfRefusalsCostsNoLaterEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var restarting atomic.Bool
		f := start(t, func(context.Context) error {
			if restarting.Load() {
				return backend.ErrNoEvents
			}
			return nil
		})
		// The server restarts twice, an hour apart.
		for restart := range 2 {
			for i, refuses := range []bool{false, true, true, false} {
				restarting.Store(refuses)
				f.fail(fmt.Sprint("job", restart, i))
				time.Sleep(time.Second)
			}
			time.Sleep(time.Hour)
		}
		if got := f.sent(); len(got) != 8 {
			t.Errorf("of 8 Events, only these were tried: %q", got)
		}
	})
}

func TestAHungServerDelaysNoHandoverAndTheStopByASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		stepDown := f.lead(t)
		began := time.Now()
		if stepDown(); time.Since(began) != 0 {
			t.Errorf("the step-down took %v", time.Since(began))
		}
		if f.stop(); time.Since(began) != time.Second {
			t.Errorf("the stop took %v", time.Since(began))
		}
	})
}
