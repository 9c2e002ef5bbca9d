// Package schedule says when a job is due. It reads crontab, Kubernetes
// CronJob and Spring expressions, fixed rates and fixed delays. A [Filter] leaves out
// the ticks that are beyond a bound or in a [Calendar].
//
// Everything here is a pure function of its arguments: no clock is read, and
// a Schedule may be copied and used by several goroutines.
package schedule

import (
	"errors"
	"fmt"
	"time"

	"github.com/robfig/cron/v3"
)

const minPeriod = 100 * time.Millisecond

type kind uint8

const (
	kindNone kind = iota
	kindManual
	kindCalendar
	kindEvery
	kindFixedRate
	kindFixedDelay
	kindCustom
	kindAt
	kindUnion
)

// A Schedule is a series of ticks. The zero value is no schedule at all, which
// differs from "-", the schedule of a job that runs only when triggered.
// Compare schedules by their String.
type Schedule struct {
	kind         kind
	calendar     *calendar
	custom       *custom
	union        *union
	period       time.Duration
	initialDelay time.Duration
	zone         *time.Location
	// at is the only tick of kindAt, in milliseconds since 1970.
	at int64
}

// FixedRate ticks when the job is first seen and every period after that,
// however long its runs take.
func FixedRate(period time.Duration) Schedule {
	return Schedule{kind: kindFixedRate, period: period}
}

// FixedDelay ticks when the job is first seen, and then delay after the end of
// each run.
func FixedDelay(delay time.Duration) Schedule {
	return Schedule{kind: kindFixedDelay, period: delay}
}

// At ticks once, at t without what is below a millisecond.
func At(t time.Time) Schedule { return Schedule{kind: kindAt, at: t.UnixMilli()} }

// Once returns the tick of a schedule from [At], in UTC, and the zero time for any other.
func (s Schedule) Once() time.Time {
	if s.kind != kindAt {
		return time.Time{}
	}
	return time.UnixMilli(s.at).UTC()
}

// Custom ticks when s says so. The name stands for its version: change the
// name when s changes its mind. s must give the same answers on every replica
// and be safe for concurrent use. It answers the zero time if it has no further tick.
//
// It is given times in the schedule's zone. If it passes them on to a Schedule
// with no zone of its own, that one ticks, and answers, in this zone too.
//
// If it fails, as [Schedule.TryNext] defines, or takes over half a second, the
// scheduler reports that and asks it again each second. Other jobs go on.
func Custom(name string, s cron.Schedule) Schedule {
	return Schedule{kind: kindCustom, custom: &custom{name: name, schedule: s}}
}

// In returns s in zone, unless s already has a zone from a TZ= prefix or an
// earlier In. A nil zone changes nothing.
func (s Schedule) In(zone *time.Location) Schedule {
	if s.zone == nil {
		s.zone = zone
	}
	return s
}

// Zone returns the zone from the TZ= prefix or from In. It is nil if there was
// neither, and the schedule is then read in UTC.
func (s Schedule) Zone() *time.Location { return s.zone }

func (s Schedule) location() *time.Location {
	if s.zone == nil {
		return time.UTC
	}
	return s.zone
}

// WithInitialDelay returns s with its first tick put off by d. Only a fixed
// rate and a fixed delay take one; Validate reports any other use.
func (s Schedule) WithInitialDelay(d time.Duration) Schedule {
	s.initialDelay = d
	return s
}

// IsZero reports whether s is no schedule at all.
func (s Schedule) IsZero() bool { return s.kind == kindNone }

// IsFixedDelay reports whether the period counts from the end of a run.
func (s Schedule) IsFixedDelay() bool { return s.kind == kindFixedDelay }

// Period returns the period of a fixed rate, a fixed delay or @every, and 0
// for any other schedule.
func (s Schedule) Period() time.Duration { return s.period }

// Validate reports what makes s unfit to run a job, which includes being the
// zero value. What Parse returns is valid.
func (s Schedule) Validate() error {
	switch s.kind {
	case kindNone:
		return errors.New("there is no schedule")
	case kindEvery, kindFixedRate, kindFixedDelay:
		if s.period < minPeriod {
			return fmt.Errorf("the period %v is under the minimum of %v", s.period, minPeriod)
		}
	case kindCustom:
		if s.custom.name == "" || s.custom.schedule == nil {
			return errors.New("a custom schedule needs a name and a cron.Schedule")
		}
	case kindUnion:
		if err := s.union.validate(); err != nil {
			return err
		}
	case kindAt:
		if year := s.Once().Year(); year < 1970 || year > 9999 {
			return fmt.Errorf("the time is in the year %d, and not from 1970 to 9999", year)
		}
	}
	if s.initialDelay < 0 {
		return fmt.Errorf("the initial delay %v is negative", s.initialDelay)
	}
	if s.initialDelay > 0 && s.kind != kindFixedRate && s.kind != kindFixedDelay {
		return fmt.Errorf("only fixed-rate and fixed-delay take an initial delay, not %q", s)
	}
	if s.zone != nil {
		// Replicas know each other's zones by name alone.
		if _, err := LoadZone(s.zone.String()); err != nil {
			return err
		}
	}
	return nil
}

// Warnings describes whatever in the expression is valid but often a mistake.
func (s Schedule) Warnings() []string {
	var warnings []string
	for _, part := range s.Parts() {
		if part.kind == kindCalendar {
			warnings = append(warnings, part.calendar.warnings...)
		}
	}
	return warnings
}

// String returns the canonical text, such as "TZ=Europe/Berlin 0 6 * * MON-FRI"
// or "@fixed-rate 30s". It does not depend on case, spacing, leading zeros, or
// names against numbers, and it stays the same between versions. It leaves out
// the initial delay, and a zone that is UTC or cannot move a tick.
//
// Parse reads it back, except for a Custom schedule and the zero value ("").
func (s Schedule) String() string {
	prefix := ""
	if name := s.location().String(); !isUTC(name) {
		prefix = "TZ=" + name + " "
	}
	switch s.kind {
	case kindManual:
		return "-"
	case kindCalendar:
		return prefix + s.calendar.text
	case kindEvery:
		return "@every " + formatDuration(s.period)
	case kindFixedRate:
		return "@fixed-rate " + formatDuration(s.period)
	case kindFixedDelay:
		return "@fixed-delay " + formatDuration(s.period)
	case kindCustom:
		return prefix + "@custom " + s.custom.name
	case kindAt:
		return "@at " + s.Once().Format(time.RFC3339Nano)
	case kindUnion:
		return s.unionText()
	}
	return ""
}

// First returns the first tick, in UTC, of a job that was first seen at the
// given time, or the zero time if it has none. For a fixed rate or delay that
// is seen plus the initial delay; for any other schedule it is Next(seen).
func (s Schedule) First(seen time.Time) time.Time {
	if s.kind == kindFixedRate || s.kind == kindFixedDelay {
		return seen.UTC().Add(s.initialDelay)
	}
	return s.Next(seen)
}

// Next returns the first tick strictly after t, in UTC, or the zero time if
// there is none. A schedule with a period answers t plus that period, so pass
// it the last tick or, for a fixed delay, the end of the last run.
func (s Schedule) Next(t time.Time) time.Time {
	next, _ := s.TryNext(t)
	return next
}

// TryNext is Next, and also says why a [Custom] schedule gave no tick: it
// panicked, or answered with a time that is not later or is beyond the year 9999.
// No other schedule fails.
func (s Schedule) TryNext(t time.Time) (time.Time, error) {
	if isHandedDown(t.Location()) { // the caller is a custom schedule that wraps this one
		next, err := s.In(t.Location()).next(t)
		if !next.IsZero() {
			next = next.In(t.Location()) // it may be passed in again
		}
		return next, err
	}
	return s.next(t)
}

func (s Schedule) next(t time.Time) (time.Time, error) {
	switch {
	case s.kind == kindCalendar:
		if tick, ok := s.calendar.next(t.Unix(), s.location()); ok {
			return utc(tick), nil
		}
	case s.kind == kindCustom:
		return s.custom.next(t, s.location())
	case s.kind == kindUnion:
		return s.unionNext(t), nil
	case s.kind == kindAt && s.Once().After(t):
		return s.Once(), nil
	case s.period > 0:
		return t.UTC().Add(s.period), nil
	}
	return time.Time{}, nil
}

// Count returns how many ticks lie between first and until, both included, and
// the last of them in UTC. first must itself be a tick; if it is zero or after
// until, Count returns 0 and the zero time.
//
// It uses constant memory, and at most about one step for each day in between, or
// for a [Union] each minute. A Custom schedule has to be asked tick by tick, so its count stops at 1,000,000.
func (s Schedule) Count(first, until time.Time) (n int64, last time.Time) {
	last = first.UTC()
	if last.IsZero() || last.After(until) {
		return 0, time.Time{}
	}
	n = 1
	switch {
	case s.kind == kindCalendar:
		if more, tick := s.calendar.count(first.Unix(), until.Unix(), s.location()); more > 0 {
			return n + more, utc(tick)
		}
	case s.kind == kindUnion:
		if more, tick := s.unionCount(first, until); more > 0 {
			return n + more, tick
		}
	case s.kind == kindCustom:
		for ; n < maxCustomCount; n++ {
			next := s.Next(last)
			if next.IsZero() || next.After(until) {
				break
			}
			last = next
		}
	case s.period > 0:
		for until.Sub(last) >= s.period { // more than once only past Duration's 292 years
			periods := until.Sub(last) / s.period
			n += int64(periods)
			last = last.Add(periods * s.period)
		}
	}
	return n, last
}
