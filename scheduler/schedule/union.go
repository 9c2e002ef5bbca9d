package schedule

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"
)

const (
	maxUnion = 32
	// unionSeparator stands between the parts of a union's text.
	unionSeparator = ";"
)

// union is two or more schedules. It is behind a pointer to keep Schedule comparable.
type union struct{ parts []Schedule }

// Union ticks whenever any of schedules does, and once where they share a tick. It
// takes up to 32 cron expressions, descriptors such as @daily, and schedules from
// [At]; Validate reports any other. Their order does not matter.
//
// Each keeps its own zone, and [Schedule.In] gives one to the rest. The union's
// Zone is theirs if they all have the same.
func Union(schedules ...Schedule) Schedule {
	var parts []Schedule
	for _, s := range schedules {
		parts = append(parts, s.Parts()...)
	}
	if len(parts) == 0 {
		return Schedule{}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	u := Schedule{kind: kindUnion, union: &union{parts}, zone: parts[0].zone}
	for _, part := range parts {
		if part.zone == nil || part.zone.String() != u.zone.String() {
			u.zone = nil
			break
		}
	}
	return u
}

// Parts returns the schedules of a [Union], each in its zone, or else s alone.
func (s Schedule) Parts() []Schedule {
	if s.kind != kindUnion {
		return []Schedule{s}
	}
	parts := make([]Schedule, len(s.union.parts))
	for i, part := range s.union.parts {
		parts[i] = part.In(s.zone)
	}
	return parts
}

// parseUnion reads one schedule, or several.
func parseUnion(expr string, zoneOfAt *time.Location) (Schedule, error) {
	var parts []Schedule
	for text := range strings.SplitSeq(expr, unionSeparator) {
		if text != expr && strings.TrimSpace(text) == "" {
			return Schedule{}, fmt.Errorf("a %q belongs only between two schedules", unionSeparator)
		}
		part, err := parse(text, zoneOfAt)
		if err != nil {
			return Schedule{}, cmp.Or(otherNotation(text), err)
		}
		parts = append(parts, part)
	}
	return Union(parts...), nil
}

func (u *union) validate() error {
	if len(u.parts) > maxUnion {
		return fmt.Errorf("there are %d schedules, and the limit is %d", len(u.parts), maxUnion)
	}
	for _, part := range u.parts {
		if err := part.Validate(); err != nil {
			return err
		}
		if part.kind != kindCalendar && part.kind != kindAt {
			return fmt.Errorf("%q cannot be one of several schedules: those take only cron expressions, forms such as @daily, and @at", part)
		}
	}
	return nil
}

func (s Schedule) unionText() string {
	var texts []string
	for _, part := range s.Parts() {
		texts = append(texts, part.String())
	}
	slices.Sort(texts)
	return strings.Join(slices.Compact(texts), unionSeparator+" ")
}

func (s Schedule) unionNext(t time.Time) (first time.Time) {
	for _, part := range s.union.parts {
		next, _ := part.In(s.zone).next(t)
		if first.IsZero() || !next.IsZero() && next.Before(first) {
			first = next
		}
	}
	return first
}

// unionCount returns the number of ticks after t up to and including until, and
// the last of them. It takes a step for each minute that has a tick.
func (s Schedule) unionCount(t, until time.Time) (n int64, last time.Time) {
	parts := s.Parts()
	for {
		tick := s.unionNext(t)
		if tick.IsZero() || tick.After(until) {
			return n, last
		}
		minute := tick.Truncate(time.Minute)
		end := slices.MinFunc([]time.Time{until, minute.Add(time.Minute - time.Nanosecond)}, time.Time.Compare)

		// Bit i of seconds stands for a tick i seconds into the minute.
		var seconds uint64
		var fractions []time.Time
		for _, part := range parts {
			own, _ := part.next(t)
			switch {
			case own.IsZero() || own.After(end):
			case own.Nanosecond() != 0:
				fractions = append(fractions, own)
			default:
				seconds |= part.secondsFrom(own, end)
			}
		}
		slices.SortFunc(fractions, time.Time.Compare)
		fractions = slices.CompactFunc(fractions, time.Time.Equal)
		n += int64(bits.OnesCount64(seconds) + len(fractions))
		lastSecond := minute.Add(time.Duration(bits.Len64(seconds)-1) * time.Second)
		last = slices.MaxFunc(append(fractions, lastSecond), time.Time.Compare)
		t = end
	}
}

// secondsFrom returns a bit for each tick of s from tick to end, which are in one minute.
func (s Schedule) secondsFrom(tick, end time.Time) uint64 {
	first := uint64(1) << tick.Second()
	// A tick that a gap in the clocks has moved may be alone in a minute that does not match.
	if second, _ := s.next(tick); second.IsZero() || second.After(end) {
		return first
	}
	upToEnd := uint64(1)<<(end.Second()+1) - 1
	return first | s.calendar.clock.Second&upToEnd&^(first-1)
}
