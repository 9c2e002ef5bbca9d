package app_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/internal/testkit/logtest"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

var hourly = schedule.FixedRate(time.Hour)

func TestFileOverridesOnlyWhatItGives(t *testing.T) {
	inGo := scheduler.Job{
		Name: "job", Schedule: schedule.MustParse("0 6 * * *"), Func: nothing, Disabled: true, Delivery: scheduler.AtMostOnce,
		CatchUp: scheduler.CatchUpNone, CatchUpWindow: time.Hour, Overlap: scheduler.OverlapAllow, OnInterrupt: scheduler.OnInterruptRerun, MaxReruns: 5,
		Timeout: time.Minute, Retries: 3, RetryBackoff: time.Minute, RetryBackoffMax: time.Hour, Jitter: time.Minute, StuckAfter: time.Hour,
	}
	for text, want := range map[string]struct {
		schedule string
		job      scheduler.Job
	}{
		"time-zone: Asia/Tokyo": {"TZ=Asia/Tokyo 0 6 * * *", inGo},
		`
jobs:
  job: {schedule: 0 7 * * *, time-zone: Europe/Berlin, enabled: true, leader-only: false, catch-up: all, catch-up-window: 2d,
        overlap: queue, on-interrupt: skip, max-reruns: 0, timeout: 0s, retries: 0, retry-backoff: 5s, retry-backoff-max: 3d, jitter: 0s, stuck-after: 2h}`: {"TZ=Europe/Berlin 0 7 * * *", scheduler.Job{
			Name: "job", EveryReplica: true, Delivery: scheduler.AtMostOnce, RetryBackoffMax: 72 * time.Hour, CatchUp: scheduler.CatchUpAll, CatchUpWindow: 48 * time.Hour,
			Overlap: scheduler.OverlapQueue, OnInterrupt: scheduler.OnInterruptSkip, MaxReruns: -1, RetryBackoff: 5 * time.Second, StuckAfter: 2 * time.Hour,
		}},
	} {
		var s *scheduler.Scheduler
		fxtest.New(t, base(logtest.New(t)), inMemory(), configFile(t, text), app.Job(func() scheduler.Job { return inGo }), fx.Populate(&s))
		got := s.Jobs()[0]
		if got.Schedule.String() != schedule.MustParse(want.schedule).String() {
			t.Errorf("the schedule is %s, want %s", got.Schedule, want.schedule)
		}
		got.Func, got.Schedule, want.job.Func = nil, want.job.Schedule, nil
		if !reflect.DeepEqual(got, want.job) {
			t.Errorf("got %+v, want %+v", got, want.job)
		}
	}
}

func TestKeysBesideADeliveryOverrideItsPreset(t *testing.T) {
	var s *scheduler.Scheduler
	fxtest.New(t, base(logtest.New(t)), inMemory(), fx.Populate(&s), configFile(t, `
on-stuck: page
tasks:
  charge: {command: x, delivery: at-least-once, overlap: allow, max-concurrent: 20}
  page: {command: x, on-stuck: none}`))
	type policies struct {
		catchUp       scheduler.CatchUp
		overlap       scheduler.Overlap
		onInterrupt   scheduler.OnInterrupt
		maxConcurrent int
		onStuck       string
	}
	want := []policies{{"all", "allow", "rerun", 20, "page"}, {"latest", "skip", "retry", 1000, ""}}
	for i, task := range s.Tasks() {
		if got := (policies{task.CatchUp, task.Overlap, task.OnInterrupt, task.MaxConcurrent, task.OnStuck}); got != want[i] {
			t.Errorf("%s has %+v, want %+v", task.Name, got, want[i])
		}
	}
}

func TestFilesWayToRetryReplacesTheOtherWayInGo(t *testing.T) {
	backoff := func(j *scheduler.Job) { j.Retries, j.RetryBackoff = 5, time.Minute }
	delays := func(j *scheduler.Job) { j.RetryDelays = []time.Duration{time.Hour, time.Hour} }
	for _, c := range []struct {
		inGo        func(*scheduler.Job)
		entry, want string
	}{
		{backoff, "retry-delays: [1h, 3d]", "0 0s [1h0m0s 72h0m0s]"},
		{backoff, "retry-delays: []", "0 1s []"},
		{delays, "retries: 1", "1 1s []"},
		{delays, "retry-backoff: 3s", "2 3s []"},
		{delays, "timeout: 1h", "0 0s [1h0m0s 1h0m0s]"},
	} {
		var s *scheduler.Scheduler
		fxtest.New(t, base(logtest.New(t)), inMemory(), fx.Populate(&s), app.JobFunc("job", "-", nothing, c.inGo), configFile(t, "jobs: {job: {"+c.entry+"}}"))
		job := s.Jobs()[0]
		if got := fmt.Sprint(job.Retries, job.RetryBackoff, job.RetryDelays); got != c.want {
			t.Errorf("%s gives the retries, backoff and delays %s, want %s", c.entry, got, c.want)
		}
	}
}

func TestFileOverridesOnlyTheBoundsAndCalendarsThatItGives(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2030, 1, n, 0, 0, 0, 0, time.UTC) }
	third, err := schedule.ParseDates("2030-01-03")
	if err != nil {
		t.Fatal(err)
	}
	inGo := scheduler.Job{
		Name: "job", Schedule: schedule.MustParse("@daily"), Func: nothing,
		NotBefore: day(2), NotAfter: day(5), Except: []*schedule.Calendar{third},
	}
	for entry, want := range map[string][]int{
		"{retries: 1}":             {2, 4, 5},
		"{not-before: 2030-01-01}": {1, 2, 4, 5},
		"{not-after: 2030-01-06}":  {2, 4, 5, 6},
		"{except: fourth}":         {2, 3, 5},
		"{except: []}":             {2, 3, 4, 5},
	} {
		var s *scheduler.Scheduler
		file := configFile(t, "calendars: {fourth: {dates: 2030-01-04}}\njobs: {job: "+entry+"}")
		fxtest.New(t, base(logtest.New(t)), inMemory(), file, app.Job(func() scheduler.Job { return inGo }), fx.Populate(&s))
		job := s.Jobs()[0]
		filter := schedule.Filter{NotBefore: job.NotBefore, NotAfter: job.NotAfter, Except: job.Except}
		var allowed []int
		for n := 1; n <= 7; n++ {
			if excluded, _ := filter.Excludes(job.Schedule, day(n)); !excluded {
				allowed = append(allowed, n)
			}
		}
		if !reflect.DeepEqual(allowed, want) {
			t.Errorf("with %s the job runs on the days %v, want %v", entry, allowed, want)
		}
	}
}

func TestCommandsCountTowardTheProcessLimitAndAFewRequestsDoNot(t *testing.T) {
	var s *scheduler.Scheduler
	fxtest.New(t, base(logtest.New(t)), inMemory(), fx.Populate(&s), app.JobFunc("go", "-", nothing), configFile(t, `
jobs:
  command: {schedule: "-", command: ls}
  request: {schedule: "-", http: {url: "http://localhost/"}}`))
	for _, job := range s.Jobs() {
		if job.StartsProcess != (job.Name == "command") {
			t.Errorf("StartsProcess is %t for %s", job.StartsProcess, job.Name)
		}
	}
}
