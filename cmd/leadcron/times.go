package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler"
)

// This file finds the zone in which a flag's time is read, if it has no offset.

// configZone is for a time that is about no single job.
func (r *remote) configZone(ctx context.Context) when.Zone {
	return sync.OnceValues(func() (*time.Location, error) { return r.all.timeZone(ctx, r) })
}

// jobZone is for a time that is about a job. It fails if there is no such job.
func (r *remote) jobZone(ctx context.Context, job string) when.Zone {
	return sync.OnceValues(func() (*time.Location, error) {
		status, err := r.JobStatus(ctx, job)
		if err != nil {
			return nil, err
		}
		return apitype.ZoneOf(status.Zone, r.configZone(ctx))
	})
}

// historyZone takes a job that may be "", or one that is gone and has left only its history.
func (r *remote) historyZone(ctx context.Context, job string) when.Zone {
	if job == "" {
		return r.configZone(ctx)
	}
	return sync.OnceValues(func() (*time.Location, error) {
		zone, err := r.jobZone(ctx, job)()
		if errors.Is(err, scheduler.ErrUnknownJob) {
			return r.configZone(ctx)()
		}
		return zone, err
	})
}

func (backendService) timeZone(_ context.Context, r *remote) (*time.Location, error) {
	if r.hasOnlyLeader {
		return nil, when.Mistake(fmt.Sprintf("the time needs an offset such as Z or +01:00, since the time-zone of %s is not known", r.path))
	}
	return r.config.TimeZone, nil
}

// flagError makes a mistake in a flag's time one of usage. Any other error, or nil, stays as it is.
func flagError(flag string, err error) error {
	if when.IsMistake(err) {
		return usageError{fmt.Errorf("%s: %w", flag, err)}
	}
	return err
}
