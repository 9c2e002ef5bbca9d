package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/app/apitype"
)

func newForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget (JOB... | --unknown | --lost)",
		Short: "Drop what the ledger keeps of removed jobs",
		Long: `Drop what the ledger keeps of removed jobs: their marks, counts, pauses and waiting
triggers. It would drop them by itself after 30 days. Their history stays.

A job that the latest leader has is refused. Do not forget a job during a rollout in
which some replicas still have it: it would begin anew there, and not be paused.

It also drops a job's entry that is damaged. A configured job then begins anew, and a
stored one must be put again.`,
		Example: `  leadcron forget old-digest
  leadcron forget --unknown
  leadcron forget --lost`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	unknown := cmd.Flags().Bool("unknown", false, "forget every job that the latest leader does not have")
	lost := cmd.Flags().Bool("lost", false, "stop reporting that the ledger was damaged, and the stored jobs of removed roles")
	cmd.Args = func(_ *cobra.Command, jobs []string) error {
		if *unknown && *lost || (*unknown || *lost) == (len(jobs) > 0) {
			return errors.New("want either the names of jobs or --unknown or --lost")
		}
		return nil
	}
	return throughBackend(cmd, func(ctx context.Context, r *remote, jobs []string) error {
		if *lost {
			return r.forgetLost(ctx)
		}
		var (
			n   int
			err error
		)
		if *unknown {
			n, err = r.ForgetUnknown(ctx)
		} else {
			n, err = r.forgetEach(ctx, jobs)
		}
		switch {
		case err != nil && n > 0:
			return fmt.Errorf("forgot %s, and then: %w", countOf(n, "job"), err)
		case err != nil:
			return err
		}
		return report(r, apitype.Forgotten{Count: n}, "forgot %s", countOf(n, "job"))
	})
}

func (r *remote) forgetLost(ctx context.Context) error {
	n, err := r.ForgetLost(ctx)
	if err != nil {
		return err
	}
	return report(r, apitype.Forgotten{Count: n}, "forgot %s of lost jobs", countOf(n, "cause"))
}

// forgetEach stops at the first job that is refused.
func (r *remote) forgetEach(ctx context.Context, jobs []string) (n int, _ error) {
	for i, job := range jobs {
		if err := r.Forget(ctx, job); err != nil {
			return i, r.explain(ctx, job, err)
		}
	}
	return len(jobs), nil
}
