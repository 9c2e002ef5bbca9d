package jobstate

import (
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/names"
)

// This file has the pauses of all jobs, and of all of a task's. Each is one note in the
// role's entry, so it also covers the jobs that come later.

const (
	// maxWidePauses bounds those that hold, and the tasks that are let out of one.
	maxWidePauses = 100
	// maxEndedPauses bounds those that are kept for jobs which have yet to count their ticks.
	// Older ones are kept as well, up to maxUnreadPauses, while a lane of resting jobs is not read as far as their end.
	maxEndedPauses, maxUnreadPauses = 32, 500
)

// WidePause is a pause of many jobs. It is a stored format.
type WidePause struct {
	Pause
	// Task is empty for a pause of all jobs.
	Task string `json:"task,omitempty"`
	// Number is the State's PauseCount when the pause began.
	Number int `json:"number"`
	// OfTasks has the pause as it is for each task that was resumed by itself.
	OfTasks map[string]Pause `json:"ofTasks,omitempty"`
}

// of returns the pause as it is for a job. A notification is no job that anyone has meant to pause.
func (w *WidePause) of(j *JobState) (_ Pause, applies bool) {
	if names.IsNotification(j.name) {
		return Pause{}, false
	}
	return w.ofTask(j.task(), j.Exempt)
}

// ofTask returns the pause as it is for the jobs of a task that have the given [JobState.Exempt].
func (w *WidePause) ofTask(task string, exempt int) (_ Pause, applies bool) {
	if w.Number <= exempt || w.Task != "" && w.Task != task {
		return Pause{}, false
	}
	if pause, found := w.OfTasks[task]; found {
		return pause, true
	}
	return w.Pause, true
}

// isIn reports whether a request for all jobs, or for a task's, is about the job.
func (j *JobState) isIn(r *Request) bool { return r.isAbout(j.task()) }

func (r *Request) isAbout(task string) bool { return r.Task == "" || r.Task == task }

// CountChanges returns how many jobs a request to pause or resume all would change.
func (s *State) CountChanges(r Request) (n int) {
	for _, j := range s.Jobs { // any order: it is a sum
		isShown := !j.Gone() && !j.Elsewhere() && !j.Move.Unchecked && !names.IsNotification(j.name)
		if isShown && j.isIn(&r) && j.Paused(r.At) == (r.Kind == RequestResumeAll) {
			n++
		}
	}
	for _, shelved := range s.Outside() {
		if !shelved.Has(TraitGone) && r.isAbout(shelved.Task) && s.IsShelfPaused(shelved, r.At) == (r.Kind == RequestResumeAll) {
			n += shelved.Jobs
		}
	}
	return n
}

// IsShelfPaused is [JobState.Paused] for the jobs of a shelf.
func (s *State) IsShelfPaused(shelved Shelved, now time.Time) bool {
	return shelved.Has(TraitPaused) || s.IsPaused(Lane{Task: shelved.Task, exempt: exemptOf(shelved.Class)}, now)
}

// pauseAll takes the place of an earlier pause of the same jobs.
func (a *Applier) pauseAll(r Request) Answer {
	s, at := a.state, a.timeOf(r)
	holding := 0
	for i := range s.Pauses {
		if s.Pauses[i].Holds(at) && s.Pauses[i].Task != r.Task {
			holding++
		}
	}
	if holding >= maxWidePauses && r.Task != "" && !r.Promised {
		return refusal("%d tasks are paused already", holding)
	}
	for i := range s.Pauses {
		if w := &s.Pauses[i]; w.Holds(at) && w.Task == r.Task && !s.hasLetOut(w) { // it stays one pause, for a resume that catches up
			w.Pause = newPause(r.Pause, w.Since)
			s.noteChangeOf(w)
			return Answer{}
		}
	}
	s.endWidePauses(at, false, func(w *WidePause) bool { return w.Task == r.Task })
	s.PauseCount++
	s.Pauses = append(s.Pauses, WidePause{Pause: newPause(r.Pause, at), Task: r.Task, Number: s.PauseCount})
	s.roleChanged = true
	// A trigger runs in a pause, and no longer waits behind a retry that the pause holds.
	for _, j := range s.jobsThat((*JobState).hasWaitingTrigger) {
		s.affect(j)
	}
	return Answer{}
}

func (j *JobState) hasWaitingTrigger() bool {
	return j.has(func(o *Owed) bool { return o.Source == FromTrigger && o.State == Waiting })
}

// hasLetOut reports whether a task or a job may have been resumed by itself during the pause.
func (s *State) hasLetOut(w *WidePause) bool {
	hasResting := slices.ContainsFunc(s.Outside(), func(shelved Shelved) bool { return exemptOf(shelved.Class) >= w.Number })
	return hasResting || len(w.OfTasks) > 0 || len(s.jobsThat(func(j *JobState) bool { return j.Exempt >= w.Number })) > 0
}

// endWidePauses also has the jobs planned that they have held.
func (s *State) endWidePauses(at time.Time, catchUp bool, matches func(*WidePause) bool) {
	for i := range s.Pauses {
		if w := &s.Pauses[i]; w.Holds(at) && matches(w) {
			w.Pause = w.endedAt(at, catchUp)
			s.noteChangeOf(w)
		}
	}
}

func (s *State) noteChangeOf(w *WidePause) {
	s.roleChanged = true
	isCovered := func(j *JobState) bool {
		_, applies := w.of(j)
		return applies
	}
	for _, j := range s.jobsThat(isCovered) {
		s.affect(j)
	}
}

// resumeAll ends the wide pauses, and then the jobs' own.
func (a *Applier) resumeAll(r Request) Answer {
	s, at := a.state, a.timeOf(r)
	s.endWidePauses(at, r.CatchUp, func(w *WidePause) bool { return r.Task == "" || w.Task == r.Task })
	for i := range s.Pauses {
		w := &s.Pauses[i]
		if _, isOut := w.OfTasks[r.Task]; !w.Holds(at) || w.Task != "" || isOut {
			continue
		}
		if len(w.OfTasks) >= maxWidePauses && !r.Promised {
			return refusal("%d tasks are let out of the pause of all jobs already", len(w.OfTasks))
		}
		ofTasks := map[string]Pause{r.Task: w.endedAt(at, r.CatchUp)}
		maps.Copy(ofTasks, w.OfTasks)
		w.OfTasks = ofTasks
		s.noteChangeOf(w)
	}

	return a.sweep(r, func(j *JobState, _ *Answer) {
		j.setPause(new(j.Pause.endedAt(at, r.CatchUp)))
		j.touchUrgently()
		s.affect(j)
	})
}

// expirePauses drops the wide pauses that have ended, once no job has need of them. Any resting job may.
func (s *State) expirePauses(now time.Time) {
	kept, unread := 0, 0
	for i := len(s.Pauses) - 1; i >= 0; i-- {
		w := &s.Pauses[i]
		if w.Holds(now) {
			continue
		}
		isConcerned := func(j *JobState) bool {
			pause, applies := w.of(j)
			return applies && (pause.stillConcerns(j) || j.Schedule == "" || j.Stage() == Arriving)
		}
		switch {
		case kept < maxEndedPauses && (len(s.tallies) > 0 || len(s.jobsThat(isConcerned)) > 0):
			kept++
		case unread < maxUnreadPauses && s.hasWakeWithin(w):
			unread++
		default:
			s.Pauses = slices.Delete(s.Pauses, i, i+1)
			s.roleChanged = true
		}
	}
}

// hasWakeWithin reports whether a resting job that a pause has covered may have a wake before the pause's end.
func (s *State) hasWakeWithin(w *WidePause) bool {
	return slices.ContainsFunc(s.Resting(), func(shelved Shelved) bool {
		pause, applies := w.ofTask(shelved.Task, shelved.Lane.exempt)
		return applies && shelved.Lane.Kind != Spent && s.Start(shelved.Lane).At <= TimeOf(pause.Until)
	})
}
