package scheduler

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file carries a run's progress from its goroutine into a write of the ledger.

// savePeriod is the least time between two writes that are made for progress alone.
const savePeriod = 50 * time.Millisecond

var errCannotSave = fmt.Errorf("the run's leader can no longer write the ledger: %w", ErrHandOver)

// save is one request to store a run's progress.
type save struct {
	run      *run
	progress jobstate.Progress
	// done gets nil once the progress is durable, or the reason why it is refused.
	done chan error
}

// saveQueue holds the saves that a loop has yet to take.
type saveQueue struct {
	// closed is closed once the loop will write nothing more.
	closed    chan struct{}
	closeOnce sync.Once

	mu    sync.Mutex
	saves []*save
}

func (q *saveQueue) close() { q.closeOnce.Do(func() { close(q.closed) }) }

func (q *saveQueue) add(s *save) {
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case <-q.closed:
	default:
		q.saves = append(q.saves, s)
	}
}

func (q *saveQueue) take() (saves []*save) {
	q.mu.Lock()
	defer q.mu.Unlock()
	saves, q.saves = q.saves, nil
	return saves
}

// save asks the run's own loop, and so never a later term of this process.
func (r *run) save(ctx context.Context, progress jobstate.Progress) error {
	s := &save{run: r, progress: progress, done: make(chan error, 1)}
	r.runner.saves.add(s)
	r.runner.table.signal()
	select {
	case err := <-s.done:
		return err
	case <-r.runner.saves.closed:
		return errCannotSave
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *termLoop) takeSaves() {
	saves := l.saves.take()
	if l.state != nil {
		saves = l.applySaves(saves)
	}
	l.saving = append(l.saving, saves...)
}

// applySaves enters saves in the state, and returns those that it has not refused.
func (l *termLoop) applySaves(saves []*save) []*save {
	return slices.DeleteFunc(saves, func(s *save) bool {
		err := l.state.SaveProgress(s.run.job.policy(), &s.run.Claim, s.progress, l.commits.limits(), l.now)
		if err != nil {
			s.done <- err
		}
		return err != nil
	})
}

// acknowledgeSaves follows an acknowledged write. The loop takes no save during a write,
// so that write had them all.
func (l *termLoop) acknowledgeSaves() {
	for _, s := range l.saving {
		s.done <- nil
	}
	l.saving = nil
}

// timeToSave is how long saves must still wait for a write of their own.
func (l *termLoop) timeToSave() time.Duration { return savePeriod - l.monotonic.Sub(l.lastSave) }
