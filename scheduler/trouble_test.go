package scheduler_test

import (
	"context"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/memory"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// These tests are about users' code and wiring that could stop jobs.

func TestHungRunIsReportedAsStuckUntilItEnds(t *testing.T) {
	for name, c := range map[string]struct {
		change         func(*scheduler.Job)
		sound, stuck   string
		reasonInTheLog string
	}{
		"by default":          {func(*scheduler.Job) {}, "2m59s", "3m2s", "outlasted"},
		"behind a queue":      {func(j *scheduler.Job) { j.Overlap = scheduler.OverlapQueue }, "2m59s", "3m2s", "outlasted"},
		"after a set time":    {func(j *scheduler.Job) { j.StuckAfter = time.Hour }, "1h59s", "1h1m2s", "outlasted"},
		"past its timeout":    {func(j *scheduler.Job) { j.Timeout = 10 * time.Second }, "1m13s", "1m16s", "ignores its timeout"},
		"when it is replaced": {func(j *scheduler.Job) { j.Overlap = scheduler.OverlapReplace }, "2m3s", "2m7s", "ignores its cancellation"},
		"on every replica":    {func(j *scheduler.Job) { j.EveryReplica = true }, "2m59s", "3m2s", "outlasted"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				release, job := make(chan struct{}), w.job("* * * * *", 0)
				job.Func = func(context.Context, scheduler.Run) error { <-release; return nil }
				c.change(&job)
				a := w.start("a", job)
				wantStuck := func(at string, want bool) {
					w.Helper()
					w.until(at)
					if troubles := a.Troubles(); (len(troubles) == 1 && troubles[0].Stuck) != want || !job.EveryReplica && w.status().Stuck != want {
						w.Errorf("at %s the troubles are %v; want stuck to be %t there and in the status", at, troubles, want)
					}
				}
				wantStuck(c.sound, false)
				wantStuck(c.stuck, true)
				wantStuck("2h", true)
				w.log.Want(w, 1, "run is stuck", c.reasonInTheLog)
				close(release)
				wantStuck("2h2s", false)
			})
		})
	}
}

func TestHungRunOfARareJobIsStuckAfterTwoDays(t *testing.T) {
	inWorld(t, func(w *world) {
		var jobs []scheduler.Job
		for name, change := range map[string]func(*scheduler.Job){
			"once":         func(j *scheduler.Job) { j.Schedule = schedule.At(time.Now().Add(time.Minute)) },
			"monthly":      func(*scheduler.Job) {},
			"long-timeout": func(j *scheduler.Job) { j.Timeout = 100 * time.Hour },
			"long-limit":   func(j *scheduler.Job) { j.StuckAfter = 100 * time.Hour },
		} {
			job := w.job("1 0 1 * *", 60*time.Hour)
			job.Name = name
			change(&job)
			jobs = append(jobs, job)
		}
		a := w.start("a", jobs...)
		w.until("48h")
		if troubles := a.Troubles(); len(troubles) > 0 {
			w.Errorf("just before two days, the troubles are %v", troubles)
		}
		w.until("48h2m")
		if troubles := a.Troubles(); len(troubles) != 2 || troubles[0].Job != "monthly" || troubles[1].Job != "once" {
			w.Errorf("after two days, the troubles are %v", troubles)
		}
	})
}

type scheduleFunc func(time.Time) time.Time

func (f scheduleFunc) Next(t time.Time) time.Time { return f(t) }

func TestFailingCustomScheduleStopsOnlyItsJobLoudlyAndRecovers(t *testing.T) {
	for cause, fail := range map[string]func(mended <-chan struct{}) time.Time{
		"panicked: boom":   func(<-chan struct{}) time.Time { panic("boom") },
		"the year 10000":   func(<-chan struct{}) time.Time { return time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC) },
		"is not after":     func(<-chan struct{}) time.Time { return time.Unix(0, 0) },
		"Goexit":           func(<-chan struct{}) time.Time { runtime.Goexit(); return time.Time{} },
		"has not answered": func(mended <-chan struct{}) time.Time { <-mended; return time.Time{} },
	} {
		t.Run(cause, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var broken atomic.Bool
				mended, job, other := make(chan struct{}), w.job("-", 0), w.job("* * * * * *", 0)
				other.Name, other.CatchUp, other.Func = "other", scheduler.CatchUpNone, func(context.Context, scheduler.Run) error { return nil }
				job.Schedule = schedule.Custom("v1", scheduleFunc(func(t time.Time) time.Time {
					if broken.Load() {
						return fail(mended)
					}
					return cron.Every(time.Minute).Next(t)
				}))
				w.start("a", job, other)
				broken.Store(true)
				w.until("1m30s")
				if got := w.status().ScheduleError; !strings.Contains(got, cause) {
					w.Errorf("the status has the error %q", got)
				}
				w.log.Want(w, 1, "level=ERROR", "schedule has failed", cause)

				broken.Store(false)
				close(mended)
				w.until("2m30s")
				if status := w.status(); status.ScheduleError != "" || status.Counts[scheduler.Succeeded] != 2 {
					w.Errorf("the status is %+v", status)
				}
				w.log.Want(w, 0, "tick skipped")
			})
		})
	}
}

func TestEachRunHasAContextOfItsOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		var last context.Context
		job := w.job("* * * * *", 0)
		job.Func = func(ctx context.Context, _ scheduler.Run) error { last = ctx; return nil }
		a := w.start("a", job)
		w.until("1m")
		if last.Err() == nil || last.Value(schedulerKey{}) != "a" || leader.FromContext(last) != a.candidate.Context() {
			w.Errorf("after the run its context has the error %v, the value %v and term %d", last.Err(), last.Value(schedulerKey{}), leader.FromContext(last).Term())
		}
	})
}

func TestReloadToReplaceCancelsARunThatIsGoing(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", day)
		a := w.start("a", job)
		w.until("1m30s")
		job.Overlap = scheduler.OverlapReplace
		w.must(a.Set(job))
		w.until("2m1s")
		w.want("1m0s on a", "2m0s on a")
		w.wantCounts(counts{"cancelled": 1})
	})
}

// stalledLog takes no line until it is closed.
type stalledLog chan struct{}

func (l stalledLog) Enabled(context.Context, slog.Level) bool { return true }
func (l stalledLog) WithAttrs([]slog.Attr) slog.Handler       { return l }
func (l stalledLog) WithGroup(string) slog.Handler            { return l }

func (l stalledLog) Handle(context.Context, slog.Record) error {
	<-l
	return nil
}

func TestStalledLogOrOnResultStopsNoJobYieldOrShutdown(t *testing.T) {
	inWorld(t, func(w *world) {
		pipe := make(stalledLog)
		defer close(pipe)
		job := w.job("* * * * *", 90*time.Second) // every other tick is skipped, which the loop itself reports
		w.replicaLog, w.onResult = slog.New(pipe), func(scheduler.Result) { <-pipe }
		a := w.start("a", job)
		w.replicaLog, w.onResult = nil, nil
		w.start("b", job)
		w.until("4m40s")
		_, err := w.Yield(w.Context())
		w.must(err)
		w.until("5m")
		w.want("1m0s on a", "3m0s on a", "5m0s on b")
		a.stop()
	})
}

func TestSecondSchedulerOnACandidateIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", w.job("* * * * *", 5*time.Second))
		b := w.start("b")
		w.until("1m1s")
		for name, candidate := range map[string]scheduler.LeaderCandidate{
			"leader": a.candidate, "follower": b.candidate, "wrapped": struct{ *leader.Candidate }{a.candidate},
		} {
			second, err := scheduler.New(scheduler.Config{Candidate: candidate, Backend: a.Backend(), Identity: "a", Log: w.log.Logger})
			w.must(err)
			if err := second.Run(w.Context()); err == nil || !strings.Contains(err.Error(), "another Scheduler") {
				w.Errorf("%s: got %v", name, err)
			}
		}
		w.until("2m10s")
		w.wantCounts(counts{"succeeded": 2})
	})
}

func TestSchedulerOnAnotherBackendThanItsCandidateIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		events := bus.New(w.log.Logger)
		elector, err := leader.NewElector(w.Backend(), events, leader.Config{Identity: "a", Log: w.log.Logger})
		w.must(err)
		s, err := scheduler.New(scheduler.Config{Candidate: leader.NewCandidate(events), Backend: memory.New("role"), Identity: "a", Log: w.log.Logger})
		w.must(err)
		go func() { _ = elector.Run(w.Context()) }()
		if err := s.Run(w.Context()); err == nil || !strings.Contains(err.Error(), "give it the Elector's backend") {
			w.Errorf("got %v", err)
		}
		w.must(elector.Shutdown(w.Context()))
	})
}

func TestCatchUpAppliesAfterACustomScheduleRecovers(t *testing.T) {
	for catchUp, want := range map[scheduler.CatchUp][]string{
		scheduler.CatchUpNone:   {"1m0s on a"},
		scheduler.CatchUpLatest: {"1m0s on a", "1h0m0s on a at 1h0m31s"},
	} {
		for _, overlap := range []scheduler.Overlap{scheduler.OverlapSkip, scheduler.OverlapAllow} {
			t.Run(string(catchUp)+" "+string(overlap), func(t *testing.T) {
				inWorld(t, func(w *world) {
					var broken atomic.Bool
					job := w.job("-", time.Second)
					job.CatchUp, job.Overlap = catchUp, overlap
					job.Schedule = schedule.Custom("v1", scheduleFunc(func(t time.Time) time.Time {
						if broken.Load() {
							panic("the calendar service is away")
						}
						return cron.Every(time.Minute).Next(t)
					}))
					w.start("a", job)
					broken.Store(true)
					w.until("1h30.5s")
					broken.Store(false)
					w.until("1h50s")
					if len(w.starts) != len(want) || w.starts[len(want)-1] != want[len(want)-1] {
						w.Errorf("%d starts, beginning %q; want %q", len(w.starts), w.starts[:min(2, len(w.starts))], want)
					}
				})
			})
		}
	}
}
