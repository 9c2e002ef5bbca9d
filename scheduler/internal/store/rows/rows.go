// Package rows is the Store of a backend with tables: each entry, request and result is a row.
//
// A Commit writes the head, the changed entries and their results, and removes the puts and deletes that it
// has applied, in one transaction. The head has the number of entries and a checksum, which show
// if rows were lost or put back. A term's first Commit also moves to rows any entries that an
// earlier format has in the head.
//
// In a role with many stored jobs, most of those rest: see package resting. The head's count and checksum are then
// of the held entries, and the tallies among those have the same for the others. A leader checks them in the background.
//
// A result that no Commit takes, as when the term is lost, is added by itself. If a later term then
// settles the same run, the result has two rows, which readers take for one.
package rows

import (
	"cmp"
	"context"
	"math"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
	"github.com/leadcron/leadcron/scheduler/internal/store/mailbox"
)

type rowStore struct {
	*mailbox.Client
	backend *backend.Store
}

// New returns the Store of a backend that has Rows.
func New(b *backend.Store) store.Store {
	return &rowStore{Client: mailbox.NewClient(b, lettersOf(b, nil)), backend: b}
}

func (s *rowStore) CountWakes(ctx context.Context, spans []resting.Span) ([]backend.Backlog, error) {
	return s.backend.Rows.CountWakes(ctx, spans)
}

func (s *rowStore) Limits() jobstate.Limits { return limitsOf(s.backend) }

const (
	// maxHeldBytes bounds the held entries together.
	maxHeldBytes = 256 << 20
	// maxStoredBytes lets ten million stored jobs each have the largest payload.
	maxStoredBytes = min(64<<30, math.MaxInt/4)
)

func limitsOf(b *backend.Store) jobstate.Limits {
	limits := store.Limits(b, maxHeldBytes)
	limits.StoredJobs, limits.StoredBytes = b.MaxStored, maxStoredBytes
	limits.Window, limits.Held = cmp.Or(b.Window, backend.DefaultWindow), cmp.Or(b.Held, backend.DefaultHeld)
	return limits
}

func (s *rowStore) Committed(ctx context.Context, jobs []string) (*head.Contents, error) {
	return read(ctx, s.backend.Rows, head.Select(jobs))
}

// read takes head and rows in one request.
func read(ctx context.Context, tables backend.Rows, selection resting.Selection) (*head.Contents, error) {
	only := head.EntriesOf(head.JobsOf(selection))
	if only != nil {
		selection.Names = only
	}
	snapshot, found, err := tables.Load(ctx, selection)
	if err != nil {
		return nil, err
	}
	l, err := ledger.Decode(snapshot)
	if err != nil {
		return nil, err
	}
	contents, _, err := join(l, found.Held, only)
	if err != nil || contents.Body.Rows == nil {
		return contents, err
	}
	contents.State.Admit(head.DecodeRows(found.Rows), nil)
	contents.PageEnd = found.PageEnd
	return contents, nil
}

// join puts together a head and the rows that were read with it. If the head names
// rows and only is nil, it checks them, and returns their checksums.
func join(l ledger.Head, rows backend.Entries, only []string) (_ *head.Contents, sums *checksums, _ error) {
	body, err := head.Decode(l)
	switch {
	case err != nil:
	case body.Shards != nil:
		err = head.ErrOtherBase
	case body.Rows == nil:
		rows = backend.Entries{}
	case only == nil:
		sums = checksumsOf(rows)
	}
	if err != nil {
		return nil, nil, err
	}
	contents, err := head.Join(l, body, rows, only, nil)
	if err != nil || sums == nil {
		return contents, nil, err
	}
	sums.noteDamaged(contents.State.DamagedJobs())
	if damage := sums.compare(*body.Rows); damage != nil {
		contents.State.Damage = damage
	}
	return contents, sums, nil
}

// joinOrphans is join for rows whose head no Scheduler has written. They are those of a ledger whose head was deleted.
func joinOrphans(l ledger.Head, rows backend.Entries) (*head.Contents, *checksums, error) {
	contents, err := head.Join(l, &head.Body{}, rows, nil, head.Orphaned())
	if err != nil {
		return nil, nil, err
	}
	sums := checksumsOf(rows)
	sums.noteDamaged(contents.State.DamagedJobs())
	return contents, sums, nil
}
