// Package specjson is a stored job as the command line and the HTTP API take and show it.
package specjson

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/jobspec"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Job has either a Schedule or At.
type Job struct {
	Name         string `json:"name"`
	Task         string `json:"task"`
	Schedule     string `json:"schedule,omitempty"`
	InitialDelay string `json:"initialDelay,omitempty"`
	At           string `json:"at,omitempty"`
	Zone         string `json:"zone,omitempty"`
	Payload      string `json:"payload,omitempty"`
}

// Page is a part of the list of stored jobs.
type Page struct {
	Jobs []Job `json:"jobs"`
	// Next is the "after" of the next page, or empty on the last.
	Next string `json:"next,omitempty"`
}

// Of returns a Job that reads back as s.
func Of(s jobspec.Spec) Job {
	j := Job{Name: s.Name, Task: s.Task, Schedule: s.Schedule.String(), Payload: s.Payload}
	if once := s.Schedule.Once(); !once.IsZero() {
		j.Schedule, j.At = "", once.Format(time.RFC3339Nano)
	} else if zone := s.Schedule.Zone(); zone != nil {
		j.Zone = zone.String()
	}
	if encoded, err := jobspec.Encode(s); err == nil && encoded.InitialDelay > 0 {
		j.InitialDelay = encoded.InitialDelay.String()
	}
	return j
}

// PageOf takes what Control.List returns.
func PageOf(specs []jobspec.Spec, next string) Page {
	page := Page{Jobs: make([]Job, len(specs)), Next: next}
	for i, spec := range specs {
		page.Jobs[i] = Of(spec)
	}
	return page
}

// Spec reads a Job. zoneOfAt, which may be nil, is for an At that has neither an
// offset nor a Zone. Its errors match [jobspec.ErrBadSpec].
func (j Job) Spec(zoneOfAt *time.Location) (jobspec.Spec, error) {
	ticks, err := j.schedule(zoneOfAt)
	if err != nil {
		return jobspec.Spec{}, fmt.Errorf("%w: %w", jobspec.ErrBadSpec, err)
	}
	return jobspec.Spec{Name: j.Name, Task: j.Task, Schedule: ticks, Payload: j.Payload}, nil
}

func (j Job) schedule(zoneOfAt *time.Location) (s schedule.Schedule, err error) {
	if (j.Schedule == "") == (j.At == "") {
		return s, errors.New("give either a schedule, or the time at which to run once")
	}
	var zone *time.Location
	if j.Zone != "" {
		if zone, err = schedule.LoadZone(j.Zone); err != nil {
			return s, err
		}
	}
	var delay time.Duration
	if j.InitialDelay != "" {
		if delay, err = schedule.ParseDuration(j.InitialDelay); err != nil {
			return s, err
		}
	}
	if j.At != "" {
		at, err := when.Instant(j.At, cmp.Or(zone, zoneOfAt))
		return schedule.At(at).WithInitialDelay(delay), err
	}
	s, err = schedule.Parse(j.Schedule)
	if own := s.Zone(); own != nil && zone != nil && own.String() != zone.String() {
		return s, fmt.Errorf("the schedule names the zone %s, and the zone is given as %s: remove one", own, zone)
	}
	return s.In(zone).WithInitialDelay(delay), err
}
