package jobstate

import (
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// Why ticks are skipped.
const (
	skipMissed   = "missed"
	skipWindow   = "catch-up-window"
	skipOverlap  = "overlap"
	skipPaused   = "paused"
	skipDisabled = "disabled"
	skipChanged  = "schedule-changed"
	skipCalendar = "calendar"
	skipForeign  = "foreign-leader"
)

// Result is the stored form of scheduler.Result, which documents the fields.
type Result struct {
	Job       string          `json:"job,omitempty"`
	Task      string          `json:"task,omitempty"`
	Tick      time.Time       `json:"tick"`
	ID        string          `json:"id,omitempty"`
	Triggered bool            `json:"triggered,omitempty"`
	Outcome   jobtype.Outcome `json:"outcome,omitempty"`
	Identity  string          `json:"identity"`
	Term      uint64          `json:"term"`
	Started   time.Time       `json:"started,omitzero"`
	Duration  time.Duration   `json:"durationNanos,omitempty"`
	Attempt   int             `json:"attempt,omitempty"`
	Error     string          `json:"error,omitempty"`
	Reason    string          `json:"reason,omitempty"`
	Count     int64           `json:"count,omitempty"`
	LastTick  time.Time       `json:"lastTick,omitzero"`
	// Rerun is the opposite of Final.
	Rerun bool `json:"rerun,omitempty"`
	// Printed says that the run's output was given to the history.
	Printed bool `json:"printed,omitempty"`

	// Output is the end of what the run printed. The history stores it apart, and the ledger never does.
	Output          string `json:"-"`
	OutputTruncated bool   `json:"-"`

	// Role is set by a reader of several roles.
	Role string `json:"-"`
	// HandedOver says that a planned handover interrupted the run.
	HandedOver bool `json:"-"`
	// GivenUp says that the job asks for reruns, and that this run gets no more.
	GivenUp bool `json:"-"`
}

func (r *Result) giveUp(why string) {
	r.GivenUp = true
	r.Error = strings.TrimSuffix("given up: "+why+"; "+r.Error, "; ")
}

func (r *Result) ended() time.Time { return r.Started.Add(r.Duration) }

// JobOfRunID returns the job that a run's ID names. No job's name has an "@".
func JobOfRunID(id string) string {
	job, _, _ := strings.Cut(id, "@")
	return job
}

// RequestOfRunID returns the ID of the trigger that a run's ID names, or "".
func RequestOfRunID(id string) string {
	_, request, _ := strings.Cut(id, "~")
	return request
}

// TickOfRunID returns the tick that a run's ID names.
func TickOfRunID(id string) (tick time.Time, ok bool) {
	_, text, _ := strings.Cut(id, "@")
	text, _, _ = strings.Cut(text, "~")
	tick, err := time.Parse(time.RFC3339Nano, text)
	return tick, err == nil
}

// RunID names a tick or, with a request, a trigger. It is a stored format.
func RunID(job string, tick time.Time, request string) string {
	var buffer [128]byte
	id := append(buffer[:0], job...)
	id = append(id, '@')
	id = tick.AppendFormat(id, time.RFC3339Nano)
	if request != "" {
		id = append(id, '~')
		id = append(id, request...)
	}
	return string(id)
}

// Clip cuts the middle out of a text that is longer than limit. The start names
// the fault, and the end has a command's last output.
func Clip(text string, limit int) string {
	const gap = " … "
	if len(text) <= limit {
		return text
	}
	head := limit / 3
	tail := limit - head - len(gap)
	return strings.ToValidUTF8(text[:head], "") + gap + strings.ToValidUTF8(text[len(text)-tail:], "")
}
