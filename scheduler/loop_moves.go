package scheduler

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/layout"
)

// This file is the part of a termLoop that takes those steps of a job's change of role
// which follow an acknowledged write. jobstate/move.go has the rules.

const (
	// otherRolesTimeout bounds a read of the other roles' ledgers.
	otherRolesTimeout = 10 * time.Second
	// confirmTimeout bounds one that holds up the role's ticks.
	confirmTimeout = 2 * time.Second
	// The pause between the reads for arrivals grows from the first of these to the second.
	firstArrivalPause, longestArrivalPause = 250 * time.Millisecond, 4 * time.Second
)

// moves is what a loop knows of the jobs that change their role.
type moves struct {
	// others has the Stores of the process's other roles, and place their names.
	others []*backend.Store
	place  jobstate.Place

	// pending names the jobs whose entries are leaving or arriving.
	pending map[string]bool
	// reading is the read that is in flight, or nil. The next may begin at readAt.
	reading *otherRolesRead
	readAt  time.Time
	backoff retry.Backoff

	// confirming is the read that confirmOwners waits for, or nil.
	confirming *otherRolesRead

	readers sync.WaitGroup
}

// otherRolesRead is one read of the other roles' ledgers.
type otherRolesRead struct {
	// jobs names those that it is for. If they are arriving, they have been ever since before it began.
	jobs map[string]bool
	// done is closed once found is set.
	done  chan struct{}
	found []jobstate.OtherRole
}

// placeOf says where a job belongs, as the loop's role sees it.
func (l *termLoop) placeOf(job *definition) jobstate.Place {
	place := l.moves.place
	if job.task == nil && job.home != l.table.role && l.term != 0 {
		place.Belongs = job.home
	}
	return place
}

// mayRunHere is false for a job of another role, unless this one has yet to give it up.
func (l *termLoop) mayRunHere(s *slot) bool {
	entry := l.state.Jobs[s.name]
	return l.placeOf(s.job).Belongs == "" || entry != nil && entry.Stage() == jobstate.Owned
}

// noteMove follows a plan.
func (l *termLoop) noteMove(s *slot) {
	entry, m := l.state.Jobs[s.name], &l.moves
	if entry == nil {
		return
	}
	stage := entry.Stage()
	if stage != jobstate.Arriving && m.reading != nil {
		delete(m.reading.jobs, s.name)
	}
	if (stage == jobstate.Arriving || stage == jobstate.Leaving) && !m.pending[s.name] {
		if m.pending == nil {
			m.pending = map[string]bool{}
		}
		m.pending[s.name] = true
		m.readAt, m.backoff = time.Time{}, retry.Backoff{Min: firstArrivalPause, Max: longestArrivalPause}
	}
}

// reset is for a state that was read anew. Its plans find the moves again.
func (m *moves) reset() {
	m.pending = nil
	if m.reading != nil {
		clear(m.reading.jobs)
	}
}

// advanceMoves needs a loop with no write in flight, so that an entry with no change is an acknowledged one.
func (l *termLoop) advanceMoves() {
	m := &l.moves
	if m.reading != nil {
		select {
		case <-m.reading.done:
			l.finishArrivals()
		default:
		}
	}
	var arriving []string
	for name := range m.pending {
		entry, s := l.state.Jobs[name], l.slots[name]
		switch {
		case entry == nil || s == nil || s.job == nil:
			delete(m.pending, name)
		case l.state.JobChanged(name) || s.toPlan:
		case entry.Stage() == jobstate.Arriving:
			arriving = append(arriving, name)
		case entry.Stage() == jobstate.Leaving:
			l.state.FinishLeaving(name)
			l.log.Info("the job has left for another role", "job", name, "term", l.term, "to", entry.Move.To)
			l.hasAnswered = true // another role's leader waits for this write
			delete(m.pending, name)
		default:
			delete(m.pending, name)
		}
	}
	if len(arriving) > 0 && m.reading == nil && !l.monotonic.Before(m.readAt) {
		m.reading = l.readOtherRoles(arriving, otherRolesTimeout)
	}
}

// hurriesForMoves reports whether the next step of a move waits for a write.
func (l *termLoop) hurriesForMoves() bool {
	for name := range l.moves.pending {
		if l.state.JobChanged(name) {
			return true
		}
	}
	return false
}

// confirmOwners reports whether the loop may plan. A further role may have been out of the config, and
// its jobs resumed elsewhere. An operator does that only while no replica has the role, so
// one look in the life of a process is enough.
func (l *termLoop) confirmOwners() (confirmed bool) {
	m := &l.moves
	if m.place.Main || len(m.others) == 0 {
		return true
	}
	if m.confirming != nil {
		select {
		case <-m.confirming.done:
			l.finishConfirming()
		default:
			return false
		}
	}
	var unconfirmed []string
	for _, s := range l.toPlan {
		if s.configured != nil && s.configured.home == l.table.role && !l.table.confirmed[s.name] && l.ownsConfigured(s.name) {
			unconfirmed = append(unconfirmed, s.name)
		}
	}
	if len(unconfirmed) > 0 {
		m.confirming = l.readOtherRoles(unconfirmed, confirmTimeout)
	}
	return len(unconfirmed) == 0
}

func (l *termLoop) ownsConfigured(job string) bool {
	entry := l.state.Jobs[job]
	return entry != nil && entry.Stored == nil && entry.Stage() == jobstate.Owned
}

func (l *termLoop) finishConfirming() {
	read := l.moves.confirming
	l.moves.confirming = nil
	for _, other := range read.found {
		if other.Err != nil {
			l.log.Warn("another role cannot be read, so this one takes its jobs to be still its own", "term", l.term, "other", other.Role, "err", other.Err)
		}
	}
	for name := range read.jobs {
		if !l.ownsConfigured(name) {
			continue
		}
		later := l.state.ArriveAgainIfSuperseded(name, read.found)
		if later == "" {
			l.confirm(name)
		} else {
			l.log.Warn("the job was resumed in another role, and must arrive from there", "job", name, "term", l.term, "other", later)
		}
	}
}

func (l *termLoop) confirm(job string) {
	if l.table.confirmed == nil {
		l.table.confirmed = map[string]bool{}
	}
	l.table.confirmed[job] = true
}

func (l *termLoop) readOtherRoles(jobs []string, timeout time.Duration) *otherRolesRead {
	m := &l.moves
	read := &otherRolesRead{jobs: map[string]bool{}, done: make(chan struct{}), found: make([]jobstate.OtherRole, len(m.others))}
	for _, name := range jobs {
		read.jobs[name] = true
	}
	m.readers.Go(func() {
		ctx, cancel := context.WithTimeout(l.claimCtx, timeout)
		defer cancel()
		var each sync.WaitGroup
		for i, store := range m.others {
			each.Go(func() { read.found[i] = readOtherRole(ctx, store, jobs) })
		}
		each.Wait()
		close(read.done)
		l.table.signal()
	})
	return read
}

func readOtherRole(ctx context.Context, store *backend.Store, jobs []string) jobstate.OtherRole {
	contents, err := layout.Read(ctx, store, jobs)
	if err != nil {
		return jobstate.OtherRole{Role: store.Role, Err: err}
	}
	return jobstate.OtherRole{Role: store.Role, State: contents.State}
}

func (l *termLoop) finishArrivals() {
	m := &l.moves
	read := m.reading
	m.reading = nil
	for _, name := range slices.Sorted(maps.Keys(read.jobs)) {
		entry, s := l.state.Jobs[name], l.slots[name]
		if entry == nil || entry.Stage() != jobstate.Arriving || s == nil || s.job == nil {
			continue
		}
		obstacleBefore := entry.Move.Obstacle
		arrived, movedIn := l.state.Arrive(name, l.table.role, read.found)
		switch {
		case arrived:
			delete(m.pending, name)
			l.confirm(name)
			l.planSoon(s)
		case obstacleBefore == "":
			l.log.Warn("the job waits to arrive in its role", "job", name, "term", l.term, "reason", entry.Move.Obstacle)
		}
		if movedIn {
			l.log.Info("the job has arrived from another role", "job", name, "term", l.term)
		}
		if arrived && (movedIn || obstacleBefore != "") {
			s.arrived = l.now
		}
		if !arrived && !m.readAt.After(l.monotonic) {
			m.readAt = l.monotonic.Add(m.backoff.Next())
		}
	}
}

// timeToNextRead is how long arrivals wait for their next read, or clockCheck if none does.
func (l *termLoop) timeToNextRead() time.Duration {
	if wait := l.moves.readAt.Sub(l.monotonic); len(l.moves.pending) > 0 && wait > 0 {
		return wait
	}
	return clockCheck
}
