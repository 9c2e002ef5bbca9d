// Package fleet runs Electors of one role in the test's process, and fails the
// test if two ever lead at once or a term does not rise.
package fleet

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/leader"
)

const patience = time.Minute

// Patient returns a config whose lease outlasts any test, so that a change of
// leader is never due to time.
func Patient(identity string) leader.Config {
	c := Hasty(identity)
	c.LeaseDuration, c.RenewDeadline = time.Hour, 30*time.Minute
	return c
}

// Hasty returns a config for tests that wait for a lease to expire.
func Hasty(identity string) leader.Config {
	return leader.Config{
		Identity:      identity,
		LeaseDuration: 5 * time.Second,
		RenewDeadline: 3 * time.Second,
		RetryPeriod:   300 * time.Millisecond,
		UpdatePeriod:  time.Hour, // a re-read would hide a broken watch
		YieldBackoff:  time.Second,
		ShutdownGrace: 100 * time.Millisecond,
	}
}

// Fleet is the replicas of one role. Its methods, and theirs, fail the test.
type Fleet struct {
	t     testing.TB
	mu    sync.Mutex
	terms []*Term
}

// New returns a Fleet with no replicas.
func New(t testing.TB) *Fleet { return &Fleet{t: t} }

// Term is one grant. It is held by work that ends only when it is cancelled.
type Term struct {
	*leader.Context
	Replica *Replica
	work    context.Context
}

// AtWork reports whether the term's work has yet to be cancelled.
func (t *Term) AtWork() bool { return !ended(t.work) }

// ended looks as blocked work does. Err and IsLeader would themselves end a term
// that is past its deadline, and so hide an Elector that failed to.
func ended(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return true
	default:
		return false
	}
}

// Replica is a running Elector.
type Replica struct {
	Identity string
	Bus      *bus.Bus
	Log      *slog.Logger
	// Stop shuts the Elector down, and waits for it.
	Stop func()

	fleet *Fleet
	// The fleet's mutex guards these.
	log     strings.Builder
	revoked []leader.OnRevoked
	leaders []string
}

// Start runs an Elector until the test ends, and then closes b.
func (f *Fleet) Start(b *leader.Backend, c leader.Config) *Replica {
	f.t.Helper()
	r := &Replica{Identity: c.Identity, fleet: f}
	r.Log = slog.New(slog.NewTextHandler(logWriter{r}, nil))
	r.Bus, c.Log = bus.New(r.Log), r.Log
	r.Bus.Subscribe(
		bus.On(r.granted),
		bus.On(func(e leader.OnRevoked) { f.locked(func() { r.revoked = append(r.revoked, e) }) }),
		bus.On(func(e leader.OnNewLeader) { f.locked(func() { r.leaders = append(r.leaders, e.Identity) }) }),
	)
	elector, err := leader.NewElector(b, r.Bus, c)
	if err != nil {
		f.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := elector.Run(ctx); ctx.Err() == nil {
			f.t.Errorf("%s gave up: %v", r.Identity, err)
		}
	})
	r.Stop = func() { cancel(); wg.Wait() }
	f.t.Cleanup(func() {
		r.Stop()
		b.Close()
		if f.t.Failed() {
			f.t.Logf("the log of %s:\n%s", r.Identity, strings.Join(r.Lines(), ""))
		}
	})
	return r
}

func (r *Replica) granted(e leader.OnGranted) {
	work, release, ok := e.Context.Hold()
	if !ok {
		return // the term is over already
	}
	context.AfterFunc(work, release)
	f := r.fleet
	f.locked(func() {
		for _, old := range f.terms {
			if old.Replica != r && old.AtWork() {
				f.t.Errorf("%s was granted term %d while %s was at work in term %d", r.Identity, e.Context.Term(), old.Replica.Identity, old.Term())
			}
			if old.Term() >= e.Context.Term() {
				f.t.Errorf("term %d came after term %d", e.Context.Term(), old.Term())
			}
		}
		f.terms = append(f.terms, &Term{e.Context, r, work})
	})
}

func (f *Fleet) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

// Terms returns every grant so far, oldest first.
func (f *Fleet) Terms() (terms []*Term) {
	f.locked(func() { terms = slices.Clone(f.terms) })
	return terms
}

// Leading returns the term in progress, or nil.
func (f *Fleet) Leading() *Term {
	if terms := f.Terms(); len(terms) > 0 && !ended(terms[len(terms)-1].Context.Context()) {
		return terms[len(terms)-1]
	}
	return nil
}

// AwaitLeader waits until any replica leads.
func (f *Fleet) AwaitLeader() (term *Term) {
	f.t.Helper()
	f.Await("a leader", func() bool { term = f.Leading(); return term != nil })
	return term
}

// Await polls until done, for up to a minute.
func (f *Fleet) Await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// WantTerms checks who was granted so far, in order.
func (f *Fleet) WantTerms(identities ...string) {
	f.t.Helper()
	var got []string
	for _, term := range f.Terms() {
		got = append(got, term.Replica.Identity)
	}
	if !slices.Equal(got, identities) {
		f.t.Fatalf("the terms went to %q; want %q", got, identities)
	}
}

// AwaitGrant waits until this replica leads.
func (r *Replica) AwaitGrant() (term *Term) {
	r.fleet.t.Helper()
	r.fleet.Await(r.Identity+" to lead", func() bool { term = r.fleet.Leading(); return term != nil && term.Replica == r })
	return term
}

// AwaitEnd waits until the term's work is cancelled, and returns its OnRevoked.
func (t *Term) AwaitEnd() (revoked leader.OnRevoked) {
	t.Replica.fleet.t.Helper()
	t.Replica.fleet.Await("the term of "+t.Replica.Identity+" to end", func() bool {
		return !t.AtWork() && slices.ContainsFunc(t.Replica.Revoked(), func(e leader.OnRevoked) bool {
			revoked = e
			return e.Context.Term() == t.Term()
		})
	})
	return revoked
}

// Revoked returns the replica's OnRevoked events.
func (r *Replica) Revoked() (events []leader.OnRevoked) {
	r.fleet.locked(func() { events = slices.Clone(r.revoked) })
	return events
}

// AwaitNewLeader waits until the replica's latest OnNewLeader names identity.
func (r *Replica) AwaitNewLeader(identity string) {
	r.fleet.t.Helper()
	r.fleet.Await(r.Identity+" to hear of "+identity, func() (heard bool) {
		r.fleet.locked(func() { heard = len(r.leaders) > 0 && r.leaders[len(r.leaders)-1] == identity })
		return heard
	})
}

// Lines returns the lines of the replica's log that contain all the parts.
func (r *Replica) Lines(parts ...string) (lines []string) {
	r.fleet.locked(func() { lines = slices.Collect(strings.Lines(r.log.String())) })
	return slices.DeleteFunc(lines, func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

// AwaitLine waits for a line of the log that contains all the parts.
func (r *Replica) AwaitLine(parts ...string) {
	r.fleet.t.Helper()
	r.fleet.Await(r.Identity+" to log "+strings.Join(parts, ", "), func() bool { return len(r.Lines(parts...)) > 0 })
}

type logWriter struct{ *Replica }

func (w logWriter) Write(p []byte) (int, error) {
	w.fleet.locked(func() { w.log.Write(p) })
	return len(p), nil
}
