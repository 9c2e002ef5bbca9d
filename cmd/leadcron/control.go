package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/scheduler"
)

// The results that -o json prints. The HTTP API answers alike.
type (
	triggered struct {
		Job string `json:"job"`
		ID  string `json:"id"`
	}
	pauseState struct {
		Job    string `json:"job"`
		Paused bool   `json:"paused"`
	}
)

func newTriggerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trigger JOB",
		Short: "Run a job once, now, on the leader",
		Long: `Run a job once, now, on the leader. The run obeys the job's overlap policy, is
not held back by a pause, and leaves the schedule alone. The request is kept in
the ledger, so with no leader it waits for one.

With --wait, the exit status is 0 only if the run succeeds. The wait has no limit
unless --timeout is given, and ending it does not cancel the run.`,
		Example: `  leadcron trigger digest
  leadcron trigger digest --wait --timeout 10m`,
		Args:              oneJob,
		ValidArgsFunction: completeJob,
	}
	wait := cmd.Flags().Bool("wait", false, "wait for the run's result")
	key := cmd.Flags().String("key", "", "a `TEXT` that makes the command safe to repeat: the job runs once for each key")
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		job := args[0]
		if err := r.narrowTo(ctx, job); err != nil {
			return err
		}
		id, err := r.TriggerWith(ctx, job, scheduler.TriggerOptions{Key: *key})
		if err != nil {
			return r.explain(ctx, job, err)
		}
		r.warnIfLeaderless(ctx)
		if !*wait {
			return report(r, triggered{job, id}, "triggered %s as run %s", job, id)
		}
		if !cmd.Flags().Changed("timeout") {
			ctx = cmd.Context()
		}
		result, err := r.Wait(ctx, id)
		if err != nil {
			return fmt.Errorf("run %s is triggered, but its result is not known: %w", id, err)
		}
		return showResult(r, result)
	})
}

func showResult(r *remote, result scheduler.Result) error {
	took := ""
	if result.Attempt > 0 {
		took = " after " + span(result.Duration)
	}
	err := report(r, result, "run %s %s%s on %s, in term %d", result.ID, result.Outcome, took, result.Identity, result.Term)
	if err == nil && result.Outcome != scheduler.Succeeded {
		err = fmt.Errorf("job %q %s: %s", result.Job, result.Outcome, result.Error+result.Reason)
	}
	return err
}

func newPauseCommand() *cobra.Command {
	return throughBackend(&cobra.Command{
		Use:   "pause JOB",
		Short: "Stop a job's ticks until it is resumed",
		Long: `Stop a job's ticks until it is resumed. A run that is going goes on, and a trigger
still works. The pause is kept in the ledger, so it outlasts failovers and restarts.`,
		Example:           `  leadcron pause digest`,
		Args:              oneJob,
		ValidArgsFunction: completeJob,
	}, func(ctx context.Context, r *remote, args []string) error {
		if err := r.narrowTo(ctx, args[0]); err != nil {
			return err
		}
		if err := r.Pause(ctx, args[0]); err != nil {
			return r.explain(ctx, args[0], err)
		}
		r.warnIfLeaderless(ctx)
		return report(r, pauseState{args[0], true}, "paused %s", args[0])
	})
}

func newResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume JOB",
		Short: "Let a paused job go on from now",
		Long: `Let a paused job go on from now. The ticks of the pause are recorded as skipped.

--rewind also repairs a job whose mark a wrong clock has left in the future. Ticks
that ran while the clock was wrong then run a second time. It goes by the clock
of the machine that it is run on.`,
		Example: `  leadcron resume digest
  leadcron resume digest --rewind`,
		Args:              oneJob,
		ValidArgsFunction: completeJob,
	}
	rewind := cmd.Flags().Bool("rewind", false, "also lower a mark that lies in the future")
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		if err := r.narrowTo(ctx, args[0]); err != nil {
			return err
		}
		resume := r.Resume
		if *rewind {
			resume = r.Rewind
		}
		if err := resume(ctx, args[0]); err != nil {
			return r.explain(ctx, args[0], err)
		}
		r.warnIfLeaderless(ctx)
		return report(r, pauseState{args[0], false}, "resumed %s", args[0])
	})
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
			named, err := r.For(args[0])
			if err != nil {
				return usageError{err}
			}
			r.Control = named
		}
		role, err := r.Yield(ctx)
		if err != nil {
			return err
		}
		return report(r, role, "asked %s to yield role %s, ending term %d", role.Leader, role.Role, role.Term)
	})
}
