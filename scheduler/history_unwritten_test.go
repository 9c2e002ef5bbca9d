package scheduler_test

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// wantNoSilentHole fails if a run that is older than the newest in the history is neither in it nor in a gap.
func (w *world) wantNoSilentHole(q scheduler.HistoryQuery, reported []scheduler.Result) {
	w.Helper()
	h := w.history(q)
	for _, r := range reported {
		at := r.Started
		if r.Outcome == scheduler.Skipped {
			at = r.LastTick
		}
		isNewer := len(h.Results) == 0 || !at.Before(h.Results[0].Started)
		isShown := slices.ContainsFunc(h.Results, func(shown scheduler.Result) bool { return shown.ID == r.ID && shown.Tick.Equal(r.Tick) })
		isInGap := slices.ContainsFunc(h.Gaps, func(gap scheduler.HistoryGap) bool { return !at.Before(gap.From) && !at.After(gap.To) })
		if !isNewer && !isShown && !isInGap {
			w.Fatalf("at %v, the result of %v is left out, and the gaps are %v", time.Since(w.began), at.Sub(w.began), h.Gaps)
		}
	}
}

// checkHistoryAsTimePasses calls act before each look.
func (w *world) checkHistoryAsTimePasses(job scheduler.Job, act func(step int)) {
	var reported []scheduler.Result
	w.replicaLog = slog.New(slog.DiscardHandler)
	w.onResult = func(r scheduler.Result) {
		w.mu.Lock()
		defer w.mu.Unlock()
		reported = append(reported, r)
	}
	w.start("a", job)
	for step := range 40 {
		w.until(fmt.Sprint(time.Minute + time.Duration(step)*700*time.Millisecond))
		act(step)
		w.mu.Lock()
		soFar := slices.Clone(reported)
		w.mu.Unlock()
		w.wantNoSilentHole(scheduler.HistoryQuery{}, soFar)
		w.wantNoSilentHole(scheduler.HistoryQuery{Job: job.Name}, soFar)
	}
}

func TestHistoryHasEachRunOrAGapForIt(t *testing.T) {
	for name, test := range map[string]struct {
		schedule string
		takes    time.Duration
	}{
		"ticks": {"* * * * * *", 0}, "first ticks": {"* 1 * * * *", 0}, "skips": {"* * * * * *", 1500 * time.Millisecond},
		"a fixed delay": {"@fixed-delay 700ms", 300 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			withEachBase(t, func(w *world) { w.checkHistoryAsTimePasses(w.job(test.schedule, test.takes), func(int) {}) })
		})
	}
	t.Run("a backfill", func(t *testing.T) {
		withEachBase(t, func(w *world) {
			w.checkHistoryAsTimePasses(w.job("@daily", 200*time.Millisecond), func(step int) {
				if step == 0 {
					_, err := w.Backfill(w.Context(), "job", w.began.Add(-50*day), w.began)
					w.must(err)
				}
			})
		})
	})
	t.Run("triggers", func(t *testing.T) {
		withEachBase(t, func(w *world) {
			w.checkHistoryAsTimePasses(w.job("-", 0), func(int) {
				_, err := w.Trigger(w.Context(), "job")
				w.must(err)
			})
		})
	})
}

func TestHistoryThatIsWholeHasNoGap(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.job("*/10 * * * * *", 0))
		for _, clock := range []string{"10.1s", "11s", "20.1s", "24s"} {
			w.until(clock)
			w.wantGaps(scheduler.HistoryQuery{})
		}
		for range 3 {
			id, err := w.Trigger(w.Context(), "job")
			w.must(err)
			_, err = w.Control.Wait(w.Context(), id)
			w.must(err)
			w.wantGaps(scheduler.HistoryQuery{})
		}
	})
}

func TestGapOfUnwrittenResultsCloses(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("a", w.job("0-13 0 * * * *", 0))
		w.until("13.5s")
		w.wantGaps(scheduler.HistoryQuery{}, "unwritten to 13s from 10s")
		w.wantGaps(scheduler.HistoryQuery{Until: w.began.Add(9 * time.Second)})
		w.until("16s")
		w.wantGaps(scheduler.HistoryQuery{})
	})
}
