package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/scheduler"
)

func newLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs JOB [RUN-ID]",
		Short: "Show the end of what a run printed",
		Long: `Show the last 16 KiB of what a run printed, of its HTTP reply, or of its pod's log.
By default that is the job's last run that has ended; history -o json has the IDs of others.

Output is kept for failed runs and for each job's latest, as far as the history has room.
Control characters are spelled out; -o json has the text as it is.`,
		Example: `  leadcron logs digest
  leadcron logs digest digest@2030-01-01T06:00:00Z`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 && len(args) != 2 {
				return fmt.Errorf("want the name of a job and perhaps the ID of a run, not %d arguments", len(args))
			}
			return nil
		},
		ValidArgsFunction: completeJob,
	}
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		job, id := args[0], argAt(args, 1)
		logs, err := r.Logs(ctx, job, id)
		if err != nil {
			return r.explain(ctx, job, err)
		}
		if r.output.isJSON() {
			return printJSON(cmd, logs)
		}
		return printLogs(cmd, logs)
	})
}

// whyNoOutput puts [scheduler.Logs.Missing] in words.
var whyNoOutput = map[string]string{
	"none":    "it printed nothing, keep-output is false, or its leader crashed",
	"running": "it is still going, and output is stored when a run ends",
	"pending": "the leader has not written it yet, so try again shortly",
	"dropped": "it is kept for failed runs and each job's latest, as far as the history has room",
}

// whatFollows is empty for a run that is over.
func whatFollows(logs scheduler.Logs) string {
	if logs.Kept {
		return "it is kept as failed work"
	}
	return nextTry(logs.RetryAt)
}

// printLogs writes only the run's own text to standard output.
func printLogs(cmd *cobra.Command, logs scheduler.Logs) error {
	if logs.Text == "" {
		warn(cmd, clauses(fmt.Sprintf("there is no output of %s: %s", logs.ID, whyNoOutput[logs.Missing]), whatFollows(logs)))
		return nil
	}
	heading := fmt.Sprintf("%s: %s", logs.ID, logs.Outcome)
	if logs.Attempt > 1 || !logs.RetryAt.IsZero() {
		heading += fmt.Sprint(" in attempt ", logs.Attempt)
	}
	heading = clauses(heading, whatFollows(logs))
	if logs.Truncated {
		heading += "; the beginning of its output is not kept"
	}
	fmt.Fprintln(cmd.ErrOrStderr(), inert(heading))
	text := strings.TrimSuffix(strings.ReplaceAll(logs.Text, "\r\n", "\n"), "\n")
	columns := strings.Split(text, "\t") // tabs are harmless, and stack traces have them
	for i, column := range columns {
		columns[i] = inertLines(column)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(columns, "\t"))
	return err
}
