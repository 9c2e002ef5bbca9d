package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

func ticksBetween(s schedule.Schedule, from, until time.Time) (ticks []time.Time) {
	for t := s.Next(from); !t.IsZero() && !t.After(until); t = s.Next(t) {
		ticks = append(ticks, t)
	}
	return ticks
}

func TestUnionHasEachTickOfItsPartsOnce(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	zones := []*time.Location{zone(t, "Europe/Berlin"), zone(t, "Australia/Lord_Howe"), zone(t, "Asia/Kathmandu")}
	shared := 0
	for range 300 {
		_, change := time.Date(2030, time.Month(1+r.IntN(12)), 1, 0, 0, 0, 0, zones[r.IntN(2)]).ZoneBounds()
		from := change.Add(-time.Duration(r.IntN(7200_000)) * time.Millisecond)
		until := change.Add(time.Duration(r.IntN(7200_000)) * time.Millisecond)
		var parts []schedule.Schedule
		var want []time.Time
		for range 2 + r.IntN(3) {
			part := schedule.MustParse(randomModel(r, change).expr).In(zones[r.IntN(3)])
			switch r.IntN(6) {
			case 0:
				part = schedule.At(change.Add(time.Duration(r.IntN(4)) * 500 * time.Millisecond))
			case 1:
				part = schedule.MustParse("10,20 30 2 * * *").In(zones[0]) // a gap moves it
			case 2:
				part = schedule.MustParse("*/20 * * * * *")
			}
			parts, want = append(parts, part), append(want, ticksBetween(part, from, until)...)
		}
		slices.SortFunc(want, time.Time.Compare)
		all := len(want)
		want = slices.CompactFunc(want, time.Time.Equal)
		shared += all - len(want)

		s := schedule.MustParse(schedule.Union(parts...).String())
		if got := ticksBetween(s, from, until); !slices.EqualFunc(got, want, time.Time.Equal) {
			t.Fatalf("%v from %v: %d ticks, want %d", s, from, len(got), len(want))
		}
		if len(want) == 0 {
			continue
		}
		if n, last := s.Count(want[0], until); n != int64(len(want)) || !last.Equal(want[len(want)-1]) {
			t.Fatalf("%v from %v to %v: counted %d up to %v, want %d up to %v", s, want[0], until, n, last, len(want), want[len(want)-1])
		}
	}
	if shared == 0 {
		t.Error("no tick was shared")
	}
}

func TestUnionsTextIgnoresOrderAndRepeats(t *testing.T) {
	berlin := zone(t, "Europe/Berlin")
	for expr, want := range map[string]string{
		"30 9 * * sat;0 6 * * *;0 06 * * *": "TZ=Europe/Berlin 0 6 * * *; TZ=Europe/Berlin 30 9 * * SAT",
		"TZ=UTC @daily; @daily":             "@daily; TZ=Europe/Berlin @daily",
		"@daily; @midnight":                 "TZ=Europe/Berlin @daily",
	} {
		if got := schedule.MustParse(expr).In(berlin).String(); got != want {
			t.Errorf("%q is %q, want %q", expr, got, want)
		}
	}
}

func TestUnionRefusesWhatHasNoFixedTimes(t *testing.T) {
	for expr, want := range map[string]string{
		"@daily; @every 5m":                      `"@every 5m" cannot be one of several`,
		"@daily; -":                              `"-" cannot be one of several`,
		"@daily;":                                "only between two schedules",
		strings.Repeat("@daily;", 32) + "@daily": "the limit is 32",
	} {
		if _, err := schedule.Parse(expr); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", expr, err, want)
		}
	}
}

func ExampleUnion() {
	s := schedule.Union(schedule.MustParse("0 */12 * * *"), schedule.MustParse("0 */8 * * *"))
	tick := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for range 5 {
		tick = s.Next(tick)
		fmt.Println(tick.Format("Jan 2 15:04"))
	}
	// Output:
	// Jan 1 08:00
	// Jan 1 12:00
	// Jan 1 16:00
	// Jan 2 00:00
	// Jan 2 08:00
}
