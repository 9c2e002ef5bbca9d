package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/app/internal/health"
	"github.com/leadcron/leadcron/internal/dropping"
	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/scheduler"
)

// maxNames bounds a list of names in a reply.
const maxNames = 10_000

// logDropMemory is how long a dropped log line is reported, as in the alert LeadcronLogDropped.
const logDropMemory = 10 * time.Minute

// statusReply is a [scheduler.StatusPage], and what only the answering replica knows.
type statusReply struct {
	scheduler.StatusPage
	// Soonest is the earliest next tick of all jobs, or nil.
	Soonest *tickReply `json:"soonest,omitempty"`
	// AttentionByRole counts the jobs in that state, if there are several roles.
	AttentionByRole map[string]int `json:"attentionByRole,omitempty"`

	apitype.ReplicaView
	Now time.Time `json:"now"`
}

type tickReply struct {
	Name string    `json:"name"`
	Next time.Time `json:"next"`
}

func (a *api) status(w http.ResponseWriter, r *http.Request) error {
	parameters := r.URL.Query()
	limit, err := limitIn(parameters)
	if err != nil {
		return err
	}
	role, err := a.findRole(parameters.Get("role"))
	if err != nil {
		return err
	}
	onlySummary, err := option(r, "summary")
	if err != nil {
		return err
	}
	status, err := a.summary(r.Context())
	if err != nil {
		return err
	}
	query := scheduler.StatusQuery{
		Job: parameters.Get("job"), Search: parameters.Get("search"), Task: parameters.Get("task"), Owner: parameters.Get("owner"),
		State: parameters.Get("state"), Limit: limit, After: parameters.Get("after"),
	}
	if len(a.Roles) > 1 { // picking the only role would just copy all jobs
		query.Role = parameters.Get("role")
	}
	page, err := status.Page(query)
	if err == nil && len(page.Omitted) > 0 && !onlySummary {
		page, err = a.pages.Get(r.Context(), fmt.Sprintf("%#v", query), func(ctx context.Context) (scheduler.StatusPage, error) {
			return a.Control.StatusPage(ctx, query)
		})
	}
	if err != nil {
		return err
	}
	answer := statusReply{StatusPage: page, Now: time.Now().UTC()}
	answer.ReplicaView = apitype.ReplicaView{
		Replica: role.replica(), ConfigRefused: a.Roles[0].Counters.ConfigRefused(), ElectionDisabled: a.ElectionDisabled,
		WriteFaults: a.writeFaults(query.Role), LogDropped: time.Since(logqueue.LastDrop(a.Log)) < logDropMemory,
	}
	own := a.Scheduler.Jobs()
	a.addEveryReplicaJobs(&answer, own)
	answer.AttentionByRole = attentionByRole(status)
	if query.Role != "" { // the rest is about all of that role's jobs, also those on other pages
		status.Roles = slices.DeleteFunc(slices.Clone(status.Roles), func(r scheduler.RoleStatus) bool { return r.Role != query.Role })
		status.Jobs = slices.DeleteFunc(slices.Clone(status.Jobs), func(j scheduler.JobStatus) bool { return j.Role != query.Role })
	}
	unknown := health.UnknownToLeader(own, a.Roles[0].Elector.Role(), status)
	answer.UnknownToLeader = unknown[:min(len(unknown), maxNames)]
	answer.Soonest = soonest(status.Jobs, page.Omitted)
	reply(w, http.StatusOK, answer)
	return nil
}

// writeFaults is about one role, or all for an empty name.
func (a *api) writeFaults(only string) map[string]string {
	faults := map[string]string{}
	for _, role := range a.Roles {
		name := role.Elector.Role()
		if err := role.Counters.Recent.WriteFault(); err != nil && (only == "" || only == name) {
			faults[name] = err.Error()
		}
	}
	return faults
}

// addEveryReplicaJobs describes those among own, which no ledger has.
func (a *api) addEveryReplicaJobs(answer *statusReply, own []scheduler.Job) {
	counters := a.Roles[0].Counters
	answer.EveryReplicaDropping = map[string]dropping.Share{}
	for _, job := range own {
		if !job.EveryReplica {
			continue
		}
		answer.EveryReplica = append(answer.EveryReplica, job.Name)
		last := counters.StatusOf(job).Last
		if !job.Disabled && last != nil && last.Outcome.IsFailure() {
			answer.EveryReplicaFailures = append(answer.EveryReplicaFailures, apitype.Failure{Name: job.Name, Outcome: last.Outcome, Error: last.Error})
		}
		if share, isDropping := dropping.Judge(counters.Recent.ResultsOf(job.Name), answer.Now); isDropping {
			answer.EveryReplicaDropping[job.Name] = share
		}
	}
	for _, trouble := range a.Scheduler.Troubles() {
		if slices.Contains(answer.EveryReplica, trouble.Job) {
			answer.EveryReplicaTroubles = append(answer.EveryReplicaTroubles, apitype.Trouble{Name: trouble.Job, Stuck: trouble.Stuck, ScheduleError: trouble.ScheduleError})
		}
	}
}

func soonest(jobs []scheduler.JobStatus, omitted []scheduler.OmittedJobs) (first *tickReply) {
	for _, task := range omitted {
		if task.NextJob != "" && (first == nil || task.Next.Before(first.Next)) {
			first = &tickReply{task.NextJob, task.Next}
		}
	}
	for i := range jobs {
		if next := jobs[i].Next; next != nil && (first == nil || next.Before(first.Next)) {
			first = &tickReply{jobs[i].Name, *next}
		}
	}
	return first
}
