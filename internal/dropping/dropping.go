// Package dropping judges by a job's recent results whether it drops its ticks over and over.
// It follows the alert LeadcronJobDroppingTicks, which has counters where this has results.
package dropping

import (
	"slices"
	"time"
)

const (
	day = 24 * time.Hour
	// shortWindow is the time over which a frequent job is judged.
	shortWindow = 30 * time.Minute
	// Window is that for a rarer job, and so as far back as results matter.
	Window = 2 * day
)

// Result has the fields of a scheduler.Result that matter here.
type Result struct {
	Outcome, Reason         string
	Triggered               bool
	Count                   int64
	Tick, LastTick, Started time.Time
}

func (r Result) time() time.Time {
	return slices.MaxFunc([]time.Time{r.Tick, r.LastTick, r.Started}, time.Time.Compare)
}

// Share says that Dropped of a job's last All ticks were dropped.
type Share struct {
	Dropped int64 `json:"dropped"`
	All     int64 `json:"all"`
}

// IsHigh reports whether over a quarter were dropped.
func (s Share) IsHigh() bool { return 4*s.Dropped > s.All }

// With adds n ticks with one outcome. reason is that of skipped ones.
func (s Share) With(outcome, reason string, n int64) Share {
	t := tally{Share: s}
	t.add(outcome, reason, n)
	return t.Share
}

// Judge reports whether over a quarter of the ticks were dropped: in the last 30 minutes and on more than
// one occasion, so that one outage does not count; or in the last two days, and some on each day.
func Judge(results []Result, now time.Time) (_ Share, isDropping bool) {
	lately := countSince(results, now.Add(-shortWindow))
	if lately.IsHigh() && lately.occasions > 1 {
		return lately.Share, true
	}
	oneDay, twoDays := countSince(results, now.Add(-day)), countSince(results, now.Add(-Window))
	onEachDay := oneDay.Dropped > 0 && twoDays.Dropped > oneDay.Dropped
	return twoDays.Share, twoDays.IsHigh() && onEachDay
}

// InCounts returns how many of all the ticks in a job's counts, by outcome and by the reason for a skip, were dropped.
func InCounts[Outcome ~string](outcomes map[Outcome]int64, skips map[string]int64) Share {
	var all tally
	for outcome, n := range outcomes {
		all.add(string(outcome), "", n)
	}
	for reason, n := range skips {
		all.add("skipped", reason, n)
	}
	return all.Share
}

type tally struct {
	Share
	occasions int64
}

func countSince(results []Result, since time.Time) (t tally) {
	for _, r := range results {
		if !r.Triggered && r.time().After(since) {
			t.add(r.Outcome, r.Reason, max(r.Count, 1))
		}
	}
	return t
}

// add counts n ticks with one fate. Ticks that were skipped on purpose count as neither run nor dropped.
func (t *tally) add(outcome, reason string, n int64) {
	switch {
	case outcome == "cancelled", reason == "overlap":
		t.Dropped += n
		t.occasions += n
	case reason == "missed", reason == "catch-up-window":
		t.Dropped += n
		t.occasions++
	case outcome == "skipped":
		return
	}
	t.All += n
}
