package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"
)

const (
	// maxOccurrences and maxDaysSearched bound the work on one file. The second is
	// enough for over 500 events that repeat without end.
	maxOccurrences  = 500_000
	maxDaysSearched = 25_000_000
	// The rest bound one search for a match.
	maxPositions = 6
	maxRuleText  = 400
	maxInterval  = 10_000
)

// repeatHorizon is when events stop being followed.
var repeatHorizon = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

var errTooManyOccurrences = fmt.Errorf("up to %d, the file's events repeat more than the limits of %d occurrences and about 500 endless events allow: export fewer, or give them an end",
	repeatHorizon.Year(), maxOccurrences)

// expansion turns the events of one file into intervals, so that no tick has to
// wait for a rule to be worked out.
type expansion struct {
	calendar                  Calendar
	occurrences, daysSearched int64
}

func (x *expansion) add(e event) error {
	if e.cancelled {
		return nil
	}
	starts, err := x.starts(e)
	if err != nil {
		return err
	}
	omitted := make(map[int64]bool, len(e.omitted))
	for _, m := range e.omitted {
		omitted[e.startAt(m).Unix()] = true
	}
	list := &x.calendar.fixed
	if e.start.zone == nil {
		list = &x.calendar.local
	}
	for _, start := range starts {
		if !omitted[start.Unix()] {
			*list = append(*list, e.occurrence(start))
		}
	}
	return nil
}

// starts returns when e begins and repeats, as the clocks of its zone show it. The omitted starts are among them.
func (x *expansion) starts(e event) ([]time.Time, error) {
	starts := []time.Time{e.start.shown}
	for _, m := range e.added {
		starts = append(starts, e.startAt(m))
	}
	for _, rule := range e.rules {
		repeats, err := x.follow(rule, e.start)
		if err != nil {
			return nil, fmt.Errorf("RRULE %.80q: %w", rule, err)
		}
		starts = append(starts, repeats...)
	}
	x.occurrences += int64(1 + len(e.added) + len(e.omitted))
	if x.occurrences > maxOccurrences {
		return nil, errTooManyOccurrences
	}
	return starts, nil
}

// follow returns the starts that a rule gives, as the clocks of the event's zone show them.
func (x *expansion) follow(text string, first moment) ([]time.Time, error) {
	rule, until, err := parseRule(text, first)
	if err != nil {
		return nil, err
	}
	// The library looks at each day of each period, once more for each BYSETPOS, and
	// does not stop before it has a match. So the days are counted after the fact.
	searchedTo := first.shown
	var starts []time.Time
	next := rule.Iterator()
	for {
		start, found := next()
		if !found && len(starts) == 0 {
			return nil, errors.New("no date matches it")
		}
		if !found && len(starts) == rule.Options.Count {
			return starts, nil
		}
		if !found {
			start = rule.Options.Until
		}
		x.occurrences++
		x.daysSearched += (start.Unix() - searchedTo.Unix()) / secondsPerDay * int64(1+len(rule.Options.Bysetpos))
		searchedTo = start
		switch {
		case x.occurrences > maxOccurrences || x.daysSearched > maxDaysSearched:
			return nil, errTooManyOccurrences
		case !found || start.After(until):
			return starts, nil
		case !start.Before(repeatHorizon):
			// Nothing is known of later times, and in doubt no job starts.
			x.calendar.local = append(x.calendar.local, interval{repeatHorizon.UnixMilli(), endOfTime})
			return starts, nil
		}
		starts = append(starts, start)
	}
}

// parseRule returns UNTIL apart from the rule, since the library knows only one
// kind of time. It runs the rule in UTC, where the clocks never change.
func parseRule(text string, first moment) (_ *rrule.RRule, until time.Time, _ error) {
	if len(text) > maxRuleText {
		return nil, until, fmt.Errorf("it is longer than the limit of %d bytes", maxRuleText)
	}
	text = strings.ReplaceAll(text, " ", "") // Exchange writes BYDAY=MO, TU
	text = strings.Trim(strings.ToUpper(text), ";")
	options, err := rrule.StrToROption(text)
	switch {
	case err != nil:
		return nil, until, shortened(err)
	case options.Freq > rrule.DAILY || len(options.Byhour) > 1 || len(options.Byminute) > 1 || len(options.Bysecond) > 1:
		return nil, until, errors.New("an event may repeat at most once a day: leave shorter gaps to the job's schedule")
	case first.shown.Year() < 1600:
		return nil, until, errors.New("the event begins before the year 1600")
	case options.Interval > maxInterval:
		return nil, until, fmt.Errorf("INTERVAL is above the limit of %d", maxInterval)
	case slices.ContainsFunc(options.Byweekday, isBeyondAMonth) && (options.Freq == rrule.MONTHLY || len(options.Bymonth) > 0):
		return nil, until, errors.New("BYDAY counts more weeks than a month has")
	case len(options.Bysetpos) > maxPositions || len(options.Bysetpos) > 0 && options.Freq == rrule.DAILY:
		return nil, until, fmt.Errorf("BYSETPOS takes up to %d values, and needs a period longer than a day", maxPositions)
	case len(options.Byeaster) > 0:
		return nil, until, errors.New("BYEASTER is not part of iCalendar")
	}
	endOfSearch := utc(maxInstant)
	until = endOfSearch
	if _, rest, found := strings.Cut(text, "UNTIL="); found {
		value, _, _ := strings.Cut(rest, ";")
		end, err := parseMoment(value, func() (*time.Location, error) { return first.zone, nil })
		if err != nil {
			return nil, until, err
		}
		until = end.shownIn(first.zone)
		if end.isDate || first.isDate {
			until = end.day().Add(oneDay - time.Second)
		}
	}
	options.Dtstart, options.Until = first.shown, endOfSearch
	rule, err := rrule.NewRRule(*options)
	return rule, until, err
}

func isBeyondAMonth(day rrule.Weekday) bool { return day.N() > 5 || day.N() < -5 }
