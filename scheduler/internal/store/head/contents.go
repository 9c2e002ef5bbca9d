package head

import (
	"fmt"
	"slices"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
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
	// PageEnd is that of the page of resting entries that was asked for. Entries has none of those.
	PageEnd string
}

// Select picks some jobs, or all held entries if jobs is nil.
func Select(jobs []string) resting.Selection {
	return resting.Selection{Held: jobs == nil, Names: jobs}
}

// JobsOf is the reverse of [Select].
func JobsOf(selection resting.Selection) []string {
	if selection.Held {
		return nil
	}
	return append([]string{}, selection.Names...)
}

// EntriesOf names the entries that a reader of some jobs needs. It is nil, for all, if jobs is.
func EntriesOf(jobs []string) []string {
	if jobs == nil {
		return nil
	}
	return append(slices.Clone(jobs), jobstate.RoleEntry)
}

// Join lays the entries of a head's body over those of its base, which it changes, and
// decodes them. damage is what is wrong with the base, or nil.
//
// Unless only is nil, it keeps just the entries with those names. Damage is then an
// error, since the caller would take a job that is lost for one that does not exist.
func Join(l ledger.Head, body *Body, base backend.Entries, only []string, damage *jobstate.Damage) (*Contents, error) {
	Apply(base, body.Entries)
	if only != nil {
		base = pick(base, only)
	}
	state := DecodeState(base, body.Answers, damage)
	if only != nil && state.Damage != nil {
		return nil, fmt.Errorf("the ledger is damaged, and no leader has mended it yet: %s", state.Damage.Cause)
	}
	return &Contents{Ledger: l, Body: body, Entries: base, State: state}, nil
}

// Orphaned is the damage of a base that has no head. Nothing says how old its entries are.
func Orphaned() *jobstate.Damage { return AllOutdated("its head was deleted") }

// AllOutdated is damage after which no entry is known to be the latest.
func AllOutdated(cause string) *jobstate.Damage {
	return &jobstate.Damage{Cause: cause, MayBeOutdated: func(string) bool { return true }}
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
