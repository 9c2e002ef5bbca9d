package jobstate

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/dropping"
	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file keeps the totals of resting jobs, so that nobody has to read those to count them.

// tallyPrefix and a task's name make the name of the entry that has its tally. No job's name has a colon.
const tallyPrefix = "task:"

// IsJobEntry is false for the role's entry and for a tally.
func IsJobEntry(name string) bool { return name != RoleEntry && !strings.HasPrefix(name, tallyPrefix) }

// Count adds up some jobs. It is a stored format.
type Count struct {
	Jobs int `json:"jobs"`
	// Bytes is the room that they take, and Sum adds up their checksums.
	Bytes int    `json:"bytes"`
	Sum   uint32 `json:"sum"`
	// Running counts the jobs with a run that is going. The others count runs.
	Running      int   `json:"running,omitempty"`
	FailedRuns   int64 `json:"failedRuns,omitempty"`
	RetryingRuns int   `json:"retryingRuns,omitempty"`
}

// plus adds other, or with a sign of -1 takes it out.
func (c Count) plus(other Count, sign int) Count {
	return Count{
		Jobs: c.Jobs + sign*other.Jobs, Bytes: c.Bytes + sign*other.Bytes, Sum: c.Sum + uint32(sign)*other.Sum,
		Running: c.Running + sign*other.Running, FailedRuns: c.FailedRuns + int64(sign)*other.FailedRuns,
		RetryingRuns: c.RetryingRuns + sign*other.RetryingRuns,
	}
}

// countOf is one job's part of a Count. Of a damaged entry, only the checksum is known.
func countOf(j *JobState, sum uint32) Count {
	c := Count{Jobs: 1, Sum: sum}
	if j.Stored != nil {
		c.Bytes = j.storedBytes() + j.keptBytes()
	}
	for i := range j.Owed {
		switch o := &j.Owed[i]; {
		case o.Going():
			c.Running = 1
		case o.State == Failed:
			c.FailedRuns += o.Count()
		case o.WaitsForRetry():
			c.RetryingRuns++
		}
	}
	return c
}

// counts has a Count for each class that has any jobs.
type counts map[resting.Class]Count

func (cs counts) add(class resting.Class, c Count, sign int) {
	cs[class] = cs[class].plus(c, sign)
	if cs[class].Jobs <= 0 {
		delete(cs, class)
	}
}

// tally is the entry of a task that has resting jobs. The write that changes one of those changes it too. It is a stored format.
type tally struct {
	Classes counts `json:"classes"`
	// Floors has, by the name of a lane, a time before which that has no wake. Reads begin
	// there, and so need not pass the rows that the backend has deleted and not cleared away.
	Floors map[string]resting.Time `json:"floors,omitempty"`
	// Policy is that for which the wakes are right, or are being made right by the State's Review.
	Policy Policy `json:"policy"`
	// EnabledAt is when a leader last found that the task is no longer disabled.
	EnabledAt time.Time `json:"enabled,omitzero"`
	Waits     []wait    `json:"waits,omitempty"`
	// Ticks counts those of all of the task's jobs, since the tally began.
	Ticks dropping.Share `json:"ticks,omitzero"`

	// outside is the part of Classes that the State does not have in Jobs.
	outside counts
	changed bool
}

// Policy is what the wakes of a task's jobs depend on. It is a stored format.
type Policy struct {
	// Sum stands for all that is only compared.
	Sum      uint32 `json:"sum"`
	Disabled bool   `json:"disabled,omitempty"`
	Group    string `json:"group,omitempty"`
}

// tallyOf makes one if the task has none.
func (s *State) tallyOf(task string) *tally {
	if s.tallies[task] == nil {
		s.tallies[task] = &tally{Classes: counts{}, outside: counts{}, Floors: map[string]resting.Time{}, Policy: s.window.policies[task]}
	}
	return s.tallies[task]
}

func (s *State) touchTally(t *tally) {
	t.changed, s.talliesChanged = true, true
}

// AddTally decodes an entry that is neither a job's nor the role's. One that cannot be decoded is damage.
func (s *State) AddTally(name string, entry []byte) {
	task := strings.TrimPrefix(name, tallyPrefix)
	t := s.tallyOf(task)
	err := json.Unmarshal(entry, t)
	if err != nil || t.Classes == nil || t.Floors == nil {
		*t = tally{Classes: counts{}, Floors: map[string]resting.Time{}}
		s.NoteDamage(Miscounted("the totals of task " + task + " cannot be read"))
	}
	t.outside = maps.Clone(t.Classes)
	for class := range t.Classes { // any order: it is a maximum
		s.PauseCount = max(s.PauseCount, exemptOf(class))
	}
	s.window.isOpen = true
}

// takeTallies adds those that have changed to a write. One with no job is dropped.
func (s *State) takeTallies(entries map[string][]byte) error {
	if !s.talliesChanged {
		return nil
	}
	s.talliesChanged = false
	for task, t := range s.tallies { // any order: each has its own entry
		if !t.changed {
			continue
		}
		t.changed = false
		if len(t.Classes) == 0 {
			entries[tallyPrefix+task] = nil
			delete(s.tallies, task)
			continue
		}
		t.dropFloorsOfEmptyLanes(task)
		data, err := json.Marshal(t)
		if err != nil {
			return err
		}
		entries[tallyPrefix+task] = data
	}
	return nil
}

func (t *tally) dropFloorsOfEmptyLanes(task string) {
	var used []string
	for class := range t.Classes { // any order: it is a set
		used = append(used, laneOf(resting.Shelf{Task: task, Class: class}).Name())
	}
	maps.DeleteFunc(t.Floors, func(lane string, _ resting.Time) bool { return !slices.Contains(used, lane) })
}

// countTicks adds n ticks of a stored job to its task's tally, if that has one.
func (j *JobState) countTicks(outcome jobtype.Outcome, reason string, n int64) {
	if t := j.owner.tallies[j.task()]; t != nil {
		t.Ticks = t.Ticks.With(string(outcome), reason, n)
		j.owner.touchTally(t)
	}
}

// TicksOf is for a task that has resting jobs.
func (s *State) TicksOf(task string) dropping.Share { return s.tallies[task].Ticks }

// GroupOf is likewise, and returns the task's group or "".
func (s *State) GroupOf(task string) string { return s.tallies[task].Policy.Group }

// Shelved is the jobs of a shelf.
type Shelved struct {
	resting.Shelf
	Count
	Lane Lane
}

// Has reports whether the jobs have a trait.
func (s Shelved) Has(trait resting.Class) bool { return s.Class&trait != 0 }

// Outside returns the resting jobs that the State does not have in Jobs, in order of task and class.
func (s *State) Outside() []Shelved { return s.shelved(func(t *tally) counts { return t.outside }) }

// Resting is Outside with the resting jobs that the State does have.
func (s *State) Resting() []Shelved { return s.shelved(func(t *tally) counts { return t.Classes }) }

func (s *State) shelved(part func(*tally) counts) (all []Shelved) {
	for task, t := range s.tallies { // any order: they are sorted below
		for class, count := range part(t) { // any order: likewise
			shelf := resting.Shelf{Task: task, Class: class}
			all = append(all, Shelved{Shelf: shelf, Count: count, Lane: laneOf(shelf)})
		}
	}
	slices.SortFunc(all, func(a, b Shelved) int { return cmp.Or(strings.Compare(a.Task, b.Task), cmp.Compare(a.Class, b.Class)) })
	return all
}

// liveOutside adds up the jobs outside the State that take room. Those that are spent have a limit of their own.
func (s *State) liveOutside() (sum Count) {
	for _, t := range s.tallies { // any order: it is a sum
		for class, count := range t.outside { // any order: likewise
			if class&TraitSpent == 0 {
				sum = sum.plus(count, +1)
			}
		}
	}
	return sum
}

// Census is what a backend must find if it adds up the resting entries. It returns false while the ledger is counted anew.
func (s *State) Census() (census resting.Census, isKnown bool) {
	for _, shelved := range s.Resting() {
		census.Rows += int64(shelved.Jobs)
		census.Sum += shelved.Sum
	}
	return census, !s.IsRecounting()
}

// Start returns a place in a lane before which that has no wake.
func (s *State) Start(l Lane) resting.Wake {
	start := resting.Wake{Lane: l.Name()}
	if t := s.tallies[l.Task]; t != nil {
		start.At = t.Floors[start.Lane]
	}
	return start
}

// RaiseFloor records that a lane has no wake before a time, in the ledger as it was last written.
func (s *State) RaiseFloor(l Lane, to resting.Time) {
	if t := s.tallies[l.Task]; t != nil && to > t.Floors[l.Name()] {
		t.Floors[l.Name()] = to
		s.touchTally(t)
	}
}
