package jobtype

import "time"

// TermSpan is one leader's time.
type TermSpan struct {
	// Role is empty in a service with one role.
	Role     string    `json:"role,omitempty"`
	Term     uint64    `json:"term"`
	Identity string    `json:"identity"`
	Start    time.Time `json:"start"`
	// End is zero while the term lasts, and if its leader did not live to record it.
	End time.Time `json:"end,omitzero"`
}

// HistoryGap is a time of which the history may lack results.
type HistoryGap struct {
	// From is zero for all time up to To.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to"`
	// Reason is one of:
	//   - "expired": they are older than the Scheduler's HistoryRetention.
	//   - "successes-dropped": results other than failures have made room for newer ones.
	//   - "failures-dropped": so have runs that failed, timed out or were interrupted.
	//   - "crash": a leader did not live to write its last results.
	//   - "unwritten": the leader has yet to write them, which takes some seconds.
	//   - "unreadable": one of several roles could not be read.
	Reason string `json:"reason"`
	// Role is empty in a service with one role.
	Role string `json:"role,omitempty"`
}
