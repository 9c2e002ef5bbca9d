package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// flagOrJobs adds a flag to a command that otherwise takes the names of jobs.
func flagOrJobs(cmd *cobra.Command, name, usage string) *bool {
	given := cmd.Flags().Bool(name, false, usage)
	cmd.Args = func(_ *cobra.Command, jobs []string) error {
		if *given == (len(jobs) > 0) {
			return errors.New("want either the names of jobs or --" + name)
		}
		return nil
	}
	return given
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
	all := flagOrJobs(cmd, "all", "pause every job that is not paused yet, stored ones included")
	until := cmd.Flags().String("until", "", "resume at this `TIME`: 2h for that long from now, or 2030-01-31T06:00 in each job's zone, and with --all in the config's")
	reason := cmd.Flags().String("reason", "", "a `TEXT` for the status to show")
	return throughBackend(cmd, func(ctx context.Context, r *remote, jobs []string) error {
		now := time.Now()
		optionsIn := func(zone when.Zone) (scheduler.PauseOptions, error) {
			end, err := when.Future(*until, zone, now, schedule.ParseDuration)
			return scheduler.PauseOptions{Until: end, Reason: *reason}, flagError("--until", err)
		}
		if *all {
			options, err := optionsIn(r.configZone(ctx))
			if err != nil {
				return err
			}
			n, err := r.PauseAll(ctx, options)
			return r.reportAll(ctx, "paused", options.Until, n, err)
		}
		if _, err := optionsIn(when.In(time.UTC)); err != nil { // a mistake is told once, not for each job
			return err
		}
		ends := map[string]time.Time{}
		err := r.changeEach(ctx, "paused", jobs, func(job string) error {
			options, err := optionsIn(r.jobZone(ctx, job))
			if err != nil {
				return err
			}
			ends[job] = options.Until
			return r.PauseWith(ctx, job, options)
		})
		if err != nil {
			return err
		}
		first := apitype.PauseState{Job: jobs[0], Paused: true, Until: when.Exact(ends[jobs[0]])}
		return reportEach(r, first, len(jobs), "paused "+describePauses(jobs, ends))
	})
}

// describePauses gives "a, b until TIME; c until TIME".
func describePauses(jobs []string, ends map[string]time.Time) string {
	var endings []string
	jobsWith := map[string][]string{}
	for _, job := range jobs {
		text := ending(ends[job])
		if jobsWith[text] == nil {
			endings = append(endings, text)
		}
		jobsWith[text] = append(jobsWith[text], job)
	}
	var parts []string
	for _, text := range endings {
		parts = append(parts, strings.Join(jobsWith[text], ", ")+text)
	}
	return strings.Join(parts, "; ")
}

// ending is "" for a pause with no end.
func ending(end time.Time) string {
	if end.IsZero() {
		return ""
	}
	return " until " + when.Show(end)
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
	all := flagOrJobs(cmd, "all", "resume every job that is paused, whoever paused it")
	rewind := cmd.Flags().Bool("rewind", false, "also lower a mark that lies in the future")
	cmd.MarkFlagsMutuallyExclusive("all", "rewind")
	return throughBackend(cmd, func(ctx context.Context, r *remote, jobs []string) error {
		if *all {
			n, err := r.ResumeAll(ctx)
			return r.reportAll(ctx, "resumed", time.Time{}, n, err)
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
		return reportEach(r, apitype.PauseState{Job: jobs[0]}, len(jobs), "resumed "+strings.Join(jobs, ", "))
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

// reportEach takes the state of the first of n jobs.
func reportEach(r *remote, first apitype.PauseState, n int, sentence string) error {
	if n == 1 {
		return report(r, first, "%s", sentence)
	}
	return report(r, apitype.ChangedJobs{Jobs: n}, "%s", sentence)
}

func (r *remote) reportAll(ctx context.Context, verb string, end time.Time, n int, err error) error {
	switch {
	case err != nil && n > 0:
		return fmt.Errorf("%s %s, and repeating the command goes on from there: %w", verb, countOf(n, "job"), err)
	case err != nil:
		return err
	}
	r.warnIfLeaderless(ctx)
	return report(r, apitype.ChangedJobs{Jobs: n, Until: when.Exact(end)}, "%s %s%s", verb, countOf(n, "job"), ending(end))
}
