package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app/apptest"
)

// slowSend stands in for the mail server.
var slowSend = fx.Supply(send(func(ctx context.Context, _ string) error {
	select {
	case <-time.After(20 * time.Second):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}))

func TestInvoicesGoOutOnceAlthoughTheLeaderDies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		apptest.SleepUntil(t, "01:59:00")
		fleet := apptest.Start(t, 3, service, slowSend)
		apptest.SleepUntil(t, "01:59:59")
		fleet.Leader().Kill()
		time.Sleep(time.Minute)
		if runs := fleet.Runs("invoices"); len(runs) != 1 || runs[0].Ended.IsZero() || runs[0].Err != nil {
			t.Errorf("want one good run, got %v", runs)
		}
	})
}

func TestInterruptedInvoicesGoOutAgainUnderTheSameKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		apptest.SleepUntil(t, "01:59:00")
		fleet := apptest.Start(t, 3, service, slowSend)
		apptest.SleepUntil(t, "02:00:05")
		fleet.Leader().CutOff()
		time.Sleep(time.Minute)
		runs := fleet.Runs("invoices")
		if len(runs) != 2 || !errors.Is(runs[0].Err, context.Canceled) || runs[1].Err != nil {
			t.Fatalf("want a cancelled run and a good one, got %v", runs)
		}
		if runs[1].ID != runs[0].ID || runs[1].Started.Before(runs[0].Ended) {
			t.Errorf("want one key and no overlap, got %v", runs)
		}
	})
}
