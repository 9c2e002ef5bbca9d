package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/when"
)

// endOfTime, in milliseconds since 1970, is later than any tick in any zone.
const endOfTime = (maxInstant + 7*secondsPerDay) * 1000

// A Calendar is a set of days and times, such as holidays or a maintenance window,
// on which a job does not run. See [Filter]. It never changes, so jobs can share one.
type Calendar struct {
	// local holds days, and times with no offset, as the clocks of a job's zone show
	// them. fixed holds instants.
	local, fixed intervals
}

// interval is in milliseconds since 1970. It includes its start, and not its end.
type interval struct{ start, end int64 }

// intervals is in order, and has no two that touch, once it has been merged.
type intervals []interval

func (list intervals) merged() intervals {
	slices.SortFunc(list, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	var out intervals
	for _, next := range list {
		if last := len(out) - 1; last >= 0 && next.start <= out[last].end {
			out[last].end = max(out[last].end, next.end)
		} else if next.start < next.end {
			out = append(out, next)
		}
	}
	return out
}

// around returns the interval that holds t, or else the gap that does.
func (list intervals) around(t int64) (_ interval, inside bool) {
	i := sort.Search(len(list), func(i int) bool { return list[i].end > t })
	if i < len(list) && list[i].start <= t {
		return list[i], true
	}
	gap := interval{-endOfTime, endOfTime}
	if i > 0 {
		gap.start = list[i-1].end
	}
	if i < len(list) {
		gap.end = list[i].start
	}
	return gap, false
}

// ParseDates makes a calendar of entries in these forms:
//
//	2030-12-25                          a day
//	2030-12-28..2031-01-03              a range of days
//	2030-03-01T22:00..2030-03-02T04:00  a range of times
//
// A range includes both of its ends. Days, and times with no offset such as Z or
// +01:00, are in the zone of the job that uses the calendar.
func ParseDates(entries ...string) (*Calendar, error) {
	c := &Calendar{}
	var errs []error
	for _, entry := range entries {
		errs = append(errs, c.addDates(visible(entry)))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return c.merged(), nil
}

func (c *Calendar) addDates(entry string) error {
	from, to, isRange := strings.Cut(entry, "..")
	if !isRange {
		to = from
	}
	first, err := when.ParseCivil(from)
	if err != nil {
		return fmt.Errorf("%w; a range is written FIRST..LAST", err)
	}
	last, err := when.ParseCivil(to)
	if err != nil {
		return fmt.Errorf("the end of the range: %w", err)
	}
	dates := interval{first.First(time.UTC).UnixMilli(), last.Last(time.UTC).UnixMilli() + 1}
	if dates.end > maxInstant*1000 { // 9999-12-31 stands for "no end", in every zone
		dates.end = endOfTime
	}
	switch {
	case first.HasOffset != last.HasOffset:
		return fmt.Errorf("only one end of %.80q has an offset: give both one, or neither", entry)
	case dates.end <= dates.start:
		return fmt.Errorf("the range %.80q ends before it starts", entry)
	case first.HasOffset:
		c.fixed = append(c.fixed, dates)
	default:
		c.local = append(c.local, dates)
	}
	return nil
}

// JoinCalendars returns a calendar that has all the days and times of these, for a
// place that takes only one. The calendars themselves do not change.
func JoinCalendars(calendars ...*Calendar) *Calendar {
	joined := &Calendar{}
	for _, c := range calendars {
		joined.local = append(joined.local, c.local...)
		joined.fixed = append(joined.fixed, c.fixed...)
	}
	return joined.merged()
}

// End returns the instant from which c excludes nothing more for a job in zone, or the
// zero time if c is empty. A program can use it to notice a calendar that has run out.
func (c *Calendar) End(zone *time.Location) time.Time {
	var ends []time.Time
	if n := len(c.fixed); n > 0 {
		ends = append(ends, time.UnixMilli(c.fixed[n-1].end))
	}
	if n := len(c.local); n > 0 {
		ends = append(ends, when.InZone(time.UnixMilli(c.local[n-1].end).UTC(), zone))
	}
	if len(ends) == 0 {
		return time.Time{}
	}
	return slices.MaxFunc(ends, time.Time.Compare).In(zone)
}

func (c *Calendar) merged() *Calendar { return &Calendar{c.local.merged(), c.fixed.merged()} }

// localAt reports whether c.local holds the instant t in zone, and a later instant
// before which the answer stays the same.
func (c *Calendar) localAt(t int64, zone *time.Location) (inside bool, end int64) {
	if len(c.local) == 0 {
		return false, endOfTime
	}
	offset, change := span(time.UnixMilli(t).Unix(), zone)
	shown := t + offset*1000
	around, inside := c.local.around(shown)
	end = min(around.end-offset*1000, change*1000)
	// Far from both ends, no change of the clocks can alter the answer.
	const margin = 2 * secondsPerDay * 1000
	if shown-around.start > margin {
		end = max(end, around.end-margin)
	}
	return inside, end
}
