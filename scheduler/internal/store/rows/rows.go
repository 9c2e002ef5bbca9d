// Package rows is the Store of a backend with tables: each entry, request and result is a row.
//
// A Commit writes the head, the changed entries and their results, and removes the puts and deletes that it
// has applied, in one transaction. The head has the number of entries and a checksum, which show
// if rows were lost or put back. A term's first Commit also moves to rows any entries that an
// earlier format has in the head.
//
// A result that no Commit takes, as when the term is lost, is added by itself. If a later term then
// settles the same run, the result has two rows, which readers take for one.
package rows

import (
	"context"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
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
	return &rowStore{Client: mailbox.NewClient(b, lettersOf(b)), backend: b}
}

func (s *rowStore) FirstNames(ctx context.Context, limit int) ([]string, error) {
	return s.backend.Rows.FirstNames(ctx, limit)
}

func (s *rowStore) Limits() jobstate.Limits { return store.Limits(s.backend, maxBytes) }

func (s *rowStore) Committed(ctx context.Context, jobs []string) (*head.Contents, error) {
	return read(ctx, s.backend.Rows, jobs)
}

// read takes head and rows in one request.
func read(ctx context.Context, tables backend.Rows, jobs []string) (*head.Contents, error) {
	only := head.EntriesOf(jobs)
	snapshot, rows, err := tables.Load(ctx, only)
	if err != nil {
		return nil, err
	}
	l, err := ledger.Decode(snapshot)
	if err != nil {
		return nil, err
	}
	contents, _, err := join(l, rows, only)
	return contents, err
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

// joinOrphans is join for a head that no Scheduler has written. Any rows are those of a ledger whose head was deleted.
func joinOrphans(l ledger.Head, rows backend.Entries) (*head.Contents, *checksums, error) {
	if len(rows) == 0 {
		return join(l, rows, nil)
	}
	contents, err := head.Join(l, &head.Body{}, rows, nil, head.Orphaned())
	if err != nil {
		return nil, nil, err
	}
	sums := checksumsOf(rows)
	sums.noteDamaged(contents.State.DamagedJobs())
	return contents, sums, nil
}
