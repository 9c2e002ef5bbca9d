package config

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestCalendarThatHasRunOutGetsAWarning(t *testing.T) {
	event := func(lines string) string {
		return "BEGIN:VCALENDAR\nBEGIN:VEVENT\n" + lines + "\nEND:VEVENT\nEND:VCALENDAR\n"
	}
	christmas := event("DTSTART;VALUE=DATE:19991225")
	for name, c := range map[string]struct{ calendar, file, want string }{
		"a file":                     {"file: h.ics", christmas, "calendars.h.file: the file has run out: it excludes nothing after 1999-12-25"},
		"a file beside later days":   {"file: h.ics, dates: [2030-12-25]", christmas, "calendars.h.file: the file has run out"},
		"a series that has ended":    {"file: h.ics", event("DTSTART:19900101T090000Z\nDURATION:PT1H\nRRULE:FREQ=YEARLY;COUNT=3"), "after 1992-01-01"},
		"a file with no event":       {"file: h.ics", event("DTSTART:20301225T090000Z"), "calendars.h.file: the file excludes nothing"},
		"dates":                      {"dates: [1999-12-25, 1998-12-25]", "", "calendars.h.dates: the dates have run out: they exclude nothing after 1999-12-25"},
		"a series with no end":       {"file: h.ics", event("DTSTART:19900101\nRRULE:FREQ=YEARLY"), ""},
		"past days beside a file":    {"file: h.ics, dates: [1999-12-25]", event("DTSTART:20301225"), ""},
		"one day to come":            {"dates: [1999-12-25, 2000-12-25]", "", ""},
		"a day that lasts in Hawaii": {"dates: [1999-12-31]", "", ""},
		"no dates":                   {"dates: []", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Hour) // to 01:00 UTC on 1 January 2000
				o := Options{ReadFile: func(FileKind, string) ([]byte, error) { return []byte(c.file), nil }}
				loaded, err := o.Parse("c.yaml", []byte("calendars: {h: {"+c.calendar+"}}"))
				if err != nil {
					t.Fatal(err)
				}
				got := strings.Join(loaded.Warnings, "\n")
				if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || len(loaded.Warnings) > 1 {
					t.Errorf("the warnings are %q, want %q", got, c.want)
				}
			})
		})
	}
}
