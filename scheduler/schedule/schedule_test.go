package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

type nextFunc func(time.Time) time.Time

func (f nextFunc) Next(t time.Time) time.Time { return f(t) }

var everySecond = nextFunc(func(t time.Time) time.Time { return t.Add(time.Second) })

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	z, err := schedule.LoadZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return z
}

func TestFirstTickDependsOnTheForm(t *testing.T) {
	seen := at(t, "2026-01-01T00:10")
	for _, c := range []struct {
		s    schedule.Schedule
		want time.Time
	}{
		{schedule.FixedRate(time.Hour), seen},
		{schedule.FixedDelay(time.Hour).WithInitialDelay(time.Minute), at(t, "2026-01-01T00:11")},
		{schedule.MustParse("@every 1h"), at(t, "2026-01-01T01:10")},
		{schedule.MustParse("10 * * * *"), at(t, "2026-01-01T01:10")},
		{schedule.MustParse("-"), time.Time{}},
		{schedule.Schedule{}, time.Time{}},
	} {
		if got := c.s.First(seen); !got.Equal(c.want) {
			t.Errorf("%q: got %v, want %v", c.s, got, c.want)
		}
	}
}

func TestTheFirstZoneGivenWins(t *testing.T) {
	tokyo, lima := zone(t, "Asia/Tokyo"), zone(t, "America/Lima")
	daily := schedule.MustParse("@daily")
	if daily.Zone() != nil || daily.In(nil).In(tokyo).In(lima).Zone() != tokyo || schedule.MustParse("TZ=UTC @daily").In(lima).Zone() != time.UTC {
		t.Error("a later zone replaced an earlier one")
	}
}

func TestValidateRefusesWhatCannotRun(t *testing.T) {
	for want, s := range map[string]schedule.Schedule{
		"no schedule":           {},
		"minimum":               schedule.FixedDelay(0),
		"negative":              schedule.FixedRate(time.Hour).WithInitialDelay(-1),
		"only fixed-rate":       schedule.MustParse("@daily").WithInitialDelay(1),
		"needs a name":          schedule.Custom("", everySecond),
		"a cron.Schedule":       schedule.Custom("v1", nil),
		"differ among replicas": schedule.MustParse("@daily").In(time.FixedZone("Local", 0)),
	} {
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestYearsOfSecondsAreCounted(t *testing.T) {
	first, until := at(t, "2026-01-01"), at(t, "2036-01-01")
	all := until.Unix() - first.Unix() + 1
	for expr, want := range map[string]int64{
		"@every 1s":                       all,
		"* * * * * *":                     all,
		"TZ=Europe/Berlin * * * * * *":    all,
		"TZ=UTC * 0-59 0-23 * * *":        all,
		"TZ=Europe/Rome * 0/1 0/1 * * *":  all - 10*3600, // each repeated hour counts once
		"TZ=Asia/Kathmandu */2 * * * * *": all/2 + 1,
	} {
		if n, last := schedule.MustParse(expr).Count(first, until); n != want || !last.Equal(until) {
			t.Errorf("%q: got %d up to %v, want %d", expr, n, last, want)
		}
	}
}

func TestCountIncludesBothEnds(t *testing.T) {
	first := at(t, "2026-01-01")
	for _, s := range []schedule.Schedule{schedule.FixedRate(time.Second), schedule.MustParse("* * * * * *"), schedule.Custom("v1", everySecond)} {
		for gap, want := range map[time.Duration]int64{-1: 0, 0: 1, time.Second - 1: 1, time.Second: 2} {
			if n, last := s.Count(first, first.Add(gap)); n != want || last.IsZero() != (want == 0) {
				t.Errorf("%q over %v: got %d up to %v, want %d", s, gap, n, last, want)
			}
		}
	}
}

func TestCustomScheduleCannotStallOrPanic(t *testing.T) {
	now := at(t, "2026-01-01")
	for name, f := range map[string]nextFunc{
		"stands still": func(t time.Time) time.Time { return t },
		"goes back":    func(t time.Time) time.Time { return t.Add(-time.Hour) },
		"panics":       func(time.Time) time.Time { panic("no") },
	} {
		if got := schedule.Custom(name, f).Next(now); !got.IsZero() {
			t.Errorf("%s: got %v", name, got)
		}
	}
	if n, _ := schedule.Custom("v1", everySecond).Count(now, now.AddDate(1, 0, 0)); n != 1_000_000 {
		t.Errorf("counted %d", n)
	}
}

func TestCustomScheduleSeesItsZone(t *testing.T) {
	midnight := nextFunc(func(t time.Time) time.Time {
		return time.Date(t.Year(), t.Month(), t.Day()+1, 0, 0, 0, 0, t.Location())
	})
	s := schedule.Custom("v2", midnight).In(zone(t, "Asia/Tokyo"))
	if got := s.Next(at(t, "2026-01-01")); !got.Equal(at(t, "2026-01-01T15:00")) || s.String() != "TZ=Asia/Tokyo @custom v2" {
		t.Errorf("%q: got %v", s, got)
	}
}
