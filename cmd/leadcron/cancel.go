package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
)

func newCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel (JOB [RUN-ID] | --failed JOB | --failed SELECTOR)",
		Short: "End a job's runs and backfill, or discard failed work",
		Long: `End the run or backfill with that ID, or else all of the job's that are going or waiting.
Their outcome is cancelled, and they are neither retried nor started again. Later ticks
still run; pause stops those. The command does not wait for a run to end.

Failed work stays, unless it is named by its ID or --failed is given. It is then gone for good.`,
		Example: `  leadcron cancel export
  leadcron cancel export export@2030-01-31T02:00:00Z
  leadcron cancel --failed --task charge`,
		ValidArgsFunction: completeJob,
	}
	failed := cmd.Flags().Bool("failed", false, "discard failed work, and leave the runs that are going or waiting")
	selected := selectorFlags(cmd, "with --failed, discard that of the")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if selected.isGiven() && !*failed {
			return errors.New("only failed work can be cancelled for a selector: add --failed, or name a job")
		}
		return selected.orArgs(jobAndRun, "the name of a job")(cmd, args)
	}
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		if *failed {
			return r.changeFailedWork(ctx, "discarded", selected, args, service.Discard)
		}
		return r.cancel(ctx, args[0], argAt(args, 1))
	})
}

func (r *remote) cancel(ctx context.Context, job, id string) error {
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
}
