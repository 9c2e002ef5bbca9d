package when

import (
	"fmt"
	"strings"
	"time"
)

// Civil is a date, or a date and a time, as it was written.
type Civil struct {
	// Time is the instant if there is an offset. Otherwise it is what the clock shows, as if in UTC.
	Time      time.Time
	HasOffset bool
	IsDate    bool
}

var layouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// ParseCivil reads a date, or a date and a time, without choosing a zone. Every time
// that a user types goes through it. Its error is a [Mistake].
func ParseCivil(text string) (Civil, error) {
	plain := strings.ToUpper(strings.Join(strings.Fields(text), "T"))
	for _, layout := range layouts {
		t, err := time.ParseInLocation(layout, plain, time.UTC)
		switch {
		case err != nil:
		case t.Year() < 1970:
			return Civil{}, mistake("%.40q is before 1970", text)
		default:
			return Civil{Time: t, HasOffset: strings.HasSuffix(layout, "Z07:00"), IsDate: layout == time.DateOnly}, nil
		}
	}
	return Civil{}, mistake("%.40q is not a date or a time that exists: write the year first, as in 2030-01-31, 2030-01-31T09:00 or 2030-01-31T09:00:00Z", text)
}

// First returns the first instant that c stands for in zone.
func (c Civil) First(zone *time.Location) time.Time {
	if c.HasOffset {
		return c.Time
	}
	return InZone(c.Time, zone)
}

// Last returns the last instant that c stands for in zone: a date includes its day.
func (c Civil) Last(zone *time.Location) time.Time {
	if c.IsDate {
		return InZone(c.Time.AddDate(0, 0, 1), zone).Add(-time.Millisecond)
	}
	return c.First(zone)
}

// InZone returns the first instant at which the clocks of zone show, or have jumped
// over, the date and time that shown has in UTC. time.Date does not say which
// instant it picks when the clocks change.
func InZone(shown time.Time, zone *time.Location) time.Time {
	const furthestOffset = 24 * time.Hour
	_, before := shown.Add(-furthestOffset).In(zone).Zone()
	t := shown.Add(-time.Duration(before) * time.Second).In(zone)
	_, after := t.Zone()
	if after == before {
		return t.UTC()
	}
	change, _ := t.ZoneBounds()
	if t = shown.Add(-time.Duration(after) * time.Second); t.Before(change) {
		return change.UTC()
	}
	return t.UTC()
}

// Mistake is an error in a typed time, as opposed to a failure to find its zone.
type Mistake string

func (m Mistake) Error() string { return string(m) }

func mistake(format string, args ...any) error { return Mistake(fmt.Sprintf(format, args...)) }
