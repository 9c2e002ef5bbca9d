package mailbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file is the part of a delivery that does without a leader's answer.

// lockPoll is how often a sender that may not write the head looks whether the term is over.
const lockPoll = 250 * time.Millisecond

var (
	errNoNudgeNeeded  = errors.New("no leader can write before it has read the mailbox")
	errEarlierRelease = errors.New("it is in the mailbox, but a replica of an earlier release may pass it over: repeat it once this release leads")
)

// promiseOrRefuse decides the requests before they are posted, and marks those that it accepts as promised.
func (d *delivery) promiseOrRefuse(ctx context.Context, l ledger.Head) error {
	view, err := d.view(ctx, entriesFor(d.open))
	if err != nil {
		return err
	}
	answers := view.State.Foresee(d.open, d.backend.Clock.Now())
	for i, r := range d.open {
		answer := answers[r.ID]
		lacksLeadersWord := answer.UnknownJob || r.Kind == jobstate.RequestForgetUnknown
		switch {
		case l.Term == 0 && r.Kind == jobstate.RequestPut && !r.TaskKnown:
			answers[r.ID] = jobstate.Answer{Refusal: neverLed, Cause: jobstate.CauseUnknownTask}
		case l.Term == 0 && lacksLeadersWord:
			answers[r.ID] = jobstate.Answer{Refusal: neverLed, UnknownJob: answer.UnknownJob}
		case answer.Refusal == "":
			d.open[i].Promised = true
			delete(answers, r.ID)
		}
	}
	d.take(answers)
	if table, isTable := d.letters.(Table); isTable && l.Term == 0 && len(d.open) > 0 {
		// No leader has made the tables yet. If this fails, the post says what is missing.
		_ = table.Prepare(ctx)
	}
	return nil
}

const neverLed = "the role has never had a leader"

// entriesFor picks the entries that decide the requests.
func entriesFor(requests []jobstate.Request) (selection resting.Selection) {
	for _, r := range requests {
		isAboutAny := r.Kind == jobstate.RequestForgetUnknown || r.Kind == jobstate.RequestEach && len(r.Jobs) == 0
		// The limit on waiting triggers is for all jobs together.
		selection.Held = selection.Held || isAboutAny || r.Kind == jobstate.RequestTrigger && !r.Promised
		selection.Names = append(selection.Names, r.Named()...)
	}
	slices.Sort(selection.Names)
	selection.Names = slices.Compact(selection.Names)
	return selection
}

// answerInLeadersPlace decides the posted requests, each at its place among the waiting ones.
// It takes those answers once no leader can act against them.
func (d *delivery) answerInLeadersPlace(ctx context.Context) error {
	asked := time.Now()
	view, err := d.view(ctx, entriesFor(d.open))
	if err != nil {
		return err
	}
	d.take(view.State.Answers)

	// verdicts has what a leader could not tell from the letters themselves.
	verdicts := map[string]bool{}
	allWait, mustStop := true, false
	for _, r := range d.open {
		answer, waits := view.Waiting[r.ID]
		if accepted := answer.Refusal == ""; waits && (!accepted || !r.Promised) {
			verdicts[r.ID] = accepted
		}
		allWait = allWait && waits
		mustStop = mustStop || r.Stops() || r.Kind == jobstate.RequestYield
	}
	if allWait {
		d.lookedAt, d.lostTrack = asked, false
	}
	if len(verdicts) > 0 {
		err = d.sender.inTurn(ctx, func(ctx context.Context) error { return d.postVerdicts(ctx, verdicts) })
	}
	mayWrite := view.Ledger.Term > 0 && !view.Ledger.Released
	lateWriteMayLand := false
	if err == nil && (len(verdicts) > 0 || mustStop && mayWrite) {
		err = d.sender.inTurn(ctx, d.nudge)
		if backend.IsDenied(err) {
			lateWriteMayLand, err = d.outlastTerm(ctx)
		}
	}
	if err == nil && len(d.open) > 0 && (len(verdicts) > 0 || !allWait) {
		_, err = d.look(ctx) // a leader's answer that came before the verdict stands
	}
	for id, accepted := range verdicts {
		if accepted {
			continue
		}
		// After a failover of the database, a leader would heed the withdrawal and not its own answer.
		if answer, found := d.answers[id]; found && answer.Refusal == "" {
			delete(d.answers, id)
			err = cmp.Or(err, ledger.ErrUnsure)
		} else if !found && lateWriteMayLand {
			err = cmp.Or(err, fmt.Errorf("its leader has not answered, but would probably have refused it: %s", view.Waiting[id].Refusal))
		}
	}
	if err == nil && len(d.open) > 0 && d.mayMeetEarlierRelease(ctx, view.Ledger) {
		return errEarlierRelease
	}
	if err == nil && !d.lostTrack {
		d.take(view.Waiting)
	}
	return err
}

// mayMeetEarlierRelease reports whether a leader may pass over the open requests. The first release
// reads no mailbox, and the second, which may also lead next, refuses to change many jobs by one letter.
func (d *delivery) mayMeetEarlierRelease(ctx context.Context, l ledger.Head) bool {
	if l.Term == 0 || l.Format == ledger.Format {
		return false
	}
	changesAll := slices.ContainsFunc(d.open, func(r jobstate.Request) bool {
		return r.Kind == jobstate.RequestPauseAll || r.Kind == jobstate.RequestResumeAll || r.Kind == jobstate.RequestEach
	})
	return changesAll || isScheduling(l) && d.leaderIsAtWork(ctx)
}

func (d *delivery) postVerdicts(ctx context.Context, verdicts map[string]bool) error {
	letters, err := lettersOf([]jobstate.Request{{ID: NewID(), Kind: jobstate.RequestVerdict, Verdicts: verdicts}})
	if err != nil {
		return err
	}
	post, err := d.letters.BeginPost(ctx)
	if err != nil {
		return err
	}
	_, err = post(ctx, letters)
	return err
}

// nudge writes the head and changes no entry, so that the leader reads the mailbox before its next write.
func (d *delivery) nudge(ctx context.Context) error {
	err := ledger.WriteAsOutsider(ctx, d.backend, func(l *ledger.Head) error {
		if err := d.takeFromHead(*l); err != nil {
			return err
		}
		if len(d.open) == 0 || l.Term == 0 || l.Released {
			return errNoNudgeNeeded
		}
		// An Elector with no Scheduler reads only the head.
		l.Yield = l.Yield || slices.ContainsFunc(d.open, func(r jobstate.Request) bool { return r.Kind == jobstate.RequestYield && r.Term == l.Term })
		return nil
	})
	if errors.Is(err, errNoNudgeNeeded) {
		return nil
	}
	return err
}

// outlastTerm takes the place of a nudge for a sender that may not write the head. It waits until
// the leader has answered, or the term that is the latest now is over. If the term has only run out,
// it starts no job any more, but a write that it has sent may still land.
func (d *delivery) outlastTerm(ctx context.Context) (ranOut bool, _ error) {
	first, _, err := ledger.Load(ctx, d.backend)
	if err != nil {
		return false, err
	}
	var (
		renewal      backend.Version // the version of the lock that the term's leader was last seen to hold
		renewalSince time.Time
	)
	for l := first; ; {
		// A term's first write shows that its fence is durable, and that it has read the mailbox.
		if len(d.open) == 0 || l.Term == 0 || l.Released || l.Term > first.Term && l.Sequence > 0 {
			return false, nil
		}
		asked := time.Now()
		lock, err := d.backend.Lock.Load(ctx)
		switch {
		case err != nil:
			return false, err
		case renewalSince.IsZero(), lock.Value.Incarnation == first.Incarnation && lock.Version != renewal:
			renewal, renewalSince = lock.Version, time.Now()
		case asked.Sub(renewalSince) >= first.Lease: // on this process's clock, as a follower counts it
			return true, nil
		}
		if !retry.Sleep(ctx, lockPoll) {
			return false, fmt.Errorf("it is in the mailbox, but with no right to write the ledger this call has to wait until a leader answers or its lease of %v ends: %w", first.Lease, ctx.Err())
		}
		l, err = d.look(ctx)
		if err == nil && d.isConsumed() {
			l, _, err = ledger.Load(ctx, d.backend)
		}
		if err != nil {
			return false, err
		}
	}
}
