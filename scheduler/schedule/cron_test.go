package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

// at reads "2026-01-31", "2026-01-31T06:00" or "2026-01-31T06:00:30" in UTC,
// or "2026-01-31T06:00+01:00".
func at(t testing.TB, s string) time.Time {
	t.Helper()
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00"} {
		if parsed, err := time.Parse(layout, s); err == nil {
			return parsed
		}
	}
	t.Fatalf("bad time %q", s)
	return time.Time{}
}

// series is an expression, a start and the ticks that follow it.
type series struct{ expr, from, ticks string }

func checkSeries(t *testing.T, cases []series) {
	t.Helper()
	for _, c := range cases {
		s, err := schedule.Parse(c.expr)
		if err != nil {
			t.Error(err)
			continue
		}
		got := at(t, c.from)
		for want := range strings.FieldsSeq(c.ticks) {
			if got = s.Next(got); !got.Equal(at(t, want)) || got.Location() != time.UTC {
				t.Errorf("%q after %s: got %v, want %s", c.expr, c.from, got, want)
				break
			}
		}
	}
}

// 1 January 2026 is a Thursday.

func TestFiveFieldsMeanWhatTheyDoInACronJob(t *testing.T) {
	checkSeries(t, []series{
		{"* * * * *", "2026-01-01T00:00:59", "2026-01-01T00:01 2026-01-01T00:02"},
		{"10/20 4 * * *", "2026-01-01", "2026-01-01T04:10 2026-01-01T04:30 2026-01-01T04:50 2026-01-02T04:10"},
		{"*/90 * * * *", "2026-01-01", "2026-01-01T01:00 2026-01-01T02:00"},
		{"0 0 7 * MON", "2026-01-01", "2026-01-05 2026-01-07 2026-01-12"},
		{"0 0 */10 * MON", "2026-01-01", "2026-01-05 2026-01-11 2026-01-12"},
		{"0 0 */1 * MON", "2026-01-01", "2026-01-05 2026-01-12"},
		{"0 0 ? * mon", "2026-01-01", "2026-01-05 2026-01-12"},
		{"0 0 30 2 MON", "2026-01-01", "2026-02-02"},
		{"0 0 * * */2", "2026-01-01", "2026-01-03 2026-01-04 2026-01-06 2026-01-08"},
		{"0 0 * * 1/2", "2026-01-01", "2026-01-02 2026-01-05 2026-01-07"},
		{"0 0 * * 6-7", "2026-01-01", "2026-01-03 2026-01-04 2026-01-10"},
		{"0 0 * * SUN-SUN", "2026-01-01", "2026-01-04 2026-01-11"},
		{"0 0 * * 0-7", "2026-01-01", "2026-01-02 2026-01-03 2026-01-04 2026-01-05"},
		{"0 0 1 Jul,december *", "2026-01-01", "2026-07-01 2026-12-01"},
	})
}

func TestSixFieldsMeanWhatTheyDoInSpring(t *testing.T) {
	checkSeries(t, []series{
		{"*/25 * * * * *", "2026-01-01", "2026-01-01T00:00:25 2026-01-01T00:00:50 2026-01-01T00:01"},
		{"0 0 0 7 * MON", "2026-01-01", "2026-09-07 2026-12-07"},
		{"0 0 0 * * */2", "2026-01-01", "2026-01-02 2026-01-04 2026-01-05 2026-01-07"},
		{"0 0 0 * * 0/2", "2026-01-01", "2026-01-03 2026-01-04 2026-01-06"},
		{"0 0 0 * * SUN/2", "2026-01-01", "2026-01-04 2026-01-11"},
		{"0 0 0 * * SUN-SUN", "2026-01-01", "2026-01-02 2026-01-03 2026-01-04 2026-01-05"},
		{"0 0 0 ? * SUN-TUE", "2026-01-01", "2026-01-04 2026-01-05 2026-01-06 2026-01-11"},
	})
}

func TestRangesWrap(t *testing.T) {
	checkSeries(t, []series{
		{"0 23-1 * * *", "2026-01-01", "2026-01-01T01:00 2026-01-01T23:00 2026-01-02T00:00"},
		{"0 21-4/2 * * *", "2026-01-01", "2026-01-01T01:00 2026-01-01T03:00 2026-01-01T21:00 2026-01-01T23:00"},
		{"0 0 1 NOV-FEB *", "2026-01-01", "2026-02-01 2026-11-01 2026-12-01 2027-01-01"},
		{"0 0 30-1 * *", "2026-01-01", "2026-01-30 2026-01-31 2026-02-01 2026-03-01"},
		{"0 0 * * SAT-WED/2", "2026-01-01", "2026-01-03 2026-01-05 2026-01-07 2026-01-10"},
		{"0 0 0 * * SAT-WED/2", "2026-01-01", "2026-01-03 2026-01-05 2026-01-07 2026-01-10"},
	})
}

func TestDayRules(t *testing.T) {
	checkSeries(t, []series{
		{"0 0 L * *", "2028-01-01", "2028-01-31 2028-02-29 2028-03-31 2028-04-30"},
		{"0 0 l-2,10 * *", "2026-02-01", "2026-02-10 2026-02-26 2026-03-10 2026-03-29"},
		{"0 0 L-30 * *", "2026-01-01", "2026-03-01 2026-05-01"},
		{"0 0 LW * *", "2026-01-01", "2026-01-30 2026-02-27 2026-03-31 2026-04-30 2026-05-29"},
		{"0 0 10W * *", "2026-01-01", "2026-01-09 2026-02-10 2026-03-10 2026-04-10 2026-05-11"},
		{"0 0 1W 8 *", "2026-01-01", "2026-08-03"},
		{"0 0 31W * *", "2026-04-01", "2026-05-29 2026-07-31"},
		{"0 0 0 31W * *", "2026-04-01", "2026-07-31"},
		{"0 0 * * 7L,WEDL", "2026-01-01", "2026-01-25 2026-01-28 2026-02-22 2026-02-25"},
		{"0 0 * * TUE#2,SAT", "2026-01-09", "2026-01-10 2026-01-13 2026-01-17"},
		{"0 0 * * SUN#5", "2026-01-01", "2026-03-29 2026-05-31"},
	})
}

func TestDescriptors(t *testing.T) {
	checkSeries(t, []series{
		{"@HOURLY", "2026-01-01", "2026-01-01T01:00"},
		{"@daily", "2026-01-01", "2026-01-02"},
		{"CRON_TZ=Asia/Kolkata @Midnight", "2026-01-01", "2026-01-01T18:30"},
		{"@weekly", "2026-01-01", "2026-01-04"},
		{"@monthly", "2026-01-01", "2026-02-01"},
		{"@yearly", "2026-01-01", "2027-01-01"},
		{"@annually", "2026-01-01", "2027-01-01"},
	})
}

func TestFixedTimesRunOnceWhenClocksChange(t *testing.T) {
	checkSeries(t, []series{
		{"TZ=Europe/Berlin 15,45 2,3 * * *", "2026-03-29", "2026-03-29T03:00+02:00 2026-03-29T03:15+02:00"},
		{"TZ=Europe/Berlin 30 2 * * *", "2026-10-25", "2026-10-25T02:30+02:00 2026-10-26T02:30+01:00"},
		{"TZ=Europe/Berlin 30 2 * * *", "2026-10-25T02:10+01:00", "2026-10-26T02:30+01:00"},
		{"TZ=Australia/Lord_Howe 15 2 * * *", "2026-10-03", "2026-10-04T02:30+11:00 2026-10-05T02:15+11:00"},
		{"TZ=America/Havana @daily", "2026-03-08", "2026-03-08T01:00-04:00 2026-03-09T00:00-04:00"},
		// Samoa had no 30 December 2011.
		{"TZ=Pacific/Apia 0 9 30 * *", "2011-12-01T00:00-10:00", "2011-12-31T00:00+14:00 2012-01-30T09:00+14:00"},
	})
}

func TestStarsFollowRealTimeWhenClocksChange(t *testing.T) {
	checkSeries(t, []series{
		{"TZ=Europe/Berlin 30 * * * *", "2026-03-29", "2026-03-29T01:30+01:00 2026-03-29T03:30+02:00"},
		{"TZ=Europe/Berlin */30 2 * * *", "2026-03-29", "2026-03-30T02:00+02:00"},
		{"TZ=Europe/Berlin @hourly", "2026-10-25T01:30+02:00", "2026-10-25T02:00+02:00 2026-10-25T02:00+01:00 2026-10-25T03:00+01:00"},
	})
}

func TestMatchesDecadesAwayAreFound(t *testing.T) {
	checkSeries(t, []series{
		{"0 0 0 29 2 MON", "2026-01-01", "2044-02-29 2072-02-29 2112-02-29"},
		{"TZ=America/Chicago 0 */59 12 29 2 MON", "2072-03-01", "2112-02-29T12:00-06:00"},
		{"TZ=Europe/Paris 0 12 31 12 *", "2040-01-01", "2040-12-31T12:00+01:00 2041-12-31T12:00+01:00"},
	})
}

func TestImpossibleDatesAreNever(t *testing.T) {
	for _, expr := range []string{"0 0 31 2,4 *", "0 0 0 1 * MON#2", "0 0 0 LW * SAT", "0 0 L-29 2 *", "TZ=Europe/Berlin * 2 * 3 SUNL", "-"} {
		if got := schedule.MustParse(expr).Next(at(t, "2026-01-01")); !got.IsZero() {
			t.Errorf("%q: got %v", expr, got)
		}
	}
	if got := schedule.MustParse("@yearly").Next(at(t, "9999-06-01")); !got.IsZero() {
		t.Errorf("got %v, which RFC 3339 cannot write", got)
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	from := at(t, "2026-03-28")
	for _, expr := range []string{"* * * * * *", "TZ=Europe/Berlin 30 2 * * MON-FRI", "0 0 LW * *", "@every 1s"} {
		s := schedule.MustParse(expr)
		if n := testing.AllocsPerRun(10, func() { s.Next(from) }); n > 0 {
			t.Errorf("%q: %v allocations", expr, n)
		}
	}
}

func BenchmarkNext(b *testing.B) {
	for _, expr := range []string{"* * * * * *", "*/5 * * * *", "TZ=Europe/Berlin 30 6 * * MON-FRI"} {
		b.Run(expr, func(b *testing.B) {
			s, from := schedule.MustParse(expr), at(b, "2026-03-28")
			for b.Loop() {
				s.Next(from)
			}
		})
	}
}
