package schedule

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// maxStretches bounds the work of [Filter.FirstAllowed].
const maxStretches = 1000

// A Filter excludes some of a schedule's ticks, and moves none of the others, though a
// rate or a delay begins at its NotBefore: see [Filter.First]. It is no part of the
// schedule, or of its text. The zero value excludes nothing.
type Filter struct {
	// NotBefore and NotAfter, unless they are zero, are the first and the last
	// instant at which a tick is allowed.
	NotBefore, NotAfter time.Time
	// Except excludes the ticks that are in any of these calendars.
	Except []*Calendar
}

// IsZero reports whether f has no bound and no calendar.
func (f Filter) IsZero() bool {
	return f.NotBefore.IsZero() && f.NotAfter.IsZero() && len(f.Except) == 0
}

// Validate reports bounds in the wrong order or out of range, and a nil calendar.
func (f Filter) Validate() error {
	for _, bound := range []time.Time{f.NotBefore, f.NotAfter} {
		if year := bound.UTC().Year(); !bound.IsZero() && (year < 1969 || year > maxYear) {
			return fmt.Errorf("a bound is in the year %d, and not from 1970 to %d", year, maxYear)
		}
	}
	if !f.NotAfter.IsZero() && f.NotAfter.Before(f.NotBefore) {
		return fmt.Errorf("not-after (%s) is before not-before (%s)", f.NotAfter.Format(time.RFC3339), f.NotBefore.Format(time.RFC3339))
	}
	if slices.Contains(f.Except, nil) {
		return errors.New("a calendar is nil")
	}
	return nil
}

// First is [Schedule.First] for a job with this filter. A rate or a delay that is first
// seen before NotBefore has its first tick then, or its initial delay later.
func (f Filter) First(s Schedule, seen time.Time) time.Time {
	if s.period == 0 || !f.NotBefore.After(seen) {
		return s.First(seen)
	}
	inWholeMillis := f.NotBefore.UTC().Add(time.Millisecond - 1).Truncate(time.Millisecond)
	return inWholeMillis.Add(s.initialDelay)
}

// Excludes reports whether f excludes a tick of s at t. The answer is the same for
// every instant up to and including through, and may be for longer. It takes one
// binary search for each calendar.
func (f Filter) Excludes(s Schedule, t time.Time) (excluded bool, through time.Time) {
	switch {
	case t.Before(f.NotBefore):
		return true, f.NotBefore.UTC().Add(-time.Nanosecond)
	case !f.NotAfter.IsZero() && t.After(f.NotAfter):
		return true, instantBefore(endOfTime)
	}
	at := t.UnixMilli()
	excludedUntil, allowedUntil := at, int64(endOfTime)
	note := func(inside bool, end int64) {
		if inside {
			excludedUntil = max(excludedUntil, end)
		} else {
			allowedUntil = min(allowedUntil, end)
		}
	}
	for _, c := range f.Except {
		around, inside := c.fixed.around(at)
		note(inside, around.end)
		note(c.localAt(at, s.location()))
		if c.hasTimeSkippedAt(at, s.location()) {
			note(true, at+1)
		}
	}
	if excludedUntil > at {
		return true, instantBefore(excludedUntil)
	}
	through = instantBefore(allowedUntil)
	if !f.NotAfter.IsZero() && f.NotAfter.Before(through) {
		through = f.NotAfter.UTC()
	}
	return false, through
}

// hasTimeSkippedAt reports whether the clocks of zone jump, at the instant t, over a time that c
// has. Such a time stands for t, the first instant after the gap, as a tick's does.
func (c *Calendar) hasTimeSkippedAt(t int64, zone *time.Location) bool {
	if len(c.local) == 0 {
		return false
	}
	_, before := time.UnixMilli(t - 1).In(zone).Zone()
	_, after := time.UnixMilli(t).In(zone).Zone()
	if after <= before {
		return false
	}
	around, inside := c.local.around(t + int64(before)*1000)
	return inside || around.end < t+int64(after)*1000
}

// instantBefore stays within the years that RFC 3339 can write.
func instantBefore(millis int64) time.Time {
	return time.UnixMilli(min(millis, (maxInstant+1)*1000)).UTC().Add(-time.Nanosecond)
}

// FirstAllowed returns the first tick of s that f does not exclude, beginning with
// tick, which must be one. A fixed delay is taken to have runs of no length.
//
// It takes one step for each stretch of excluded time, however many ticks that
// holds, and gives up after 1,000. It then returns the zero time, and as gaveUp
// the tick that it would have looked at next. If no tick is left, both are zero.
func (f Filter) FirstAllowed(s Schedule, tick time.Time) (allowed, gaveUp time.Time) {
	for range maxStretches {
		if tick.IsZero() || tick.Unix() > maxInstant {
			return time.Time{}, time.Time{}
		}
		excluded, through := f.Excludes(s, tick)
		switch {
		case !excluded:
			return tick, time.Time{}
		case through.Unix() == maxInstant:
			return time.Time{}, time.Time{}
		case s.period > 0: // Next keeps the phase only if it is given a tick
			_, through = s.Count(tick, through)
		}
		tick = s.Next(through)
	}
	return time.Time{}, tick
}
