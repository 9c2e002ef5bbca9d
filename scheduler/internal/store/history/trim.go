package history

import (
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file keeps the record within its bounds, and notes what it drops for that.

const (
	// maxResultsOfJob holds for a job's failures, and again for its other results.
	maxResultsOfJob = 100
	// The record has one note on what it has dropped for each so many bytes of its room.
	bytesForNote = 1 << 10
)

// anyJob is the key of a Dropped that may hold for every job.
const anyJob = ""

// Dropped says how new the results are that the record has given up.
type Dropped struct {
	Failures time.Time `json:"failures,omitzero"`
	Others   time.Time `json:"others,omitzero"`
}

func droppedOf(r *jobstate.Result) Dropped {
	if r.Outcome.IsFailure() {
		return Dropped{Failures: TimeOf(r)}
	}
	return Dropped{Others: TimeOf(r)}
}

func (d Dropped) and(other Dropped) Dropped {
	return Dropped{later(d.Failures, other.Failures), later(d.Others, other.Others)}
}

func (d Dropped) newest() time.Time { return later(d.Failures, d.Others) }

// trim gives the failures their room first, but never all of it, and the other results what is left.
func (h *Stored) trim(room int) {
	keep := make([]bool, len(h.Results))
	used := h.choose(keep, true, room*3/4)
	h.choose(keep, false, room-used)

	kept := h.Results[:0]
	for i, r := range h.Results {
		if keep[i] {
			kept = append(kept, r)
		} else {
			h.noteDropped(r.Value.Job, droppedOf(&r.Value))
		}
	}
	h.Results = kept
	h.boundDropped(max(2, room/bytesForNote))
}

// choose marks the failures to keep, or else the other results, and returns their size.
// Each job keeps the same number of its newest, so a busy job does not push out a nightly one.
func (h *Stored) choose(keep []bool, failures bool, room int) (used int) {
	// byRank[n] has the results that are followed by n newer ones of their job, newest first.
	var byRank [maxResultsOfJob][]int
	newer := map[string]int{}
	for i, r := range slices.Backward(h.Results) {
		if rank := newer[r.Value.Job]; r.Value.Outcome.IsFailure() == failures && rank < maxResultsOfJob {
			byRank[rank] = append(byRank[rank], i)
			newer[r.Value.Job]++
		}
	}
	for _, i := range slices.Concat(byRank[:]...) {
		size := len(h.Results[i].JSON) + 1
		if used+size > room {
			break
		}
		used += size
		keep[i] = true
	}
	return used
}

func (h *Stored) noteDropped(job string, dropped Dropped) {
	if dropped == (Dropped{}) {
		return
	}
	if h.Dropped == nil {
		h.Dropped = map[string]Dropped{}
	}
	h.Dropped[job] = h.Dropped[job].and(dropped)
}

// boundDropped forgets to which jobs the oldest notes belong.
func (h *Stored) boundDropped(maxNotes int) {
	if len(h.Dropped) <= maxNotes {
		return
	}
	newestFirst := slices.SortedFunc(maps.Keys(h.Dropped), func(a, b string) int {
		return h.Dropped[b].newest().Compare(h.Dropped[a].newest())
	})
	for _, job := range newestFirst[maxNotes-1:] {
		dropped := h.Dropped[job]
		delete(h.Dropped, job)
		h.noteDropped(anyJob, dropped)
	}
}
