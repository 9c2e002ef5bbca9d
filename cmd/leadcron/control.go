package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
)

func newTriggerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trigger JOB",
		Short: "Run a job once, now, on the leader",
		Long: `Run a job once, now, on the leader. The run obeys the job's overlap policy, is
not held back by a pause, and leaves the schedule alone. The request is kept in
the ledger, so with no leader it waits for one.

If the policy skips it, since a run is going or waits for a retry, the command
fails and its key stays free. With --queue it waits for that run instead.

With --wait, the exit status is 0 only if the run succeeds, in any attempt. The wait
has no limit unless --timeout is given, and ending it does not cancel the run.`,
		Example: `  leadcron trigger digest
  leadcron trigger digest --tick 2030-01-29T06:00
  leadcron trigger digest --wait --timeout 10m`,
		Args:              oneJob,
		ValidArgsFunction: completeJob,
	}
	wait := cmd.Flags().Bool("wait", false, "wait for the run's result")
	queue := cmd.Flags().Bool("queue", false, "wait for a current run, where the overlap policy would skip this one")
	key := cmd.Flags().String("key", "", "a `TEXT` that makes the command safe to repeat: the job runs once for each key")
	tick := cmd.Flags().String("tick", "", "run it for this passed tick: a `TIME`, in the job's zone unless it has an offset")
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		job, options := args[0], scheduler.TriggerOptions{Key: *key, Queue: *queue}
		ofAnyRole := r.service // the job may move before its run has ended
		if err := r.narrowTo(ctx, job); err != nil {
			return err
		}
		forTick := ""
		if cmd.Flags().Changed("tick") {
			t, err := when.First(*tick, r.jobZone(ctx, job))
			if err != nil {
				return r.explain(ctx, job, flagError("--tick", err))
			}
			options.Tick, forTick = t, ", for the tick "+when.Show(t)
		}
		id, err := r.TriggerWith(ctx, job, options)
		if errors.Is(err, scheduler.ErrSkipped) {
			return fmt.Errorf("%w; with --queue it would wait for that", err)
		}
		if err != nil {
			return r.explain(ctx, job, err)
		}
		r.warnIfLeaderless(ctx)
		if !*wait {
			return report(r, apitype.Triggered{Job: job, ID: id, Tick: when.Exact(options.Tick)}, "triggered %s as run %s%s", job, id, forTick)
		}
		result, err := ofAnyRole.Wait(r.waitContext(ctx), id)
		if err != nil {
			return fmt.Errorf("run %s is triggered, but its result is not known: %w", id, err)
		}
		return showResult(r, result)
	})
}

func showResult(r *remote, result scheduler.Result) error {
	took := ""
	if result.Duration > 0 {
		took = " after " + span(result.Duration)
	}
	if result.Attempt > 1 {
		took = fmt.Sprintf(" in attempt %d,%s", result.Attempt, took)
	}
	err := report(r, result, "run %s %s%s on %s, in term %d", result.ID, result.Outcome, took, result.Identity, result.Term)
	if err == nil && result.Outcome != scheduler.Succeeded {
		err = fmt.Errorf("job %q %s: %s", result.Job, result.Outcome, result.Error+result.Reason)
	}
	return err
}

func newYieldCommand() *cobra.Command {
	return throughBackend(&cobra.Command{
		Use:   "yield [ROLE]",
		Short: "Ask the leader to hand over",
		Long: `Ask the leader to hand over. It lets its runs finish within shutdown-grace,
releases the lock, and sits out leader.yield-backoff so that another replica wins.
A lone replica then leads again. The command does not wait for any of this.

Of several roles, the main one is meant unless one is named. The replica that has
yielded asks for no role for five minutes, so the balance does not undo this at once.`,
		Example: `  leadcron yield
  leadcron yield reports`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRole,
	}, func(ctx context.Context, r *remote, args []string) error {
		if len(args) == 1 {
			named, err := r.forRole(args[0])
			if err != nil {
				return usageError{err}
			}
			r.service = named
		}
		role, err := r.Yield(ctx)
		if err != nil {
			return err
		}
		return report(r, role, "asked %s to yield role %s, ending term %d", role.Leader, role.Role, role.Term)
	})
}
