package scheduler

import (
	"container/heap"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file is the part of a termLoop that keeps groups within their limits. An ordinary
// plan has no room in a group, and so puts the job in the group's queue. After all
// such plans, the jobs that have waited longest are planned again, with room.

// group is what a loop knows of one.
type group struct {
	// runs counts those that are claimed or going, including adopted ones.
	runs  int
	queue turnQueue
}

// turn is a place in a group's queue. It is void unless its slot still points to it.
type turn struct {
	slot  *slot
	group string
	since time.Time
}

func (l *termLoop) groupOf(name string) *group {
	if l.groups[name] == nil {
		l.groups[name] = &group{}
	}
	return l.groups[name]
}

func (l *termLoop) countInGroup(r *run, n int) {
	if r.job.Group != "" {
		l.groupOf(r.job.Group).runs += n
	}
}

// setTurn makes a slot's place agree with its last plan.
func (l *termLoop) setTurn(s *slot, decision *jobstate.Decision) {
	switch {
	case decision.WaitsFor != jobstate.RoomInGroup:
		s.turn = nil
	case s.turn == nil || s.turn.group != s.job.Group || !s.turn.since.Equal(decision.WaitingSince):
		s.turn = &turn{slot: s, group: s.job.Group, since: decision.WaitingSince}
		heap.Push(&l.groupOf(s.job.Group).queue, s.turn)
	}
}

// admitToGroups lets in at least one job of each group that has room, even if the batch is full.
func (l *termLoop) admitToGroups() {
	for name, g := range l.groups {
		for len(g.queue) > 0 && g.runs < l.shared.groups[name].MaxConcurrent {
			first := g.queue[0]
			s := first.slot
			if s.turn == first && s.job != nil && s.job.StartsProcess && !l.processes.hasRoom() {
				break
			}
			heap.Pop(&g.queue)
			if s.turn != first {
				continue
			}
			s.turn = nil
			l.define(s)
			if s.job == nil || s.job.Group != name {
				l.planSoon(s)
				continue
			}
			l.plan(s, 1)
			if !l.batchHasRoom() {
				break
			}
		}
	}
}

// turnQueue is a heap with the turn that has waited longest on top.
type turnQueue []*turn

func (q turnQueue) Len() int      { return len(q) }
func (q turnQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }

func (q turnQueue) Less(i, j int) bool {
	if q[i].since.Equal(q[j].since) {
		return q[i].slot.name < q[j].slot.name
	}
	return q[i].since.Before(q[j].since)
}

func (q *turnQueue) Push(element any) { *q = append(*q, element.(*turn)) }

func (q *turnQueue) Pop() any {
	last := len(*q) - 1
	t := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	return t
}
