package jobstate

import (
	"cmp"
	"slices"

	"github.com/leadcron/leadcron/internal/names"
)

// This file is [RequestEach], which stands for one request about each job that a selector picks.

// eachKinds are the requests that a RequestEach can stand for.
var eachKinds = []RequestKind{RequestPause, RequestResume, RequestDelete, RequestRetry, RequestCancel}

// JobsOf names, in order, the State's jobs that a request is about. For one that is about all, that is [EveryJob].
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

// isForShelf is isFor for the jobs of a shelf.
func (r *Request) isForShelf(s *State, shelved Shelved) bool {
	switch {
	case !r.isAbout(shelved.Task) || shelved.Has(TraitSpent):
		return false
	case r.Each == RequestRetry || r.Each == RequestCancel:
		return shelved.Has(TraitFailed)
	case r.Each == RequestResume:
		return s.IsShelfPaused(shelved, r.At)
	}
	return true
}

// mayBeAbout reports whether the request may change a job of which only the name is known.
func (r *Request) mayBeAbout(job string) bool {
	if len(r.Jobs) > 0 {
		return slices.Contains(r.Jobs, job)
	}
	return r.Job == job || r.Job == EveryJob
}

func (a *Applier) each(r Request) Answer {
	if !slices.Contains(eachKinds, r.Each) {
		return refusal("the leader's release does not know the request %.40q for several jobs", r.Each)
	}
	single := r
	single.Kind, single.Each, single.Task, single.Jobs = r.Each, "", "", nil
	return a.sweep(r, func(j *JobState, sum *Answer) {
		single.Job = j.name
		sum.add(a.Apply(single))
	})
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
