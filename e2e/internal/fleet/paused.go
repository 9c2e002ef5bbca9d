package fleet

import (
	"slices"
	"testing"

	"github.com/leadcron/leadcron/scheduler"
)

// WantPaused fails the test unless the status shows just these jobs as paused.
func WantPaused(t testing.TB, control *scheduler.Control, jobs ...string) {
	t.Helper()
	status, err := control.Status(t.Context())
	var paused []string
	for _, job := range status.Jobs {
		if job.Paused {
			paused = append(paused, job.Name)
		}
	}
	if err != nil || !slices.Equal(paused, jobs) {
		t.Fatalf("%q are paused, want %q: %v", paused, jobs, err)
	}
}
