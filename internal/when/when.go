// Package when reads the times that people type: in a config, in a flag, or in a request.
//
// A time with no offset is in a zone that the caller gives: the job's, or else the config's. If
// the clocks skip that time, it is the first instant after the gap. If they show it twice, it is
// the first. A cron expression's ticks follow the same rule.
//
// A time that was read keeps its zone or its offset, so that an answer can [Show] how it was read.
package when

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Zone finds the zone of a time that has no offset. It is called for no other time, so it may be
// slow, and may fail. A nil zone with no error says that there is none: the time needs an offset.
type Zone func() (*time.Location, error)

// In is a Zone that is known already. zone may be nil.
func In(zone *time.Location) Zone {
	return func() (*time.Location, error) { return zone, nil }
}

// First reads a time, and for a date returns its first instant. Its error is a [Mistake], or that of zone.
func First(text string, zone Zone) (time.Time, error) { return read(text, zone, Civil.First) }

// Last is First, but for a date it returns the last instant.
func Last(text string, zone Zone) (time.Time, error) { return read(text, zone, Civil.Last) }

// lastInstant is the last that RFC 3339 can write in UTC.
var lastInstant = time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)

func read(text string, findZone Zone, instant func(Civil, *time.Location) time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, Mistake("it is empty")
	}
	c, err := ParseCivil(text)
	if err != nil {
		return time.Time{}, err
	}
	zone := c.Time.Location()
	if !c.HasOffset {
		zone, err = findZone()
	}
	switch {
	case err != nil:
		return time.Time{}, err
	case zone == nil:
		return time.Time{}, mistake("%.40q needs a time zone, or a time with an offset such as Z or +01:00", text)
	}
	return slices.MinFunc([]time.Time{instant(c, zone).In(zone), lastInstant}, time.Time.Compare), nil
}

// Bounds reads a job's not-before and not-after, and returns them in UTC. Either may be
// empty, which gives the zero time. If zone is nil, they must have an offset.
func Bounds(notBefore, notAfter string, zone *time.Location) (first, last time.Time, err error) {
	if notBefore != "" {
		if first, err = First(notBefore, In(zone)); err != nil {
			return first, last, fmt.Errorf("not-before: %w", err)
		}
	}
	if notAfter != "" {
		if last, err = Last(notAfter, In(zone)); err != nil {
			return first, last, fmt.Errorf("not-after: %w", err)
		}
	}
	return first.UTC(), last.UTC(), nil
}

// Past reads a time as [First] does, or a duration that counts back from now. An empty text is the zero time.
func Past(text string, zone Zone, now time.Time, parseDuration func(string) (time.Duration, error)) (time.Time, error) {
	return fromNow(text, zone, now, -1, parseDuration)
}

// Future is Past, with a duration that counts on from now.
func Future(text string, zone Zone, now time.Time, parseDuration func(string) (time.Duration, error)) (time.Time, error) {
	return fromNow(text, zone, now, +1, parseDuration)
}

func fromNow(text string, zone Zone, now time.Time, direction time.Duration, parseDuration func(string) (time.Duration, error)) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if distance, err := parseDuration(text); err == nil && distance >= 0 {
		return now.Add(direction * distance).UTC(), nil
	}
	if _, err := ParseCivil(text); err != nil {
		return time.Time{}, mistake("%.40q is neither a duration, such as 12h, nor a time from 1970 on, such as 2030-01-31T06:00 or 2030-01-31", text)
	}
	return First(text, zone)
}

// IsMistake reports whether err is or wraps a [Mistake].
func IsMistake(err error) bool { return errors.As(err, new(Mistake)) }

// Show writes a time for people, as it was read: "2030-01-31T09:00:00+09:00 (Asia/Tokyo)". The
// zone's name is left out for UTC, and for a time that came with an offset.
func Show(t time.Time) string {
	text := t.Format(time.RFC3339)
	if zone := t.Location().String(); zone != "" && zone != "UTC" {
		text += " (" + zone + ")"
	}
	return text
}

// Exact writes a time for programs, in RFC 3339 with the offset that it was read with. The zero time is "".
func Exact(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}
