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

// model is an expression with its meaning, worked out the slow and obvious way.
type model struct {
	expr     string
	seconds  []int
	matches  func(civil time.Time) bool // to the minute
	realTime bool
}

// randomField returns a field's text and the values that it stands for.
func randomField(r *rand.Rand, first, last int, likely []int) (text string, values []int) {
	size := last - first + 1
	pick := func() int {
		if len(likely) > 0 && r.IntN(4) > 0 {
			return likely[r.IntN(len(likely))]
		}
		return first + r.IntN(size)
	}
	var items []string
	for range 1 + r.IntN(2) {
		from, to, step := pick(), pick(), 2+r.IntN(5)
		var item string
		switch r.IntN(7) {
		case 0, 1:
			if len(items) > 0 {
				continue
			}
			for v := first; v <= last; v++ {
				values = append(values, v)
			}
			return "*", values
		case 2:
			item, from, to = fmt.Sprintf("*/%d", step), first, last
		case 3:
			item, to = fmt.Sprintf("%d/%d", from, step), last
		case 4:
			item, to, step = fmt.Sprint(from), from, 1
		case 5:
			item, step = fmt.Sprintf("%d-%d", from, to), 1
		default:
			item = fmt.Sprintf("%d-%d/%d", from, to, step)
		}
		if size == 7 && strings.HasPrefix(item, "7-7") {
			from, to = 0, 7 // Spring's SUN-SUN
		}
		if to < from {
			to += size
		}
		for v := from; v <= to; v += step {
			values = append(values, first+(v-first+size)%size)
		}
		items = append(items, item)
	}
	return strings.Join(items, ","), values
}

func isWorkday(t time.Time) bool { return t.Weekday() != time.Saturday && t.Weekday() != time.Sunday }

func randomDates(r *rand.Rand, near time.Time, six bool) (string, func(time.Time) bool) {
	n := near.Day()
	switch r.IntN(10) {
	case 0:
		back := 1 + r.IntN(6)
		return fmt.Sprintf("L,L-%d", back), func(t time.Time) bool { return t.AddDate(0, 0, 1).Day() == 1 || t.AddDate(0, 0, back+1).Day() == 1 }
	case 1:
		return "LW", func(t time.Time) bool {
			next := t.AddDate(0, 0, 1)
			for !isWorkday(next) {
				next = next.AddDate(0, 0, 1)
			}
			return isWorkday(t) && next.Month() != t.Month()
		}
	case 2:
		return fmt.Sprintf("%dW", n), func(t time.Time) bool {
			target := t.AddDate(0, 0, n-t.Day())
			for _, shift := range []int{0, 1, -1, 2, -2} {
				if day := target.AddDate(0, 0, shift); target.Month() == t.Month() && isWorkday(day) && (day.Month() == t.Month() || six && shift > 0) {
					return day.Equal(t)
				}
			}
			return false
		}
	}
	text, values := randomField(r, 1, 31, []int{n})
	return text, func(t time.Time) bool { return slices.Contains(values, t.Day()) }
}

func randomWeekdays(r *rand.Rand, near time.Time, six bool) (string, func(time.Time) bool) {
	day, nth := near.Weekday(), (near.Day()+6)/7
	switch r.IntN(10) {
	case 0:
		return fmt.Sprintf("%dL", day), func(t time.Time) bool { return t.Weekday() == day && t.AddDate(0, 0, 7).Month() != t.Month() }
	case 1:
		return fmt.Sprintf("%d#%d", day, nth), func(t time.Time) bool { return t.Weekday() == day && (t.Day()+6)/7 == nth }
	}
	first := 0
	if six {
		first = 1
	}
	text, values := randomField(r, first, first+6, nil)
	return text, func(t time.Time) bool {
		return slices.ContainsFunc(values, func(v int) bool { return v%7 == int(t.Weekday()) })
	}
}

func randomModel(r *rand.Rand, near time.Time) model {
	six := r.IntN(2) == 0
	minute, minutes := randomField(r, 0, 59, []int{0, 30})
	hour, hours := randomField(r, 0, 23, []int{23, 0, 1, 2, 3})
	month, months := randomField(r, 1, 12, []int{int(near.Month())})
	date, onDate := randomDates(r, near, six)
	weekday, onWeekday := randomWeekdays(r, near, six)
	m := model{
		expr:     strings.Join([]string{minute, hour, date, month, weekday}, " "),
		seconds:  []int{0},
		realTime: minute[0] == '*' || hour[0] == '*',
		matches: func(t time.Time) bool {
			if !slices.Contains(hours, t.Hour()) || !slices.Contains(minutes, t.Minute()) || !slices.Contains(months, int(t.Month())) {
				return false
			}
			if !six && date != "*" && weekday != "*" {
				return onDate(t) || onWeekday(t)
			}
			return onDate(t) && onWeekday(t)
		},
	}
	if six {
		second, seconds := randomField(r, 0, 59, []int{0, 59})
		slices.Sort(seconds)
		m.expr, m.seconds = second+" "+m.expr, slices.Compact(seconds)
	}
	return m
}

// ticks looks at the wall clock once in every minute of real time.
func (m model) ticks(from, until time.Time, zone *time.Location) []int64 {
	var ticks []int64
	var latest time.Time
	for t := from; t.Before(until); t = t.Add(time.Minute) {
		_, offset := t.In(zone).Zone()
		civil := t.UTC().Add(time.Duration(offset) * time.Second)
		if !m.realTime && !latest.IsZero() {
			if !civil.After(latest) {
				continue
			}
			for skipped := latest.Add(time.Minute); skipped.Before(civil); skipped = skipped.Add(time.Minute) {
				if m.matches(skipped) {
					ticks = append(ticks, t.Unix())
				}
			}
		}
		if latest = civil; m.matches(civil) {
			for _, second := range m.seconds {
				ticks = append(ticks, t.Unix()+int64(second))
			}
		}
	}
	return slices.Compact(ticks)
}

func TestNextAndCountAgreeWithBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	zones := strings.Fields(`UTC Europe/Berlin Europe/Dublin America/New_York America/Santiago America/Havana America/Nuuk
		Africa/Cairo Africa/Casablanca Australia/Lord_Howe Antarctica/Troll Pacific/Chatham Pacific/Apia Asia/Kathmandu`)
	compared := 0
	for range 400 {
		zone, err := schedule.LoadZone(zones[r.IntN(len(zones))])
		if err != nil {
			t.Fatal(err)
		}
		near := time.Date(2005+r.IntN(50), 1, 1+r.IntN(365), 0, 0, 0, 0, zone)
		if _, change := near.ZoneBounds(); !change.IsZero() && r.IntN(4) > 0 {
			near = change.Truncate(time.Minute)
		}
		m := randomModel(r, near)
		s := schedule.MustParse(m.expr).In(zone)
		if r.IntN(2) == 0 {
			s = schedule.MustParse(s.String())
		}
		from, until := near.Add(-36*time.Hour), near.Add(36*time.Hour)
		ticks := m.ticks(from, until, zone)
		for i := range 40 {
			// Half of the starts lie within two hours of the change.
			reach := []int64{7200, 35 * 3600}[i%2]
			start := near.Unix() - reach + r.Int64N(2*reach)
			if i%5 == 0 && len(ticks) > 0 {
				start = ticks[r.IntN(len(ticks))]
			}
			got := s.Next(time.Unix(start, r.Int64N(1e9)))
			first, _ := slices.BinarySearch(ticks, start+1)
			if first == len(ticks) {
				if !got.IsZero() && got.Before(until) {
					t.Fatalf("%q in %v after %v: got %v, want none before %v", m.expr, zone, time.Unix(start, 0).In(zone), got.In(zone), until)
				}
				continue
			}
			if got.Unix() != ticks[first] {
				t.Fatalf("%q in %v after %v: got %v, want %v", m.expr, zone, time.Unix(start, 0).In(zone), got.In(zone), time.Unix(ticks[first], 0).In(zone))
			}
			stop := ticks[first] + r.Int64N(until.Unix()-ticks[first])
			end, _ := slices.BinarySearch(ticks, stop+1)
			if n, last := s.Count(got, time.Unix(stop, 0)); n != int64(end-first) || last.Unix() != ticks[end-1] {
				t.Fatalf("%q in %v from %v to %v: got %d up to %v, want %d up to %v", m.expr, zone, got.In(zone), time.Unix(stop, 0).In(zone), n, last, end-first, time.Unix(ticks[end-1], 0).UTC())
			}
			compared++
		}
	}
	if compared < 4000 {
		t.Errorf("only %d ticks were compared", compared)
	}
}
