package schedule

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// maxOccurrences and maxDaysSearched bound the work on one file. The second is
	// enough for over 500 events that repeat without end.
	maxOccurrences  = 500_000
	maxDaysSearched = 25_000_000
)

// repeatHorizon is when events stop being followed.
var repeatHorizon = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

var errTooManyOccurrences = fmt.Errorf("up to %d, the file's events repeat more than the limits of %d occurrences and about 500 endless events allow: export fewer, or give them an end",
	repeatHorizon.Year(), maxOccurrences)

// expansion works out the occurrences of one file's events, so that no tick has to
// wait for a rule. It counts the work, and fails when that is over the limits.
type expansion struct{ occurrences, daysSearched int64 }

// expand returns the occurrences of e that no EXDATE deletes, and whether e repeats beyond repeatHorizon.
func (x *expansion) expand(e *event) (list []occurrence, endless bool, _ error) {
	starts := []moment{e.start}
	for _, m := range e.added {
		starts = append(starts, e.startAt(m))
	}
	for _, text := range e.rules {
		repeats, goesOn, err := x.follow(text, e)
		if err != nil {
			return nil, false, fmt.Errorf("RRULE %.80q: %w", text, err)
		}
		starts = append(starts, repeats...)
		endless = endless || goesOn
	}
	x.occurrences += int64(1 + len(e.added) + len(e.periods) + len(e.omitted))
	if x.occurrences > maxOccurrences {
		return nil, false, errTooManyOccurrences
	}
	hasPeriod := map[moment]bool{}
	for _, period := range e.periods {
		hasPeriod[period.start.in(time.UTC)] = true
	}
	list = slices.Clone(e.periods)
	for _, start := range starts {
		if len(hasPeriod) == 0 || !hasPeriod[start.in(time.UTC)] {
			list = append(list, occurrence{start, e.extent})
		}
	}
	omitted := make(map[occurrenceID]bool, len(e.omitted))
	for _, m := range e.omitted {
		omitted[e.idOf(m)] = true
	}
	return slices.DeleteFunc(list, func(o occurrence) bool { return omitted[e.idOf(o.start)] }), endless, nil
}

// follow returns the starts that a rule of e gives, and whether it has more beyond repeatHorizon.
func (x *expansion) follow(text string, e *event) (starts []moment, endless bool, _ error) {
	rule, err := parseRule(text, e)
	if err != nil {
		return nil, false, err
	}
	// The library looks at each day of each period, once more for each BYSETPOS, and
	// does not stop before it has a match. So the days are counted after the fact.
	searchedTo := e.start.shown
	next := rule.dates.Iterator()
	for rule.count <= 0 || len(starts) < rule.count {
		shown, found := next()
		switch {
		case !found && len(starts) == 0:
			return nil, false, errors.New("no date matches it")
		case !found:
			shown = rule.dates.Options.Until
		case shown.Before(e.start.shown):
			continue
		}
		x.occurrences++
		x.daysSearched += (shown.Unix() - searchedTo.Unix()) / secondsPerDay * int64(1+len(rule.dates.Options.Bysetpos))
		searchedTo = shown
		start := e.start
		start.shown = shown
		switch {
		case x.occurrences > maxOccurrences || x.daysSearched > maxDaysSearched:
			return nil, false, errTooManyOccurrences
		case !found || e.idOf(start) > rule.last:
			return starts, false, nil
		case !shown.Before(repeatHorizon):
			return starts, true, nil
		}
		starts = append(starts, start)
	}
	return starts, false, nil
}
