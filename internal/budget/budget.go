// Package budget divides a backend's write budget among a role's records, paces the
// writes of each, and estimates what a config's jobs will write.
package budget

import (
	"math"
	"sync"
	"time"
)

// The shares of the write budget, in percent. A write is paid for after it is sent,
// so the rest is for savings, for one write of each record, and for the mailbox.
const (
	HeadShare    = 45
	BaseShare    = 20
	HistoryShare = 15
	// StoreShare is for the puts and deletes that one process posts in the mailbox.
	StoreShare = 15
	// LedgerShare is the head's while there is no base to write.
	LedgerShare = HeadShare + BaseShare
)

// savings is the longest idle time whose bytes can be spent later. Head and base
// together can save 3 s of the whole budget, which is 5% of a minute's.
const savings = 3 * time.Second * 100 / LedgerShare

// Share returns bytes a second. It rounds up, so that no budget becomes the 0 that means no limit.
func Share(total, percent int) int { return int(math.Ceil(float64(total) * float64(percent) / 100)) }

// HistoryPeriod is the least time from one write of the history's record to the next.
const HistoryPeriod = 5 * time.Second

// History bounds the history's record.
type History struct {
	// Rate is in bytes a second, and Size is for the results in the record.
	Rate, Size int
}

// ForHistory returns the bounds under a budget of total bytes a second, or under none if that is 0.
func ForHistory(total int) History {
	h := History{Rate: 64 << 10, Size: 512 << 10}
	if total > 0 {
		h.Rate = Share(total, HistoryShare)
		h.Size = min(h.Size, 6*total) // a tenth of a minute's bytes
	}
	return h
}

// Pacer spaces out writes. A write may go as soon as the earlier ones are paid for,
// however large it is. A Pacer outlasts a term, and is safe for concurrent use.
type Pacer struct {
	total int

	mu sync.Mutex
	// paidAt is when all writes so far are paid for, on the monotonic clock.
	paidAt time.Time
}

// NewPacer returns a Pacer for a budget of total bytes a second. 0 is no limit.
func NewPacer(total int) *Pacer { return &Pacer{total: total} }

// Pause is how long the next write must wait.
func (p *Pacer) Pause() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(0, time.Until(p.paidAt))
}

// ForfeitSavings is for a term's beginning, since another replica may have spent the time before it.
func (p *Pacer) ForfeitSavings() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); p.paidAt.Before(now) {
		p.paidAt = now
	}
}

// Spend pays for a write out of a share of the budget.
func (p *Pacer) Spend(bytes, percent int) {
	if p.total == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if earliest := time.Now().Add(-savings); p.paidAt.Before(earliest) {
		p.paidAt = earliest
	}
	p.paidAt = p.paidAt.Add(time.Duration(bytes) * time.Second / time.Duration(Share(p.total, percent)))
}
