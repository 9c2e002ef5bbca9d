package budget

import (
	"math"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
)

// Typical sizes in bytes, for jobs with names of about 15 characters whose runs succeed.
const (
	headEnvelope  = 500
	shardEnvelope = 150
	plainEntry    = 330
	// packedEntry is what one more entry adds to others that are compressed together.
	packedEntry = 40
	resultSize  = 200
)

// resultsOfJob is how many successes of one job the history's record keeps.
const resultsOfJob = 100

// longestWait is where the search for a pace that fits the budget ends.
const longestWait = 5 * time.Minute

// Load is what a role's leader-only jobs ask of its ledger.
type Load struct {
	// Jobs have entries, and BusyJobs of them have ticks.
	Jobs, BusyJobs int
	// Ticks fall due in each second, at Instants different times.
	Ticks, Instants float64
}

// Store is a backend that keeps a ledger in records.
type Store struct {
	// Budget is in bytes a second, or 0 for none. Overhead is stored with each write.
	Budget, Overhead int
}

// Estimate is what a load comes to. It is right within a factor of about two.
type Estimate struct {
	// Bytes are written in each second.
	Bytes float64
	// Delay is the longest that a tick waits for the budget.
	Delay time.Duration
	// Overloaded says that no wait would bring the load within the budget.
	Overloaded bool
}

// Estimate works out the writes of a leader that has been running for some time.
func (s Store) Estimate(load Load) Estimate {
	if load.Ticks == 0 {
		return Estimate{}
	}
	writes := load.writes()
	share := float64(Share(s.Budget, LedgerShare))
	if load.hasBase() {
		share = float64(Share(s.Budget, HeadShare))
	}

	var e Estimate
	head, base := s.ledgerRates(load, writes)
	for s.Budget > 0 && head > share && !e.Overloaded {
		writes *= 0.9 // more ticks share each write
		head, base = s.ledgerRates(load, writes)
		e.Delay = time.Duration(float64(time.Second) / writes)
		e.Overloaded = e.Delay > longestWait
	}
	if e.Overloaded {
		head = share
	}
	e.Bytes = head + base + s.historyRate(load)
	return e
}

// EstimateOnPostgres is [Store.Estimate] for the postgres backend, which has no budget.
func EstimateOnPostgres(load Load) Estimate {
	// An entry is written with its claim, and again with its result.
	return Estimate{Bytes: load.writes()*headEnvelope + load.Ticks*(2*plainEntry+resultSize)}
}

// writes is how many of the head a second. Results share the next claim's write, or have one of their own each second.
func (l Load) writes() float64 { return l.Instants + min(l.Instants, 1) }

func (l Load) hasBase() bool { return l.Jobs > backend.DefaultSmallLedger }

// ledgerRates returns the bytes a second for head and base, with that many writes of the head a second.
func (s Store) ledgerRates(load Load, writes float64) (head, base float64) {
	envelope, busy := float64(headEnvelope+s.Overhead), float64(load.BusyJobs)
	if !load.hasBase() {
		return writes * (envelope + float64(load.Jobs)*plainEntry), 0
	}
	// A shard is copied once the head has carried its entries as often as it has
	// entries. The time between two copies of it follows from that.
	ofShard := float64(load.Jobs) / backend.ShardCount
	copySize := float64(shardEnvelope+s.Overhead) + ofShard*packedEntry
	between := math.Sqrt(2 * backend.ShardCount * max(ofShard, backend.DefaultSmallLedger/3) / (writes * load.Ticks))
	if s.Budget > 0 {
		between = max(between, backend.ShardCount*copySize/float64(Share(s.Budget, BaseShare)))
	}
	changed := min(busy, 2*load.Ticks/writes)
	carried := min(busy, changed+load.Ticks*between/2)
	copies := min(busy, backend.ShardCount) / between
	if changed == busy { // every write has all busy jobs, so a copy would spare it nothing
		copies = 0
	}
	entries := carried * plainEntry
	if s.Budget > 0 {
		entries = min(entries, plainEntry+carried*packedEntry)
	}
	return writes * (envelope + entries), copies * copySize
}

func (s Store) historyRate(load Load) float64 {
	bounds := ForHistory(s.Budget)
	size := float64(min(load.BusyJobs*resultsOfJob*resultSize, bounds.Size) + s.Overhead)
	writes := min(load.Instants, 1/HistoryPeriod.Seconds())
	return min(size*writes, float64(bounds.Rate))
}
