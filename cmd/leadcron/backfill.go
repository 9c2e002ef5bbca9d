package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
)

const (
	progressPeriod = 500 * time.Millisecond
	progressWidth  = 30
	// progressPatience is how long the status may be unreadable, as when the replica of --url is replaced.
	progressPatience = time.Minute
)

func newBackfillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backfill JOB --from TIME --to TIME",
		Short: "Run the ticks of a time that has passed",
		Long: `Run a job's ticks from one time to another, both included: one at a time, oldest first,
and after live ticks. A date includes its day, and a time with no offset is in the job's zone.
The backfill survives a failover, and leaves the schedule alone. cancel stops it.

With --wait, the exit status is 0 only if every run succeeds. The wait has no limit
unless --timeout is given, and ending it does not stop the backfill.`,
		Example: `  leadcron backfill export --from 2030-01-20 --to 2030-01-26 --wait
  leadcron backfill export --from 2030-01-20T06:00Z --to 2030-01-20T18:00Z`,
		Args:              oneJob,
		ValidArgsFunction: completeJob,
	}
	from := cmd.Flags().String("from", "", "the first `TIME` or date (required)")
	to := cmd.Flags().String("to", "", "the last `TIME` or date (required)")
	wait := cmd.Flags().Bool("wait", false, "wait for the last run")
	_, _ = cmd.MarkFlagRequired("from"), cmd.MarkFlagRequired("to")
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		job, err := r.findJob(ctx, args[0])
		if err != nil {
			return err
		}
		zone := r.jobZone(ctx, job.Name)
		first, firstErr := when.First(*from, zone)
		last, lastErr := when.Last(*to, zone)
		if err := cmp.Or(flagError("--from", firstErr), flagError("--to", lastErr)); err != nil {
			return err
		}
		b, err := r.Backfill(ctx, job.Name, first, last)
		if err != nil {
			return err
		}
		r.warnIfLeaderless(ctx)
		if job.Paused {
			warn(cmd, fmt.Sprintf("job %q is paused, so the backfill waits until it is resumed", job.Name))
		}
		ticks := countOf(b.Total, "tick")
		if role, err := r.Role(ctx); err == nil && r.leaderless(role) != "" {
			ticks = "up to " + ticks // only a leader knows which ticks the job's calendars and bounds exclude
		}
		begun := fmt.Sprintf("backfilling %s of %s, from %s to %s, as %s", ticks, job.Name, stamp(b.First), stamp(b.Last), b.ID)
		if first.Location() != time.UTC || last.Location() != time.UTC {
			begun += fmt.Sprintf(", for the range %s to %s", when.Show(first), when.Show(last))
		}
		if !*wait {
			return report(r, b, "%s", begun)
		}
		fmt.Fprintln(cmd.ErrOrStderr(), inert(begun))
		b, err = r.awaitBackfill(r.waitContext(ctx), job.Name, b)
		if err != nil {
			return fmt.Errorf("backfill %s goes on, but its end is not known: %w", b.ID, err)
		}
		return showBackfillEnd(r, job.Name, b)
	})
}

// findJob also narrows r to the job's role.
func (r *remote) findJob(ctx context.Context, name string) (scheduler.JobStatus, error) {
	if err := r.narrowTo(ctx, name); err != nil {
		return scheduler.JobStatus{}, err
	}
	job, err := r.JobStatus(ctx, name)
	return job, r.explain(ctx, name, err)
}

// awaitBackfill returns the last that it has seen of b.
func (r *remote) awaitBackfill(ctx context.Context, job string, b scheduler.BackfillStatus) (scheduler.BackfillStatus, error) {
	bar := io.Discard
	if isTerminal(r.cmd.ErrOrStderr()) {
		bar = r.cmd.ErrOrStderr()
	}
	defer fmt.Fprintln(bar)
	for seenAt := time.Now(); ; {
		fmt.Fprint(bar, "\r", progressBar(b), "\x1b[K")
		if b.Ended {
			return b, nil
		}
		if !retry.Sleep(ctx, progressPeriod) {
			return b, ctx.Err()
		}
		reading, cancel := context.WithTimeout(ctx, progressPatience)
		status, err := r.all.JobStatus(reading, job)
		cancel()
		switch {
		case err == nil && status.Backfill != nil && status.Backfill.ID == b.ID:
			b, seenAt = *status.Backfill, time.Now()
		case time.Since(seenAt) > progressPatience:
			return b, cmp.Or(err, errors.New("the job's status no longer has it"))
		}
	}
}

func progressBar(b scheduler.BackfillStatus) string {
	filled := min(progressWidth*b.Done/max(b.Total, 1), progressWidth)
	return fmt.Sprintf("[%s%s] %s", strings.Repeat("#", filled), strings.Repeat("-", progressWidth-filled), progressOf(b))
}

// progressOf shows "5 of 7 ticks, 1 failed".
func progressOf(b scheduler.BackfillStatus) string {
	text := fmt.Sprintf("%d of %s", b.Done, countOf(b.Total, "tick"))
	if b.Failed > 0 {
		text += fmt.Sprintf(", %d failed", b.Failed)
	}
	return text
}

func showBackfillEnd(r *remote, job string, b scheduler.BackfillStatus) error {
	switch err := report(r, b, "backfilled %s", progressOf(b)); {
	case err != nil:
		return err
	case b.Stopped != "":
		return fmt.Errorf("the backfill was stopped: %s", b.Stopped)
	case b.Failed > 0:
		return fmt.Errorf("%s did not succeed: see leadcron history %s, which can lag by some seconds", countOf(b.Failed, "run"), job)
	}
	return nil
}

// printBackfills lists those that are going or have lately ended, if there are any.
func printBackfills(out io.Writer, jobs []scheduler.JobStatus) error {
	rows := [][]string{{"BACKFILL", "FROM", "TO", "DONE", "STATE"}}
	for _, j := range jobs {
		b := j.Backfill
		if b == nil {
			continue
		}
		state := "going"
		switch {
		case b.Stopped != "":
			state = "stopped: " + b.Stopped
		case b.Ended:
			state = "ended"
		case j.Paused || j.Disabled:
			state = "waiting"
		}
		rows = append(rows, []string{b.ID, stamp(b.First), stamp(b.Last), progressOf(*b), state})
	}
	return printSection(out, rows)
}
