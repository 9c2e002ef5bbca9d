package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/retry"
)

var (
	// ErrFenced says that another term has taken over the ledger.
	ErrFenced = errors.New("a later term has taken over the ledger")
	// ErrStale says that nothing was written, because someone else has changed the body or made a request against the write.
	ErrStale = errors.New("the write rests on a state that has changed")
	// ErrUnwritable says that a write has failed for so long that the leader steps down.
	ErrUnwritable = errors.New("the ledger could not be written within renew-deadline")

	errNudged = errors.New("someone else has written the head")

	// errReplaced ends a term that cannot put its ledger back. The head alone
	// is not enough, since the base may have been replaced too.
	errReplaced = errors.New("the ledger was deleted or restored from a backup")
)

// ownVersions is how far a watch may lag before it costs a needless read.
const ownVersions = 64

// Term is what a Session needs from the term that it serves.
type Term struct {
	// Context ends when the term can write no more.
	Context context.Context
	// WriteDeadline is how long one write may go on failing.
	WriteDeadline time.Duration
	// Lose ends the term at once. StepDown and Yield end it in a planned handover.
	Lose     func(reason error)
	StepDown func(reason error)
	Yield    func()
	// Asked gets each ask that is found in the head, perhaps more than once. It may be nil.
	Asked func(Ask)
	// Hold is leader.Context.Hold for work that does not keep the role from moving for balance.
	Hold func() (ctx context.Context, release func(), ok bool)
}

// Session is one term's access to the ledger. It is safe for concurrent use.
//
// A write counts only when the backend has acknowledged it. If the reply is lost,
// a later read may show the write, but that does not make it durable: PostgreSQL
// shows a commit that its standby has not received, and a file system shows a
// rename that is not on disk. So the Session then writes the same state again.
type Session struct {
	store   *backend.Store
	term    Term
	policy  retry.Policy
	changed chan struct{}
	nudged  chan struct{}
	// inherited says that a ledger existed before this term.
	inherited bool
	// inUse says that a scheduler has acquired the Session.
	inUse atomic.Bool
	// hasCopies says that the term has begun to write shards, whether or not the head names them.
	hasCopies atomic.Bool
	// mustRecheck says that someone else has written the head since the last [Update.Recheck] began.
	mustRecheck atomic.Bool
	// failures counts the tries that met a fault.
	failures atomic.Int64

	turn    chan struct{} // held across requests; guards what follows
	version backend.Version
	known   []backend.Version // earlier versions, which a lagging watch may still report
	// sequence numbers the latest write, and acknowledged the latest that counts.
	sequence, acknowledged uint64
	// isReplaced says that the stored ledger lacks an acknowledged write, so the next write must put it back.
	isReplaced bool
	// restore is the [Update.Restore] of the latest write, or nil if that has failed.
	restore SwapFunc

	mu    sync.Mutex // with turn, guards writes of what follows
	state Head
	// durable says that state is as an acknowledged write left it.
	durable bool
}

// SwapFunc is like [backend.Record.Swap] of the head.
type SwapFunc func(ctx context.Context, old backend.Version, head []byte) (backend.Version, error)

// Update replaces the ledger's body.
type Update struct {
	// Old is the body that must still be there.
	Old []byte
	// Body is in the current [Format], and HasBase says that it names a base.
	Body    []byte
	HasBase bool
	// Swap, unless it is nil, takes the place of the head's own, and changes the base in the same transaction.
	Swap SwapFunc
	// Restore, unless it is nil, is a Swap that writes the whole base. Until the next update,
	// the Session uses it to put back a ledger that someone has deleted or restored.
	Restore SwapFunc
	// Recheck, unless it is nil, comes before the write if someone else has written the head,
	// as a sender does whose request has no answer. It is repeated as by [Session.Fetch], and its error ends the write.
	Recheck func(context.Context) error
}

// Effort says what a write took.
type Effort struct {
	// Bytes is how much the backend may have stored, over all tries.
	Bytes int
	// Outage says that a request of the Session failed meanwhile.
	Outage bool
}

func (e Effort) plus(other Effort) Effort {
	return Effort{Bytes: e.Bytes + other.Bytes, Outage: e.Outage || other.Outage}
}

// LastSeen returns the head as it was last read or written. It makes no request.
func (s *Session) LastSeen() Head {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// LastSeenDurable is LastSeen, and reports whether that ledger is safe from a crash of the backend.
func (s *Session) LastSeenDurable() (_ Head, durable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state, s.durable
}

// Inherited reports whether the term found a ledger, rather than starting one.
func (s *Session) Inherited() bool { return s.inherited }

// Changed signals that someone else has changed the body.
func (s *Session) Changed() <-chan struct{} { return s.changed }

// Nudged signals that someone else has written the head.
func (s *Session) Nudged() <-chan struct{} { return s.nudged }

// Write carries out an update. It rides out faults until the term
// ends, or until the write deadline, at which the leader steps down.
// After [ErrStale] nothing was written. After any other error the write may have landed.
func (s *Session) Write(u Update) (total Effort, _ error) {
	for {
		// The backend has answered if a write has met a nudge, so each try has a deadline of its own.
		effort, err := s.tryWrite(u)
		total = total.plus(effort)
		if !errors.Is(err, errNudged) {
			return total, err
		}
		s.mustRecheck.Store(false)
		effort, err = s.Fetch(s.term.Context, u.Recheck)
		total = total.plus(effort)
		if err != nil {
			return total, err
		}
	}
}

func (s *Session) tryWrite(u Update) (Effort, error) {
	return s.writeOrStepDown(u.Swap, func(l *Head) error {
		switch {
		case !bytes.Equal(l.Body, u.Old):
			return ErrStale
		case u.Recheck != nil && s.mustRecheck.Load():
			return errNudged
		}
		l.Format, l.Body, l.HasBase = Format, u.Body, u.HasBase
		s.restore = u.Restore
		return s.term.Context.Err() // reads the clock, in case the process has just woken
	})
}

func (s *Session) writeOrStepDown(withBase SwapFunc, edit func(*Head) error) (Effort, error) {
	ctx, cancel := context.WithTimeoutCause(s.term.Context, s.term.WriteDeadline, ErrUnwritable)
	defer cancel()
	effort, err := s.write(ctx, withBase, edit)
	if errors.Is(err, ErrUnwritable) {
		s.term.StepDown(ErrUnwritable)
	}
	return effort, err
}

// Release records that the term is over and its work has stopped.
func (s *Session) Release(ctx context.Context) error {
	_, err := s.write(ctx, nil, func(l *Head) error {
		l.Released = true
		return nil
	})
	return err
}

// write applies edit once, by withBase unless that is nil, and returns nil when that is acknowledged.
func (s *Session) write(ctx context.Context, withBase SwapFunc, edit func(*Head) error) (Effort, error) {
	failuresBefore := s.failures.Load()
	if !s.takeTurn(ctx) {
		return Effort{Outage: true}, context.Cause(ctx)
	}
	defer s.endTurn()
	s.sequence++

	var effort Effort
	restoreBefore := s.restore
	err := s.repeat(ctx, func(ctx context.Context) error {
		// Every swap names the same version until a conflict shows that it has
		// moved. From then on no earlier swap can land.
		for {
			next := s.state
			next.Asks = nil // refresh has delivered them
			swap := s.store.Ledger.Swap
			// If the ledger has this write's sequence, the edit has landed, and
			// the swap below is only there to be acknowledged.
			if next.Sequence != s.sequence {
				if err := edit(&next); err != nil {
					return retry.Final(err)
				}
				next.Sequence = s.sequence
				if withBase != nil {
					swap = withBase
				}
			}
			if s.isReplaced && next.HasBase {
				if s.restore == nil {
					return s.loseToReplacement()
				}
				swap = s.restore
			}
			size, err := s.send(ctx, next, swap)
			if !errors.Is(err, backend.ErrConflict) {
				effort.Bytes += size
				return err
			}
			if _, err := s.refresh(ctx); err != nil {
				return err
			}
		}
	})
	switch {
	case errors.Is(err, errNudged):
		s.restore = restoreBefore
	case err != nil:
		s.restore = nil // the head may be that from before this write, or from after it
	}
	effort.Outage = s.failures.Load() > failuresBefore
	return effort, err
}

func (s *Session) loseToReplacement() error {
	s.term.Lose(errReplaced)
	return retry.Final(errReplaced)
}

// repeat calls try by the Session's policy, and counts its failures.
func (s *Session) repeat(ctx context.Context, try func(context.Context) error) error {
	var last error
	return s.policy.Do(ctx, func(ctx context.Context) error {
		if retry.IsFault(last) {
			s.failures.Add(1)
		}
		last = try(ctx)
		return last
	})
}

// Notice takes a version that a watch has seen. Watches lag, so one that this
// session does not know is only a reason to read the ledger.
func (s *Session) Notice(ctx context.Context, seen backend.Version) {
	if !s.takeTurn(ctx) {
		return
	}
	intact := true
	if seen != s.version && !slices.Contains(s.known, seen) {
		// An error here has ended the term, or ctx has ended.
		_ = s.repeat(ctx, func(ctx context.Context) (err error) {
			intact, err = s.refresh(ctx)
			return err
		})
	}
	s.endTurn()
	if !intact && s.term.Context.Err() == nil {
		_, _ = s.writeOrStepDown(nil, func(*Head) error { return nil })
	}
}

// refresh reads the ledger, and takes in what someone else has written. A ledger
// that lacks an acknowledged write, because it was deleted or put back to an
// earlier state, is not intact: the next write restores it, if the Session has all of it.
func (s *Session) refresh(ctx context.Context) (intact bool, _ error) {
	found, version, err := s.load(ctx)
	if err != nil {
		return true, err
	}
	if found.Term >= s.state.Term && !found.sameTerm(s.state) {
		s.term.Lose(ErrFenced)
		return true, retry.Final(ErrFenced)
	}
	intact = found.Term == s.state.Term && found.Sequence >= s.acknowledged
	if !intact && (s.state.HasBase && s.restore == nil || s.hasCopies.Load()) {
		// The Session keeps its old version, so that no later write of it can land.
		return true, s.loseToReplacement()
	}
	s.isReplaced = !intact
	moved := version != s.version
	if moved {
		// Someone else's write may yet be lost in a failover, which brings an earlier
		// version back. So none of those may be taken for a watch's lag any more.
		s.version, s.known = version, nil
	}
	if moved && (!intact || !slices.Equal(found.OutsideWrites, s.state.OutsideWrites)) {
		s.mustRecheck.Store(true)
		signal(s.nudged)
	}
	if !intact {
		return false, nil
	}
	bodyChanged := !bytes.Equal(found.Body, s.state.Body)
	s.set(found, s.durable && !moved)
	if bodyChanged {
		signal(s.changed)
	}
	if found.Yield {
		s.term.Yield()
	}
	s.deliverAsks(found)
	return true, nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// send makes one write, and returns its size.
func (s *Session) send(ctx context.Context, next Head, swap SwapFunc) (size int, _ error) {
	data, err := next.Encode()
	if err != nil {
		return 0, fmt.Errorf("encoding the ledger: %w", err)
	}
	version, err := swap(ctx, s.version, data)
	if err == nil {
		s.acknowledged, s.isReplaced = next.Sequence, false
		s.set(next, true)
		s.moveTo(version)
	}
	return len(data) + s.store.WriteOverhead, err
}

// load ends the term if the ledger is unreadable.
func (s *Session) load(ctx context.Context) (Head, backend.Version, error) {
	snapshot, err := s.store.Ledger.Load(ctx)
	if err != nil {
		return Head{}, backend.Missing, err
	}
	found, err := Decode(snapshot)
	if err != nil {
		s.term.Lose(err)
	}
	return found, snapshot.Version, retry.Final(err)
}

func (s *Session) set(l Head, durable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state, s.durable = l, durable
}

func (s *Session) moveTo(version backend.Version) {
	if s.version != backend.Missing {
		s.known = append(s.known[max(0, len(s.known)-ownVersions):], s.version)
	}
	s.version = version
}

func (s *Session) takeTurn(ctx context.Context) bool {
	select {
	case s.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Session) endTurn() { <-s.turn }
