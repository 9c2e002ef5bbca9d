package jobstate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/leadcron/leadcron/internal/jsonext"
)

// DecodeJob reads a job's entry. It is safe for concurrent use.
func DecodeJob(name string, entry []byte) (*JobState, error) {
	j := &JobState{name: name, size: int32(sizeOf(name, entry))}
	if err := json.Unmarshal(entry, j); err != nil {
		return nil, fmt.Errorf("job %.80q: %w", name, err)
	}
	if j.Mark.IsZero() || !j.Next.IsZero() && !j.Next.After(j.Mark) {
		return nil, fmt.Errorf("job %.80q has no mark, or a next tick that is not after it", name)
	}
	if bytes.Contains(entry, []byte(`"stage":`)) {
		if err := j.convertMove(entry); err != nil {
			return nil, fmt.Errorf("job %.80q: %w", name, err)
		}
	}
	return j, nil
}

// convertMove reads a move as formats 1 and 2 have it. There, an entry that does not own
// its job has a "stage" and is paused, and an operator's pause is inside the move.
func (j *JobState) convertMove(entry []byte) error {
	var old struct {
		Move struct {
			Stage  MoveStage
			Paused bool
		}
	}
	if err := json.Unmarshal(entry, &old); err != nil {
		return err
	}
	switch {
	case old.Move.Stage == Owned:
	case j.Paused:
		j.Move.Stage, j.Paused = old.Move.Stage, old.Move.Paused
	default: // an operator has resumed the job here, through a release that knew no roles
		at := later(j.Mark, j.Resumed)
		j.Move = j.Move.ownedUnchecked(at)
		if j.Backfill.hasTicksLeft() {
			j.Backfill.stop(wasInRemovedRole, at)
		}
	}
	return nil
}

// Decode makes a State of the [RoleEntry], which may be empty, and of decoded jobs.
func Decode(roleEntry []byte, jobs []*JobState, answers map[string]Answer) (*State, error) {
	s := NewState()
	s.Jobs, s.roleBytes = make(map[string]*JobState, len(jobs)), len(roleEntry)
	if len(roleEntry) > 0 {
		if err := json.Unmarshal(roleEntry, s); err != nil {
			return nil, err
		}
	}
	maps.Copy(s.Answers, answers)
	for _, j := range jobs {
		j.owner = s
		s.Jobs[j.name] = j
		s.jobBytes += int(j.size)
		s.claimBytes += j.claimBytes()
		j.countStored(+1)
		j.addToFollowers()
	}
	return s, nil
}

// sizeOf counts an entry with its quoted name and the signs around it.
func sizeOf(name string, entry []byte) int { return len(name) + len(entry) + 5 }

// measureRole brings roleBytes up to date.
func (s *State) measureRole() {
	data, _ := json.Marshal(s) // an error comes again when the entry is taken
	s.roleBytes = len(data)
}

// encode returns the job's entry, and notes its size. The last result is appended as it is,
// since encoding/json would scan its encoding a second time. scratch saves an allocation for each job.
func (j *JobState) encode(scratch *JobState) ([]byte, error) {
	*scratch = *j
	scratch.Last, scratch.Stored = nil, nil
	data, err := json.Marshal(scratch)
	if err != nil {
		return nil, err
	}
	data = jsonext.Append(data, jsonext.Member{Key: `"last":`, Value: j.Last})
	if j.Stored != nil {
		// The spec comes last, since PostgreSQL does not log the end of a row if an update leaves it the same.
		stored, err := json.Marshal(j.Stored)
		if err != nil {
			return nil, err
		}
		data = jsonext.Append(data, jsonext.Member{Key: `"stored":`, Value: stored})
	}
	j.setSize(sizeOf(j.name, data))
	return data, nil
}
