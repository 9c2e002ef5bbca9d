package enginesim

import (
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
	checkpointsOfState = fieldOf[jobstate.State]("checkpointBytes")
	keptBytesOfState   = fieldOf[jobstate.State]("keptBytes")
	jobBytesOfState    = fieldOf[jobstate.State]("jobBytes")
	storedOfState      = fieldOf[jobstate.State]("stored")
	followersOfState   = fieldOf[jobstate.State]("followers")
	changedJobsOfState = fieldOf[jobstate.State]("changedJobs")
	sizeOfEntry        = fieldOf[jobstate.JobState]("size")
	keptBytesOfEntry   = fieldOf[jobstate.JobState]("kept")
)

// state returns the engine's copy of the ledger, or nil if it has none. The judges only read it.
func (l *loop) state() *jobstate.State {
	return (*jobstate.State)(stateOfEngine.in(l.engine).UnsafePointer())
}

// totals is what a State keeps in step with its entries.
type totals struct{ checkpointBytes, keptBytes, jobBytes, storedJobs, storedBytes, gone, followers int64 }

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
		checkpointBytes: checkpointsOfState.in(s).Int(), keptBytes: keptBytesOfState.in(s).Int(), jobBytes: jobBytesOfState.in(s).Int(),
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
	t.keptBytes += keptBytesOfEntry.in(entry).Int()
	for i := range entry.Owed {
		t.checkpointBytes += int64(len(entry.Owed[i].Checkpoint))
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
	case j.Move.Stage != jobstate.Owned && hasItem(j, isGoing):
		return errors.New("has runs, and is not this role's")
	case (j.WaitsForGroup == "") != j.WaitingSince.IsZero():
		return errors.New("waits for no group, or since no time")
	case j.Stored != nil && (j.Shadowed != nil || j.After != ""):
		return errors.New("is stored, and has parts of a configured job")
	case j.Gone() && (j.Stored.EndedAt.IsZero() || !j.Next.IsZero()):
		return errors.New("is gone, and has no end or has more to do")
	case b != nil && (b.Failed > b.Done || b.Last.Before(b.First) || b.Failed < 0 || b.Done > b.Total):
		return errors.New("has a backfill that is out of its range")
	}
	for i := range j.Owed {
		if err := checkItem(&j.Owed[i]); err != nil {
			return fmt.Errorf("%w: %+v", err, j.Owed[i])
		}
	}
	return nil
}

func checkItem(o *jobstate.Owed) error {
	switch s := o.Stretch; {
	case isGoing(o) && o.ClaimedAt.IsZero(), o.Reruns > o.Restarts, o.Forgiven > o.Failures, isKept(o) && o.Failure == nil:
		return errors.New("has a run that lacks a part")
	case (o.State == jobstate.Running) != (o.Term != 0), !o.InterruptedAt.IsZero() && o.State != jobstate.Waiting:
		return errors.New("has a run in two states")
	case s != nil && (isGoing(o) || s.Count < 2 || !s.Last.Equal(lastTickOf(o))):
		return fmt.Errorf("has the stretch %+v, which is going or whose count is wrong", *s)
	}
	return nil
}

// compareEntries requires that a read gives back what the next leader needs of an entry.
func compareEntries(read, written *jobstate.JobState) error {
	sameItem := func(a, b jobstate.Owed) bool { return reflect.DeepEqual(a, b) }
	switch {
	case !read.Mark.Equal(written.Mark) || !read.Next.Equal(written.Next):
		return errors.New("its ticks are not read as they were written")
	case !slices.EqualFunc(read.Owed, written.Owed, sameItem):
		return fmt.Errorf("its queue is read as %+v, and was written as %+v", read.Owed, written.Owed)
	case !samePointee(read.Backfill, written.Backfill):
		return errors.New("its backfill is not read as it was written")
	case !samePointee(read.Stored, written.Stored) || !samePointee(read.Shadowed, written.Shadowed):
		return errors.New("its spec is not read as it was written")
	case !samePointee(read.Pause, written.Pause) || read.Exempt != written.Exempt || !read.Move.Equal(written.Move) || read.Failures != written.Failures:
		return errors.New("its pause, its role or its failures are not read as they were written")
	}
	return nil
}

func samePointee[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }
