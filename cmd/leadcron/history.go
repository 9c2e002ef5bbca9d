package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	tableRows   = 50
	detailRunes = 120
)

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [JOB | SELECTOR]",
		Short: "Show recent runs and skipped ticks, or recent terms",
		Long: `Show what ran, what did not and why, newest first. Each attempt has a row.

On PostgreSQL every result is kept for leader.history-retention. Elsewhere the
history is bounded and written a few seconds late, and a warning says where it may
lack what was asked for. A table shortens long errors; -o json has all that is stored.`,
		Example: `  leadcron history --since 12h
  leadcron history --outcome failed --since 2030-01-30 --until 2030-01-31
  leadcron history digest -n 1 -o json
  leadcron history --task charge --outcome failed
  leadcron history --terms`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeJob,
	}
	flags := cmd.Flags()
	limit := flags.UintP("limit", "n", 0, fmt.Sprintf("show the newest `N`, or up to 20000 for 0 (default: %d in a table, 0 in JSON)", tableRows))
	selected := selectorFlags(cmd, "show the results of the")
	terms := flags.Bool("terms", false, "show who led when, instead of runs")
	outcome := flags.String("outcome", "", "show only this `OUTCOME`: succeeded, failed, timed-out, cancelled, interrupted or skipped")
	since := flags.String("since", "", "show results from this `TIME` on: 12h for that long ago, or 2030-01-31T06:00 in the job's zone, or else the config's")
	until := flags.String("until", "", "show results up to this `TIME`")
	after := flags.String("after", "", "show the page that follows this `PLACE`, which the page before has named")
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		if !flags.Changed("limit") && !r.output.isJSON() {
			*limit = tableRows
		}
		q := scheduler.HistoryQuery{Job: argAt(args, 0), Outcome: scheduler.Outcome(*outcome), Limit: int(min(*limit, math.MaxInt32)), After: *after}
		q.Task, q.State = string(selected.task), string(selected.state)
		var errSince, errUntil error
		zone := r.historyZone(ctx, q.Job)
		q.Since, errSince = when.Past(*since, zone, time.Now(), schedule.ParseDuration)
		q.Until, errUntil = when.Past(*until, zone, time.Now(), schedule.ParseDuration)
		switch err := cmp.Or(flagError("--since", errSince), flagError("--until", errUntil)); {
		case err != nil:
			return err
		case *terms && q != scheduler.HistoryQuery{Limit: q.Limit}:
			return usageError{errors.New("terms belong to the role, so --terms takes no job and no filter")}
		case *terms:
			return r.showTerms(ctx, q.Limit)
		}
		sayHowRead(cmd, "--since", q.Since)
		sayHowRead(cmd, "--until", q.Until)
		return r.showResults(ctx, q)
	})
}

// sayHowRead tells of a time that was not read in UTC, which the table has. That goes to
// standard error, since the results are the output.
func sayHowRead(cmd *cobra.Command, flag string, t time.Time) {
	if t.Location() != time.UTC {
		fmt.Fprintln(cmd.ErrOrStderr(), flag, "is", when.Show(t))
	}
}

func (r *remote) showTerms(ctx context.Context, limit int) error {
	history, err := r.HistoryPage(ctx, scheduler.HistoryQuery{Limit: 1})
	if err != nil {
		return err
	}
	terms := history.Terms
	if limit > 0 {
		terms = terms[:min(limit, len(terms))]
	}
	return showList(r, terms, "no term is recorded", termRow, withRole(r.hasSeveralRoles(), "ROLE", "TERM", "REPLICA", "START", "END")...)
}

func (r *remote) showResults(ctx context.Context, q scheduler.HistoryQuery) error {
	history, err := r.HistoryPage(ctx, q)
	if err != nil {
		return r.explain(ctx, q.Job, err)
	}
	ifEmpty := "nothing has run yet"
	if q != (scheduler.HistoryQuery{Job: q.Job, Limit: q.Limit}) {
		ifEmpty = "no result matches"
	}
	header := withRole(r.hasSeveralRoles(), "ROLE", "JOB", "TICK", "STARTED", "TOOK", "REPLICA", "TERM", "ATTEMPT", "OUTCOME", "DETAIL")
	err = showList(r, history.Results, ifEmpty, resultRow, header...)
	offerNextPage(r.cmd, history.Next)

	// A gap that lies wholly on later pages is told there.
	var pageEnd time.Time
	if history.Next != "" {
		pageEnd = history.Results[len(history.Results)-1].Tick
	}
	for _, gap := range history.Gaps {
		if !gap.To.Before(pageEnd) {
			warn(r.cmd, ofRole(gap.Role)+describeGap(gap))
		}
	}
	return err
}

func describeGap(gap scheduler.HistoryGap) string {
	switch gap.Reason {
	case "unreadable":
		return "its history cannot be read, and is left out; --role shows why"
	case "expired":
		return fmt.Sprintf("results from before %s have expired", stamp(gap.To))
	case "successes-dropped":
		return fmt.Sprintf("up to %s, some results other than failures were dropped to make room", stamp(gap.To))
	case "failures-dropped":
		return fmt.Sprintf("up to %s, some failures were dropped to make room", stamp(gap.To))
	case "unwritten":
		return fmt.Sprintf("results from %s to %s may be missing for a few seconds, until the leader has written them", stamp(gap.From), stamp(gap.To))
	}
	return fmt.Sprintf("results from %s to %s may be missing, since a leader ended before it wrote them", stamp(gap.From), stamp(gap.To))
}

func showList[T any](r *remote, list []T, ifEmpty string, row func(T) []string, header ...string) error {
	if r.output.isJSON() || len(list) == 0 {
		return report(r, list, "%s", ifEmpty)
	}
	rows := [][]string{header}
	for _, item := range list {
		rows = append(rows, row(item))
	}
	return printTable(r.cmd.OutOrStdout(), rows)
}

func termRow(t scheduler.TermSpan) []string {
	return withRole(t.Role != "", t.Role, number(t.Term), t.Identity, stamp(t.Start), stamp(t.End))
}

func resultRow(r scheduler.Result) []string {
	took := ""
	if r.Duration > 0 {
		took = span(r.Duration)
	}
	return withRole(r.Role != "", r.Role,
		r.Job, stamp(r.Tick), stamp(r.Started), took, r.Identity, number(r.Term), number(r.Attempt), string(r.Outcome), detail(r))
}

// shortened cuts the middle out of a long error, since a command's last words are at the end.
func shortened(text string) string {
	runes := []rune(text)
	if len(runes) <= detailRunes {
		return text
	}
	return string(runes[:detailRunes/3]) + " … " + string(runes[len(runes)-detailRunes*2/3:])
}

func detail(r scheduler.Result) string {
	origin := ""
	if r.Triggered {
		origin = "triggered"
	}
	text := shortened(r.Error + r.Reason)
	if r.Count > 1 {
		text = fmt.Sprintf("%s: %d ticks, up to %s", text, r.Count, stamp(r.LastTick))
	}
	return clauses(origin, text, nextTry(r.RetryAt))
}

// nextTry is empty if no retry follows.
func nextTry(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return "next try at " + stamp(at)
}

// clauses joins those that are not empty.
func clauses(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
