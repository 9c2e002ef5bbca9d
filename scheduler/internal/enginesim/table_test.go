package enginesim

import (
	"maps"
	"slices"

	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/internal/testkit/restingtest"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file holds the tallies and the wakes against the resting entries, after each write that lands.

func addTallies(state *jobstate.State, table restingtest.Table) {
	for name, data := range table.Select(resting.Selection{Held: true}).Held {
		if name != jobstate.RoleEntry && !jobstate.IsJobEntry(name) {
			state.AddTally(name, data)
		}
	}
}

func (r *role) rows() []resting.Row {
	return r.store.table.Select(resting.Selection{Page: resting.Page{All: true, Limit: len(r.store.entries) + 1}}).Rows
}

// takeEpoch loses some wakes as a new count begins, since that may have been the damage.
func (r *role) takeEpoch(w *write) {
	if w.epoch == r.store.epoch {
		return
	}
	r.reach("window: the ledger is counted anew")
	r.store.epoch = w.epoch
	var lost resting.Changes
	for _, row := range r.rows() {
		if r.chance(30) {
			lost.Removed = append(lost.Removed, r.wakeOf(row))
		}
	}
	r.store.table = r.store.table.With(nil, lost)
}

func (r *role) wakeOf(row resting.Row) resting.Wake {
	return resting.Wake{Lane: r.store.entries[row.Name].job.Lane().Name(), At: row.Wake, Name: row.Name}
}

func (r *role) judgeTable(w *write) {
	rows, tallies := r.rows(), jobstate.NewState()
	addTallies(tallies, r.store.table)
	isUncounted := func(row resting.Row) bool { return row.Epoch != w.epoch }
	if slices.ContainsFunc(rows, isUncounted) && !w.isRecounting {
		r.fail("table", "the count has ended, and has left out an entry")
	}
	r.judgeTallies(tallies, slices.DeleteFunc(slices.Clone(rows), isUncounted))
	r.judgeWakes(w, tallies, rows)
	for _, row := range w.Resting.Rows {
		if _, isHeldToo := w.Entries[row.Name]; isHeldToo {
			r.fail("table", "one write has %s both as a held entry and as a resting one", row.Name)
		}
	}
	r.reachIf(w.loop.known.window.fetch != nil, "window: a write lands during a fetch")
	tallies.Pauses = w.widePauses
	for _, shelved := range tallies.Resting() {
		r.reachIf(tallies.IsPaused(shelved.Lane, w.latestWall), "window: a lane is paused")
	}
}

// judgeTallies counts the rows again.
func (r *role) judgeTallies(tallies *jobstate.State, rows []resting.Row) {
	recount, kept := map[resting.Shelf]jobstate.Count{}, map[resting.Shelf]jobstate.Count{}
	for _, row := range rows {
		count, job := recount[row.Shelf], r.store.entries[row.Name].job
		count.Jobs++
		count.Sum += jobstate.Checksum(row.Name, row.Value)
		if hasItem(job, isGoing) {
			count.Running++
		}
		for _, run := range runsIn(row.Name, job) {
			if isKept(run.Owed) {
				count.FailedRuns++
			} else if waitsForRetry(run.Owed) {
				count.RetryingRuns++
			}
		}
		recount[row.Shelf] = count
	}
	for _, shelved := range tallies.Resting() {
		shelved.Bytes = 0
		kept[shelved.Shelf] = shelved.Count
	}
	if !maps.Equal(kept, recount) {
		r.fail("table", "the tallies are %+v, and the rows add up to %+v", kept, recount)
	}
}

// judgeWakes requires one for each counted row that says so, where a reader of its lane finds it, and no other.
func (r *role) judgeWakes(w *write, tallies *jobstate.State, rows []resting.Row) {
	for _, wake := range w.Resting.Added {
		if slices.Contains(w.Resting.Removed, wake) {
			r.fail("table", "one write adds and removes %+v", wake)
		}
		if !slices.Contains(r.store.lanes, wake.Lane) {
			r.store.lanes = append(r.store.lanes, wake.Lane)
		}
	}
	found := map[resting.Wake]bool{}
	for _, lane := range r.store.lanes {
		for _, wake := range r.store.table.WakesIn(resting.Span{After: resting.Wake{Lane: lane}, Until: resting.Never}) {
			found[wake] = true
		}
	}
	for _, row := range rows {
		wake, floor := r.wakeOf(row), tallies.Start(r.store.entries[row.Name].job.Lane()).At
		if row.Wake != resting.NoWake && row.Epoch == w.epoch && (!found[wake] || row.Wake < floor) {
			r.fail("table", "%+v is missing, or lies below its lane's floor of %d", wake, floor)
		}
		delete(found, wake)
	}
	if len(found) > 0 {
		r.fail("table", "the wakes %v belong to no row", found)
	}
}

// judgeSweeps requires that a request about many jobs has come to each resting one by the time of its answer.
// A later request of the same write may have changed a job again.
func (r *role) judgeSweeps(w *write) {
	for _, letter := range w.listing {
		_, wasAnswered := r.store.answers[letter.ID]
		answer, isAnswered := w.Answers[letter.ID]
		if wasAnswered || !isAnswered || answer.Refusal != "" || answer.LeftOut > 0 {
			continue
		}
		for _, row := range r.rows() {
			isWritten := slices.ContainsFunc(w.entries, func(written entry) bool { return written.name == row.Name })
			if !isWritten && isPassedOver(letter, r.store.entries[row.Name].job, row.Class, w) {
				r.fail("requests", "%s is answered, and has not come to %s", describeRequest(letter), row.Name)
			}
		}
	}
}

func isPassedOver(letter jobstate.Request, job *jobstate.JobState, class resting.Class, w *write) bool {
	hasOwnPause := job.Pause != nil && holds(*job.Pause, later(w.latestWall, letter.At))
	switch {
	case isGone(job) && len(job.Owed) == 0, letter.Task != "" && letter.Task != job.Stored.Spec.Task:
		return false
	case letter.Kind == jobstate.RequestResumeAll, letter.Each == jobstate.RequestResume:
		return hasOwnPause && !restsAsIfResumed(job, class)
	case letter.Each == jobstate.RequestPause:
		return !hasOwnPause
	}
	return letter.Each == jobstate.RequestDelete && !isGone(job)
}
