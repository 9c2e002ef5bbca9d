package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	oneOffsForATick = 4
	groupLimit      = 2
)

// oneOffPlot puts one-offs that are due at once, and share a group. Each put is
// repeated through other replicas until it is answered.
type oneOffPlot struct {
	*stage
	starts map[string]int
}

func newOneOffPlot(s *stage) plot {
	p := &oneOffPlot{stage: s, starts: map[string]int{}}
	s.onLedger = func(status scheduler.Status) {
		for _, group := range status.Groups {
			if group.Running > groupLimit {
				s.complain("group: the ledger has %d runs", group.Running)
			}
		}
	}
	for i, tick := range s.ticks {
		for n := range oneOffsForATick {
			spec := scheduler.Spec{Name: fmt.Sprint("trial-", i, "-", n), Task: "end", Schedule: schedule.At(tick)}
			spec.Payload = spec.Name
			p.starts[spec.Name] = 0
			s.after(time.Until(tick), func() {
				p.insist("put "+spec.Name, n, func(ctx context.Context, c *scheduler.Control) error { return c.Put(ctx, spec) })
			})
		}
	}
	return p
}

func (p *oneOffPlot) equip(r *replica) {
	p.must(r.scheduler.SetGroup("database", groupLimit))
	p.must(r.scheduler.SetTasks(scheduler.Task{Name: "end", Group: "database", Func: func(ctx context.Context, run scheduler.Run) error {
		r.does("starts "+run.ID, func() { p.starts[run.Payload]++ })
		retry.Sleep(ctx, 200*time.Millisecond)
		return ctx.Err()
	}}))
}

func (p *oneOffPlot) judge() {
	interrupted := map[string]bool{}
	for _, job := range p.status().Jobs {
		interrupted[job.Name] = job.Counts[scheduler.Interrupted] == 1
		if !interrupted[job.Name] {
			p.complain("one-offs: %s is still there: %+v", job.Name, job)
		}
	}
	for name, starts := range p.starts {
		if starts > 1 || starts == 0 && !interrupted[name] {
			p.complain("one-offs: %s started %d times", name, starts)
		}
	}
}
