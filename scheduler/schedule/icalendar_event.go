package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
)

// outlookAllDay marks an all-day event that Outlook may have written as from midnight to midnight.
const outlookAllDay = "X-MICROSOFT-CDO-ALLDAYEVENT"

// event is what a VEVENT says about time.
type event struct {
	uid string
	// sequence rises with each revision of the event.
	sequence  int
	cancelled bool
	start     moment
	// An occurrence lasts for days by the clocks, and then for length.
	days   int
	length time.Duration

	// rules, added and omitted come from RRULE, RDATE and EXDATE.
	rules          []string
	added, omitted []moment
	// replaces is the RECURRENCE-ID, if there is one: the occurrence of the
	// event with the same UID that this one stands in for.
	replaces []moment
}

// eventID is the same for all revisions of a series, or of one moved occurrence.
type eventID struct {
	uid        string
	occurrence time.Time
}

func (e *event) id() eventID {
	if len(e.replaces) == 0 {
		return eventID{uid: e.uid}
	}
	return eventID{e.uid, e.replaces[0].instant()}
}

// zoneFinder returns the zone of a property's times, or nil for the job's zone.
type zoneFinder func(*ics.IANAProperty) (*time.Location, error)

// eventReader reads the properties of one VEVENT, and keeps their errors.
type eventReader struct {
	component *ics.ComponentBase
	zoneOf    zoneFinder
	// allDay turns a midnight in any zone into a date.
	allDay bool
	err    error
}

func newEvent(component *ics.ComponentBase, zoneOf zoneFinder) (event, error) {
	r := eventReader{component: component, zoneOf: zoneOf}
	start := strings.ToUpper(textOf(component, ics.ComponentPropertyDtStart))
	isMarked := strings.EqualFold(textOf(component, outlookAllDay), "TRUE")
	r.allDay = start != "" && !strings.Contains(start, "T") || isMarked && strings.HasSuffix(start, "T000000")
	e := event{
		uid:       textOf(component, ics.ComponentPropertyUniqueId),
		cancelled: strings.EqualFold(textOf(component, ics.ComponentPropertyStatus), "CANCELLED"),
		added:     r.moments(ics.ComponentPropertyRdate),
		omitted:   r.moments(ics.ComponentPropertyExdate),
		replaces:  r.moments(ics.ComponentPropertyRecurrenceId),
	}
	for _, rule := range component.GetProperties(ics.ComponentPropertyRrule) {
		e.rules = append(e.rules, rule.Value)
	}
	if len(e.replaces) > 0 { // one occurrence, into which some programs copy how its series repeats
		e.rules, e.added, e.omitted = nil, nil, nil
	}
	sequence, _ := strconv.Atoi(textOf(component, ics.ComponentPropertySequence)) // 0 if there is none
	e.sequence = max(sequence, 0)
	starts, ends := r.moments(ics.ComponentPropertyDtStart), r.moments(ics.ComponentPropertyDtEnd)
	switch id := component.GetProperty(ics.ComponentPropertyRecurrenceId); {
	case r.err != nil:
		return e, r.err
	case id != nil && id.ICalParameters["RANGE"] != nil:
		return e, errors.New("a RECURRENCE-ID with a RANGE is not supported: end the series there, and begin another")
	case component.HasProperty(ics.ComponentPropertyExrule):
		return e, errors.New("EXRULE is not supported: use EXDATE")
	case e.cancelled:
		return e, nil
	case len(starts) != 1 || len(ends) > 1:
		return e, errors.New("it needs one DTSTART, and at most one DTEND")
	}
	e.start = starts[0]
	err := e.setLength(ends, textOf(component, ics.ComponentPropertyDuration))
	return e, err
}

// moments returns the values of every property of that name.
func (r *eventReader) moments(name ics.ComponentProperty) (list []moment) {
	for _, p := range r.component.GetProperties(name) {
		for text := range strings.SplitSeq(p.Value, ",") {
			if strings.Contains(text, "/") && name == ics.ComponentPropertyRdate {
				r.err = errors.New("an RDATE that is a period is not supported: make it an event of its own")
				return nil
			}
			if r.allDay {
				text = strings.TrimSuffix(strings.ToUpper(text), "T000000")
			}
			m, err := parseMoment(text, func() (*time.Location, error) { return r.zoneOf(p) })
			if err != nil {
				r.err = fmt.Errorf("%s: %w", name, err)
				return nil
			}
			list = append(list, m)
		}
	}
	return list
}

func (e *event) setLength(ends []moment, duration string) (err error) {
	switch {
	case len(ends) == 1 && e.start.isDate && ends[0].isDate:
		e.days = int((ends[0].shown.Unix() - e.start.shown.Unix()) / secondsPerDay)
	case len(ends) == 1:
		end := ends[0]
		if end.zone == nil {
			end.zone = e.start.zone
		}
		e.length = end.instant().Sub(e.start.instant())
		if e.length > 100*365*oneDay { // a Duration ends at 292 years
			e.days, e.length = int((end.shown.Unix()-e.start.shown.Unix())/secondsPerDay)+1, 0
		}
	case duration != "":
		if e.length, err = ParseDuration(duration); err != nil {
			return fmt.Errorf("DURATION: %w", shortened(err))
		}
		if !strings.ContainsAny(duration, "Tt") {
			e.days, e.length = int(e.length/oneDay), 0
		}
	}
	if e.days < 0 || e.length < 0 {
		return errors.New("it ends before it starts")
	}
	// With no end that is RFC 5545's rule. Many feeds also give the same day as the end.
	if e.start.isDate && e.days == 0 && e.length == 0 {
		e.days = 1
	}
	return nil
}

// occurrence returns the interval that begins when the clocks of the event's zone show start.
func (e *event) occurrence(start time.Time) interval {
	begin := moment{shown: start, zone: e.start.zone}.instant()
	end := begin
	if e.days > 0 {
		end = moment{shown: start.AddDate(0, 0, e.days), zone: e.start.zone}.instant()
	}
	return interval{begin.UnixMilli(), end.Add(e.length).UnixMilli()}
}

// startAt returns the start of the occurrence that an RDATE, an EXDATE or a RECURRENCE-ID means.
func (e *event) startAt(m moment) time.Time {
	switch {
	case e.start.isDate:
		return m.day()
	case m.isDate:
		timeOfDay := e.start.shown.Sub(e.start.shown.Truncate(oneDay))
		return m.shown.Add(timeOfDay)
	}
	return m.shownIn(e.start.zone)
}
