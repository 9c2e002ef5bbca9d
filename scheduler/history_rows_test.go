package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestHistoryRowsDropsOldSuccessesBeforeAnyFailure(t *testing.T) {
	withRows(t, func(w *world) {
		w.tasks, w.historyRows = []scheduler.Task{w.task()}, 200
		w.start("a")
		w.load([]scheduler.Spec{{Name: "good", Task: "task", Schedule: schedule.FixedRate(time.Second)}, everyMinute("bad", "fail")})
		want := func(failures int, gaps ...string) {
			t.Helper()
			all, err := w.HistoryPage(w.Context(), scheduler.HistoryQuery{})
			w.must(err)
			failed, err := w.HistoryPage(w.Context(), scheduler.HistoryQuery{Outcome: scheduler.Failed})
			w.must(err)
			var reasons []string
			for _, gap := range all.Gaps {
				reasons = append(reasons, gap.Reason)
			}
			if n := len(all.Results); n < 200 || n > 205 || len(failed.Results) < failures || !slices.Equal(reasons, gaps) {
				t.Errorf("the history has %d results, of which %d are failures, and the gaps %q", n, len(failed.Results), reasons)
			}
		}
		w.until("1h0m30s")
		want(60, "successes-dropped")
		w.until("3h0m30s")
		want(135, "successes-dropped", "failures-dropped")
	})
}
