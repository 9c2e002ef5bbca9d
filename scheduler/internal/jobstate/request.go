package jobstate

import (
	"fmt"
	"slices"
	"time"
)

// RequestKind says what an operator asks for.
type RequestKind string

// The kinds of request.
const (
	RequestPause   RequestKind = "pause"
	RequestResume  RequestKind = "resume"
	RequestRewind  RequestKind = "rewind"
	RequestTrigger RequestKind = "trigger"
	RequestForget  RequestKind = "forget"
	// RequestForgetUnknown names no job.
	RequestForgetUnknown RequestKind = "forget-unknown"
	// RequestYield changes no entry. Whoever applies it must end the term.
	RequestYield RequestKind = "yield"
)

// Request is an operator's. It is a stored format.
type Request struct {
	// ID is random, and is stored beside the request.
	ID   string      `json:"-"`
	Kind RequestKind `json:"kind"`
	Job  string      `json:"job,omitempty"`
	// At is when it was made, on the operator's clock.
	At time.Time `json:"at,omitzero"`
	// Term is the one that is asked to yield, or else the one in which the request was posted.
	Term uint64 `json:"term,omitempty"`
}

// Answer says what became of a Request. The zero value is a success. It is a stored format.
type Answer struct {
	// Refusal is why the request was not carried out, in words.
	Refusal string `json:"refusal,omitempty"`
	// UnknownJob says that the refusal is for a job that does not exist.
	UnknownJob bool `json:"unknownJob,omitempty"`
	// Forgotten counts the jobs that were forgotten. More says that others are left.
	Forgotten int  `json:"forgotten,omitempty"`
	More      bool `json:"more,omitempty"`
	// Direct says that an operator applied the request, not a leader.
	Direct bool `json:"direct,omitempty"`
}

// maxForgottenAtOnce keeps one request from filling a write.
const maxForgottenAtOnce = 500

// maxLetterAge is how long a request may wait across terms if it could undo a later
// one. The first release, and whoever lacks the right, pass by the mailbox.
const maxLetterAge = 5 * time.Minute

// Applier applies requests to a State, with no other change to it in between.
type Applier struct {
	state *State
	now   time.Time
	term  uint64
	// pendingTriggers is negative until they are counted.
	pendingTriggers int
}

// NewApplier returns an Applier. now is the time on the caller's clock, and term the ledger's.
func (s *State) NewApplier(now time.Time, term uint64) *Applier {
	return &Applier{state: s, now: now.Truncate(time.Millisecond), term: term, pendingTriggers: -1}
}

// Apply carries out a request, or refuses it. Most requests only leave a note, on
// which the job's next Plan acts. Unless the caller keeps the answer with
// [State.SetAnswer], nothing shows that the request was applied.
func (a *Applier) Apply(r Request) Answer {
	switch {
	case r.Kind == RequestYield:
		return Answer{}
	case a.isOutdated(r):
		return Answer{Refusal: "the request has waited too long for a leader that reads the mailbox"}
	case r.Kind == RequestForgetUnknown:
		return a.forgetUnknown()
	}
	j := a.state.Jobs[r.Job]
	if j == nil {
		return Answer{UnknownJob: true, Refusal: "the ledger does not have it"}
	}
	answer := a.applyToJob(r, j)
	if answer.Refusal == "" {
		j.touchUrgently()
	}
	return answer
}

func (a *Applier) isOutdated(r Request) bool {
	undoesAPause := r.Kind != RequestPause && r.Kind != RequestTrigger
	postedInEarlierTerm := r.Term != 0 && r.Term < a.term
	return undoesAPause && postedInEarlierTerm && a.now.Sub(r.At) > maxLetterAge
}

func (a *Applier) applyToJob(r Request, j *JobState) Answer {
	switch r.Kind {
	case RequestPause:
		j.setPaused(true)
	case RequestResume:
		j.resume(r.At)
	case RequestRewind:
		j.resume(r.At)
		// A mark just ahead is left alone: that is a tick which was claimed on another clock.
		if j.Mark.Sub(a.now) > Tolerance {
			j.rewind(a.now)
		}
	case RequestTrigger:
		return a.trigger(r, j)
	case RequestForget:
		return a.forget(j)
	default:
		return Answer{Refusal: fmt.Sprintf("the leader's release does not know the request %.40q", r.Kind)}
	}
	return Answer{}
}

// resume ends a pause. The ticks up to at will be counted as skipped.
func (j *JobState) resume(at time.Time) {
	if j.Paused {
		j.setPaused(false)
		j.setResumed(at)
	}
}

func (a *Applier) trigger(r Request, j *JobState) Answer {
	if a.pendingTriggers < 0 {
		a.pendingTriggers = a.state.PendingTriggers()
	}
	switch {
	case j.Unknown():
		return Answer{UnknownJob: true, Refusal: "the latest leader does not know it"}
	case j.Disabled:
		return Answer{Refusal: fmt.Sprintf("job %q is disabled", j.name)}
	case a.pendingTriggers >= MaxTriggers:
		return Answer{Refusal: fmt.Sprintf("%d triggers are waiting already", a.pendingTriggers)}
	}
	j.addTrigger(Trigger{Request: r.ID, At: r.At})
	a.pendingTriggers++
	return Answer{}
}

func (a *Applier) forget(j *JobState) Answer {
	switch {
	case !j.Unknown():
		return Answer{Refusal: fmt.Sprintf("the latest leader has job %q: remove it there first", j.name)}
	case j.isRunning():
		return Answer{Refusal: fmt.Sprintf("a run of job %q is still going", j.name)}
	}
	a.state.Drop(j.name)
	j.touchUrgently()
	return Answer{Forgotten: 1}
}

func (a *Applier) forgetUnknown() (answer Answer) {
	for _, j := range a.state.Jobs {
		if !j.Unknown() || j.isRunning() {
			continue
		}
		if answer.Forgotten == maxForgottenAtOnce {
			answer.More = true
			break
		}
		answer.Forgotten += a.forget(j).Forgotten
	}
	return answer
}

func (j *JobState) isRunning() bool {
	return slices.ContainsFunc(j.Claims, func(c Claim) bool { return c.Going() })
}

// SetAnswer records that a request was applied.
func (s *State) SetAnswer(id string, answer Answer) {
	s.Answers[id] = answer
	s.answersChanged = true
}

// DropAnswer is for a request that nobody can come across again.
func (s *State) DropAnswer(id string) {
	if _, answered := s.Answers[id]; answered {
		delete(s.Answers, id)
		s.answersChanged = true
	}
}
