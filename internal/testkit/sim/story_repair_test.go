package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
)

// backfillPlot runs again, from the first tick on, the same ticks of the year before.
type backfillPlot struct {
	*stage
	// backfills has the runs that each has started, by the end of their IDs.
	backfills map[string][]scheduler.Run
}

func newBackfillPlot(s *stage) plot {
	p := &backfillPlot{stage: s, backfills: map[string][]scheduler.Run{}}
	s.after(tickPeriod, func() {
		s.insist("backfill", 1, func(ctx context.Context, c *scheduler.Control) error {
			_, err := c.Backfill(ctx, "export", s.ticks[0].AddDate(-4, 0, 0), s.ticks[0].AddDate(0, -1, 0))
			// An earlier try has landed. Until it has started a run, the backend may yet lose that write.
			if errors.Is(err, scheduler.ErrRefused) && p.hasStarted() {
				return nil
			}
			return err
		})
	})
	return p
}

func (p *backfillPlot) hasStarted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.backfills) > 0
}

func (p *backfillPlot) equip(r *replica) {
	job := p.job("export", p.ticks...)
	job.Func = func(ctx context.Context, run scheduler.Run) error {
		if _, request, _ := strings.Cut(run.ID, "~"); run.Triggered {
			r.does("starts "+run.ID, func() { p.backfills[request] = append(p.backfills[request], run) })
		}
		retry.Sleep(ctx, 100*time.Millisecond)
		return ctx.Err()
	}
	p.must(r.scheduler.Set(job))
}

func (p *backfillPlot) judge() {
	for _, runs := range p.backfills {
		// A deposed leader that was frozen may start its last claim late.
		slices.SortStableFunc(runs, func(a, b scheduler.Run) int { return cmp.Compare(a.Term, b.Term) })
		for i := 1; i < len(runs); i++ {
			if !runs[i].Tick.After(runs[i-1].Tick) {
				p.complain("backfill: %s came after %s", runs[i].ID, runs[i-1].ID)
			}
		}
	}
	job := p.status().Jobs[0]
	b := job.Backfill
	if b == nil || !b.Ended || b.Total != 4*len(p.ticks) || b.Done != b.Total || len(p.backfills[b.ID[len(b.ID)-12:]]) < b.Done-b.Failed {
		p.complain("backfill: it ended as %+v, and started %v", b, p.backfills)
	}
	if job.Counts[scheduler.Succeeded]+job.Counts[scheduler.Interrupted] != int64(len(p.ticks)) {
		p.complain("backfill: the live ticks ended as %v", job.Counts)
	}
}

// cancelPlot has a run that hangs, and would be retried and started again. An operator cancels it.
type cancelPlot struct {
	*stage
	// answeredIn is the ledger's term when the operator had the answer, and startedIn the last that started the run.
	answeredIn, startedIn uint64
}

func newCancelPlot(s *stage) plot {
	p := &cancelPlot{stage: s}
	s.after(tickPeriod+time.Second/2, func() {
		s.insist("cancel", 1, func(ctx context.Context, c *scheduler.Control) error {
			_, err := c.Cancel(ctx, "export", "")
			if s.outcomes("export")[scheduler.Cancelled] > 0 { // an earlier try has landed
				return nil
			}
			return err
		})
		term := s.status().Roles[0].Term
		s.mu.Lock()
		defer s.mu.Unlock()
		p.answeredIn = term
	})
	return p
}

func (p *cancelPlot) equip(r *replica) {
	job := p.job("export", p.ticks[0])
	job.Retries, job.OnInterrupt = 5, scheduler.OnInterruptRerun
	job.Func = func(ctx context.Context, run scheduler.Run) error {
		r.does(fmt.Sprint("starts attempt ", run.Attempt), func() { p.startedIn = max(p.startedIn, run.Term) })
		if run.Attempt > 1 {
			p.complain("cancel: the run was retried")
		}
		<-ctx.Done()
		return errors.New("killed")
	}
	p.must(r.scheduler.Set(job))
}

func (p *cancelPlot) judge() {
	if counts := p.outcomes("export"); counts[scheduler.Cancelled] != 1 || len(counts) != 1 || p.startedIn > p.answeredIn {
		p.complain("cancel: it was answered in term %d, started in term %d, and ended as %v", p.answeredIn, p.startedIn, counts)
	}
}
