package layout

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

const (
	// envelopeBytes is for the head's fields around the entries.
	envelopeBytes = 4 << 10
	// requestBytes is kept free for answers in a head that has all entries.
	requestBytes = 16 << 10
	// The entries in shards may take shardedRecords full records before they are compressed.
	shardedRecords = 10
	// worthTrimming is the size of a head that is written only to get rid of copied entries.
	worthTrimming = 16 << 10
)

// shardWriter keeps a small ledger in its head, and a large one in head and shards.
type shardWriter struct {
	Config
	// work wakes Run.
	work chan struct{}

	mu sync.Mutex
	// body is the head's as it was last read or written, and head is that decoded.
	// head is nil while the ledger is not read.
	body []byte
	head *head
	// entries has all that is committed.
	entries backend.Entries
	// durableAt is the acknowledged write that entries belong to. It is zero while they are only
	// known from a write that a failover may undo, or from a head in an earlier format.
	durableAt stamp

	// shards is nil in a small ledger. The head names them once each has its first copy.
	shards *shardBase
	// recentBytes is the size of the entries that the next head must hold, with shards.
	recentBytes int
}

func (w *shardWriter) Status() Status {
	l := w.Session.Read()
	w.mu.Lock()
	defer w.mu.Unlock()
	s := Status{Stale: !bytes.Equal(l.Body, w.body), Limits: limitsOf(w.Store, shardedRecords*w.Store.MaxBytes), IsLarge: l.HasBase}
	if !w.usesShards() { // stored jobs count on the shards that the ledger will get
		s.Limits.Bytes = w.Store.MaxBytes - envelopeBytes - requestBytes
	}
	if w.head == nil {
		return s
	}
	s.Writer = w.head.WriterIn(l.Term)
	// Copies wait for an acknowledged write, so that write must not wait for them.
	isDurable := w.durableAt != stamp{}
	s.Crowded = w.crowded() && isDurable
	copiesWait := !isDurable && (w.crowded() || w.shards != nil && w.shards.anyDamaged())
	trimsShards := w.usesShards() && len(w.body) > worthTrimming && w.recentBytes < w.head.entryBytes/4
	s.WantsWrite = w.usesShards() != w.head.hasBase() || copiesWait || trimsShards
	return s
}

// usesShards needs the mutex held.
func (w *shardWriter) usesShards() bool { return w.shards != nil && w.shards.complete() }

// crowded needs the mutex held.
func (w *shardWriter) crowded() bool {
	limit := w.Store.MaxBytes / 3
	switch {
	case w.shards == nil:
		return false
	case !w.shards.complete():
		return len(w.body) > limit
	case w.Store.WriteBudget > 0:
		// A head that takes seconds of the budget would leave nothing for new claims.
		limit = min(limit, max(w.Store.WriteBudget, 4*worthTrimming))
	}
	// The entries are taken to compress as well as the last head's did.
	ratio := min(1, float64(len(w.body))/float64(w.head.entryBytes+1))
	return float64(w.recentBytes)*ratio > float64(limit)
}

func (w *shardWriter) Read(ctx context.Context) (*jobstate.State, ledger.Effort, error) {
	var (
		l        ledger.Ledger
		durable  bool
		contents *Contents
	)
	effort, err := w.Session.Fetch(ctx, func(ctx context.Context) (err error) {
		l, durable = w.Session.ReadDurable()
		contents, err = ReadBase(ctx, w.Store, l, nil)
		if errors.Is(err, ledger.ErrUnreadable) {
			contents, err = w.readWithoutShards(l, err)
		}
		if errors.Is(err, ledger.ErrUnreadable) {
			return retry.Final(err)
		}
		return err
	})
	// An earlier release could not read a new shard, so the head must turn it away first.
	durable = durable && l.Format == ledger.Format

	w.mu.Lock()
	shardsBefore, entriesBefore := w.shards, w.entries
	w.body, w.head, w.entries, w.shards, w.durableAt = l.Body, nil, nil, nil, stamp{}
	if err != nil {
		w.mu.Unlock()
		return nil, effort, err
	}
	w.adopt(contents)
	if shardsBefore != nil && w.usesShards() { // a head with no base would not show a dropped entry
		w.shards.keepCopies(shardsBefore, entriesBefore, w.entries)
		w.afterChange()
	}
	if durable {
		w.durableAt = stampOf(l)
	}
	mustConfirm := !durable && w.crowded()
	w.mu.Unlock()

	if mustConfirm { // no copy can make room before a write is acknowledged
		_, err = w.Write(Change{Notes: contents.head.Notes})
	}
	w.wakeCopier()
	return contents.State, effort, err
}

// readWithoutShards is for a leader that finds its ledger damaged when it reads it again.
// If only shards are, it still has what they held. Otherwise it returns the damage.
func (w *shardWriter) readWithoutShards(l ledger.Ledger, damage error) (*Contents, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	h, err := decodeHead(l)
	if err != nil || h.Shards == nil || !w.usesShards() || w.durableAt == (stamp{}) {
		return nil, damage
	}
	c := &Contents{Ledger: l, head: h, entries: maps.Clone(w.entries), shardsDamaged: true}
	if err := c.finish(nil); err != nil {
		return nil, damage
	}
	w.Log.Warn("a part of the ledger's base is damaged, and is written again", "err", damage)
	return c, nil
}

// adopt needs the mutex held. A ledger that has shrunk to half of what is small gives up its shards here.
func (w *shardWriter) adopt(c *Contents) {
	w.head, w.entries = c.head, c.entries
	w.head.entryBytes = sizeOf(c.head.entries)
	keepsShards := countJobs(c.entries) > w.Store.SmallLedgerJobs()/2 || sizeOf(c.entries) > smallLedgerBytes/2
	if c.head.hasBase() && keepsShards {
		w.shards = newShardBase(c.head.Shards, c.head.entries)
		for i := range w.shards {
			w.shards[i].damaged = c.shardsDamaged
		}
	}
	w.head.entries = nil
	w.afterChange()
}

// afterChange needs the mutex held.
func (w *shardWriter) afterChange() {
	isBulky := !w.head.hasBase() && w.head.entryBytes > smallLedgerBytes
	if w.shards == nil && (countJobs(w.entries) > w.Store.SmallLedgerJobs() || isBulky) {
		w.shards = newShardBase(nil, w.entries)
	}
	if w.shards != nil {
		w.recentBytes = w.shards.recentBytes(w.entries)
	}
}

func (w *shardWriter) Write(change Change) (ledger.Effort, error) {
	w.mu.Lock()
	old, next, share := w.body, w.plan(change), budget.LedgerShare
	if w.shards != nil {
		share = budget.HeadShare
	}
	w.mu.Unlock()

	body, err := next.encode(w.Store.WriteBudget > 0 && next.hasBase())
	if err != nil {
		return ledger.Effort{}, err
	}
	effort, err := w.Session.Write(ledger.Update{Old: old, Body: body, HasBase: next.hasBase(), Recheck: change.Recheck})
	w.HeadPacer.Spend(effort.Bytes, share)
	if err == nil {
		w.commit(change.Entries, next, body)
		w.wakeCopier()
	}
	return effort, err
}

// plan returns the head after a change. It needs the mutex held.
func (w *shardWriter) plan(change Change) *head {
	next := &head{Notes: change.Notes}
	if w.usesShards() {
		next.Shards, next.entries = w.shards.stamps(), w.shards.recent(w.entries)
		maps.Copy(next.entries, change.Entries)
	} else {
		next.entries = maps.Clone(w.entries)
		apply(next.entries, change.Entries)
	}
	next.entryBytes = sizeOf(next.entries)
	return next
}

// commit takes in an acknowledged write.
func (w *shardWriter) commit(changes backend.Entries, next *head, body []byte) {
	at := stampOf(w.Session.Read())
	w.mu.Lock()
	defer w.mu.Unlock()
	next.entries = nil
	w.body, w.head, w.durableAt = body, next, at
	if w.shards != nil {
		w.shards.commit(changes, w.entries, at)
	}
	apply(w.entries, changes)
	w.afterChange()
}
