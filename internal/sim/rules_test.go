package sim

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// The rules here hold beside the six promises.

// enter checks that a run does not start before any clock has reached its
// tick, and overlaps another only if it may.
func (r *replica) enter(job scheduler.Job, run scheduler.Run) (leave func()) {
	r.own.Lock()
	defer r.own.Unlock()
	if run.Tick.After(time.Now().Add(time.Duration(r.furthestAhead.Load()))) {
		r.complain("%s started %s early", r.name, run.ID)
	}
	if r.running[job.Name]++; r.running[job.Name] > 1 && job.Overlap != scheduler.OverlapAllow {
		r.complain("%s started %s beside another run, with overlap %s", r.name, run.ID, job.Overlap)
	}
	return func() {
		r.own.Lock()
		defer r.own.Unlock()
		r.running[job.Name]--
	}
}

// checkPauses checks that no write claims a tick of a job that was paused before it.
func (w *world) checkPauses(now scheduler.Status) {
	w.mu.Lock()
	before := w.lastRead
	w.lastRead = now
	w.mu.Unlock()
	for _, old := range before.Jobs {
		for _, job := range now.Jobs {
			for _, r := range job.Running {
				if job.Name == old.Name && old.Paused && !r.Triggered &&
					!slices.ContainsFunc(old.Running, func(o scheduler.RunStatus) bool { return o.ID == r.ID }) {
					w.complain("%s was claimed during a pause", r.ID)
				}
			}
		}
	}
}

// awaitResult checks that an accepted trigger leaves the ledger only with a result.
func (w *world) awaitResult(id string) {
	w.tasks.Go(func() {
		if _, err := scheduler.NewControl(w.server.Backend()).Wait(w.over, id); w.over.Err() == nil {
			w.must(err)
			w.count("triggers answered")
		}
	})
}
