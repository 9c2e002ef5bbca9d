package sim

import (
	"errors"
	"fmt"

	"github.com/leadcron/leadcron/internal/testkit/check"
	"github.com/leadcron/leadcron/scheduler"
)

// The rules here hold beside the six promises.

// awaitResult checks that an accepted trigger leaves the ledger only with a result.
func (w *world) awaitResult(job, id string) {
	w.tasks.Go(func() {
		_, err := scheduler.NewControl(w.server.Backend()).Wait(w.over, id)
		if inMix(job) { // the checker knows what else was asked of the job
			w.record(check.Event{Kind: check.Awaited, Run: scheduler.Run{Job: job, ID: id}, Failed: err != nil, Text: fmt.Sprint(err)})
			return
		}
		w.mu.Lock()
		// A trigger whose write was undone is judged again, by a leader that may lack its job.
		excused := w.replaced || w.rolledBack && errors.Is(err, scheduler.ErrRefused)
		w.mu.Unlock()
		if w.over.Err() == nil && !excused {
			w.must(err)
			w.count("triggers answered")
		}
	})
}

// maxOpenTriggers is well below the 32 whose results the ledger keeps if they end together.
const maxOpenTriggers = 16

// openTriggers returns no fewer than the triggers in the ledger that have no result.
func (w *world) openTriggers() (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, job := range w.lastRead.Jobs {
		n += job.Waiting
		for _, r := range job.Running {
			if r.Triggered {
				n++
			}
		}
	}
	return n
}

// checkHandovers checks that gentle faults cost no term, and no run its result.
func (w *world) checkHandovers() {
	if !w.gentle {
		return
	}
	finished := map[string]int{} // the attempt, by its run
	for _, e := range w.history.Events {
		switch r := e.Result; {
		case e.Kind == check.Revoked && !e.Planned:
			w.complain("a term was lost with no harsh fault: %v", e)
		case e.Kind == check.Revoked && e.Unable:
			w.complain("a leader could not write the ledger with no harsh fault: %v", e)
		case e.Kind != check.Reported || r.Outcome == scheduler.Skipped || r.Term == 0:
		case r.Attempt > 0 && r.Outcome != scheduler.Interrupted:
			finished[r.ID] = r.Attempt
		case r.Attempt > 0 && r.Attempt == finished[r.ID]:
			w.complain("a handover lost the result of a finished run: %v", e)
		}
	}
}

// checkForeignTicks checks that no tick of a configured job starts that fell due under a
// foreign leader. Only harsh faults can keep the next leader from knowing of that one.
func (w *world) checkForeignTicks() {
	if !w.gentle {
		return
	}
	for _, led := range w.history.Events {
		if led.Kind != check.Foreign {
			continue
		}
		from, to := led.At.Add(-led.Busy+w.drift), led.At.Add(-w.drift-2*w.latency)
		for _, e := range w.history.Events {
			if r := e.Run; e.Kind == check.Started && r.Term != 0 && r.Task == "" && !r.Triggered && r.Tick.After(from) && r.Tick.Before(to) {
				w.complain("a tick started that fell due under a foreign leader: %v", e)
			}
		}
	}
}
