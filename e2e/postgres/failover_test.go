//go:build linux

package postgres_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/e2e/internal/rig"
)

var (
	failoverCount = flag.Int("failovers", 0, "how many failovers, shared evenly among the kinds and at random moments; jobs must then go on within one lease (default: one of each, just before a tick)")
	seed          = flag.Uint64("seed", 1, "fixes the moments and the lengths of the outages")
)

func TestMain(m *testing.M) {
	defer daemon.RemoveBinaries()
	m.Run()
}

// failover is a way to lose the primary. The standby is promoted after outage.
type failover struct {
	name string
	lose func(t *testing.T, pair *pgserver.Pair, outage time.Duration)
}

var failovers = []failover{
	{"killed", func(t *testing.T, pair *pgserver.Pair, outage time.Duration) {
		pair.Primary.Stop(t)
		time.Sleep(outage)
	}},
	{"frozen", func(t *testing.T, pair *pgserver.Pair, outage time.Duration) {
		pair.Primary.Freeze(t)
		time.Sleep(outage)
	}},
	{"read-only", func(t *testing.T, pair *pgserver.Pair, outage time.Duration) {
		pair.Primary.Set(t, "default_transaction_read_only", "on")
		time.Sleep(outage)
	}},
	{"replication-cut", func(t *testing.T, pair *pgserver.Pair, outage time.Duration) {
		pair.Replication.Cut()
		// In that time a claim commits on the primary alone, times out, and can be read back.
		time.Sleep(rig.Lease*3/4 + outage)
		pair.Primary.Stop(t)
	}},
}

// Three daemons run jobs each second, and stored jobs that rest, on a primary with a synchronous standby.
// For a long run:
//
//	go test -count=1 -v -run Failover ./postgres -failovers 20
func TestFailoverRunsNoTickTwiceAndJobsGoOn(t *testing.T) {
	t.Parallel()
	count, limit := *failoverCount, rig.Lease
	if count == 0 {
		count, limit = len(failovers), 5*rig.Lease // other tests keep the machine busy
	}
	var (
		mu     sync.Mutex
		sum    rig.Totals
		delays []time.Duration
	)
	t.Cleanup(func() {
		if len(delays) == 0 {
			return
		}
		slices.Sort(delays)
		t.Logf("seed %d: %d failovers, %d terms, %d runs; %d ticks of the cron job were interrupted before they started; "+
			"with a lease of %v, a new tick started a median of %v and at most %v after the promotion",
			*seed, len(delays), sum.Terms, sum.Runs, sum.Unstarted, rig.Lease, delays[len(delays)/2], slices.Max(delays))
	})
	for i := range count {
		kind := failovers[i%len(failovers)]
		t.Run(fmt.Sprintf("%s-%d", kind.name, i/len(failovers)+1), func(t *testing.T) {
			t.Parallel()
			totals, delay := failOver(t, kind, rand.New(rand.NewPCG(*seed, uint64(i))))
			if delay > limit {
				t.Errorf("jobs went on %v after the promotion; want at most %v", delay, limit)
			}
			mu.Lock()
			defer mu.Unlock()
			sum.Terms += totals.Terms
			sum.Runs += totals.Runs
			sum.Unstarted += totals.Unstarted
			delays = append(delays, delay)
		})
	}
}

// failOver returns how long after the promotion a tick started that fell due
// after it, which is when the jobs have caught up.
func failOver(t *testing.T, kind failover, dice *rand.Rand) (rig.Totals, time.Duration) {
	upTo := func(limit time.Duration) time.Duration { return time.Duration(dice.Int64N(int64(limit))) }
	pair := pgserver.StartPair(t)
	r, customers := startWithCustomers(t, rig.PostgresAt(t, pair.DSN()))

	// Just before a tick is the worst moment, since the next write is a claim.
	beforeTick := 100 * time.Millisecond
	if *failoverCount > 0 {
		beforeTick = upTo(time.Second)
	}
	time.Sleep(time.Until(time.Now().Add(beforeTick + time.Second).Truncate(time.Second).Add(-beforeTick)))
	outage := upTo(rig.Lease * 3 / 2) // the term may or may not survive
	r.Note("the primary is lost: " + kind.name)
	kind.lose(t, pair, outage)
	pair.Promote(t)
	promoted := time.Now()
	r.Note("the standby is promoted")

	delay := r.AwaitStart(promoted).Sub(promoted).Round(time.Millisecond)
	customers.judge(promoted)
	totals := r.Judge()
	t.Logf("outage %v, %d terms, %d runs; a new tick started %v after the promotion", outage.Round(time.Millisecond), totals.Terms, totals.Runs, delay)
	return totals, delay
}
