package jobstate

import (
	"encoding/json"
	"fmt"
	"slices"
)

// RoleEntry names the entry that belongs to no job. No job has this name.
const RoleEntry = ""

// Limits bounds a write, and the ledger after it.
type Limits struct {
	// Jobs is how many jobs' entries one write should hold.
	Jobs int
	// Bytes is the most that all entries may take together.
	Bytes int
	// Record is the size of one record. It bounds what runs may keep in their claims,
	// and the payloads in one write.
	Record int
	// StoredJobs and StoredBytes bound the stored jobs.
	StoredJobs, StoredBytes int
}

// bulk is how many bytes of payloads fill one write. Its urgent changes may have that many, and so may its others.
func (l Limits) bulk() int { return max(l.Record/5, 1) }

// inOneRecord reports whether the head holds all entries. No write succeeds then while they exceed Bytes by much.
func (l Limits) inOneRecord() bool { return l.Bytes < l.Record }

// WriteIsFull reports whether the next write must take so many payloads that nothing urgent should be added.
func (s *State) WriteIsFull(limits Limits) bool { return s.urgentBulk >= limits.bulk() }

// Changed reports whether there is anything for TakeChanges to take.
func (s *State) Changed() bool { return len(s.changedJobs) > 0 || s.roleChanged || s.answersChanged }

// JobChanged reports whether a job's entry has a change that is not taken yet.
func (s *State) JobChanged(name string) bool {
	j := s.Jobs[name]
	return j != nil && j.change != unchanged
}

// WriteNext makes the next write take a job's entry, if that has changed or was dropped.
func (s *State) WriteNext(name string) {
	j := s.Jobs[name]
	if j == nil {
		i := slices.IndexFunc(s.changedJobs, func(dropped *JobState) bool { return dropped.name == name })
		if i < 0 {
			return
		}
		j = s.changedJobs[i]
	}
	if j.change != unchanged {
		j.touchUrgently()
	}
}

// TakeChanges encodes the entries that have changed, for one write. A nil value
// stands for an entry that was dropped.
//
// It takes every job with a new claim or an applied request. Of the other jobs it
// takes those that changed first, as far as the limit allows, and leaves the rest.
func (s *State) TakeChanges(limits Limits) (map[string][]byte, error) {
	entries := make(map[string][]byte, min(len(s.changedJobs), limits.Jobs)+1)
	urgent := 0
	for _, j := range s.changedJobs {
		if j.change == changedUrgently {
			urgent++
		}
	}
	// However many claims there are, other changes must get through too.
	room := &writeRoom{jobs: max(limits.Jobs-urgent, limits.Jobs/4, 1), bulk: limits.bulk()}
	s.byteLimit, s.urgentBulk = limits.Bytes, 0
	if err := s.take(entries, room); err != nil || s.size() <= limits.Bytes {
		return entries, err
	}
	s.shrink(limits)
	return entries, s.take(entries, room)
}

// writeRoom is what a write has left for changes that are not urgent.
type writeRoom struct{ jobs, bulk int }

// take adds the urgent changes to entries, and others as far as there is room.
func (s *State) take(entries map[string][]byte, room *writeRoom) error {
	var scratch JobState
	for _, j := range s.changedJobs {
		_, taken := entries[j.name]
		switch {
		case j.change == unchanged: // it went with a partner
			continue
		case taken || j.change == changedUrgently:
		case room.jobs <= 0 || room.bulk <= 0:
			continue
		default:
			room.jobs--
			room.bulk -= j.bulkWithPartners()
		}
		if err := s.takeEntry(j, entries, &scratch); err != nil {
			return err
		}
	}
	for _, notification := range s.postShared(s.unposted) {
		if err := s.takeEntry(notification, entries, &scratch); err != nil {
			return err
		}
	}
	s.unposted = nil
	s.changedJobs = slices.DeleteFunc(s.changedJobs, func(j *JobState) bool { return j.change == unchanged })
	s.noteMarksTaken()

	if s.roleChanged {
		data, err := json.Marshal(s)
		if err != nil {
			return err
		}
		entries[RoleEntry], s.roleBytes = data, len(data)
	}
	s.roleChanged, s.answersChanged = false, false
	return nil
}

// takeEntry adds a job's entry and those of its partners.
func (s *State) takeEntry(j *JobState, entries map[string][]byte, scratch *JobState) error {
	partners := j.partners
	s.unposted = append(s.unposted, j.unposted...)
	j.change, j.partners, j.unposted = unchanged, nil, nil
	if s.Jobs[j.name].Damage() != "" { // it stays as it is stored
		return nil
	}
	entries[j.name] = nil
	// A job that was dropped may have been added again.
	if current := s.Jobs[j.name]; current != nil {
		data, err := current.encode(scratch)
		if err != nil {
			return fmt.Errorf("job %q: %w", j.name, err)
		}
		entries[j.name] = data
		partners = append(partners, current.partners...)
	}
	for _, partner := range partners {
		if partner.change == unchanged {
			continue
		}
		if err := s.takeEntry(partner, entries, scratch); err != nil {
			return err
		}
	}
	return nil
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
	if j.change != changedUrgently {
		j.owner.urgentBulk += j.bulkWithPartners()
	}
	j.change = changedUrgently
}

// writeTogetherWith keeps a write from taking one of two changes without the other.
func (j *JobState) writeTogetherWith(other *JobState) {
	j.touch()
	other.touch()
	j.partners = append(j.partners, other)
	other.partners = append(other.partners, j)
}

// bulk is the size of a stored job's payload.
func (j *JobState) bulk() int {
	if j.Stored == nil {
		return 0
	}
	return Bulk(j.Stored.Spec)
}

// bulkWithPartners adds the payloads that a write of the job takes along, such as its notification's.
func (j *JobState) bulkWithPartners() int {
	size := j.bulk() + j.replacedPayloadBytes()
	for _, partner := range j.partners {
		if partner.change == changed { // an urgent one is counted already
			size += partner.bulk()
		}
	}
	return size
}

func (s *State) size() int { return s.roleBytes + s.jobBytes }

// setSize keeps the State's total in step with a job's entry.
func (j *JobState) setSize(size int) {
	j.owner.jobBytes += size - int(j.size)
	j.size = int32(size)
}
