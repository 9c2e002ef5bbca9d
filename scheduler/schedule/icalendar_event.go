package schedule

import (
	"cmp"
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
	label  eventLabel
	origin *origin
	uid    string
	// sequence rises with each revision of the event.
	sequence  int
	cancelled bool
	// occurrence is the first one. A cancelled event may have none.
	occurrence

	// rules and omitted come from RRULE and EXDATE.
	rules   []string
	omitted []moment
	// added and periods come from RDATE. A period has an extent of its own.
	added   []moment
	periods []occurrence

	// replaces is the RECURRENCE-ID, or nil: the occurrence of the event with the same
	// UID that this one stands in for. With andFuture, the later ones change likewise.
	replaces  *moment
	andFuture bool
}

// eventLabel names an event in errors.
type eventLabel struct {
	number  int
	summary string
}

func (l eventLabel) String() string {
	if l.summary != "" {
		return fmt.Sprintf("event %d, %.60q", l.number, l.summary)
	}
	return fmt.Sprint("event ", l.number)
}

// origin is what an event takes from the VCALENDAR around it.
type origin struct {
	zones     zoneFinder
	isOutlook bool
}

// zoneFinder returns nil for the job's zone.
type zoneFinder interface {
	// named returns the zone of a TZID, which may be empty.
	named(id string) (*time.Location, error)
	// own returns the zone of a DTSTART that has none.
	own() (*time.Location, error)
}

func newEvent(component *ics.ComponentBase, label eventLabel, from *origin) (*event, error) {
	sequence, _ := strconv.Atoi(textOf(component, ics.ComponentPropertySequence)) // 0 if there is none
	e := &event{
		label:     label,
		origin:    from,
		uid:       textOf(component, ics.ComponentPropertyUniqueId),
		sequence:  max(sequence, 0),
		cancelled: strings.EqualFold(textOf(component, ics.ComponentPropertyStatus), "CANCELLED"),
	}
	start := strings.ToUpper(textOf(component, ics.ComponentPropertyDtStart))
	isMarked := strings.EqualFold(textOf(component, outlookAllDay), "TRUE")
	r := eventReader{
		component: component,
		zones:     from.zones,
		allDay:    start != "" && !strings.Contains(start, "T") || isMarked && strings.HasSuffix(start, "T000000"),
	}
	if err := r.readRecurrenceID(e); err != nil || e.cancelled {
		return e, err
	}
	if err := r.readOccurrence(e); err != nil {
		return nil, err
	}
	if e.replaces != nil { // one occurrence, into which some programs copy how its series repeats
		return e, nil
	}
	return e, r.readRepeats(e)
}

// startAt returns the start of the occurrence that an RDATE, an EXDATE or a RECURRENCE-ID
// means, in whatever form that was written.
func (e *event) startAt(m moment) moment {
	switch {
	case e.start.isDate:
		return moment{shown: m.dayThatBegins(), isDate: true}
	case m.isDate:
		return moment{shown: m.shown.Add(e.start.timeOfDay()), zone: e.start.zone}
	}
	return moment{shown: m.shown, zone: cmp.Or(m.zone, e.start.zone)}
}

// occurrenceID is the same for all the ways to name one occurrence of an event, and is greater for a later one.
type occurrenceID int64

func (e *event) idOf(m moment) occurrenceID {
	start := e.startAt(m)
	if e.start.zone == nil { // with no zone to convert to, the clocks' readings are compared
		return occurrenceID(start.shown.Unix())
	}
	return occurrenceID(start.instant().Unix())
}

// eventReader reads the properties of one VEVENT.
type eventReader struct {
	component *ics.ComponentBase
	zones     zoneFinder
	// allDay turns a midnight in any zone into a date.
	allDay bool
}

func (r eventReader) readRecurrenceID(e *event) error {
	p := r.component.GetProperty(ics.ComponentPropertyRecurrenceId)
	if p == nil {
		return nil
	}
	id, err := r.moment(p, p.Value)
	if err != nil {
		return fmt.Errorf("RECURRENCE-ID: %w", err)
	}
	scope := parameterOf(p, "RANGE")
	e.replaces, e.andFuture = &id, strings.EqualFold(scope, "THISANDFUTURE")
	if scope != "" && !e.andFuture {
		return fmt.Errorf("RECURRENCE-ID: the RANGE is %.40q, and RFC 5545 has only THISANDFUTURE", scope)
	}
	return nil
}

func (r eventReader) readOccurrence(e *event) error {
	starts, err := r.moments(ics.ComponentPropertyDtStart)
	if err != nil {
		return err
	}
	ends, err := r.moments(ics.ComponentPropertyDtEnd)
	if err != nil {
		return err
	}
	if len(starts) != 1 || len(ends) > 1 {
		return errors.New("it needs one DTSTART, and at most one DTEND")
	}
	e.start = starts[0]
	if e.start.zone == nil && !e.start.isDate {
		if e.start.zone, err = r.zones.own(); err != nil {
			return err
		}
	}
	if len(ends) == 1 {
		if e.extent, err = extentBetween(e.start, ends[0]); err != nil {
			return err
		}
	} else if duration := textOf(r.component, ics.ComponentPropertyDuration); duration != "" {
		if e.extent, err = parseExtent(duration); err != nil {
			return fmt.Errorf("DURATION: %w", err)
		}
	}
	// With no end that is RFC 5545's rule. Many feeds also give the same day as the end.
	if e.start.isDate && e.isZero() {
		e.days = 1
	}
	return nil
}

func (r eventReader) readRepeats(e *event) (err error) {
	if r.component.HasProperty(ics.ComponentPropertyExrule) {
		return errors.New("EXRULE is not part of RFC 5545: use EXDATE")
	}
	for _, p := range r.component.GetProperties(ics.ComponentPropertyRrule) {
		e.rules = append(e.rules, p.Value)
	}
	for _, p := range r.component.GetProperties(ics.ComponentPropertyRdate) {
		for text := range strings.SplitSeq(p.Value, ",") {
			if err := r.readAddition(e, p, text); err != nil {
				return fmt.Errorf("RDATE: %w", err)
			}
		}
	}
	e.omitted, err = r.moments(ics.ComponentPropertyExdate)
	return err
}

// readAddition reads one value of an RDATE: START, START/END or START/DURATION.
func (r eventReader) readAddition(e *event, p *ics.IANAProperty, text string) error {
	startText, endText, isPeriod := strings.Cut(text, "/")
	r.allDay = r.allDay && !isPeriod
	start, err := r.moment(p, startText)
	if err != nil {
		return err
	}
	if !isPeriod {
		e.added = append(e.added, start)
		return nil
	}
	start.zone = cmp.Or(start.zone, e.start.zone)
	length, err := r.extentOfPeriod(p, start, endText)
	e.periods = append(e.periods, occurrence{start, length})
	return err
}

func (r eventReader) extentOfPeriod(p *ics.IANAProperty, start moment, endText string) (extent, error) {
	if isDuration := strings.ContainsAny(endText, "Pp"); isDuration {
		return parseExtent(endText)
	}
	end, err := r.moment(p, endText)
	if err != nil {
		return extent{}, err
	}
	return extentBetween(start, end)
}

// moments returns the values of every property of that name.
func (r eventReader) moments(name ics.ComponentProperty) (list []moment, _ error) {
	for _, p := range r.component.GetProperties(name) {
		for text := range strings.SplitSeq(p.Value, ",") {
			m, err := r.moment(p, text)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			list = append(list, m)
		}
	}
	return list, nil
}

// moment reads text, which is a value of p.
func (r eventReader) moment(p *ics.IANAProperty, text string) (moment, error) {
	if r.allDay {
		text = strings.TrimSuffix(strings.ToUpper(text), "T000000")
	}
	return parseMoment(text, func() (*time.Location, error) { return r.zones.named(parameterOf(p, "TZID")) })
}
