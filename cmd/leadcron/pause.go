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

func newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause (JOB... | SELECTOR | --all)",
		Short: "Stop jobs' ticks until they are resumed",
		Long: `Stop jobs' ticks until they are resumed. What they are owed already waits, such as retries,
one-offs and backfills. A run that is going goes on, and a trigger still works. The pause is
kept in the ledger, so it outlasts failovers and restarts.

--all, and --task by itself, also cover the jobs that are added later. Notifications go on.`,
		Example: `  leadcron pause digest
  leadcron pause --task charge --reason 'the provider is down'
  leadcron pause --all --until 2h --reason 'database upgrade'`,
		ValidArgsFunction: completeJob,
	}
	selected := selectorOrJobs(cmd, "pause the", "pause every job, stored ones included")
	until := cmd.Flags().String("until", "", "resume at this `TIME`: 2h for that long from now, or 2030-01-31T06:00 in each job's zone, and with a selector or --all in the config's")
	reason := cmd.Flags().String("reason", "", "a `TEXT` for the status to show")
	return throughBackend(cmd, func(ctx context.Context, r *remote, jobs []string) error {
		now := time.Now()
		optionsIn := func(zone when.Zone) (scheduler.PauseOptions, error) {
			end, err := when.Future(*until, zone, now, schedule.ParseDuration)
			return scheduler.PauseOptions{Until: end, Reason: *reason}, flagError("--until", err)
		}
		if selected.isGiven() {
			options, err := optionsIn(r.configZone(ctx))
			if err != nil {
				return err
			}
			n, err := r.PauseWhere(ctx, selected.where(), options)
			done := "paused " + countOf(n, "job") + selected.describe() + ending(options.Until)
			return reportChange(ctx, r, apitype.ChangedJobs{Jobs: n, Until: when.Exact(options.Until)}, done, n, err)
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
		Use:   "resume (JOB... | SELECTOR | --all)",
		Short: "Let paused jobs go on",
		Long: `Let paused jobs go on, whichever pause holds them. What they are owed runs. The recurring ticks
of the pause are recorded as skipped, unless the job is at-least-once or --catch-up is given.

--rewind also repairs a job whose mark a wrong clock has left in the future. Ticks
that ran while the clock was wrong then run a second time. It goes by the clock
of the machine that it is run on.`,
		Example: `  leadcron resume digest
  leadcron resume --task charge --catch-up
  leadcron resume digest --rewind`,
		ValidArgsFunction: completeJob,
	}
	selected := selectorOrJobs(cmd, "resume the", "resume every job that is paused, whoever paused it")
	var options scheduler.ResumeOptions
	cmd.Flags().BoolVar(&options.CatchUp, "catch-up", false, "apply each job's catch-up policy to the ticks of the pause")
	rewind := cmd.Flags().Bool("rewind", false, "also lower a mark that lies in the future")
	for _, other := range []string{"all", "task", "state", "catch-up"} {
		cmd.MarkFlagsMutuallyExclusive(other, "rewind")
	}
	return throughBackend(cmd, func(ctx context.Context, r *remote, jobs []string) error {
		if selected.isGiven() {
			n, err := r.ResumeWhere(ctx, selected.where(), options)
			return reportChange(ctx, r, apitype.ChangedJobs{Jobs: n}, "resumed "+countOf(n, "job")+selected.describe(), n, err)
		}
		err := r.changeEach(ctx, "resumed", jobs, func(job string) error {
			if *rewind {
				return r.Rewind(ctx, job)
			}
			_, err := r.ResumeWhere(ctx, scheduler.Where{Job: job}, options)
			return err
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
