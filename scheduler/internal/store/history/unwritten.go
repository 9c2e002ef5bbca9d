package history

import (
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file finds the results that the leader has yet to write. The record is seconds behind
// the ledger, from which a reader adds only each job's last run and the latest triggers' results.

// unwritten returns the time of the results for q that may lie between those of the record
// and those of the ledger. latest is the ledger's term.
func (h *Stored) unwritten(q Query, state *jobstate.State, latest jobtype.TermSpan) (gap jobtype.HistoryGap, found bool) {
	c := h.compareWith(state, latest)
	if c.newestUnwritten.IsZero() {
		return jobtype.HistoryGap{}, false
	}
	gap = jobtype.HistoryGap{From: c.newestUnwritten, To: c.newestUnwritten, Reason: GapUnwritten}
	for name, job := range state.Jobs {
		if q.Job != "" && q.Job != name || !c.lacksTicks(name, job) && !c.lacksTriggers(name, job) {
			continue
		}
		found = true
		if from := later(c.newestStart[name], latest.Start); from.Before(gap.From) {
			gap.From = from
		}
	}
	return gap, found
}

// comparison is a record, indexed for comparing it with a ledger.
type comparison struct {
	record *Stored
	state  *jobstate.State
	term   jobtype.TermSpan

	written map[resultKey]bool
	// newestStart and newestTick are those of each job's newest run. Skipped ticks are no such
	// sign of how far the record has got, since they are written before the run that caused them.
	newestStart, newestTick map[string]time.Time
	// skips has each job's results for skipped ticks.
	skips map[string][]*jobstate.Result
	// newestUnwritten is the time of the newest result that only the ledger has, or zero.
	newestUnwritten time.Time
	// schedules has those that were parsed, by their text. One that cannot be is zero.
	schedules map[string]schedule.Schedule
}

func (h *Stored) compareWith(state *jobstate.State, latest jobtype.TermSpan) *comparison {
	c := &comparison{
		record: h, state: state, term: latest,
		written: map[resultKey]bool{}, newestStart: map[string]time.Time{}, newestTick: map[string]time.Time{},
		skips: map[string][]*jobstate.Result{}, schedules: map[string]schedule.Schedule{},
	}
	for i := range h.Results {
		r := &h.Results[i].Value
		c.written[keyOf(r)] = true
		if !r.IsOfOneRun() {
			c.skips[r.Job] = append(c.skips[r.Job], r)
			continue
		}
		c.newestStart[r.Job] = later(c.newestStart[r.Job], TimeOf(r))
		if !r.Triggered {
			c.newestTick[r.Job] = later(c.newestTick[r.Job], r.Tick)
		}
	}
	for name, job := range state.Jobs {
		if last, ok := job.LastResult(name); ok && !job.Move.LastTakenOver && c.isUnwritten(&last) {
			c.newestUnwritten = later(c.newestUnwritten, TimeOf(&last))
		}
	}
	return c
}

// isUnwritten is false for a result that the record has dropped, or that an earlier leader has lost.
func (c *comparison) isUnwritten(r *jobstate.Result) bool {
	return r.Term == c.term.Term && !c.written[keyOf(r)] && TimeOf(r).After(c.droppedUntil(r.Job))
}

func (c *comparison) droppedUntil(job string) time.Time {
	return c.record.Dropped[job].and(c.record.Dropped[anyJob]).newest()
}

// lacksTicks reports whether the job's mark has passed a tick that has no result in the
// record, is not the job's last run, and is not waiting or running.
func (c *comparison) lacksTicks(name string, job *jobstate.JobState) bool {
	after := later(c.newestTick[name], c.droppedUntil(name))
	// known counts the later ticks that a reader sees.
	var known int64
	if last, ok := job.LastResult(name); ok && !last.Triggered && last.Tick.After(after) {
		known++
	}
	for _, skip := range c.skips[name] {
		if !skip.Triggered && skip.LastTick.After(after) {
			known += skip.Count
		}
	}
	if after.IsZero() { // the record has none of its runs
		var counted int64
		for _, n := range job.Counts {
			counted += n
		}
		return counted > known && job.Mark.After(c.term.Start)
	}
	if !job.Mark.After(after) {
		return false
	}
	for i := range job.Owed {
		if o := &job.Owed[i]; !o.Triggered() && o.Active() && o.LastTick().After(after) {
			known += o.Count()
		}
	}
	s := c.scheduleOf(job.Schedule)
	if s.IsZero() { // a custom one, which may have any ticks
		return true
	}
	ticks, _ := s.Count(s.Next(after), job.Mark)
	return ticks > known
}

func (c *comparison) scheduleOf(text string) schedule.Schedule {
	s, parsed := c.schedules[text]
	if !parsed {
		s, _ = schedule.Parse(text)
		c.schedules[text] = s
	}
	return s
}

// lacksTriggers reports whether the job has triggered runs that the ledger's list may not have.
// That list leaves out a backfill's runs, and gives up its oldest results when it is full.
func (c *comparison) lacksTriggers(name string, job *jobstate.JobState) bool {
	last, ok := job.LastResult(name)
	if !ok || !c.isUnwritten(&last) {
		return false
	}
	hasOverflowed := c.state.MayHaveDroppedFinished() && c.isUnwritten(&c.state.Finished[0].Value)
	hasBackfilled := job.Backfill != nil && job.Backfill.Done > 1 && job.Backfill.ChangedAt.After(c.newestStart[name])
	return hasBackfilled || hasOverflowed && last.Triggered
}

// IsWrittenUpTo reports whether the record was written after a run's result, whether or not it has kept that.
func (h *Stored) IsWrittenUpTo(r *jobstate.Result) bool {
	for i := range h.Results {
		stored := &h.Results[i].Value
		if keyOf(stored) == keyOf(r) || stored.Started.After(r.Started.Add(r.Duration)) {
			return true
		}
	}
	dropped := h.Dropped[r.Job].and(h.Dropped[anyJob])
	return !dropped.newest().Before(TimeOf(r))
}
