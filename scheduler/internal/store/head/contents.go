package head

import (
	"slices"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// Contents is a ledger as it was read. Beside a leader that is writing, the entries
// that come from shards may be newer than the rest.
type Contents struct {
	Ledger ledger.Head
	Body   *Body
	// Entries has what State was decoded from.
	Entries backend.Entries
	State   *jobstate.State
}

// EntriesOf names the entries that a reader of some jobs needs. It is nil, for all, if jobs is.
func EntriesOf(jobs []string) []string {
	if jobs == nil {
		return nil
	}
	return append(slices.Clone(jobs), jobstate.RoleEntry)
}

// Join lays the entries of a head's body over those of its base, which it changes, and
// decodes them. Unless only is nil, it keeps just the entries with those names.
func Join(l ledger.Head, body *Body, base backend.Entries, only []string) (*Contents, error) {
	Apply(base, body.Entries)
	if only != nil {
		base = pick(base, only)
	}
	state, err := DecodeState(base, body.Answers)
	if err != nil {
		return nil, err
	}
	return &Contents{Ledger: l, Body: body, Entries: base, State: state}, nil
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
