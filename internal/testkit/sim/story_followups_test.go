package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

var chain = []string{"export", "transform", "upload"}

// chainPlot is three jobs, each of which comes after the one before.
type chainPlot struct {
	*stage
	onInterrupt scheduler.OnInterrupt
	// starts has the terms that started a link, and finished says that one returned nil.
	starts   map[link][]uint64
	finished map[link]bool
}

// link is one job of the chain for one tick.
type link struct {
	place int
	tick  time.Time
}

func (l link) String() string { return chain[l.place] + " for " + l.tick.Format(time.TimeOnly) }

func newChainPlot(s *stage, onInterrupt scheduler.OnInterrupt) plot {
	return &chainPlot{stage: s, onInterrupt: onInterrupt, starts: map[link][]uint64{}, finished: map[link]bool{}}
}

func (p *chainPlot) equip(r *replica) {
	var jobs []scheduler.Job
	for place, name := range chain {
		job := p.job(name, p.ticks...)
		job.OnInterrupt = p.onInterrupt
		if place > 0 {
			job.Schedule, job.After = schedule.Schedule{}, chain[place-1]
		}
		job.Func = func(ctx context.Context, run scheduler.Run) error {
			this := link{place, run.Tick.UTC()}
			r.does(fmt.Sprint("starts ", this), func() { p.starts[this] = append(p.starts[this], run.Term) })
			if !retry.Sleep(ctx, 200*time.Millisecond) {
				return ctx.Err()
			}
			r.does(fmt.Sprint("finishes ", this), func() { p.finished[this] = true })
			return nil
		}
		jobs = append(jobs, job)
	}
	p.must(r.scheduler.Set(jobs...))
}

func (p *chainPlot) judge() {
	for this, terms := range p.starts {
		mayRerun := p.onInterrupt == scheduler.OnInterruptRerun && len(slices.Compact(slices.Sorted(slices.Values(terms)))) == len(terms)
		if len(terms) > 1 && !mayRerun {
			p.complain("chain: %v started in the terms %v", this, terms)
		}
		if !slices.Contains(p.ticks, this.tick) || this.place > 0 && !p.finished[link{this.place - 1, this.tick}] {
			p.complain("chain: %v follows no tick or success", this)
		}
	}
	due := int64(len(p.ticks))
	for place, name := range chain {
		var finished int64
		for _, tick := range p.ticks {
			if p.finished[link{place, tick}] {
				finished++
			}
		}
		counts := p.outcomes(name)
		succeeded, interrupted := counts[scheduler.Succeeded], counts[scheduler.Interrupted]
		if succeeded+interrupted != due || succeeded > finished || interrupted > 0 && p.onInterrupt == scheduler.OnInterruptRerun {
			p.complain("chain: %s was due %d times, finished for %d ticks, and ended as %v", name, due, finished, counts)
		}
		due = succeeded
	}
}

// notificationPlot has two jobs for each tick. One fails in both its attempts, and the
// other in its first only. Either can also be ended by a crash.
type notificationPlot struct {
	*stage
	// told has the notifications of each job, by their run's ID.
	told map[string]map[string]*delivery
}

type delivery struct {
	Job     string
	Outcome scheduler.Outcome
	Count   int
	terms   []uint64
}

func newNotificationPlot(s *stage) plot {
	p := &notificationPlot{stage: s, told: map[string]map[string]*delivery{}}
	for i := range s.ticks {
		p.told[fmt.Sprint("failing-", i)] = map[string]*delivery{}
		p.told[fmt.Sprint("shaky-", i)] = map[string]*delivery{}
	}
	return p
}

func (p *notificationPlot) equip(r *replica) {
	tell := func(_ context.Context, run scheduler.Run) error {
		d := &delivery{}
		p.must(json.Unmarshal([]byte(run.Payload), d))
		r.does("tells "+run.Payload, func() {
			if before := p.told[d.Job][run.ID]; before != nil {
				d.terms = before.terms
			}
			d.terms = append(d.terms, run.Term)
			p.told[d.Job][run.ID] = d
		})
		return nil
	}
	p.must(r.scheduler.SetTasks(scheduler.Task{Name: "tell", Func: tell, MaxReruns: manyReruns}))
	for i, tick := range p.ticks {
		for name, failures := range map[string]int{"failing-": 2, "shaky-": 1} {
			job := p.job(fmt.Sprint(name, i), tick)
			job.Retries, job.RetryBackoff, job.OnFailure = 1, 100*time.Millisecond, "tell"
			job.Func = func(ctx context.Context, run scheduler.Run) error {
				r.does("starts "+run.ID, func() {})
				if retry.Sleep(ctx, 200*time.Millisecond) && run.Attempt <= failures {
					return errors.New("disk full")
				}
				return ctx.Err()
			}
			p.must(r.scheduler.Set(job))
		}
	}
}

func (p *notificationPlot) judge() {
	for job, deliveries := range p.told {
		counts := p.outcomes(job)
		failures := counts[scheduler.Failed] + counts[scheduler.Interrupted]
		if failures+counts[scheduler.Succeeded] != 1 || int64(len(deliveries)) != failures {
			p.complain("notification: %s ended as %v, and %d were sent", job, counts, len(deliveries))
		}
		for id, d := range deliveries {
			// A later term repeats a notification whose own result it does not find.
			repeatedInATerm := len(slices.Compact(slices.Sorted(slices.Values(d.terms)))) < len(d.terms)
			if repeatedInATerm || d.Count != 1 || counts[d.Outcome] != 1 {
				p.complain("notification: %s ended as %v, and %s was %+v", job, counts, id, *d)
			}
		}
	}
}
