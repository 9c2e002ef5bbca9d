package jobstate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/leadcron/leadcron/internal/jsonext"
)

// Each stored type keeps the fields that it does not know, so that two releases
// can share a ledger.

// DecodeJob reads a job's entry. It is safe for concurrent use.
func DecodeJob(name string, entry []byte) (*JobState, error) {
	j := &JobState{name: name, size: int32(sizeOf(name, entry))}
	var err error
	j.rest, err = jsonext.Unmarshal(entry, j)
	if err != nil {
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
		var err error
		s.rest, err = jsonext.Unmarshal(roleEntry, s)
		if err != nil {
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
	data, _ := jsonext.Marshal(s, s.rest) // an error comes again when the entry is taken
	s.roleBytes = len(data)
}

// encode returns the job's entry, and notes its size. The claims and the last result
// are appended as they are, since encoding/json would scan their encodings a second
// time. scratch saves an allocation for each job.
func (j *JobState) encode(scratch *JobState) ([]byte, error) {
	*scratch = *j
	scratch.Claims, scratch.Last, scratch.Stored = nil, nil, nil
	data, err := jsonext.Marshal(scratch, j.rest)
	if err != nil {
		return nil, err
	}
	claims, err := encodeClaims(j.Claims)
	if err != nil {
		return nil, err
	}
	data = jsonext.Append(data, jsonext.Member{Key: `"running":`, Value: claims}, jsonext.Member{Key: `"last":`, Value: j.Last})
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

// encodeClaims returns nil for no claims.
func encodeClaims(claims []Claim) ([]byte, error) {
	if len(claims) == 0 {
		return nil, nil
	}
	list := append(make([]byte, 0, 128), '[')
	for i := range claims {
		if i > 0 {
			list = append(list, ',')
		}
		one, err := claims[i].MarshalJSON()
		if err != nil {
			return nil, err
		}
		list = append(list, one...)
	}
	return append(list, ']'), nil
}

// UnmarshalJSON keeps unknown fields.
func (c *Claim) UnmarshalJSON(data []byte) (err error) {
	type plain Claim
	c.rest, err = jsonext.Unmarshal(data, (*plain)(c))
	return err
}

// MarshalJSON puts unknown fields back.
func (c *Claim) MarshalJSON() ([]byte, error) {
	type plain Claim
	return jsonext.Marshal((*plain)(c), c.rest)
}

// UnmarshalJSON keeps unknown fields.
func (t *Trigger) UnmarshalJSON(data []byte) (err error) {
	type plain Trigger
	t.rest, err = jsonext.Unmarshal(data, (*plain)(t))
	return err
}

// MarshalJSON puts unknown fields back.
func (t *Trigger) MarshalJSON() ([]byte, error) {
	type plain Trigger
	return jsonext.Marshal((*plain)(t), t.rest)
}
