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
	maxPause     = 4 * time.Second
)

var errNudged = errors.New("a sender has written the head")

// Inbox is a leader's side of the mailbox, for one term. It is safe for concurrent use.
type Inbox struct {
	letters Storage
	session *ledger.Session
	onNews  func()
	log     *slog.Logger
	// firstLoad is closed after the first Load. toRemove wakes the remover.
	firstLoad  chan struct{}
	markLoaded func()
	toRemove   chan struct{}

	mu sync.Mutex
	// reported is the watch's latest listing. A watch lags, so loaded keeps what reads have
	// shown, until it is answered. requests is both together.
	reported, loaded, requests []jobstate.Request
	// answered has the IDs of the answers in the ledger, each with the time at which
	// the removal of its letter was acknowledged, or zero.
	answered map[string]time.Time
	// consumed has the letters that writes of the ledger have removed, and when. A listing may still show them.
	consumed map[string]time.Time
	// watchBegan is when the latest watch that has reported began.
	watchBegan time.Time
}

// NewInbox returns an empty Inbox. onNews is called when there is something to take, and must not block.
func NewInbox(letters Storage, session *ledger.Session, onNews func(), log *slog.Logger) *Inbox {
	firstLoad := make(chan struct{})
	return &Inbox{
		letters: letters, session: session, onNews: onNews, log: log,
		firstLoad: firstLoad, markLoaded: sync.OnceFunc(func() { close(firstLoad) }),
		toRemove: make(chan struct{}, 1), answered: map[string]time.Time{}, consumed: map[string]time.Time{},
	}
}

// Load reads the mailbox after a read of the state, and rides out faults until the leader has to step down.
func (in *Inbox) Load(ctx context.Context, state *jobstate.State) (ledger.Effort, error) {
	defer in.markLoaded()
	effort, err := in.session.Fetch(ctx, in.loadOnce)
	in.mu.Lock()
	defer in.mu.Unlock()
	state.MarkPromisedCancellations(in.requests)
	return effort, err
}

func (in *Inbox) loadOnce(ctx context.Context) error {
	letters, err := in.letters.Load(ctx)
	if err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.loaded = requestsOf(letters)
	in.mergeListings()
	return nil
}

// mergeListings brings requests up to date. It needs the mutex held.
func (in *Inbox) mergeListings() {
	in.loaded = slices.DeleteFunc(in.loaded, func(r jobstate.Request) bool { return in.isAnsweredOrConsumed(r.ID) })
	isLoaded := make(map[string]bool, len(in.loaded))
	for _, r := range in.loaded {
		isLoaded[r.ID] = true
	}
	in.requests = append(make([]jobstate.Request, 0, len(in.loaded)+len(in.reported)), in.loaded...)
	for _, r := range in.reported {
		if !isLoaded[r.ID] && in.consumed[r.ID].IsZero() {
			in.requests = append(in.requests, r)
		}
	}
	applyVerdicts(in.requests)
}

// isAnsweredOrConsumed reports whether an acknowledged write has answered or consumed a request. It needs the mutex held.
func (in *Inbox) isAnsweredOrConsumed(id string) bool {
	_, answered := in.answered[id]
	return answered || !in.consumed[id].IsZero()
}

// Recheck is the [ledger.Update.Recheck] of a batch's write. It reads the mailbox, and returns
// [ledger.ErrStale] if a sender may have told its caller something that the write would make untrue.
func (in *Inbox) Recheck(ctx context.Context, batch *jobstate.Batch) error {
	if err := in.loadOnce(ctx); err != nil {
		return err
	}
	defer in.onNews()
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, r := range in.requests {
		if !in.isAnsweredOrConsumed(r.ID) && batch.Contradicts(r) {
			return retry.Final(ledger.ErrStale)
		}
	}
	return nil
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
	in.mergeListings()
}

// Take returns the requests in the mailbox, which the caller must not change. Some
// may have an answer already. It also returns, once, the answers that can be dropped.
func (in *Inbox) Take() (requests []jobstate.Request, spentAnswers []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for id, at := range in.answered {
		if isSpent(at, in.watchBegan) && !hasID(in.requests, id) {
			spentAnswers = append(spentAnswers, id)
			delete(in.answered, id)
		}
	}
	return in.requests, spentAnswers
}

// isSpent reports whether an answer can be dropped. Its letter was removed at one time, and the
// mailbox's watch began at the other: that watch cannot show the letter, and the sender has had its time.
func isSpent(removed, watchBegan time.Time) bool {
	return !removed.IsZero() && watchBegan.Sub(removed) >= keepAnswer
}

// Acknowledged takes the answers of an acknowledged write, whose letters can now be removed.
func (in *Inbox) Acknowledged(answers map[string]jobstate.Answer) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for id := range answers {
		if _, known := in.answered[id]; !known {
			in.answered[id] = time.Time{}
			in.wakeRemover()
		}
	}
	if len(in.loaded) > 0 {
		in.mergeListings()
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
	case <-in.firstLoad:
	case <-ctx.Done():
		return
	}
	var remover sync.WaitGroup
	defer remover.Wait()
	remover.Go(func() { in.keepRemoving(ctx) })

	fault := retry.NewFault(in.log, "watch the mailbox")
	backoff := retry.Backoff{Max: maxPause}
	var pause time.Duration
	for retry.Sleep(ctx, pause) {
		began := time.Now()
		err := in.watch(ctx)
		if errors.Is(err, errNudged) {
			pause = 0
			continue
		}
		if time.Since(began) > maxPause {
			backoff.Reset()
		}
		pause = backoff.Next()
		if ctx.Err() == nil {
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

// watch follows the mailbox until the watch ends, has long been silent, or is all that
// keeps answers from being dropped. A nudge ends it too, since it may have missed a letter.
func (in *Inbox) watch(ctx context.Context) error {
	stream, end := context.WithCancelCause(ctx)
	cancel := func() { end(nil) }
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
	endAtNudge := sync.OnceFunc(func() {
		supervisor.Go(func() {
			select {
			case <-in.session.Nudged():
				end(errNudged)
			case <-stream.Done():
			}
		})
	})
	var requests []jobstate.Request
	err := in.letters.Watch(stream, func(letters []backend.Letter) {
		silence.Reset(maxSilence)
		endAtNudge() // not before the first report, which nudges could otherwise put off for good
		requests = requestsAfter(requests, letters)
		in.update(func() {
			if !in.watchBegan.Equal(began) { // no earlier watch will report again
				maps.DeleteFunc(in.consumed, func(_ string, at time.Time) bool { return at.Before(began) })
			}
			in.watchBegan, in.reported = began, requests
			in.mergeListings()
		})
	})
	switch cause := context.Cause(stream); {
	case errors.Is(cause, errNudged):
		return cause
	case cause != nil:
		return nil
	}
	return err
}

// wouldSpendAnswers reports whether a watch that began now would let answers be dropped.
func (in *Inbox) wouldSpendAnswers() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, at := range in.answered {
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
		err := in.removeAnswered(ctx)
		if ctx.Err() != nil {
			return
		}
		fault.Report(err)
		if err != nil {
			in.wakeRemover()
		}
		retry.Sleep(ctx, removePeriod)
	}
}

func (in *Inbox) removeAnswered(ctx context.Context) error {
	var ids []string
	in.mu.Lock()
	for id, at := range in.answered {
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
	if err := in.letters.Remove(ctx, ids, in.session.LastSeen()); err != nil {
		return err
	}
	in.update(func() {
		for _, id := range ids {
			in.answered[id] = time.Now()
		}
	})
	return nil
}
