package scheduler_test

import (
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
)

func TestForeignLeaderDatedByAFastClockStopsNoLaterTick(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("@every 1m", 0)
		a := w.start("a", job)
		w.until("10s")
		w.must(ledger.WriteAsOutsider(w.Context(), backend.Unwrap(w.Backend()), func(l *ledger.Head) error {
			l.ForeignUntil = time.Now().Add(day)
			return nil
		}))
		a.stop()
		b := w.start("b", job)
		w.until("1m10s")
		b.stop()
		w.until("2m10s")
		w.start("c", job)
		w.want("1m0s on b", "2m0s on c at 2m10s")
	})
}

func TestRewindAlsoRepairsTheTimeOfAForeignLeader(t *testing.T) {
	inWorld(t, func(w *world) {
		job := w.job("* * * * *", 0)
		a := w.start("a", job)
		b := w.start("b", job)
		b.SetSkew(day)
		w.must(ledger.WriteAsOutsider(w.Context(), backend.Unwrap(w.Backend()), func(l *ledger.Head) error {
			l.ForeignUntil = b.Clock()
			return nil
		}))
		a.stop()
		w.until("10s")
		b.SetSkew(0)
		w.must(w.Rewind(w.Context(), "job"))
		w.until("1m10s")
		w.want("1m0s on b")
	})
}
