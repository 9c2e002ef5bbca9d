package app

import (
	"log/slog"
	"sync/atomic"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/scheduler"
)

const stopOrderCure = "give the job to app.Job, or ask for what it uses in an fx.Module that comes before app.Module"

// stopOrder warns of jobs whose dependencies may stop before their runs have drained.
//
// fx runs stop hooks in the reverse order of their making, and a module cannot put
// its own last. What is first asked for in the application's fx.Invoke is made after
// leadcron's hooks, so it starts after the scheduler and stops before it.
type stopOrder struct {
	log         *slog.Logger
	lastFailure atomic.Pointer[failure]
}

type failure struct {
	job string
	at  time.Time
}

func newStopOrder(s *setup) *stopOrder { return &stopOrder{log: s.log} }

func (o *stopOrder) observe(r scheduler.Result) {
	if r.Outcome == scheduler.Failed && r.Task == "" {
		o.lastFailure.Store(&failure{r.Job, time.Now()})
	}
}

// hook is to be made with leadcron's other hooks, and to stop after the drain. At the
// start it warns of the jobs that have been set since its making. A job that is set
// later still is usual, and gets a warning only if it fails around the stop.
func (o *stopOrder) hook(s *scheduler.Scheduler, jobs *jobSet) fx.Hook {
	early := map[string]bool{}
	for _, job := range s.Jobs() {
		early[job.Name] = true
	}
	isLate := func(name string) bool { return !early[name] && !jobs.has(name) }

	return fx.StartStopHook(func() {
		var late []string
		for _, job := range s.Jobs() {
			if isLate(job.Name) {
				late = append(late, job.Name)
			}
		}
		if len(late) > 0 {
			o.log.Warn("jobs were set in an fx.Invoke after app.Module's, so what they use may be stopped before their last run: "+stopOrderCure,
				"jobs", listSome(late))
		}
	}, func() {
		last := o.lastFailure.Load()
		if last != nil && isLate(last.job) && time.Since(last.at) < fx.DefaultTimeout {
			o.log.Warn("a job from Scheduler.Set failed as the application stopped, perhaps since what it uses was stopped first: "+stopOrderCure,
				"job", last.job)
		}
	})
}
