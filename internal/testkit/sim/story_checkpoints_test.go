package sim

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
)

const checkpointSteps = 4

// checkpointPlot is a job that saves a checkpoint after each of its steps.
type checkpointPlot struct {
	*stage
	// starts has the checkpoint that each start was given, and saves each one that was acknowledged.
	starts, saves []progress
}

type progress struct {
	runID string
	term  uint64
	steps int
}

func newCheckpointPlot(s *stage) plot { return &checkpointPlot{stage: s} }

func (p *checkpointPlot) equip(r *replica) {
	job := p.job("export", p.ticks...)
	job.OnInterrupt = scheduler.OnInterruptResume
	job.Func = func(ctx context.Context, run scheduler.Run) error {
		done, _ := strconv.Atoi(string(scheduler.Checkpoint(ctx)))
		note := func(what string, in *[]progress) {
			r.does(fmt.Sprint(run.ID, " ", what, " ", done), func() { *in = append(*in, progress{run.ID, run.Term, done}) })
		}
		note("starts after step", &p.starts)
		for done < checkpointSteps {
			if !retry.Sleep(ctx, 200*time.Millisecond) {
				return ctx.Err()
			}
			done++
			if err := scheduler.SaveCheckpoint(ctx, []byte(strconv.Itoa(done))); err != nil {
				return err
			}
			note("saved step", &p.saves)
		}
		return nil
	}
	p.must(r.scheduler.Set(job))
}

func (p *checkpointPlot) judge() {
	for _, start := range p.starts {
		for _, save := range p.saves {
			if save.runID == start.runID && save.term < start.term && save.steps > start.steps {
				p.complain("checkpoints: term %d saved step %d of %s, but term %d went on after step %d", save.term, save.steps, save.runID, start.term, start.steps)
			}
		}
	}
	if counts := p.outcomes("export"); counts[scheduler.Succeeded] != int64(len(p.ticks)) || len(counts) != 1 {
		p.complain("checkpoints: %d ticks ended as %v", len(p.ticks), counts)
	}
}
