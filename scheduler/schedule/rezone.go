package schedule

import (
	"slices"
	"time"
)

// SameLocalTick is for a schedule that differs from old only in its zone, and names fixed hours. It returns
// the tick of s that has the same local date and time as a tick of old. For any other schedule it returns zero.
func (s Schedule) SameLocalTick(old Schedule, tick time.Time) (same time.Time) {
	texts := s.fixedHourTexts()
	if tick.IsZero() || texts == nil || !slices.Equal(texts, old.fixedHourTexts()) {
		return time.Time{}
	}
	// The second before has the right local time also where a gap has moved the tick.
	before := tick.Unix() - 1
	offset, _ := span(before, old.Parts()[0].location())
	for _, part := range s.Parts() {
		if part.calendar.never {
			continue
		}
		civil := part.calendar.nextCivil(before + offset)
		instant := firstReaching(civil, civil-secondsPerDay, part.location())
		if t := utc(instant); instant <= maxInstant && (same.IsZero() || t.Before(same)) {
			same = t
		}
	}
	return same
}

// fixedHourTexts returns the expressions in order, or nil unless all name fixed hours in one zone.
func (s Schedule) fixedHourTexts() (texts []string) {
	parts := s.Parts()
	for _, part := range parts {
		if part.kind != kindCalendar || part.calendar.realTime || part.location().String() != parts[0].location().String() {
			return nil
		}
		texts = append(texts, part.calendar.text)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
