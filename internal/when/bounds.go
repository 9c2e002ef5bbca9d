package when

import (
	"fmt"
	"slices"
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

// ParseCivil reads what [Time] does, without choosing a zone.
func ParseCivil(text string) (Civil, error) {
	t, ok := Time(text, time.UTC)
	if !ok {
		return Civil{}, fmt.Errorf("%.40q is not a date or a time that exists: write the year first, as in 2030-01-31, 2030-01-31T09:00 or 2030-01-31T09:00:00Z", text)
	}
	if t.Year() < 1970 {
		return Civil{}, fmt.Errorf("%.40q is before 1970", text)
	}
	elsewhere, _ := Time(text, time.FixedZone("", 3600))
	return Civil{Time: t, HasOffset: t.Equal(elsewhere), IsDate: !strings.Contains(text, ":")}, nil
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

// Bounds reads a job's not-before and not-after, either of which may be empty. If
// zone is nil, they must have an offset.
func Bounds(notBefore, notAfter string, zone *time.Location) (first, last time.Time, err error) {
	if first, err = First(notBefore, zone); err != nil {
		return first, last, fmt.Errorf("not-before: %w", err)
	}
	if last, err = Last(notAfter, zone); err != nil {
		return first, last, fmt.Errorf("not-after: %w", err)
	}
	return first, last, nil
}

// First reads a time in zone, and for a date returns its first instant. If zone is nil, the text must have an offset.
func First(text string, zone *time.Location) (time.Time, error) {
	return bound(text, zone, Civil.First)
}

// Last is First, but for a date it returns the last instant.
func Last(text string, zone *time.Location) (time.Time, error) { return bound(text, zone, Civil.Last) }

func bound(text string, zone *time.Location, instant func(Civil, *time.Location) time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	c, err := ParseCivil(text)
	if err != nil {
		return time.Time{}, err
	}
	if zone == nil && !c.HasOffset {
		return time.Time{}, fmt.Errorf("%.40q needs a time zone, or a time with an offset such as Z or +01:00", text)
	}
	// The last hours of 9999 are beyond what RFC 3339 can write in UTC.
	return slices.MinFunc([]time.Time{instant(c, zone), lastInstant}, time.Time.Compare), nil
}

var lastInstant = time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)
