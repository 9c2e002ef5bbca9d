package main

import (
	"cmp"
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

func newPutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put (NAME --task TASK (--schedule EXPR | --at TIME) | --from FILE)",
		Short: "Store a job, or replace a stored one",
		Long: `Store a job in the backend, or replace the stored one of that name. It runs a task
of the replicas' config or code, with that task's policies. Putting what is stored
already changes nothing, so the command is safe to repeat.

A one-off whose time has passed runs at once. It is gone once it has succeeded, and
otherwise stays as failed work. The command says what the put has done.

With --from it stores a job for each line of JSON, which has "name" and the fields of
the API's put, in up to 64 KiB. It names each line that it refuses, goes on with the
others, and then exits with 1. --timeout bounds a stall, and not the whole load.`,
		Example: `  leadcron put report-42 --task report --schedule '0 6 * * MON' --zone Europe/Berlin --payload 42
  leadcron put end-trial-7 --task end-trial --at 2030-01-31T14:03:00Z --payload 7
  leadcron put --from jobs.jsonl
  echo '{"name": "report-7", "task": "report", "schedule": "@daily"}' | leadcron put --from -`,
		Args:              oneJobOrFile,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var given apitype.Job
	flags := cmd.Flags()
	flags.StringVar(&given.Task, "task", "", "the `TASK` to run (required without --from)")
	flags.StringArrayVar(&given.Schedules, "schedule", nil, "a schedule, `EXPR`, as in the config; repeat it for several")
	flags.StringVar(&given.At, "at", "", "the `TIME` of the only run")
	flags.StringVar(&given.Zone, "zone", "", "the `ZONE` of the schedule and of times with no offset (default: the task's or the config's)")
	flags.StringVar(&given.Payload, "payload", "", "a `TEXT` of up to 4 KiB for the task")
	flags.StringVar(&given.Owner, "owner", "", "whose job it is: an `OWNER`, such as a customer, by which status and list can pick jobs")
	flags.StringVar(&given.NotBefore, "not-before", "", "run no tick before this date or `TIME`")
	flags.StringVar(&given.NotAfter, "not-after", "", "run no tick after this date or `TIME`")
	flags.StringSliceVar(&given.Except, "except", nil, "skip the ticks that are in this `CALENDAR` of the config; repeat it for several")
	from := flags.String("from", "", "store a job for each line of JSON in this `FILE`; - is standard input")
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		if flags.Changed("from") {
			return putFrom(ctx, r, *from)
		}
		given.Name, given.Role = args[0], r.role
		stored, err := r.all.put(ctx, given, r)
		if err != nil {
			return err
		}
		warn(r.cmd, stored.Warnings...)
		r.warnIfLeaderless(ctx)
		spec, err := stored.Spec(nil)
		if err != nil {
			return fmt.Errorf("%s is stored, but cannot be shown here: %w", stored.Name, err)
		}
		what := fmt.Sprintf("task %s on %s%s", spec.Task, describeTicks(spec), timesAsRead(spec, stored.ReadIn))
		return report(r, stored, "%s", describePut(scheduler.PutEffect(stored.Effect), spec.Name, what))
	})
}

// oneJobOrFile checks that a put has either a name and a task, or --from and nothing that is about one job.
func oneJobOrFile(cmd *cobra.Command, args []string) error {
	flags := cmd.Flags()
	if !flags.Changed("from") {
		return cmp.Or(oneJob(cmd, args), cmd.MarkFlagRequired("task"))
	}
	if len(args) > 0 {
		return errors.New("--from cannot be combined with a name: each line has its own")
	}
	for _, name := range []string{"task", "schedule", "at", "zone", "payload", "owner", "not-before", "not-after", "except", "role"} {
		if flags.Changed(name) {
			return fmt.Errorf("--from cannot be combined with --%s: give that in each line", name)
		}
	}
	return nil
}

// describePut takes what the job runs, and when.
func describePut(effect scheduler.PutEffect, job, what string) string {
	switch effect {
	case scheduler.PutUnchanged:
		return fmt.Sprintf("unchanged: %s is stored already, and runs %s", job, what)
	case scheduler.PutDone:
		return fmt.Sprintf("unchanged: %s has succeeded already, and does not run again", job)
	case scheduler.PutFailed:
		return fmt.Sprintf("unchanged: %s is kept as failed work; leadcron retry %[1]s runs it again", job)
	case scheduler.PutRetried:
		return fmt.Sprintf("stored %s, whose failed work starts again with the new payload", job)
	case scheduler.PutBehindOwed:
		return fmt.Sprintf("stored %s, which runs %s; the run of an earlier put is still going, waiting or kept as failed work", job, what)
	default:
		return fmt.Sprintf("stored %s, which runs %s", job, what)
	}
}

// timesAsRead repeats the times of describeTicks in the zone that they were read in. It is "" for UTC, or with no times.
func timesAsRead(spec scheduler.Spec, readIn string) string {
	zone, err := schedule.LoadZone(readIn)
	if err != nil || zone == time.UTC {
		return ""
	}
	var times []string
	add := func(label string, t time.Time) {
		if !t.IsZero() {
			times = append(times, label+" "+when.Show(t.In(zone)))
		}
	}
	for _, part := range spec.Schedule.Parts() {
		add("at", part.Once())
	}
	add("not before", spec.NotBefore)
	add("not after", spec.NotAfter)
	if len(times) == 0 {
		return ""
	}
	return "; that is " + strings.Join(times, ", ")
}

// zoneOfTask is the config's, or nil if that is not known.
func (r *remote) zoneOfTask(task string) *time.Location {
	if r.hasOnlyLeader {
		return nil
	}
	return cmp.Or(r.config.Tasks[task].TimeZone, r.config.TimeZone)
}

func (r *remote) hasCalendar(name string) bool { return r.config.Calendars[name].Times != nil }

// specOf reads a job as a replica with the config would.
func (r *remote) specOf(given apitype.Job) (scheduler.Spec, error) {
	spec, err := given.Spec(r.zoneOfTask(given.Task))
	if _, taken := r.config.Jobs[spec.Name]; taken {
		return spec, fmt.Errorf("job %q: %w, in %s", spec.Name, scheduler.ErrNameTaken, r.path)
	}
	return spec, err
}

// put takes the job's zone, task and calendars from the config.
func (s backendService) put(ctx context.Context, given apitype.Job, r *remote) (apitype.Stored, error) {
	spec, err := r.specOf(given)
	if err != nil {
		return apitype.Stored{}, err
	}
	effect, err := s.WithCalendars(r.hasCalendar).PutWithEffect(ctx, spec)
	stored := apitype.StoredOf(spec, r.zoneOfTask(spec.Task))
	stored.Effect = string(effect)
	return stored, err
}

func newGetCommand() *cobra.Command {
	return throughBackend(&cobra.Command{
		Use:               "get NAME",
		Short:             "Show a stored job, with its whole payload",
		Example:           `  leadcron get report-42 -o json | jq -r .payload`,
		Args:              oneJob,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, r *remote, args []string) error {
		spec, err := r.Get(ctx, args[0])
		if err != nil {
			return err
		}
		if r.output.isJSON() {
			return printJSON(r.cmd, apitype.JobOf(spec))
		}
		table := listTable{hasRoles: r.hasSeveralRoles(), hasOwners: spec.Owner != ""}
		return printTable(r.cmd.OutOrStdout(), [][]string{table.header(), table.row(spec)})
	})
}

// describeTicks returns a stored job's schedule with its bounds and calendars.
func describeTicks(spec scheduler.Spec) string {
	text := spec.Schedule.String()
	if !spec.NotBefore.IsZero() {
		text += ", not before " + stamp(spec.NotBefore)
	}
	if !spec.NotAfter.IsZero() {
		text += ", not after " + stamp(spec.NotAfter)
	}
	if len(spec.Except) > 0 {
		text += ", except " + strings.Join(spec.Except, " and ")
	}
	return text
}
