package jobstate

import (
	"cmp"
	"slices"

	"github.com/leadcron/leadcron/internal/names"
)

// This file is [RequestEach], which stands for one request about each job that a selector picks.
// The leader goes through the jobs by name, over as many writes as that takes.

// Sweep is how far an unfinished [RequestEach] has got. It is stored with the changes
// that it counts, so each job gets the request once, whoever leads. It is a stored format.
type Sweep struct {
	Request string `json:"request"`
	// After is the last job that is done.
	After string `json:"after,omitempty"`
	// Answer adds up those of the jobs so far.
	Answer Answer `json:"answer,omitzero"`
}

// eachKinds are the requests that a RequestEach can stand for.
var eachKinds = []RequestKind{RequestPause, RequestResume, RequestDelete, RequestRetry, RequestCancel}

// JobsOf names, in order, the jobs that a request is about. For one that is about all, that is [EveryJob].
func (s *State) JobsOf(r *Request) (jobs []string) {
	if r.Kind != RequestEach {
		return []string{r.Job}
	}
	candidates := s.Names()
	if len(r.Jobs) > 0 {
		candidates = slices.Sorted(slices.Values(r.Jobs))
	}
	for _, name := range candidates {
		if j := s.Jobs[name]; j != nil && r.isFor(j) {
			jobs = append(jobs, name)
		}
	}
	return jobs
}

// isFor reports whether a RequestEach has anything to ask of a job that is among its Jobs.
func (r *Request) isFor(j *JobState) bool {
	if j.Elsewhere() || !j.isIn(r) {
		return false
	}
	if r.Each == RequestRetry || r.Each == RequestCancel {
		return j.HasFailedWork()
	}
	if j.Gone() && len(j.Owed) == 0 || names.IsNotification(j.name) {
		return false
	}
	switch r.Each {
	case RequestDelete:
		return j.Stored != nil
	case RequestResume:
		// To resume a job that waits for a removed role is to vouch for it, which takes its name.
		return j.Paused(r.At) && !j.Move.Unchecked
	default:
		return true
	}
}

// mayBeAbout reports whether the request may change a job of which only the name is known.
func (r *Request) mayBeAbout(job string) bool {
	if len(r.Jobs) > 0 {
		return slices.Contains(r.Jobs, job)
	}
	return r.Job == job || r.Job == EveryJob
}

// each leaves half of a write to claims and results.
func (a *Applier) each(r Request) Answer {
	if !slices.Contains(eachKinds, r.Each) {
		return refusal("the leader's release does not know the request %.40q for several jobs", r.Each)
	}
	s, sweep := a.state, Sweep{Request: r.ID}
	if s.Sweep != nil && s.Sweep.Request == r.ID {
		sweep = *s.Sweep
	}
	single := r
	single.Kind, single.Each, single.Task, single.Jobs = r.Each, "", "", nil
	left := slices.DeleteFunc(s.JobsOf(&r), func(name string) bool { return name <= sweep.After })
	for done, name := range left {
		if done > a.limits.Jobs/2 || s.WriteIsFull(a.limits) {
			s.setSweep(&sweep)
			return Answer{Unfinished: true}
		}
		single.Job, sweep.After = name, name
		sweep.Answer.add(a.Apply(single))
	}
	s.setSweep(nil)
	return sweep.Answer
}

func (s *State) setSweep(sweep *Sweep) {
	if s.Sweep != nil || sweep != nil {
		s.Sweep = sweep
		s.roleChanged = true
	}
}

// add counts one job's answer.
func (a *Answer) add(ofJob Answer) {
	if ofJob.Refusal != "" {
		a.LeftOut++
		a.WhyLeftOut = cmp.Or(a.WhyLeftOut, Clip(ofJob.Refusal, maxErrorText))
		return
	}
	a.Jobs++
	a.Retried += ofJob.Retried
	a.Cancelled += ofJob.Cancelled
}
