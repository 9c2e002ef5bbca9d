package scheduler_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// export returns a job of that name that runs each minute, and fails in the given ones.
func (w *world) export(minutes ...int) scheduler.Job {
	return scheduler.Job{Name: "export", Schedule: schedule.MustParse("* * * * *"), Func: func(_ context.Context, run scheduler.Run) error {
		if slices.Contains(minutes, int(run.Tick.Sub(w.began).Minutes())) {
			return errors.New("disk full")
		}
		return nil
	}}
}

func (w *world) jobAfterExport(takes time.Duration) scheduler.Job {
	job := w.job("-", takes)
	job.Schedule, job.After = schedule.Schedule{}, "export"
	return job
}

func TestJobFollowsEachSuccessWithItsTick(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.start("a", w.export(2), w.jobAfterExport(0))
		w.until("3m30s")
		w.must(w.Pause(w.Context(), "job"))
		w.until("4m30s")
		w.must(w.Resume(w.Context(), "job"))
		_, err := w.Trigger(w.Context(), "export")
		w.must(err)
		w.until("5m30s")
		w.wantCounts(counts{"succeeded": 4})
		if len(w.runs) != 5 || !w.runs[3].Triggered {
			t.Fatalf("the runs were %+v", w.runs)
		}
		w.want("1m0s on a", "3m0s on a", w.starts[2], w.starts[3], "5m0s on a")
		if held := w.runs[2]; !held.Tick.Equal(w.at("4m")) || !strings.HasPrefix(w.starts[2], "4m0s on a at 4m30") {
			t.Errorf("the follow-up that the pause has held started as %q", w.starts[2])
		}
	})
}

func TestFollowUpsWaitForEachOtherThroughAFailover(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.SmallLedger = 1
		a := w.start("a", w.export(4, 5), w.jobAfterExport(time.Hour))
		w.start("b", w.export(4, 5), w.jobAfterExport(10*time.Second))
		w.until("3m30s")
		if status := w.status(); status.Waiting != 2 || status.After != "export" {
			t.Errorf("the status is %+v", status)
		}
		a.crash()
		w.until("5m")
		if len(w.starts) != 3 || !slices.Equal(w.starts[1:], []string{"2m0s on b at 3m30s", "3m0s on b at 3m40s"}) {
			t.Errorf("it started as %q", w.starts)
		}
	})
}

// message is a notification's payload.
type message struct {
	Event, Role, Job, ID, Outcome, Error, Text string
	Tick                                       time.Time
	Count                                      int
	Task                                       string
	Recoveries                                 int
	Examples                                   [3]struct{ Job, ID, Error string }
}

// inbox collects what the task "tell" is told.
type inbox struct {
	*world
	messages []message
	// lines has each as "time event count".
	lines []string
}

func (w *world) newInbox(reply error) *inbox {
	in := &inbox{world: w}
	w.tasks = append(w.tasks, scheduler.Task{Name: "tell", Func: func(_ context.Context, run scheduler.Run) error {
		var m message
		if err := json.Unmarshal([]byte(run.Payload), &m); err != nil {
			w.Error(err)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		in.messages = append(in.messages, m)
		in.lines = append(in.lines, fmt.Sprint(time.Since(w.began), " ", m.Event, " ", m.Count))
		return reply
	}})
	return in
}

func (in *inbox) want(lines ...string) {
	in.Helper()
	synctest.Wait()
	if !slices.Equal(in.lines, lines) {
		in.Fatalf("told %q, want %q", in.lines, lines)
	}
}

func TestTasksAreToldOfFailureRecoveryAndSuccess(t *testing.T) {
	withEachBase(t, func(w *world) {
		inbox, job, pinged := w.newInbox(nil), w.export(2, 3), w.task()
		w.tasks = append(w.tasks, pinged)
		job.OnFailure, job.OnRecovery, job.OnSuccess = "tell", "tell", "task"
		w.start("a", job)
		w.until("5m30s")
		inbox.want("2m0s failure 1", "3m0s failure 1", "4m0s recovery 2")
		w.want("1m0s on a", "4m0s on a", "5m0s on a")
		want := message{
			Event: "failure", Role: "role", Job: "export", Tick: w.began.Add(2 * time.Minute).UTC(), ID: "export@2000-01-01T00:02:00Z", Outcome: "failed",
			Error: "disk full", Count: 1, Text: "role: job export failed for 2000-01-01T00:02:00Z: disk full",
		}
		if inbox.messages[0] != want {
			t.Errorf("the payload is %+v, want %+v", inbox.messages[0], want)
		}
		w.wantStored()
	})
}

func TestRunThatGoesOnToSucceedNotifiesNobody(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox := w.newInbox(nil)
		job := w.resumable(func(ctx context.Context) error {
			switch len(w.runs) {
			case 1:
				return errors.New("the first attempt fails")
			case 2:
				return untilCancelled(ctx)
			}
			return nil
		})
		job.Retries, job.OnFailure, job.OnRecovery = 1, "tell", "tell"
		a := w.start("a", job)
		w.start("b", job)
		w.until("2m")
		a.crash()
		w.until("10m")
		w.wantCounts(counts{"succeeded": 1})
		inbox.want()
	})
}

func TestRunThatACrashEndsGivesOneNotification(t *testing.T) {
	withEachBase(t, func(w *world) {
		inbox, job := w.newInbox(nil), w.job("1 0 * * *", time.Hour)
		job.OnFailure = "tell"
		a, b := w.start("a", job), w.start("b", job)
		w.until("2m")
		a.crash()
		w.start("c", job)
		w.until("3m")
		b.crash()
		w.until("2h")
		inbox.want("2m0s failure 1")
		if m := inbox.messages[0]; m.Outcome != "interrupted" || m.ID != w.runs[0].ID {
			t.Errorf("the payload is %+v", m)
		}
	})
}

func TestJobThatKeepsFailingIsToldOfLessAndLess(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox := w.newInbox(nil)
		w.start("a", scheduler.Job{
			Name: "job", Schedule: schedule.MustParse("2/5 * * * * *"), OnFailure: "tell",
			Func: func(context.Context, scheduler.Run) error { return errors.New("down") },
		})
		w.until("2h12m")
		var times []string
		told := 0
		for i, line := range inbox.lines {
			times, told = append(times, strings.Fields(line)[0]), told+inbox.messages[i].Count
		}
		if want := []string{"2s", "12s", "1m12s", "11m12s", "1h11m12s", "2h11m12s"}; !slices.Equal(times, want) {
			t.Errorf("told at %q, want %q", times, want)
		}
		// The failure at the very time of the last notification may be in it, or in the next.
		if failures := int((2*time.Hour+11*time.Minute+10*time.Second)/(5*time.Second)) + 1; told != failures && told != failures-1 {
			t.Errorf("told of %d of %d failures", told, failures)
		}
	})
}

func TestFailingNotificationNotifiesNobodyAndShowsInTheStatus(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox, job := w.newInbox(errors.New("the chat is down")), w.export(1)
		job.OnFailure, w.tasks[0].OnFailure, w.tasks[0].Retries = "tell", "tell", 1
		w.start("a", job)
		w.until("3h")
		if len(inbox.messages) != 2 || inbox.messages[1] != inbox.messages[0] {
			t.Errorf("told %q, want two attempts at one notification", inbox.lines)
		}
		if status := w.statusOf("on-failure.export"); status.Last.Error != "the chat is down" {
			t.Errorf("the status is %+v", status)
		}
	})
}

func TestErrorStaysTextInANotification(t *testing.T) {
	inWorld(t, func(w *world) {
		inbox, job := w.newInbox(nil), w.export()
		job.OnFailure = "tell"
		job.Func = func(context.Context, scheduler.Run) error {
			return errors.New("\"}, <!channel> @everyone \xff" + strings.Repeat("\x01", 5000))
		}
		w.start("a", job)
		w.until("1m30s")
		inbox.want("1m0s failure 1")
		if m := inbox.messages[0]; !strings.HasPrefix(m.Error, `"}, <!channel>`) || strings.Contains(m.Text, "<!") || strings.Contains(m.Text, "@everyone") {
			t.Errorf("the payload is %+v", m)
		}
	})
}
