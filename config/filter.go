package config

import (
	"cmp"

	"github.com/leadcron/leadcron/internal/when"
)

// filterKeys declares the keys that leave out some of a schedule's ticks.
func (j *Job) filterKeys() []key {
	return []key{
		{
			name:    "not-before",
			field:   plain(&j.NotBefore, textKind(readBound), ""),
			meaning: "A date or a time, such as `2030-01-01`. Earlier ticks do not run. With no offset it is in the job's zone",
		},
		{
			name:    "not-after",
			field:   plain(&j.NotAfter, textKind(readBound), ""),
			meaning: "Likewise for later ticks. A date includes that day",
		},
	}
}

func readBound(v value) string {
	text := v.text()
	if text == "" {
		return ""
	}
	if _, err := when.ParseCivil(text); !v.check(err, "a date or a time") {
		return ""
	}
	return text
}

func readFilter(s section, job *Job, c *Config) {
	s.read(job.filterKeys())
	zone := cmp.Or(job.Schedule.Zone(), job.TimeZone, c.TimeZone)
	first, last, _ := when.Bounds(job.NotBefore, job.NotAfter, zone) // readBound has checked both
	if !last.IsZero() && last.Before(first) {
		s.get("not-after").fail("it is before not-before, so no tick would run")
	}
}
