package jobstate

import (
	"cmp"
	"strings"
)

// This file records each job's time zone, in which an operator's times are read. No tick depends on it.

// TimeZone returns the name of the job's zone. It is "" for a stored job
// that is to have its task's, until a leader has planned it.
func (j *JobState) TimeZone() string {
	var inSpec, inSpecText string
	if j.Stored != nil {
		inSpec, inSpecText = j.Stored.Spec.OwnZone(), zonePrefix(j.Stored.Spec.Schedule)
	}
	if j.Schedule == "" {
		return cmp.Or(inSpec, inSpecText)
	}
	return cmp.Or(inSpec, j.Zone, zonePrefix(j.Schedule), "UTC")
}

// zonePrefix returns the zone that a schedule's canonical text begins with, or "".
func zonePrefix(text string) string {
	rest, hasPrefix := strings.CutPrefix(text, "TZ=")
	if !hasPrefix {
		return ""
	}
	zone, _, _ := strings.Cut(rest, " ")
	return zone
}

// adoptZone comes after the entry has taken the job's schedule. before is its TimeZone until then.
// A job that follows another, and has no zone of its own, takes that job's.
func (p *planner) adoptZone(before string) {
	j, zone := p.state, "UTC"
	if own := p.job.Schedule.Zone(); own != nil {
		zone = own.String()
	} else if upstream := j.owner.Jobs[j.After]; upstream != nil {
		zone = cmp.Or(upstream.TimeZone(), zone)
	}
	if zone != j.TimeZone() {
		j.setZone(zone)
	}
	if zone != cmp.Or(before, "UTC") {
		for _, follower := range j.owner.followers[j.name] {
			j.owner.affect(follower)
		}
	}
}
