package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/when"
)

// moment is a DATE or a DATE-TIME.
type moment struct {
	// shown is what the clocks show, as if in UTC.
	shown time.Time
	// zone is nil for a moment in the job's zone.
	zone   *time.Location
	isDate bool
}

// parseMoment does not use the library's readers, which take a time with no zone
// for one in the machine's.
func parseMoment(text string, zone func() (*time.Location, error)) (m moment, err error) {
	text, isUTC := strings.CutSuffix(strings.ToUpper(strings.TrimSpace(text)), "Z")
	m.isDate = !strings.Contains(text, "T")
	layout := "20060102T150405"
	if m.isDate {
		layout = "20060102"
	}
	if m.shown, err = time.Parse(layout, text); err != nil {
		return m, fmt.Errorf("%.40q is not a date such as 20301225, or a time such as 20301225T090000Z", text)
	}
	switch {
	case m.isDate:
	case isUTC:
		m.zone = time.UTC
	default:
		m.zone, err = zone()
	}
	return m, err
}

// instant returns shown itself if there is no zone. As section 3.3.5 of RFC 5545 has it,
// a time that comes twice is the first, and one that the clocks skip has the offset from before.
func (m moment) instant() time.Time {
	if m.zone == nil {
		return m.shown
	}
	t := when.InZone(m.shown, m.zone)
	if isSkipped := !t.Add(offsetAt(t, m.zone)).Equal(m.shown); isSkipped {
		return m.shown.Add(-offsetAt(t.Add(-time.Second), m.zone))
	}
	return t
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// in returns m as the clocks of zone show it. If either has no zone, it is m itself.
func (m moment) in(zone *time.Location) moment {
	if m.zone == nil || zone == nil || m.zone == zone {
		return m
	}
	t := m.instant()
	return moment{shown: t.Add(offsetAt(t, zone)), zone: zone}
}

// plus returns the moment at which the clocks show so many seconds more.
func (m moment) plus(seconds int64) moment {
	m.shown = utc(m.shown.Unix() + seconds)
	return m
}

func (m moment) date() time.Time { return m.shown.Truncate(oneDay) }

func (m moment) timeOfDay() time.Duration { return m.shown.Sub(m.date()) }

// dayThatBegins returns the date of which m is the start. Outlook may write that as
// the local midnight in UTC, with no word of the zone.
func (m moment) dayThatBegins() time.Time {
	const furthestEast = 13 * time.Hour
	if m.zone == time.UTC && m.timeOfDay()%(15*time.Minute) == 0 {
		return m.shown.Add(furthestEast).Truncate(oneDay)
	}
	return m.date()
}

// extent is how long an occurrence lasts: for days by the clocks, and then for elapsed.
type extent struct {
	days    int64
	elapsed time.Duration
}

func (x extent) isZero() bool { return x == extent{} }

// extentBetween takes an end with no zone to be in that of the start.
func extentBetween(start, end moment) (extent, error) {
	end.zone = cmp.Or(end.zone, start.zone)
	elapsed := end.instant().Sub(start.instant())
	if elapsed <= 0 && end.zone == start.zone { // the clocks may have skipped the start
		elapsed = end.shown.Sub(start.shown)
	}
	days := (end.shown.Unix() - start.shown.Unix()) / secondsPerDay
	switch {
	case elapsed < 0:
		return extent{}, errors.New("it ends before it starts")
	case start.isDate && end.isDate:
		return extent{days: days}, nil
	case elapsed > 100*365*oneDay: // a Duration ends at 292 years
		return extent{days: days + 1}, nil
	}
	return extent{elapsed: elapsed}, nil
}

// parseExtent reads a DURATION, whose weeks and days follow the clocks.
func parseExtent(text string) (extent, error) {
	whole, err := ParseDuration(text)
	if err != nil {
		return extent{}, shortened(err)
	}
	dayPart, _, _ := strings.Cut(strings.ToUpper(text), "T")
	nominal, _ := ParseDuration(dayPart) // 0 for the P of PT1H
	days := nominal / oneDay
	return extent{days: int64(days), elapsed: whole - days*oneDay}, nil
}

// occurrence is one stretch of time that an event takes.
type occurrence struct {
	start moment
	extent
}

func (o occurrence) interval() interval {
	end := o.start.plus(o.days * secondsPerDay).instant().Add(o.elapsed)
	return interval{o.start.instant().UnixMilli(), end.UnixMilli()}
}
