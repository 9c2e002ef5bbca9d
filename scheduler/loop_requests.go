package scheduler

import (
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file is the part of a termLoop that applies the requests in the mailbox.

// maxNewTriggers bounds the triggers of one write. The rest stay in the mailbox
// until these are claimed, so a burst is not refused for being too many to wait.
const maxNewTriggers = jobstate.MaxTriggers / 2

// applyRequests answers, in order, the requests that have no answer yet.
func (l *termLoop) applyRequests() {
	clear(l.aboutToStop)
	requests, spentAnswers := l.inbox.Take()
	for _, id := range spentAnswers {
		l.state.DropAnswer(id)
	}
	if len(requests) == 0 {
		return
	}
	limits := l.commits.limits()
	applier := l.state.NewApplier(l.now, l.term, limits)
	applier.Leader = l
	for i, r := range requests {
		if _, answered := l.state.Answers[r.ID]; answered {
			continue
		}
		if l.state.WriteIsFull(limits) || r.Kind == jobstate.RequestTrigger && l.newTriggers == maxNewTriggers {
			l.leaveForLater(requests[i:])
			return
		}
		switch r.Kind {
		case jobstate.RequestTrigger:
			l.newTriggers++
		case jobstate.RequestForgetUnknown:
			for _, s := range l.toPlan {
				if !s.dropped {
					l.enter(s)
				}
			}
		case jobstate.RequestYield:
			if r.Term == l.term {
				l.yield()
			}
		}
		if s := l.slots[r.Job]; s != nil {
			l.enter(s)
			l.planSoon(s)
		}
		l.answer(r, applier.Apply(r))
		if s := l.slots[r.Job]; s != nil && r.Kind == jobstate.RequestCancel {
			l.cancelMarkedRuns(s)
		}
	}
}

// cancelMarkedRuns does not wait for the write with the marks. If that is lost, the
// request is still in the mailbox for the next leader.
func (l *termLoop) cancelMarkedRuns(s *slot) {
	for _, r := range s.runs {
		if l.state.IsCancelled(s.name, &r.Claim) {
			r.cancelIfStarted(errCancelled)
		}
	}
}

// leaveForLater is for the requests that the next write has no room for. The sender of a
// pause, a delete or a cancellation may have been told that it holds, so its job gets no plan meanwhile.
func (l *termLoop) leaveForLater(requests []jobstate.Request) {
	for _, r := range requests {
		_, answered := l.state.Answers[r.ID]
		if !answered && (r.Kind == jobstate.RequestPause || r.Kind == jobstate.RequestDelete || r.Kind == jobstate.RequestCancel) {
			l.aboutToStop[r.Job] = true
		}
	}
}

func (l *termLoop) answer(r jobstate.Request, answer jobstate.Answer) {
	l.hasAnswered = true
	if entry := l.state.Jobs[r.Job]; r.Promised && entry != nil && entry.Shadowed != nil {
		l.warnOfShadowedJob(r.Job)
	}
	if r.ChangesStore() && answer.Refusal == "" && l.commits.consumesLetters() {
		l.state.Consume(r.ID)
		return
	}
	l.state.SetAnswer(r.ID, answer)
	if r.Promised && answer.Refusal != "" {
		l.log.Error("a job was not stored, and its sender does not know", "job", r.Job, "term", l.term, "err", answer.Refusal)
	}
}

// enter brings a job's entry up to date if it does not show yet that the job is set, or
// enabled. A request would otherwise be judged by the old entry. It claims nothing,
// since the request may be a pause.
func (l *termLoop) enter(s *slot) {
	l.define(s)
	entry := l.state.Jobs[s.name]
	switch {
	case s.job == nil:
		l.state.MarkUnknown(s.name, l.now)
	case !l.planning || s.configured == nil && entry.Gone():
	case entry == nil || entry.Unknown() || entry.Disabled != s.job.Disabled || entry.Stored != s.job.stored:
		l.state.Enter(s.job.policy(), l.situationOf(s), &l.decision)
		l.keepResults(&l.decision)
	}
}
