package layout

import (
	"context"
	"errors"
	"slices"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// Contents is a ledger as it was read. Beside a leader that is writing, the entries
// that come from shards may be newer than the rest.
type Contents struct {
	Ledger ledger.Ledger
	State  *jobstate.State
	// Writer is the note of the Ledger's term, or empty.
	Writer WriterNote

	head *head
	// entries has what State was decoded from.
	entries backend.Entries
	// rows describes the base as it was read, if that is rows.
	rows *rowBase
	// shardsDamaged says that entries come from a leader's memory.
	shardsDamaged bool
	// version is that of a head that was read again with the rows, or Missing.
	version backend.Version
}

// Read reads the head and then the base. If jobs is not nil, the State has no jobs
// but those. If the ledger is damaged, the error matches [ledger.ErrUnreadable].
func Read(ctx context.Context, store *backend.Store, jobs []string) (*Contents, error) {
	if store.Rows != nil {
		return ReadBase(ctx, store, ledger.Ledger{HasBase: true}, jobs) // one request has both
	}
	l, _, err := ledger.Load(ctx, store)
	if err != nil {
		return nil, err
	}
	return ReadBase(ctx, store, l, jobs)
}

// ReadBase is Read for a caller that has the head. Rows are read together with the
// head, so the Contents may have a later one.
func ReadBase(ctx context.Context, store *backend.Store, l ledger.Ledger, jobs []string) (*Contents, error) {
	var only []string
	if jobs != nil {
		only = append(slices.Clone(jobs), jobstate.RoleEntry)
	}
	c := &Contents{Ledger: l}
	var rows backend.Entries
	if l.HasBase && store.Rows != nil {
		snapshot, entries, err := store.Rows.Load(ctx, only)
		if err != nil {
			return nil, err
		}
		rows, c.version = entries, snapshot.Version
		c.Ledger, err = ledger.Decode(snapshot)
		if err != nil {
			return nil, err
		}
	}
	var err error
	c.head, err = decodeHead(c.Ledger)
	if err != nil {
		return nil, unreadable(err)
	}

	switch {
	case !c.head.hasBase():
		c.entries = backend.Entries{}
	case (c.head.Rows != nil) != (store.Rows != nil):
		return nil, unreadable(errors.New("its head was copied from another kind of backend, without its base"))
	case c.head.Rows == nil:
		c.entries, err = readShards(ctx, store, c.head.Shards, only)
	case only == nil:
		c.entries = rows
		c.rows, err = checkRows(rows, *c.head.Rows)
	default:
		c.entries = rows
	}
	if err != nil {
		return nil, err
	}
	return c, c.finish(only)
}

// finish lays the head's entries over those of the base, and decodes them.
func (c *Contents) finish(only []string) (err error) {
	apply(c.entries, c.head.entries)
	if only != nil {
		c.entries = pick(c.entries, only)
	}
	c.Writer = c.head.WriterIn(c.Ledger.Term)
	c.State, err = decodeState(c.entries, c.head.Answers)
	return unreadable(err)
}

func pick(entries backend.Entries, names []string) backend.Entries {
	picked := make(backend.Entries, len(names))
	for _, name := range names {
		if entry, found := entries[name]; found {
			picked[name] = entry
		}
	}
	return picked
}
