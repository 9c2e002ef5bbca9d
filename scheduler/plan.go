package scheduler

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

const (
	// onTime is how late a tick may start without having been missed.
	onTime    = time.Second
	maxReruns = 3
)

// plan decides what one job does now. It reads no clock and starts nothing: it
// changes the entry and lists the effects, which take place only once the entry
// is written. So after a conflict it is simply made again.
type plan struct {
	job   *Job
	text  string // scheduleText(job.Schedule)
	entry *entry
	now   time.Time
	term  uint64
	// foreignUntil ends the time whose ticks an elector of another make ran.
	foreignUntil time.Time
	// busy counts the job's runs in this process, of any term.
	busy int
	// lateness is how late the newest of them started.
	lateness time.Duration
	// room is how many runs may start beside one that is going.
	room int

	starts  []start
	skips   []Result
	replace bool // cancel the runs that are going
	wake    time.Time
}

type start struct {
	flight
	lateness time.Duration
}

func (p *plan) make() {
	p.reconcile()
	p.restart()
	p.triggers()
	if e := p.entry; !e.Paused && !e.Disabled {
		for p.tick() {
		}
	}
}

// scheduleText is a wire format. It bounds what the ledger holds of a schedule.
func scheduleText(s schedule.Schedule) string {
	text := s.String()
	if len(text) <= maxScheduleText {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s #%x", clip(text, maxScheduleText-18), sum[:8])
}

// reconcile brings the entry in line with the job. A job that is new, changed,
// enabled or resumed goes on from now, and the ticks of the gap are counted.
func (p *plan) reconcile() {
	e, s := p.entry, p.job.Schedule
	if e.Schedule != p.text {
		now := p.now.Truncate(time.Millisecond)
		fresh := e.Schedule == "" || e.Schedule == "-"
		if old, err := schedule.Parse(e.Schedule); err == nil {
			p.skipThrough(old, p.now, skipChanged)
		} else { // custom or clipped: only its next tick is known
			p.skipThrough(schedule.FixedDelay(0), p.now, skipChanged)
		}
		e.edit().Schedule, e.Queued, e.Backlog = p.text, time.Time{}, false
		if fresh && e.Mark.Before(now) {
			e.Mark, e.Next = later(e.Mark, now.Add(-time.Millisecond)), s.First(now)
		} else {
			e.raiseMark(now)
			e.Next = s.Next(e.Mark)
		}
		if s.IsFixedDelay() && e.tickInFlight() {
			e.Next = time.Time{}
		}
	}
	if e.Jitter != p.job.Jitter || !e.UnknownSince.IsZero() {
		e.edit().Jitter, e.UnknownSince = p.job.Jitter, time.Time{}
	}
	if e.Disabled != p.job.Disabled {
		if e.edit().Disabled = p.job.Disabled; !e.Disabled {
			p.skipThrough(s, p.now, skipDisabled)
		}
	}
	if !e.Resumed.IsZero() {
		p.skipThrough(s, earlier(e.Resumed, p.now), skipPaused)
		if e.edit().Resumed = (time.Time{}); e.Next.IsZero() && !s.IsFixedDelay() { // rewound
			e.Next = s.Next(later(e.Mark, p.now.Truncate(time.Millisecond)))
		}
	}
}

func (e *entry) tickInFlight() bool {
	return slices.ContainsFunc(e.Running, func(f flight) bool { return f.Request == "" })
}

// restart deals with the flights that no leader is running.
func (p *plan) restart() {
	e := p.entry
	for i := 0; i < len(e.Running); i++ {
		f := e.Running[i]
		switch {
		case f.Term != 0:
		case !p.job.restarts(f) || p.now.Sub(f.Started) > p.job.CatchUpWindow:
			if f.Unstarted { // any other was reported when it was cut off
				p.skips = append(p.skips, Result{
					Tick: f.Tick, ID: runID(p.job.Name, f.Tick, f.Request), Triggered: f.Request != "", Outcome: Interrupted,
					Error: "its leader's term ended before it started, and the catch-up window has passed",
				})
			}
			e.land(i, Interrupted)
			i--
		case e.Disabled || e.Paused && f.Request == "":
		case p.busy == 0 || p.job.Overlap == OverlapAllow && !e.Backlog:
			if !f.Unstarted {
				f.Reruns++
			}
			f.Term, f.Started, f.Unstarted = p.term, p.now, false
			e.edit().Running[i] = f
			p.launch(f, f.Tick)
		}
	}
	if s := p.job.Schedule; s.IsFixedDelay() && e.Next.IsZero() && !e.tickInFlight() {
		e.edit().Next = s.Next(later(e.Mark, p.now.Truncate(time.Millisecond)))
	}
}

func (j *Job) restarts(f flight) bool {
	return f.Unstarted || j.OnInterrupt == OnInterruptRerun && f.Reruns < maxReruns
}

// land ends the i'th flight. Only ticks are counted, so that the counts add up
// to the ticks that the mark has passed.
func (e *entry) land(i int, outcome Outcome) {
	if e.Running[i].Request == "" {
		add(&e.Counts, outcome, 1)
	}
	e.edit().Running = slices.Delete(e.Running, i, i+1)
}

// triggers serves the pending triggers in order. A pause does not stop them.
func (p *plan) triggers() {
	for e := p.entry; len(e.Triggers) > 0; e.edit().Triggers = e.Triggers[1:] {
		t, reason := e.Triggers[0], skipOverlap
		switch {
		case e.Disabled:
			reason = skipDisabled
		case p.mayStart():
			f := flight{Tick: t.At.UTC(), Request: t.Request, Term: p.term, Started: p.now}
			e.Running = append(e.Running, f)
			p.launch(f, f.Tick)
			continue
		case p.job.Overlap != OverlapSkip:
			p.replace = p.job.Overlap == OverlapReplace
			return
		}
		p.skips = append(p.skips, Result{
			Tick: t.At.UTC(), ID: runID(p.job.Name, t.At.UTC(), t.Request), Triggered: true,
			Outcome: Skipped, Reason: reason, Count: 1,
		})
	}
}

func (p *plan) mayStart() bool {
	return p.busy == 0 || p.job.Overlap == OverlapAllow && p.room > 0 && p.busy < maxRunsOfJob
}

func (p *plan) launch(f flight, due time.Time) {
	if p.busy++; p.busy > 1 {
		p.room--
	}
	p.lateness = p.now.Sub(due)
	p.starts = append(p.starts, start{f, p.lateness})
}

// tick deals with the oldest unclaimed tick, and reports whether there may be more to do.
func (p *plan) tick() bool {
	e, j := p.entry, p.job
	due := p.due(e.Next)
	if e.Next.IsZero() || due.After(p.now) {
		if p.busy == 0 && e.Backlog {
			e.edit().Backlog = false
		}
		p.wake = due
		return false
	}
	if !e.Next.After(p.foreignUntil) {
		return p.skipThrough(j.Schedule, earlier(p.foreignUntil, p.now), skipForeign)
	}
	// A run that started late gets as long to finish as if it had not.
	var patience time.Duration
	if p.busy > 0 {
		patience = min(max(p.lateness, 0), onTime)
	}
	missedBy := p.now.Add(-onTime - patience - 1)
	if tooOld := earlier(missedBy, p.now.Add(-j.CatchUpWindow-1)); !due.After(tooOld) {
		return p.skipDueBy(tooOld, skipWindow)
	}
	if !due.After(missedBy) && e.Next.After(e.Queued) && p.catchUp(missedBy) {
		return true
	}

	switch {
	case p.busy == 0 || p.mayStart() && !e.Backlog:
		p.claim(due)
		return true
	case e.Backlog:
	case j.Overlap == OverlapQueue:
		p.queue(missedBy)
	case j.Overlap == OverlapReplace:
		p.skipThrough(j.Schedule, p.lastDueBy(p.now).Add(-1), skipOverlap)
		p.replace = true
		p.queue(missedBy)
	case p.skipDueBy(p.now.Add(-patience), skipOverlap):
		return true
	default:
		p.wake = due.Add(patience)
	}
	return false // the run's end calls for a new plan
}

// catchUp applies the policy to missed ticks, and reports whether it skipped any.
func (p *plan) catchUp(missedBy time.Time) bool {
	e := p.entry
	switch {
	case p.job.CatchUp == CatchUpNone || p.job.EveryReplica:
		return p.skipDueBy(missedBy, skipMissed)
	case p.job.CatchUp == CatchUpLatest:
		newest := p.lastDueBy(p.now)
		if p.skipThrough(p.job.Schedule, earlier(p.lastDueBy(missedBy), newest.Add(-1)), skipMissed) {
			return true
		}
		e.edit().Queued = newest
	case !e.Backlog:
		e.edit().Backlog = true
	}
	return false
}

// queue notes that the due ticks wait for a run. It stops at ticks that were
// missed, which catch-up decides when their turn comes.
func (p *plan) queue(missedBy time.Time) {
	e, s := p.entry, p.job.Schedule
	first := e.Next
	if !first.After(e.Queued) {
		first = s.Next(e.Queued)
	}
	if first.IsZero() || !p.due(first).After(missedBy) {
		return
	}
	if last := p.lastDueBy(p.now); last.After(e.Queued) {
		e.edit().Queued = last
	}
	if !s.IsFixedDelay() {
		p.wake = p.due(s.Next(e.Queued))
	}
}

func (p *plan) claim(due time.Time) {
	e := p.entry
	f := flight{Tick: e.Next, Term: p.term, Started: p.now}
	e.raiseMark(f.Tick)
	e.Next = time.Time{}
	if !p.job.Schedule.IsFixedDelay() {
		e.Next = p.job.Schedule.Next(f.Tick)
	}
	if !e.Queued.After(e.Mark) {
		e.Queued = time.Time{}
	}
	e.Running = append(e.Running, f)
	p.launch(f, due)
}

// due is when a tick may start.
func (p *plan) due(tick time.Time) time.Time {
	span := p.job.Jitter
	if span == 0 || tick.IsZero() {
		return tick
	}
	if next := p.job.Schedule.Next(tick); !next.IsZero() {
		span = min(span, next.Sub(tick))
	}
	return tick.Add(jitter(p.job.Name, tick, span))
}

// jitter is a wire format: replicas of different releases must agree on it.
func jitter(job string, tick time.Time, span time.Duration) time.Duration {
	sum := sha256.Sum256([]byte(runID(job, tick, "")))
	return time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(span))
}

// lastDueBy returns the newest unclaimed tick that is due by limit, or zero.
func (p *plan) lastDueBy(limit time.Time) time.Time {
	_, last := count(p.job.Schedule, p.entry.Next, limit)
	if p.due(last).After(limit) { // jitter never passes the next tick, so one step back is enough
		_, last = count(p.job.Schedule, p.entry.Next, last.Add(-1))
	}
	return last
}

func (p *plan) skipDueBy(limit time.Time, reason string) bool {
	return p.skipThrough(p.job.Schedule, p.lastDueBy(limit), reason)
}

// skipThrough counts the unclaimed ticks up to limit as skipped, and reports whether there were any.
func (p *plan) skipThrough(s schedule.Schedule, limit time.Time, reason string) bool {
	e := p.entry
	n, last := count(s, e.Next, limit)
	if n == 0 {
		return false
	}
	p.skips = append(p.skips, Result{Tick: e.Next, LastTick: last, Count: n, Outcome: Skipped, Reason: reason})
	add(&e.Counts, Skipped, n)
	add(&e.Skips, reason, n)
	e.raiseMark(last)
	if s.IsFixedDelay() {
		last = later(last, p.now.Truncate(time.Millisecond))
	}
	e.Next = s.Next(last)
	return true
}

// count is Schedule.Count, but a fixed delay has only one tick at a time.
func count(s schedule.Schedule, first, limit time.Time) (int64, time.Time) {
	if s.IsFixedDelay() {
		limit = earlier(limit, first)
	}
	return s.Count(first, limit)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
