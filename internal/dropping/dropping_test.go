package dropping_test

import (
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/dropping"
)

func TestOnlyTicksThatAreDroppedOverAndOverCount(t *testing.T) {
	now := time.Date(2030, 1, 10, 0, 0, 0, 0, time.UTC)
	ran := func(ago time.Duration) dropping.Result {
		return dropping.Result{Outcome: "succeeded", Tick: now.Add(-ago)}
	}
	skipped := func(ago time.Duration, reason string, count int64) dropping.Result {
		return dropping.Result{Outcome: "skipped", Reason: reason, Count: count, LastTick: now.Add(-ago)}
	}
	cancelledTrigger := dropping.Result{Outcome: "cancelled", Triggered: true, Tick: now}
	const minute, hour = time.Minute, time.Hour
	for name, c := range map[string]struct {
		results []dropping.Result
		want    bool
	}{
		"one outage":            {[]dropping.Result{ran(minute), skipped(2*minute, "missed", 20)}, false},
		"two outages":           {[]dropping.Result{skipped(minute, "missed", 2), ran(9 * minute), skipped(20*minute, "missed", 2)}, true},
		"overlaps":              {[]dropping.Result{ran(minute), skipped(2*minute, "overlap", 2)}, true},
		"overlaps that ended":   {[]dropping.Result{ran(minute), skipped(31*minute, "overlap", 9)}, false},
		"exactly a quarter":     {[]dropping.Result{skipped(minute, "overlap", 2), ran(2), ran(3), ran(4), ran(5), ran(6), ran(7)}, false},
		"skips on purpose":      {[]dropping.Result{skipped(minute, "paused", 9), skipped(2*minute, "calendar", 9)}, false},
		"cancelled triggers":    {[]dropping.Result{cancelledTrigger, cancelledTrigger}, false},
		"each of two nights":    {[]dropping.Result{skipped(5*hour, "missed", 1), skipped(29*hour, "missed", 1)}, true},
		"only the night before": {[]dropping.Result{ran(5 * hour), skipped(29*hour, "missed", 1), skipped(53*hour, "missed", 1)}, false},
	} {
		if share, got := dropping.Judge(c.results, now); got != c.want {
			t.Errorf("%s: got %t for %+v", name, got, share)
		}
	}
}
