//go:build linux

package formats_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler"
)

// writer is the identity that holds a fixture's lock.
const writer = "writer"

const jobs = `
jobs:
  often:   {fixed-rate: 1s, jitter: 100ms, command: "true"}
  failing: {fixed-delay: 1h, retries: 1, retry-backoff: 100ms, command: "echo \"it's kaput: ü\"; exit 3"}
  slow:    {fixed-rate: 1h, timeout: 100ms, command: sleep 3600}
  endless: {fixed-rate: 1s, command: sleep 3600}
  queued:  {fixed-rate: 1s, overlap: queue, on-interrupt: rerun, command: sleep 3600}
  paused:  {schedule: "0 6 * * MON-FRI", time-zone: Europe/Berlin, command: "true"}
  manual:  {schedule: "-", command: "true"}
  off:     {schedule: "@daily", enabled: false, command: "true"}
` + featureJobs

// write leaves in dir what a leader in its second term leaves when it is killed.
func write(t *testing.T, s store, dir string) {
	ctx, control := t.Context(), scheduler.NewControl(s.Backend)
	// These give the ledger a base.
	jobs := jobs
	for i := range 100 {
		jobs += fmt.Sprintf("  idle-%02d: {schedule: '-', command: 'true'}\n", i)
	}
	first := s.Daemon(t, "first", jobs+`  retired: {schedule: "@weekly", command: "true"}`+tasks)
	first.Await(t, "run failed", "failing")
	first.Await(t, "run failed", "slow")
	first.Await(t, "tick skipped", "endless")
	first.Stop(t)

	second := s.Daemon(t, writer, jobs+tasks)
	second.Await(t, "run succeeded", "often")
	must(t, control.Pause(ctx, "paused"))
	id, err := control.Trigger(ctx, "manual")
	must(t, err)
	_, err = control.Wait(ctx, id)
	must(t, err)
	useFeatures(t, control)
	daemon.Eventually(t, "the history to have the second term", func() bool {
		time.Sleep(200 * time.Millisecond)
		h, err := control.History(ctx)
		must(t, err)
		// The ledger has only a job's last result, so an earlier one is from the history.
		recent := slices.DeleteFunc(h.Results, func(r scheduler.Result) bool { return r.Job != "often" || r.Term != 2 })
		head, _, err := ledger.Load(ctx, backend.Unwrap(s.Backend))
		must(t, err)
		return len(recent) > 2 && len(h.Terms) == 2 && head.HasBase
	})
	second.Kill()
	_, err = control.Trigger(ctx, "manual")
	must(t, err)

	must(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	must(t, os.Mkdir(dir, 0o755)) // a fixture is never written again
	s.save(dir)
	writeJSON(t, filepath.Join(dir, readingFile), read(t, s))
}
