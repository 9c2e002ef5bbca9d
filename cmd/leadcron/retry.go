package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
)

func newRetryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry (JOB [RUN-ID] | SELECTOR)",
		Short: "Start failed work again",
		Long: `Start failed work again, with the same ID, tick and payload, and with all of the job's
retries before it. With the ID of a run that waits for a retry, that retry is due at once.
The command does not wait for the runs. status --state failed lists the failed work.`,
		Example: `  leadcron retry invoice-42
  leadcron retry invoice-42 invoice-42@2030-01-31T09:00:00Z
  leadcron retry --task charge
  leadcron retry --state failed`,
		ValidArgsFunction: completeJob,
	}
	selected := selectorFlags(cmd, "retry the failed work of the")
	cmd.Args = selected.orArgs(jobAndRun, "the name of a job")
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		return r.changeFailedWork(ctx, "retrying", selected, args, service.Retry)
	})
}

// changeFailedWork is for the selector if that is given, and otherwise for the arguments JOB [RUN-ID].
func (r *remote) changeFailedWork(ctx context.Context, verb string, selected *selector, args []string,
	change func(service, context.Context, scheduler.Where) (int, error),
) error {
	where, whose := selected.where(), selected.describe()
	if !selected.isGiven() {
		where, whose = scheduler.Where{Job: args[0], Run: argAt(args, 1)}, " of "+args[0]
		if err := r.narrowTo(ctx, where.Job); err != nil {
			return err
		}
	}
	n, err := change(r.service, ctx, where)
	done := fmt.Sprintf("%s %s%s", verb, countOf(n, "run"), whose)
	return reportChange(ctx, r, apitype.ChangedRuns{Runs: n}, done, n, r.explain(ctx, where.Job, err))
}
