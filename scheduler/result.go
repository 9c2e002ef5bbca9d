package scheduler

import (
	"strings"
	"time"
)

// Outcome is how a tick or a trigger ended.
type Outcome string

// The outcomes.
const (
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	TimedOut    Outcome = "timed-out"
	Cancelled   Outcome = "cancelled"   // replaced by a later run
	Interrupted Outcome = "interrupted" // cut off by a crash or by the end of its term
	Skipped     Outcome = "skipped"
)

// Why ticks are skipped.
const (
	skipMissed   = "missed"
	skipWindow   = "catch-up-window"
	skipOverlap  = "overlap"
	skipPaused   = "paused"
	skipDisabled = "disabled"
	skipChanged  = "schedule-changed"
	skipForeign  = "foreign-leader"
)

// Result says what became of one run, or of a stretch of skipped ticks.
type Result struct {
	Job string `json:"job,omitempty"`
	// Tick is the run's, or the first of the stretch.
	Tick time.Time `json:"tick"`
	// ID is [Run.ID]. Skipped ticks have none.
	ID        string  `json:"id,omitempty"`
	Triggered bool    `json:"triggered,omitempty"`
	Outcome   Outcome `json:"outcome"`

	// Identity and Term name the leader that ran or skipped it. Term is 0 for
	// a job that runs on every replica.
	Identity string `json:"identity"`
	Term     uint64 `json:"term"`

	// Started is when the first attempt began, and Duration spans all of them.
	// A run that its leader did not live to report has no Duration or Attempt.
	Started  time.Time     `json:"started,omitzero"`
	Duration time.Duration `json:"durationNanos,omitempty"`
	Attempt  int           `json:"attempt,omitempty"`
	// Error is the last attempt's. The middle of a long one is cut out.
	Error string `json:"error,omitempty"`

	// Reason is why Count ticks, from Tick to LastTick, were skipped: "missed",
	// "catch-up-window", "overlap", "paused", "disabled", "schedule-changed" or
	// "foreign-leader". Later releases may add more.
	Reason   string    `json:"reason,omitempty"`
	Count    int64     `json:"count,omitempty"`
	LastTick time.Time `json:"lastTick,omitzero"`
}

// runID is a wire format.
func runID(job string, tick time.Time, request string) string {
	var buffer [128]byte
	id := tick.AppendFormat(append(append(buffer[:0], job...), '@'), time.RFC3339Nano)
	if request != "" {
		id = append(append(id, '~'), request...)
	}
	return string(id)
}

// clip keeps a text's start, which names the fault, and its end, where a
// command's last words are.
func clip(text string, limit int) string {
	const gap = " … "
	if len(text) > limit {
		head := limit / 3
		text = strings.ToValidUTF8(text[:head], "") + gap + strings.ToValidUTF8(text[len(text)-(limit-head-len(gap)):], "")
	}
	return text
}
