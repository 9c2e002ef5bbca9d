package schedule

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
)

// maxOffsets is how many a time.Location can have, beside the one before its first change.
const maxOffsets = 255

// fileZones finds the zones of one file by their TZID.
type fileZones struct {
	found       map[string]*time.Location
	definitions map[string]*ics.VTimezone
	// work bounds the search for the changes of all zones together.
	work expansion
}

// clockChange says that from the instant at, the clocks are offset ahead of UTC. Both are in seconds.
type clockChange struct {
	at             int64
	before, offset int
}

func newFileZones(file *ics.Calendar) *fileZones {
	zones := &fileZones{found: map[string]*time.Location{}, definitions: map[string]*ics.VTimezone{}}
	for _, definition := range file.Timezones() {
		zones.definitions[textOf(&definition.ComponentBase, ics.ComponentPropertyTzid)] = definition
	}
	return zones
}

// of returns nil for a property with no TZID.
func (z *fileZones) of(p *ics.IANAProperty) (*time.Location, error) {
	name := strings.Join(p.ICalParameters["TZID"], ",")
	if name == "" || z.found[name] != nil {
		return z.found[name], nil
	}
	zone, err := z.load(name)
	z.found[name] = zone
	return zone, err
}

// load prefers a known name to the file's VTIMEZONE, which has only the rules of the day of the export.
func (z *fileZones) load(name string) (*time.Location, error) {
	if zone, err := LoadZone(name); err == nil {
		return zone, nil
	}
	if zone := ics.WindowsTimezoneToIANA(name); zone != nil {
		return zone, nil
	}
	definition := z.definitions[name]
	if definition == nil {
		return nil, fmt.Errorf("unknown time zone %.80q, for which the file has no VTIMEZONE: change the TZID to an IANA name such as Europe/Berlin, or a Windows name such as W. Europe Standard Time", name)
	}
	zone, err := z.define(name, definition)
	if err != nil {
		return nil, fmt.Errorf("the file's time zone %.80q: %w", name, err)
	}
	return zone, nil
}

func (z *fileZones) define(name string, definition *ics.VTimezone) (*time.Location, error) {
	var changes []clockChange
	for _, component := range definition.Components {
		var observance *ics.ComponentBase
		switch c := component.(type) {
		case *ics.Standard:
			observance = &c.ComponentBase
		case *ics.Daylight:
			observance = &c.ComponentBase
		default:
			continue
		}
		more, err := z.changesOf(observance)
		if err != nil {
			return nil, err
		}
		changes = append(changes, more...)
	}
	if len(changes) == 0 {
		return nil, errors.New("it has no STANDARD or DAYLIGHT")
	}
	slices.SortStableFunc(changes, func(a, b clockChange) int { return cmp.Compare(a.at, b.at) })
	return locationOf(name, changes)
}

// changesOf reads a STANDARD or a DAYLIGHT. It starts and repeats as an event does,
// by the clocks as they are before the change.
func (z *fileZones) changesOf(observance *ics.ComponentBase) ([]clockChange, error) {
	before, err := offsetOf(observance, "TZOFFSETFROM")
	if err != nil {
		return nil, err
	}
	offset, err := offsetOf(observance, "TZOFFSETTO")
	if err != nil {
		return nil, err
	}
	zoneBefore := time.FixedZone("", before)
	e, err := newEvent(observance, func(*ics.IANAProperty) (*time.Location, error) { return zoneBefore, nil })
	if err != nil {
		return nil, err
	}
	starts, err := z.work.starts(e)
	if err != nil {
		return nil, err
	}
	changes := make([]clockChange, len(starts))
	for i, shown := range starts {
		changes[i] = clockChange{at: shown.Unix() - int64(before), before: before, offset: offset}
	}
	return changes, nil
}

func offsetOf(observance *ics.ComponentBase, name ics.ComponentProperty) (seconds int, _ error) {
	text := textOf(observance, name)
	for _, layout := range []string{"-0700", "-070000"} {
		if t, err := time.Parse(layout, text); err == nil {
			_, seconds = t.Zone()
			return seconds, nil
		}
	}
	return 0, fmt.Errorf("%s: %.40q is not an offset such as +0100", name, text)
}

// locationOf makes a zone of changes that are in order. Package time takes them only
// as a zone file, so this writes one: version 2 of RFC 8536.
func locationOf(name string, changes []clockChange) (*time.Location, error) {
	var instants, indexes []byte
	var offsets []int
	for _, change := range changes {
		if !slices.Contains(offsets, change.offset) {
			offsets = append(offsets, change.offset)
		}
		if len(offsets) > maxOffsets {
			return nil, fmt.Errorf("it has more than the limit of %d different offsets", maxOffsets)
		}
		instants = binary.BigEndian.AppendUint64(instants, uint64(change.at))
		indexes = append(indexes, byte(1+slices.Index(offsets, change.offset)))
	}
	// The offset at index 0 holds before the first change.
	offsets = slices.Insert(offsets, 0, changes[0].before)

	const abbreviations = "\x00" // one, and empty
	// The part for readers of version 1 comes first, and has nothing.
	data := slices.Concat(zoneFileHeader(0, 0, 0), zoneFileHeader(len(changes), len(offsets), len(abbreviations)), instants, indexes)
	for _, offset := range offsets {
		data = binary.BigEndian.AppendUint32(data, uint32(offset))
		data = append(data, 0, 0) // not marked as daylight time; the first abbreviation
	}
	return time.LoadLocationFromTZData(name, append(data, abbreviations...))
}

func zoneFileHeader(changes, offsets, abbreviationBytes int) []byte {
	const unused = 15 + 3*4 // reserved bytes, and three counts that stay 0
	header := append([]byte("TZif2"), make([]byte, unused)...)
	for _, count := range []int{changes, offsets, abbreviationBytes} {
		header = binary.BigEndian.AppendUint32(header, uint32(count))
	}
	return header
}
