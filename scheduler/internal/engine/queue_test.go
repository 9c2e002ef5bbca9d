package engine

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQueueGivesTheEarliestTicketAndOfEqualOnesTheOldest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tickets := make([]ticket, 20)
	var q queue
	// inOrder has the queued tickets, in the order in which they were given their times.
	var inOrder []*ticket
	for step := range 20_000 {
		changed := &tickets[random.IntN(len(tickets))]
		if first := q.first(); first != nil && random.IntN(2) == 0 {
			changed = first
		}
		var at time.Time
		if second := random.IntN(4); second > 0 {
			at = time.Unix(int64(second), 0)
		}
		if !changed.at.Equal(at) {
			inOrder = slices.DeleteFunc(inOrder, func(other *ticket) bool { return other == changed })
			if !at.IsZero() {
				inOrder = append(inOrder, changed)
			}
		}
		q.set(changed, at)

		var want *ticket
		if len(inOrder) > 0 {
			want = slices.MinFunc(inOrder, func(a, b *ticket) int { return a.at.Compare(b.at) })
		}
		if q.first() != want {
			t.Fatalf("after step %d the first ticket is %+v, want %+v", step, q.first(), want)
		}
	}
}
