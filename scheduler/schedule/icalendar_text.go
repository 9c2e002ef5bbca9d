package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	ics "github.com/arran4/golang-ical"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/leadcron/leadcron/internal/textfile"
)

const (
	// maxParameters bounds the library's work on a line, which copies the line for each.
	maxParameters = 100

	objectBegin, objectEnd = "BEGIN:VCALENDAR", "END:VCALENDAR"
)

var (
	icalendarLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	propertyName      = regexp.MustCompile(`^[-\w]+[;:]`)
	// unquotedZone finds a TZID that has a colon and lacks its quotes, as in
	// DTSTART;TZID=(UTC+01:00) Amsterdam:20300105T090000.
	unquotedZone = regexp.MustCompile(`(?i)(;TZID=)([^";]*:[^";]*)((?:;VALUE=[-A-Z]+)?:\d{8}[^:]*)$`)
	// usedProperties are all that is read of a file.
	usedProperties = []string{
		"BEGIN", "END", "PRODID", "X-WR-TIMEZONE", "UID", "SUMMARY", "STATUS", "DTSTART", "DTEND", "DURATION",
		"RRULE", "RDATE", "EXRULE", "EXDATE", "RECURRENCE-ID", "SEQUENCE", outlookAllDay,
		"TZID", "TZOFFSETFROM", "TZOFFSETTO",
	}
	// repeatProperties are written with no value by some programs, for "none".
	repeatProperties = []string{"RRULE", "RDATE", "EXRULE", "EXDATE"}
)

// readICalendar returns a file's VCALENDAR objects. The text need not be UTF-8: dates
// and rules are ASCII, and UIDs and the names of zones are only compared.
func readICalendar(data []byte) ([]*ics.Calendar, error) {
	if len(data) > textfile.MaxBytes {
		return nil, textfile.ErrTooLarge
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, err
	}
	text = strings.TrimSpace(icalendarLineEnds.Replace(text))
	if !hasPrefixFold(text, objectBegin) {
		return nil, errors.New("this is not an iCalendar file: it does not begin with " + objectBegin)
	}
	var objects []*ics.Calendar
	for text != "" {
		var object *ics.Calendar
		object, text, err = readObject(text)
		if err != nil && len(objects) > 0 {
			err = fmt.Errorf("after calendar %d of the file: %w", len(objects), err)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// readObject reads the VCALENDAR at the start of text. The library takes only one,
// and would accept one that stops between two events.
func readObject(text string) (_ *ics.Calendar, rest string, _ error) {
	if !hasPrefixFold(text, objectBegin) {
		return nil, "", fmt.Errorf("%.40q is not %s", text, objectBegin)
	}
	rest = text
	for !hasPrefixFold(rest, objectEnd) {
		var found bool
		if _, rest, found = strings.Cut(rest, "\n"); !found {
			return nil, "", errors.New("the file does not end with " + objectEnd + ", as if it had been cut short")
		}
	}
	rest = rest[len(objectEnd):]
	object, err := ics.ParseCalendarWithOptions(strings.NewReader(text[:len(text)-len(rest)]),
		ics.WithPropertyParser(parseContentLine), ics.WithUnknownPropertyHandler(ics.AcceptUnknownPropertyHandler))
	if err != nil {
		return nil, "", fmt.Errorf("this is not valid iCalendar: %w", shortened(err))
	}
	// Files that were joined keep their byte order marks.
	return object, strings.TrimLeft(rest, " \t\n\uFEFF"), nil
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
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
	case name == "SUMMARY" || name == "PRODID": // free text, whose parameters are not needed
		_, value, _ := strings.Cut(text, ":")
		return &ics.BaseProperty{IANAToken: name, Value: ics.FromText(strings.TrimSpace(value))}, nil
	case strings.Count(beforeValue, ";")+strings.Count(beforeValue, ",") > maxParameters:
		return nil, fmt.Errorf("%s has more than the limit of %d parameters", name, maxParameters)
	case strings.Contains(beforeValue, ":"):
		text = unquotedZone.ReplaceAllString(text, `$1"$2"$3`)
	}
	p, err := ics.ParseProperty(ics.ContentLine(text))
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

func textOf(component *ics.ComponentBase, name ics.ComponentProperty) string {
	if p := component.GetProperty(name); p != nil {
		return p.Value
	}
	return ""
}

// propertyOf is textOf for a property of the VCALENDAR itself.
func propertyOf(object *ics.Calendar, name ics.Property) string {
	for _, p := range object.CalendarProperties {
		if p.IANAToken == string(name) {
			return p.Value
		}
	}
	return ""
}

// parameterOf undoes the library's splitting of a parameter at its commas.
func parameterOf(p *ics.IANAProperty, name string) string {
	return strings.Join(p.ICalParameters[name], ",")
}
