// Package backend is what the Elector and the scheduler need from a store:
// versioned records, and what else a platform knows about its processes.
// A backend decides nothing; the election's rules live in package leader.
package backend

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/leadcron/leadcron/internal/clock"
)

// ErrConflict says that a record was not at the version that a Swap named.
// That attempt wrote nothing, but a transport may have sent it twice, so the
// conflict can be with the caller's own write.
var ErrConflict = errors.New("the record was changed by another writer")

// Version names one state of a record. It is opaque, and never repeats, even
// after the record is deleted and made again. A missing record has Missing.
type Version string

// Missing is the version of a record that does not exist.
const Missing Version = ""

// Snapshot is a record's value at one version. Readers must not change it.
type Snapshot[T any] struct {
	Value   T
	Version Version
}

// Record is one stored value with compare-and-swap. It is safe for concurrent
// use. Every method returns soon after its context ends, and none retries:
// timeouts, backoff and logging belong to the caller. A method may wait before
// its request, if the server has asked for that.
type Record[T any] interface {
	// Load reads the latest value, never a cached one. A missing record is a
	// zero Snapshot and no error.
	Load(ctx context.Context) (Snapshot[T], error)

	// Swap stores value if the record is at version old; Missing creates it.
	// It returns ErrConflict if the record is at another version or is gone.
	// After any other error the write may have taken effect, or may yet. Load
	// may then show it before it is safe from a crash of the store; only a Swap
	// that returns nil makes it so.
	Swap(ctx context.Context, old Version, value T) (Version, error)

	// Watch calls seen with the current state, missing included, and then with
	// later ones, from one goroutine at a time and never after it has returned.
	// It may skip states or repeat one. It returns when ctx ends, with nil when
	// the server ends the stream in the ordinary way, or with the fault.
	Watch(ctx context.Context, seen func(Snapshot[T])) error
}

// Lock says who holds a role. Its JSON form is what the file and postgres
// backends store.
type Lock struct {
	// Holder is an identity, or empty when the lock is vacant.
	Holder string `json:"holder,omitempty"`
	// Incarnation is a random name for one run of an Elector, and so tells apart
	// processes with one identity. It is empty when the lock is vacant, and when
	// an elector of another implementation holds it.
	Incarnation string `json:"incarnation,omitempty"`
	// Term is the highest term that a leadcron writer knew. It outlives the
	// holder, so that terms still rise after the ledger is deleted.
	Term uint64 `json:"term"`
	// Sequence counts the incarnation's writes.
	Sequence uint64 `json:"sequence"`
	// Lease is how long others must see the lock unchanged before they take
	// it. A backend may round it up.
	Lease time.Duration `json:"leaseNanos"`
	// Acquired and Renewed are on the holder's clock.
	Acquired time.Time `json:"acquired,omitzero"`
	Renewed  time.Time `json:"renewed,omitzero"`

	// Foreign says that an elector of another implementation, such as
	// client-go's, holds the lock or was the last to hold it. Swap ignores it.
	Foreign bool `json:"-"`
	// Place says where the holder runs, in a form that only the backend's own
	// DeathDetector reads. Swap ignores it.
	Place string `json:"-"`
}

// IsHeldAt reports whether the lock has a holder whose lease has not run out, by a reader's clock.
func (l Lock) IsHeldAt(now time.Time) bool { return l.Holder != "" && now.Sub(l.Renewed) < l.Lease }

// Member is one process's part in an election.
type Member struct {
	Identity    string
	Incarnation string
	Log         *slog.Logger
}

// ErrNoProof says that a holder's death cannot be proven, now or later.
var ErrNoProof = errors.New("no proof of death is possible")

// DeathDetector proves that a holder's process has ended.
type DeathDetector interface {
	// Register makes this process's death provable until leave is called. It
	// comes before the member's first write of the lock, and is tried again
	// after an error.
	Register(ctx context.Context, self Member) (leave func(), err error)

	// AwaitDeath returns nil once the holder of lock is certainly dead, and
	// otherwise blocks. After an error other than ErrNoProof it is called again.
	AwaitDeath(ctx context.Context, lock Lock) error
}

// Readiness says whether this replica may lead.
type Readiness interface {
	// Watch is like Record.Watch. It reports nil while self may lead, and
	// otherwise the reason. Nobody campaigns before the first report.
	Watch(ctx context.Context, self Member, seen func(notReady error)) error
}

// ErrForeignLockHeld says that a live elector of another implementation holds the ForeignLock.
var ErrForeignLockHeld = errors.New("an elector of another implementation holds the key")

// ForeignLockState says who holds a ForeignLock.
type ForeignLockState struct {
	// Holder is the identity in the key, or empty.
	Holder string
	// Incarnation is empty unless a leadcron replica wrote the entry.
	Incarnation string
	// Blocked says that Holder belongs to another implementation, and is alive
	// by that implementation's rule or cannot be judged.
	Blocked bool
}

// ForeignLock is a second lock with no heartbeat, which electors of another
// implementation respect: Spring's entry in a ConfigMap. Only the holder of the Lock takes it.
type ForeignLock interface {
	// Watch is like Record.Watch. It also reports changes of Blocked.
	Watch(ctx context.Context, seen func(ForeignLockState)) error
	// Take makes self the holder, or returns ErrForeignLockHeld. It writes nothing if
	// self holds the key, and tries again after a conflict with an unrelated write.
	Take(ctx context.Context, self Member) error
	// Release removes the entry if it is self's.
	Release(ctx context.Context, self Member) error
}

// Store is all that a backend offers for one role. Making one does no network I/O.
type Store struct {
	// Kind is the backend's name in the config file.
	Kind string
	Role string
	// Location says where the records are, in words fit for a log: it holds no
	// secret. Two Stores with one Role and one Location have the same records.
	Location string
	// WriteBudget is how many bytes a second all records but the lock may be
	// written with, together and on average. 0 is no limit.
	WriteBudget int
	// WriteOverhead is what the store keeps with each write, beside the value.
	WriteOverhead int
	// Clock is the wall clock of the process that uses the Store.
	Clock clock.Clock
	// MaxJobs bounds the leader-only jobs, and MaxBytes each record.
	MaxJobs, MaxBytes int
	// MaxStored bounds the stored jobs of a Store with Rows. In any other, MaxJobs does.
	MaxStored int
	// SmallLedger is the most jobs of a ledger that has no shards, and whose rows
	// a leader keeps a copy of. 0 means [DefaultSmallLedger].
	SmallLedger int
	// With Rows, a leader holds up to Held stored jobs. Of more it keeps about Window. Both are 0 for the default.
	Window, Held int

	Lock Record[Lock]
	// Ledger is the ledger's head.
	Ledger  Record[[]byte]
	History Record[[]byte]

	// A Store has either [ShardCount] Shards and a Mailbox, or Rows.
	Shards  []Record[[]byte]
	Mailbox Record[[]byte]
	Rows    Rows

	// ForRole returns the Store of a further role, which shares this one's connections.
	ForRole func(role string) (*Store, error)

	// Each of the fields below may be nil.

	// ForReading is ForRole for a role that is only read, where ForRole changes how this Store works.
	ForReading    func(role string) (*Store, error)
	Rights        *Rights
	DeathDetector DeathDetector
	Readiness     Readiness
	ForeignLock   ForeignLock
	// Service says which service uses the role. Only file has it, since no other backend
	// that processes can share has a default role.
	Service Record[[]byte]
	// SetDSN takes a rotated connection string for the same database. Only postgres has it.
	SetDSN func(dsn string) error
	// Close frees connections and files.
	Close func()
	// Announce records an Event, or returns ErrNoEvents or the fault.
	Announce func(context.Context, Event) error
	// Lifeline returns the open file whose closing proves this process dead, or
	// nil. A child that inherits it puts off that proof until it has ended too.
	Lifeline func() *os.File
	// AsGuest returns a copy of a Store for a caller, such as an operator's
	// request, whose missed deadlines must not disturb the election.
	AsGuest func(*Store) *Store
}

// SmallLedgerJobs is SmallLedger, with its default.
func (s *Store) SmallLedgerJobs() int { return cmp.Or(s.SmallLedger, DefaultSmallLedger) }

// ToRead returns the Store of another role, for a caller that does not campaign there. It may be called at any time.
func (s *Store) ToRead(role string) (*Store, error) {
	if s.ForReading != nil {
		return s.ForReading(role)
	}
	return s.ForRole(role)
}
