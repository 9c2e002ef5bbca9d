package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/leader/memory"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func (w *world) dates(entries ...string) *schedule.Calendar {
	w.Helper()
	c, err := schedule.ParseDates(entries...)
	w.must(err)
	return c
}

func (w *world) dailyExcept(dates ...string) scheduler.Job {
	job := w.job("0 6 * * *", 0)
	job.Except, job.CatchUpWindow = []*schedule.Calendar{w.dates(dates...)}, 7*day
	return job
}

func TestExcludedTickIsCountedAndIsNeverNextOrOverdue(t *testing.T) {
	withEachBase(t, func(w *world) {
		a := w.start("a", w.dailyExcept("2000-01-02..2000-01-03"))
		w.until("31h")
		w.wantCounts(counts{"succeeded": 1, "calendar": 1})
		w.log.Want(w, 1, "tick skipped", "INFO", "reason=calendar")
		a.stop()
		w.until("60h")
		if s := w.status(); s.Overdue || s.Excluded || s.Next == nil || s.Next.Sub(w.began) != 78*time.Hour {
			w.Errorf("with no leader over an excluded tick, the status is %+v", s)
		}
		w.until("79h")
		if !w.status().Overdue {
			w.Error("the allowed tick is not overdue")
		}
	})
}

func TestEditOfACalendarDuringAnOutageDropsNoTickThatWasDue(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.dailyExcept("2000-06-01")).stop()
		w.until("31h")
		w.start("b", w.dailyExcept("2000-01-02"))
		w.until("55h")
		w.want("6h0m0s on b at 31h0m0s", "54h0m0s on b")
		w.wantCounts(counts{"succeeded": 2, "calendar": 1})
	})
}

func TestEditsApplyToARunningLeaderAndKeepARatesPhase(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@every 7m", 0)
		a := w.start("a", job)
		w.until("8m")
		job.NotBefore = w.began.Add(time.Hour)
		w.must(a.Set(job))
		w.until("10m")
		job.NotBefore, job.NotAfter = time.Time{}, w.began.Add(15*time.Minute)
		w.must(a.Set(job))
		w.until("30m")
		if s := w.status(); !s.Excluded || s.Next != nil || s.Overdue {
			w.Errorf("the status of a job that has ended is %+v", s)
		}
		job.NotAfter = time.Time{}
		w.must(a.Set(job))
		w.until("36m")
		w.want("7m0s on a", "14m0s on a", "35m0s on a")
		w.wantCounts(counts{"succeeded": 3, "calendar": 2})
	})
}

func TestSharedTickOfTwoSchedulesRunsOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.job("*/2 * * * *; */3 * * * *", 0))
		w.until("7m")
		w.want("2m0s on a", "3m0s on a", "4m0s on a", "6m0s on a")
		w.wantCounts(counts{"succeeded": 4})
	})
}

func TestFixedDelayGoesOnAfterExcludedTime(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@fixed-delay 10m", time.Minute)
		job.Except = []*schedule.Calendar{w.dates("2000-01-01T00:05..2000-01-01T00:25")}
		w.start("a", job)
		w.until("40m")
		w.want("0s on a", "31m0s on a")
		w.wantCounts(counts{"succeeded": 2, "calendar": 2})
	})
}

type askedSchedule struct {
	schedule.Schedule
	asked *atomic.Int64
}

func (s askedSchedule) Next(t time.Time) time.Time {
	s.asked.Add(1)
	return s.Schedule.Next(t)
}

func TestCalendarWithoutEndCostsTheLeaderAFewStepsForEachTick(t *testing.T) {
	inWorld(t, func(w *world) {
		always, err := schedule.ParseICalendar([]byte("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:19990101\nRRULE:FREQ=DAILY\nEND:VEVENT\nEND:VCALENDAR"))
		w.must(err)
		var asked atomic.Int64
		job := w.job("* * * * * *", 0)
		job.Schedule, job.Except = schedule.Custom("counted", askedSchedule{job.Schedule, &asked}), []*schedule.Calendar{always}
		w.start("a", job)
		w.until("100500ms")
		w.want()
		if s := w.status(); !s.Excluded || s.Skips["calendar"] < 99 || asked.Load() > 400 {
			w.Errorf("after 100 ticks the schedule was asked %d times, and the status is %+v", asked.Load(), s)
		}
	})
}

// startWithinNightlyWindow starts a job whose ticks all fall between 00:00 and 01:00, which a calendar
// excludes every day up to lastDay. Each day is then a step of the search for a tick that will run.
func (w *world) startWithinNightlyWindow(expression string, lastDay time.Time) (asked *atomic.Int64) {
	nightly, err := schedule.ParseICalendar([]byte("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20000101T000000\nDURATION:PT1H\n" +
		"RRULE:FREQ=DAILY;UNTIL=" + lastDay.Format("20060102") + "\nEND:VEVENT\nEND:VCALENDAR"))
	w.must(err)
	asked = new(atomic.Int64)
	job := w.job(expression, 0)
	job.Schedule, job.Except = schedule.Custom("counted", askedSchedule{job.Schedule, asked}), []*schedule.Calendar{nightly}
	w.start("a", job)
	return asked
}

func TestSearchThroughARepeatingCalendarIsNotRepeatedForEachTick(t *testing.T) {
	withEachBase(t, func(w *world) {
		asked := w.startWithinNightlyWindow("* * 0 * * *", w.began.AddDate(10, 0, 0))
		w.until("100500ms")
		w.want()
		if s := w.status(); !s.Excluded || s.Skips["calendar"] < 99 || asked.Load() > 1500 {
			w.Errorf("after 100 ticks the schedule was asked %d times, and the status is %+v", asked.Load(), s)
		}
	})
}

func TestSearchThatGaveUpGoesFurtherAsDaysPass(t *testing.T) {
	inWorld(t, func(w *world) {
		w.startWithinNightlyWindow("30 0 * * *", w.began.AddDate(0, 0, 1001))
		w.until("1h")
		if s := w.status(); !s.Excluded {
			w.Errorf("on the first day the status is %+v", s)
		}
		w.until("97h")
		if s, want := w.status(), w.began.Add(1002*day+30*time.Minute); s.Next == nil || !s.Next.Equal(want) {
			w.Errorf("the status is %+v, want the next tick at %v", s, want)
		}
	})
}

func TestYearOfExcludedTicksIsOneResult(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * * *", 0)
		job.Except = []*schedule.Calendar{w.dates("1970-01-01..9999-12-31")}
		w.start("a", job).stop()
		w.until("8760h")
		var results atomic.Int64
		w.onResult = func(scheduler.Result) { results.Add(1) }
		w.start("b", job).stop()
		w.wantCounts(counts{"calendar": 365 * 86400})
		if results.Load() != 1 {
			w.Errorf("there are %d results", results.Load())
		}
	})
}

func TestJobOutsideItsBoundsWritesNoMoreThanAnIdleOne(t *testing.T) {
	requests := func(expression string, notAfter time.Time) (n int64) {
		inWorld(t, func(w *world) {
			var count atomic.Int64
			w.onRequest = func(faulty.Request) { count.Add(1) }
			job := w.job(expression, 0)
			job.NotAfter = notAfter
			w.start("a", job)
			w.until("5m1s")
			n = count.Load()
		})
		return n
	}
	if ended, idle := requests("* * * * * *", time.Unix(0, 0)), requests("-", time.Time{}); ended > idle+10 {
		t.Errorf("a job that has ended causes %d requests, and an idle one %d", ended, idle)
	}
}

// startWithTask starts a replica that has the task "task", in Tokyo's zone.
func (w *world) startWithTask(identity string) *replica {
	r := w.start(identity)
	tokyo, err := schedule.LoadZone("Asia/Tokyo")
	w.must(err)
	w.must(r.SetTasks(scheduler.Task{Name: "task", Func: w.job("-", 0).Func, TimeZone: tokyo}))
	return r
}

func TestStoredJobFollowsItsBoundsAndItsNamedCalendar(t *testing.T) {
	withEachBase(t, func(w *world) {
		a := w.startWithTask("a")
		w.must(a.SetCalendar("closed", w.dates("2000-01-01T11:00..2000-01-01T12:00"))) // 2h to 3h
		w.until("1m")
		spec := scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse("@hourly"), Except: []string{"closde"}}
		if err := w.Put(w.Context(), spec); !errors.Is(err, scheduler.ErrBadSpec) || !strings.Contains(err.Error(), `no calendar "closde"`) {
			w.Errorf("a mistyped calendar gives %v", err)
		}
		spec.Except, spec.NotAfter = []string{"closed"}, w.began.Add(7*time.Hour)
		w.must(w.Put(w.Context(), spec))
		w.until("2h30m")
		w.must(a.SetCalendar("closed", w.dates("2000-01-01T13:00")))

		w.until("4h30m")
		w.must(a.SetCalendar("closed", nil))
		w.until("6h30m")
		if s := w.status(); !strings.Contains(s.ScheduleError, `no calendar "closed"`) {
			w.Errorf("without its calendar the status is %+v", s)
		}
		w.must(a.SetCalendar("closed", w.dates()))
		w.until("9h")
		w.want("1h0m0s on a", "3h0m0s on a", "6h0m0s on a at 6h30m0s", "7h0m0s on a")
		w.wantCounts(counts{"succeeded": 4, "calendar": 2, "missed": 1})
		if s := w.status(); s.ScheduleError != "" || !s.Excluded {
			w.Errorf("at the end the status is %+v", s)
		}
	})
}

func TestPutOfOtherBoundsAndCalendarsDuringAnOutageDropsNoOtherTick(t *testing.T) {
	withEachBase(t, func(w *world) {
		start := func(identity string) *replica {
			r := w.start(identity)
			w.must(r.SetCalendar("closed", w.dates("2000-01-01T02:00")))
			w.must(r.SetTasks(scheduler.Task{Name: "task", Func: w.job("-", 0).Func, CatchUp: scheduler.CatchUpAll}))
			return r
		}
		a := start("a")
		w.until("1m")
		spec := scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse("@hourly"), NotAfter: w.began.Add(day)}
		w.must(w.Put(w.Context(), spec))
		w.until("2m")
		a.stop()
		w.until("3h30m")
		spec.Except, spec.NotAfter = []string{"closed"}, w.began.Add(4*time.Hour)
		w.must(w.Put(w.Context(), spec))
		w.until("3h40m")
		start("b")
		w.until("6h")
		w.want("1h0m0s on b at 3h40m0s", "2h0m0s on b at 3h40m0s", "3h0m0s on b at 3h40m0s", "4h0m0s on b")
		w.wantCounts(counts{"succeeded": 4})
	})
}

func TestStoredJobKeepsTheZonesOfItsSchedulesAndCalendars(t *testing.T) {
	for expression, want := range map[string][]string{
		"TZ=UTC @every 7h":             {"21h1m0s on a"},
		"@every 7h":                    {"7h1m0s on a"},
		"TZ=UTC 0 1 * * *; 0 11 * * *": {"1h0m0s on a", "2h0m0s on a"},
		"@at 2000-01-01T01:00Z; @at 2000-01-01T02:00Z": {"1h0m0s on a", "2h0m0s on a"},
	} {
		inWorld(t, func(w *world) {
			a := w.startWithTask("a")
			w.must(a.SetCalendar("closed", w.dates("2000-01-01T07:00..2000-01-01T08:00", "2000-01-01T14:01", "2000-01-01T23:00..2000-01-02T07:00")))
			w.until("1m")
			w.must(w.Put(w.Context(), scheduler.Spec{Name: "job", Task: "task", Schedule: schedule.MustParse(expression), Except: []string{"closed"}}))
			w.until("22h")
			w.want(want...)
		})
	}
}

func TestJobWithoutTicksOfItsOwnTakesNoFilter(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.dailyExcept("2000-01-02")
		a := w.start("a", job)
		backwards := job
		backwards.NotBefore, backwards.NotAfter = w.began.Add(day), w.began
		for want, err := range map[string]error{
			"a task takes none":    a.SetTasks(scheduler.Task{Name: "task", Func: job.Func, Except: job.Except}),
			"no ticks of its own":  a.Set(scheduler.Job{Name: "next", After: "job", Func: job.Func, Except: job.Except}),
			"is before not-before": a.Set(backwards),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				w.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func ExampleScheduler_SetCalendar() {
	s, _ := scheduler.New(scheduler.Config{Identity: "a"})
	holidays, _ := schedule.ParseDates("2030-12-25", "2030-12-28..2031-01-03")

	// A stored job can now have Except: []string{"holidays"} in its Spec.
	fmt.Println(s.SetCalendar("holidays", holidays), s.HasCalendar("holidays"))

	// A Job takes the calendar itself.
	fmt.Println(s.Set(scheduler.Job{
		Name: "sweep", Schedule: schedule.MustParse("@daily"), Except: []*schedule.Calendar{holidays}, EveryReplica: true,
		Func: func(context.Context, scheduler.Run) error { return nil },
	}))
	// Output:
	// <nil> true
	// <nil>
}

func ExampleControl_WithCalendars() {
	// No replica has led yet, so the caller says which tasks and calendars they will have.
	control := scheduler.NewControl(memory.New("billing")).
		WithTasks(func(task string) bool { return task == "report" }).
		WithCalendars(func(calendar string) bool { return calendar == "holidays" })

	spec := scheduler.Spec{Name: "report-42", Task: "report", Schedule: schedule.MustParse("@daily"), Except: []string{"holidays"}}
	fmt.Println(control.Put(context.Background(), spec))
	// Output: <nil>
}
