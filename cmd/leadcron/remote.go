package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// remote is one command's connection to a service.
type remote struct {
	service
	cmd    *cobra.Command
	output *output
	// timeout is that of the flag. A command that streams applies it to each step.
	timeout time.Duration
	// config is from the file at path, or has only what --url has told. hasOnlyLeader says
	// that the file's other sections are left out.
	config        *config.Config
	path          string
	hasOnlyLeader bool
	// all serves every role, and service only the one that role names, unless that is empty.
	all  service
	role string
	// backends are those that are open, the main role's first.
	backends []*leader.Backend
}

// oneJob checks that a command names one job.
func oneJob(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("want the name of one job, not %d arguments", len(args))
	}
	return nil
}

// argAt returns "" for an argument that is left out.
func argAt(args []string, i int) string {
	if i >= len(args) {
		return ""
	}
	return args[i]
}

// completeJob offers the config's jobs, for the first argument.
func completeJob(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return complete(cmd, prefix, func(c *config.Config) []string { return slices.Sorted(maps.Keys(c.Jobs)) })
}

// complete offers names from the config. It contacts no backend, so it never stalls a shell.
func complete(cmd *cobra.Command, prefix string, namesIn func(*config.Config) []string) ([]string, cobra.ShellCompDirective) {
	c, err := config.Load(cmd.Flag("config").Value.String())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	other := func(name string) bool { return !strings.HasPrefix(name, prefix) }
	return slices.DeleteFunc(namesIn(c), other), cobra.ShellCompDirectiveNoFileComp
}

// explain adds the likely cause to the error for an unknown job.
func (r *remote) explain(ctx context.Context, job string, err error) error {
	if !errors.Is(err, scheduler.ErrUnknownJob) {
		return err
	}
	entry, inFile := r.config.Jobs[job]
	if inFile && !leaderOnly(entry) {
		return fmt.Errorf("%w: it runs on every replica, so the ledger has no record of it", err)
	}
	if _, isTask := r.config.Tasks[job]; isTask && !inFile {
		return fmt.Errorf("%w: it is a task, which runs only for a stored job or a notification; see leadcron put --help", err)
	}
	status, unread := r.all.Summary(ctx)
	switch {
	case unread != nil:
		return err
	case !slices.ContainsFunc(status.Roles, func(role scheduler.RoleStatus) bool { return role.Term > 0 }):
		return fmt.Errorf("%w%s", err, r.wrongPlace(status.Roles[0]))
	case inFile && r.role != "" && r.role != r.config.RoleOf(job):
		return fmt.Errorf("%w: %s has it in role %q", err, r.path, r.config.RoleOf(job))
	case inFile:
		return fmt.Errorf("%w: it is in %s, but the latest leader has not loaded it", err, r.path)
	}
	nearest, distance := "", min(3, len(job))
	for _, j := range slices.Concat(status.Jobs, r.omittedNear(ctx, status, job)) {
		if d := levenshtein.ComputeDistance(strings.ToLower(job), strings.ToLower(j.Name)); d < distance && j.Name != job {
			nearest, distance = j.Name, d
		}
	}
	if nearest != "" {
		return fmt.Errorf("%w; did you mean %q?", err, nearest)
	}
	return fmt.Errorf("%w; leadcron status lists the jobs", err)
}

// omittedNear returns jobs that the summary may lack, and whose names differ from the given one only towards the end.
func (r *remote) omittedNear(ctx context.Context, summary scheduler.Status, job string) []scheduler.JobStatus {
	if len(summary.Omitted) == 0 {
		return nil
	}
	page, _ := r.all.StatusPage(ctx, scheduler.StatusQuery{After: job[:max(len(job)-2, 0)], Limit: pageOfLargeStore}) // a hint can do without
	return page.Jobs
}

func leaderOnly(j config.Job) bool { return j.LeaderOnly == nil || *j.LeaderOnly }
func enabled(j config.Job) bool    { return j.Enabled == nil || *j.Enabled }

// fellToFiles reports whether the backend in use is "file" only because nothing chose another.
func (r *remote) fellToFiles(kind string) bool {
	return r.config.Leader.Backend == "auto" && kind == "file"
}

// wrongPlace is advice for a role with no leader, which may be sought on the wrong backend.
func (r *remote) wrongPlace(role scheduler.RoleStatus) string {
	if r.fellToFiles(role.Backend) {
		return " on the file backend; if the replicas run in Kubernetes, add --kubeconfig"
	}
	return " on the " + role.Backend + " backend"
}

// leaderless says why no leader-only job runs now, or returns "".
func (r *remote) leaderless(role scheduler.RoleStatus) string {
	switch {
	case role.Error != "":
		return fmt.Sprintf("role %q cannot be read, so its jobs are not shown: %s", role.Role, role.Error)
	case role.Foreign:
		return fmt.Sprintf("%s holds role %q and is not a leadcron replica", role.Leader, role.Role)
	case role.Leader != "":
		return ""
	case role.Term == 0:
		return fmt.Sprintf("role %q has no leader, and has never had one%s", role.Role, r.wrongPlace(role))
	case r.fellToFiles(role.Backend):
		return fmt.Sprintf("role %q has no leader%s", role.Role, r.wrongPlace(role))
	}
	return fmt.Sprintf("role %q has no leader", role.Role)
}

// warnIfLeaderless follows a request that is recorded, so it does not fail.
func (r *remote) warnIfLeaderless(ctx context.Context) {
	if role, err := r.Role(ctx); err == nil {
		if why := r.leaderless(role); why != "" {
			warn(r.cmd, why+"; the request is recorded for the next leadcron leader")
		}
	}
}

// report prints result as JSON, or else the sentence.
func report[T any](r *remote, result T, format string, args ...any) error {
	if r.output.isJSON() {
		return printJSON(r.cmd, result)
	}
	_, err := fmt.Fprintln(r.cmd.OutOrStdout(), inert(fmt.Sprintf(format, args...)))
	return err
}
