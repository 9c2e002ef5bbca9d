package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	maxNextTicks = 1_000_000
	tickLayout   = "Mon 2006-01-02 15:04:05.999 -07:00 MST"
)

// nextQuery is what "leadcron next" was asked.
type nextQuery struct {
	cmd    *cobra.Command
	output *output
	count  int
	from   string
	zone   *time.Location // nil unless --zone was given
}

func newNextCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "next [-- EXPRESSION | JOB]",
		Short: "Show the coming ticks of an expression, or of a config's jobs",
		Long: `Show the coming ticks of an expression, or of the jobs in a config file.

No backend is read, so a fixed rate or delay is shown as for a job that is first
seen now and whose runs take no time, and jitter is left out. So are the ticks that
a job's not-before, not-after and except exclude.`,
		Example: `  leadcron next --zone Europe/Berlin -- '0 6 * * MON-FRI'
  leadcron next -c leadcron.yaml digest`,
		ValidArgsFunction: completeJob,
	}
	q := nextQuery{cmd: cmd, output: outputFlag(cmd)}
	path := configFlag(cmd)
	zone := cmd.Flags().String("zone", "", "the `ZONE` of a schedule that names none (default: UTC, or the config's)")
	cmd.Flags().StringVar(&q.from, "from", "", "start after this `TIME`, such as 2030-01-31T06:00:00Z or 2030-01-31 (default: now)")
	cmd.Flags().IntVarP(&q.count, "count", "n", 5, "show `N` ticks")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if q.count < 1 || q.count > maxNextTicks {
			return usageError{fmt.Errorf("-n %d is not from 1 to %d", q.count, maxNextTicks)}
		}
		if cmd.Flags().Changed("zone") {
			if q.zone, err = schedule.LoadZone(*zone); err != nil {
				return usageError{err}
			}
		}
		// No expression is a valid job name.
		isJob := len(args) == 1 && names.CheckJob(args[0]) == nil && cmd.ArgsLenAtDash() < 0
		switch {
		case len(args) > 1:
			return usageError{fmt.Errorf("got %d arguments; put the expression in quotes, as in '0 6 * * *', so that the shell leaves it alone", len(args))}
		case len(args) == 0 || isJob || cmd.Flags().Changed("config"):
			return q.showJobs(*path, args)
		}
		return q.showExpression(args[0])
	}
	return cmd
}

func (q nextQuery) showExpression(expr string) error {
	s, err := schedule.ParseAtIn(expr, cmp.Or(q.zone, time.UTC))
	if err != nil {
		return usageError{err}
	}
	ticks, _, err := q.ticks(s.In(q.zone).In(time.UTC), schedule.Filter{})
	if err != nil {
		return err
	}
	warn(q.cmd, s.Warnings()...)
	if q.output.isJSON() {
		return printJSON(q.cmd, ticks)
	}
	for _, line := range tickLines(ticks) {
		if _, err := fmt.Fprintln(q.cmd.OutOrStdout(), line); err != nil {
			return err
		}
	}
	return nil
}

// comingTicks is one job in the output of "leadcron next".
type comingTicks struct {
	Name     string      `json:"name"`
	Schedule string      `json:"schedule"`
	Enabled  bool        `json:"enabled"`
	Next     []time.Time `json:"next"`
	// Excluded says why Next is short, if bounds or calendars are the cause.
	Excluded string `json:"excluded,omitempty"`
}

// showJobs shows the jobs that are wanted, or else all.
func (q nextQuery) showJobs(path string, wanted []string) error {
	cfg, err := config.Options{SecretsMayBeAbsent: true}.Load(path)
	if err != nil {
		return usageError{err}
	}
	warn(q.cmd, cfg.Warnings...)
	if len(wanted) == 0 {
		wanted = slices.Sorted(maps.Keys(cfg.Jobs))
	}
	if len(wanted) > maxNextTicks/q.count {
		return usageError{fmt.Errorf("%d ticks each for %d jobs is above the limit of %d; name a job or lower -n", q.count, len(wanted), maxNextTicks)}
	}
	jobs := []comingTicks{}
	for _, name := range wanted {
		job, ok := cfg.Jobs[name]
		if !ok {
			return usageError{fmt.Errorf("%s has no job %q; leadcron status shows the next tick of a stored job", path, name)}
		}
		s := job.Schedule.In(q.zone).In(cfg.TimeZone)
		coming := comingTicks{Name: name, Schedule: s.String(), Enabled: enabled(job), Next: []time.Time{}}
		filter, err := cfg.Filter(job, s)
		if err != nil {
			return usageError{err}
		}
		if coming.Enabled {
			if coming.Next, coming.Excluded, err = q.ticks(s, filter); err != nil {
				return err
			}
		}
		jobs = append(jobs, coming)
	}
	if q.output.isJSON() {
		return printJSON(q.cmd, jobs)
	}
	table := tabwriter.NewWriter(q.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JOB\tSCHEDULE\tNEXT")
	for _, job := range jobs {
		lines := tickLines(job.Next)
		switch {
		case !job.Enabled:
			lines = []string{"disabled"}
		case job.Schedule == "":
			lines = []string{"unknown: its schedule is in the Go program"}
		case job.Excluded != "" && len(job.Next) == 0:
			lines = []string{"never: " + job.Excluded}
		case job.Excluded != "":
			lines = append(lines, "then none: "+job.Excluded)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", job.Name, job.Schedule, strings.Join(lines, "\n\t\t"))
	}
	return table.Flush()
}

// ticks returns the coming ticks of s that filter allows, in the zone of s, which
// must be set. If the filter leaves fewer than were asked for, excluded says so.
func (q nextQuery) ticks(s schedule.Schedule, filter schedule.Filter) (ticks []time.Time, excluded string, _ error) {
	from, err := parseFrom(q.from, s.Zone())
	if err != nil {
		return nil, "", flagError("--from", err)
	}
	ticks = []time.Time{}
	for t := filter.First(s, from); !t.IsZero() && t.In(s.Zone()).Year() <= 9999 && len(ticks) < q.count; t = s.Next(t) {
		var gaveUp time.Time
		if t, gaveUp = filter.FirstAllowed(s, t); t.IsZero() {
			return ticks, allExcluded(gaveUp), nil
		}
		ticks = append(ticks, t.In(s.Zone()))
	}
	return ticks, "", nil
}

// allExcluded describes a search for an allowed tick that found none.
func allExcluded(gaveUp time.Time) string {
	if gaveUp.IsZero() {
		return "its bounds or calendars exclude every further tick"
	}
	return "its calendars exclude every further tick up to " + gaveUp.Format(time.DateOnly) + ", where the search stopped"
}

// parseFrom reads a time, in zone unless it has an offset. Empty means now.
func parseFrom(s string, zone *time.Location) (time.Time, error) {
	if s = strings.TrimSpace(s); s == "" || strings.EqualFold(s, "now") {
		return time.Now().Truncate(time.Second), nil
	}
	return when.First(s, when.In(zone))
}

func tickLines(ticks []time.Time) []string {
	if len(ticks) == 0 {
		return []string{"never"}
	}
	lines := make([]string, len(ticks))
	for i, t := range ticks {
		lines[i] = t.Format(tickLayout)
	}
	return lines
}
