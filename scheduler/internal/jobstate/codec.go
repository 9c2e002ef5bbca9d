package jobstate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/leadcron/leadcron/internal/jsonext"
)

// DecodeJob reads a job's entry. It is safe for concurrent use.
func DecodeJob(name string, entry []byte) (*JobState, error) { return decodeJob(name, entry, nil) }

var errNoSpec = errors.New("the row of a stored job has no spec")

// decodeJob takes the spec apart from the entry, unless spec is nil.
func decodeJob(name string, entry, spec []byte) (*JobState, error) {
	j := &JobState{name: name, size: int32(sizeOf(name, entry))}
	decoded := anyEntry{JobState: j}
	var err error
	if spec == nil {
		err = json.Unmarshal(entry, &decoded)
	} else {
		err = cmp.Or(json.Unmarshal(entry, j), json.Unmarshal(spec, &j.Stored))
	}
	if err != nil {
		return nil, fmt.Errorf("job %.80q: %w", name, err)
	}
	if j.Mark.IsZero() || !j.Next.IsZero() && !j.Next.After(j.Mark) {
		return nil, fmt.Errorf("job %.80q has no mark, or a next tick that is not after it", name)
	}
	if spec == nil { // no entry of an earlier format rests
		err = decoded.convert(entry)
	}
	if err != nil {
		return nil, fmt.Errorf("job %.80q: %w", name, err)
	}
	if j.has(j.isDamaged) {
		return nil, fmt.Errorf("job %.80q is owed a run that lacks its tick, its failure or its backfill", name)
	}
	return j, nil
}

func (j *JobState) isDamaged(o *Owed) bool {
	return o.Tick.IsZero() || o.State == Failed && o.Failure == nil || o.isUnstartedBackfill() && j.Backfill == nil
}

// Decode makes a State of the [RoleEntry], which may be empty, and of decoded jobs.
func Decode(roleEntry []byte, jobs []*JobState, answers map[string]Answer) (*State, error) {
	s := NewState()
	s.Jobs, s.roleBytes = make(map[string]*JobState, len(jobs)), len(roleEntry)
	if len(roleEntry) > 0 {
		role := struct {
			*State
			// Horizon is missing in formats 1 and 2, whose leaders forgot one-offs as they did any job.
			Horizon *time.Time `json:"horizon"`
		}{State: s}
		if err := json.Unmarshal(roleEntry, &role); err != nil {
			return nil, err
		}
		s.Horizon = *cmp.Or(role.Horizon, &s.ForgottenUntil)
	}
	maps.Copy(s.Answers, answers)
	s.window.isOpen = s.IsRecounting()
	for _, j := range jobs {
		s.include(j)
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

// measure brings the job's size up to date.
func (j *JobState) measure() {
	if j.filed != nil {
		j.setKeptBytes(j.keptBytes())
		return
	}
	_, _ = j.encode(new(JobState)) // an error comes again when the entry is taken
}

// encode returns a held entry, and notes its size. scratch saves an allocation for each job.
func (j *JobState) encode(scratch *JobState) ([]byte, error) {
	data, err := j.encodeWithoutSpec(scratch)
	if err != nil {
		return nil, err
	}
	if j.Stored != nil {
		// The spec comes last, since PostgreSQL does not log the end of a row if an update leaves it the same.
		spec, err := j.encodeSpec()
		if err != nil {
			return nil, err
		}
		data = jsonext.Append(data, jsonext.Member{Key: `"stored":`, Value: spec})
	}
	j.setSize(sizeOf(j.name, data))
	j.setKeptBytes(j.keptBytes())
	return data, nil
}

// encodeWithoutSpec appends the last result as it is, since encoding/json would scan its encoding a second time.
func (j *JobState) encodeWithoutSpec(scratch *JobState) ([]byte, error) {
	*scratch = *j
	scratch.Last, scratch.Stored = nil, nil
	data, err := json.Marshal(scratch)
	if err != nil {
		return nil, err
	}
	return jsonext.Append(data, jsonext.Member{Key: `"last":`, Value: j.Last}), nil
}

func (j *JobState) encodeSpec() ([]byte, error) { return json.Marshal(j.Stored) }
