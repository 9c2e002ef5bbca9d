package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file decides which lanes of resting jobs to read, and how far.

const (
	// A lane is read once it has a wake within lead, and then for step further.
	lead, step = time.Second, 250 * time.Millisecond
	// maxPage bounds what one read takes of a lane. The first of a term takes firstPage, so that the first run comes soon.
	maxPage, firstPage = 2000, 200
)

// window is how far the leader has read the resting jobs. It begins anew with each read of the state.
type window struct {
	// lanes is in the order of their first use.
	lanes  []*lane
	byLane map[jobstate.Lane]*lane
	// hasRead says that some lane has been read.
	hasRead bool
	// mayBeMended says that the catalog has changed since the broken lanes were scanned.
	mayBeMended bool
}

// lane is a [jobstate.Lane] as the leader reads it.
type lane struct {
	jobstate.Lane
	// The state has every job whose wake is not after reached, except some with a wake from passed on.
	reached resting.Wake
	passed  resting.Time
	// use says what the leader does with the lane at present.
	use use
	// pending is about how many of its jobs are in the state, and have yet to run.
	pending int
}

type use int

const (
	// unused is not read. A job that leaves the state is not read again before the lane is served.
	unused use = iota
	// searched is likewise, but is read once for the claims that an earlier leader has left.
	searched
	// scanned is likewise, but is read once to its end.
	scanned
	// served is read as its wakes come.
	served
	// emptied is read whatever the time, since it has too many jobs.
	emptied
)

func (w *window) laneOf(key jobstate.Lane, state *jobstate.State) *lane {
	if w.byLane[key] == nil {
		if w.byLane == nil {
			w.byLane = map[jobstate.Lane]*lane{}
		}
		w.byLane[key] = &lane{Lane: key, reached: state.Start(key), passed: resting.Never}
		w.lanes = append(w.lanes, w.byLane[key])
	}
	return w.byLane[key]
}

// decideUses follows each change of the state's tallies or pauses, at the latest before a read.
func (w *window) decideUses(state *jobstate.State, catalog *Catalog, role string, limits jobstate.Limits, now time.Time) {
	outside := map[*lane]jobstate.Count{}
	spent := 0
	for _, shelved := range state.Outside() {
		l := w.laneOf(shelved.Lane, state)
		outside[l] = jobstate.Count{Jobs: outside[l].Jobs + shelved.Jobs, Running: outside[l].Running + shelved.Running}
		if l.Kind == jobstate.Spent {
			spent += shelved.Jobs
		}
	}
	if state.IsRecounting() { // the tallies may lack any lane
		for _, task := range catalog.Offers[role].Tasks {
			w.laneOf(jobstate.Lane{Task: task}, state)
		}
	}
	for _, l := range w.lanes {
		switch {
		case outside[l].Jobs == 0 && !state.IsRecounting():
			l.use = unused
			l.reached.At, l.reached.Name, l.passed = resting.Never, "", resting.Never
		case l.Kind == jobstate.Spent && spent > limits.StoredJobs:
			l.use = emptied
		case l.Kind == jobstate.Broken:
			l.use = scanned
		case l.Kind == jobstate.Spent, catalog.runsHere(l.Task, role) && !state.IsPaused(l.Lane, now):
			l.use = served
		case outside[l].Running > 0:
			l.use = searched
		default:
			l.use = unused
		}
		if l.use >= served || l.use == scanned && w.mayBeMended {
			l.goBack()
		}
	}
	w.mayBeMended = false
}

// noteFirstRun makes room in a job's lane.
func (w *window) noteFirstRun(j *jobstate.JobState) {
	if !j.Rests() {
		return
	}
	if l := w.byLane[j.Lane()]; l != nil && l.pending > 0 {
		l.pending--
	}
}

// goBack has the jobs read again that have left the state.
func (l *lane) goBack() {
	if l.passed <= l.reached.At {
		l.reached.At, l.reached.Name = l.passed, ""
	}
	l.passed = resting.Never
}

// readAt returns when the lane is to be read, or zero.
func (l *lane) readAt(now time.Time) time.Time {
	switch {
	case l.use == unused || l.reached.At == resting.Never:
		return time.Time{}
	case l.use == scanned || l.use == emptied:
		return now
	case l.Kind == jobstate.Spent: // some more come to share the read
		return time.UnixMilli(int64(l.reached.At)).Add(step)
	}
	return time.UnixMilli(int64(l.reached.At)).Add(-lead)
}

func (l *lane) isDue(now time.Time) bool {
	at := l.readAt(now)
	return !at.IsZero() && !at.After(now)
}

func (l *lane) horizon(now time.Time) resting.Time {
	switch {
	case l.use == scanned || l.use == emptied:
		return resting.Never - 1
	case l.Kind == jobstate.Spent:
		return jobstate.TimeOf(now)
	}
	return jobstate.TimeOf(now.Add(lead + step))
}

// share is how many pending jobs each lane may have. So one lane's backlog cannot keep another's jobs out.
func (w *window) share(limits jobstate.Limits, now time.Time) int {
	active := 0
	for _, l := range w.lanes {
		if l.pending > 0 || l.isDue(now) {
			active++
		}
	}
	return max(limits.Window/max(active, 1), limits.Window/100, 1)
}

// hasRoom waits for a quarter of the share, so that reads are worth their cost.
func (l *lane) hasRoom(share int) bool { return share-l.pending >= min(max(share/4, 1), maxPage) }

// spans returns what to read now, and the lane of each span.
func (w *window) spans(limits jobstate.Limits, now time.Time) (spans []resting.Span, lanes []*lane) {
	share, page := w.share(limits, now), maxPage
	if !w.hasRead {
		page = firstPage
	}
	for _, l := range w.lanes {
		if l.isDue(now) && l.hasRoom(share) {
			spans = append(spans, resting.Span{After: l.reached, Until: l.horizon(now), Limit: min(share-l.pending, page)})
			lanes = append(lanes, l)
		}
	}
	w.hasRead = w.hasRead || len(spans) > 0
	return spans, lanes
}

// timeToNextRead is at most LongestWait. A lane with no room waits for the next survey.
func (w *window) timeToNextRead(limits jobstate.Limits, now, nextSurvey time.Time) time.Duration {
	wait, share := LongestWait, w.share(limits, now)
	for _, l := range w.lanes {
		switch at := l.readAt(now); {
		case at.IsZero():
		case l.hasRoom(share) || at.After(nextSurvey):
			wait = min(wait, at.Sub(now))
		default:
			wait = min(wait, nextSurvey.Sub(now))
		}
	}
	return wait
}

// survey sorts the resting jobs in the state into those that stay and those that leave.
type survey struct {
	*window
	state *jobstate.State
	// stayUntil is the latest wake of a job that stays.
	stayUntil resting.Time

	// floors has each lane's earliest stored wake among the jobs in the state.
	floors map[*lane]resting.Time
	// waiting has the jobs that stay unless there are too many.
	waiting map[*lane][]jobstate.Resident
	leaving []jobstate.Resident
}

func (w *window) beginSurvey(state *jobstate.State, now time.Time) *survey {
	for _, l := range w.lanes {
		l.pending = 0
	}
	return &survey{
		window: w, state: state, stayUntil: jobstate.TimeOf(now.Add(jobstate.StaysFor)),
		floors: map[*lane]resting.Time{}, waiting: map[*lane][]jobstate.Resident{},
	}
}

// add takes residents in any order.
func (s *survey) add(r jobstate.Resident, isServed bool) {
	l := s.laneOf(r.Lane, s.state)
	if r.Filed != resting.NoWake && r.Filed < cmp.Or(s.floors[l], resting.Never) {
		s.floors[l] = r.Filed
	}
	switch {
	case r.MayLeave && (!isServed || r.Wake() > s.stayUntil):
		s.leaving = append(s.leaving, r)
	case r.MayLeave:
		s.waiting[l] = append(s.waiting[l], r)
		l.pending++
	case !r.HasRun:
		l.pending++
	}
}

// finish returns the jobs that leave, in any order. Where there are too many, those go that wake last.
func (s *survey) finish(limits jobstate.Limits, now time.Time) []jobstate.Resident {
	share := s.share(limits, now)
	for _, l := range s.lanes {
		stay := s.waiting[l]
		if !l.hasRoom(share) { // the jobs that are not read yet come first
			isBehind := func(r jobstate.Resident) bool { return r.Filed > l.reached.At }
			stay = s.dismissAfter(stay, moveToFront(stay, func(r jobstate.Resident) bool { return !isBehind(r) }))
		}
		stay = s.dismissLatest(stay, share)
		l.pending -= len(s.waiting[l]) - len(stay)
	}

	for _, r := range s.leaving {
		if l := s.byLane[r.Lane]; r.Filed != resting.NoWake {
			l.passed = min(l.passed, r.Filed)
		}
	}
	for _, l := range s.lanes {
		s.state.RaiseFloor(l.Lane, s.firstWakeOf(l))
	}
	return s.leaving
}

// firstWakeOf is no later than any that a lane has in the ledger.
func (s *survey) firstWakeOf(l *lane) resting.Time {
	return min(l.reached.At, l.passed, cmp.Or(s.floors[l], resting.Never))
}

func (s *survey) dismissLatest(residents []jobstate.Resident, limit int) (stay []jobstate.Resident) {
	if len(residents) <= limit {
		return residents
	}
	slices.SortFunc(residents, func(a, b jobstate.Resident) int {
		return cmp.Or(cmp.Compare(a.Wake(), b.Wake()), cmp.Compare(a.Name, b.Name))
	})
	return s.dismissAfter(residents, limit)
}

func (s *survey) dismissAfter(residents []jobstate.Resident, n int) (stay []jobstate.Resident) {
	s.leaving = append(s.leaving, residents[n:]...)
	return residents[:n]
}
