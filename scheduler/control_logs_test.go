package scheduler_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// The status page reads a job's last run, and then asks for its output. By then a frequent job
// has a newer last run in the ledger, and the history has yet to be written.
func TestLogsFindsARunThatHasLeftTheLedgerAndIsNotYetInTheHistory(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.start("a", w.job("* * * * * *", 0))
		w.until("1m0.5s")
		for range 10 {
			id := w.status().Last.ID
			time.Sleep(2 * time.Second)
			if logs := w.logs(id); logs.ID != id || logs.Outcome != scheduler.Succeeded {
				w.Errorf("the run %s has %+v", id, logs)
			}
		}
	})
}

func TestLogsKnowsThatAFrequentJobNeverHadARun(t *testing.T) {
	withEachBase(t, func(w *world) {
		w.start("a", w.job("* * * * * *", 0))
		w.until("1m2.5s")
		for _, tick := range []string{"1999-12-31T00:00:00Z", "2000-01-01T00:01:00.5Z", "2000-01-02T00:00:00Z"} {
			if logs, err := w.Logs(w.Context(), "job", fmt.Sprint("job@", tick)); !errors.Is(err, scheduler.ErrUnknownRun) {
				w.Errorf("the tick %s has %+v, %v", tick, logs, err)
			}
		}
	})
}
