package records

import (
	"bytes"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

const (
	// reservedBytes is kept free in a head that has all entries, for its other fields and for answers.
	reservedBytes = 20 << 10
	// The entries in shards may take shardedRecords full records before they are compressed.
	shardedRecords = 10
	// worthTrimming is the size of a head that is written only to get rid of copied entries.
	worthTrimming = 16 << 10
	// crowdedDelay holds back a write until a copy has made room for it, which is news.
	crowdedDelay = time.Second
)

// writer is the [store.Writer] of one term.
type writer struct {
	*leader
	session *ledger.Session
	// work wakes Run, and so does quiet once no request has been applied for a while.
	work  chan struct{}
	quiet *time.Timer

	mu sync.Mutex
	// last is the head as it was last read or written.
	last knownHead
	// entries has all that is committed. It is nil while the ledger is not read.
	entries backend.Entries
	// durableAt is the acknowledged write that entries belong to. It is zero while they are only
	// known from a write that a failover may undo, or from a head in an earlier format.
	durableAt head.Stamp

	// shards is nil in a small ledger. The head names them once each has its first copy.
	shards *shardBase
	// tookOverShards says that they were there before. The head then names them even if one is lost.
	tookOverShards bool
	// mustRetire says that the ledger has given up shards that are not empty yet.
	mustRetire bool
	// damage is what the last read has found, until a write has recorded it. No copy may wipe it out before.
	damage *jobstate.Damage
	// recentBytes is the size of the entries that the next head must hold, with shards.
	recentBytes int
}

// knownHead is what a writer keeps of a head.
type knownHead struct {
	body    []byte
	answers map[string]jobstate.Answer
	hasBase bool
	// entryBytes is the size of the body's entries before they are compressed.
	entryBytes int
}

func knownHeadOf(body *head.Body, encoded []byte) knownHead {
	return knownHead{body: encoded, answers: body.Answers, hasBase: body.HasBase(), entryBytes: head.SizeOf(body.Entries)}
}

func (h knownHead) hasAnswerBeyond(earlier knownHead) bool {
	for id := range h.answers {
		if _, known := earlier.answers[id]; !known {
			return true
		}
	}
	return false
}

// Close has nothing to do, since no result is left to a Commit.
func (w *writer) Close(func() []*jobstate.Result) {}

func (w *writer) Status() store.WriterStatus {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := store.WriterStatus{IsLarge: w.last.hasBase}
	s.Limits = shardedLimits(w.backend)
	if !w.usesShards() { // stored jobs count on the shards that the ledger will get
		s.Limits.Bytes = w.backend.MaxBytes - reservedBytes
	}
	// Copies wait for an acknowledged write, so that write must not wait for them.
	s.MustConfirm = w.isCrowded() && !w.isDurable() && w.damage == nil
	s.Delay = w.headPacer.Pause()
	if w.waitsForCopies() {
		s.Delay = crowdedDelay
	}
	trimsShards := w.usesShards() && len(w.last.body) > worthTrimming && w.recentBytes < w.last.entryBytes/4
	s.WantsWrite = w.usesShards() != w.last.hasBase || trimsShards
	return s
}

// The methods from here to Read need the mutex held.

func (w *writer) isDurable() bool { return w.durableAt != head.Stamp{} }

func (w *writer) usesShards() bool {
	return w.shards != nil && (w.tookOverShards || w.shards.complete())
}

func (w *writer) waitsForCopies() bool { return w.isCrowded() && w.isDurable() }

// isCrowded reports whether the head must not grow until copies have made room in it.
func (w *writer) isCrowded() bool {
	limit := w.backend.MaxBytes / 3
	switch {
	case w.shards == nil:
		return false
	case !w.usesShards():
		return len(w.last.body) > limit
	case w.backend.WriteBudget > 0:
		// A head that takes seconds of the budget would leave nothing for new claims.
		limit = min(limit, max(w.backend.WriteBudget, 4*worthTrimming))
	}
	// The entries are taken to compress as well as the last head's did.
	ratio := min(1, float64(len(w.last.body))/float64(w.last.entryBytes+1))
	return float64(w.recentBytes)*ratio > float64(limit)
}

func (w *writer) afterChange() {
	isBulky := !w.last.hasBase && w.last.entryBytes > head.SmallLedgerBytes
	if w.shards == nil && (head.CountJobs(w.entries) > w.backend.SmallLedgerJobs() || isBulky) {
		w.shards = newShardBase(nil, w.entries)
	}
	if w.shards != nil {
		w.recentBytes = w.shards.recentBytes(w.entries)
	}
}

// Read reads no shard if it has the entries of this head already. So the copies that the head
// does not name yet are not lost, and a damaged shard is no obstacle.
func (w *writer) Read(ctx context.Context, l ledger.Head, isDurable bool, _ []string) (*jobstate.State, error) {
	// Only Read and Write change these fields, so they can read them without the mutex.
	if w.entries != nil && bytes.Equal(l.Body, w.last.body) {
		return head.DecodeState(w.entries, w.last.answers, w.damage), nil
	}
	contents, found, err := w.readAll(ctx, l)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.last, w.entries, w.shards, w.durableAt = knownHead{}, nil, nil, head.Stamp{}
	if err != nil {
		return nil, err
	}
	w.last, w.entries = knownHeadOf(contents.Body, l.Body), contents.Entries
	// A ledger that has shrunk to half of what is small gives up its shards.
	keepsShards := head.CountJobs(w.entries) > w.backend.SmallLedgerJobs()/2 || head.SizeOf(w.entries) > head.SmallLedgerBytes/2
	w.damage = contents.State.Damage
	hadShards := l.HasBase || len(l.Body) == 0 && w.damage != nil
	w.tookOverShards, w.mustRetire = hadShards && keepsShards, hadShards && !keepsShards
	if w.tookOverShards {
		w.shards = found.shardBase(contents.Body)
	}
	// An earlier release could not read a new shard, so the head must turn it away first.
	if isDurable && l.Format == ledger.Format && w.damage == nil {
		w.durableAt = head.StampOf(l)
	}
	w.afterChange()
	w.wakeCopier()
	return contents.State, nil
}

// Fetch finds nothing, since all entries are held.
func (w *writer) Fetch(context.Context, resting.Selection) (*jobstate.Fetched, error) {
	return &jobstate.Fetched{}, nil
}

func (w *writer) readAll(ctx context.Context, l ledger.Head) (*head.Contents, *foundBase, error) {
	if len(l.Body) == 0 && !l.HasBase {
		return readOrphans(ctx, w.backend, l)
	}
	return readLedger(ctx, w.backend, l, nil)
}

func (w *writer) Write(batch *jobstate.Batch, u ledger.Update) ([]byte, ledger.Effort, error) {
	next, share := w.plan(batch)
	var err error
	u.HasBase = next.HasBase()
	u.Body, err = next.Encode(u.HasBase && w.backend.WriteBudget > 0)
	if err != nil {
		return nil, ledger.Effort{}, err
	}
	effort, err := w.session.Write(u)
	w.headPacer.Spend(effort.Bytes, share)
	if err == nil {
		w.commit(batch.Entries, knownHeadOf(next, u.Body))
	}
	return u.Body, effort, err
}

// plan returns the head's body after a batch, and the head's share of the write budget.
func (w *writer) plan(batch *jobstate.Batch) (next *head.Body, share int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	next = &head.Body{Notes: head.Notes{Answers: batch.Answers}}
	if w.usesShards() {
		next.Shards, next.Entries = w.shards.stamps(), w.shards.recent(w.entries)
		maps.Copy(next.Entries, batch.Entries)
	} else {
		next.Entries = maps.Clone(w.entries)
		head.Apply(next.Entries, batch.Entries)
	}
	if w.shards == nil {
		return next, budget.LedgerShare
	}
	return next, budget.HeadShare
}

// commit takes in an acknowledged write.
func (w *writer) commit(changes backend.Entries, written knownHead) {
	at := head.StampOf(w.session.LastSeen())
	w.mu.Lock()
	defer w.mu.Unlock()
	hasRequest := written.hasAnswerBeyond(w.last)
	w.last, w.durableAt, w.damage = written, at, nil
	if w.shards != nil {
		w.shards.commit(changes, w.entries, at)
		if hasRequest {
			w.shards.noteRequested(changes)
			w.quiet.Reset(quietTime)
		}
	}
	head.Apply(w.entries, changes)
	w.afterChange()
	w.wakeCopier()
}
