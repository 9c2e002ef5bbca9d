package jobstate

import (
	"fmt"

	"github.com/leadcron/leadcron/internal/jsonext"
)

// RoleEntry names the entry that belongs to no job. No job has this name.
const RoleEntry = ""

// Limits bounds a write, and the ledger after it.
type Limits struct {
	// Jobs is how many jobs' entries one write should hold.
	Jobs int
	// Bytes is the most that all entries may take together.
	Bytes int
	// Record is the size of one record. It bounds what runs may keep in their claims.
	Record int
}

// Changed reports whether there is anything for TakeChanges to take.
func (s *State) Changed() bool { return len(s.changedJobs) > 0 || s.roleChanged || s.answersChanged }

// JobChanged reports whether a job's entry has a change that is not taken yet.
func (s *State) JobChanged(name string) bool {
	j := s.Jobs[name]
	return j != nil && j.change != unchanged
}

// TakeChanges encodes the entries that have changed, for one write. A nil value
// stands for an entry that was dropped.
//
// It takes every job with a new claim or an applied request. Of the other jobs it
// takes those that changed first, as far as the limit allows, and leaves the rest.
func (s *State) TakeChanges(limits Limits) (map[string][]byte, error) {
	entries := make(map[string][]byte, min(len(s.changedJobs), limits.Jobs)+1)
	room := limits.Jobs
	for _, j := range s.changedJobs {
		if j.change == changedUrgently {
			room--
		}
	}
	// However many claims there are, other changes must get through too.
	room, err := s.take(entries, max(room, limits.Jobs/4, 1))
	if err != nil || s.size() <= limits.Bytes {
		return entries, err
	}
	s.shrink(limits.Bytes)
	_, err = s.take(entries, room)
	return entries, err
}

// take adds the urgent changes to entries, and up to room others. It returns the room that is left.
func (s *State) take(entries map[string][]byte, room int) (int, error) {
	var scratch JobState
	left := s.changedJobs[:0]
	for _, j := range s.changedJobs {
		if _, taken := entries[j.name]; !taken && j.change != changedUrgently {
			if room == 0 {
				left = append(left, j)
				continue
			}
			room--
		}
		j.change = unchanged
		entries[j.name] = nil
		// A job that was dropped may have been added again.
		if current := s.Jobs[j.name]; current != nil {
			data, err := current.encode(&scratch)
			if err != nil {
				return 0, fmt.Errorf("job %q: %w", j.name, err)
			}
			entries[j.name] = data
		}
	}
	clear(s.changedJobs[len(left):])
	s.changedJobs = left

	if s.roleChanged {
		data, err := jsonext.Marshal(s, s.rest)
		if err != nil {
			return 0, err
		}
		entries[RoleEntry], s.roleBytes = data, len(data)
	}
	s.roleChanged, s.answersChanged = false, false
	return room, nil
}

// DiscardChanges is TakeChanges for a State that is never stored.
func (s *State) DiscardChanges() {
	for _, j := range s.changedJobs {
		j.change = unchanged
	}
	clear(s.changedJobs)
	s.changedJobs = s.changedJobs[:0]
	s.roleChanged, s.answersChanged = false, false
}

// changeState says whether a job's entry must be written.
type changeState uint8

const (
	unchanged changeState = iota
	changed
	// changedUrgently must be in the next write, whose acknowledgement starts a run
	// or answers a request.
	changedUrgently
)

// touch records that the JobState must be encoded and written again.
func (j *JobState) touch() {
	if j.change == unchanged {
		j.change = changed
		j.owner.changedJobs = append(j.owner.changedJobs, j)
	}
}

func (j *JobState) touchUrgently() {
	j.touch()
	j.change = changedUrgently
}

func (s *State) size() int { return s.roleBytes + s.jobBytes }

// setSize keeps the State's total in step with a job's entry.
func (j *JobState) setSize(size int) {
	j.owner.jobBytes += size - int(j.size)
	j.size = int32(size)
}
