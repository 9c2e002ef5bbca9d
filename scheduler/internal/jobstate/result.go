package jobstate

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// MaxErrorText bounds an error as it is reported. An entry keeps less of it.
const MaxErrorText = 2 << 10

// Why ticks are skipped.
const (
	skipMissed     = "missed"
	skipWindow     = "catch-up-window"
	skipOverlap    = "overlap"
	skipPaused     = "paused"
	skipDisabled   = "disabled"
	skipChanged    = "schedule-changed"
	skipCalendar   = "calendar"
	skipForeign    = "foreign-leader"
	skipRenamed    = "renamed"
	skipMayHaveRun = "may-have-run"
)

// Result is the public result, with what only the scheduler knows of it. Its JSON is a
// stored format: see [storedResult].
type Result struct {
	jobtype.Result

	// Printed says that the run's output was given to the history.
	Printed bool
	// Output is the end of what the run printed. The history stores it apart, and the ledger never does.
	Output          string
	OutputTruncated bool
	// HandedOver says that a planned handover interrupted the run.
	HandedOver bool
	// GivenUp says that the job asks for reruns, and that this run gets no more.
	GivenUp bool
	// Kept says that the run stays as failed work, whatever its job's policies.
	Kept bool
}

// storedResult is a Result as it is stored. Nearly all results are final, so the
// others are the ones to say so. The role follows from where a result is stored.
type storedResult struct {
	jobtype.Result
	// NoFinal keeps the field Final out of the JSON.
	NoFinal struct{} `json:"final,omitzero"`
	Rerun   bool     `json:"rerun,omitempty"`
	Printed bool     `json:"printed,omitempty"`
}

// MarshalJSON returns the stored form.
func (r Result) MarshalJSON() ([]byte, error) {
	r.Role = ""
	return json.Marshal(&storedResult{Result: r.Result, Rerun: !r.Final, Printed: r.Printed})
}

// UnmarshalJSON reads the stored form.
func (r *Result) UnmarshalJSON(data []byte) error {
	var stored storedResult
	err := json.Unmarshal(data, &stored)
	*r = Result{Result: stored.Result, Printed: stored.Printed}
	r.Final = !stored.Rerun
	return err
}

// skipped returns the result of n ticks that were skipped.
func skipped(job string, first, last time.Time, n int64, reason string) Result {
	return Result{Result: jobtype.Result{Job: job, Tick: first, LastTick: last, Count: n, Outcome: jobtype.Skipped, Reason: reason, Final: true}}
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
	text, _, _ = strings.Cut(text, "_")
	tick, err := time.Parse(time.RFC3339Nano, text)
	return tick, err == nil
}

// HasPlainID reports whether the result's ID, if it has one, follows from its job and its tick.
func (r *Result) HasPlainID() bool {
	_, afterJob, _ := strings.Cut(r.ID, "@")
	return !strings.ContainsAny(afterJob, "_~")
}

// IsOfOneRun is false for skipped ticks, and for several that were cancelled together. Those have no ID.
func (r *Result) IsOfOneRun() bool { return r.LastTick.IsZero() && r.Outcome != jobtype.Skipped }

// RunID names a tick or, with a request, a trigger.
func RunID(job string, tick time.Time, request string) string { return runID(job, tick, "", request) }

// runID is a stored format.
func runID(job string, tick time.Time, variant, request string) string {
	var buffer [128]byte
	id := append(buffer[:0], job...)
	id = append(id, '@')
	id = tick.AppendFormat(id, time.RFC3339Nano)
	if variant != "" {
		id = append(id, '_')
		id = append(id, variant...)
	}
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
