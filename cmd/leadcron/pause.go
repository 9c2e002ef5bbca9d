package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// The results that -o json prints, for one job and for several. The HTTP API answers alike.
type (
	pauseState struct {
		Job    string `json:"job"`
		Paused bool   `json:"paused"`
	}
	changedJobs struct {
		Jobs int `json:"jobs"`
	}
)

// allFlag adds --all to a command that otherwise takes the names of jobs.
func allFlag(cmd *cobra.Command, usage string) *bool {
	all := cmd.Flags().Bool("all", false, usage)
	cmd.Args = func(_ *cobra.Command, jobs []string) error {
		if *all == (len(jobs) > 0) {
			return errors.New("want either the names of jobs or --all")
		}
		return nil
	}
	return all
}

func newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause (JOB... | --all)",
		Short: "Stop jobs' ticks until they are resumed",
		Long: `Stop jobs' ticks until they are resumed. A run that is going goes on, a backfill waits,
and a trigger still works. The pause is kept in the ledger, so it outlasts failovers and restarts.`,
		Example: `  leadcron pause digest
  leadcron pause --all --until 2h --reason 'database upgrade'`,
		ValidArgsFunction: completeJob,
	}
	all := allFlag(cmd, "pause every job that is not paused yet, stored ones included")
	until := cmd.Flags().String("until", "", "resume at this `TIME`: 2h for that long from now, or 2030-01-31T06:00 in UTC")
	reason := cmd.Flags().String("reason", "", "a `TEXT` for the status to show")
	return throughBackend(cmd, func(ctx context.Context, r *remote, jobs []string) error {
		end, err := when.Future(*until, time.Now(), schedule.ParseDuration)
		if err != nil {
			return usageError{fmt.Errorf("--until: %w", err)}
		}
		options, ending := scheduler.PauseOptions{Until: end, Reason: *reason}, ""
		if !end.IsZero() {
			ending = " until " + stamp(end)
		}
		if *all {
			n, err := r.PauseAll(ctx, options)
			return r.reportAll(ctx, "paused", ending, n, err)
		}
		err = r.changeEach(ctx, "paused", jobs, func(job string) error { return r.PauseWith(ctx, job, options) })
		if err != nil {
			return err
		}
		return reportEach(r, jobs, true, "paused %s"+ending)
	})
}

func newResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume (JOB... | --all)",
		Short: "Let paused jobs go on from now",
		Long: `Let paused jobs go on from now. The ticks of the pause are recorded as skipped.

--rewind also repairs a job whose mark a wrong clock has left in the future. Ticks
that ran while the clock was wrong then run a second time. It goes by the clock
of the machine that it is run on.`,
		Example: `  leadcron resume digest
  leadcron resume digest --rewind`,
		ValidArgsFunction: completeJob,
	}
	all := allFlag(cmd, "resume every job that is paused, whoever paused it")
	rewind := cmd.Flags().Bool("rewind", false, "also lower a mark that lies in the future")
	cmd.MarkFlagsMutuallyExclusive("all", "rewind")
	return throughBackend(cmd, func(ctx context.Context, r *remote, jobs []string) error {
		if *all {
			n, err := r.ResumeAll(ctx)
			return r.reportAll(ctx, "resumed", "", n, err)
		}
		err := r.changeEach(ctx, "resumed", jobs, func(job string) error {
			if *rewind {
				return r.Rewind(ctx, job)
			}
			return r.Resume(ctx, job)
		})
		if err != nil {
			return err
		}
		return reportEach(r, jobs, false, "resumed %s")
	})
}

// changeEach goes on after a job that is refused, since a slip in one name should not leave the others running.
func (r *remote) changeEach(ctx context.Context, verb string, jobs []string, change func(job string) error) error {
	if len(jobs) == 1 {
		if err := r.narrowTo(ctx, jobs[0]); err != nil {
			return err
		}
	}
	var (
		changed []string
		errs    []error
	)
	for _, job := range jobs {
		if err := change(job); err != nil {
			errs = append(errs, r.explain(ctx, job, err))
		} else {
			changed = append(changed, job)
		}
	}
	if len(changed) > 0 {
		r.warnIfLeaderless(ctx)
	}
	if len(changed) > 0 && len(errs) > 0 {
		return fmt.Errorf("%s %s, but: %w", verb, strings.Join(changed, ", "), errors.Join(errs...))
	}
	return errors.Join(errs...)
}

func reportEach(r *remote, jobs []string, paused bool, format string) error {
	if len(jobs) == 1 {
		return report(r, pauseState{jobs[0], paused}, format, jobs[0])
	}
	return report(r, changedJobs{len(jobs)}, format, strings.Join(jobs, ", "))
}

func (r *remote) reportAll(ctx context.Context, verb, ending string, n int, err error) error {
	switch {
	case err != nil && n > 0:
		return fmt.Errorf("%s %s, and repeating the command goes on from there: %w", verb, countOf(n, "job"), err)
	case err != nil:
		return err
	}
	r.warnIfLeaderless(ctx)
	return report(r, changedJobs{n}, "%s %s%s", verb, countOf(n, "job"), ending)
}
