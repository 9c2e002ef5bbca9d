//go:build linux

// Package billing_test uses three real daemons as a billing service would, through deploys,
// crashes, edits and pauses. It judges by the calls that the payment provider has got, and by
// nothing that leadcron counts. By default the trial is small. For the full size:
//
//	go test -count=1 -v -timeout 30m ./billing -full
package billing_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/e2e/internal/rig"
)

var full = flag.Bool("full", false, "run the trials at their full size, one after the other")

func TestMain(m *testing.M) {
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// size is that of a trial.
type size struct {
	// Each customer has an invoice every period.
	customers int
	period    time.Duration
	// The provider fails each charge for the outage, counted from its first call. It
	// declines further charges until they have used up their attempts.
	charges, declined int
	outage            time.Duration
	// A deploy replaces all three replicas. A crash is the leader's.
	deploys, crashes int
}

// retryDelays outlast the outage at the fifth attempt. The rest are for attempts that a fault cuts off.
func (s size) retryDelays() []time.Duration {
	twelfth := s.outage / 12
	return []time.Duration{twelfth, 2 * twelfth, 3 * twelfth, 6 * twelfth, twelfth, twelfth, twelfth, twelfth}
}

// invoiceRetries is generous, since only a first attempt fails, and a rerun uses up no retry.
const invoiceRetries = 2

func (s size) config(providerURL string) string {
	var delays []string
	for _, delay := range s.retryDelays() {
		delays = append(delays, delay.String())
	}
	return fmt.Sprintf(`
tasks:
  invoice: {http: {url: %[1]q}, delivery: at-least-once, retries: %[2]d, retry-backoff: 200ms}
  charge:  {http: {url: %[1]q}, retry-delays: [%[3]s], max-concurrent: 200}
`, providerURL, invoiceRetries, strings.Join(delays, ", "))
}

// pick returns the size for this run. Small trials run side by side.
func pick(t *testing.T, small, large size) size {
	if *full {
		return large
	}
	t.Parallel()
	return small
}

func TestNothingOwedIsLostOnPostgreSQL(t *testing.T) {
	s := pick(t,
		size{customers: 12, period: 2 * time.Second, charges: 200, declined: 5, outage: 6 * time.Second, deploys: 2, crashes: 1},
		size{customers: 300, period: 5 * time.Second, charges: 20_000, declined: 100, outage: time.Minute, deploys: 10, crashes: 5},
	)
	runTrial(t, rig.Postgres(t, pgserver.Start(t)), s)
}

func TestNothingOwedIsLostOnALeaseWithinTheWriteBudget(t *testing.T) {
	s := pick(t,
		size{customers: 6, period: 2 * time.Second, charges: 100, declined: 5, outage: 6 * time.Second, deploys: 2, crashes: 1},
		size{customers: 30, period: 5 * time.Second, charges: 1000, declined: 20, outage: time.Minute, deploys: 10, crashes: 5},
	)
	ns := cluster.Shared(t).Namespace(t)
	written := meterWrites(t, ns)
	runTrial(t, rig.Kubernetes(t, ns, "lease", ns.Admin()), s)
	wantWithinBudget(t, written())
}
