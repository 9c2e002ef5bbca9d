package jobstate

import (
	"encoding/json"
	"fmt"
	"maps"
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
	// Window is about how many resting jobs a leader keeps that are due or soon will be. It is 0 in a
	// Store in which no entry can rest. None does while the role has at most Held stored jobs.
	Window, Held int
}

// bulk is how many bytes of payloads fill one write. Its urgent changes may have that many, and so may its others.
func (l Limits) bulk() int { return max(l.Record/5, 1) }

// inOneRecord reports whether the head holds all entries. No write succeeds then while they exceed Bytes by much.
func (l Limits) inOneRecord() bool { return l.Bytes < l.Record }

// WriteIsFull reports whether the next write must take so many payloads that nothing urgent should be added.
func (s *State) WriteIsFull(limits Limits) bool { return s.urgentBulk >= limits.bulk() }

// Changed reports whether there is anything for TakeBatch to take.
func (s *State) Changed() bool {
	return len(s.changedJobs) > 0 || s.roleChanged || s.answersChanged || s.talliesChanged || len(s.window.strays) > 0
}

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

// TakeBatch encodes the entries that have changed, for one write. The caller adds Claimed, Moving and Results.
// leader may be nil if limits have no Window.
//
// It takes every job with a new claim or an applied request. Of the other jobs it
// takes those that changed first, as far as the limit allows, and leaves the rest.
func (s *State) TakeBatch(limits Limits, leader Filer) (Batch, error) {
	urgent := 0
	for _, j := range s.changedJobs {
		if j.change == changedUrgently {
			urgent++
		}
	}
	w := &taking{
		entries: map[string][]byte{}, filing: filing{leader: leader, hasMany: s.hasMany(limits), rests: map[string]bool{}},
		// However many claims there are, other changes must get through too.
		jobs: max(limits.Jobs-urgent, limits.Jobs/4, 1), bulk: limits.bulk(),
	}
	s.byteLimit, s.urgentBulk = limits.Bytes, 0
	err := s.take(w)
	if err == nil && s.size() > limits.Bytes {
		s.shrink(limits)
		err = s.take(w)
	}
	w.changes.Removed = append(w.changes.Removed, s.takeStrays()...)
	batch := Batch{Entries: w.entries, Resting: w.changes, Answers: maps.Clone(s.Answers), Consumed: s.consumed}
	s.consumed = nil
	return batch, err
}

// taking is a write that is being put together.
type taking struct {
	// entries has the held ones, and nil for each that was dropped.
	entries map[string][]byte
	filing
	// jobs and bulk are what the write has left for changes that are not urgent.
	jobs, bulk int
	scratch    JobState
}

// take adds the urgent changes to a write, and others as far as there is room.
func (s *State) take(w *taking) error {
	for _, j := range s.changedJobs {
		_, taken := w.entries[j.name]
		switch {
		case j.change == unchanged: // it went with a partner
			continue
		case taken || j.change == changedUrgently:
		case w.jobs <= 0 || w.bulk <= 0:
			continue
		default:
			w.jobs--
			w.bulk -= j.bulkWithPartners()
		}
		if err := s.takeEntry(j, w); err != nil {
			return err
		}
	}
	for _, notification := range s.postShared(s.unposted) {
		if err := s.takeEntry(notification, w); err != nil {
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
		w.entries[RoleEntry], s.roleBytes = data, len(data)
	}
	s.roleChanged, s.answersChanged = false, false
	return s.takeTallies(w.entries)
}

// takeEntry adds a job's entry and those of its partners.
func (s *State) takeEntry(j *JobState, w *taking) error {
	partners := j.partners
	s.unposted = append(s.unposted, j.unposted...)
	j.change, j.partners, j.unposted = unchanged, nil, nil
	// A job that was dropped may have been added again.
	current := s.Jobs[j.name]
	if err := w.add(s, j.name, current); err != nil {
		return fmt.Errorf("job %q: %w", j.name, err)
	}
	if current != nil {
		partners = append(partners, current.partners...)
	}
	for _, partner := range partners {
		if partner.change == unchanged {
			continue
		}
		if err := s.takeEntry(partner, w); err != nil {
			return err
		}
	}
	return nil
}

// add gives the write a job's entry. j is nil if that was dropped.
func (w *taking) add(s *State, name string, j *JobState) error {
	rests, err := w.file(s, name, j, &w.scratch)
	switch {
	case err != nil || rests:
	case j == nil:
		w.entries[name] = nil
	case j.damage == "":
		w.entries[name], err = j.encode(&w.scratch)
	case j.undecoded != nil: // any other damaged entry stays as it is stored
		w.entries[name], j.undecoded = j.undecoded, nil
	}
	return err
}

// DiscardChanges is TakeBatch for a State that is never stored.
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

// bulkToWrite is 0 for a resting job whose row has its payload already.
func (j *JobState) bulkToWrite() int {
	if j.filed != nil && j.filed.stored == j.Stored {
		return 0
	}
	return j.bulk()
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
	size := j.bulkToWrite() + j.replacedPayloadBytes()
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
