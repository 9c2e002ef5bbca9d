package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func except(t *testing.T, dates ...string) schedule.Filter {
	t.Helper()
	c, err := schedule.ParseDates(dates...)
	if err != nil {
		t.Fatal(err)
	}
	return schedule.Filter{Except: []*schedule.Calendar{c}}
}

func TestFirstAllowedTick(t *testing.T) {
	for _, c := range []struct {
		expr   string
		filter schedule.Filter
		want   string
	}{
		{"@hourly", except(t, "2030-03-31"), "2030-03-30T00:00:00Z"},
		{"@hourly", except(t, "2030-03-30"), "2030-03-31T00:00:00Z"},
		{"TZ=Europe/Berlin @hourly", except(t, "2030-03-30 .. 2030-03-31"), "2030-03-31T22:00:00Z"},
		{"TZ=Europe/Berlin @hourly", except(t, "2030-03-01..2031-07-01"), "2031-07-01T22:00:00Z"},
		{"TZ=Europe/Berlin @hourly", except(t, "2030-03-30T00:00..2030-03-30 04:00"), "2030-03-30T04:00:00Z"},
		{"TZ=Europe/Berlin @hourly", except(t, "2030-03-30t00:00z..2030-03-30T05:00+01:00"), "2030-03-30T05:00:00Z"},
		{"@every 7h", except(t, "2030-03-30"), "2030-03-31T04:00:00Z"},
		{"@fixed-delay 7h", schedule.Filter{NotBefore: instant(t, "2030-03-30T14:00:00Z")}, "2030-03-30T14:00:00Z"},
		{"@hourly", schedule.Filter{NotAfter: instant(t, "2030-03-30T00:00:00Z")}, "2030-03-30T00:00:00Z"},
		{"@hourly", schedule.Filter{NotAfter: instant(t, "2030-03-29T23:59:59Z")}, "0001-01-01T00:00:00Z"},
	} {
		got, gaveUp := c.filter.FirstAllowed(schedule.MustParse(c.expr), instant(t, "2030-03-30T00:00:00Z"))
		if got.Format(time.RFC3339) != c.want || !gaveUp.IsZero() {
			t.Errorf("%s: got %v and gave up at %v, want %s", c.expr, got, gaveUp, c.want)
		}
	}
}

func TestFaultyDatesAreRefusedWithTheirCause(t *testing.T) {
	for entry, want := range map[string]string{
		"25.12.2030":                    "write the year first",
		"12/01/2030":                    "write the year first",
		"2030-02-30":                    "that exists",
		"2030-12-24 - 2030-12-26":       "FIRST..LAST",
		"2030-12-24..":                  "the end of the range",
		"2030-12-24..2030-12-23":        "ends before it starts",
		"2030-12-24..2030-12-26T12:00Z": "only one end",
		"0030-12-24":                    "before 1970",
	} {
		if _, err := schedule.ParseDates(entry); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", entry, err, want)
		}
	}
}

// The model asks the wall clock at each instant. The first instant after a gap also stands for the times in it.
func TestExclusionsFollowTheWallClock(t *testing.T) {
	const layout = "2006-01-02T15:04"
	r := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		in := zone(t, []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"}[r.IntN(3)])
		_, change := time.Date(2030, time.Month(1+r.IntN(12)), 1, 0, 0, 0, 0, in).ZoneBounds()
		near := func() time.Time {
			reach := []int{8, 600}[r.IntN(2)]
			_, offset := change.Zone() // with it, times in the gap are written too
			return change.Add(time.Duration(r.IntN(2*reach)-reach) * 15 * time.Minute).In(time.FixedZone("", offset))
		}
		first, last := near().Format(layout), near().Format(layout)
		first, last = min(first, last), max(first, last)
		f, s := except(t, first+".."+last), schedule.MustParse("@hourly").In(in)
		var excluded bool
		var through time.Time
		for now := change.Add(-200 * time.Hour); now.Before(change.Add(200 * time.Hour)); now = now.Add(15 * time.Minute) {
			shown := now.In(in).Format(layout)
			_, offsetBefore := now.Add(-time.Second).In(in).Zone()
			jumpedFrom := now.In(time.FixedZone("", offsetBefore)).Format(layout)
			want := first <= shown && min(jumpedFrom, shown) <= last
			if now.After(through) {
				excluded, through = f.Excludes(s, now)
			}
			if fresh, _ := f.Excludes(s, now); excluded != want || fresh != want {
				t.Fatalf("%s..%s in %v excludes %v: %v when asked, and %v by an earlier answer", first, last, in, now, fresh, excluded)
			}
		}
	}
}

func TestSearchThroughACalendarThatExcludesEverythingIsShort(t *testing.T) {
	asked := 0
	counted := func(expr string) schedule.Schedule {
		s := schedule.MustParse(expr)
		return schedule.Custom("counted", nextFunc(func(t time.Time) time.Time {
			asked++
			return s.Next(t)
		})).In(zone(t, "Europe/Berlin"))
	}
	repeating := func(event string) schedule.Filter {
		c, err := schedule.ParseICalendar([]byte(icalendar(event)))
		if err != nil {
			t.Fatal(err)
		}
		return schedule.Filter{Except: []*schedule.Calendar{c}}
	}
	for name, c := range map[string]struct {
		expr    string
		filter  schedule.Filter
		most    int
		givesUp bool
	}{
		"one range":       {"* * * * * *", except(t, "1970-01-01..9999-12-31"), 5, false},
		"every day":       {"* * * * * *", repeating("DTSTART:20200101 RRULE:FREQ=DAILY"), 5, false},
		"each day's tick": {"0 6 * * *", repeating("DTSTART:20200101T050000 DURATION:PT2H RRULE:FREQ=DAILY"), 1000, true},
	} {
		s := counted(c.expr)
		tick := s.Next(instant(t, "2030-01-01T00:00:00Z"))
		asked = 0
		allowed, gaveUp := c.filter.FirstAllowed(s, tick)
		if !allowed.IsZero() || gaveUp.IsZero() == c.givesUp || asked > c.most {
			t.Errorf("%s: found %v, gave up at %v, and asked the schedule %d times", name, allowed, gaveUp, asked)
		}
	}
}

func ExampleFilter() {
	christmas, _ := schedule.ParseDates("2030-12-24..2030-12-26")
	stocktaking, _ := schedule.ParseDates("2030-12-27T05:00..2030-12-27T07:00")
	f := schedule.Filter{
		NotAfter: time.Date(2030, 12, 29, 0, 0, 0, 0, time.UTC),
		Except:   []*schedule.Calendar{schedule.JoinCalendars(christmas, stocktaking)},
	}
	s := schedule.MustParse("0 6 * * *")
	tick := time.Date(2030, 12, 23, 6, 0, 0, 0, time.UTC)
	for !tick.IsZero() {
		fmt.Println(tick)
		tick, _ = f.FirstAllowed(s, s.Next(tick))
	}
	// Output:
	// 2030-12-23 06:00:00 +0000 UTC
	// 2030-12-28 06:00:00 +0000 UTC
}

func ExampleParseDates() {
	_, err := schedule.ParseDates("2030-12-25", "2031-01-03..2030-12-28")
	fmt.Println(err)
	// Output: the range "2031-01-03..2030-12-28" ends before it starts
}
