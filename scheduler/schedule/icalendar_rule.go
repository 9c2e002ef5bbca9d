package schedule

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"
)

// These bound one search for a match.
const (
	maxPositions = 6
	maxRuleText  = 400
	maxInterval  = 10_000
)

// ruleWeekdays is indexed by time.Weekday.
var ruleWeekdays = [...]rrule.Weekday{rrule.SU, rrule.MO, rrule.TU, rrule.WE, rrule.TH, rrule.FR, rrule.SA}

// repeatRule is an RRULE.
type repeatRule struct {
	// dates gives what the clocks show at each start. It runs in UTC, where they never
	// change. It has no end of its own, and may begin some days before the event.
	dates *rrule.RRule
	// count is COUNT. Some programs write -1 for none.
	count int
	// last is UNTIL.
	last occurrenceID
}

func parseRule(text string, e *event) (repeatRule, error) {
	if len(text) > maxRuleText {
		return repeatRule{}, fmt.Errorf("it is longer than the limit of %d bytes", maxRuleText)
	}
	text = strings.ReplaceAll(text, " ", "") // Exchange writes BYDAY=MO, TU
	text = strings.Trim(strings.ToUpper(text), ";")
	options, err := rrule.StrToROption(text)
	if err != nil {
		return repeatRule{}, shortened(err)
	}
	if e.start.isDate { // RFC 5545 says to ignore these
		options.Byhour, options.Byminute, options.Bysecond = nil, nil, nil
	}
	options.Dtstart = e.start.shown
	if err := checkRule(options); err != nil {
		return repeatRule{}, err
	}
	rule := repeatRule{count: options.Count, last: math.MaxInt64}
	if _, rest, found := strings.Cut(text, "UNTIL="); found {
		value, _, _ := strings.Cut(rest, ";")
		until, err := parseMoment(value, func() (*time.Location, error) { return e.start.zone, nil })
		if err != nil {
			return repeatRule{}, err
		}
		rule.last = e.idOf(lastStart(until, e))
	}
	options.Count, options.Until = 0, utc(maxInstant)
	fillInWeekday(options)
	numberPlainWeekdays(options)
	beginWithWholeWeek(options)
	rule.dates, err = rrule.NewRRule(*options)
	return rule, err
}

func checkRule(o *rrule.ROption) error {
	switch {
	case o.Freq > rrule.DAILY || len(o.Byhour) > 1 || len(o.Byminute) > 1 || len(o.Bysecond) > 1:
		return errors.New("an event may repeat at most once a day: leave shorter gaps to the job's schedule")
	case o.Dtstart.Year() < 1600:
		return errors.New("the event begins before the year 1600")
	case o.Interval > maxInterval:
		return fmt.Errorf("INTERVAL is above the limit of %d", maxInterval)
	case o.Freq > rrule.MONTHLY && slices.ContainsFunc(o.Byweekday, isNumbered):
		return errors.New("a BYDAY with a number needs FREQ=MONTHLY or FREQ=YEARLY")
	case countsInMonths(o) && slices.ContainsFunc(o.Byweekday, isBeyondAMonth):
		return errors.New("BYDAY counts more weeks than a month has")
	case len(o.Bysetpos) > maxPositions || len(o.Bysetpos) > 0 && o.Freq == rrule.DAILY:
		return fmt.Errorf("BYSETPOS takes up to %d values, and needs a period longer than a day", maxPositions)
	case len(o.Byeaster) > 0:
		return errors.New("BYEASTER is not part of iCalendar")
	}
	return nil
}

func isNumbered(day rrule.Weekday) bool { return day.N() != 0 }

func isBeyondAMonth(day rrule.Weekday) bool { return day.N() > 5 || day.N() < -5 }

// countsInMonths reports whether 2MO is the second Monday of a month, and not of the year.
func countsInMonths(o *rrule.ROption) bool { return o.Freq == rrule.MONTHLY || len(o.Bymonth) > 0 }

// lastStart returns the latest start that an UNTIL allows. RFC 5545 wants a date for
// an all-day event and a time for any other, but programs write both for both.
func lastStart(until moment, e *event) moment {
	switch {
	case e.start.isDate:
		return moment{shown: lastDay(until, e.origin), isDate: true}
	case until.isDate:
		return moment{shown: until.shown.Add(oneDay - time.Second)}
	}
	return until
}

// lastDay returns the day of an all-day event's UNTIL. That is its date as written,
// unless the file shows that it is the start or the end of a local day, converted to UTC.
func lastDay(until moment, from *origin) time.Time {
	if zone, err := from.zones.own(); err == nil && zone != nil {
		if local := until.in(zone); local.timeOfDay() == 0 || local.timeOfDay() == oneDay-time.Second {
			return local.date()
		}
	}
	if from.isOutlook {
		return until.dayThatBegins()
	}
	return until.date()
}

// fillInWeekday gives the start's weekday to a rule that names weeks and no day. For
// BYWEEKNO the library would take all seven.
func fillInWeekday(o *rrule.ROption) {
	namesWeeks := o.Freq == rrule.WEEKLY || len(o.Byweekno) > 0
	if namesWeeks && len(o.Byweekday)+len(o.Bymonthday)+len(o.Byyearday) == 0 {
		o.Byweekday = []rrule.Weekday{ruleWeekdays[o.Dtstart.Weekday()]}
	}
}

// numberPlainWeekdays turns MO,1FR into 1MO,2MO,3MO,4MO,5MO,1FR. Given both kinds,
// the library wants a day to be in both.
func numberPlainWeekdays(o *rrule.ROption) {
	if !slices.ContainsFunc(o.Byweekday, isNumbered) {
		return
	}
	weeks := 53
	if countsInMonths(o) {
		weeks = 5
	}
	for _, day := range ruleWeekdays {
		if slices.Contains(o.Byweekday, day) {
			for n := 1; n <= weeks; n++ {
				o.Byweekday = append(o.Byweekday, day.Nth(n))
			}
		}
	}
	o.Byweekday = slices.DeleteFunc(o.Byweekday, func(day rrule.Weekday) bool { return !isNumbered(day) })
}

// beginWithWholeWeek moves a weekly rule's start back to that of its week. The library
// would count the first week's BYSETPOS from the event's start.
func beginWithWholeWeek(o *rrule.ROption) {
	if o.Freq != rrule.WEEKLY {
		return
	}
	weekday := ruleWeekdays[o.Dtstart.Weekday()]
	daysIntoWeek := (weekday.Day() - o.Wkst.Day() + 7) % 7
	o.Dtstart = o.Dtstart.AddDate(0, 0, -daysIntoWeek)
}
