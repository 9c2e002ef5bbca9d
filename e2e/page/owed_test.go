package page_test

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestARetryIsBroughtForwardAndFailedWorkIsRetriedAndDiscarded(t *testing.T) {
	b := newTab(t)
	// One option for each job in the ledger is what open waits for.
	s := b.open("a", fx.Options(app.JobFunc("digest", "-", returning(nil)),
		app.TaskFunc("charge", returning(errors.New("<b>declined</b>")), func(t *scheduler.Task) { t.RetryDelays = []time.Duration{time.Hour} })))
	charge := scheduler.Where{Task: "charge"}
	_, err := s.Control.PauseWhere(t.Context(), charge, scheduler.PauseOptions{Reason: "<i>audit</i>"})
	must(t, err)
	b.await("#notices", "The task charge is paused until resumed", "<i>audit</i>")
	_, err = s.Control.ResumeWhere(t.Context(), charge, scheduler.ResumeOptions{})
	must(t, err)
	must(t, s.Control.Put(t.Context(), scheduler.Spec{Name: "c42", Task: "charge", Schedule: schedule.At(time.Now())}))

	b.await("#jobs", "attempt 1 failed")
	b.press("#jobs [data-job=c42]")
	b.await("#progress", "attempt 1 failed · next try in", "<b>declined</b>")
	b.await("#runs", "next try at")
	b.press("#progress [data-action=retry]")
	b.typeInto("#token", token)
	b.press("#confirm")
	b.await("#progress", "and kept", "attempt 2")
	b.shootBoth("failed-work")

	b.press("#buttons [data-action=retry]")
	b.await("#ask[open]", "Retry all failed work of c42?")
	b.press("#confirm")
	b.await("#progress", "attempt 3 failed")
	b.press("#progress [data-action=retry]")
	b.press("#confirm")
	b.await("#progress", "and kept", "attempt 4")
	b.press("#progress [data-action=discard]")
	b.press("#confirm")
	b.await("#done", "The failed work is discarded.")
	b.poll("no failed work", func() bool { return b.count("[data-action=discard]") == 0 })
}
