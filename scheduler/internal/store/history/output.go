package history

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/internal/runoutput"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file keeps what runs have printed. The record has it in a list of its own.

const (
	// Outputs may take one part in outputShare of the record's room.
	outputShare = 2
	// minOutputText is as short as outputs are cut, to make room for those of other jobs.
	minOutputText = 512
	// Unwritten outputs are thinned out when they take this many times their room.
	unwrittenOutputFactor = 4
)

// Output is the end of what one run has printed.
type Output struct {
	ID        string          `json:"id"`
	Term      uint64          `json:"term"`
	Outcome   jobtype.Outcome `json:"outcome"`
	Ended     time.Time       `json:"ended"`
	Text      string          `json:"text"`
	Truncated bool            `json:"truncated,omitempty"`
}

type storedOutput = jsonext.Verbatim[Output]

// OutputOf returns the output that a result carries.
func OutputOf(r *jobstate.Result) Output {
	return Output{ID: r.ID, Term: r.Term, Outcome: r.Outcome, Ended: r.Started.Add(r.Duration), Text: r.Output, Truncated: r.OutputTruncated}
}

// mergeOutputs returns the room that the outputs take afterwards.
func (h *Stored) mergeOutputs(outputs []storedOutput, room int) (used int) {
	for _, o := range outputs {
		h.OutputsUntil = later(h.OutputsUntil, o.Value.Ended)
	}
	h.Outputs = fitOutputs(slices.Concat(h.Outputs, outputs), room)
	return sizeOf(h.Outputs)
}

// fitOutputs returns those to keep, oldest first. Each job's latest output and that of its
// latest failure come first, and are cut shorter if they do not all fit. Earlier failures get what is left.
func fitOutputs(outputs []storedOutput, room int) []storedOutput {
	latest, earlier := rankOutputs(outputs)
	for limit := runoutput.Limit / 2; sizeOf(latest) > room && limit >= minOutputText; limit /= 2 {
		for i, o := range latest {
			latest[i] = shortened(o, limit)
		}
	}
	var kept []storedOutput
	for _, o := range slices.Concat(latest, earlier) {
		if size := len(o.JSON) + 1; size <= room {
			kept = append(kept, o)
			room -= size
		}
	}
	slices.SortFunc(kept, compareOutputs)
	return kept
}

// rankOutputs returns the outputs that are worth keeping, each list with the most wanted first.
func rankOutputs(outputs []storedOutput) (latest, earlierFailures []storedOutput) {
	slices.SortStableFunc(outputs, compareOutputs)
	outputs = slices.CompactFunc(outputs, func(a, b storedOutput) bool { return compareOutputs(a, b) == 0 })
	var (
		// failures[n] has those that are followed by n newer ones of their job.
		failures [maxResultsOfJob][]storedOutput
		others   []storedOutput
	)
	newerFailures, hasNewer := map[string]int{}, map[string]bool{}
	for _, o := range slices.Backward(outputs) {
		job := jobstate.JobOfRunID(o.Value.ID)
		switch rank := newerFailures[job]; {
		case o.Value.Outcome.IsFailure() && rank < maxResultsOfJob:
			failures[rank] = append(failures[rank], o)
			newerFailures[job]++
		case !hasNewer[job]:
			others = append(others, o)
		}
		hasNewer[job] = true
	}
	return slices.Concat(failures[0], others), slices.Concat(failures[1:]...)
}

func compareOutputs(a, b storedOutput) int {
	return cmp.Or(a.Value.Ended.Compare(b.Value.Ended), strings.Compare(a.Value.ID, b.Value.ID), cmp.Compare(a.Value.Term, b.Value.Term))
}

func shortened(o storedOutput, limit int) storedOutput {
	if len(o.Value.Text) <= limit {
		return o
	}
	o.Value.Text = strings.Clone(runoutput.End(o.Value.Text, limit))
	o.Value.Truncated = true
	return jsonext.NewVerbatim(o.Value)
}

func sizeOf(outputs []storedOutput) (size int) {
	for _, o := range outputs {
		size += len(o.JSON) + 1
	}
	return size
}

// outputQueue holds the outputs that wait for a write. It has a lock of its own, since
// thinning them out takes longer than the scheduler's loop may wait.
type outputQueue struct {
	mu      sync.Mutex
	outputs []storedOutput
	size    int
}

func (q *outputQueue) add(outputs []storedOutput, room int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.outputs = append(q.outputs, outputs...)
	q.size += sizeOf(outputs)
	if q.size > unwrittenOutputFactor*room {
		q.outputs = fitOutputs(q.outputs, room)
		q.size = sizeOf(q.outputs)
	}
}

func (q *outputQueue) take() []storedOutput {
	q.mu.Lock()
	defer q.mu.Unlock()
	outputs := q.outputs
	q.outputs, q.size = nil, 0
	return outputs
}

// AddOutput takes the output that a result carries. It does not wait for the write.
func (r *Recorder) AddOutput(result *jobstate.Result) {
	r.outputs.add([]storedOutput{jsonext.NewVerbatim(OutputOf(result))}, r.budget.Size/outputShare)
	r.signal()
}
