package httpapi

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
)

// This file finds the zone in which a parameter's time is read, if it has no offset.

// configZone is for a time that is about no single job.
func (a *api) configZone() when.Zone { return when.In(a.TimeZone()) }

// jobZone is for a time that is about a job. It fails if there is no such job.
func (a *api) jobZone(ctx context.Context, control *scheduler.Control, job string) when.Zone {
	return sync.OnceValues(func() (*time.Location, error) {
		if err := a.specs.Wait(ctx); err != nil {
			return nil, err
		}
		status, err := control.JobStatus(ctx, job)
		if err != nil {
			return nil, err
		}
		return apitype.ZoneOf(status.Zone, a.configZone())
	})
}

// historyZone takes a job that may be "", or one that is gone and has left only its history.
func (a *api) historyZone(ctx context.Context, control *scheduler.Control, job string) when.Zone {
	if job == "" {
		return a.configZone()
	}
	return sync.OnceValues(func() (*time.Location, error) {
		zone, err := a.jobZone(ctx, control, job)()
		if errors.Is(err, scheduler.ErrUnknownJob) {
			return a.TimeZone(), nil
		}
		return zone, err
	})
}

// parameterError makes a mistake in a parameter's time a bad request. Any other error, or nil, stays as it is.
func parameterError(name string, err error) error {
	if when.IsMistake(err) {
		return refuse(http.StatusBadRequest, "%s: %w; in a query, a + is written %%2B", name, err)
	}
	return err
}
