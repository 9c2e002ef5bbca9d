package jobstate

import "time"

// MaxPauseReason is the size of the longest, in bytes.
const MaxPauseReason = 200

// PauseNote is what an operator has said of a pause. It is a stored format.
type PauseNote struct {
	// Until is when the job resumes by itself, or zero. A tick at that very time runs.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

func (j *JobState) pause(note PauseNote) {
	j.setPaused(true)
	j.Pause = nil
	if note != (PauseNote{}) {
		note.Reason = Clip(note.Reason, MaxPauseReason)
		j.Pause = &note
	}
}

// StaysPaused reports whether the entry owns its job, and has a pause whose end has not come.
func (j *JobState) StaysPaused(now time.Time) bool {
	hasRunOut := j.Pause != nil && !j.Pause.Until.IsZero() && !j.Pause.Until.After(now)
	return j.Paused && j.Stage() == Owned && !hasRunOut
}

// resume ends a pause, if there is one.
func (j *JobState) resume(at time.Time) {
	if j.Paused {
		j.goOnAfter(at)
	}
}

// goOnAfter leaves the job with no pause. The ticks up to at will be counted as skipped.
func (j *JobState) goOnAfter(at time.Time) {
	j.setPaused(false)
	j.setResumed(at)
	j.Pause = nil
}

// endPauseIfDue comes first in a plan.
func (p *planner) endPauseIfDue() {
	j := p.state
	switch {
	case j.Pause == nil:
	case !j.Paused: // the note has outlived its pause, as when the job was stored anew
		j.Pause = nil
		j.touch()
	case j.Pause.Until.IsZero():
	case p.Now.Before(j.Pause.Until):
		p.wakeBy(j.Pause.Until)
	default:
		j.resume(j.Pause.Until.Add(-time.Millisecond))
	}
}
