package scheduler

import (
	"container/heap"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// slot is what a loop knows of one job, beside the job's stored state.
type slot struct {
	name string
	// job is configured or, if that is nil, made from the entry's spec. It is nil if the
	// job was removed while a run of it was going, and between the plans of an idle stored job.
	job, configured *definition
	// runs holds the runs that are claimed or going, oldest first.
	runs []*run
	// busyIndex is the slot's place in the loop's busy list, while it has runs.
	busyIndex int

	// dropped says that the loop has let go of the slot, though a list may still have it.
	dropped bool
	// toPlan says that the slot is in the loop's list of that name.
	toPlan bool
	// wake is when the job needs its next plan, or zero. index is its place in
	// the wakeQueue, or notQueued.
	wake  time.Time
	index int
	// wakesForTick is that of the last plan's decision.
	wakesForTick bool
	// waitsFor is the room in whose waiting list the slot is.
	waitsFor jobstate.Room
	// turn is the slot's place in its group's queue, or nil.
	turn *turn

	// arrived is when the job came to be this role's after a wait, or zero.
	arrived time.Time
	// scheduleError says how the schedule failed in the last plan, or is empty.
	scheduleError string
	// published is what the table has of the job's trouble, or nil for none.
	published *Trouble
	// warned is when an error about the job was last logged.
	warned time.Time
}

const notQueued = -1

// wakeQueue is a heap of the slots that wait for a time.
type wakeQueue []*slot

// earliest returns the first time that a slot waits for, or zero.
func (q wakeQueue) earliest() time.Time {
	if len(q) == 0 {
		return time.Time{}
	}
	return q[0].wake
}

// set makes s wait for a time, or for none if that is zero.
func (q *wakeQueue) set(s *slot, wake time.Time) {
	if s.wake.Equal(wake) {
		return
	}
	s.wake = wake
	switch {
	case wake.IsZero():
		heap.Remove(q, s.index)
	case s.index == notQueued:
		heap.Push(q, s)
	default:
		heap.Fix(q, s.index)
	}
}

func (q wakeQueue) Len() int           { return len(q) }
func (q wakeQueue) Less(i, j int) bool { return q[i].wake.Before(q[j].wake) }

func (q wakeQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *wakeQueue) Push(element any) {
	s := element.(*slot)
	s.index = len(*q)
	*q = append(*q, s)
}

func (q *wakeQueue) Pop() any {
	last := len(*q) - 1
	s := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	s.index = notQueued
	return s
}
