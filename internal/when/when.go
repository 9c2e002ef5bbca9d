// Package when reads the times that people give on the command line and in a query.
package when

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Time reads a date, or a date and a time. One with no offset is in zone.
func Time(text string, zone *time.Location) (_ time.Time, ok bool) {
	text = strings.ToUpper(strings.Replace(strings.TrimSpace(text), " ", "T", 1))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// Instant is Time with an error. If zone is nil, the text must have an offset.
func Instant(text string, zone *time.Location) (time.Time, error) {
	t, ok := Time(text, cmp.Or(zone, time.UTC))
	if !ok {
		return time.Time{}, fmt.Errorf("%.40q is not a time, such as 2030-01-31T09:00:00Z", text)
	}
	elsewhere, _ := Time(text, time.FixedZone("", 3600))
	if zone == nil && !t.Equal(elsewhere) {
		return time.Time{}, fmt.Errorf("the time %.40q needs a time zone, or an offset such as Z or +01:00", text)
	}
	return t, nil
}

// Past reads a Time in UTC, or a duration that counts back from now. An empty text is the zero time.
func Past(text string, now time.Time, parseDuration func(string) (time.Duration, error)) (time.Time, error) {
	return fromNow(text, now, -1, parseDuration)
}

// Future is Past, with a duration that counts on from now.
func Future(text string, now time.Time, parseDuration func(string) (time.Duration, error)) (time.Time, error) {
	return fromNow(text, now, +1, parseDuration)
}

func fromNow(text string, now time.Time, direction time.Duration, parseDuration func(string) (time.Duration, error)) (time.Time, error) {
	if t, ok := Time(text, time.UTC); ok || text == "" {
		return t, nil
	}
	distance, err := parseDuration(text)
	if err != nil || distance < 0 {
		return time.Time{}, fmt.Errorf("%.40q is neither a duration, such as 12h, nor a time, such as 2030-01-31T06:00:00Z or 2030-01-31", text)
	}
	return now.Add(direction * distance), nil
}
