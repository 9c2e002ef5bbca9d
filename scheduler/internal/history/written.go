package history

import "github.com/leadcron/leadcron/scheduler/internal/jobstate"

// IsWrittenUpTo reports whether the record was written after a run's result, whether or not it has kept that.
func (h *Stored) IsWrittenUpTo(r *jobstate.Result) bool {
	for i := range h.Results {
		stored := &h.Results[i].Value
		if keyOf(stored) == keyOf(r) || stored.Started.After(r.Started.Add(r.Duration)) {
			return true
		}
	}
	dropped := h.Dropped[r.Job].and(h.Dropped[anyJob])
	return !dropped.newest().Before(timeOf(r))
}
