package main

import (
	"context"
	"encoding/json"
	"time"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/scheduler"
)

// service is what a command can ask of a fleet: through its backend, or through one
// replica's HTTP API. The exported methods are those of [scheduler.Control].
type service interface {
	Summary(context.Context) (scheduler.Status, error)
	StatusPage(context.Context, scheduler.StatusQuery) (scheduler.StatusPage, error)
	JobStatus(ctx context.Context, job string) (scheduler.JobStatus, error)
	Role(context.Context) (scheduler.RoleStatus, error)
	HistoryPage(context.Context, scheduler.HistoryQuery) (scheduler.History, error)
	Logs(ctx context.Context, job, id string) (scheduler.Logs, error)

	TriggerWith(ctx context.Context, job string, o scheduler.TriggerOptions) (id string, _ error)
	Wait(ctx context.Context, id string) (scheduler.Result, error)
	Backfill(ctx context.Context, job string, from, to time.Time) (scheduler.BackfillStatus, error)
	Cancel(ctx context.Context, job, id string) (scheduler.Cancellation, error)
	Retry(context.Context, scheduler.Where) (int, error)
	Discard(context.Context, scheduler.Where) (int, error)
	PauseWith(ctx context.Context, job string, o scheduler.PauseOptions) error
	PauseWhere(context.Context, scheduler.Where, scheduler.PauseOptions) (int, error)
	ResumeWhere(context.Context, scheduler.Where, scheduler.ResumeOptions) (int, error)
	Rewind(ctx context.Context, job string) error
	Forget(ctx context.Context, job string) error
	ForgetUnknown(context.Context) (int, error)
	ForgetLost(context.Context) (int, error)
	Yield(context.Context) (scheduler.RoleStatus, error)

	Get(ctx context.Context, name string) (scheduler.Spec, error)
	List(context.Context, scheduler.ListQuery) (specs []scheduler.Spec, next string, _ error)
	DeleteWhere(context.Context, scheduler.Where, scheduler.DeleteOptions) (int, error)
	put(context.Context, apitype.Job, *remote) (apitype.Stored, error)
	// preparePuts takes up to partSize of jobs, and does what needs no connection.
	preparePuts(jobs []json.RawMessage, r *remote) sendPart
	partSize() partSize
	// roleStatuses returns the Roles of Summary.
	roleStatuses(context.Context) ([]scheduler.RoleStatus, error)
	// timeZone returns the config's.
	timeZone(context.Context, *remote) (*time.Location, error)

	// forRole and forJob return the service of one role: the one that is named, or that has the job.
	forRole(role string) (service, error)
	forJob(ctx context.Context, job string) (service, error)
}

// backendService is a service that is reached through its backend.
type backendService struct{ *scheduler.Control }

func (s backendService) forRole(role string) (service, error) {
	control, err := s.For(role)
	return backendService{control}, err
}

func (s backendService) forJob(ctx context.Context, job string) (service, error) {
	control, err := s.ForJob(ctx, job)
	return backendService{control}, err
}
