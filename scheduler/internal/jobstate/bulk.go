package jobstate

import "github.com/leadcron/leadcron/scheduler/jobtype"

const (
	// usualScheduleText is what the size of an entry allows for, apart from its Bulk.
	usualScheduleText = 100
	// filterBytes is enough for the bounds, the zone and the record of excluded ticks.
	filterBytes = 250
)

// Bulk is no less than what a spec's payload, its owner, a long schedule, the bounds and the calendars take in JSON.
func Bulk(e jobtype.EncodedSpec) int {
	size := len(e.Payload) + max(len(e.Schedule)-usualScheduleText, 0)
	if e.Owner != "" {
		size += len(`,"owner":""`) + len(e.Owner)
	}
	if e.Except != "" || !e.NotBefore.IsZero() || !e.NotAfter.IsZero() {
		size += len(e.Except) + filterBytes
	} else if e.OwnZone() != "" {
		size += len(`,"atZone":""`) + len(e.OwnZone())
	}
	for _, r := range e.Payload + e.Owner {
		switch {
		case r == '"' || r == '\\' || r == '\n':
			size++
		case r < ' ' || r == '<' || r == '>' || r == '&' || r == '\u2028' || r == '\u2029':
			size += 5
		}
	}
	return size
}
