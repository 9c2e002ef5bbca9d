package app_test

import (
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
		Name: "job", Schedule: schedule.MustParse("0 6 * * *"), Func: nothing, Disabled: true,
		CatchUp: scheduler.CatchUpNone, CatchUpWindow: time.Hour, Overlap: scheduler.OverlapAllow, OnInterrupt: scheduler.OnInterruptRerun, MaxReruns: 5,
		Timeout: time.Minute, Retries: 3, RetryBackoff: time.Minute, Jitter: time.Minute, StuckAfter: time.Hour,
	}
	for text, want := range map[string]struct {
		schedule string
		job      scheduler.Job
	}{
		"time-zone: Asia/Tokyo": {"TZ=Asia/Tokyo 0 6 * * *", inGo},
		`
jobs:
  job: {schedule: 0 7 * * *, time-zone: Europe/Berlin, enabled: true, leader-only: false, catch-up: all, catch-up-window: 2d,
        overlap: queue, on-interrupt: skip, max-reruns: 0, timeout: 0s, retries: 0, retry-backoff: 5s, jitter: 0s, stuck-after: 2h}`: {"TZ=Europe/Berlin 0 7 * * *", scheduler.Job{
			Name: "job", EveryReplica: true, CatchUp: scheduler.CatchUpAll, CatchUpWindow: 48 * time.Hour,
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
