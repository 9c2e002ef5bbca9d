// Package resting declares how the entries of stored jobs lie in a backend's tables while the leader does
// not hold them. Package jobstate decides where an entry lies, and a backend only keeps and finds it.
//
// An entry is either held or resting. Every leader and every reader of totals takes all held entries. A
// resting one is found by its name, by its shelf, by its owner, or by its wake.
package resting

import (
	"cmp"
	"math"
	"strings"
)

// Class says what holds of a resting job. It is never 0, and only package jobstate knows its bits.
type Class int64

// Shelf is the resting jobs of one task and one class.
type Shelf struct {
	Task  string
	Class Class
}

// Time counts milliseconds since 1970.
type Time int64

const (
	// NoWake is the wake of a job that needs no plan until a request changes it.
	NoWake Time = 0
	// Never is after every wake.
	Never Time = math.MaxInt64
)

// Filing is what a backend keeps beside a resting entry.
type Filing struct {
	Shelf
	// Wake is no later than when the job needs its next plan.
	Wake Time
	// Epoch names the count of the ledger that includes the entry. Only damage begins another.
	Epoch Time
	// Sum is the entry's checksum.
	Sum uint32
}

// Row is a resting entry.
type Row struct {
	Name string
	Filing
	// Owner is only written. A reader finds it in Spec.
	Owner string
	// Value is the entry without its Spec, which is far larger and seldom changes. A write with
	// a nil Spec is for a row that rests already, and leaves its Spec, Task and Owner as they are.
	Value, Spec []byte
}

// Wake is a job's place in a lane. A lane has jobs that can be read, or left unread, together.
type Wake struct {
	Lane string
	At   Time
	Name string
}

// Compare orders the wakes of one lane. One with no Name comes before all others of its time.
func (w Wake) Compare(other Wake) int {
	return cmp.Or(cmp.Compare(w.At, other.At), strings.Compare(w.Name, other.Name))
}

// Changes is what one write does to resting entries, other than to drop them.
type Changes struct {
	Rows []Row
	// No wake is in both Added and Removed. To add one that is there, or to remove one that is not, does nothing.
	Added, Removed []Wake
}

// Span is the first wakes of a lane that come after one, up to and including a time.
type Span struct {
	After Wake
	Until Time
	Limit int
}

// Page is the first resting entries, in order of name, of those that it picks.
type Page struct {
	// All picks every one. Otherwise Owner does unless it is empty, and otherwise Shelves and Due do together.
	All     bool
	Owner   string
	Shelves []Shelf
	// Due picks the jobs of all wakes in these spans, whose limits do not count.
	Due []Span

	// Search is in lower case, and must be a part of the name in any case.
	Search string
	// After is a name, or empty.
	After string
	Limit int
}

// PicksNothing reports whether there is no need to ask for the page.
func (p Page) PicksNothing() bool {
	return p.Limit == 0 || !p.All && p.Owner == "" && len(p.Shelves)+len(p.Due) == 0
}

// Selection says which entries to read. One that several of its parts pick may come more than once.
type Selection struct {
	// Held picks all held entries, and Names those of either kind that exist.
	Held  bool
	Names []string
	Page  Page
	Due   []Span
	// Census also adds up all resting entries, which takes a read of each.
	Census bool
	// ForLeader says that ticks wait for the read, so that it must not wait for others. It then needs no head.
	ForLeader bool
}

// Found is what a [Selection] has picked at one instant.
type Found struct {
	Held map[string][]byte
	Rows []Row
	// PageEnd is the last name of the page, unless that is shorter than its limit.
	PageEnd string
	// Reached has a wake for each span. Its lane has no wake that was left out, and lies between the span's After and this one.
	Reached []Wake
	// Strays has the wakes in those spans whose job has no entry, or one with another wake.
	Strays []Wake
	Census Census
}

// Census adds up a role's resting entries.
type Census struct {
	Rows int64
	Sum  uint32
	// WakesLacking says that there are fewer wakes than entries that should have one.
	WakesLacking bool
}
