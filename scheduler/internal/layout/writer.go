package layout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

const (
	// envelopeBytes is for the head's fields around the entries.
	envelopeBytes = 4 << 10
	// requestBytes is kept free in format 1, for answers and for operators' own writes.
	requestBytes = 16 << 10
	// The entries in shards may take shardedRecords full records before they are
	// compressed, and those in rows maxRowBytes.
	shardedRecords = 10
	maxRowBytes    = 256 << 20
	// worthTrimming is the size of a head that is written only to get rid of copied entries.
	worthTrimming = 16 << 10
	// smallLedgerBytes is the most that a ledger holds in its head alone, however few its jobs.
	smallLedgerBytes = 256 << 10
	// storedPercent is the part of a ledger that stored jobs may take.
	storedPercent = 70
)

// Config sets up a [Writer].
type Config struct {
	Store   *backend.Store
	Session *ledger.Session
	// HeadPacer is paid for each write, and BasePacer holds back the copies.
	HeadPacer, BasePacer *budget.Pacer
	// FormatOne rules out a base.
	FormatOne bool
	// OnNews is called when [Writer.Status] may have changed by itself. It must not block.
	OnNews func()
	Log    *slog.Logger
}

// Writer stores one term's changes. Read and Write block, and must be called one at
// a time. Run works beside them, and Status returns at once.
type Writer struct {
	Config
	// work wakes Run.
	work chan struct{}

	mu sync.Mutex
	// body is the head's as it was last read or written, and head is that decoded.
	// head is nil while the ledger is not read.
	body []byte
	head *head
	// entries has all that is committed. It is nil while rows holds it.
	entries backend.Entries
	// durableAt is the acknowledged write that entries belong to. It is zero
	// while they are only known from a write that a failover may undo.
	durableAt stamp

	// At most one of shards and rows is set. shards is set before the format
	// changes, while the first copies are made.
	shards *shardBase
	rows   *rowBase
	// recentBytes is the size of the entries that the next head must hold, with shards.
	recentBytes int
	// rowsChecked says that the backend's tables were looked for.
	rowsChecked bool
	// refusal is the right that the base lacked at refusedAt, or nil. Other faults pass, and change no plan.
	refusal   error
	refusedAt time.Time
}

// NewWriter returns a Writer that has read nothing yet.
func NewWriter(c Config) *Writer { return &Writer{Config: c, work: make(chan struct{}, 1)} }

// Status is what the loop must know to plan a write.
type Status struct {
	// Stale says that someone else has changed the ledger since the last Read or Write.
	Stale  bool
	Format int
	Limits jobstate.Limits
	// Crowded says that the head must not grow until copies have made room in it.
	Crowded bool
	// WantsWrite says that a write would be of use even with no change.
	WantsWrite bool
	// KeepsHistory says that a write stores [Change.History], and can take [Change.Consumed].
	KeepsHistory bool
	// Writer is the note that the head has for this term.
	Writer WriterNote
	// MissingRight is why there is no base, or nil.
	MissingRight error
}

// Status describes the ledger as it was last read or written.
func (w *Writer) Status() Status {
	l := w.Session.Read()
	w.mu.Lock()
	defer w.mu.Unlock()
	s := Status{Stale: !bytes.Equal(l.Body, w.body), Limits: w.limits(), MissingRight: w.refusal}
	s.Limits.Record = w.Store.MaxBytes
	s.Limits.StoredJobs, s.Limits.StoredBytes = w.storedLimits()
	if w.head == nil {
		return s
	}
	s.Format, s.Writer = w.head.format(), w.head.WriterIn(l.Term)
	s.KeepsHistory = w.mayUseRows()
	// Copies wait for an acknowledged write, so that write must not wait for them.
	isDurable := w.durableAt != stamp{}
	s.Crowded = w.crowded() && isDurable
	copiesWait := !isDurable && (w.crowded() || w.shards != nil && w.shards.anyDamaged())
	changesFormat := w.wouldUseBase(0) != (s.Format == ledger.FormatWithBase)
	trimsShards := w.usesShards() && len(w.body) > worthTrimming && w.recentBytes < w.head.entryBytes/4
	s.WantsWrite = changesFormat || copiesWait || trimsShards || w.rows != nil && len(w.rows.inHead) > 0
	return s
}

// The methods from here to Read need the mutex held.

func (w *Writer) limits() jobstate.Limits {
	perWrite := backend.MaxJobsInHead(w.Store.MaxBytes)
	headOnly := w.Store.MaxBytes - envelopeBytes - requestBytes
	switch {
	case w.usesShards():
		return jobstate.Limits{Jobs: perWrite, Bytes: shardedRecords * w.Store.MaxBytes}
	case w.rows != nil, w.mayUseRows() && !w.FormatOne:
		return jobstate.Limits{Jobs: perWrite, Bytes: maxRowBytes}
	case w.FormatOne || w.refusal != nil:
		return jobstate.Limits{Jobs: math.MaxInt32, Bytes: headOnly}
	}
	// There will be shards if the ledger grows. Until then it must grow in steps.
	return jobstate.Limits{Jobs: perWrite, Bytes: headOnly}
}

// storedLimits counts on a base that the ledger has yet to get.
func (w *Writer) storedLimits() (jobs, bytes int) {
	jobs, bytes = w.Store.MaxJobs, shardedRecords*w.Store.MaxBytes
	switch hasBase := w.rows != nil || w.usesShards(); {
	case !hasBase && (w.FormatOne || w.refusal != nil):
		jobs, bytes = backend.MaxJobsInHead(w.Store.MaxBytes), w.limits().Bytes
	case w.Store.Rows != nil:
		bytes = maxRowBytes
	}
	return jobs, bytes / 100 * storedPercent
}

func (w *Writer) usesShards() bool { return w.shards != nil && w.shards.complete() }

func (w *Writer) mayUseRows() bool { return w.rowsChecked && w.refusal == nil }

func (w *Writer) smallLedger() int { return cmp.Or(w.Store.SmallLedger, backend.DefaultSmallLedger) }

// outgrowsHead reports whether a ledger with that many more jobs should get a base.
func (w *Writer) outgrowsHead(more int) bool {
	isBulky := w.head != nil && w.head.format() == ledger.FormatHeadOnly && w.head.entryBytes > smallLedgerBytes
	return !w.FormatOne && (countJobs(w.entries)+more > w.smallLedger() || isBulky)
}

// wouldUseBase reports whether a write that adds that many jobs would be in format 2.
func (w *Writer) wouldUseBase(more int) bool {
	return w.rows != nil || w.usesShards() || w.mayUseRows() && w.outgrowsHead(more)
}

func (w *Writer) crowded() bool {
	limit := w.Store.MaxBytes / 3
	switch {
	case w.shards == nil:
		return false
	case !w.shards.complete():
		return w.refusal == nil && len(w.body) > limit
	case w.Store.WriteBudget > 0:
		// A head that takes seconds of the budget would leave nothing for new claims.
		limit = min(limit, max(w.Store.WriteBudget, 4*worthTrimming))
	}
	// The entries are taken to compress as well as the last head's did.
	ratio := min(1, float64(len(w.body))/float64(w.head.entryBytes+1))
	return float64(w.recentBytes)*ratio > float64(limit)
}

func countJobs(entries backend.Entries) int {
	if _, hasRole := entries[jobstate.RoleEntry]; hasRole {
		return len(entries) - 1
	}
	return len(entries)
}

// Read reads the whole ledger. It rides out faults, until the leader has to step down.
func (w *Writer) Read(ctx context.Context) (*jobstate.State, ledger.Effort, error) {
	var (
		l        ledger.Ledger
		durable  bool
		contents *Contents
	)
	effort, err := w.Session.Fetch(ctx, func(ctx context.Context) (err error) {
		if err := w.checkRowsOnce(ctx); err != nil {
			return err
		}
		l, durable = w.Session.ReadDurable()
		contents, err = ReadBase(ctx, w.Store, l, nil)
		if errors.Is(err, ledger.ErrUnreadable) {
			contents, err = w.readWithoutShards(l, err)
		}
		switch {
		case errors.Is(err, ledger.ErrUnreadable):
			return retry.Final(err)
		case err == nil && !bytes.Equal(contents.Ledger.Body, l.Body):
			w.Session.Notice(ctx, contents.version)
			return ledger.ErrHeadMoved
		}
		return err
	})

	w.mu.Lock()
	shardsBefore, entriesBefore := w.shards, w.entries
	w.body, w.head, w.entries, w.shards, w.rows, w.durableAt = l.Body, nil, nil, nil, nil, stamp{}
	if err != nil {
		w.mu.Unlock()
		return nil, effort, err
	}
	w.adopt(contents)
	if shardsBefore != nil && w.usesShards() { // a head in format 1 would not show a dropped entry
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
func (w *Writer) readWithoutShards(l ledger.Ledger, damage error) (*Contents, error) {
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

// adopt needs the mutex held. This is the only time at which a ledger gives up its
// base, since only now are all entries at hand.
func (w *Writer) adopt(c *Contents) {
	w.head, w.entries = c.head, c.entries
	w.head.entryBytes = sizeOf(c.head.entries)
	keepsBase := !w.FormatOne && (countJobs(c.entries) > w.smallLedger()/2 || sizeOf(c.entries) > smallLedgerBytes/2)
	switch {
	case c.rows != nil && keepsBase:
		w.rows, w.entries = c.rows, nil
		w.rows.inHead = c.head.entries
	case c.head.Shards != nil && keepsBase:
		w.shards = newShardBase(c.head.Shards, c.head.entries)
		for i := range w.shards {
			w.shards[i].damaged = c.shardsDamaged
		}
	}
	w.head.entries = nil
	w.afterChange()
}

// afterChange needs the mutex held.
func (w *Writer) afterChange() {
	if w.shards == nil && w.Store.Rows == nil && w.outgrowsHead(0) {
		w.shards = newShardBase(nil, w.entries)
	}
	if w.shards != nil {
		w.recentBytes = w.shards.recentBytes(w.entries)
	}
}

// Change is what one write commits.
type Change struct {
	// Entries has a nil value for an entry that is dropped.
	Entries backend.Entries
	Notes   Notes
	// History is stored if [Status.KeepsHistory] says so.
	History []backend.HistoryRow
	// Consumed names the letters that the write removes from the mailbox.
	Consumed []string
}

// Write commits a change. Its errors are those of [ledger.Session.Write], but after
// a refusal of the rows in format 1 it returns [ledger.ErrStale], and does without them.
func (w *Writer) Write(change Change) (ledger.Effort, error) {
	w.mu.Lock()
	next, rows := w.plan(change)
	old, hadBase, share := w.body, w.head.format() == ledger.FormatWithBase, w.headShare()
	w.mu.Unlock()

	body, err := next.encode(w.Store.WriteBudget > 0)
	if err != nil {
		return ledger.Effort{}, err
	}
	effort, err := w.Session.Write(ledger.Update{Old: old, Format: next.format(), Body: body, Rows: rows})
	w.HeadPacer.Spend(effort.Bytes, share)
	if rows != nil && !hadBase && errors.Is(err, backend.ErrForbidden) {
		w.setRefusal(err)
		w.wakeCopier()
		return effort, ledger.ErrStale
	}
	if err == nil {
		w.commit(change.Entries, next, body, rows)
		w.wakeCopier()
	}
	return effort, err
}

// headShare needs the mutex held.
func (w *Writer) headShare() int {
	if w.shards != nil && w.refusal == nil {
		return budget.HeadShare
	}
	return budget.LedgerShare
}

// plan returns the head after a change, and the changes to rows or nil. It needs the mutex held.
func (w *Writer) plan(change Change) (*head, *backend.RowChanges) {
	next := &head{Notes: change.Notes, rest: w.head.rest}
	rows := &backend.RowChanges{Consumed: change.Consumed}
	if w.mayUseRows() {
		rows.History = change.History
	}
	switch {
	case w.rows != nil:
		entries, sum := w.rows.plan(change.Entries)
		rows.Entries, next.Rows = entries, &sum
	case w.usesShards():
		next.Shards, next.entries = w.shards.stamps(), w.shards.recent(w.entries)
		maps.Copy(next.entries, change.Entries)
	default:
		all := maps.Clone(w.entries)
		apply(all, change.Entries)
		if w.wouldUseBase(countJobs(all) - countJobs(w.entries)) {
			rows.Reset, rows.Entries, next.Rows = true, all, new(new(rowBase).sumAfter(all))
		} else {
			rows.Reset, next.entries = w.head.Rows != nil, all
		}
	}
	next.entryBytes = sizeOf(next.entries)
	if !rows.Reset && len(rows.Entries)+len(rows.History)+len(rows.Consumed) == 0 {
		return next, nil
	}
	return next, rows
}

// commit takes in an acknowledged write.
func (w *Writer) commit(changes backend.Entries, next *head, body []byte, rows *backend.RowChanges) {
	at := stampOf(w.Session.Read())
	w.mu.Lock()
	defer w.mu.Unlock()
	next.entries = nil
	w.body, w.head, w.durableAt = body, next, at
	if next.Rows != nil {
		if w.rows == nil {
			w.rows, w.entries = &rowBase{checksums: map[string]uint32{}}, nil
		}
		if rows != nil {
			w.rows.commit(rows.Entries)
		}
		return
	}
	if w.shards != nil {
		w.shards.commit(changes, w.entries, at)
	}
	apply(w.entries, changes)
	w.afterChange()
}
