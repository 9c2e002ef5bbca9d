//go:build linux

package rig

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// The messages of the daemon's log that begin and end a term.
const (
	granted = "leadership granted"
	revoked = "leadership revoked"
)

// Slack is how late a process on a busy machine may act. A fault shows a broken
// P3 only if it lasts this long into the next term.
const Slack = time.Second

// Totals counts what a rig has done.
type Totals struct {
	Terms, Runs int
	// Unstarted counts the ticks of the job that runs each second which a fault
	// cut off between claim and start. The ledger has them as interrupted.
	Unstarted int
}

// Judge waits for the fleet to recover, and fails the test for each broken
// promise. Every fault must be over, and every replica running.
func (r *Rig) Judge() (totals Totals) {
	r.t.Helper()
	calm := time.Now()
	r.events = append(r.events, check.Event{At: calm, Kind: check.Calm})
	var (
		settled time.Time
		status  scheduler.Status
	)
	// A term that a fault has doomed may last a little longer.
	for range 5 {
		r.AwaitRuns(time.Now())
		settled = time.Now()
		r.noteHistory()
		status = r.NoteLedger()
		if p := r.Leading(); p != nil && uint64(p.Term()) == status.Roles[0].Term {
			break
		}
	}
	for _, p := range r.Replicas {
		p.wantAlive()
	}

	journal := r.Journal()
	h := check.History{
		Events: slices.Concat(r.events, r.terms(), journal), Rerun: []string{rerunJob},
		Slack: Slack, Heed: 3 * time.Second, Recovery: settled.Sub(calm),
	}
	for i, v := range check.Check(h) {
		if r.t.Error(v); i < 3 {
			r.t.Logf("the history around it:\n%s", around(h, v.At))
		}
	}
	for _, e := range h.Events {
		switch e.Kind {
		case check.Granted:
			totals.Terms++
		case check.Started:
			totals.Runs++
		}
	}
	for _, job := range status.Jobs {
		if job.Name == endlessJob {
			continue
		}
		missing := gaps(journal, job.Name)
		if int64(len(missing)) > job.Counts[scheduler.Interrupted] || job.Counts[scheduler.Skipped]+job.Counts[scheduler.Failed] > 0 {
			r.t.Errorf("job %s never started the ticks %v, and the ledger counts %v", job.Name, missing, job.Counts)
		}
		if job.Name == secondJob {
			totals.Unstarted = len(missing)
		}
	}
	return totals
}

// terms returns the grants and revocations in the daemons' logs.
func (r *Rig) terms() (events []check.Event) {
	kinds := map[string]check.Kind{granted: check.Granted, revoked: check.Revoked}
	for _, l := range r.lives {
		for _, line := range l.Lines() {
			if kind, ok := kinds[line.Msg]; ok && line.Str("role") == Role {
				reason := line.Str("reason")
				events = append(events, check.Event{
					At: line.Time, Kind: kind, Process: l.name, Term: uint64(line.Int("term")),
					Planned: kind == check.Revoked && !strings.Contains(reason, leader.ErrLost.Error()), Text: reason,
				})
			}
		}
	}
	return events
}

// noteHistory lets the checker compare the stored history with what ran.
func (r *Rig) noteHistory() {
	r.t.Helper()
	var stored scheduler.History
	r.Read("the history", func(ctx context.Context, c *scheduler.Control) (err error) {
		stored, err = c.History(ctx)
		return err
	})
	r.events = slices.DeleteFunc(r.events, func(e check.Event) bool { return e.Kind == check.Reported })
	for _, result := range stored.Results {
		if !r.ignores(result.Job) {
			r.events = append(r.events, check.Event{At: time.Now(), Kind: check.Reported, Result: &result})
		}
	}
}

// gaps returns the ticks of a job with a period of one second that lie between
// two which started, and did not start.
func gaps(journal []check.Event, job string) (missing []time.Time) {
	var ticks []time.Time
	for _, e := range journal {
		if e.Kind == check.Started && e.Run.Job == job {
			ticks = append(ticks, e.Run.Tick)
		}
	}
	slices.SortFunc(ticks, time.Time.Compare)
	for i := 1; i < len(ticks); i++ {
		for tick := ticks[i-1].Add(time.Second); tick.Before(ticks[i]); tick = tick.Add(time.Second) {
			missing = append(missing, tick)
		}
	}
	return missing
}

func around(h check.History, at time.Time) check.History {
	h.Events = slices.DeleteFunc(slices.Clone(h.Events), func(e check.Event) bool {
		return e.Kind == check.Reported || e.At.Sub(at).Abs() > 2*Lease
	})
	return h
}
