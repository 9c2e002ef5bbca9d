package mailbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

const (
	// A sender waits for a leader's answer for patience and patientTrips round trips.
	patience     = 1500 * time.Millisecond
	patientTrips = 4
	firstRowPoll = time.Millisecond
	minPollPause = 5 * time.Millisecond
	maxPollPause = 100 * time.Millisecond
	// firstWrite is how long a role's first leader gets to enter its jobs in the
	// ledger, so that a request just after its grant does not find them unknown.
	firstWrite = 2 * time.Second
	// Callers keep a batch alive by joining it, and other batches wait for its turn. So a connection
	// that has gone silent would hold up all requests of a process, but for these limits.
	maxFirstRead = 10 * time.Second
	maxTurn      = 2 * time.Minute
	// trustLeaderFor is how long a leader that has taken puts is expected to take the next ones too.
	trustLeaderFor = time.Second
)

// delivery sees one batch through: it posts the letters, and waits for a leader's answers.
// For those that do not come, see noanswer.go.
type delivery struct {
	*Client
	sender *sender
	batch  *batch

	// open has the requests that have no answer yet.
	open    []jobstate.Request
	answers map[string]jobstate.Answer
	// foreseen has the answers to expect, where the leader gives none and a caller wants to know what its put does.
	foreseen map[string]jobstate.Answer
	// mayBePosted says that their letters may have reached the mailbox.
	mayBePosted bool
	// expectsLeader says that the head has shown a leader that answers.
	expectsLeader bool
	roundTrip     time.Duration
	// lookedAt is when the open requests were last known to have no answer. lostTrack says
	// that an answer may have come and gone between two looks.
	lookedAt  time.Time
	lostTrack bool
}

// run fills in answers. Its error is for the requests that have none.
func (d *delivery) run(ctx context.Context) error {
	err := d.postWhenThereIsRoom(ctx)
	if err == nil && d.expectsLeader {
		d.awaitAnswers(ctx)
		// Puts and deletes wait for a busy leader, which alone can keep them within the store's limits.
		for d.sender.pacer != nil && len(d.open) > 0 && !d.lostTrack && d.leaderIsAtWork(ctx) && d.stillWait(ctx) {
			d.awaitAnswers(ctx)
		}
	}
	if err == nil && len(d.open) > 0 {
		err = d.answerInLeadersPlace(ctx)
	}
	switch {
	case err == nil && len(d.open) > 0:
		return ledger.ErrUnsure
	case err != nil && d.mayBePosted && !errors.Is(err, ledger.ErrUnsure):
		return fmt.Errorf("%w: %w", ledger.ErrUnsure, err)
	}
	return err
}

// take closes the open requests that answers has.
func (d *delivery) take(answers map[string]jobstate.Answer) {
	d.open = slices.DeleteFunc(d.open, func(r jobstate.Request) bool {
		answer, found := answers[r.ID]
		if found {
			d.answers[r.ID] = answer
		}
		return found
	})
}

func (d *delivery) postWhenThereIsRoom(ctx context.Context) error {
	backoff := retry.Backoff{Max: time.Second}
	for {
		err := d.sender.inTurn(ctx, d.post)
		switch {
		case !errors.Is(err, backend.ErrFull):
			return err
		case !d.leaderIsAtWork(ctx) && ctx.Err() == nil:
			for _, r := range d.open {
				d.answers[r.ID] = jobstate.Answer{Refusal: "too many requests are waiting for a leader", Cause: jobstate.CauseFull}
			}
			d.open = nil
			return nil
		case !retry.Sleep(ctx, backoff.Next()):
			return fmt.Errorf("%w: %w", backend.ErrFull, ctx.Err())
		}
	}
}

// post closes the batch, and posts its letters.
func (d *delivery) post(ctx context.Context) error {
	pacer := d.sender.pacer
	if pacer != nil && !retry.Sleep(ctx, pacer.Pause()) {
		return ctx.Err()
	}
	l, post, err := d.lookForLeader(ctx)
	if !d.batch.closed { // only this goroutine closes it
		d.open = d.sender.close(d.batch)
	}
	if err == nil && !d.expectsLeader {
		err = d.promiseOrRefuse(ctx, l)
	}
	if err == nil && d.expectsLeader {
		err = d.foreseeEffects(ctx)
	}
	if err != nil || len(d.open) == 0 {
		return err
	}
	letters, err := lettersOf(d.open)
	if err != nil {
		return err
	}
	d.lookedAt = time.Now()
	cost, err := post(ctx, letters)
	d.mayBePosted = !backend.IsDenied(err) && !errors.Is(err, backend.ErrFull)
	if d.roundTrip == 0 {
		d.roundTrip = time.Since(d.lookedAt)
	}
	// After a released term nobody empties the mailbox, so each post costs more than the last, and
	// pacing would hold up callers for minutes. The mailbox's size bounds those writes.
	if pacer != nil && !l.Released {
		pacer.Spend(cost, budget.StoreShare)
	}
	return err
}

// foreseeEffects comes just before a post of letters that are to be consumed. To answer them
// would swell the head, since a service may repeat thousands of puts a second.
func (d *delivery) foreseeEffects(ctx context.Context) error {
	if !d.isConsumed() || !slices.ContainsFunc(d.open, func(r jobstate.Request) bool { return r.WantsEffect }) {
		return nil
	}
	view, err := d.view(ctx, entriesFor(d.open))
	if err == nil {
		d.foreseen = view.State.Foresee(d.open, d.backend.Clock.Now())
	}
	return err
}

// lookForLeader sets expectsLeader, and returns the head if that is false. Further requests join the
// batch meanwhile. It begins the post at the same time.
func (d *delivery) lookForLeader(ctx context.Context) (ledger.Head, PostFunc, error) {
	if seen := d.sender.sawLeader.Swap(nil); seen != nil && time.Since(*seen) < trustLeaderFor {
		d.expectsLeader = true
		post, err := d.letters.BeginPost(ctx)
		return ledger.Head{}, post, err
	}
	ctx, cancel := context.WithTimeout(ctx, maxFirstRead)
	defer cancel()
	began := time.Now()
	var (
		post   PostFunc
		boxErr error
		reader sync.WaitGroup
	)
	reader.Go(func() { post, boxErr = d.letters.BeginPost(ctx) })
	l, _, err := ledger.Load(ctx, d.backend)
	reader.Wait()
	d.roundTrip = time.Since(began)
	isFirstLeader := len(l.Body) == 0 && !l.Released && d.backend.Clock.Now().Sub(l.Since).Abs() < firstWrite
	d.expectsLeader = isScheduling(l) || isFirstLeader
	return l, post, cmp.Or(err, boxErr)
}

// isScheduling reports whether the head's term has a Scheduler, as far as the head can tell.
func isScheduling(l ledger.Head) bool { return l.Sequence > 0 && !l.Released }

// awaitAnswers looks for answers until the leader has given them all, or is not likely to.
func (d *delivery) awaitAnswers(ctx context.Context) {
	limit := patience + patientTrips*d.roundTrip
	began := time.Now()
	deadline := began.Add(limit)
	pause := max(minPollPause, d.roundTrip/4) // over a slow link, no answer comes soon
	if d.isConsumed() {
		// The leader needs a read and a write, so a look before that would only take its processor.
		pause = max(firstRowPoll, 2*d.roundTrip)
	}
	for len(d.open) > 0 && !time.Now().After(deadline) && retry.Sleep(ctx, min(pause, maxPollPause)) {
		openBefore := len(d.open)
		l, err := d.look(ctx)
		if err != nil || l.Released {
			return
		}
		if len(d.open) < openBefore { // the leader is at work on them
			deadline = time.Now().Add(limit)
		}
		pause = min(2*pause, maxPollPause)
		if d.isConsumed() {
			pause = max(firstRowPoll, time.Since(began)/4)
		}
	}
}

// isConsumed reports whether the write that applies the batch's requests removes their letters, and answers only refusals.
func (d *delivery) isConsumed() bool {
	_, isTable := d.letters.(Table)
	return isTable && d.sender.pacer != nil
}

// look takes the answers that a leader has given. It returns the head, if it had to read that.
func (d *delivery) look(ctx context.Context) (ledger.Head, error) {
	asked := time.Now()
	gone, err := d.consumedLetters(ctx)
	if err != nil {
		return ledger.Head{}, err
	}
	if d.isConsumed() && len(gone) == 0 {
		d.lookedAt = asked
		return ledger.Head{}, nil
	}
	l, _, err := ledger.Load(ctx, d.backend)
	if err != nil {
		return l, err
	}
	if err := d.takeFromHead(l); err != nil {
		return l, err
	}
	// An answer stays in the head for keepAnswer after its letter has gone.
	d.lostTrack = d.lostTrack || time.Since(d.lookedAt) >= keepAnswer
	d.lookedAt = asked
	if !d.lostTrack {
		d.take(gone)
	}
	if d.isConsumed() && isScheduling(l) {
		d.sender.sawLeader.Store(&asked)
	}
	return l, nil
}

// consumedLetters has a success for each open request whose letter a write has removed.
func (d *delivery) consumedLetters(ctx context.Context) (map[string]jobstate.Answer, error) {
	if !d.isConsumed() {
		return nil, nil
	}
	gone := map[string]jobstate.Answer{}
	for _, r := range d.open {
		gone[r.ID] = jobstate.Answer{Put: d.foreseen[r.ID].Put}
	}
	waiting, err := d.letters.(Table).Waiting(ctx, slices.Collect(maps.Keys(gone)))
	for _, id := range waiting {
		delete(gone, id)
	}
	return gone, err
}

func (d *delivery) takeFromHead(l ledger.Head) error {
	notes, err := head.ReadNotes(l)
	d.take(notes.Answers)
	return err
}

// stillWait reports whether the open requests' letters are in the mailbox. Rows are, since look has just asked.
func (d *delivery) stillWait(ctx context.Context) bool {
	if d.isConsumed() {
		return true
	}
	letters, err := d.letters.Load(ctx)
	return err == nil && slices.ContainsFunc(letters, func(l backend.Letter) bool { return l.ID == d.open[0].ID })
}
