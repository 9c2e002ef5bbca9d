package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
)

// This file is what status --check learns from the replica that --url names, and from no backend.

func (s apiService) replicaView(ctx context.Context) (apitype.ReplicaView, error) {
	return call[apitype.ReplicaView](ctx, s, apiRequest{method: http.MethodGet, path: []string{"status"}, query: query{"role": s.role, "summary": "true", "limit": "1"}})
}

// problemsOfReplica leaves out those of the jobs that q does not pick.
func problemsOfReplica(v apitype.ReplicaView, q scheduler.StatusQuery) (problems []string) {
	identity := v.Replica.Identity
	if v.ConfigRefused {
		problems = append(problems, identity+" refuses its config file, and runs the last good one; its log names the mistake")
	}
	if v.LogDropped {
		problems = append(problems, identity+" drops log lines, because its log is not being read")
	}
	for _, role := range slices.Sorted(maps.Keys(v.WriteFaults)) {
		problems = append(problems, fmt.Sprintf("writes to the ledger of role %q keep failing: %s", role, v.WriteFaults[role]))
	}
	switch unknown := namesPicked(v.UnknownToLeader, q); {
	case len(unknown) == 0:
	case v.ElectionDisabled:
		problems = append(problems, fmt.Sprintf("the election is disabled, so %s does not run: %.400s", identity, strings.Join(unknown, ", ")))
	default:
		problems = append(problems, hasNotLoaded("the latest leader", identity, unknown))
	}

	ofJobs := describeTroubles(everyReplicaJobs(v), q)
	for _, job := range namesPicked(slices.Sorted(maps.Keys(v.EveryReplicaDropping)), q) {
		ofJobs = append(ofJobs, describeDropping(subjectOf(job, ""), v.EveryReplicaDropping[job]))
	}
	for _, problem := range firstProblems(ofJobs, "/api/v1/status lists them") {
		problems = append(problems, fmt.Sprintf("on %s, %s", identity, problem))
	}
	return problems
}

// everyReplicaJobs has an entry for each trouble and each failure.
func everyReplicaJobs(v apitype.ReplicaView) (jobs []scheduler.JobStatus) {
	for _, j := range v.EveryReplicaTroubles {
		jobs = append(jobs, scheduler.JobStatus{Name: j.Name, Stuck: j.Stuck, ScheduleError: j.ScheduleError})
	}
	for _, j := range v.EveryReplicaFailures {
		jobs = append(jobs, scheduler.JobStatus{Name: j.Name, Last: &scheduler.Result{Outcome: j.Outcome, Error: j.Error}})
	}
	return jobs
}
