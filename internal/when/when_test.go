package when_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/when"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func loadZone(t *testing.T, name string) *time.Location {
	zone, err := schedule.LoadZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

// Lord Howe's clocks change by half an hour, and Apia's skipped a day in 2011.
func TestTypedTimeIsTheTickOfACronExpressionForThatTime(t *testing.T) {
	for _, name := range []string{"America/New_York", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia", "Europe/Dublin"} {
		zone := loadZone(t, name)
		for change := time.Date(2011, 1, 1, 0, 0, 0, 0, zone); change.Year() < 2013; {
			_, change = change.ZoneBounds()
			for away := -26 * time.Hour; away <= 26*time.Hour; away += 15 * time.Minute {
				shown := change.UTC().Add(away)
				cron := schedule.MustParse(fmt.Sprintf("%d %d %d %d *", shown.Minute(), shown.Hour(), shown.Day(), shown.Month())).In(zone)
				want := cron.Next(change.Add(-100 * time.Hour))
				if got, err := when.First(shown.Format(time.DateTime), when.In(zone)); err != nil || !got.Equal(want) {
					t.Fatalf("%s in %s is %v, %v, and cron ticks at %v", shown.Format(time.DateTime), name, got.UTC(), err, want)
				}
			}
		}
	}
}

func TestTimeIsShownAsItWasRead(t *testing.T) {
	tokyo := when.In(loadZone(t, "Asia/Tokyo"))
	for text, want := range map[string]string{
		"2030-01-31":               "2030-01-31T00:00:00+09:00 (Asia/Tokyo)",
		" 2030-01-31  9:00\n":      "2030-01-31T09:00:00+09:00 (Asia/Tokyo)",
		"2030-01-31\u00a009:00:30": "2030-01-31T09:00:30+09:00 (Asia/Tokyo)",
		"2030-01-31t09:00z":        "2030-01-31T09:00:00Z",
		"2030-01-31 09:00-05:00":   "2030-01-31T09:00:00-05:00",
	} {
		if got, err := when.First(text, tokyo); err != nil || when.Show(got) != want {
			t.Errorf("%q is %s, %v, want %s", text, when.Show(got), err, want)
		}
	}
}

func TestZoneIsSoughtOnlyForATimeThatNeedsIt(t *testing.T) {
	unreachable := errors.New("the backend is down")
	failing := func() (*time.Location, error) { return nil, unreachable }
	for _, text := range []string{"", "12h", "2030-01-31T09:00Z"} {
		if _, err := when.Past(text, failing, time.Now(), schedule.ParseDuration); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
	if _, err := when.First("2030-01-31T09:00", failing); !errors.Is(err, unreachable) || when.IsMistake(err) {
		t.Errorf("a failure to find the zone shows as %v", err)
	}
	for _, text := range []string{"", "soon", "2030-02-30", "2030-01-31T09:00 01:00", "1969-12-31"} {
		if _, err := when.First(text, failing); !when.IsMistake(err) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
