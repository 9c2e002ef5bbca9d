package enginesim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// The figures of docs/jobs.md and docs/tasks.md.
const (
	onTime       = time.Second
	maxRunsOfJob = 100
	maxExtraRuns = 500
)

// model works out one plan from the manual, a tick at a time. It reads the fields of an entry, and calls no code of the planner's.
type model struct {
	jobstate.Situation
	job *jobSpec
	// stored is nil for a configured job.
	stored *jobstate.Stored
	// entry begins as the plan found it. Its claims are the model's own, and its other lists are only shortened.
	entry    jobstate.JobState
	backfill jobstate.Backfill
	// These are what the plan needs of the rest of the State.
	forgottenUntil     time.Time
	followersAreBehind bool

	queuedBefore time.Time
	hasCounted   bool
	// isRedefined says that the job's ticks were worked out anew.
	isRedefined bool
	// metCatchUp says that a tick was missed, and metRun that one was due while a run was going.
	metCatchUp, metRun bool
	verdict
}

// verdict is what a plan must decide.
type verdict struct {
	starts, ends []fateOfRun
	replaces     bool
	waitsFor     jobstate.Room
	waitingSince time.Time
	// wake is the latest time for the next plan, or zero.
	wake time.Time
}

// fateOfRun is a start, a result with no run, or a stretch of skipped ticks.
type fateOfRun struct {
	tick, lastTick, due int64
	request             string
	outcome             jobtype.Outcome
	reason              string
	count               int64
	adopted, wasQueued  bool
}

func (f fateOfRun) String() string {
	at := func(nanos int64) string { return clockText(time.Unix(0, nanos)) }
	switch {
	case f.outcome == "":
		return fmt.Sprintf("start %s%s (due %s, adopted %t, queued %t)", at(f.tick), f.request, at(f.due), f.adopted, f.wasQueued)
	case f.count > 0:
		return fmt.Sprintf("skip %d of %s..%s as %q", f.count, at(f.tick), at(f.lastTick), f.reason)
	}
	return fmt.Sprintf("%s %s%s %s", f.outcome, at(f.tick), f.request, f.reason)
}

// addEnd joins stretches that follow each other for one reason.
func (v *verdict) addEnd(f fateOfRun) {
	if n := len(v.ends); n > 0 && f.count > 0 && v.ends[n-1].count > 0 && v.ends[n-1].reason == f.reason {
		v.ends[n-1].lastTick = f.lastTick
		v.ends[n-1].count += f.count
		return
	}
	v.ends = append(v.ends, f)
}

func (v *verdict) wakeBy(t time.Time) {
	if !t.IsZero() && (v.wake.IsZero() || t.Before(v.wake)) {
		v.wake = t
	}
}

// begin reports whether the entry owns its job. before may be nil.
func (m *model) begin(before *jobstate.JobState) (owns bool) {
	if before != nil {
		m.entry = *before
		m.entry.Claims = slices.Clone(before.Claims)
		m.queuedBefore, m.hasCounted = before.QueuedThrough, len(before.Counts) > 0
		if before.Backfill != nil {
			m.backfill = *before.Backfill
		}
	}
	if before == nil || before.Stored != nil && m.Placement.Belongs == "" {
		return len(m.Placement.Others) == 0 || m.stored != nil
	}
	return before.Move.Stage == jobstate.Owned
}

func (m *model) isGone() bool { return m.stored != nil && (m.stored.Deleted || m.stored.Done != "") }

func (m *model) plan() {
	e := &m.entry
	if m.isGone() {
		m.planClaims()
		return
	}
	if e.Paused && e.Pause != nil && !e.Pause.Until.IsZero() {
		if m.Now.Before(e.Pause.Until) {
			m.wakeBy(e.Pause.Until)
		} else {
			e.Paused, e.Resumed = false, e.Pause.Until.Add(-ms)
		}
	}
	m.takeDefinition()
	m.planClaims()
	m.findNextTick()
	m.planTriggers()
	m.planFollowUps()
	if !e.Paused && !e.Disabled && m.Placement.Belongs == "" {
		for m.planOldestTick() {
		}
		m.planBackfill()
	}
}

func (j *jobSpec) reruns() bool { return j.OnInterrupt != jobtype.OnInterruptSkip && j.Remote == nil }

// startsAgain says whether an interrupted run does. A planned handover uses up no rerun.
func (j *jobSpec) startsAgain(c *jobstate.Claim, handedOver bool) bool {
	return j.reruns() && (handedOver || c.Reruns < j.MaxReruns)
}

func isGoing(c *jobstate.Claim) bool { return c.Term != 0 || c.Remote && !c.Unstarted }

func isNotification(job string) bool { return strings.HasPrefix(job, "on-") }

func (m *model) window() time.Duration { return max(m.job.CatchUpWindow, onTime) }

func (m *model) isBackfills(c *jobstate.Claim) bool {
	return c.Request != "" && c.Request == m.backfill.Request
}

// planClaims starts again, or ends, the claims that no leader runs.
func (m *model) planClaims() {
	for i := 0; i < len(m.entry.Claims); {
		c := &m.entry.Claims[i]
		outcome, reason := m.endOfClaim(c)
		if outcome == "" {
			m.claimAgain(c)
			i++
			continue
		}
		m.end(c.Tick, c.Request, outcome, reason)
		if m.isBackfills(c) {
			m.backfill.ChangedAt, m.backfill.Took, m.backfill.GaveWayTo = m.Now, 0, time.Time{}
		}
		m.entry.Claims = slices.Delete(m.entry.Claims, i, i+1)
	}
}

// endOfClaim returns no outcome for a claim that stays.
func (m *model) endOfClaim(c *jobstate.Claim) (_ jobtype.Outcome, reason string) {
	var task string
	if m.stored != nil {
		task = m.stored.Spec.Task
	}
	isForOtherWork := c.Task != nil && *c.Task != task && !isNotification(m.job.Name)
	switch {
	case c.Term != 0:
		return "", ""
	case isGoing(c) && (m.job.Remote == nil || isForOtherWork && c.Place == ""):
		return jobtype.Interrupted, ""
	case isGoing(c):
		return "", ""
	case c.Cancelled:
		return jobtype.Cancelled, ""
	case isForOtherWork, m.isGone() && !m.stored.Withdrawn, !c.Unstarted && !m.job.startsAgain(c, c.HandedOver):
		return jobtype.Interrupted, ""
	}
	if c.Unstarted {
		if reason := m.whyTooLate(c, !c.Tick.After(m.entry.QueuedThrough)); reason != "" {
			return jobtype.Skipped, reason
		}
	}
	windowBegan := c.ClaimedAt
	if c.HandedOver || m.job.OnInterrupt == jobtype.OnInterruptResume {
		windowBegan = later(windowBegan, c.InterruptedAt)
	}
	if m.Now.Sub(windowBegan) > m.window() {
		return jobtype.Interrupted, ""
	}
	return "", ""
}

// whyTooLate applies catch-up to a tick that was claimed and has never started. It returns "" if that may start.
func (m *model) whyTooLate(c *jobstate.Claim, wasQueued bool) string {
	switch due := m.due(c.Tick); {
	case c.Request != "" || c.Restarts > 0 || c.FollowsUp:
		return ""
	case m.job.excludes(c.Tick):
		return "calendar"
	case m.Now.Sub(due) > m.window():
		return "catch-up-window"
	case wasQueued || !m.isMissed(due) || m.job.CatchUp == jobtype.CatchUpAll:
		return ""
	case m.job.CatchUp == jobtype.CatchUpNone || m.hasNewerTickThan(c.Tick):
		return "missed"
	}
	return ""
}

func (m *model) hasNewerTickThan(tick time.Time) bool {
	e := &m.entry
	if slices.ContainsFunc(e.Claims, func(c jobstate.Claim) bool { return c.Request == "" && c.Tick.After(tick) }) {
		return true
	}
	if e.Paused || e.Disabled || !e.Next.After(e.Resumed) {
		return false
	}
	next := m.job.firstAllowed(e.Next)
	return !next.IsZero() && !m.due(next).After(m.Now)
}

func (m *model) claimAgain(c *jobstate.Claim) {
	e, adopts := &m.entry, c.Term == 0 && isGoing(c)
	switch {
	case adopts:
	case c.Term != 0, e.Disabled, e.Paused && (c.Request == "" || m.isBackfills(c)):
		return
	case m.Runs > 0 && (m.job.Overlap != jobtype.OverlapAllow || e.Backlog):
		return
	case !m.mayOverlap():
		m.waitForRuns()
		return
	case !m.hasRoom(c.ClaimedAt):
		return
	}
	c.Term = m.Term
	if c.Request != "" {
		m.start(c.Tick, c.Request, later(c.Tick, c.AskedAt), false)
	} else {
		m.start(c.Tick, "", m.due(c.Tick), !c.Tick.After(e.QueuedThrough))
	}
	m.starts[len(m.starts)-1].adopted = adopts
}

func (m *model) start(tick time.Time, request string, due time.Time, wasQueued bool) {
	if m.Runs > 0 {
		m.ExtraRoom--
	}
	m.Runs++
	m.ProcessRoom--
	m.GroupRoom--
	m.Lateness = m.Now.Sub(due)
	m.starts = append(m.starts, fateOfRun{tick: tick.UnixNano(), request: request, due: due.UnixNano(), wasQueued: wasQueued})
}

func (m *model) claim(tick time.Time, request string, due time.Time, wasQueued bool) {
	m.entry.Claims = append(m.entry.Claims, jobstate.Claim{Tick: tick, Request: request, Term: m.Term})
	m.start(tick, request, due, wasQueued)
}

func (m *model) end(tick time.Time, request string, outcome jobtype.Outcome, reason string) {
	f := fateOfRun{tick: tick.UnixNano(), request: request, outcome: outcome, reason: reason}
	if request == "" {
		m.hasCounted = true
		if outcome == jobtype.Skipped {
			f.lastTick, f.count = f.tick, 1
		}
	}
	m.addEnd(f)
}

// mayOverlap reports whether the job's own runs let another start.
func (m *model) mayOverlap() bool {
	return m.Runs == 0 || m.job.Overlap == jobtype.OverlapAllow && m.Runs < maxRunsOfJob && m.ExtraRoom > 0
}

func (m *model) waitForRuns() {
	if m.job.Overlap == jobtype.OverlapAllow && m.ExtraRoom <= 0 && m.waitsFor == jobstate.NoRoomNeeded {
		m.waitsFor = jobstate.RoomForExtraRun
	}
}

// hasRoom notes what the job waits for, if it has none.
func (m *model) hasRoom(since time.Time) bool {
	if m.job.Group != "" && m.GroupRoom <= 0 {
		if m.waitsFor != jobstate.RoomInGroup || since.Before(m.waitingSince) {
			m.waitingSince = since
		}
		m.waitsFor = jobstate.RoomInGroup
		return false
	}
	if m.ProcessRoom <= 0 {
		m.waitsFor = jobstate.RoomForProcess
	}
	return m.ProcessRoom > 0
}

func (m *model) onlyBackfillRuns() bool {
	return m.Runs == 1 && slices.ContainsFunc(m.entry.Claims, func(c jobstate.Claim) bool { return m.isBackfills(&c) && isGoing(&c) })
}

func (m *model) planTriggers() {
	for _, t := range m.entry.Triggers {
		if t.Cancelled {
			m.end(t.At, t.Request, jobtype.Cancelled, "")
		}
	}
	for _, t := range m.entry.Triggers {
		switch due := later(t.At, t.AskedAt); {
		case t.Cancelled:
		case m.entry.Disabled:
			m.end(t.At, t.Request, jobtype.Skipped, "disabled")
		case m.mayOverlap():
			if !m.hasRoom(due) {
				return
			}
			m.claim(t.At, t.Request, due, false)
		case m.job.Overlap == jobtype.OverlapSkip && !m.onlyBackfillRuns():
			m.end(t.At, t.Request, jobtype.Skipped, "overlap")
		default:
			m.replaces = m.job.Overlap == jobtype.OverlapReplace && !m.onlyBackfillRuns()
			m.waitForRuns()
			return
		}
	}
}

func (m *model) planFollowUps() {
	for _, f := range m.entry.FollowUps {
		switch {
		case m.entry.Disabled:
			m.end(f.Tick, f.Request, jobtype.Skipped, "disabled")
		case m.entry.Paused:
			m.end(f.Tick, f.Request, jobtype.Skipped, "paused")
		case m.Now.Sub(f.At) > m.window():
			m.end(f.Tick, f.Request, jobtype.Skipped, "catch-up-window")
		case !m.mayOverlap():
			m.waitForRuns()
			return
		case !m.hasRoom(f.At):
			return
		default:
			m.claim(f.Tick, f.Request, f.At, false)
		}
	}
}

// planBackfill gets only the room that is left, and waits for one live tick between two of its runs.
func (m *model) planBackfill() {
	e, b := &m.entry, &m.backfill
	for !b.Next.IsZero() && !b.Next.After(b.Last) && m.job.excludes(b.Next) {
		b.Next = m.job.ticks.after(b.Next)
	}
	hasClaim := slices.ContainsFunc(e.Claims, func(c jobstate.Claim) bool { return m.isBackfills(&c) })
	if b.Next.IsZero() || b.Next.After(b.Last) || b.Schedule != e.Schedule || hasClaim || m.waitsFor != jobstate.NoRoomNeeded {
		return
	}
	mayGiveWay := m.job.Overlap != jobtype.OverlapAllow && !e.Next.IsZero() && !m.job.excludes(e.Next) && (b.GaveWayTo.IsZero() || b.GaveWayTo.Equal(e.Next))
	switch {
	case !m.mayOverlap():
		m.waitForRuns()
	case m.followersAreBehind:
		m.wakeBy(m.Now.Add(250 * ms))
	case mayGiveWay && m.Now.Add(b.Took+b.Took/4).After(m.due(e.Next)):
	case m.hasRoom(b.ChangedAt):
		m.claim(b.Next, b.Request, m.Now, false)
	}
}
