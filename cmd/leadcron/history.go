package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/scheduler"
)

const (
	tableRows   = 50
	detailRunes = 120
)

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [JOB]",
		Short: "Show recent runs and skipped ticks, or recent terms",
		Long: `Show what ran, what did not and why, newest first.

The history holds up to 100 results of each job, and 50 terms. It is written a
few seconds late, but each job's last run is always in it. A table shortens long
errors; -o json has all that is stored.`,
		Example: `  leadcron history
  leadcron history digest -n 1 -o json
  leadcron history --terms`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeJob,
	}
	limit := cmd.Flags().UintP("limit", "n", 0, fmt.Sprintf("show the newest `N`, or all for 0 (default: %d in a table, all in JSON)", tableRows))
	terms := cmd.Flags().Bool("terms", false, "show who led when, instead of runs")
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		if *terms && len(args) > 0 {
			return usageError{errors.New("terms belong to the role, so --terms takes no job")}
		}
		if !cmd.Flags().Changed("limit") && !r.output.isJSON() {
			*limit = tableRows
		}
		history, err := r.History(ctx)
		if err != nil {
			return err
		}
		if *terms {
			return showList(r, history.Terms, *limit, "no term is recorded", termRow, "TERM", "REPLICA", "START", "END")
		}
		if len(args) == 1 {
			if history.Results, err = r.resultsOf(ctx, args[0], history.Results); err != nil {
				return err
			}
		}
		return showList(r, history.Results, *limit, "nothing has run yet", resultRow,
			"JOB", "TICK", "STARTED", "TOOK", "REPLICA", "TERM", "ATTEMPT", "OUTCOME", "DETAIL")
	})
}

// resultsOf tells a job that has not run from one that does not exist.
func (r *remote) resultsOf(ctx context.Context, job string, all []scheduler.Result) ([]scheduler.Result, error) {
	results := slices.DeleteFunc(all, func(result scheduler.Result) bool { return result.Job != job })
	if len(results) > 0 {
		return results, nil
	}
	status, err := r.Status(ctx)
	if err != nil || slices.ContainsFunc(status.Jobs, func(j scheduler.JobStatus) bool { return j.Name == job }) {
		return results, err
	}
	if role := status.Roles[0]; role.Term == 0 {
		err = fmt.Errorf("%w %.80q: role %q has never had a leader", scheduler.ErrUnknownJob, job, role.Role)
	} else {
		err = fmt.Errorf("%w %.80q in role %q", scheduler.ErrUnknownJob, job, role.Role)
	}
	return nil, r.explain(ctx, job, err)
}

func showList[T any](r *remote, list []T, limit uint, ifEmpty string, row func(T) []string, header ...string) error {
	shown := list
	if limit > 0 && limit < uint(len(list)) {
		shown = list[:limit]
	}
	if r.output.isJSON() || len(list) == 0 {
		return report(r, shown, "%s", ifEmpty)
	}
	rows := [][]string{header}
	for _, item := range shown {
		rows = append(rows, row(item))
	}
	if len(shown) < len(list) && !r.cmd.Flags().Changed("limit") {
		defer fmt.Fprintf(r.cmd.ErrOrStderr(), "%d more; -n 0 shows all\n", len(list)-len(shown))
	}
	return printTable(r.cmd.OutOrStdout(), rows)
}

func termRow(t scheduler.TermSpan) []string {
	return []string{number(t.Term), t.Identity, stamp(t.Start), stamp(t.End)}
}

func resultRow(r scheduler.Result) []string {
	took := ""
	if r.Attempt > 0 {
		took = span(r.Duration)
	}
	text := []rune(detail(r))
	if len(text) > detailRunes { // a command's last words are at the end
		text = slices.Concat(text[:detailRunes/3], []rune(" … "), text[len(text)-detailRunes*2/3:])
	}
	return []string{r.Job, stamp(r.Tick), stamp(r.Started), took, r.Identity, number(r.Term), number(r.Attempt), string(r.Outcome), string(text)}
}

func detail(r scheduler.Result) string {
	text := r.Error + r.Reason
	if r.Count > 1 {
		text = fmt.Sprintf("%s: %d ticks, up to %s", text, r.Count, stamp(r.LastTick))
	}
	switch {
	case r.Triggered && text == "":
		return "triggered"
	case r.Triggered:
		return "triggered; " + text
	}
	return text
}
