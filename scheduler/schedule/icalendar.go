package schedule

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	ics "github.com/arran4/golang-ical"

	"github.com/leadcron/leadcron/internal/textfile"
	"github.com/leadcron/leadcron/internal/when"
)

// maxParameters bounds the library's work on a line, which copies the line for each.
const maxParameters = 100

var (
	icalendarLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	propertyName      = regexp.MustCompile(`^[-\w]+[;:]`)
	// usedProperties are all that is read of a file.
	usedProperties = []string{
		"BEGIN", "END", "UID", "SUMMARY", "STATUS", "DTSTART", "DTEND", "DURATION",
		"RRULE", "RDATE", "EXRULE", "EXDATE", "RECURRENCE-ID", "SEQUENCE", outlookAllDay,
		"TZID", "TZOFFSETFROM", "TZOFFSETTO",
	}
	// repeatProperties are written with no value by some programs, for "none".
	repeatProperties = []string{"RRULE", "RDATE", "EXRULE", "EXDATE"}
)

// ParseICalendar makes a calendar of the events in an iCalendar (.ics) file of up to
// 16 MiB, as Google Calendar and Outlook export it. Every event counts, unless it is
// cancelled or takes no time. All-day events, and times with no zone, are in the zone
// of the job that uses the calendar.
//
// Events may repeat daily or less often. They are followed until 2100, and a calendar
// with one that goes on beyond that holds all time from then on.
func ParseICalendar(data []byte) (*Calendar, error) {
	file, err := readICalendar(data)
	if err != nil {
		return nil, err
	}
	components := file.Events()
	events := make([]event, len(components))
	// moved has, by UID, the occurrences that another component replaces.
	moved := map[string][]moment{}
	// latest has the highest SEQUENCE of each event that the file has in several revisions.
	latest := map[eventID]int{}
	zones := newFileZones(file)
	for i, component := range components {
		if events[i], err = newEvent(&component.ComponentBase, zones.of); err != nil {
			return nil, fmt.Errorf("%s: %w", describeEvent(component, i), err)
		}
		moved[events[i].uid] = append(moved[events[i].uid], events[i].replaces...)
		latest[events[i].id()] = max(latest[events[i].id()], events[i].sequence)
	}
	var x expansion
	for i, e := range events {
		if e.uid != "" && e.sequence < latest[e.id()] {
			continue
		}
		if len(e.replaces) == 0 && e.uid != "" {
			e.omitted = append(e.omitted, moved[e.uid]...)
		}
		if err := x.add(e); err != nil {
			return nil, fmt.Errorf("%s: %w", describeEvent(components[i], i), err)
		}
	}
	return x.calendar.merged(), nil
}

func readICalendar(data []byte) (*ics.Calendar, error) {
	text, err := textfile.Decode(joinSplitCharacters(data))
	if err != nil {
		return nil, err
	}
	text = strings.TrimSpace(icalendarLineEnds.Replace(text))
	first, _, _ := strings.Cut(text, "\n")
	if !strings.EqualFold(strings.TrimSpace(first), "BEGIN:VCALENDAR") {
		return nil, errors.New("this is not an iCalendar file: it does not begin with BEGIN:VCALENDAR")
	}
	// The library accepts a file that stops between two events.
	if last := text[strings.LastIndexByte(text, '\n')+1:]; !strings.EqualFold(last, "END:VCALENDAR") {
		return nil, errors.New("the file does not end with END:VCALENDAR, as if it had been cut short")
	}
	parsed, err := ics.ParseCalendarWithOptions(strings.NewReader(text),
		ics.WithPropertyParser(parseContentLine), ics.WithUnknownPropertyHandler(ics.AcceptUnknownPropertyHandler))
	if err != nil {
		return nil, fmt.Errorf("this is not valid iCalendar: %w", shortened(err))
	}
	return parsed, nil
}

// joinSplitCharacters unfolds the lines that were folded inside a UTF-8 character,
// which RFC 5545 asks a reader to expect.
func joinSplitCharacters(data []byte) []byte {
	joined := make([]byte, 0, len(data))
	for line := range bytes.Lines(data) {
		isFolded := line[0] == ' ' || line[0] == '\t'
		if isFolded && len(line) > 1 && !utf8.RuneStart(line[1]) {
			joined = bytes.TrimRight(joined, "\r\n")
			line = line[1:]
		}
		joined = append(joined, line...)
	}
	return joined
}

// parseContentLine puts names in upper case, which the library needs and RFC 5545
// does not. It drops the properties that are not used, so a flaw in one does no harm.
func parseContentLine(line ics.ContentLine) (*ics.BaseProperty, error) {
	text := string(line)
	name := strings.ToUpper(strings.TrimRight(propertyName.FindString(text), ";:"))
	beforeValue := text[:max(strings.LastIndexByte(text, ':'), 0)]
	switch {
	case name == "" || beforeValue == "":
		return nil, fmt.Errorf("%.40q is not of the form NAME:VALUE", text)
	case !slices.Contains(usedProperties, name):
		return nil, ics.ErrPropertySkipped
	case strings.Count(beforeValue, ";")+strings.Count(beforeValue, ",") > maxParameters:
		return nil, fmt.Errorf("%s has more than the limit of %d parameters", name, maxParameters)
	}
	p, err := ics.ParseProperty(line)
	if err != nil || p == nil {
		return nil, err
	}
	p.IANAToken, p.Value = name, strings.TrimSpace(p.Value)
	if p.Value == "" && slices.Contains(repeatProperties, name) {
		return nil, ics.ErrPropertySkipped
	}
	if p.IANAToken == "BEGIN" || p.IANAToken == "END" {
		p.Value = strings.ToUpper(p.Value)
	}
	parameters := make(map[string][]string, len(p.ICalParameters))
	for name, values := range p.ICalParameters {
		parameters[strings.ToUpper(name)] = values
	}
	p.ICalParameters = parameters
	return p, nil
}

// shortened cuts an error that may repeat a whole line of the file.
func shortened(err error) error { return fmt.Errorf("%.250s", err.Error()) }

func describeEvent(component *ics.VEvent, index int) string {
	if summary := textOf(&component.ComponentBase, ics.ComponentPropertySummary); summary != "" {
		return fmt.Sprintf("event %d, %.60q", index+1, summary)
	}
	return fmt.Sprint("event ", index+1)
}

func textOf(component *ics.ComponentBase, name ics.ComponentProperty) string {
	if p := component.GetProperty(name); p != nil {
		return p.Value
	}
	return ""
}

// moment is a DATE or a DATE-TIME.
type moment struct {
	// shown is what the clocks show, as if in UTC.
	shown time.Time
	// zone is nil for a moment in the job's zone.
	zone   *time.Location
	isDate bool
}

// instant returns shown itself if there is no zone.
func (m moment) instant() time.Time {
	if m.zone == nil {
		return m.shown
	}
	return when.InZone(m.shown, m.zone)
}

// shownIn returns what the clocks of zone show at m. If either has no zone, it is m's own reading.
func (m moment) shownIn(zone *time.Location) time.Time {
	if m.zone == nil || zone == nil || m.zone == zone {
		return m.shown
	}
	_, offset := m.instant().In(zone).Zone()
	return m.instant().Add(time.Duration(offset) * time.Second)
}

// day returns the date that m means in an all-day event. Outlook may write that as
// the local midnight in UTC, with no word of the zone.
func (m moment) day() time.Time {
	const furthestEast = 13 * time.Hour
	if m.zone == time.UTC && m.shown.Second() == 0 {
		return m.shown.Add(furthestEast).Truncate(oneDay)
	}
	return m.shown.Truncate(oneDay)
}

// parseMoment does not use the library's readers, which take a time with no zone
// for one in the machine's.
func parseMoment(text string, zone func() (*time.Location, error)) (m moment, err error) {
	text, isUTC := strings.CutSuffix(strings.ToUpper(strings.TrimSpace(text)), "Z")
	layout := "20060102T150405"
	if m.isDate = !strings.Contains(text, "T"); m.isDate {
		layout = "20060102"
	}
	if m.shown, err = time.Parse(layout, text); err != nil {
		return m, fmt.Errorf("%.40q is not a date such as 20301225, or a time such as 20301225T090000Z", text)
	}
	switch {
	case m.isDate:
	case isUTC:
		m.zone = time.UTC
	default:
		m.zone, err = zone()
	}
	return m, err
}
