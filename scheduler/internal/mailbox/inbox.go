package mailbox

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

const (
	// keepAnswer is the least time for which a sender can still read its answer.
	keepAnswer = 15 * time.Second
	// maxSilence is how long a watch may report nothing before it is made anew. It
	// lets Kubernetes' heartbeat of each minute arrive.
	maxSilence = 75 * time.Second
	// removePeriod lets answered letters share a removal.
	removePeriod = time.Second
	// rightRetry is how often a right that was missing is tried again.
	rightRetry = time.Minute
	maxPause   = 4 * time.Second
)

// Inbox is a leader's side of the mailbox, for one term. It is safe for concurrent use.
type Inbox struct {
	store   *backend.Store
	session *ledger.Session
	onNews  func()
	log     *slog.Logger
	// loaded is closed after the first Load. toRemove wakes the remover.
	loaded     chan struct{}
	markLoaded func()
	toRemove   chan struct{}

	mu sync.Mutex
	// requests is the latest listing.
	requests []jobstate.Request
	// readRefused and removeRefused are the rights that are missing, or nil.
	readRefused, removeRefused error
	// removed has the IDs of the answers in the ledger, each with the time at which
	// the removal of its letter was acknowledged, or zero.
	removed map[string]time.Time
	// consumed has the letters that writes of the ledger have removed, and when. A listing may still show them.
	consumed map[string]time.Time
	// watchBegan is when the latest watch that has reported began.
	watchBegan time.Time
}

// NewInbox returns an empty Inbox. onNews is called when there is something to take, and must not block.
func NewInbox(store *backend.Store, session *ledger.Session, onNews func(), log *slog.Logger) *Inbox {
	loaded := make(chan struct{})
	return &Inbox{
		store: store, session: session, onNews: onNews, log: log,
		loaded: loaded, markLoaded: sync.OnceFunc(func() { close(loaded) }),
		toRemove: make(chan struct{}, 1), removed: map[string]time.Time{}, consumed: map[string]time.Time{},
	}
}

// Load reads the mailbox, and rides out faults until the leader has to step down.
// A mailbox that is forbidden counts as empty.
func (in *Inbox) Load(ctx context.Context) (ledger.Effort, error) {
	defer in.markLoaded()
	return in.session.Fetch(ctx, func(ctx context.Context) error {
		letters, err := Open(in.store).Load(ctx)
		if err != nil && !errors.Is(err, backend.ErrForbidden) {
			return err
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		in.setRequests(requestsOf(letters))
		if err != nil {
			in.readRefused = err
		}
		return nil
	})
}

// setRequests takes a listing, which it changes. It needs the mutex held.
func (in *Inbox) setRequests(listed []jobstate.Request) {
	in.requests = slices.DeleteFunc(listed, func(r jobstate.Request) bool { return !in.consumed[r.ID].IsZero() })
}

// Consumed takes the letters that an acknowledged write has removed.
func (in *Inbox) Consumed(ids []string) {
	if len(ids) == 0 {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	now := time.Now()
	for _, id := range ids {
		in.consumed[id] = now
	}
	in.setRequests(slices.Clone(in.requests))
}

// Take returns the requests in the mailbox, which the caller must not change. Some
// may have an answer already. It also returns, once, the answers that can be dropped.
func (in *Inbox) Take() (requests []jobstate.Request, spentAnswers []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for id, at := range in.removed {
		if isSpent(at, in.watchBegan) && !slices.ContainsFunc(in.requests, func(r jobstate.Request) bool { return r.ID == id }) {
			spentAnswers = append(spentAnswers, id)
			delete(in.removed, id)
		}
	}
	return in.requests, spentAnswers
}

// isSpent reports whether an answer is of no use once a watch that began at a time has reported.
func isSpent(removed, watchBegan time.Time) bool {
	return !removed.IsZero() && watchBegan.Sub(removed) >= keepAnswer
}

// MissingRight returns why the mailbox cannot be used, or nil.
func (in *Inbox) MissingRight() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.readRefused != nil {
		return in.readRefused
	}
	return in.removeRefused
}

// Acknowledged takes the answers of an acknowledged write, whose letters can now be removed.
func (in *Inbox) Acknowledged(answers map[string]jobstate.Answer) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for id := range answers {
		if _, known := in.removed[id]; !known {
			in.removed[id] = time.Time{}
			in.wakeRemover()
		}
	}
}

func (in *Inbox) wakeRemover() {
	select {
	case in.toRemove <- struct{}{}:
	default:
	}
}

// Run watches the mailbox and removes answered letters, from the first Load until ctx ends.
func (in *Inbox) Run(ctx context.Context) {
	select {
	case <-in.loaded:
	case <-ctx.Done():
		return
	}
	var remover sync.WaitGroup
	defer remover.Wait()
	remover.Go(func() { in.keepRemoving(ctx) })

	fault := retry.NewFault(in.log, "watch the mailbox")
	backoff := retry.Backoff{Max: maxPause}
	var pause time.Duration
	if in.MissingRight() != nil {
		pause = rightRetry
	}
	for retry.Sleep(ctx, pause) {
		began := time.Now()
		err := in.watch(ctx)
		if time.Since(began) > maxPause {
			backoff.Reset()
		}
		pause = backoff.Next()
		switch {
		case errors.Is(err, backend.ErrForbidden):
			in.update(func() { in.readRefused = err })
			pause = rightRetry
		case ctx.Err() == nil:
			fault.Report(err)
		}
	}
}

func (in *Inbox) update(change func()) {
	in.mu.Lock()
	change()
	in.mu.Unlock()
	in.onNews()
}

// watch follows the mailbox until the watch ends, has long been silent, or is all
// that keeps answers from being dropped.
func (in *Inbox) watch(ctx context.Context) error {
	stream, cancel := context.WithCancel(ctx)
	var supervisor sync.WaitGroup
	defer supervisor.Wait()
	defer cancel()

	began := time.Now()
	silence := time.AfterFunc(keepAnswer, cancel)
	defer silence.Stop()
	supervisor.Go(func() {
		for retry.Sleep(stream, keepAnswer) {
			if in.wouldSpendAnswers() {
				cancel()
			}
		}
	})
	err := Open(in.store).Watch(stream, func(letters []backend.Letter) {
		silence.Reset(maxSilence)
		requests := requestsOf(letters)
		in.update(func() {
			if !in.watchBegan.Equal(began) { // no earlier watch will report again
				maps.DeleteFunc(in.consumed, func(_ string, at time.Time) bool { return at.Before(began) })
			}
			in.watchBegan, in.readRefused = began, nil
			in.setRequests(requests)
		})
	})
	if stream.Err() != nil {
		return nil
	}
	return err
}

// wouldSpendAnswers reports whether a watch that began now would let answers be dropped.
func (in *Inbox) wouldSpendAnswers() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, at := range in.removed {
		if isSpent(at, time.Now()) && !isSpent(at, in.watchBegan) {
			return true
		}
	}
	return len(in.consumed) > 0
}

func (in *Inbox) keepRemoving(ctx context.Context) {
	fault := retry.NewFault(in.log, "empty the mailbox")
	for {
		select {
		case <-in.toRemove:
		case <-ctx.Done():
			return
		}
		pause := removePeriod
		switch err := in.removeAnswered(ctx); {
		case ctx.Err() != nil:
			return
		case errors.Is(err, backend.ErrForbidden):
			in.update(func() { in.removeRefused = err })
			in.wakeRemover()
			pause = rightRetry
		case err != nil:
			fault.Report(err)
			in.wakeRemover()
		default:
			fault.Report(nil)
		}
		retry.Sleep(ctx, pause)
	}
}

func (in *Inbox) removeAnswered(ctx context.Context) error {
	var ids []string
	in.mu.Lock()
	for id, at := range in.removed {
		if at.IsZero() {
			ids = append(ids, id)
		}
	}
	in.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	ctx, cancel := in.session.WithDeadline(ctx)
	defer cancel()
	if err := Open(in.store).Remove(ctx, ids); err != nil {
		return err
	}
	in.update(func() {
		in.removeRefused = nil
		for _, id := range ids {
			in.removed[id] = time.Now()
		}
	})
	return nil
}
