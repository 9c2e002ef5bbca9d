package enginesim

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file has the schedules and calendars of the simulation, each with the judges' own arithmetic for it.

type timetableKind int

const (
	manual timetableKind = iota
	cron
	every
	fixedRate
	fixedDelay
	oneOff
)

// timetable is a schedule, as the judges reckon it.
type timetable struct {
	kind   timetableKind
	period time.Duration
	// once is a one-off's time.
	once time.Time
	// text is what the ledger has, and schedule what the engine gets.
	text     string
	schedule schedule.Schedule
}

func newTimetable(kind timetableKind, period time.Duration, expression string) *timetable {
	parsed := schedule.MustParse(expression)
	return &timetable{kind: kind, period: period, text: parsed.String(), schedule: parsed}
}

var (
	noTicks   = newTimetable(manual, 0, "-")
	rapid     = newTimetable(fixedRate, 100*ms, "@fixed-rate 100ms")
	recurring = []*timetable{
		newTimetable(cron, 2*time.Second, "*/2 * * * * *"),
		newTimetable(cron, 3*time.Second, "*/3 * * * * *"),
		newTimetable(cron, 5*time.Second, "*/5 * * * * *"),
		newTimetable(every, 4*time.Second, "@every 4s"),
		newTimetable(fixedRate, 1500*ms, "@fixed-rate 1500ms"),
		newTimetable(fixedRate, 6*time.Second, "@fixed-rate 6s"),
		newTimetable(fixedDelay, 2500*ms, "@fixed-delay 2500ms"),
	}
)

// timetableOf takes the text that a ledger has.
func timetableOf(text string) *timetable {
	if at, found := strings.CutPrefix(text, "@at "); found {
		once, _ := time.Parse(time.RFC3339Nano, at)
		return &timetable{kind: oneOff, once: once, text: text}
	}
	for _, t := range recurring {
		if t.text == text {
			return t
		}
	}
	if text == rapid.text {
		return rapid
	}
	return noTicks
}

// after returns the tick that follows t, which for a rate must be a tick. A one-off has no second.
func (t *timetable) after(tick time.Time) time.Time {
	switch t.kind {
	case manual, oneOff:
		return time.Time{}
	case cron:
		return tick.Truncate(t.period).Add(t.period)
	}
	return tick.Add(t.period)
}

// startsAtOnce reports whether a new job's first tick is the time at which it is first seen.
func (t *timetable) startsAtOnce() bool { return t.kind == fixedRate || t.kind == fixedDelay }

// countsFromItsStart reports whether the ticks' times depend on when the first one was.
func (t *timetable) countsFromItsStart() bool { return t.startsAtOnce() || t.kind == every }

// jitterOf is a stored format, since all replicas must agree on it.
func jitterOf(job string, tick time.Time, span time.Duration) time.Duration {
	sum := sha256.Sum256(tick.AppendFormat([]byte(job+"@"), time.RFC3339Nano))
	return time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(span))
}

// closure is a calendar with one range, which includes both of its ends.
type closure struct {
	first, last time.Time
	calendar    *schedule.Calendar
}

// closureName is the calendar's name for stored jobs.
const closureName = "closed"

var closures = []*closure{newClosure(0, 4), newClosure(3, 6), newClosure(5, 12), newClosure(8, 10), newClosure(2, 20)}

func newClosure(firstSecond, lastSecond time.Duration) *closure {
	c := &closure{first: epoch.Add(firstSecond * time.Second), last: epoch.Add(lastSecond * time.Second)}
	calendar, err := schedule.ParseDates(fmt.Sprintf("%s..%s", c.first.Format(time.RFC3339), c.last.Format(time.RFC3339)))
	if err != nil {
		panic(err)
	}
	c.calendar = calendar
	return c
}

// has is false for a nil closure.
func (c *closure) has(t time.Time) bool { return c != nil && !t.Before(c.first) && !t.After(c.last) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
