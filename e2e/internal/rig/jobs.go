//go:build linux

package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/internal/testkit/check"
)

// The jobs. Every tick of the first two must run, and the last is always in
// flight, so that each handover has something to drain and each loss something
// to cancel.
const (
	secondJob  = "second"
	rerunJob   = "rerun"
	endlessJob = "endless"
)

func (r *Rig) ignores(job string) bool {
	return r.IgnoreFurtherJobs && job != secondJob && job != rerunJob && job != endlessJob
}

// Each command appends to the journal what happens to it, on its own authority.
// It takes a moment to heed a cancellation.
const jobs = `
jobs:
  second:
    schedule: "* * * * * *"
    catch-up: all
    overlap: queue
    command: &script |
      note() { date "+%s %N $1 $PROCESS $LEADCRON_JOB $LEADCRON_TICK $LEADCRON_RUN_ID $LEADCRON_ATTEMPT $LEADCRON_TERM" >>"$JOURNAL"; }
      trap 'note cancelled; sleep 0.2; note ended; exit 1' TERM
      note started
      if [ "$WORK" ]; then sleep "$WORK" >/dev/null 2>&1 & wait; fi
      note ended
  rerun:
    fixed-rate: 1s
    catch-up: all
    overlap: queue
    on-interrupt: rerun
    env: {WORK: "0.1"}
    command: *script
  endless:
    fixed-rate: 1s
    env: {WORK: "86400"}
    command: *script
`

// Journal returns what the commands have written so far.
func (r *Rig) Journal() (events []check.Event) {
	r.t.Helper()
	text, err := os.ReadFile(r.journal)
	if !errors.Is(err, fs.ErrNotExist) {
		must(r.t, err)
	}
	for line := range strings.Lines(string(text)) {
		if !strings.HasSuffix(line, "\n") {
			break // it is being written
		}
		var (
			e              check.Event
			seconds, nanos int64
			tick           string
		)
		_, err := fmt.Sscanf(line, "%d %d %s %s %s %s %s %d %d\n", &seconds, &nanos, &e.Kind, &e.Process, &e.Run.Job, &tick, &e.Run.ID, &e.Run.Attempt, &e.Run.Term)
		if err == nil {
			e.Run.Tick, err = time.Parse(time.RFC3339Nano, tick)
		}
		if err != nil {
			r.t.Fatalf("the journal's line %q: %v", line, err)
		}
		e.At = time.Unix(seconds, nanos)
		events = append(events, e)
	}
	return events
}

// AwaitStart waits until the job that runs each second has started a tick later
// than since, and returns when it did.
func (r *Rig) AwaitStart(since time.Time) (at time.Time) {
	r.t.Helper()
	daemon.Eventually(r.t, "a new tick to start", func() bool {
		for _, e := range r.Journal() {
			if e.Kind == check.Started && e.Run.Job == secondJob && e.Run.Tick.After(since) {
				at = e.At
				return true
			}
		}
		return false
	})
	return at
}

// AwaitRuns waits until one term runs all jobs, and has caught up with since.
func (r *Rig) AwaitRuns(since time.Time) {
	r.t.Helper()
	daemon.Eventually(r.t, "a leader to catch up", func() bool {
		time.Sleep(80 * time.Millisecond) // a long journal takes a while to read
		leader := r.Leading()
		if leader == nil {
			return false
		}
		term, behind := uint64(leader.Term()), []string{secondJob, rerunJob, endlessJob}
		for _, e := range r.Journal() {
			if e.Kind == check.Started && e.Run.Term == term && (e.Run.Job == endlessJob || e.Run.Tick.After(since)) {
				behind = slices.DeleteFunc(behind, func(job string) bool { return job == e.Run.Job })
			}
		}
		return len(behind) == 0
	})
}
