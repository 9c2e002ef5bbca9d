package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

var durations = map[string]time.Duration{
	"0":           0,
	"1h30m":       90 * time.Minute,
	"1h\u00a030m": 90 * time.Minute,
	" 10 S ":      10 * time.Second,
	"250ms":       250 * time.Millisecond,
	"7d":          168 * time.Hour,
	"1.5d":        36 * time.Hour,
	"1d12h":       36 * time.Hour,
	"PT30S":       30 * time.Second,
	"pt5m":        5 * time.Minute,
	"PT0,5S":      500 * time.Millisecond,
	"P1DT2H3M":    26*time.Hour + 3*time.Minute,
	"P2W":         14 * 24 * time.Hour,
}

var badDurations = map[string]string{
	"600":            "write 600s",
	"":               "not understood",
	"P":              "not understood",
	"P1DT":           "not understood",
	"1h30":           "not understood",
	"1 5m":           "not understood",
	"5 minutes":      "not understood",
	"P1M":            "months",
	"P1Y":            "months",
	"3M":             "months",
	"-5s":            "negative",
	"200000d":        "292 years",
	"100000d100000d": "292 years",
}

func TestDurationsInEachNotation(t *testing.T) {
	for s, want := range durations {
		if got, err := schedule.ParseDuration(s); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", s, got, err, want)
		}
	}
}

func TestAmbiguousDurationsAreRefused(t *testing.T) {
	for s, want := range badDurations {
		if _, err := schedule.ParseDuration(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", s, err, want)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for s := range durations {
		f.Add(s)
	}
	for s := range badDurations {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got, err := schedule.ParseDuration(s)
		if want, goErr := time.ParseDuration(s); goErr == nil && s[0] != '-' && len(s) < 1000 && (err != nil || got != want) {
			t.Fatalf("%q: got %v, %v; Go reads %v", s, got, err, want)
		}
		if got < 0 {
			t.Fatalf("%q: got %v", s, got)
		}
		if rate := schedule.FixedRate(got); rate.Validate() == nil && schedule.MustParse(rate.String()).Period() != got {
			t.Fatalf("%v is written %q", got, rate)
		}
	})
}
