package schedule

import (
	"fmt"
	"strings"

	ics "github.com/arran4/golang-ical"
)

// ParseICalendar makes a calendar of the events in an iCalendar (.ics) file of up to
// 16 MiB, as Google Calendar and Outlook export it. Every event counts, unless it is
// cancelled, superseded or takes no time. All-day events are in the zone of the job
// that uses the calendar. So are times with no zone, unless the file has an X-WR-TIMEZONE.
//
// Events may repeat daily or less often. They are followed until 2100, and a calendar
// with one that goes on beyond that holds all time from then on.
func ParseICalendar(data []byte) (*Calendar, error) {
	objects, err := readICalendar(data)
	if err != nil {
		return nil, err
	}
	events, err := eventsOf(objects)
	if err != nil {
		return nil, err
	}
	var work expansion
	calendar := &Calendar{}
	for _, revisions := range groupByUID(events) {
		occurrences, endless, err := newSeries(revisions).occurrences(&work)
		if err != nil {
			return nil, err
		}
		for _, o := range occurrences {
			calendar.addOccurrence(o)
		}
		if endless { // nothing is known of later times, and in doubt no job starts
			calendar.local = append(calendar.local, interval{repeatHorizon.UnixMilli(), endOfTime})
		}
	}
	return calendar.merged(), nil
}

func (c *Calendar) addOccurrence(o occurrence) {
	if o.start.zone == nil {
		c.local = append(c.local, o.interval())
	} else {
		c.fixed = append(c.fixed, o.interval())
	}
}

// eventsOf returns the events of all of a file's VCALENDAR objects, in the file's order.
func eventsOf(objects []*ics.Calendar) ([]*event, error) {
	var events []*event
	builder := newZoneBuilder()
	for _, object := range objects {
		from := &origin{
			zones:     newObjectZones(object, builder),
			isOutlook: strings.Contains(propertyOf(object, ics.PropertyProductId), "Microsoft"),
		}
		for _, component := range object.Events() {
			label := eventLabel{len(events) + 1, textOf(&component.ComponentBase, ics.ComponentPropertySummary)}
			e, err := newEvent(&component.ComponentBase, label, from)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", label, err)
			}
			events = append(events, e)
		}
	}
	return events, nil
}

// groupByUID keeps the file's order. An event with no UID is a group of its own.
func groupByUID(events []*event) [][]*event {
	var groups [][]*event
	indexes := map[string]int{}
	for _, e := range events {
		if i, seen := indexes[e.uid]; seen && e.uid != "" {
			groups[i] = append(groups[i], e)
			continue
		}
		indexes[e.uid] = len(groups)
		groups = append(groups, []*event{e})
	}
	return groups
}
