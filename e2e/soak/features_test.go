//go:build linux

package soak_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/rig"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// featureJobs run beside the rig's own: a chain, a run with checkpoints, a job in a second
// role, and a task for one-offs in a group. Each notes its start in a journal.
const featureJobs = `
  first: {schedule: "* * * * * *", catch-up: all, overlap: queue, command: &note 'echo $LEADCRON_JOB $LEADCRON_RUN_ID $LEADCRON_TERM 0 >>%[1]s'}
  then: {after: first, command: *note}
  aside: {role: side, schedule: "* * * * * *", catch-up: all, overlap: queue, command: *note}
  long:
    schedule: "-"
    on-interrupt: resume
    max-reruns: 100
    command: |
      step=$(cat "$LEADCRON_CHECKPOINT")
      echo long $LEADCRON_RUN_ID $LEADCRON_TERM $((step + 0)) >>%[1]s
      while sleep 1; do
        echo $((step += 1)) >"$LEADCRON_CHECKPOINT.new"
        mv "$LEADCRON_CHECKPOINT.new" "$LEADCRON_CHECKPOINT"
      done
groups:
  mail: {max-concurrent: 2, per-role: true}
tasks:
  mail: {group: mail, command: *note}
`

// idleStoredJobs are enough to give the ledger a base.
const idleStoredJobs = 110

// features uses those jobs during a storm, and judges them afterwards.
type features struct {
	*rig.Rig
	t       *testing.T
	journal string
	control *scheduler.Control

	stopPuts func()
	putter   sync.WaitGroup
	// oneOffs has those whose put was answered.
	oneOffs []string
}

// start is a line of the journal.
type start struct {
	job, id    string
	term, step int
}

func startWithFeatures(t *testing.T, site rig.Site) *features {
	f := &features{Rig: rig.New(t, site, rig.Lease), t: t, journal: filepath.Join(t.TempDir(), "journal"), control: scheduler.NewControl(site.Backend)}
	f.IgnoreFurtherJobs = true
	for _, replica := range f.Replicas {
		replica.Use(rig.Release{Setting: "roles: [side]", Jobs: fmt.Sprintf(featureJobs, f.journal)})
		replica.Start()
	}
	f.AwaitRuns(time.Now())
	var puts sync.WaitGroup
	for i := range idleStoredJobs {
		puts.Go(func() { f.put(t.Context(), fmt.Sprint("idle-", i), schedule.At(time.Now().AddDate(1, 0, 0))) })
	}
	puts.Wait()
	if _, err := f.control.Trigger(t.Context(), "long"); err != nil {
		t.Fatal(err)
	}
	daemon.Eventually(t, "a base", func() bool {
		head, _, err := ledger.Load(t.Context(), backend.Unwrap(site.Backend))
		return err == nil && head.HasBase
	})
	f.NoteLedger()

	ctx, cancel := context.WithCancel(t.Context())
	f.stopPuts = cancel
	t.Cleanup(f.putter.Wait)
	f.putter.Go(func() {
		for i := 0; ; i++ {
			name := fmt.Sprint("mail-", i)
			if !f.put(ctx, name, schedule.At(time.Now())) {
				return
			}
			f.oneOffs = append(f.oneOffs, name)
			time.Sleep(500 * time.Millisecond)
		}
	})
	return f
}

// put repeats the call until it is answered, or ctx ends.
func (f *features) put(ctx context.Context, name string, when schedule.Schedule) (answered bool) {
	for ctx.Err() == nil {
		try, cancel := context.WithTimeout(ctx, 3*time.Second)
		err := f.control.Put(try, scheduler.Spec{Name: name, Task: "mail", Schedule: when})
		cancel()
		if err == nil {
			return true
		}
		time.Sleep(200 * time.Millisecond)
	}
	return false
}

func (f *features) starts() map[string][]start {
	text, err := os.ReadFile(f.journal)
	if err != nil {
		f.t.Fatal(err)
	}
	byJob := map[string][]start{}
	for line := range strings.Lines(string(text)) {
		var s start
		if _, err := fmt.Sscan(line, &s.job, &s.id, &s.term, &s.step); err != nil {
			f.t.Fatalf("the journal's line %q: %v", line, err)
		}
		byJob[s.job] = append(byJob[s.job], s)
	}
	return byJob
}

func (f *features) jobs() map[string]scheduler.JobStatus {
	var status scheduler.Status
	if err := json.Unmarshal(f.Operate(f.t, rig.Release{Setting: "roles: [side]"}, "status", "-o", "json"), &status); err != nil {
		f.t.Fatal(err)
	}
	byName := map[string]scheduler.JobStatus{}
	for _, job := range status.Jobs {
		byName[job.Name] = job
	}
	return byName
}

// judge is for a fleet that has recovered.
func (f *features) judge() {
	f.stopPuts()
	f.putter.Wait()
	f.Operate(f.t, rig.Release{Setting: "roles: [side]"}, "pause", "first", "aside")
	var (
		jobs    map[string]scheduler.JobStatus
		starts  map[string][]start
		pending string
	)
	defer func() {
		if pending != "" {
			f.t.Log(pending)
		}
	}()
	daemon.Eventually(f.t, "the chain and the one-offs to end", func() bool {
		time.Sleep(200 * time.Millisecond)
		jobs, starts = f.jobs(), f.starts()
		pending = f.findPending(jobs, starts)
		return pending == ""
	})

	for job, all := range starts {
		seen := map[string]bool{}
		for _, s := range all {
			if seen[s.id] && job != "long" {
				f.t.Errorf("the run %s started twice", s.id)
			}
			seen[s.id] = true
		}
		if (job == "long" || strings.HasPrefix(job, "mail-")) && len(seen) != 1 {
			f.t.Errorf("job %s had the runs %v", job, seen)
		}
	}
	for _, job := range []string{"first", "then", "aside"} {
		counts, started := jobs[job].Counts, int64(len(starts[job]))
		if succeeded := counts[scheduler.Succeeded]; succeeded == 0 || started < succeeded || started > succeeded+counts[scheduler.Interrupted] {
			f.t.Errorf("job %s started %d times, and the ledger counts %v", job, started, counts)
		}
	}
	resumes := slices.SortedFunc(slices.Values(starts["long"]), func(a, b start) int { return cmp.Compare(a.term, b.term) })
	ordered := slices.IsSortedFunc(resumes, func(a, b start) int { return cmp.Compare(a.step, b.step) })
	if !ordered || len(resumes) < 2 || len(jobs["long"].Running) != 1 {
		f.t.Errorf("the long run went back, never resumed or was given up. Its starts are %v", resumes)
	}
	f.t.Logf("%d stages of the chain, %d resumes, %d one-offs, %d runs in the second role", len(starts["then"]), len(resumes)-1, len(f.oneOffs), len(starts["aside"]))
}

// findPending describes work that has no result yet, or returns "".
func (f *features) findPending(jobs map[string]scheduler.JobStatus, starts map[string][]start) string {
	var stages int64
	for _, n := range jobs["then"].Counts {
		stages += n
	}
	if first := jobs["first"]; stages != first.Counts[scheduler.Succeeded] || len(first.Running)+len(jobs["aside"].Running) > 0 {
		return fmt.Sprintf("the chain's counts are %v and %v", first.Counts, jobs["then"].Counts)
	}
	for _, name := range f.oneOffs {
		last := jobs[name].Last
		if len(starts[name]) == 0 && (last == nil || last.Outcome != scheduler.Interrupted) {
			return fmt.Sprintf("the one-off %s has not run, and is %+v", name, jobs[name])
		}
	}
	return ""
}
