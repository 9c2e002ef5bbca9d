package httpapi

import (
	"net/http"
	"slices"
	"time"

	"github.com/leadcron/leadcron/app/internal/health"
	"github.com/leadcron/leadcron/scheduler"
)

// maxNames bounds a list of names in a reply. It is the most jobs that the first release held.
const maxNames = 10_000

// statusReply is a [scheduler.StatusPage], and what only the answering replica knows.
type statusReply struct {
	scheduler.StatusPage
	// Soonest is the earliest next tick of all jobs, or nil.
	Soonest *tickReply `json:"soonest,omitempty"`
	// AttentionByRole counts the jobs in that state, if there are several roles.
	AttentionByRole map[string]int `json:"attentionByRole,omitempty"`

	EveryReplica         []string       `json:"everyReplicaJobs,omitempty"`
	EveryReplicaTroubles []troubleReply `json:"everyReplicaTroubles,omitempty"`
	// UnknownToLeader names this replica's jobs that no leader runs.
	UnknownToLeader  []string  `json:"unknownToLeader,omitempty"`
	ConfigRefused    bool      `json:"configRefused,omitempty"`
	ElectionDisabled bool      `json:"electionDisabled,omitempty"`
	Replica          replica   `json:"replica"`
	Now              time.Time `json:"now"`
}

type tickReply struct {
	Name string    `json:"name"`
	Next time.Time `json:"next"`
}

type troubleReply struct {
	Name          string `json:"name"`
	Stuck         bool   `json:"stuck,omitempty"`
	ScheduleError string `json:"scheduleError,omitempty"`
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
	status, err := a.statusOfAll(r.Context())
	if err != nil {
		return err
	}
	page, err := status.Page(scheduler.StatusQuery{
		Job: parameters.Get("job"), Search: parameters.Get("search"), Task: parameters.Get("task"),
		Role: parameters.Get("role"), State: parameters.Get("state"), Limit: limit, After: parameters.Get("after"),
	})
	if err != nil {
		return err
	}
	own := a.Scheduler.Jobs()
	attention := attentionByRole(status)
	if parameters.Get("role") != "" {
		status = status.OfRole(role.Elector.Role())
	}
	unknown := health.UnknownToLeader(own, a.Roles[0].Elector.Role(), status)
	answer := statusReply{
		StatusPage: page, AttentionByRole: attention, Soonest: soonest(status.Jobs),
		UnknownToLeader: unknown[:min(len(unknown), maxNames)], ConfigRefused: a.ConfigRefused(), ElectionDisabled: a.ElectionDisabled,
		Replica: role.replica(), Now: time.Now().UTC(),
	}
	for _, job := range own {
		if job.EveryReplica {
			answer.EveryReplica = append(answer.EveryReplica, job.Name)
		}
	}
	for _, trouble := range a.Scheduler.Troubles() {
		if slices.Contains(answer.EveryReplica, trouble.Job) {
			answer.EveryReplicaTroubles = append(answer.EveryReplicaTroubles, troubleReply{trouble.Job, trouble.Stuck, trouble.ScheduleError})
		}
	}
	reply(w, http.StatusOK, answer)
	return nil
}

func soonest(jobs []scheduler.JobStatus) (first *tickReply) {
	for i := range jobs {
		if next := jobs[i].Next; next != nil && (first == nil || next.Before(first.Next)) {
			first = &tickReply{jobs[i].Name, *next}
		}
	}
	return first
}
