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

// zoneBuilder makes zones of the VTIMEZONEs of one file.
type zoneBuilder struct {
	// built has the zones by their definitions' text, since joined files each bring their copy.
	built map[string]*time.Location
	// work bounds the search for the changes of all zones together.
	work expansion
}

func newZoneBuilder() *zoneBuilder { return &zoneBuilder{built: map[string]*time.Location{}} }

// clockChange says that from the instant at, the clocks are offset ahead of UTC. Both are in seconds.
type clockChange struct {
	at             int64
	before, offset int
}

// observancesOf returns the STANDARD and DAYLIGHT parts of a VTIMEZONE.
func observancesOf(definition *ics.VTimezone) (observances []*ics.ComponentBase) {
	for _, component := range definition.Components {
		switch c := component.(type) {
		case *ics.Standard:
			observances = append(observances, &c.ComponentBase)
		case *ics.Daylight:
			observances = append(observances, &c.ComponentBase)
		}
	}
	return observances
}

func (b *zoneBuilder) build(name string, observances []*ics.ComponentBase) (*time.Location, error) {
	var text strings.Builder
	for _, observance := range observances {
		fmt.Fprintln(&text, observance.Properties)
	}
	if zone := b.built[text.String()]; zone != nil {
		return zone, nil
	}
	var changes []clockChange
	for _, observance := range observances {
		more, err := b.changesOf(observance)
		if err != nil {
			return nil, err
		}
		changes = append(changes, more...)
	}
	if len(changes) == 0 {
		return nil, errors.New("it has no STANDARD or DAYLIGHT")
	}
	slices.SortStableFunc(changes, func(a, b clockChange) int { return cmp.Compare(a.at, b.at) })
	zone, err := locationOf(name, changes)
	b.built[text.String()] = zone
	return zone, err
}

// changesOf reads a STANDARD or a DAYLIGHT. It starts and repeats as an event does,
// by the clocks as they are before the change.
func (b *zoneBuilder) changesOf(observance *ics.ComponentBase) ([]clockChange, error) {
	before, offset, err := offsetsOf(observance)
	if err != nil {
		return nil, err
	}
	e, err := newEvent(observance, eventLabel{}, &origin{zones: oneZone{time.FixedZone("", before)}})
	if err != nil {
		return nil, err
	}
	occurrences, _, err := b.work.expand(e)
	if err != nil {
		return nil, err
	}
	changes := make([]clockChange, len(occurrences))
	for i, o := range occurrences {
		changes[i] = clockChange{at: o.start.shown.Unix() - int64(before), before: before, offset: offset}
	}
	return changes, nil
}

// oneZone is a zoneFinder that always finds the same.
type oneZone struct{ zone *time.Location }

func (z oneZone) named(string) (*time.Location, error) { return z.zone, nil }

func (z oneZone) own() (*time.Location, error) { return z.zone, nil }

// offsetsOf returns the offsets, in seconds, between which an observance changes.
func offsetsOf(observance *ics.ComponentBase) (from, to int, err error) {
	if from, err = offsetOf(observance, "TZOFFSETFROM"); err != nil {
		return 0, 0, err
	}
	to, err = offsetOf(observance, "TZOFFSETTO")
	return from, to, err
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
