package enginesim

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file has the invariants of a State. Only tests need them, so they read the unexported fields by reflection.

// field is an unexported one of T.
type field[T any] []int

func fieldOf[T any](name string) field[T] {
	found, exists := reflect.TypeFor[T]().FieldByName(name)
	if !exists {
		panic(fmt.Sprintf("%v has no field %s", reflect.TypeFor[T](), name))
	}
	return found.Index
}

func (f field[T]) in(owner *T) reflect.Value { return reflect.ValueOf(owner).Elem().FieldByIndex(f) }

var (
	stateOfEngine      = fieldOf[engine.Engine]("state")
	claimBytesOfState  = fieldOf[jobstate.State]("claimBytes")
	jobBytesOfState    = fieldOf[jobstate.State]("jobBytes")
	storedOfState      = fieldOf[jobstate.State]("stored")
	followersOfState   = fieldOf[jobstate.State]("followers")
	changedJobsOfState = fieldOf[jobstate.State]("changedJobs")
	sizeOfEntry        = fieldOf[jobstate.JobState]("size")
)

// state returns the engine's copy of the ledger, or nil if it has none. The judges only read it.
func (l *loop) state() *jobstate.State {
	return (*jobstate.State)(stateOfEngine.in(l.engine).UnsafePointer())
}

// totals is what a State keeps in step with its entries.
type totals struct{ claimBytes, jobBytes, storedJobs, storedBytes, gone, followers int64 }

// checkState requires sound entries, and totals that equal their sums.
func checkState(s *jobstate.State) error {
	var sums totals
	changed := 0
	for name, entry := range s.Jobs {
		if err := checkEntry(entry); err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
		sums.add(name, entry)
		if s.JobChanged(name) {
			changed++
		}
	}
	stored := storedOfState.in(s)
	kept := totals{
		claimBytes: claimBytesOfState.in(s).Int(), jobBytes: jobBytesOfState.in(s).Int(),
		storedJobs: stored.Field(0).Int(), storedBytes: stored.Field(1).Int(), gone: stored.Field(2).Int(),
	}
	if followers := followersOfState.in(s); followers.Len() > 0 {
		for _, list := range followers.Seq2() {
			kept.followers += int64(list.Len())
		}
	}
	if kept != sums {
		return fmt.Errorf("the State's totals are %+v, and its entries add up to %+v", kept, sums)
	}
	if listed := changedJobsOfState.in(s).Len(); listed < changed {
		return fmt.Errorf("%d entries have changed, and %d wait for a write", changed, listed)
	}
	return nil
}

func (t *totals) add(name string, entry *jobstate.JobState) {
	t.jobBytes += sizeOfEntry.in(entry).Int()
	for i := range entry.Claims {
		t.claimBytes += int64(len(entry.Claims[i].Checkpoint))
		if payload := entry.Claims[i].Payload; payload != nil {
			t.claimBytes += int64(len(*payload))
		}
	}
	if entry.After != "" {
		t.followers++
	}
	if entry.Stored != nil && !isNotification(name) {
		t.storedJobs++
		t.storedBytes += int64(600 + jobstate.Bulk(entry.Stored.Spec) + len(entry.Stored.Traceparent))
		if entry.Gone() {
			t.gone++
		}
	}
}

// checkEntry returns an error that goes on from the job's name.
func checkEntry(j *jobstate.JobState) error {
	var skips int64
	for _, n := range j.Skips {
		skips += n
	}
	switch b := j.Backfill; {
	case j.Mark.IsZero() || !j.Next.IsZero() && !j.Next.After(j.Mark):
		return errors.New("has no mark, or a next tick that is not after it")
	case skips != j.Counts[jobtype.Skipped]:
		return errors.New("has skipped ticks with no reason")
	case j.Move.Stage != jobstate.Owned && len(j.Claims)+len(j.Triggers) > 0:
		return errors.New("has runs, and is not this role's")
	case (j.WaitsForGroup == "") != j.WaitingSince.IsZero():
		return errors.New("waits for no group, or since no time")
	case j.Stored != nil && (j.Shadowed != nil || j.After != "" || len(j.FollowUps) > 0):
		return errors.New("is stored, and has parts of a configured job")
	case j.Gone() && (j.Stored.EndedAt.IsZero() || !j.Next.IsZero() || len(j.Triggers) > 0):
		return errors.New("is gone, and has no end or has more to do")
	case b != nil && (b.Failed > b.Done || b.Last.Before(b.First) || !b.Next.IsZero() && (b.Next.Before(b.First) || b.Next.After(b.Last))):
		return errors.New("has a backfill that is out of its range")
	}
	for i := range j.Claims {
		switch c := &j.Claims[i]; {
		case c.ClaimedAt.IsZero() || c.Reruns > c.Restarts || (c.Task == nil) != (c.Payload == nil):
			return fmt.Errorf("has a claim that lacks a part: %+v", *c)
		case c.Term != 0 && c.Unstarted, c.InterruptedAt.IsZero() == (c.State() == jobstate.ClaimInterrupted):
			return fmt.Errorf("has a claim in two states: %+v", *c)
		}
	}
	return nil
}

// compareEntries requires that a read gives back what the next leader needs of an entry.
func compareEntries(read, written *jobstate.JobState) error {
	sameClaim := func(a, b jobstate.Claim) bool {
		return a.Same(&b) && a.State() == b.State() && a.Cancelled == b.Cancelled && a.FollowsUp == b.FollowsUp && a.Group == b.Group &&
			a.Restarts == b.Restarts && a.Reruns == b.Reruns && a.HandedOver == b.HandedOver && a.Place == b.Place && bytes.Equal(a.Checkpoint, b.Checkpoint)
	}
	sameTrigger := func(a, b jobstate.Trigger) bool { return a.Request == b.Request && a.Cancelled == b.Cancelled }
	switch {
	case !read.Mark.Equal(written.Mark) || !read.Next.Equal(written.Next) || !read.QueuedThrough.Equal(written.QueuedThrough) || read.Backlog != written.Backlog:
		return errors.New("its ticks are not read as they were written")
	case !slices.EqualFunc(read.Claims, written.Claims, sameClaim):
		return errors.New("its claims are not read as they were written")
	case !slices.EqualFunc(read.Triggers, written.Triggers, sameTrigger) || !slices.Equal(read.FollowUps, written.FollowUps):
		return errors.New("its triggers and follow-ups are not read as they were written")
	case !samePointee(read.Backfill, written.Backfill):
		return errors.New("its backfill is not read as it was written")
	case !samePointee(read.Stored, written.Stored) || !samePointee(read.Shadowed, written.Shadowed):
		return errors.New("its spec is not read as it was written")
	case read.Paused != written.Paused || read.Move != written.Move || read.Failures != written.Failures:
		return errors.New("its pause, its role or its failures are not read as they were written")
	}
	return nil
}

func samePointee[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }
