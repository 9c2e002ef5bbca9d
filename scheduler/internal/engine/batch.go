package engine

import (
	"slices"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// batch holds what the engine has changed in its state and must not act on before a write is acknowledged.
type batch struct {
	// claimed has the runs that start then, and saves the progress that is durable then.
	claimed []*Run
	saves   []*Save
	// ended has the runs whose end is not committed, and decided the results that had no run.
	ended   []*Run
	decided []jobstate.Result
	// The write in flight has the first writtenEnded of ended, and the first writtenDecided of decided.
	writtenEnded, writtenDecided int

	// triggers counts those that the next write accepts.
	triggers int
	// hasManyPuts says that it has a bulk load's letter. One is enough, since ticks wait for the write.
	hasManyPuts bool
	// stopping names the jobs whose pause, delete or cancellation is left in the mailbox for a later write.
	// A pause of all jobs has the name [jobstate.EveryJob].
	stopping map[string]bool
	// wasFull says that the last round of plans stopped at the limit of one write.
	wasFull bool
	// changedFilledIt says that the changed jobs went first in that round, and left no room for the due ones.
	changedFilledIt bool
}

// beginWrite returns the results that a write commits. isLeftOut, unless it is nil, reports
// the jobs whose entries the write has no room for. A result belongs to the write that has its job's entry.
func (b *batch) beginWrite(isLeftOut func(job string) bool) []*jobstate.Result {
	b.triggers, b.hasManyPuts = 0, false
	b.writtenEnded, b.writtenDecided = len(b.ended), len(b.decided)
	if isLeftOut != nil {
		b.writtenEnded = moveToFront(b.ended, func(r *Run) bool { return !isLeftOut(r.Job.Name) })
		b.writtenDecided = moveToFront(b.decided, func(r jobstate.Result) bool { return !isLeftOut(r.Job) })
	}
	results := resultsOf(b.ended[:b.writtenEnded])
	for i := range b.writtenDecided {
		results = append(results, &b.decided[i])
	}
	return results
}

// takeWritten follows an acknowledged write, and returns what that has committed.
func (b *batch) takeWritten() (ended []*Run, decided []jobstate.Result) {
	ended, decided = b.ended[:b.writtenEnded], b.decided[:b.writtenDecided]
	b.ended = append([]*Run(nil), b.ended[b.writtenEnded:]...)
	b.decided = append([]jobstate.Result(nil), b.decided[b.writtenDecided:]...)
	return ended, decided
}

// takeAll is beginWrite and takeWritten for a state that is never stored.
func (b *batch) takeAll() (decided []jobstate.Result) {
	clear(b.ended)
	b.ended = b.ended[:0]
	decided, b.decided = b.decided, nil
	return decided
}

func (b *batch) takeClaimed() (claimed []*Run) {
	claimed, b.claimed = b.claimed, nil
	return claimed
}

func (b *batch) takeSaves() (saves []*Save) {
	saves, b.saves = b.saves, nil
	return saves
}

// holdsNewsOfRuns reports whether anything would be lost with the engine. Plans can be made again.
func (b *batch) holdsNewsOfRuns() bool { return len(b.ended)+len(b.saves) > 0 }

func resultsOf(runs []*Run) []*jobstate.Result {
	results := make([]*jobstate.Result, 0, len(runs))
	for _, r := range runs {
		if r.result != nil {
			results = append(results, r.result)
		}
	}
	return results
}

// moveToFront puts the elements that match first, keeps the order otherwise, and returns their number.
func moveToFront[T any](list []T, matches func(T) bool) (n int) {
	others := slices.DeleteFunc(slices.Clone(list), matches)
	n = len(slices.DeleteFunc(list, func(element T) bool { return !matches(element) }))
	copy(list[n:], others)
	return n
}
