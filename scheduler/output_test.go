package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// talkative runs each hour, logs lines, and fails at one o'clock.
func talkative(lines int) scheduler.Job {
	return scheduler.Job{Name: "job", Schedule: schedule.MustParse("@hourly"), Func: func(ctx context.Context, run scheduler.Run) error {
		for i := range lines {
			scheduler.Logger(ctx).Info("wörking", "hour", run.Tick.Hour(), "line", i)
		}
		if run.Tick.Hour() == 1 {
			return errors.New("no luck")
		}
		return nil
	}}
}

func runAt(hour int) string { return fmt.Sprintf("job@2000-01-01T%02d:00:00Z", hour) }

func (w *world) logs(id string) scheduler.Logs {
	w.Helper()
	logs, err := w.Logs(w.Context(), "job", id)
	w.must(err)
	return logs
}

func TestOutputOfFailuresAndOfTheLatestRunOutlastsItsLeader(t *testing.T) {
	withEachBase(t, func(w *world) {
		a := w.start("a", talkative(1))
		w.until("3h1m")
		a.crash()
		if latest := w.logs(""); latest.ID != runAt(3) || !strings.Contains(latest.Text, "hour=3") {
			w.Errorf("the last run has %+v", latest)
		}
		if failed := w.logs(runAt(1)); failed.Outcome != scheduler.Failed || !strings.Contains(failed.Text, "hour=1") {
			w.Errorf("the failed run has %+v", failed)
		}
		if earlier := w.logs(runAt(2)); earlier.Text != "" || earlier.Missing != "dropped" {
			w.Errorf("an earlier success has %+v", earlier)
		}
	})
}

func TestLogsWaitsForTheEndOfTheLastAttemptsLongOutput(t *testing.T) {
	inWorld(t, func(w *world) {
		job := talkative(300)
		job.Retries, job.RetryBackoff = 1, time.Second
		w.start("a", job)
		w.until("1h1.6s")
		logs := w.logs("")
		if !logs.Truncated || len(logs.Text) > 16<<10 || len(logs.Text) < 16<<10-3 {
			w.Errorf("got %d bytes, truncated %t, missing %q", len(logs.Text), logs.Truncated, logs.Missing)
		}
		if strings.Contains(logs.Text, "T01:00:00.") || !strings.HasSuffix(logs.Text, "line=299\n") {
			w.Errorf("this is not the end of the second attempt:\n%s", logs.Text)
		}
	})
}

func TestDiscardedOutputIsNotKept(t *testing.T) {
	withEachBase(t, func(w *world) {
		job := talkative(1)
		job.DiscardOutput = true
		w.start("a", job)
		w.until("1h1m")
		if logs := w.logs(""); logs.Text != "" || logs.Missing != "none" {
			w.Errorf("got %+v", logs)
		}
	})
}

func TestLogsSaysWhyThereIsNoRun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.job("@hourly", 30*time.Minute))
		w.until("1m")
		for _, c := range []struct {
			job, id string
			want    error
		}{
			{"job", "", scheduler.ErrUnknownRun},
			{"job", runAt(7), scheduler.ErrUnknownRun},
			{"other", "", scheduler.ErrUnknownJob},
			{"job", "yesterday", scheduler.ErrBadRequest},
			{"other", runAt(1), scheduler.ErrBadRequest},
		} {
			if _, err := w.Logs(w.Context(), c.job, c.id); !errors.Is(err, c.want) {
				w.Errorf("%q and %q: got %v, want %v", c.job, c.id, err, c.want)
			}
		}
		w.until("1h1m")
		if logs := w.logs(""); logs.ID != runAt(1) || logs.Missing != "running" {
			w.Errorf("the run that is going has %+v", logs)
		}
	})
}

func TestRowsKeepTheWholeOutputOfEachFailure(t *testing.T) {
	inWorldOf(t, faulty.NewServerWithRows, func(w *world) {
		w.start("a", scheduler.Job{Name: "job", Schedule: schedule.MustParse("@hourly"), Func: func(ctx context.Context, _ scheduler.Run) error {
			scheduler.Logger(ctx).Info(strings.Repeat("x", 15_000))
			return errors.New("no luck")
		}})
		w.until("23h1m")
		if logs := w.logs(runAt(1)); len(logs.Text) < 15_000 {
			w.Errorf("the first failure has %d bytes, and is %q", len(logs.Text), logs.Missing)
		}
	})
}
