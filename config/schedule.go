package config

import (
	"cmp"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// scheduleKeys declares the keys that readSchedule makes one Schedule of.
func (j *Job) scheduleKeys() []key {
	return []key{
		{
			name:    "schedule",
			field:   field{form: textForm, show: j.showExpression},
			meaning: "A cron expression in quotes, a form such as `\"@daily\"`, or `\"-\"` to run only when triggered",
		},
		{
			name:    "schedules",
			field:   field{form: listForm, show: j.showExpressions},
			meaning: "[Several](schedules.md#several-schedules) cron expressions, or forms such as `\"@daily\"`. A tick that two share runs once",
		},
		{
			name:    "at",
			field:   field{form: textForm, show: j.showAt},
			meaning: "The time of the job's only tick, such as `2030-01-31T09:00`. With no offset it is in the job's zone",
		},
		{
			name:    "after",
			field:   plain(&j.After, textKind(readAfter), ""),
			meaning: "In place of a schedule: the job whose every success is [followed](tasks.md#chains-after) by a run of this one",
		},
		{
			name:    "fixed-rate",
			field:   field{form: durationForm, show: j.showFixedRate},
			meaning: "The time from one tick to the next",
		},
		{
			name:    "fixed-delay",
			field:   field{form: durationForm, show: j.showFixedDelay},
			meaning: "The time from the end of one run to the next tick",
		},
		{
			name:      "initial-delay",
			field:     field{form: durationForm, show: j.showInitialDelay},
			meaning:   "Puts off the first tick of `fixed-rate` or `fixed-delay`",
			otherwise: "`0s`",
		},
		{
			name:      "time-zone",
			field:     pointer(&j.TimeZone, zoneKind, nil),
			meaning:   "The IANA zone of the schedule",
			otherwise: "the file's `time-zone`",
		},
	}
}

func readAfter(v value) string {
	if v.isSet() && v.node.Kind == yaml.SequenceNode {
		v.fail("a job can follow only one job: name one, without brackets; to wait for several, put those in a chain")
		return ""
	}
	return v.name(names.CheckJob, "a job's name")
}

func readSchedule(s section, job *Job, fileZone *time.Location) {
	s.read(job.scheduleKeys())
	key := s.oneOf("schedule", "schedules", "at", "after", "fixed-rate", "fixed-delay")
	delay := s.get("initial-delay").duration()
	if delay != nil && key != "fixed-rate" && key != "fixed-delay" {
		s.get("initial-delay").fail("it needs fixed-rate or fixed-delay beside it")
		delay = nil
	}
	if key == "after" {
		return
	}
	v := s.get(key)
	items := []value{v}
	if key == "schedules" {
		items = v.items()
		if v.node.Kind == yaml.SequenceNode && len(v.node.Content) == 0 {
			v.fail(`the list is empty; for a job that runs only when triggered, write schedule: "-"`)
		}
	}
	var parts []schedule.Schedule
	for _, item := range items {
		part, ok := parseSchedule(key, item, cmp.Or(job.TimeZone, fileZone))
		if !ok {
			continue
		}
		if own := part.Zone(); own != nil && job.TimeZone != nil && own.String() != job.TimeZone.String() {
			s.get("time-zone").fail("the schedule names the zone %s, and time-zone %s: remove one", own, job.TimeZone)
		}
		for _, w := range part.Warnings() {
			item.warn("%s", w)
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return
	}
	sched := schedule.Union(parts...).In(job.TimeZone)
	if delay != nil {
		sched = sched.WithInitialDelay(*delay)
	}
	if v.check(sched.Validate(), "a valid schedule") {
		job.Schedule = sched
		warnIfPassed(v, sched.In(fileZone))
	}
}

// warnIfPassed is for a schedule that has only single times, none of which is still to come.
func warnIfPassed(v value, s schedule.Schedule) {
	var last time.Time
	for _, part := range s.Parts() {
		if part.Once().IsZero() {
			return
		}
		if part.Once().After(last) {
			last = part.Once()
		}
	}
	if last.Before(time.Now()) {
		v.warn("%s has passed, and a job that is added after its time runs only when triggered", when.Show(last.In(s.Zone())))
	}
}

func parseSchedule(key string, v value, zone *time.Location) (_ schedule.Schedule, ok bool) {
	text, ok := v.trimmed()
	switch {
	case !ok:
	case text == "":
		v.fail(`it is empty; for a job that runs only when triggered, write schedule: "-", or ${NAME:--} as a default`)
	case key == "schedule", key == "schedules":
		sched, err := schedule.ParseAtIn(text, zone)
		return sched, v.check(err, "a valid schedule")
	case key == "at":
		t, err := when.First(text, when.In(zone))
		return schedule.At(t), v.check(err, "a time")
	case key == "fixed-rate":
		d, err := schedule.ParseDuration(text)
		return schedule.FixedRate(d), v.check(err, aDuration)
	default:
		d, err := schedule.ParseDuration(text)
		return schedule.FixedDelay(d), v.check(err, aDuration)
	}
	return schedule.Schedule{}, false
}

func (j *Job) showExpression() any {
	if j.Schedule.Period() > 0 || j.showAt() != nil || j.showExpressions() != nil {
		return nil
	}
	return j.Schedule.String()
}

func (j *Job) showExpressions() any {
	parts := j.Schedule.Parts()
	if len(parts) == 1 {
		return nil
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.String()
	}
	return texts
}

func (j *Job) showAt() any {
	if j.Schedule.Once().IsZero() {
		return nil
	}
	return j.Schedule.Once().Format(time.RFC3339Nano)
}

func (j *Job) showFixedRate() any {
	if j.Schedule.Period() == 0 || j.Schedule.IsFixedDelay() {
		return nil
	}
	return j.Schedule.Period().String()
}

func (j *Job) showFixedDelay() any {
	if !j.Schedule.IsFixedDelay() {
		return nil
	}
	return j.Schedule.Period().String()
}

func (j *Job) showInitialDelay() any {
	if j.Schedule.Period() == 0 {
		return nil
	}
	seen := time.Unix(0, 0)
	return j.Schedule.First(seen).Sub(seen).String()
}
