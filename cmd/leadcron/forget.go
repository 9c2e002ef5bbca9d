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
		Use:   "forget (JOB... | --unknown)",
		Short: "Drop what the ledger keeps of removed jobs",
		Long: `Drop what the ledger keeps of removed jobs: their marks, counts, pauses and waiting
triggers. It would drop them by itself after 30 days. Their history stays.

A job that the latest leader has is refused. Do not forget a job during a rollout in
which some replicas still have it: it would begin anew there, and not be paused.`,
		Example: `  leadcron forget old-digest
  leadcron forget --unknown`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	unknown := cmd.Flags().Bool("unknown", false, "forget every job that the latest leader does not have")
	cmd.Args = func(_ *cobra.Command, jobs []string) error {
		if *unknown == (len(jobs) > 0) {
			return errors.New("want either the names of jobs or --unknown")
		}
		return nil
	}
	return throughBackend(cmd, func(ctx context.Context, r *remote, jobs []string) error {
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

// forgetEach stops at the first job that is refused.
func (r *remote) forgetEach(ctx context.Context, jobs []string) (n int, _ error) {
	for i, job := range jobs {
		if err := r.Forget(ctx, job); err != nil {
			return i, r.explain(ctx, job, err)
		}
	}
	return len(jobs), nil
}
