package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
)

// zonePunctuation is what programs write differently in a TZID property and a TZID
// parameter, which have different ways to escape. ^' is a quote, by RFC 6868.
var zonePunctuation = strings.NewReplacer(`^'`, "", `"`, "", `\`, "", ":", "", " ", "")

// objectZones is the zoneFinder of one VCALENDAR.
type objectZones struct {
	// ownID is the X-WR-TIMEZONE, if there is one.
	ownID string
	// definitions has each VTIMEZONE by its TZID, and similar by the looseID of that.
	definitions, similar map[string]*ics.VTimezone
	builder              *zoneBuilder
	found                map[string]foundZone
}

// foundZone is the result of loading a TZID.
type foundZone struct {
	zone *time.Location
	err  error
}

func newObjectZones(object *ics.Calendar, builder *zoneBuilder) *objectZones {
	z := &objectZones{
		ownID:       propertyOf(object, ics.PropertyXWRTimezone),
		definitions: map[string]*ics.VTimezone{},
		similar:     map[string]*ics.VTimezone{},
		builder:     builder,
		found:       map[string]foundZone{},
	}
	for _, definition := range object.Timezones() {
		id := textOf(&definition.ComponentBase, ics.ComponentPropertyTzid)
		z.definitions[id] = definition
		z.similar[looseID(id)] = definition
	}
	return z
}

func looseID(id string) string { return strings.ToLower(zonePunctuation.Replace(id)) }

func (z *objectZones) own() (*time.Location, error) {
	zone, err := z.named(z.ownID)
	if err != nil {
		return nil, fmt.Errorf("X-WR-TIMEZONE: %w", err)
	}
	return zone, nil
}

func (z *objectZones) named(id string) (*time.Location, error) {
	result, done := z.found[id]
	if !done && id != "" {
		result.zone, result.err = z.load(id)
		z.found[id] = result
	}
	return result.zone, result.err
}

// load takes the file's definition, unless that is a copy of a place's zone. A copy has
// only the rules of the day of the export, and often only those of a year or two.
func (z *objectZones) load(id string) (*time.Location, error) {
	known := cmp.Or(zoneOrNil(id), ics.WindowsTimezoneToIANA(id))
	definition := cmp.Or(z.definitions[id], z.similar[looseID(id)])
	if definition == nil && known == nil {
		known = zoneShownAs(id)
	}
	if definition == nil && known == nil {
		return nil, fmt.Errorf("unknown time zone %.80q, for which the file has no VTIMEZONE: change it to an IANA name such as Europe/Berlin, or a Windows name such as W. Europe Standard Time", id)
	}
	if definition == nil {
		return known, nil
	}
	observances := observancesOf(definition)
	if known != nil && (len(observances) == 0 || isPlace(known) && isCopyOf(known, observances)) {
		return known, nil
	}
	zone, err := z.builder.build(id, observances)
	if err != nil {
		return nil, fmt.Errorf("the file's time zone %.80q: %w", id, err)
	}
	return zone, nil
}

// isPlace tells Europe/Berlin from EST, CET and Etc/GMT+5, which name only an offset or a rule.
func isPlace(zone *time.Location) bool {
	return strings.Contains(zone.String(), "/") && !strings.HasPrefix(zone.String(), "Etc/")
}

// isCopyOf reports whether some observance changes between offsets that the place has had since 1970.
func isCopyOf(place *time.Location, observances []*ics.ComponentBase) bool {
	var had []int
	for year := 1970; year <= yearOfCurrentRules; year++ {
		had = append(had, offsetsIn(year, place)...)
	}
	return slices.ContainsFunc(observances, func(observance *ics.ComponentBase) bool {
		from, to, err := offsetsOf(observance)
		return err != nil || slices.Contains(had, from) && slices.Contains(had, to)
	})
}
