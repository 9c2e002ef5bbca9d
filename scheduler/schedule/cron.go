package schedule

import (
	"math/bits"
	"time"

	"github.com/robfig/cron/v3"
)

// Times in this file are seconds since 1970. An instant is real time; a civil
// time is what a wall clock shows, an instant plus the zone's offset.
const (
	secondsPerDay = 24 * 60 * 60
	// A date that comes at all comes within 40 years: 29 February on a given
	// weekday, across a century that is not a leap year.
	horizon = 41 * 366 * secondsPerDay
	// RFC 3339 writes the years 0 to 9999.
	minInstant, maxInstant = -62167219200, 253402300799
)

// calendar is a cron expression.
type calendar struct {
	text     string
	warnings []string
	clock    cron.SpecSchedule // the times of day; it matches every date
	days     days
	never    bool // no date matches
	realTime bool // the minute or hour field starts with *
}

func utc(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

// next returns the first tick after the instant t.
func (c *calendar) next(t int64, zone *time.Location) (tick int64, ok bool) {
	if c.never || t < minInstant || t > maxInstant {
		return 0, false
	}
	if c.realTime {
		tick, ok = c.nextInRealTime(t, zone)
	} else {
		tick, ok = c.nextOnce(t, zone), true
	}
	return tick, ok && tick <= maxInstant
}

// nextInRealTime finds the next instant at which the wall clock matches: never
// in a gap, and twice in a repeated hour.
func (c *calendar) nextInRealTime(t int64, zone *time.Location) (tick int64, ok bool) {
	for from := t + 1; from < t+horizon; {
		offset, end := span(from, zone)
		if tick := c.nextCivil(from+offset-1) - offset; tick < end {
			return tick, true
		}
		from = end
	}
	return 0, false // every match falls in a gap
}

// nextOnce finds the instant at which the wall clock first reaches, or jumps
// over, a matching time that it has not shown before.
func (c *calendar) nextOnce(t int64, zone *time.Location) int64 {
	// No zone has set its clocks back by more than a day.
	shown := t - 2*secondsPerDay
	for from := t - secondsPerDay; from <= t; {
		offset, end := span(from, zone)
		shown = max(shown, min(t, end-1)+offset)
		from = end
	}
	return firstReaching(c.nextCivil(shown), t+1, zone)
}

// firstReaching returns the first instant, not before from, at which the wall clock shows a civil time or a later one.
func firstReaching(civil, from int64, zone *time.Location) int64 {
	for {
		offset, end := span(from, zone)
		if tick := max(from, civil-offset); tick < end {
			return tick
		}
		from = end
	}
}

// nextCivil returns the first match after a civil time. Some date must match.
func (c *calendar) nextCivil(after int64) int64 {
	for {
		t := c.clock.Next(utc(after))
		wait := c.days.until(t)
		if wait == 0 {
			return t.Unix()
		}
		after = midnight(t.Unix()) + wait*secondsPerDay - 1
	}
}

// count returns the number of ticks after the instant t up to and including
// until, and the last of them. It finds one tick a day and computes the rest.
func (c *calendar) count(t, until int64, zone *time.Location) (n, last int64) {
	for {
		tick, ok := c.next(t, zone)
		if !ok || tick > until {
			return n, last
		}
		n, last = n+1, tick
		offset, end := span(tick, zone)
		dayStart := midnight(tick+offset) - offset
		t = min(until, end-1, dayStart+secondsPerDay-1)
		if c.days.until(utc(tick+offset)) > 0 {
			continue // a gap moved this tick into a day that has none of its own
		}
		if done, all := c.timesUpTo(tick-dayStart), c.timesUpTo(t-dayStart); all > done {
			n, last = n+int64(all-done), dayStart+c.nthTime(all-1)
		}
	}
}

// timesUpTo counts the matching times of day up to and including a second of the day.
func (c *calendar) timesUpTo(second int64) int {
	h, m, s := second/3600, second/60%60, second%60
	perMinute := bits.OnesCount64(c.clock.Second)
	n := countBelow(c.clock.Hour, h) * bits.OnesCount64(c.clock.Minute) * perMinute
	if c.clock.Hour>>h&1 != 0 {
		n += countBelow(c.clock.Minute, m) * perMinute
		if c.clock.Minute>>m&1 != 0 {
			n += countBelow(c.clock.Second, s+1)
		}
	}
	return n
}

// nthTime returns the nth matching second of a day, counting from 0.
func (c *calendar) nthTime(n int) int64 {
	perMinute := bits.OnesCount64(c.clock.Second)
	perHour := perMinute * bits.OnesCount64(c.clock.Minute)
	return nthBit(c.clock.Hour, n/perHour)*3600 + nthBit(c.clock.Minute, n%perHour/perMinute)*60 + nthBit(c.clock.Second, n%perMinute)
}

func countBelow(set uint64, limit int64) int { return bits.OnesCount64(set & (1<<limit - 1)) }

func nthBit(set uint64, n int) int64 {
	for range n {
		set &= set - 1
	}
	return int64(bits.TrailingZeros64(set))
}

func midnight(t int64) int64 { return t - (t%secondsPerDay+secondsPerDay)%secondsPerDay }

// span returns the zone's offset at the instant t, and a later instant before
// which it does not change.
func span(t int64, zone *time.Location) (offset, end int64) {
	local := time.Unix(t, 0).In(zone)
	_, seconds := local.Zone()
	_, bound := local.ZoneBounds()
	switch {
	case bound.IsZero():
		end = maxInstant + 2*horizon
	case bound.Unix() <= t:
		// Past a zone's listed transitions, ZoneBounds ends a leap year one day early.
		end = midnight(t) + secondsPerDay
	default:
		end = bound.Unix()
	}
	return int64(seconds), end
}
