// Package apitype has the JSON that the HTTP API and the command line share: a stored job, the
// answers to changes, and what a replica says of itself.
package apitype

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Job has one of Schedule, Schedules and At.
type Job struct {
	Name         string   `json:"name"`
	Task         string   `json:"task"`
	Role         string   `json:"role,omitempty"`
	Owner        string   `json:"owner,omitempty"`
	Schedule     string   `json:"schedule,omitempty"`
	Schedules    []string `json:"schedules,omitempty"`
	InitialDelay string   `json:"initialDelay,omitempty"`
	At           string   `json:"at,omitempty"`
	Zone         string   `json:"zone,omitempty"`
	Payload      string   `json:"payload,omitempty"`

	NotBefore string   `json:"notBefore,omitempty"`
	NotAfter  string   `json:"notAfter,omitempty"`
	Except    []string `json:"except,omitempty"`
}

// Page is a part of the list of stored jobs.
type Page struct {
	Jobs []Job `json:"jobs"`
	// Next is the "after" of the next page, or empty on the last.
	Next string `json:"next,omitempty"`
}

// JobOf returns a Job that reads back as s.
func JobOf(s jobtype.Spec) Job {
	j := Job{
		Name: s.Name, Task: s.Task, Role: s.Role, Owner: s.Owner, Schedule: s.Schedule.String(), Payload: s.Payload,
		NotBefore: timeText(s.NotBefore), NotAfter: timeText(s.NotAfter), Except: s.Except,
	}
	encoded, _ := s.Encode() // it is zero for a schedule that cannot be read here
	if once := s.Schedule.Once(); !once.IsZero() {
		j.Schedule, j.At, j.Zone = "", timeText(once), encoded.OwnZone()
	} else if zone := s.Schedule.Zone(); zone != nil {
		j.Zone = zone.String()
	}
	if len(s.Schedule.Parts()) > 1 && j.Zone != "UTC" { // only this text says which of them are in UTC
		j.Schedule = encoded.Schedule
	}
	if encoded.InitialDelay > 0 {
		j.InitialDelay = encoded.InitialDelay.String()
	}
	return j
}

func timeText(t time.Time) string { return when.Exact(t.UTC()) }

// Stored is the answer to a put. It can be put again as it is.
type Stored struct {
	Job
	// Effect is what the put has done: a scheduler.PutEffect, such as "stored" or "unchanged".
	Effect string `json:"effect,omitempty"`
	// ReadIn names the zone in which the job's times were read, if they had no offset.
	ReadIn   string   `json:"readIn,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// StoredOf takes what [Job.Spec] was given and has returned.
func StoredOf(s jobtype.Spec, zoneOfTask *time.Location) Stored {
	stored := Stored{Job: JobOf(s), Warnings: s.Schedule.Warnings()}
	if zone := cmp.Or(s.Schedule.Zone(), zoneOfTask); zone != nil {
		stored.ReadIn = zone.String()
	}
	return stored
}

// PageOf takes what Control.List returns.
func PageOf(specs []jobtype.Spec, next string) Page {
	page := Page{Jobs: make([]Job, len(specs)), Next: next}
	for i, spec := range specs {
		page.Jobs[i] = JobOf(spec)
	}
	return page
}

// Spec reads a Job. zoneOfTask, which may be nil, is for the times that have
// no offset, if the job names no zone. Its errors match [jobtype.ErrBadSpec].
func (j Job) Spec(zoneOfTask *time.Location) (jobtype.Spec, error) {
	s := jobtype.Spec{Name: j.Name, Task: j.Task, Role: j.Role, Owner: j.Owner, Payload: j.Payload, Except: j.Except}
	var err error
	if s.Schedule, err = j.schedule(zoneOfTask); err == nil {
		s.NotBefore, s.NotAfter, err = when.Bounds(j.NotBefore, j.NotAfter, cmp.Or(s.Schedule.Zone(), zoneOfTask))
	}
	if err != nil {
		return jobtype.Spec{}, fmt.Errorf("%w: %w", jobtype.ErrBadSpec, err)
	}
	return s, nil
}

func (j Job) schedule(zoneOfTask *time.Location) (s schedule.Schedule, err error) {
	if len(j.Schedules) > 0 {
		if j.Schedule != "" {
			return s, errors.New("give either schedule or schedules")
		}
		j.Schedule = strings.Join(j.Schedules, ";")
	}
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
		at, err := when.First(j.At, when.In(cmp.Or(zone, zoneOfTask)))
		if err != nil {
			return s, fmt.Errorf("at: %w", err)
		}
		return schedule.At(at).In(zone).WithInitialDelay(delay), nil
	}
	s, err = schedule.ParseAtIn(j.Schedule, cmp.Or(zone, zoneOfTask))
	if own := s.Zone(); own != nil && zone != nil && own.String() != zone.String() {
		return s, fmt.Errorf("the schedule names the zone %s, and the zone is given as %s: remove one", own, zone)
	}
	return s.In(zone).WithInitialDelay(delay), err
}

// ZoneOf returns the zone of a job's times: the one that its status names, or else the config's.
func ZoneOf(inStatus string, ofConfig func() (*time.Location, error)) (*time.Location, error) {
	if inStatus == "" {
		return ofConfig()
	}
	return schedule.LoadZone(inStatus)
}
