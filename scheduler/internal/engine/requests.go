package engine

import (
	"log/slog"
	"slices"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file applies the requests in the mailbox.

// maxNewTriggers bounds the triggers of one write. The rest stay in the mailbox
// until these are claimed, so a burst is not refused for being too many to wait.
const maxNewTriggers = jobstate.MaxTriggers / 2

// applyRequests answers, in order, the requests that have no answer yet.
func (e *Engine) applyRequests(requests []jobstate.Request) {
	e.batch.stopping, e.fetcher.unapplied = nil, nil
	if len(requests) == 0 {
		return
	}
	applier := e.state.NewApplier(e.time.Wall, e.store.Limits)
	applier.Leader = leaderView{e}
	defer func() { e.batch.decided = append(e.batch.decided, applier.Results()...) }()
	for i, r := range requests {
		if e.isAnswered(r) {
			continue
		}
		e.timer.hurry()
		if !e.canApply(&r) {
			e.leaveForLater(requests[i:])
			return
		}
		answer := e.applySingles(applier, r)
		if answer.Unfinished {
			e.leaveForLater(requests[i:])
			return
		}
		e.answer(r, answer)
		if s := e.agenda.find(r.Job); s != nil && r.Kind == jobstate.RequestCancel {
			e.cancelMarkedRuns(s)
		}
	}
}

// canApply reports whether the next write has room for a request, and the state has the entries that it names.
func (e *Engine) canApply(r *jobstate.Request) bool {
	switch {
	case e.state.WriteIsFull(e.store.Limits):
		return false
	case r.Kind == jobstate.RequestTrigger && e.batch.triggers == maxNewTriggers:
		return false
	case r.Kind == jobstate.RequestPutMany && e.batch.hasManyPuts:
		return false
	}
	return !slices.ContainsFunc(r.Named(), func(job string) bool { return !e.state.Knows(job) })
}

func (e *Engine) applySingles(applier *jobstate.Applier, r jobstate.Request) (answer jobstate.Answer) {
	if r.Kind != jobstate.RequestPutMany {
		e.prepareFor(r)
		return e.apply(applier, r)
	}
	e.batch.hasManyPuts = true
	for i, put := range r.EachPut() {
		e.prepareFor(put)
		answer.AddPut(i, e.apply(applier, put))
	}
	return answer
}

// apply explains a request that names no job with a Plan for each.
func (e *Engine) apply(applier *jobstate.Applier, r jobstate.Request) jobstate.Answer {
	if !e.config.Explains {
		return applier.Apply(r)
	}
	jobs := []string{r.Job}
	if !r.NamesJob() {
		jobs = e.state.Names()
	}
	if len(jobs) == 0 { // all may rest
		jobs = []string{jobstate.EveryJob}
	}
	plans := make([]Plan, len(jobs))
	for i, job := range jobs {
		plans[i] = e.beginExplanation(job)
	}
	earlierResults := len(applier.Results())
	answer := applier.Apply(r)
	for _, plan := range plans {
		plan.Request, plan.Answer = new(r), answer
		for _, result := range applier.Results()[earlierResults:] {
			if result.Job == plan.Job {
				plan.Decision.Results = append(plan.Decision.Results, result)
			}
		}
		e.endExplanation(plan)
	}
	return answer
}

func (e *Engine) isAnswered(r jobstate.Request) bool {
	_, answered := e.state.Answers[r.ID]
	return answered
}

// prepareFor does the part of a request that lies outside the state.
func (e *Engine) prepareFor(r jobstate.Request) {
	// A promised request is judged by the entries that its sender saw. But a put must find its name taken.
	refreshes := !r.Promised || r.Kind == jobstate.RequestPut
	switch r.Kind {
	case jobstate.RequestTrigger:
		e.batch.triggers++
	case jobstate.RequestResume, jobstate.RequestRewind:
		e.moves.noteResume(r.Job, e.state.Jobs[r.Job])
	case jobstate.RequestForgetUnknown:
		for _, s := range e.agenda.changed {
			if refreshes && !s.dropped {
				e.refreshEntry(s)
			}
		}
	case jobstate.RequestYield:
		if r.Term == e.config.Term {
			e.effects.Yield = true
		}
	}
	if s := e.agenda.find(r.Job); s != nil {
		if refreshes || e.state.Jobs[r.Job] == nil {
			e.refreshEntry(s)
		}
		e.agenda.planSoon(s)
	}
}

// refreshEntry brings a job's entry up to date if it does not show yet that the job is set, or
// enabled. A request would otherwise be judged by the old entry. It claims nothing,
// since the request may be a pause.
func (e *Engine) refreshEntry(s *slot) {
	e.define(s)
	entry := e.state.Jobs[s.name]
	switch {
	case s.job == nil:
		e.state.MarkUnknown(s.name, e.time.Wall)
	case !e.planning || s.configured == nil && entry.Gone():
	case entry == nil || entry.Unknown() || entry.Disabled != s.job.Disabled || entry.Stored != s.job.Stored:
		e.enter(s)
	}
}

func (e *Engine) answer(r jobstate.Request, answer jobstate.Answer) {
	if entry := e.state.Jobs[r.Job]; r.Promised && r.Kind == jobstate.RequestPut && entry != nil && entry.Shadowed != nil {
		e.warnOfShadowedJob(r.Job)
	}
	if r.IsPutOrDelete() && answer.Refusal == "" && answer.Refused == nil && e.store.ConsumesRequests {
		e.state.Consume(r.ID)
		return
	}
	e.state.SetAnswer(r.ID, answer)
	if r.Promised && answer.Refusal != "" {
		e.logJob(slog.LevelError, "a request is refused that its sender has accepted", r.Job, slog.String("request", string(r.Kind)), slog.String("err", answer.Refusal))
	}
}

// cancelMarkedRuns does not wait for the write with the marks. If that is lost, the
// request is still in the mailbox for the next leader.
func (e *Engine) cancelMarkedRuns(s *slot) {
	for _, r := range s.runs {
		if e.state.IsCancelled(s.name, &r.Owed) {
			e.cancel(r, ErrCancelled)
		}
	}
}

// leaveForLater is for the requests that cannot be applied yet. The sender of a
// pause, a delete or a cancellation may have been told that it holds, so its job gets no plan meanwhile.
func (e *Engine) leaveForLater(requests []jobstate.Request) {
	e.batch.stopping = map[string]bool{}
	for _, r := range requests {
		if e.isAnswered(r) {
			continue
		}
		e.fetcher.unapplied = append(e.fetcher.unapplied, r)
		if r.Stops() {
			for _, job := range e.state.JobsOf(&r) {
				e.batch.stopping[job] = true
			}
		}
	}
}
