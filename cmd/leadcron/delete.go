package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
)

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete (NAME | SELECTOR)",
		Short: "Remove stored jobs",
		Long: `Remove a stored job, or those that a selector picks. The runs that it is owed are cancelled,
which the history records, and its failed work is dropped. An attempt that is going goes on.
If the job is put again, it goes on from then.`,
		Example: `  leadcron delete report-42
  leadcron delete invoice-42 --after-due
  leadcron delete --task charge --state failed`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options scheduler.DeleteOptions
	cmd.Flags().BoolVar(&options.AfterDue, "after-due", false, "let the work run first that is owed already, with its retries")
	selected := selectorFlags(cmd, "delete the")
	cmd.Args = selected.orArgs(oneJob, "the name of a job")
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		remark := ""
		if options.AfterDue {
			remark = "; what is owed still runs"
		}
		if selected.isGiven() {
			n, err := r.DeleteWhere(ctx, selected.where(), options)
			return reportChange(ctx, r, apitype.ChangedJobs{Jobs: n}, "deleted "+countOf(n, "job")+selected.describe()+remark, n, err)
		}
		if _, err := r.DeleteWhere(ctx, scheduler.Where{Job: args[0]}, options); err != nil {
			return r.explain(ctx, args[0], err)
		}
		return report(r, map[string]string{"deleted": args[0]}, "deleted %s%s", args[0], remark)
	})
}
