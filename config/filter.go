package config

import (
	"cmp"
	"fmt"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// filterKeys declares the keys that leave out some of a schedule's ticks.
func (j *Job) filterKeys() []key {
	return []key{
		{
			name:    "not-before",
			field:   plain(&j.NotBefore, nameKind(checkBound, "a date or a time"), ""),
			meaning: "A date or a time, such as `2030-01-01`. Earlier ticks do not run. With no offset it is in the job's zone",
		},
		{
			name:    "not-after",
			field:   plain(&j.NotAfter, nameKind(checkBound, "a date or a time"), ""),
			meaning: "Likewise for later ticks. A date includes that day",
		},
		{
			name:    "except",
			field:   pointer(&j.Except, listKind, nil),
			meaning: "Entries of `calendars`. A tick that is in one is counted as skipped, with the reason `calendar`",
		},
	}
}

func checkBound(text string) error {
	_, err := when.ParseCivil(text)
	return err
}

func readFilter(s section, job *Job, c *Config) {
	s.read(job.filterKeys())
	zone := cmp.Or(job.Schedule.Zone(), job.TimeZone, c.TimeZone)
	first, last, _ := when.Bounds(job.NotBefore, job.NotAfter, zone) // checkBound has passed both
	if !last.IsZero() && last.Before(first) {
		s.get("not-after").fail("it is before not-before, so no tick would run")
	}
	except := s.get("except").items()
	if len(except) > names.MaxExcept {
		s.get("except").fail("it names more than the limit of %d calendars", names.MaxExcept)
	}
	for _, item := range except {
		name, ok := item.trimmed()
		if _, known := c.Calendars[name]; ok && !known {
			item.fail("there is no calendar %s: add it under the top-level calendars, as in holidays: {dates: [2030-12-25]}", item.quote(name))
		}
	}
	for _, k := range job.filterKeys() {
		if v := s.get(k.name); job.After != "" && v.isSet() && !s.given[k.name].merged {
			v.fail("a job with after has no ticks of its own: give this to the job that it follows")
		}
	}
	if job.After != "" { // defaults that are merged into every job may hold these
		job.NotBefore, job.NotAfter, job.Except = "", "", nil
	}
}

// Filter returns the bounds and calendars that an entry gives. s is the job's
// schedule, in whose zone the dates are, or else in that of the entry or the config.
func (c *Config) Filter(entry Job, s schedule.Schedule) (f schedule.Filter, err error) {
	zone := cmp.Or(s.Zone(), entry.TimeZone, c.TimeZone)
	f.NotBefore, f.NotAfter, err = when.Bounds(entry.NotBefore, entry.NotAfter, zone)
	if err != nil || entry.Except == nil {
		return f, err
	}
	for _, name := range *entry.Except {
		times := c.Calendars[name].Times
		if times == nil {
			return f, fmt.Errorf("there is no calendar %q", name)
		}
		f.Except = append(f.Except, times)
	}
	return f, nil
}
