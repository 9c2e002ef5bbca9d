package engine

import (
	"container/heap"
	"time"
)

// ticket is a job's place in a queue.
type ticket struct {
	slot *slot
	// at orders the queue. It is zero while the ticket is in none.
	at time.Time
	// number counts up with each ticket that the queue is given, and index is the ticket's place in the heap.
	number uint64
	index  int
}

// queue has the ticket with the earliest time first.
type queue struct {
	tickets []*ticket
	// issued is the last ticket's number.
	issued uint64
	// byName orders tickets of the same time by their jobs' names, and not by their numbers.
	byName bool
}

// first returns nil for an empty queue.
func (q *queue) first() *ticket {
	if len(q.tickets) == 0 {
		return nil
	}
	return q.tickets[0]
}

// set puts a ticket in the queue or moves it. The zero time takes it out.
func (q *queue) set(t *ticket, at time.Time) {
	if t.at.Equal(at) {
		return
	}
	wasQueued := !t.at.IsZero()
	q.issued++
	t.at, t.number = at, q.issued
	switch {
	case at.IsZero():
		heap.Remove(q, t.index)
	case wasQueued:
		heap.Fix(q, t.index)
	default:
		heap.Push(q, t)
	}
}

// The methods below are for package heap.

func (q *queue) Len() int { return len(q.tickets) }

func (q *queue) Less(i, j int) bool {
	a, b := q.tickets[i], q.tickets[j]
	switch order := a.at.Compare(b.at); {
	case order != 0:
		return order < 0
	case q.byName:
		return a.slot.name < b.slot.name
	}
	return a.number < b.number
}

func (q *queue) Swap(i, j int) {
	q.tickets[i], q.tickets[j] = q.tickets[j], q.tickets[i]
	q.tickets[i].index, q.tickets[j].index = i, j
}

func (q *queue) Push(element any) {
	t := element.(*ticket)
	t.index = len(q.tickets)
	q.tickets = append(q.tickets, t)
}

func (q *queue) Pop() any {
	last := len(q.tickets) - 1
	t := q.tickets[last]
	q.tickets[last] = nil
	q.tickets = q.tickets[:last]
	return t
}
