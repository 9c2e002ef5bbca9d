package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	maxComingTicks = 5
	// maxFollowers bounds the followers whose status is read, since each takes a read of its own.
	maxFollowers = 10
)

// detailReply is what the status page shows of one job, but for its history and output.
type detailReply struct {
	Job  scheduler.JobStatus  `json:"job"`
	Role scheduler.RoleStatus `json:"role"`
	// Coming begins with the job's next tick.
	Coming      []time.Time                 `json:"coming,omitempty"`
	Checkpoints []scheduler.SavedCheckpoint `json:"checkpoints,omitempty"`
	// FollowUps has the ticks of the upstream job's successes for which this job has yet to run.
	FollowUps []time.Time `json:"followUps,omitempty"`
	// Followers has the first jobs that come after this one, and MoreFollowers counts the rest.
	Followers     []scheduler.JobStatus `json:"followers,omitempty"`
	MoreFollowers int                   `json:"moreFollowers,omitempty"`
	// These name the tasks that are notified.
	OnFailure  string `json:"onFailure,omitempty"`
	OnSuccess  string `json:"onSuccess,omitempty"`
	OnRecovery string `json:"onRecovery,omitempty"`
	// ReadOnly says that no token is set, so that every change is refused.
	ReadOnly bool            `json:"readOnly,omitempty"`
	Replica  apitype.Replica `json:"replica"`
	Now      time.Time       `json:"now"`
}

// jobDetail reads only the job and its followers, so its cost does not grow with the stored jobs.
func (a *api) jobDetail(w http.ResponseWriter, r *http.Request) error {
	ctx, name := r.Context(), r.PathValue("name")
	control, err := a.controlOfJob(r)
	if err != nil {
		return err
	}
	job, err := control.JobDetail(ctx, name)
	if err != nil {
		return err
	}
	answer := detailReply{Job: job.JobStatus, FollowUps: job.FollowUps, ReadOnly: a.Access().Token == ""}
	answer.Role, err = control.Role(ctx)
	if err != nil {
		return err
	}
	role, err := a.findRole(answer.Role.Role)
	if err != nil {
		return err
	}
	own := a.Scheduler.Jobs()
	if err := answer.addFollowers(ctx, control, own); err != nil {
		return err
	}
	for _, checkpoint := range job.Checkpoints {
		checkpoint.Data = a.Secrets.MaskPart(checkpoint.Data, 0, len(checkpoint.Data))
		answer.Checkpoints = append(answer.Checkpoints, checkpoint)
	}
	definition := a.definitionOf(answer.Job, own)
	answer.OnFailure, answer.OnSuccess, answer.OnRecovery = definition.OnFailure, definition.OnSuccess, definition.OnRecovery
	answer.Coming = a.comingTicks(job, definition)
	answer.Replica, answer.Now = role.replica(), time.Now().UTC()
	reply(w, http.StatusOK, answer)
	return nil
}

// addFollowers looks for them among this replica's jobs, since a stored job cannot follow another.
func (d *detailReply) addFollowers(ctx context.Context, control *scheduler.Control, own []scheduler.Job) error {
	read := 0
	for _, job := range own {
		if job.After != d.Job.Name {
			continue
		}
		if read == maxFollowers {
			d.MoreFollowers++
			continue
		}
		read++
		status, err := control.JobStatus(ctx, job.Name)
		if errors.Is(err, scheduler.ErrUnknownJob) {
			status = scheduler.JobStatus{Name: job.Name, Role: d.Job.Role, After: job.After, Unknown: true}
		} else if err != nil {
			return err
		}
		d.Followers = append(d.Followers, status)
	}
	return nil
}

// definitionOf returns this replica's job or, for a stored job, its task. It has no name if the replica lacks it.
func (a *api) definitionOf(job scheduler.JobStatus, own []scheduler.Job) scheduler.Job {
	name, definitions := job.Name, own
	if job.Task != "" {
		name, definitions = job.Task, a.Scheduler.Tasks()
	}
	i := slices.IndexFunc(definitions, func(d scheduler.Job) bool { return d.Name == name })
	if i < 0 {
		return scheduler.Job{}
	}
	return definitions[i]
}

// comingTicks gives only the next tick where the later ones are not known: for a fixed delay,
// for a custom schedule, and for a job whose bounds and calendars this replica lacks.
func (a *api) comingTicks(job scheduler.JobDetail, definition scheduler.Job) []time.Time {
	if job.Next == nil {
		return nil
	}
	coming := []time.Time{*job.Next}
	filter, hasFilter := definition.Filter(), job.Task == "" && definition.Name != ""
	zone := cmp.Or(definition.Schedule.Zone(), definition.TimeZone)
	if job.Spec != nil {
		filter, hasFilter = a.filterOf(job.Spec)
		zone = cmp.Or(job.Spec.Schedule.Zone(), zone)
	}
	ticks, err := schedule.Parse(job.Schedule)
	if err != nil { // the ledger has only a part of a long text
		ticks, err = schedule.Parse(definition.Schedule.String())
	}
	if err != nil || !hasFilter || ticks.IsFixedDelay() {
		return coming
	}
	ticks = ticks.In(zone)
	for len(coming) < maxComingTicks {
		tick := ticks.Next(coming[len(coming)-1])
		if !tick.IsZero() {
			tick, _ = filter.FirstAllowed(ticks, tick)
		}
		if tick.IsZero() {
			break
		}
		coming = append(coming, tick)
	}
	return coming
}

// filterOf returns a stored job's bounds and calendars, if this replica has those calendars.
func (a *api) filterOf(spec *scheduler.Spec) (_ schedule.Filter, ok bool) {
	filter := schedule.Filter{NotBefore: spec.NotBefore, NotAfter: spec.NotAfter}
	for _, name := range spec.Except {
		filter.Except = append(filter.Except, a.Scheduler.Calendar(name))
	}
	return filter, !slices.Contains(filter.Except, nil)
}
