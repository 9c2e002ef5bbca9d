package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
)

// This file picks out what needs attention: whatever fires an alert of deploy/alerts.yaml if it lasts.

const (
	// namedInCheck is how many jobs the verdict of --check names.
	namedInCheck = 10
	// longGroupWait is as in the alert LeadcronGroupNotDraining.
	longGroupWait = 5 * time.Minute
	// nearlyFull is as in the alert LeadcronStoreNearlyFull.
	nearlyFull = 0.8
)

func isIn(j scheduler.JobStatus, state string) bool { return slices.Contains(j.States(), state) }

// picked returns the jobs in a state that the query's Job, Search, Task and Owner pick.
func picked(jobs []scheduler.JobStatus, q scheduler.StatusQuery, state string) []scheduler.JobStatus {
	return slices.DeleteFunc(slices.Clone(jobs), func(j scheduler.JobStatus) bool { return !q.Picks(&j) || !isIn(j, state) })
}

// namesPicked is picked for configured jobs of which only the names are known.
func namesPicked(names []string, q scheduler.StatusQuery) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !q.Picks(&scheduler.JobStatus{Name: name}) })
}

// attentionFirst keeps the order otherwise.
func attentionFirst(jobs []scheduler.JobStatus) []scheduler.JobStatus {
	rest := slices.DeleteFunc(slices.Clone(jobs), func(j scheduler.JobStatus) bool { return isIn(j, "attention") })
	return append(picked(jobs, scheduler.StatusQuery{}, "attention"), rest...)
}

// check returns an error that lists what is wrong, or nil. Of jobs and their groups, it looks at those that q picks.
func (r *remote) check(ctx context.Context, status scheduler.Status, q scheduler.StatusQuery) error {
	var problems []string
	if api, throughReplica := r.service.(apiService); throughReplica {
		view, err := api.replicaView(ctx)
		if err != nil {
			return err
		}
		problems = problemsOfReplica(view, q)
		if view.ElectionDisabled { // it has no leader and no ledger
			return verdict(problems)
		}
	} else {
		problems = r.problemsOfConfig(status, q)
	}
	for _, role := range status.Roles {
		problems = append(problems, r.problemsOfRole(role)...)
	}
	troubles, troublesErr := r.findFault(ctx, status, q, needsAttention)
	retries, retriesErr := r.findFault(ctx, status, q, retriesInVain)
	queues, queuesErr := r.findLongQueues(ctx, status, q)
	tasks, tasksErr := r.tasksThatHaveDropped(ctx, status, q)
	problems = slices.Concat(problems, troubles, retries, queues)
	if err := cmp.Or(troublesErr, retriesErr, queuesErr, tasksErr); err != nil {
		problems = append(problems, "not all stored jobs can be checked: "+err.Error())
	}
	dropping, err := r.droppingTicks(ctx, picked(status.Jobs, q, "all"), tasks)
	if err != nil {
		problems = append(problems, "the history cannot be read, so it is not known whether ticks are being dropped: "+err.Error())
	}
	return verdict(append(problems, firstProblems(dropping, "status counts each job's skipped ticks")...))
}

func verdict(problems []string) error {
	if len(problems) == 0 {
		return nil
	}
	lines := []string{"needs attention:"}
	for _, problem := range problems {
		lines = append(lines, inert(problem))
	}
	return errors.New(strings.Join(lines, "\n  "))
}

// firstProblems says where to find the rest, if there are too many.
func firstProblems(problems []string, rest string) []string {
	if len(problems) <= namedInCheck {
		return problems
	}
	return append(problems[:namedInCheck:namedInCheck], fmt.Sprintf("and %d more; %s", len(problems)-namedInCheck, rest))
}

// checkElection comes before the backend is opened, since a config with no election has none.
func checkElection(path string) error {
	if leader, err := config.LoadLeader(path); err == nil && !leader.Enabled {
		return verdict([]string{fmt.Sprintf("the election is disabled in %s, so no leader-only job runs", path)})
	}
	return nil
}

// problemsOfConfig says what a replica with the command's config file would report.
func (r *remote) problemsOfConfig(status scheduler.Status, q scheduler.StatusQuery) (problems []string) {
	if r.hasOnlyLeader {
		// A secret that is absent here need not be so where the replicas run.
		if _, err := (config.Options{SecretsMayBeAbsent: true}).Load(r.path); err != nil {
			problems = append(problems, "a replica would refuse the config file: "+strings.Join(strings.Fields(err.Error()), " "))
		}
	}
	isDisabled := func(name string) bool { return !enabled(r.config.Jobs[name]) }
	for _, role := range status.Roles {
		missing := slices.DeleteFunc(namesPicked(r.unloaded(role.Role, status), q), isDisabled)
		if len(missing) > 0 && role.Error == "" {
			problems = append(problems, r.describeUnloaded(role, missing))
		}
	}
	return problems
}

func (r *remote) problemsOfRole(role scheduler.RoleStatus) (problems []string) {
	if why := r.leaderless(role); why != "" {
		problems = append(problems, why)
	}
	if role.MissingRight != "" {
		problems = append(problems, r.describeMissingRight(role))
	}
	if why := r.lackOfRoom(role); why != "" {
		problems = append(problems, why)
	}
	return append(problems, r.describeLost(role)...)
}

// lackOfRoom is empty unless the role's store is nearly full.
func (r *remote) lackOfRoom(role scheduler.RoleStatus) string {
	if role.Room.Ratio(role.Room.Used()) < nearlyFull {
		return ""
	}
	return r.aboutRole(role, "there is little room for further stored jobs: "+role.Room.String())
}

func waitsLong(g scheduler.GroupStatus) bool {
	return g.Queued > 0 && time.Since(g.OldestQueued) > longGroupWait
}

// longQueues describes the groups in which a job that q picks waits, if the wait there is long.
func longQueues(status scheduler.Status, q scheduler.StatusQuery) (problems []string) {
	queued := picked(status.Jobs, q, "queued")
	for _, g := range status.Groups {
		isInGroup := func(j scheduler.JobStatus) bool { return j.QueuedIn == g.Name && (g.Role == "" || g.Role == j.Role) }
		if waitsLong(g) && slices.ContainsFunc(queued, isInGroup) {
			problems = append(problems, fmt.Sprintf("%sa tick has waited for %s in group %q, which has %s queued",
				ofRole(g.Role), span(time.Since(g.OldestQueued)), g.Name, countOf(g.Queued, "job")))
		}
	}
	return problems
}

// describeTroubles has a text for each job that q picks and that needs attention.
func describeTroubles(jobs []scheduler.JobStatus, q scheduler.StatusQuery) (problems []string) {
	for _, j := range picked(jobs, q, "attention") {
		problems = append(problems, describeTrouble(j))
	}
	return problems
}

func describeTrouble(j scheduler.JobStatus) string {
	text := fmt.Sprintf("job %q is %s", j.Name, state(j))
	if state(j) == "idle" {
		text = fmt.Sprintf("job %q is failing", j.Name)
	}
	if why := cmp.Or(j.Damaged, j.StuckReason, j.ScheduleError, j.Moving, j.Blocked); why != "" {
		text += ": " + why
	}
	if isIn(j, "failing") {
		text += fmt.Sprintf(": its last run %s: %s", j.Last.Outcome, j.Last.Error+j.Last.Reason)
	}
	if j.Stranded > 0 {
		text += fmt.Sprintf(", and is still owed %s: put the job back until they have run, or forget it", countOf(int(j.Stranded), "run"))
	}
	if len(j.Failed) > 0 {
		text += "; " + describeFailedWork(j)
	}
	return text
}
