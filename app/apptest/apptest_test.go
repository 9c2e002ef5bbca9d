package apptest_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/app/apptest"
	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// job is an application whose job "j" takes a while, and heeds its context.
func job(schedule string, takes time.Duration, options ...func(*scheduler.Job)) fx.Option {
	return fx.Options(app.Module, app.JobFunc("j", schedule, func(ctx context.Context, _ scheduler.Run) error {
		select {
		case <-time.After(takes):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}, options...))
}

// want compares the texts of runs or events, less their date.
func want[T fmt.Stringer](t *testing.T, list []T, texts ...string) {
	t.Helper()
	var got []string
	for _, item := range list {
		got = append(got, strings.NewReplacer("2000-01-01T", "", "Z", "").Replace(item.String()))
	}
	if !slices.Equal(got, texts) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(texts, "\n"))
	}
}

func TestTickInAFailoverRunsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		apptest.SleepUntil(t, "01:59:00")
		fleet := apptest.Start(t, 2, job("0 2 * * *", time.Second))
		apptest.SleepUntil(t, "01:59:59")
		fleet.Leader().Kill()
		time.Sleep(time.Minute)
		// The last renewal was at 01:59:58, and the lease is 15 s.
		want(t, fleet.Runs("j"), "j@02:00:00 on replica-2 from 02:00:13 to 02:00:14")
		want(t, fleet.Events(), "replica-1 began term 1 at 01:59:00", "replica-2 began term 2 at 02:00:13")
	})
}

func TestKilledRunIsInterruptedAndRerun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, job("1 * * * *", 20*time.Second, func(j *scheduler.Job) { j.OnInterrupt = scheduler.OnInterruptRerun }))
		apptest.SleepUntil(t, "00:01:05")
		want(t, fleet.Runs("j"), "j@00:01:00 on replica-1 from 00:01:00")
		fleet.Leader().Kill()
		fleet.Add()
		time.Sleep(time.Minute)
		want(t, fleet.Runs("j"),
			"j@00:01:00 on replica-1 from 00:01:00 to 00:01:05: the replica was killed",
			"j@00:01:00 on replica-2 from 00:01:20 to 00:01:40")
	})
}

func TestKillStopsAllWorkAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var going, started atomic.Int32
		work := func(ctx context.Context) error {
			started.Add(1)
			going.Add(1)
			defer going.Add(-1)
			<-ctx.Done()
			return nil
		}
		run := func(ctx context.Context, _ scheduler.Run) error { return work(ctx) }
		fleet := apptest.Start(t, 1, app.Module, app.WorkFunc("work", work), app.JobFunc("led", "* * * * * *", run),
			app.JobFunc("everywhere", "* * * * * *", run, func(j *scheduler.Job) { j.EveryReplica = true }),
			fx.Invoke(func(b *bus.Bus) {
				b.Subscribe(bus.On(func(e leader.OnGranted) {
					held, release, _ := e.Context.Hold()
					defer release()
					_ = work(held)
				}))
			}))
		time.Sleep(1500 * time.Millisecond)
		before, r := going.Load(), fleet.Leader()
		r.Kill()
		if before != 4 || going.Load() != 0 || r.IsLeader() {
			t.Errorf("%d were going before the kill and %d after it; leads: %t", before, going.Load(), r.IsLeader())
		}
		if time.Sleep(time.Minute); started.Load() != 4 {
			t.Errorf("%d started in all, want 4", started.Load())
		}
	})
}

func TestCutOffLeaderStopsBeforeTheNextBegins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 2, job("1 * * * *", time.Hour))
		apptest.SleepUntil(t, "00:01:01")
		first := fleet.Leader()
		first.CutOff()
		time.Sleep(time.Minute)
		first.Reconnect()
		time.Sleep(time.Minute)
		fleet.Leader().Stop()
		want(t, fleet.Runs("j"), "j@00:01:00 on replica-1 from 00:01:00 to 00:01:10: context canceled")
		want(t, fleet.Events(),
			"replica-1 began term 1 at 00:00:00",
			"replica-1 ended term 1 at 00:01:10: leadership was lost: the lock was not renewed within renew-deadline",
			"replica-2 began term 2 at 00:01:15",
			"replica-2 ended term 2 at 00:03:01: the replica is shutting down",
			"replica-1 began term 3 at 00:03:01")
	})
}

func TestPlannedHandoverDrains(t *testing.T) {
	for reason, leave := range map[error]func(*apptest.Replica){leader.ErrYielded: (*apptest.Replica).Yield, leader.ErrShutdown: (*apptest.Replica).Stop} {
		synctest.Test(t, func(t *testing.T) {
			fleet := apptest.Start(t, 2, job("1 * * * *", 5*time.Second))
			apptest.SleepUntil(t, "00:01:01")
			leave(fleet.Leader())
			time.Sleep(time.Minute)
			want(t, fleet.Runs("j"), "j@00:01:00 on replica-1 from 00:01:00 to 00:01:05")
			want(t, fleet.Events(), "replica-1 began term 1 at 00:00:00",
				"replica-1 ended term 1 at 00:01:01: "+reason.Error(), "replica-2 began term 2 at 00:01:05")
		})
	}
}

func TestRolloutChangesTheSchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, job("1 * * * *", 0))
		next := fleet.Add(job("2 * * * *", 0))
		fleet.Replicas()[0].Stop()
		time.Sleep(3 * time.Minute)
		want(t, fleet.Runs("j"), "j@00:02:00 on "+next.Identity()+" from 00:02:00 to 00:02:00")
	})
}

func TestEachAttemptIsARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 2, app.Module, app.JobFunc("j", "-", func(_ context.Context, run scheduler.Run) error {
			if run.Attempt == 1 {
				panic("broken")
			}
			return errors.New("still broken")
		}, func(j *scheduler.Job) { j.Retries = 1 }))
		time.Sleep(time.Second)
		id, err := fleet.Control().Trigger(t.Context(), "j")
		if err != nil {
			t.Fatal(err)
		}
		if result, err := fleet.Control().Wait(t.Context(), id); err != nil || result.Outcome != scheduler.Failed {
			t.Errorf("got %+v, %v", result, err)
		}
		id = strings.NewReplacer("2000-01-01T", "", "Z", "").Replace(id)
		runs := fleet.Runs("j")
		if len(runs) != 2 {
			t.Fatalf("got %v", runs)
		}
		want(t, runs[:1], id+" on replica-1 from 00:00:01 to 00:00:01: panic: broken")
		// The retry's jitter is up to half of its wait.
		second := runs[1]
		if wait := second.Started.Sub(runs[0].Started); wait < time.Second || wait > 1500*time.Millisecond || !strings.HasSuffix(second.String(), ": still broken") {
			t.Errorf("the second attempt is %v", second)
		}
	})
}

func TestRunThatIgnoresItsContextOutlastsTheTest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 1, app.Module, app.JobFunc("j", "1 * * * *", func(context.Context, scheduler.Run) error {
			time.Sleep(time.Hour)
			return nil
		}))
		apptest.SleepUntil(t, "00:01:00")
		want(t, fleet.Runs("j"), "j@00:01:00 on replica-1 from 00:01:00")
	})
}

func TestProductionConfigAndOwnLoggerAreUsed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "leadcron.yaml")
	text := "leader: {backend: postgres, dsn: unused, role: billing, identity: fixed}\njobs: {j: {schedule: '1 * * * *'}}\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	synctest.Test(t, func(t *testing.T) {
		fleet := apptest.Start(t, 2, job("", 0), app.ConfigFile(path), fx.StopTimeout(time.Minute), fx.Supply(slog.New(slog.NewTextHandler(&log, nil))))
		time.Sleep(2 * time.Minute)
		want(t, fleet.Runs("j"), "j@00:01:00 on replica-1 from 00:01:00 to 00:01:00")
	})
	if line := `msg="leadership granted" role=billing identity=replica-1`; !strings.Contains(log.String(), line) {
		t.Errorf("the log lacks %s:\n%s", line, &log)
	}
}

func TestSleepUntil(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, step := range [][2]string{
			{"00:00:00", "2000-01-01T00:00:00Z"},
			{"23:00:00.5", "2000-01-01T23:00:00.5Z"},
			{"01:00:00", "2000-01-02T01:00:00Z"},
			{"2026-03-29T01:59:59+01:00", "2026-03-29T00:59:59Z"},
			{"02:00:00", "2026-03-29T02:00:00Z"},
		} {
			apptest.SleepUntil(t, step[0])
			if now := time.Now().UTC().Format(time.RFC3339Nano); now != step[1] {
				t.Errorf("slept until %s, and it is %s, not %s", step[0], now, step[1])
			}
		}
	})
}

// spy takes the place of a test that is meant to fail.
type spy struct {
	testing.TB
	failure string
}

func (s *spy) Errorf(format string, args ...any) { s.failure = fmt.Sprintf(format, args...) }

func (s *spy) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func wantFailure(t *testing.T, text string, test func(testing.TB)) {
	t.Helper()
	s, done := &spy{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(s)
	}()
	if <-done; !strings.Contains(s.failure, text) {
		t.Errorf("the failure is %q, want %q", s.failure, text)
	}
}

func TestMistakesFailTheTestAndSayWhy(t *testing.T) {
	good, broken := job("@daily", 0), func() error { return errors.New("no database") }
	hook := func(h fx.Hook) fx.Option { return fx.Invoke(func(lc fx.Lifecycle) { lc.Append(h) }) }
	wantFailure(t, "only inside synctest.Test", func(t testing.TB) { apptest.Start(t, 1, good) })
	wantFailure(t, "only inside synctest.Test", func(t testing.TB) { apptest.SleepUntil(t, "01:00:00") })
	for text, test := range map[string]func(testing.TB){
		"at least 1 replica":        func(t testing.TB) { apptest.Start(t, 0, good) },
		"lack app.Module":           func(t testing.TB) { apptest.Start(t, 1) },
		`job "j"`:                   func(t testing.TB) { apptest.Start(t, 1, job("61 * * * *", 0)) },
		"start: no database":        func(t testing.TB) { apptest.Start(t, 1, good, hook(fx.StartHook(broken))) },
		"stop cleanly: no database": func(t testing.TB) { apptest.Start(t, 1, good, hook(fx.StopHook(broken))).Leader().Stop() },
		`"k"; there are ["j"]`:      func(t testing.TB) { apptest.Start(t, 1, good).Runs("k") },
		"replica-2 cannot yield":    func(t testing.TB) { apptest.Start(t, 2, good).Replicas()[1].Yield() },
		"neither a time of day":     func(t testing.TB) { apptest.SleepUntil(t, "2am") },
		"has passed":                func(t testing.TB) { apptest.SleepUntil(t, "1999-12-31T00:00:00Z") },
		"no replica leads": func(t testing.TB) {
			fleet := apptest.Start(t, 2, good)
			fleet.Leader().Kill()
			fleet.Leader()
		},
		`its role is "other"`: func(t testing.TB) {
			apptest.Start(t, 1, good).Add(good, app.Configure(func(c *config.Config) { c.Leader.Role = "other" }))
		},
	} {
		synctest.Test(t, func(t *testing.T) { wantFailure(t, text, test) })
	}
}
