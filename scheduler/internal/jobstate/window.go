package jobstate

import (
	"cmp"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/internal/resting"
)

// This file is how resting entries enter a State, and leave it.
//
// An entry that the State has is never older than the one in the ledger. So a read of resting entries may go on
// beside writes, as long as none leaves the State meanwhile: what the read finds of an entry that is there is ignored.

// window is what a State knows of the entries that it lacks.
type window struct {
	// isOpen says that some entry rests, or has since the State was read.
	isOpen bool
	// absent has the names that are known to have no entry. The value is nil, or the entry that was dropped.
	absent map[string]*JobState
	// strays has the wakes that the next write removes, since they belong to no entry.
	strays []resting.Wake
	// policies has those of the leader's tasks.
	policies map[string]Policy
	// page is nil unless the State has the next jobs of a [Sweep].
	page *sweepPage
}

// Fetched is a [resting.Found] with its rows decoded.
type Fetched struct {
	resting.Found
	Jobs []*JobState
}

// DecodeRow is [DecodeOrSetAside] for a resting entry.
func DecodeRow(row resting.Row) *JobState {
	j, err := decodeJob(row.Name, row.Value, row.Spec)
	if err == nil && j.Stored == nil {
		err = errNoSpec
	}
	if err != nil {
		j = &JobState{name: row.Name, damage: Clip(err.Error(), maxErrorText), undecoded: row.Value}
		if len(row.Value) > 0 && row.Value[len(row.Value)-1] == '}' {
			j.undecoded = jsonext.Append(row.Value, jsonext.Member{Key: `"stored":`, Value: row.Spec})
		}
	}
	j.size = 0
	j.filed = &filed{Filing: row.Filing, count: countOf(j, row.Sum), stored: j.Stored}
	return j
}

// HasWindow reports whether entries may lie outside the State.
func (s *State) HasWindow() bool { return s.window.isOpen }

// Knows reports whether the State has a job's entry, or knows that there is none.
func (s *State) Knows(job string) bool {
	if !s.window.isOpen || s.Jobs[job] != nil {
		return true
	}
	_, isAbsent := s.window.absent[job]
	return isAbsent
}

// Admit takes in the resting entries that a read has found, and returns those that are new to the State.
// asked has the names that the read has looked for.
func (s *State) Admit(found []*JobState, asked []string) (admitted []*JobState) {
	s.window.isOpen = s.window.isOpen || len(found) > 0
	for _, j := range found {
		if s.Knows(j.name) {
			continue
		}
		s.include(j)
		if t := s.tallies[j.filed.Task]; t != nil && j.filed.Epoch == s.Epoch {
			t.outside.add(j.filed.Class, j.filed.count, -1)
		}
		admitted = append(admitted, j)
	}
	for _, name := range asked {
		if !s.Knows(name) {
			s.window.absent[name] = nil
		}
	}
	return admitted
}

// Refresh is a leader's first look at an entry that has been resting. It reports whether the job needs a plan before its wake.
func (j *JobState) Refresh(now time.Time) (needsPlan bool) {
	s := j.owner
	switch {
	case j.damage != "": // it joins the held entries, where every reader finds it
		j.touch()
		return false
	case j.filed.Epoch != s.Epoch:
		if j.filed.Epoch < s.DoubtedEpoch {
			j.InDoubtUntil = later(j.InDoubtUntil, timeAt(s.DoubtedEpoch).UTC())
		}
		j.touch()
	}
	j.expire(now)
	j.takeInWaits()
	// A calendar may have changed while the job rested, so the present one decides about a tick that is due.
	hasExclusion := j.Excluded != nil && j.Stored.Spec.Except != ""
	if hasExclusion && !j.Next.After(now) {
		j.setExcluded(nil)
	}
	// A run that waits may be able to start before the wake, if that is from a clock which was ahead.
	return j.change != unchanged || hasExclusion || j.has((*Owed).Active) || j.filed.Class&TraitBroken != 0
}

// Name is the job's.
func (j *JobState) Name() string { return j.name }

// Rests reports whether the entry was resting when it was last read or written.
func (j *JobState) Rests() bool { return j.filed != nil }

// Lane is that of an entry that rests.
func (j *JobState) Lane() Lane { return laneOf(j.filed.Shelf) }

// FiledWake returns zero unless the entry rests, and has a wake.
func (j *JobState) FiledWake() time.Time {
	if j.filed == nil || j.filed.Wake == resting.NoWake {
		return time.Time{}
	}
	return timeAt(j.filed.Wake)
}

// NoteStrays has wakes removed that belong to no entry.
func (s *State) NoteStrays(strays []resting.Wake) {
	s.window.strays = append(s.window.strays, strays...)
}

// takeStrays leaves a wake that has become a job's since the read.
func (s *State) takeStrays() (strays []resting.Wake) {
	for _, wake := range s.window.strays {
		if j := s.Jobs[wake.Name]; j == nil || j.filed == nil || j.filed.wakeOf(j.name) != wake {
			strays = append(strays, wake)
		}
	}
	s.window.strays = nil
	return strays
}

// Resident is a resting job that the State has.
type Resident struct {
	Name string
	Lane Lane
	// Filed is its wake in the ledger.
	Filed resting.Time
	// MayLeave says that the ledger has all that is known of the job.
	MayLeave bool
	// HasRun is that of its [Outlook].
	HasRun bool
}

// Wake is Filed, or [resting.Never] if the job has none.
func (r Resident) Wake() resting.Time { return cmp.Or(r.Filed, resting.Never) }

// Survey has each entry written that is not where it belongs, and tells of the resting ones in any order.
// No write may be in flight. One that was dropped counts for as long as that is not written.
func (s *State) Survey(leader Filer, limits Limits, tell func(Resident)) {
	hasMany, now := s.hasMany(limits), leader.Now()
	if !hasMany && !s.window.isOpen {
		return
	}
	var misplaced []*JobState
	isDropping := s.unwrittenDrops()
	for name, j := range s.Jobs { // any order: they are sorted below
		if j.Stored == nil && j.filed == nil {
			continue
		}
		outlook := leader.Outlook(name)
		isInPlace := j.change == unchanged && j.isInPlace(hasMany, outlook, now)
		if j.change == unchanged && !isInPlace {
			misplaced = append(misplaced, j)
		}
		if j.filed != nil {
			r := j.resident(outlook)
			r.MayLeave = isInPlace && !outlook.Busy && !j.isRunning() && !isDropping[name]
			tell(r)
		}
	}
	for _, dropped := range s.window.absent { // any order: that is the caller's to mind
		if dropped != nil && dropped.filed != nil {
			tell(dropped.resident(Outlook{}))
		}
	}
	slices.SortFunc(misplaced, func(a, b *JobState) int { return cmp.Compare(a.name, b.name) })
	for _, j := range misplaced {
		j.touch()
	}
}

// unwrittenDrops has the names of the dropped entries that wait for a write. That write takes whatever
// entry the State then has of the name, so it would delete a later one that has left.
func (s *State) unwrittenDrops() (jobs map[string]bool) {
	jobs = map[string]bool{}
	for _, j := range s.changedJobs {
		if s.Jobs[j.name] != j {
			jobs[j.name] = true
		}
	}
	return jobs
}

func (j *JobState) isInPlace(hasMany bool, outlook Outlook, now time.Time) bool {
	rests := hasMany && j.mayRest(outlook)
	switch {
	case outlook.Busy && !outlook.Slow: // its plan, or the end of its run, is about to change it
		return true
	case j.filed == nil:
		return !rests
	case !rests:
		return false
	}
	right := j.filingNow(outlook, now)
	right.Sum = j.filed.Sum
	return right == j.filed.Filing
}

func (j *JobState) resident(outlook Outlook) Resident {
	return Resident{Name: j.name, Lane: laneOf(j.filed.Shelf), Filed: j.filed.Wake, HasRun: outlook.HasRun}
}

// Dismiss lets go of a resident that may leave.
func (s *State) Dismiss(name string) {
	j := s.Jobs[name]
	s.exclude(j)
	s.tallyOf(j.filed.Task).outside.add(j.filed.Class, j.filed.count, +1)
	s.window.page = nil
}

// ForgetAbsent lets go of the names that have no entry, except those that are still needed. It is bound by the same rules as Dismiss.
func (s *State) ForgetAbsent(isNeeded func(job string) bool) {
	for name, dropped := range s.window.absent { // any order: each is judged alone
		if (dropped == nil || dropped.change == unchanged) && !isNeeded(name) {
			delete(s.window.absent, name)
		}
	}
}

// ForgetEarly drops a spent job before its time.
func (s *State) ForgetEarly(j *JobState) {
	if s.Jobs[j.name] == j && j.isSpent() {
		s.Drop(j.name)
	}
}
