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
	// number counts up with each ticket that the queue is given.
	number uint64
	// index is the ticket's place in the heap, if it has no previous one.
	index int
	// Tickets that were given the same time one after another form a chain, and only its first is in the heap.
	previous, next *ticket
}

// queue has the ticket with the earliest time first. Many jobs are due at the same
// instant, and those come and go with no work on the heap.
type queue struct {
	heap []*ticket
	// latest is the ticket that was given its time last, while that is in the queue. issued is its number.
	latest *ticket
	issued uint64
	// byName orders tickets of the same time by their jobs' names, and not by their numbers.
	byName bool
}

// first returns nil for an empty queue.
func (q *queue) first() *ticket {
	if len(q.heap) == 0 {
		return nil
	}
	return q.heap[0]
}

// set puts a ticket in the queue or moves it. The zero time takes it out.
func (q *queue) set(t *ticket, at time.Time) {
	if t.at.Equal(at) {
		return
	}
	if !t.at.IsZero() {
		q.remove(t)
	}
	t.at = at
	if at.IsZero() {
		return
	}
	q.issued++
	t.number = q.issued
	if q.latest != nil && q.latest.at.Equal(at) && !q.byName {
		t.previous, q.latest.next = q.latest, t
	} else {
		heap.Push(q, t)
	}
	q.latest = t
}

func (q *queue) remove(t *ticket) {
	switch {
	case t.previous != nil:
		t.previous.next = t.next
	case t.next != nil: // no other ticket comes between two of a chain
		t.next.index, q.heap[t.index] = t.index, t.next
	default:
		heap.Remove(q, t.index)
	}
	if t.next != nil {
		t.next.previous = t.previous
	}
	if q.latest == t {
		q.latest = nil
	}
	t.previous, t.next = nil, nil
}

// The methods below are for package heap.

func (q *queue) Len() int { return len(q.heap) }

func (q *queue) Less(i, j int) bool {
	a, b := q.heap[i], q.heap[j]
	switch order := a.at.Compare(b.at); {
	case order != 0:
		return order < 0
	case q.byName:
		return a.slot.name < b.slot.name
	}
	return a.number < b.number
}

func (q *queue) Swap(i, j int) {
	q.heap[i], q.heap[j] = q.heap[j], q.heap[i]
	q.heap[i].index, q.heap[j].index = i, j
}

func (q *queue) Push(element any) {
	t := element.(*ticket)
	t.index = len(q.heap)
	q.heap = append(q.heap, t)
}

func (q *queue) Pop() any {
	last := len(q.heap) - 1
	t := q.heap[last]
	q.heap[last] = nil
	q.heap = q.heap[:last]
	return t
}
