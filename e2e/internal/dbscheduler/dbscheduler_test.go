//go:build interop && unix

package dbscheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/dbscheduler"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
)

func TestPeerRunsEachJobOnceInEachPeriod(t *testing.T) {
	const periods = 3
	load := dbscheduler.Load{Jobs: 500, Period: 2 * time.Second}
	peer := dbscheduler.Build(t).Start(t, pgserver.Start(t), load)
	window := peer.Observe(t, periods*load.Period)
	peer.Stop()

	runs, want := len(window.Lateness), periods*load.Jobs
	if runs < want*9/10 || runs > want*11/10 {
		t.Fatalf("%d runs started, want about %d", runs, want)
	}
	slices.Sort(window.Lateness)
	least, median, most := window.Lateness[0], window.Lateness[runs/2], window.Lateness[runs-1]
	t.Logf("%d runs, late by %v to %v with a median of %v", runs, least, most, median)
	if least < 0 || median > 500*time.Millisecond || most > load.Period {
		t.Error("want no run early or a period late, and half of them within 500 ms")
	}
	if window.CPU <= 0 || window.ResidentBytes < 10<<20 {
		t.Errorf("the JVM used %v of CPU and %d bytes, which is too little to be true", window.CPU, window.ResidentBytes)
	}
}
