package mailbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
)

// This file delivers puts and deletes. Unlike an operator's requests, they do not pass by
// a leader that is busy, since that would write the head beyond its budget.

const firstRowPoll = time.Millisecond

var tooManyWaiting = jobstate.Answer{Refusal: "too many requests are waiting for a leader", Cause: jobstate.CauseFull}

// runPatiently is run for puts and deletes.
func (d *delivery) runPatiently(ctx context.Context) error {
	roundTrip, err := d.postWhenThereIsRoom(ctx)
	if err != nil || len(d.answers) == len(d.requests) {
		return d.conclude(err)
	}
	if !d.posted {
		return d.conclude(d.applyDirectly(ctx))
	}
	seenWaiting := time.Now()
	for {
		if d.store.Rows == nil {
			d.awaitAnswers(ctx, roundTrip)
		} else if seenWaiting, err = d.awaitRemoval(ctx, roundTrip, seenWaiting); err != nil {
			return d.conclude(err)
		}
		if len(d.answers) == len(d.requests) {
			return nil
		}
		if d.leaderIsAtWork(ctx) && d.lettersWait(ctx) {
			continue
		}
		// A row may have been taken by a leader meanwhile, which only a further look shows.
		err = d.applyDirectly(ctx)
		if err != nil || d.store.Rows == nil || len(d.answers) == len(d.requests) {
			return d.conclude(err)
		}
	}
}

func (d *delivery) postWhenThereIsRoom(ctx context.Context) (roundTrip time.Duration, err error) {
	backoff := retry.Backoff{Max: time.Second}
	for {
		d.wasFull = false
		roundTrip, err = d.post(ctx)
		switch {
		case err != nil || !d.wasFull:
			return roundTrip, err
		case !d.leaderIsAtWork(ctx) && ctx.Err() == nil:
			d.refuseAll(tooManyWaiting)
			return roundTrip, nil
		case !retry.Sleep(ctx, backoff.Next()):
			return roundTrip, fmt.Errorf("%w: %w", backend.ErrFull, ctx.Err())
		}
	}
}

func (d *delivery) refuseAll(answer jobstate.Answer) {
	for _, r := range d.requests {
		d.answers[r.ID] = answer
	}
}

// leaveForFirstLeader posts to a role that has no ledger yet, in which no answer could be written.
func (d *delivery) leaveForFirstLeader(ctx context.Context, box backend.Mailbox) error {
	var promised []jobstate.Request
	for _, r := range d.requests {
		if r.Kind == jobstate.RequestPut && !r.TaskKnown {
			d.answers[r.ID] = jobstate.Answer{Refusal: "the role has never had a leader", Cause: jobstate.CauseUnknownTask}
			continue
		}
		r.Promised = r.Kind == jobstate.RequestPut
		promised = append(promised, r)
	}
	letters, err := lettersOf(promised, 0)
	if err != nil || len(letters) == 0 {
		return err
	}
	if d.store.Rows != nil {
		if err := d.store.Rows.Prepare(ctx); err != nil {
			return err
		}
	}
	var answer jobstate.Answer
	switch err := d.postLetters(ctx, box, letters); {
	case errors.Is(err, backend.ErrFull):
		answer = jobstate.Answer{Refusal: "too many requests are waiting for the role's first leader", Cause: jobstate.CauseFull}
	case err != nil:
		d.mayBePosted = !backend.IsDenied(err)
		return err
	}
	for _, r := range promised {
		d.answers[r.ID] = answer
	}
	return nil
}

func (d *delivery) unanswered() (ids []string) {
	for _, r := range d.requests {
		if _, answered := d.answers[r.ID]; !answered {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// awaitRemoval is awaitAnswers where letters are rows. seenWaiting is when the letters
// that have no answer were last known to be in the mailbox, and so is the time that it returns.
func (d *delivery) awaitRemoval(ctx context.Context, roundTrip time.Duration, seenWaiting time.Time) (time.Time, error) {
	began := time.Now()
	deadline := began.Add(patience + patientTrips*roundTrip)
	// The leader needs a read and a write, so a look before that would only take its processor.
	pause := min(max(firstRowPoll, 2*roundTrip), maxPollPause)
	for len(d.answers) < len(d.requests) && time.Now().Before(deadline) {
		if !retry.Sleep(ctx, pause) {
			return seenWaiting, ctx.Err()
		}
		pause = min(max(firstRowPoll, time.Since(began)/4), maxPollPause)
		asked, ids := time.Now(), d.unanswered()
		waiting, err := d.store.Rows.Waiting(ctx, ids)
		if err != nil {
			return seenWaiting, err
		}
		if gone := slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(waiting, id) }); len(gone) > 0 {
			if err := d.answerGone(ctx, gone, seenWaiting); err != nil {
				return seenWaiting, err
			}
		}
		seenWaiting = asked
	}
	return seenWaiting, nil
}

// answerGone takes a letter that has gone and has no answer for a success. A refusal
// stays in the head for keepAnswer after its letter has gone.
func (d *delivery) answerGone(ctx context.Context, ids []string, seenWaiting time.Time) error {
	asked := time.Now()
	l, _, err := ledger.Load(ctx, d.store)
	if err != nil {
		return err
	}
	notes, err := layout.ReadNotes(l)
	if err != nil {
		return err
	}
	for _, id := range ids {
		answer, found := notes.Answers[id]
		if !found && time.Since(seenWaiting) >= keepAnswer {
			return ledger.ErrUnsure
		}
		d.answers[id] = answer
	}
	if readsMailbox(l, notes) {
		d.sender.sawLeader.Store(&asked)
	}
	return nil
}

// leaderIsAtWork reports whether a leader that reads the mailbox has renewed its lock lately.
func (d *delivery) leaderIsAtWork(ctx context.Context) bool {
	lock, err := d.store.Lock.Load(ctx)
	if err != nil || lock.Value.Holder == "" || d.store.Clock.Now().Sub(lock.Value.Renewed) > lock.Value.Lease/3 {
		return false
	}
	l, _, err := ledger.Load(ctx, d.store)
	if err != nil {
		return false
	}
	notes, err := layout.ReadNotes(l)
	return err == nil && readsMailbox(l, notes)
}

// lettersWait reports whether a letter with no answer is still in the mailbox. A row is,
// since awaitRemoval has just looked.
func (d *delivery) lettersWait(ctx context.Context) bool {
	if d.store.Rows != nil {
		return true
	}
	lacks, err := Lacks(ctx, d.store, d.unanswered()[0])
	return err == nil && !lacks
}
