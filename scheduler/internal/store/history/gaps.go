package history

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// The reasons for a gap.
const (
	GapExpired          = "expired"
	GapSuccessesDropped = "successes-dropped"
	GapFailuresDropped  = "failures-dropped"
	GapCrash            = "crash"
	GapUnwritten        = "unwritten"
)

// droppedGaps returns where the record has given up results that may match q.
func (h *Stored) droppedGaps(q Query) []jobtype.HistoryGap {
	dropped := h.Dropped[anyJob]
	for job, ofJob := range h.Dropped {
		if q.Job == "" || q.Job == job {
			dropped = dropped.and(ofJob)
		}
	}
	return q.DroppedGaps(dropped.Others, dropped.Failures)
}

// DroppedGaps takes the times up to which failures and other results were given up. Each may be zero.
func (q Query) DroppedGaps(others, failures time.Time) (gaps []jobtype.HistoryGap) {
	if !others.IsZero() && !q.Outcome.IsFailure() {
		gaps = append(gaps, jobtype.HistoryGap{To: others, Reason: GapSuccessesDropped})
	}
	if !failures.IsZero() && (q.Outcome == "" || q.Outcome.IsFailure()) {
		gaps = append(gaps, jobtype.HistoryGap{To: failures, Reason: GapFailuresDropped})
	}
	return gaps
}

// crashes returns the times from each leader's last sign to the next term, where
// that leader did not live to record its end.
func (h *Stored) crashes(latest jobtype.TermSpan) (gaps []jobtype.HistoryGap) {
	lastSign := map[uint64]time.Time{}
	for i := range h.Results {
		r := &h.Results[i].Value
		if r.Outcome != jobtype.Interrupted { // which a later leader may have recorded
			lastSign[r.Term] = later(lastSign[r.Term], TimeOf(r))
		}
	}
	// next is the term after t, as far as it is known.
	next := latest
	for _, stored := range slices.Backward(h.Terms) {
		t := stored.Value
		from := later(later(t.Start, t.End), lastSign[t.Term])
		switch {
		case t.Term == latest.Term && t.End.IsZero() && !latest.End.IsZero():
			gaps = append(gaps, jobtype.HistoryGap{From: from, To: latest.End, Reason: GapCrash})
		case t.Term < next.Term && (t.End.IsZero() || next.Term > t.Term+1):
			gaps = append(gaps, jobtype.HistoryGap{From: from, To: next.Start, Reason: GapCrash})
		}
		next = t
	}
	return gaps
}
