package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/ledger"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// Wait returns the final result of the triggered run with the given ID, once it has one. It lasts through the
// run's retries, and follows its job to another of the Control's roles. The ledger keeps the results of the
// last 32 triggers, and of up to 256 for a minute.
func (c *Control) Wait(ctx context.Context, id string) (Result, error) {
	backoff := retry.Backoff{Max: time.Second}
	wasMissing := false
	for {
		seen, err := c.lookForRun(ctx, id)
		isMissing := err == nil && (seen.stage == runMissing || seen.stage == runMissingInOwner)
		switch {
		case seen.stage == runEnded:
			return seen.result, nil
		case seen.stage == runRefused:
			return Result{}, fmt.Errorf("%w: the trigger was accepted, but then: %s", ErrRefused, seen.refusal)
		case seen.stage == runOwed:
		case errors.Is(err, ledger.ErrUnreadable):
			return Result{}, err
		case seen.stage == runHandedOn && !slices.Contains(c.Roles(), seen.movedTo):
			return Result{}, fmt.Errorf("%w %.160q: it has moved to role %q with its job", ErrNoResult, id, seen.movedTo)
		case isMissing && wasMissing:
			return Result{}, fmt.Errorf("%w %.160q; the history may", ErrNoResult, id)
		}
		// The job's entry may have been read later than the results, which the next read shows.
		wasMissing = isMissing
		if !retry.Sleep(ctx, backoff.Next()) {
			return Result{}, errors.Join(ctx.Err(), err)
		}
	}
}

// runStage is what one role knows of a triggered run. Of several roles, the highest counts.
type runStage int

const (
	runMissing runStage = iota
	// runHandedOn has left the role with its job. The entry still has it, also once the next role has ended it.
	runHandedOn
	// runMissingInOwner is missing in the role that has its job.
	runMissingInOwner
	runRefused
	runEnded
	// runOwed comes last, since failed work that is retried has had a result.
	runOwed
)

// sighting has the field that goes with its stage.
type sighting struct {
	stage   runStage
	movedTo string
	refusal string
	result  Result
}

// lookForRun returns what the roles that can be read know, and the errors of the others.
func (c *Control) lookForRun(ctx context.Context, id string) (sighting, error) {
	look := func(client *roleClient, ctx context.Context) (sighting, error) { return client.lookForRun(ctx, id) }
	replies := askEach(ctx, c, look, func(seen sighting) bool { return seen.stage >= runRefused })
	best := slices.MaxFunc(replies, func(a, b reply[sighting]) int { return cmp.Compare(a.value.stage, b.value.stage) })
	return best.value, joinErrors(replies)
}

func (c *roleClient) lookForRun(ctx context.Context, id string) (sighting, error) {
	job, request := jobstate.JobOfRunID(id), jobstate.RequestOfRunID(id)
	contents, err := c.store.Get(ctx, []string{job})
	if err != nil {
		return sighting{}, err
	}
	state := contents.State
	_, isInMailbox := contents.Waiting[request]
	switch {
	case state.Awaits(id) && state.Jobs[job].Stage() != jobstate.Owned:
		return sighting{stage: runHandedOn, movedTo: cmp.Or(state.Jobs[job].Move.To, c.backend.Role)}, nil
	case state.Awaits(id) || isInMailbox:
		return sighting{stage: runOwed}, nil
	}
	for _, finished := range slices.Backward(state.Finished) {
		if r := finished.Value.Result; r.ID == id {
			r.Role = c.label
			return sighting{stage: runEnded, result: r}, nil
		}
	}
	if refusal := state.Answers[request].Refusal; refusal != "" {
		return sighting{stage: runRefused, refusal: refusal}, nil
	}
	if ownershipOf(state.Jobs[job]) == owningEntry {
		return sighting{stage: runMissingInOwner}, nil
	}
	return sighting{}, nil
}
