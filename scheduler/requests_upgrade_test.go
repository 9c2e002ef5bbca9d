package scheduler_test

import (
	"errors"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler"
)

// storeFormat1 writes a ledger as an earlier release does. Unless released, its leader has just renewed the lock.
func (w *world) storeFormat1(released bool) {
	b := backend.Unwrap(w.Backend())
	l := ledger.Head{Format: 1, Term: 1, Leader: "old", Incarnation: "old", Since: time.Now(), Lease: 15 * time.Second, Sequence: 1, Released: released}
	l.Body = []byte(`{"jobs":{"job":{"schedule":"* * * * *","mark":"2000-01-01T00:00:00Z","next":"2000-01-01T00:01:00Z"}}}`)
	data, err := l.Encode()
	w.must(err)
	_, err = b.Ledger.Swap(w.Context(), backend.Missing, data)
	w.must(err)
	if !released {
		_, err = b.Lock.Swap(w.Context(), backend.Missing, backend.Lock{Holder: l.Leader, Incarnation: l.Incarnation, Term: l.Term, Lease: l.Lease, Renewed: l.Since})
		w.must(err)
	}
}

// The first release reads no mailbox, so its leader goes on claiming.
func TestPauseFailsBesideAnEarlierReleasesLeaderThatDoesNotAnswer(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.storeFormat1(false)
		if err := w.Pause(w.Context(), "job"); !errors.Is(err, scheduler.ErrUnsure) {
			w.Errorf("Pause = %v", err)
		}
	})
}

// The next leader may be of the second release, which applies a pause and refuses a pause of all jobs.
func TestPauseOfAllJobsIsNotPromisedWhileAnEarlierReleaseMayLead(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.storeFormat1(true)
		w.must(w.Pause(w.Context(), "job"))
		if _, err := w.PauseAll(w.Context(), scheduler.PauseOptions{}); !errors.Is(err, scheduler.ErrUnsure) {
			w.Errorf("PauseAll = %v", err)
		}
	})
}
