package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

func (w *world) history(q scheduler.HistoryQuery) scheduler.History {
	w.Helper()
	h, err := w.HistoryPage(w.Context(), q)
	w.must(err)
	return h
}

func (w *world) wantGaps(q scheduler.HistoryQuery, want ...string) {
	w.Helper()
	var got []string
	for _, gap := range w.history(q).Gaps {
		text := fmt.Sprint(gap.Reason, " to ", gap.To.Sub(w.began))
		if !gap.From.IsZero() {
			text += fmt.Sprint(" from ", gap.From.Sub(w.began))
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		w.Errorf("%+v has the gaps %q, want %q", q, got, want)
	}
}

// failingAt returns a job that is due each second, and fails at one time.
func (w *world) failingAt(clock time.Duration) scheduler.Job {
	job := w.job("* * * * * *", 0)
	job.Func = func(_ context.Context, run scheduler.Run) error {
		if run.Tick.Sub(w.began) == clock {
			return errors.New("disk full")
		}
		return nil
	}
	return job
}

func TestPagesOfTheHistoryHoldEachResultOnce(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.replicaLog = slog.New(slog.DiscardHandler)
		w.start("a", w.manyJobs(150, "* * * * *")...)
		w.until("4m30s")
		q := scheduler.HistoryQuery{Since: w.began.Add(2 * time.Minute), Limit: 37}
		var ids []string
		for {
			page := w.history(q)
			for _, r := range page.Results {
				ids = append(ids, fmt.Sprint(r.Tick.Sub(w.began), " ", r.Job))
			}
			q.After = page.Next
			if q.After == "" {
				break
			}
		}
		slices.Reverse(ids)
		if len(ids) != 450 || !slices.IsSorted(ids) || len(slices.Compact(ids)) != 450 {
			w.Errorf("got %d results: %q", len(ids), ids)
		}
	})
}

func TestHistoryQueryThatMakesNoSenseSaysWhy(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.job("-", 0)).stop()
		for _, q := range []scheduler.HistoryQuery{
			{Outcome: "bad"}, {Limit: -1}, {After: "x"}, {After: "1-99999999-job"}, {After: "1-1-\x00"}, {Since: w.began.Add(1), Until: w.began},
		} {
			if _, err := w.HistoryPage(w.Context(), q); !errors.Is(err, scheduler.ErrBadRequest) {
				w.Errorf("%+v: %v", q, err)
			}
		}
		for _, job := range []string{"other", "no name"} {
			if _, err := w.HistoryPage(w.Context(), scheduler.HistoryQuery{Job: job}); !errors.Is(err, scheduler.ErrUnknownJob) {
				w.Errorf("%q: %v", job, err)
			}
		}
	})
}

func TestFailureOutlastsLaterSuccessesAndTheHistorySaysWhatItDropped(t *testing.T) {
	inWorld(t, func(w *world) {
		rare := w.job("@fixed-rate 1h", 0)
		rare.Name = "rare"
		a := w.start("a", w.failingAt(5*time.Second), rare)
		w.until("10m0.5s")
		a.stop()
		failures := scheduler.HistoryQuery{Outcome: scheduler.Failed}
		if found := w.history(failures).Results; len(found) != 1 || found[0].Error != "disk full" {
			w.Errorf("the failures are %+v", found)
		}
		w.wantGaps(scheduler.HistoryQuery{}, "successes-dropped to 8m20s")
		w.wantGaps(scheduler.HistoryQuery{Since: w.began.Add(9 * time.Minute)})
		w.wantGaps(scheduler.HistoryQuery{Job: "rare"})
		w.wantGaps(failures)
	})
}

func TestFailuresOfManyJobsAreKeptBeforeTheirSuccesses(t *testing.T) {
	inWorld(t, func(w *world) {
		w.replicaLog = slog.New(slog.DiscardHandler)
		jobs := w.manyJobs(3000, "* * * * *")
		for i := range 40 {
			jobs[i].Func = w.failingAt(time.Minute).Func
		}
		a := w.start("a", jobs...)
		w.until("3m30s")
		a.stop()
		if n := len(w.history(scheduler.HistoryQuery{Outcome: scheduler.Failed}).Results); n != 40 {
			w.Errorf("%d of 40 failures are kept", n)
		}
		w.wantGaps(scheduler.HistoryQuery{}, "successes-dropped to 3m0s")
	})
}

func TestHistorySaysWhatACrashMayHaveLost(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * * *", 0)
		a := w.start("a", job)
		w.until("13.5s")
		a.crash()
		w.until("40s")
		w.wantGaps(scheduler.HistoryQuery{}, "crash to 40s from 10s")
		w.start("b", job)
		w.until("51s")
		w.wantGaps(scheduler.HistoryQuery{}, "crash to 40s from 10s")
		w.wantGaps(scheduler.HistoryQuery{Until: w.began.Add(9 * time.Second)})
	})
}

func TestWithRowsACrashLosesNoResultAndOldOnesExpire(t *testing.T) {
	for _, idle := range []int{0, 150} {
		inWorldOf(t, faulty.NewServerWithRows, func(w *world) {
			a := w.start("a", w.beside(idle)...)
			w.until("3m3.5s")
			a.crash()
			if n := len(w.history(scheduler.HistoryQuery{Job: "job"}).Results); n != 183 {
				w.Errorf("%d of 183 results are kept", n)
			}
			w.wantGaps(scheduler.HistoryQuery{})

			w.until("168h0m0.5s")
			w.start("b", w.manyJobs(idle, "0 0 1 6 *")...)
			w.until("168h1m10s")
			if n := len(w.history(scheduler.HistoryQuery{Job: "job"}).Results); n != 123 {
				w.Errorf("%d results are kept, want those after the first minute", n)
			}
			w.wantGaps(scheduler.HistoryQuery{}, "expired to 1m10s")
		})
	}
}
