package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
)

func newCancelCommand() *cobra.Command {
	return throughBackend(&cobra.Command{
		Use:   "cancel JOB [RUN-ID]",
		Short: "End a job's runs, waiting triggers and backfill",
		Long: `End the run, waiting trigger or backfill with that ID, or else all that the job has.
Their outcome is cancelled, and they are neither retried nor started again. Later ticks
still run; pause stops those. The command does not wait for a run to end.`,
		Example: `  leadcron cancel export
  leadcron cancel export export@2030-01-31T02:00:00Z`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeJob,
	}, func(ctx context.Context, r *remote, args []string) error {
		job, id := args[0], argAt(args, 1)
		if len(args) == 2 && id == "" { // as from a variable that is not set
			return usageError{errors.New("the run's ID is empty: leave it out to cancel all of the job's runs")}
		}
		if err := r.narrowTo(ctx, job); err != nil {
			return err
		}
		found, err := r.Cancel(ctx, job, id)
		if err != nil {
			return r.explain(ctx, job, err)
		}
		r.warnIfLeaderless(ctx)
		if found.Backfill != "" {
			return report(r, found, "cancelled %s of %s, and the backfill %s", countOf(found.Runs, "run"), job, found.Backfill)
		}
		return report(r, found, "cancelled %s of %s", countOf(found.Runs, "run"), job)
	})
}
