package jobstate

import (
	"hash/crc32"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/internal/resting"
)

// This file decides whether an entry is held or rests, and files one that rests.

const (
	// StaysFor is how soon a job must wake again to stay in the leader's window meanwhile.
	StaysFor = 2 * time.Second
	// brokenWake is that of every job in a [Broken] lane, which is not read by time.
	brokenWake resting.Time = 1
)

// Outlook is what the leader's process knows of a job's future.
type Outlook struct {
	// Planned says that the job's last plan still holds. Wake is then when it needs the next, or zero.
	Planned bool
	Wake    time.Time
	// Busy says that the job has a run in this process, or is about to be planned.
	Busy bool
	// Slow says that a run has lasted for so long that readers should see it among the held entries.
	Slow bool
	// HasRun says that the job has had a run since it entered the window.
	HasRun bool
}

// Filer is the leader, as one who files entries needs it.
type Filer interface {
	Now() time.Time
	Outlook(job string) Outlook
}

// filed is a resting entry as it was last read, or taken for a write. It never changes.
type filed struct {
	resting.Filing
	count Count
	// stored is the spec that its row has.
	stored *Stored
}

func (f *filed) wakeOf(job string) resting.Wake {
	return resting.Wake{Lane: laneOf(f.Shelf).Name(), At: f.Wake, Name: job}
}

// mayKeepWake saves a busy job the move of its wake. One that goes from run to run must move it, or readers count it as overdue.
func (f *filed) mayKeepWake(now time.Time) bool {
	isStale := f.count.Running > 0 && now.Sub(timeAt(f.Wake)) > OverdueAfter/3
	return f.Wake != resting.NoWake && laneOf(f.Shelf).Kind == Live && !isStale
}

// mayRest is false for the jobs that a leader needs whatever their wake, and that are few in any ledger.
func (j *JobState) mayRest(outlook Outlook) bool {
	if j.Stored == nil || outlook.Slow || j.Stage() != Owned || names.IsNotification(j.name) || len(j.owner.followers[j.name]) > 0 {
		return false
	}
	return !j.has(func(o *Owed) bool {
		return o.Remote && o.Active() || o.Source == FromTrigger && o.Active() || len(o.Checkpoint) > 0
	})
}

// hasMany reports whether the role has so many stored jobs that they are to rest.
func (s *State) hasMany(limits Limits) bool {
	if limits.Window == 0 {
		return false
	}
	jobs := s.stored.jobs
	for _, t := range s.tallies { // any order: it is a sum
		for _, count := range t.outside { // any order: likewise
			jobs += count.Jobs
		}
	}
	return jobs > limits.Held || s.IsRecounting()
}

// filingNow returns the place that a job's entry should have. It has no Sum.
func (j *JobState) filingNow(outlook Outlook, now time.Time) resting.Filing {
	f := resting.Filing{Shelf: resting.Shelf{Task: j.task(), Class: j.class(now)}, Epoch: j.owner.Epoch}
	switch {
	case j.isSpent():
		f.Wake = TimeOf(j.expiry()) + 1
	case f.Class&TraitBroken != 0:
		f.Wake = brokenWake
	case j.NeedsTask() == nil: // it gets no plan, but its class changes when its pause ends
		if f.Class&TraitPaused != 0 && !j.Pause.Until.IsZero() {
			f.Wake = TimeOf(j.Pause.Until)
		}
	case !outlook.Planned || outlook.Busy || j.isRunning(): // if this leader goes, the next must look at it
		f.Wake = TimeOf(now)
		if j.filed != nil && j.filed.mayKeepWake(now) {
			f.Wake = min(f.Wake, j.filed.Wake)
		}
	default:
		f.Wake = j.wakeAfterPlan(outlook.Wake, laneOf(f.Shelf), now)
	}
	return f
}

func (j *JobState) wakeAfterPlan(planned time.Time, lane Lane, now time.Time) resting.Time {
	wake := resting.Never
	wakeBy := func(t time.Time) {
		if !t.IsZero() {
			wake = min(wake, TimeOf(t))
		}
	}
	wakeBy(planned)
	if j.owner.IsPaused(lane, now) { // nobody plans the job when that pause ends, so it needs the wake that it would have without it
		wakeBy(j.Next)
		for i := range j.Owed {
			if o := &j.Owed[i]; o.State == Waiting {
				wakeBy(later(o.Tick, o.From))
			}
		}
	}
	if wake == resting.Never {
		return resting.NoWake
	}
	return wake
}

// filing is what one write does to the resting entries.
type filing struct {
	leader  Filer
	hasMany bool
	changes resting.Changes
	// rests has the jobs in changes.
	rests map[string]bool
}

// file takes a job's entry as a resting one, unless it is to be held. A job that was dropped is nil.
func (f *filing) file(s *State, name string, j *JobState, scratch *JobState) (rests bool, _ error) {
	if j == nil {
		if dropped := s.window.absent[name]; dropped != nil {
			f.refile(dropped, nil)
		}
		return false, nil
	}
	if f.rests[name] { // it was taken in place of a dropped job of its name, and nothing has changed it since
		return true, nil
	}
	var outlook Outlook
	if f.hasMany {
		outlook = f.leader.Outlook(name)
	}
	if !f.hasMany || !j.mayRest(outlook) {
		f.refile(j, nil)
		return false, nil
	}

	row := resting.Row{Name: name, Filing: j.filingNow(outlook, f.leader.Now()), Owner: j.Stored.Spec.Owner}
	var err error
	row.Value, err = j.encodeWithoutSpec(scratch)
	if err == nil && (j.filed == nil || j.filed.stored != j.Stored) {
		row.Spec, err = j.encodeSpec()
	}
	if err != nil {
		return false, err
	}
	row.Sum = Checksum(name, row.Value)
	f.changes.Rows = append(f.changes.Rows, row)
	f.rests[name] = true
	f.refile(j, &filed{Filing: row.Filing, count: countOf(j, row.Sum), stored: j.Stored})
	j.setSize(0) // the limit on bytes is for held entries
	j.setKeptBytes(j.keptBytes())
	return true, nil
}

// refile moves a job in the tallies and the lanes. next is nil unless it is to rest.
func (f *filing) refile(j *JobState, next *filed) {
	s, old := j.owner, j.filed
	j.filed = next
	var removed, added resting.Wake
	if old != nil && old.Wake != resting.NoWake {
		removed = old.wakeOf(j.name)
	}
	if old != nil && old.Epoch == s.Epoch {
		t := s.tallyOf(old.Task)
		t.Classes.add(old.Class, old.count, -1)
		s.touchTally(t)
	}
	if next != nil {
		t := s.tallyOf(next.Task)
		t.Classes.add(next.Class, next.count, +1)
		s.touchTally(t)
		s.window.isOpen = true
		if next.Wake != resting.NoWake {
			added = next.wakeOf(j.name)
			t.Floors[added.Lane] = min(t.Floors[added.Lane], added.At)
		}
	}

	if removed != added && removed.Name != "" {
		f.changes.Removed = append(f.changes.Removed, removed)
	}
	// After damage, the wake may be missing that the row says it has.
	if added.Name != "" && (removed != added || old.Epoch != s.Epoch) {
		f.changes.Added = append(f.changes.Added, added)
	}
}

// Checksum is that of an entry. It is a stored format.
func Checksum(name string, entry []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(name)), crc32.IEEETable, entry)
}
