package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// slot is what the engine knows of one job, beside the job's entry.
type slot struct {
	name string
	// job is configured or, if that is nil, made from the entry's spec. It is nil if the
	// job was removed while a run of it was going, and between the plans of an idle stored job.
	job, configured *Definition
	// runs holds the runs that are claimed or going, oldest first.
	runs []*Run

	// wake is when the job needs its next plan. wakesForTick says that nothing but its next tick is due then.
	wake         ticket
	wakesForTick bool
	// changed says that the job is in the agenda's list of that name.
	changed bool
	// hasRun says that the job has had a claim since it got the slot.
	hasRun bool
	// wasRead says that a read of the state has asked for the job by name.
	wasRead bool
	// dropped says that the agenda has let go of the slot, though that list may still have it.
	dropped bool
	// busyIndex is the slot's place in the agenda's busy list, while it has runs.
	busyIndex int32
	// waiting is the job's place in a line for room, or nil.
	waiting *waiting

	// arrived is when the job came to be this role's after a wait, or zero.
	arrived time.Time
	// scheduleError says how the schedule failed in the last plan, or is empty.
	scheduleError string
	// trouble is what was last published of the job, or nil for none.
	trouble *jobtype.Trouble
	// reminder spaces the errors that are logged about the job.
	reminder periodic
}

// agenda has the jobs, and knows which of them need a plan.
type agenda struct {
	slots map[string]*slot
	// changed has the jobs that need a plan because something has happened to them, oldest first.
	changed []*slot
	// wakes has the jobs that need a plan at some time.
	wakes queue
	// busy has the jobs with runs.
	busy []*slot
}

func newAgenda() agenda { return agenda{slots: map[string]*slot{}} }

// find returns nil for a job that has no slot.
func (a *agenda) find(name string) *slot { return a.slots[name] }

// slotOf makes a slot if the job has none.
func (a *agenda) slotOf(name string) *slot {
	s := a.slots[name]
	if s == nil {
		s = &slot{name: name}
		s.wake.slot = s
		a.slots[name] = s
	}
	return s
}

// inOrder returns all slots, by name.
func (a *agenda) inOrder() []*slot {
	return slices.SortedFunc(maps.Values(a.slots), func(x, y *slot) int { return cmp.Compare(x.name, y.name) })
}

// drop lets go of a slot that has no run and no wake.
func (a *agenda) drop(s *slot) {
	delete(a.slots, s.name)
	s.dropped = true
}

func (a *agenda) planSoon(s *slot) {
	if !s.changed {
		s.changed = true
		a.changed = append(a.changed, s)
	}
}

func (a *agenda) planAllSoon() {
	for _, s := range a.inOrder() {
		a.planSoon(s)
	}
}

func (a *agenda) hasChanged() bool { return len(a.changed) > 0 }

// takeChanged returns the job that has needed a plan for longest. There must be one.
func (a *agenda) takeChanged() *slot {
	s := a.changed[0]
	s.changed = false
	a.changed = a.changed[1:]
	if len(a.changed) == 0 {
		a.changed = nil // frees the room of a long list
	}
	return s
}

// setWake makes a job need a plan at a time, or at none if that is zero.
func (a *agenda) setWake(s *slot, at time.Time) { a.wakes.set(&s.wake, at) }

// firstWake returns zero if no job waits for a time.
func (a *agenda) firstWake() time.Time {
	if first := a.wakes.first(); first != nil {
		return first.at
	}
	return time.Time{}
}

// firstDue returns a job whose wake has come, or nil.
func (a *agenda) firstDue(now time.Time) *slot {
	if first := a.wakes.first(); first != nil && !first.at.After(now) {
		return first.slot
	}
	return nil
}

func (a *agenda) addRun(s *slot, r *Run) {
	if len(s.runs) == 0 {
		s.busyIndex = int32(len(a.busy))
		a.busy = append(a.busy, s)
	}
	s.runs, s.hasRun = append(s.runs, r), true
	r.slot = s
}

func (a *agenda) removeRun(r *Run) {
	s := r.slot
	s.runs = slices.DeleteFunc(s.runs, func(other *Run) bool { return other == r })
	if len(s.runs) > 0 {
		return
	}
	// The last slot of the list takes this one's place.
	last := a.busy[len(a.busy)-1]
	last.busyIndex = s.busyIndex
	a.busy[s.busyIndex] = last
	a.busy = a.busy[:len(a.busy)-1]
}

// runs returns those of all jobs. Each job's are oldest first.
func (a *agenda) runs() (all []*Run) {
	for _, s := range a.busy {
		all = append(all, s.runs...)
	}
	return all
}

// hasRunInProcess reports whether any run is not remote work.
func (a *agenda) hasRunInProcess() bool {
	return slices.ContainsFunc(a.busy, func(s *slot) bool {
		return slices.ContainsFunc(s.runs, func(r *Run) bool { return !r.Remote })
	})
}
