package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/scheduler"
)

// totalsAbove is the number of jobs from which a line of totals helps.
const totalsAbove = 20

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [JOB | SELECTOR]",
		Short: "Show who leads, and each job's next tick and last run",
		Long: `Show who leads, and each leader-only job's state, next tick and last run.

It reads the backend, so it works from anywhere that can reach it, and with no
replica running. Jobs that need attention come first. The exit status is 0 whenever
the backend could be read, unless --check is given.

With over 1,000 stored jobs on PostgreSQL, it counts all jobs and shows 100 of them.`,
		Example: `  leadcron status
  leadcron status --check --url http://billing:8080
  leadcron status --state attention
  leadcron status --task charge --state failed
  leadcron status --search report- -n 20
  leadcron status --kubeconfig ~/.kube/config -o json | jq .totals`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeJob,
	}
	var q scheduler.StatusQuery
	cmd.Flags().StringVar(&q.Search, "search", "", "show the jobs whose name has this `TEXT`")
	selected := selectorFlags(cmd, "show the")
	selected.addOwnerFlag(cmd)
	cmd.Flags().IntVarP(&q.Limit, "limit", "n", 0, "show up to `N` jobs (default and most: 10000; default in a large store: 100)")
	cmd.Flags().StringVar(&q.After, "after", "", "show the page that follows this `JOB`")
	check := cmd.Flags().Bool("check", false, "exit with 1, and say why, if anything holds that would fire an alert")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !*check || cmd.Flags().Changed("url") {
			return nil
		}
		return checkElection(cmd.Flag("config").Value.String())
	}
	return throughBackend(cmd, func(ctx context.Context, r *remote, args []string) error {
		q.Job, q.Task, q.State = argAt(args, 0), string(selected.task), string(selected.state)
		q.Owner = string(selected.owner)
		return showStatus(ctx, r, q, *check)
	})
}

func showStatus(ctx context.Context, r *remote, q scheduler.StatusQuery, check bool) error {
	status, err := r.Summary(ctx)
	if err != nil {
		return err
	}
	page, err := r.pageToShow(ctx, status, q)
	if err != nil {
		return err
	}
	if q.Job != "" && page.Matching["all"] == 0 {
		return r.explain(ctx, q.Job, fmt.Errorf("%w %.80q in role %q", scheduler.ErrUnknownJob, q.Job, status.Roles[0].Role))
	}
	r.warnOfStatus(status, page)
	if r.output.isJSON() {
		err = printJSON(r.cmd, page.StatusPage)
	} else {
		page.Jobs = attentionFirst(page.Jobs)
		err = printStatus(r.cmd.OutOrStdout(), page.StatusPage)
	}
	if err != nil || !check {
		return err
	}
	if len(page.Omitted) > 0 { // the check must agree with what is shown, which a replica may have read at another time
		status.Omitted = page.Omitted
	}
	return r.check(ctx, status, q)
}

func (r *remote) warnOfStatus(status scheduler.Status, page shownPage) {
	for _, role := range status.Roles {
		r.warnOfRole(role, status)
	}
	if n := page.Totals["task-missing"]; n > 0 {
		warn(r.cmd, fmt.Sprintf("the latest leader lacks the task of %s; status --state task-missing lists them", countOf(n, "stored job")))
	}
	for _, text := range firstProblems(describeBlocked(page.Jobs), "status --state blocked lists them") {
		warn(r.cmd, text)
	}
	for _, j := range page.Jobs {
		if j.ScheduleError != "" {
			warn(r.cmd, fmt.Sprintf("the schedule of job %q is broken: %s", j.Name, inert(j.ScheduleError)))
		}
		if j.Damaged != "" {
			warn(r.cmd, fmt.Sprintf("job %q does not run until its entry is mended, or dropped with `leadcron forget`: %s", j.Name, inert(j.Damaged)))
		}
		if j.Moving != "" {
			warn(r.cmd, fmt.Sprintf("job %q has yet to arrive in role %q: %s", j.Name, j.Role, inert(j.Moving)))
		}
		if j.StuckReason != "" {
			warn(r.cmd, fmt.Sprintf("a run of job %q is stuck: %s", j.Name, inert(j.StuckReason)))
		}
	}
	if page.hint != "" {
		fmt.Fprintln(r.cmd.ErrOrStderr(), inert(page.hint))
	}
	offerNextPage(r.cmd, page.Next)
}

func (r *remote) warnOfRole(role scheduler.RoleStatus, status scheduler.Status) {
	if role.MissingRight != "" {
		warn(r.cmd, r.describeMissingRight(role))
	}
	r.warnOfLost(role)
	if why := r.leaderless(role); why != "" {
		warn(r.cmd, why)
	}
	if why := r.lackOfRoom(role); why != "" {
		warn(r.cmd, why)
	}
	if missing := r.unloaded(role.Role, status); len(missing) > 0 && role.Error == "" {
		warn(r.cmd, r.describeUnloaded(role, missing))
	}
}

// aboutRole begins a message with the role, if there are several.
func (r *remote) aboutRole(role scheduler.RoleStatus, message string) string {
	if r.hasSeveralRoles() {
		return ofRole(role.Role) + message
	}
	return message
}

func (r *remote) describeMissingRight(role scheduler.RoleStatus) string {
	return r.aboutRole(role, "the replica lacks a right, and does not campaign until it is granted: "+role.MissingRight)
}

func (r *remote) describeUnloaded(role scheduler.RoleStatus, jobs []string) string {
	who := "the latest leader"
	if role.Term == 0 {
		who = "no leader has written the ledger, so leadcron"
	}
	return r.aboutRole(role, hasNotLoaded(who, r.path, jobs))
}

// hasNotLoaded is about the jobs of source, which is a file or a replica.
func hasNotLoaded(who, source string, jobs []string) string {
	return fmt.Sprintf("%s has not loaded these jobs of %s: %.400s", who, source, strings.Join(jobs, ", "))
}

func printStatus(out io.Writer, status scheduler.StatusPage) error {
	now, several := time.Now(), len(status.Roles) > 1
	rows := [][]string{{"ROLE", "LEADER", "TERM", "SINCE", "BACKEND"}}
	for _, role := range status.Roles {
		since := ""
		if role.Leader != "" && !role.Foreign {
			since = relative(role.Since, now)
		}
		if role.Error != "" {
			role.Leader = "unreadable"
		}
		rows = append(rows, []string{role.Role, cmp.Or(role.Leader, "no leader"), number(role.Term), since, role.Backend})
	}
	if err := cmp.Or(printTable(out, rows), printWidePauses(out, status.Status, now)); err != nil || status.Totals["all"] == 0 {
		return err
	}
	rows = [][]string{withRole(several, "ROLE", "JOB", "SCHEDULE", "STATE", "NEXT TICK", "LAST RUN", "LAST SUCCESS", "SKIPPED")}
	for _, j := range status.Jobs {
		var next, last string
		if j.Next != nil {
			next = stampAndDistance(*j.Next, now)
		}
		if j.Last != nil {
			last = fmt.Sprintf("%s %s", j.Last.Outcome, relative(j.Last.Started.Add(j.Last.Duration), now))
		}
		rows = append(rows, withRole(several, j.Role, j.Name, scheduleOf(j), state(j), next, last, relative(j.LastSuccess, now), skipped(j)))
	}
	fmt.Fprintln(out)
	if err := printTable(out, rows); err != nil {
		return err
	}
	err := cmp.Or(
		printRuns(out, status.Jobs, now), printRetries(out, status.Jobs, now), printFailedWork(out, status.Jobs, now),
		printBackfills(out, status.Jobs), printPauses(out, status.Jobs, now), printGroups(out, status.Groups, now))
	if err != nil {
		return err
	}
	if len(status.Jobs) == status.Totals["all"] && len(status.Jobs) <= totalsAbove {
		return nil
	}
	_, err = fmt.Fprintf(out, "\n%d shown of %s\n", len(status.Jobs), totals(status.Totals))
	return err
}

// printRuns lists the runs that are going, if any are.
func printRuns(out io.Writer, jobs []scheduler.JobStatus, now time.Time) error {
	rows := [][]string{{"RUN", "AGE", "REPLICA", "RERUNS", "LAST CHECKPOINT", "ATTEMPT", "LAST ERROR"}}
	for _, j := range jobs {
		for _, run := range j.Running {
			age := span(max(now.Sub(run.FirstStarted), 0))
			rows = append(rows, []string{run.ID, age, run.Identity, number(run.Reruns), relative(run.Checkpointed, now), number(run.Attempt), shortened(run.LastError)})
		}
	}
	return printSection(out, rows)
}

// printPauses lists the jobs' own that have an end or a reason.
func printPauses(out io.Writer, jobs []scheduler.JobStatus, now time.Time) error {
	rows := [][]string{{"PAUSED", "UNTIL", "REASON"}}
	for _, j := range jobs {
		if j.PausedWith == "" && (!j.PausedUntil.IsZero() || j.PauseReason != "") {
			rows = append(rows, []string{j.Name, stampAndDistance(j.PausedUntil, now), j.PauseReason})
		}
	}
	return printSection(out, rows)
}

func printGroups(out io.Writer, groups []scheduler.GroupStatus, now time.Time) error {
	several := len(groups) > 0 && groups[0].Role != ""
	rows := [][]string{withRole(several, "ROLE", "GROUP", "RUNNING", "QUEUED", "OLDEST QUEUED")}
	for _, g := range groups {
		rows = append(rows, withRole(several, g.Role, g.Name, fmt.Sprint(g.Running, " of ", g.MaxConcurrent), number(g.Queued), relative(g.OldestQueued, now)))
	}
	return printSection(out, rows)
}

func scheduleOf(j scheduler.JobStatus) string {
	switch {
	case j.After != "":
		return "after " + j.After
	case j.Task != "":
		return fmt.Sprintf("%s (task %s)", j.Schedule, j.Task)
	}
	return j.Schedule
}

// totals shows "120 jobs, 2 failing, 1 paused".
func totals(byState map[string]int) string {
	parts := []string{countOf(byState["all"], "job")}
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		if n := byState[state]; n > 0 && state != "all" && state != "attention" {
			parts = append(parts, fmt.Sprint(n, " ", state))
		}
	}
	return strings.Join(parts, ", ")
}

// unloaded names the config's leader-only jobs of a role that no ledger has. Go may have given one another role.
func (r *remote) unloaded(role string, status scheduler.Status) []string {
	jobs := maps.Clone(r.config.Jobs)
	for _, j := range status.Jobs {
		if !j.Unknown {
			delete(jobs, j.Name)
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(jobs)), func(name string) bool { return !leaderOnly(jobs[name]) || r.config.RoleOf(name) != role })
}

// skipped counts the ticks that were skipped though nobody asked for that.
func skipped(j scheduler.JobStatus) string {
	var counts []string
	for _, reason := range []string{"missed", "catch-up-window", "overlap"} {
		if n := j.Skips[reason]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, reason))
		}
	}
	return strings.Join(counts, ", ")
}

// state is a job's cell in that column, which leaves out the words that only sort jobs into classes.
func state(j scheduler.JobStatus) string {
	isClass := func(word string) bool {
		return slices.Contains([]string{"stored", "failing", "attention", "all"}, word)
	}
	return cmp.Or(strings.Join(slices.DeleteFunc(j.States(), isClass), ","), "idle")
}
