package config

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// maxCalendarFiles bounds a load's work, since each file has limits of its own.
const maxCalendarFiles = 100

func (c *Calendar) keys() []key {
	return []key{
		{
			name:    "dates",
			field:   list(&c.Dates, value.texts),
			meaning: "Days such as `2030-12-25`, and ranges such as `2030-12-28..2031-01-03` or `2030-03-01T22:00..2030-03-02T04:00`, with both ends included",
		},
		{
			name:    "file",
			field:   plain(&c.File, pathKind, ""),
			meaning: "An [iCalendar file](schedules.md#icalendar-files), relative to the config file",
		},
	}
}

func readCalendars(files []section, c *Config) {
	for _, e := range named(files, "calendars", "holidays: {dates: [2030-12-25]}, where a calendar's name is its key") {
		e.key.check(names.CheckCalendar(e.name), "a calendar's name")
		if len(c.Calendars) == names.MaxCalendars {
			e.key.p.stop(e.key.note("there are more than the limit of %d calendars", names.MaxCalendars))
			return
		}
		s := e.value.section(calendarKeys)
		var calendar Calendar
		s.read(calendar.keys())
		if !s.get("dates").isSet() && s.get("file").isBlank() && (s.isMapping() || !s.isSet()) {
			e.key.fail("the calendar %s needs dates or a file; for one that excludes nothing, write dates: []", quote(e.name))
		}
		parts := readDates(s.get("dates"))
		if calendar.File != "" {
			parts = append(parts, readCalendarFile(s.get("file"), calendar.File))
		}
		calendar.Times = schedule.JoinCalendars(parts...)
		if day, isPast := lastDay(calendar.Times); isPast && calendar.File == "" {
			s.get("dates").warn("the dates have run out: they exclude nothing after %s, so add the coming ones or remove them", day)
		}
		c.Calendars[e.name] = calendar
	}
}

func readDates(v value) (parts []*schedule.Calendar) {
	for _, item := range v.items() {
		text, ok := item.trimmed()
		if !ok {
			continue
		}
		dates, err := schedule.ParseDates(text)
		if item.check(err, "a date or a range") {
			parts = append(parts, dates)
		}
	}
	return parts
}

// readCalendarFile returns an empty calendar after an error.
func readCalendarFile(v value, path string) *schedule.Calendar {
	v.p.calendarFiles++
	if v.p.calendarFiles > maxCalendarFiles {
		v.p.stop(v.note("more than the limit of %d calendars have a file", maxCalendarFiles))
	}
	events, err := parseCalendarFile(v, path)
	if err != nil {
		v.fail("%.700s", err)
		return schedule.JoinCalendars()
	}
	switch day, isPast := lastDay(events); {
	case day == "":
		v.warn("the file excludes nothing: it has no event that takes time and is not cancelled")
	case isPast:
		v.warn("the file has run out: it excludes nothing after %s, so export it again", day)
	}
	return events
}

// lastDay returns the date on which a calendar ends, or "" if it is empty, and whether
// that end has passed in every zone that a job could have.
func lastDay(times *schedule.Calendar) (day string, isPast bool) {
	end := times.End(time.UTC)
	if end.IsZero() {
		return "", false
	}
	furthestWest := time.FixedZone("", -12*3600)
	return end.Add(-time.Millisecond).Format(time.DateOnly), times.End(furthestWest).Before(time.Now())
}

func parseCalendarFile(v value, path string) (*schedule.Calendar, error) {
	if strings.Contains(v.text(), "://") { // the message leaves out the URL, which is often the calendar's secret
		return nil, errors.New("want a file's path, not a URL: download the calendar, and name that file")
	}
	data, err := v.p.readFile(CalendarFile, path)
	if err != nil {
		return nil, err
	}
	if !v.spend(len(data)) {
		return nil, v.p.stopped
	}
	events, err := schedule.ParseICalendar(data)
	if err != nil {
		return nil, fmt.Errorf("%.250s: %w", path, err)
	}
	return events, nil
}
