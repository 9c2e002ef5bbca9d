package sim

import (
	"context"
	"slices"

	"github.com/leadcron/leadcron/scheduler"
)

// countedStates are those that the totals of resting jobs tell exactly.
var countedStates = []string{"all", "paused", "failed", "retrying", "deleted", "task-missing"}

// drawWindow lets every stored job rest in half of the seeds that have rows.
func (w *world) drawWindow(d *dice) {
	if d.chance(0.5) {
		w.server.Window, w.server.Held = 2+d.n(5), -1
	}
}

// checkTotals requires that a summary and the pages agree with the whole status. Call it when all other goroutines wait.
func (w *world) checkTotals(hasRecovered bool) {
	if w.server.Window == 0 {
		return
	}
	ctx, control := context.Background(), scheduler.NewControl(w.server.AsWritten())
	whole, err := control.Status(ctx)
	w.must(err)
	summary, err := control.Summary(ctx)
	w.must(err)
	if len(summary.Jobs) < len(whole.Jobs) {
		w.count("summaries that omit jobs")
	}
	summed, err := summary.Page(scheduler.StatusQuery{})
	w.must(err)
	for _, state := range countedStates {
		var want []string
		for i := range whole.Jobs {
			if slices.Contains(whole.Jobs[i].States(), state) {
				want = append(want, whole.Jobs[i].Name)
			}
		}
		// A resting job counts as paused past the end of its pause, until a leader that has its task has read it.
		mayBeMore := state == "paused" && (!hasRecovered || summed.Totals["task-missing"] > 0)
		isRight := func(total int) bool { return total == len(want) || mayBeMore && total > len(want) }
		if !isRight(summed.Totals[state]) {
			w.complain("the summary counts %d jobs as %q, and the status has %q", summed.Totals[state], state, want)
		}
		listed, total := w.readPages(control, state)
		if !isRight(total) || !slices.Equal(listed, want) {
			w.complain("the pages count %d jobs as %q and list %q, and the status has %q", total, state, listed, want)
		}
	}
}

// readPages returns the jobs in a state, and their total as the last page has it.
func (w *world) readPages(control *scheduler.Control, state string) (jobs []string, total int) {
	query := scheduler.StatusQuery{State: state, Limit: 7}
	for {
		page, err := control.StatusPage(context.Background(), query)
		w.must(err)
		for i := range page.Jobs {
			jobs = append(jobs, page.Jobs[i].Name)
		}
		if page.Next == "" {
			return jobs, page.Totals[state]
		}
		query.After = page.Next
	}
}
