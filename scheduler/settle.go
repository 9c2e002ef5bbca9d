package scheduler

import (
	"slices"
	"time"
)

// reread makes the book anew from the ledger, as at the start of a term. What
// was planned but not written is forgotten; what has ended is settled again.
func (s *shift) reread(now time.Time) {
	s.stale, s.writeAt, s.batch.results = false, time.Time{}, nil
	if s.session != nil {
		s.body = s.session.Read().Body
	}
	var err error
	if s.book, err = readBook(s.body); err != nil {
		s.log.Error("the ledger's jobs cannot be read", "term", s.term, "err", err)
		return
	}
	for _, x := range s.unsettled {
		s.settle(x, now)
	}
	for _, name := range s.book.names() {
		e, slot := s.book.Jobs[name], s.slots[name]
		for i, f := range e.Running {
			ours := slot != nil && slices.ContainsFunc(slot.runs, func(x *execution) bool { return x.is(f) })
			if f.Term == 0 || ours {
				continue
			}
			r := Result{
				Job: name, Tick: f.Tick, ID: runID(name, f.Tick, f.Request), Triggered: f.Request != "", Outcome: Interrupted,
				Identity: s.book.Identity, Term: f.Term, Started: f.Started, Error: "its leader's term ended before it reported a result",
			}
			e.edit().Running[i].Term = 0
			e.note(r)
			s.record(r)
			s.writeSoon(now)
		}
		if slot == nil {
			s.disown(name, e, now)
		}
	}
}

// settle enters an ended execution in the book, unless a later term has already
// counted it as interrupted.
func (s *shift) settle(x *execution, now time.Time) {
	e, r := s.book.Jobs[x.job.Name], &x.result
	if e == nil {
		return
	}
	i := slices.IndexFunc(e.Running, x.is)
	if i < 0 {
		return
	}
	s.writeSoon(now)
	if r.Outcome == "" || r.Outcome == Interrupted && x.job.restarts(x.flight) {
		e.edit().Running[i].Term, e.Running[i].Unstarted = 0, r.Outcome == ""
	} else {
		e.land(i, r.Outcome)
		if job := x.slot.job; job != nil && job.Schedule.IsFixedDelay() && e.Schedule == x.slot.text && e.Next.IsZero() && !e.tickInFlight() {
			e.raiseMark(r.Started.Add(r.Duration).Truncate(time.Millisecond))
			e.Next = job.Schedule.Next(e.Mark)
		}
	}
	if r.Outcome != "" && s.session != nil {
		e.note(*r)
		s.book.finish(*r)
	}
}

// note makes r the entry's last result.
func (e *entry) note(r Result) {
	if r.Outcome == Succeeded {
		e.LastSuccess = later(e.LastSuccess, r.Started.Add(r.Duration))
	}
	if r.Job, r.Error = "", clip(r.Error, maxErrorInLedger); !r.Triggered {
		r.ID = ""
	}
	e.edit().Last = new(newItem(r))
}

// finish keeps a trigger's result for those who wait for it.
func (b *book) finish(r Result) {
	if r.Triggered {
		r.Error = clip(r.Error, maxErrorInLedger)
		b.Finished = append(b.Finished[max(0, len(b.Finished)-maxFinished+1):], r)
	}
}

// record adds to the batch a result that counts only once it is written.
func (s *shift) record(r Result) {
	s.book.finish(r)
	s.batch.results = append(s.batch.results, r)
}

// disown keeps the entry of a job that this replica does not know, since another
// version may, and drops it after 30 days.
func (s *shift) disown(name string, e *entry, now time.Time) {
	switch {
	case s.session == nil:
		s.book.drop(name)
	case e.UnknownSince.IsZero():
		e.edit().UnknownSince = now.Truncate(time.Second)
		s.writeSoon(now)
	case now.Sub(e.UnknownSince) > forgetAfter:
		s.book.drop(name)
		s.writeSoon(now)
	}
}
