package specjson

import (
	"cmp"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Timing says where a job's ticks come from: the text of its schedule, or the job that it follows.
type Timing struct {
	Schedule string
	After    string
}

// ZoneOf returns the zone in which to read a time that is given for a job: that of its schedule, or
// of the first job of its chain. It is UTC if the schedule names none. It is nil if the schedule
// names several, or if it cannot be found or parsed; the time then needs an offset.
func ZoneOf(job Timing, timingOf func(job string) (Timing, error)) *time.Location {
	seen := map[string]bool{}
	for job.After != "" {
		before, err := timingOf(job.After)
		if err != nil || seen[job.After] {
			return nil
		}
		seen[job.After] = true
		job = before
	}
	s, err := schedule.Parse(job.Schedule)
	if err != nil {
		return nil
	}
	zone := cmp.Or(s.Parts()[0].Zone(), time.UTC)
	for _, part := range s.Parts() {
		if cmp.Or(part.Zone(), time.UTC).String() != zone.String() {
			return nil
		}
	}
	return zone
}
