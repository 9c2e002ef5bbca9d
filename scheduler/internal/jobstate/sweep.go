package jobstate

import (
	"slices"

	"github.com/leadcron/leadcron/internal/resting"
)

// This file takes a request through many jobs: in order of name, over as many writes as that
// takes, and for resting jobs a page at a time.

// Sweep is how far an unfinished request about many jobs has got. It is stored with the changes
// that it counts, so each job gets the request once, whoever leads. It is a stored format.
type Sweep struct {
	Request string `json:"request"`
	// After is the last job that is done.
	After string `json:"after,omitempty"`
	// Answer adds up those of the jobs so far.
	Answer Answer `json:"answer,omitzero"`
	// Expected is nil unless jobs rest. It is the whole answer as it was foreseen at the start, for a sender that does not wait.
	Expected *Answer `json:"expected,omitempty"`
}

// sweepPage says that the State has all of a request's jobs up to end, or all that are left if that is empty.
type sweepPage struct{ request, end string }

func (s *State) sweepOf(r *Request) Sweep {
	if s.Sweep != nil && s.Sweep.Request == r.ID {
		return *s.Sweep
	}
	return Sweep{Request: r.ID}
}

// shelvesOf returns those outside the State that a request has to go through.
func (s *State) shelvesOf(r *Request) []Shelved {
	if r.Kind != RequestResumeAll && (r.Kind != RequestEach || len(r.Jobs) > 0) {
		return nil
	}
	return slices.DeleteFunc(s.Outside(), func(shelved Shelved) bool {
		if r.Kind == RequestResumeAll {
			return !shelved.Has(TraitPaused) || !r.isAbout(shelved.Task)
		}
		return !r.isForShelf(s, shelved)
	})
}

// NextToSweep returns the resting jobs that a request needs before it can go on. The page may pick nothing.
func (s *State) NextToSweep(r *Request, limit int) resting.Page {
	if s.window.page != nil && s.window.page.request == r.ID {
		return resting.Page{}
	}
	isOpenEnded := r.Kind == RequestResumeAll || r.Kind == RequestEach && len(r.Jobs) == 0
	page := resting.Page{All: isOpenEnded && s.IsRecounting(), After: s.sweepOf(r).After, Limit: limit}
	for _, shelved := range s.shelvesOf(r) {
		page.Shelves = append(page.Shelves, shelved.Shelf)
	}
	return page
}

// NoteSweepPage follows the admission of a page from NextToSweep. end is its [resting.Found.PageEnd].
func (s *State) NoteSweepPage(request, end string) { s.window.page = &sweepPage{request, end} }

// sweep calls apply for each job that a request is about. It leaves half of a write to claims and results.
func (a *Applier) sweep(r Request, apply func(j *JobState, sum *Answer)) Answer {
	s, sweep := a.state, a.state.sweepOf(&r)
	if sweep.After == "" && sweep.Expected == nil && r.Kind == RequestEach && len(s.shelvesOf(&r)) > 0 {
		sweep.Expected = new(s.expectedAnswer(&r))
	}
	var end string
	switch {
	case a.Leader == nil: // a sender only foresees the answer
	case !s.NextToSweep(&r, 1).PicksNothing():
		return Answer{Unfinished: true}
	case s.window.page != nil && s.window.page.request == r.ID:
		end = s.window.page.end
	}
	left := slices.DeleteFunc(a.jobsToSweep(&r), func(name string) bool { return name <= sweep.After || end != "" && name > end })
	for done, name := range left {
		if done > a.limits.Jobs/2 || s.WriteIsFull(a.limits) {
			s.setSweep(&sweep)
			return Answer{Unfinished: true}
		}
		sweep.After = name
		apply(s.Jobs[name], &sweep.Answer)
	}
	s.window.page = nil
	if end != "" {
		sweep.After = end
		s.setSweep(&sweep)
		return Answer{Unfinished: true}
	}
	s.setSweep(nil)
	if a.Leader == nil && sweep.Expected != nil {
		return *sweep.Expected
	}
	return sweep.Answer
}

func (a *Applier) jobsToSweep(r *Request) (jobs []string) {
	if r.Kind == RequestEach {
		return a.state.JobsOf(r)
	}
	// An entry that does not own its job passes its pause on to the next that does.
	hasOwnPause := func(j *JobState) bool { return j.Pause != nil && j.Pause.Holds(a.timeOf(*r)) && j.isIn(r) }
	for _, j := range a.state.jobsThat(hasOwnPause) {
		jobs = append(jobs, j.name)
	}
	return jobs
}

// expectedAnswer is for a [RequestEach] that has changed no job yet.
func (s *State) expectedAnswer(r *Request) (answer Answer) {
	var all Count
	for _, name := range s.JobsOf(r) {
		all = all.plus(countOf(s.Jobs[name], 0), +1)
	}
	for _, shelved := range s.shelvesOf(r) {
		all = all.plus(shelved.Count, +1)
	}
	answer.Jobs = all.Jobs
	if r.Each == RequestRetry {
		answer.Retried = int(all.FailedRuns)
	}
	if r.Each == RequestCancel {
		answer.Cancelled = int(all.FailedRuns)
	}
	return answer
}

func (s *State) setSweep(sweep *Sweep) {
	if s.Sweep != nil || sweep != nil {
		s.Sweep = sweep
		s.roleChanged = true
	}
}
