package mailbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/budget"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
)

const (
	// A sender waits for a leader's answer for patience and patientTrips round trips.
	patience     = 1500 * time.Millisecond
	patientTrips = 4
	minPollPause = 5 * time.Millisecond
	maxPollPause = 100 * time.Millisecond
	// firstWrite is how long a role's first leader gets to enter its jobs in the
	// ledger, so that a request just after its grant does not find them unknown.
	firstWrite = 2 * time.Second
	// Callers keep a batch alive by joining it, and other batches wait for its turn. So a connection
	// that has gone silent would hold up all requests of a process, but for these limits.
	maxFirstRead = 10 * time.Second
	maxTurn      = 2 * time.Minute
	// trustLeaderFor is short because the next leader may be of the first release. That one drops
	// the answers of letters which their senders applied, so a later leader would apply them again.
	trustLeaderFor = time.Second
)

var (
	// errNothingToWrite ends a try to write the head that would change nothing.
	errNothingToWrite = errors.New("the ledger is as it should be")
	// errTryAgain ends such a try if it came too early, or met another write.
	errTryAgain = errors.New("the ledger is changing")
)

// delivery sees one batch through.
type delivery struct {
	sender *Sender
	batch  *batch
	store  *backend.Store

	requests []jobstate.Request
	// mayBePosted says that the requests' letters may be in the mailbox, and posted that they are, or were.
	mayBePosted, posted bool
	// wasFull says that the mailbox had no room for them.
	wasFull bool
	// denial is why this process may not use the mailbox of a leader that reads it, or nil.
	denial  error
	answers map[string]jobstate.Answer
}

// run fills in answers. If it returns nil, every request has one.
func (d *delivery) run(ctx context.Context) error {
	roundTrip, err := d.post(ctx)
	if err != nil || len(d.requests) == 0 {
		return err
	}
	if d.posted {
		d.awaitAnswers(ctx, roundTrip)
	}
	if len(d.answers) < len(d.requests) {
		err = d.applyDirectly(ctx)
	}
	return d.conclude(err)
}

// conclude returns the error for the requests that have no answer.
func (d *delivery) conclude(err error) error {
	switch {
	case len(d.answers) == len(d.requests):
		return nil
	case err == nil:
		return ledger.ErrUnsure
	case d.mayBePosted && !errors.Is(err, ledger.ErrUnsure):
		return fmt.Errorf("%w: %w", ledger.ErrUnsure, err)
	case d.denial != nil && backend.IsDenied(err) && !errors.Is(err, ledger.ErrUnsure):
		return d.denial // that right is enough, and allows less than the one to write the ledger
	}
	return err
}

// post closes the batch, and posts its letters if a leader reads the mailbox.
func (d *delivery) post(ctx context.Context) (roundTrip time.Duration, _ error) {
	endTurn, err := d.sender.takeTurn(ctx)
	defer endTurn()
	if err != nil {
		return 0, err
	}

	if pacer := d.sender.pacer; pacer != nil && !retry.Sleep(ctx, pacer.Pause()) {
		return 0, ctx.Err()
	}

	ctx, cancel := context.WithTimeout(ctx, maxTurn)
	defer cancel()
	reading, cancelReading := context.WithTimeout(ctx, maxFirstRead)
	defer cancelReading()

	// The head is read to learn whether a leader reads the mailbox. If the last letters have
	// just shown that, these are posted at once.
	if seen := d.sender.sawLeader.Swap(nil); seen != nil && time.Since(*seen) < trustLeaderFor {
		d.requests = d.sender.close(d.batch)
		began := time.Now()
		err := d.postRequests(reading, Open(d.store), 0)
		return time.Since(began), err
	}

	// Further requests join the batch while the head is read. A mailbox that is one
	// record has to be read before a post too, which is done at the same time.
	box, began := Open(d.store), time.Now()
	var (
		boxErr error
		reader sync.WaitGroup
	)
	if record, isRecord := box.(*recordMailbox); isRecord {
		reader.Go(func() { _, boxErr = record.Load(reading) })
	}
	l, _, err := ledger.Load(reading, d.store)
	reader.Wait()
	roundTrip = time.Since(began)
	d.requests = d.sender.close(d.batch)
	if err != nil {
		return 0, err
	}
	notes, err := layout.ReadNotes(l)
	if err != nil {
		return 0, err
	}
	switch {
	case l.Term == 0 && d.sender.pacer != nil:
		return roundTrip, d.leaveForFirstLeader(ctx, box)
	case !readsMailbox(l, notes):
		return roundTrip, nil
	case backend.IsDenied(boxErr):
		d.denial = boxErr
		return roundTrip, nil
	case boxErr != nil:
		return roundTrip, nil
	}
	return roundTrip, d.postRequests(ctx, box, l.Term)
}

// postRequests notes how the post has ended. A fault of the backend is no error, since the
// requests can still be applied directly. term may be 0 for puts and deletes.
func (d *delivery) postRequests(ctx context.Context, box backend.Mailbox, term uint64) error {
	letters, err := lettersOf(d.requests, term)
	if err != nil || len(letters) == 0 {
		return err
	}
	err = d.postLetters(ctx, box, letters)
	d.posted, d.wasFull = err == nil, errors.Is(err, backend.ErrFull)
	d.mayBePosted = !backend.IsDenied(err) && !d.wasFull
	if backend.IsDenied(err) {
		d.denial = err
	}
	return nil
}

func (d *delivery) postLetters(ctx context.Context, box backend.Mailbox, letters []backend.Letter) error {
	err := box.Post(ctx, letters)
	if record, isRecord := box.(*recordMailbox); isRecord && d.sender.pacer != nil && record.written > 0 {
		d.sender.pacer.Spend(record.written+d.store.WriteOverhead, budget.StoreShare)
	}
	return err
}

func readsMailbox(l ledger.Ledger, notes layout.Notes) bool {
	return notes.WriterIn(l.Term).Mailbox && !l.Released
}

// awaitAnswers reads the head until a leader has answered all requests, or none is likely to.
func (d *delivery) awaitAnswers(ctx context.Context, roundTrip time.Duration) {
	limit := patience + patientTrips*roundTrip
	deadline := time.Now().Add(limit)
	pause := min(max(minPollPause, roundTrip/4), maxPollPause) // over a slow link, no answer comes soon
	for retry.Sleep(ctx, pause) {
		pause = min(2*pause, maxPollPause)
		l, _, err := ledger.Load(ctx, d.store)
		if err != nil {
			return
		}
		notes, err := layout.ReadNotes(l)
		if err != nil {
			return
		}
		answeredBefore := len(d.answers)
		for _, r := range d.requests {
			// Another operator's write may yet be undone, behind the leader's back.
			if answer, found := notes.Answers[r.ID]; found && !answer.Direct {
				d.answers[r.ID] = answer
			}
		}
		if len(d.answers) > answeredBefore { // the leader is at work on them
			deadline = time.Now().Add(limit)
		}
		if len(d.answers) == len(d.requests) || !readsMailbox(l, notes) || time.Now().After(deadline) {
			return
		}
	}
}

// applyDirectly applies the requests with no leader's help, by a write of the head.
func (d *delivery) applyDirectly(ctx context.Context) error {
	endTurn, err := d.sender.takeTurn(ctx)
	defer endTurn()
	ctx, cancel := context.WithTimeout(ctx, maxTurn)
	defer cancel()
	for err == nil {
		var answers map[string]jobstate.Answer
		err = ledger.Request(ctx, d.store, func(l *ledger.Ledger) (err error) {
			answers, err = d.edit(ctx, l)
			return err
		})
		switch {
		case err == nil || errors.Is(err, errNothingToWrite):
			for _, r := range d.requests {
				if answer, found := answers[r.ID]; found {
					d.answers[r.ID] = answer
				}
			}
			return nil
		case errors.Is(err, errTryAgain):
			retry.Sleep(ctx, maxPollPause/2)
			err = ctx.Err()
		}
	}
	return err
}

// edit applies to l the letters that have no answer, and then the batch's requests
// if they were never posted. It returns the answers that l then stands for.
func (d *delivery) edit(ctx context.Context, l *ledger.Ledger) (map[string]jobstate.Answer, error) {
	answers := map[string]jobstate.Answer{}
	if l.Term == 0 {
		if d.mayBePosted {
			return nil, ledger.ErrUnsure
		}
		for _, r := range d.requests {
			answers[r.ID] = jobstate.Answer{UnknownJob: r.Job != "", Refusal: "the role has never had a leader"}
		}
		return answers, errNothingToWrite
	}
	letters, err := Open(d.store).Load(ctx)
	if err != nil && (d.mayBePosted || !errors.Is(err, backend.ErrForbidden)) {
		return nil, err
	}
	// A listing of rows has only the oldest, and transactions can put any number of jobs.
	// A put or a delete must not pass by one that it cannot see, which would then undo it.
	if d.sender.pacer != nil && !d.mayBePosted && len(letters) >= backend.MaxLetters {
		for _, r := range d.requests {
			answers[r.ID] = tooManyWaiting
		}
		return answers, errNothingToWrite
	}
	requests := d.worthApplying(requestsOf(letters))
	fromMailbox := len(requests)
	if !d.mayBePosted {
		requests = append(requests, d.requests...)
	}
	contents, err := layout.ReadBase(ctx, d.store, *l, jobsOf(requests))
	if err != nil {
		return nil, err
	}
	now, state := d.store.Clock.Now(), contents.State
	awaitsFirstWrite := len(l.Body) == 0 && !l.Released && now.Sub(l.Since).Abs() < firstWrite
	if awaitsFirstWrite || !bytes.Equal(contents.Ledger.Body, l.Body) {
		return nil, errTryAgain
	}

	applier := state.NewApplier(now, l.Term, contents.AmendLimits(d.store))
	mustWrite := false
	for i, r := range requests {
		if _, answered := state.Answers[r.ID]; answered {
			continue
		}
		answer := applier.Apply(r)
		answer.Direct = true
		answers[r.ID] = answer
		if i < fromMailbox {
			state.SetAnswer(r.ID, answer)
		}
		if r.Kind == jobstate.RequestYield && r.Term == l.Term {
			l.Yield, mustWrite = true, true
		}
	}
	for _, r := range d.requests {
		// An answer that is only seen counts once this write is acknowledged.
		if answer, answered := state.Answers[r.ID]; answered {
			answers[r.ID], mustWrite = answer, true
		}
	}
	switch {
	case state.Changed():
		l.Body, err = contents.Amend(d.store)
	case !mustWrite:
		err = errNothingToWrite
	}
	return answers, err
}

// worthApplying leaves out the puts and deletes that no other request depends on. There may
// be more of those than the head can hold, and their own senders or the next leader apply them.
func (d *delivery) worthApplying(letters []jobstate.Request) []jobstate.Request {
	wanted := map[string]bool{}
	for _, r := range d.requests {
		wanted[r.Job] = true
	}
	for _, r := range letters {
		wanted[r.Job] = wanted[r.Job] || !r.ChangesStore()
	}
	return slices.DeleteFunc(letters, func(r jobstate.Request) bool { return !wanted[r.Job] })
}

// jobsOf returns the jobs that requests are about, or nil for all.
func jobsOf(requests []jobstate.Request) []string {
	jobs := []string{}
	for _, r := range requests {
		// The limit on waiting triggers is for all jobs together.
		if r.Kind == jobstate.RequestForgetUnknown || r.Kind == jobstate.RequestTrigger {
			return nil
		}
		jobs = append(jobs, r.Job)
	}
	slices.Sort(jobs)
	return slices.Compact(jobs)
}
