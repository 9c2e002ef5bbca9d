package enginesim

import (
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file serves the fetches of resting entries, and follows the jobs that enter and leave a leader's State.

const (
	// surveyPeriod is how long a leader that takes turns may go without a look at its window.
	surveyPeriod = 250 * ms
	timeToSettle = 4 * surveyPeriod
)

var (
	ownerOfEntry = fieldOf[jobstate.JobState]("owner")
	sweepOfFetch = fieldOf[engine.Fetch]("sweep")
)

// windowKnowledge begins anew with each read.
type windowKnowledge struct {
	// fetch is the last that the engine has asked for, until it has the answer.
	fetch *engine.Fetch
	// arrived is that answer until a turn takes it in, and asFound has copies of its jobs.
	arrived *engine.Fetched
	asFound []*jobstate.JobState
	// written names the resting jobs of the last write.
	written []string
	// crowdedSince is since when the State has had too many idle jobs, and starvedSince since when a due one has been left unread.
	crowdedSince, starvedSince time.Duration
}

// fetch goes on beside the writes, and sees the table at some instant of its own. The fence does not stop it.
func (l *loop) fetch(fetch *engine.Fetch) {
	l.note(l.label, "fetches", strings.Join(fetch.Names, " "), int64(len(fetch.Due)))
	if l.trace.keepsLines {
		l.trace.explain("%+v %+v", fetch.Due, fetch.Page)
	}
	l.known.window.fetch = fetch
	took, outage, timesOut := l.timeOfRequest()
	if !l.calm && l.chance(5) {
		took += l.between(0, 800*ms)
	}
	untilRead := l.between(0, took)
	l.world.after(untilRead, func() {
		answer := engine.Fetched{Fetch: fetch, Outage: outage}
		if timesOut || l.session.isCutOff || !l.calm && l.IntN(200) == 0 {
			answer.Err = errFault
			l.reach("window: a fetch fails")
		} else {
			answer.Found = l.role.fetchFrom(fetch.Selection)
			l.reachIf(l.isFencedOut(), "window: an earlier term fetches")
		}
		l.after(took-untilRead, func() {
			answer.RunsMustStop = l.runsMustStop
			l.table.send(answer)
		})
	})
}

func (r *role) fetchFrom(selection resting.Selection) *jobstate.Fetched {
	found := &jobstate.Fetched{Found: r.store.table.Select(selection)}
	for _, row := range found.Rows {
		job := jobstate.DecodeRow(row)
		if err := compareEntries(job, r.store.entries[row.Name].job); err != nil {
			r.fail("format", "%s: %v %s", row.Name, err, job.Damage())
		}
		found.Jobs = append(found.Jobs, job)
	}
	return found
}

// noteFetched follows the step in which the engine has got an answer.
func (l *loop) noteFetched(answer engine.Fetched) {
	k := &l.known.window
	if answer.Outage {
		l.known.attendedSince = l.wall()
	}
	if answer.Fetch != k.fetch {
		return
	}
	k.fetch = nil
	if answer.Err != nil {
		l.session.hasMetFault = true
		return
	}
	k.arrived, k.asFound = &answer, nil
	for _, job := range answer.Found.Jobs {
		k.asFound = append(k.asFound, job.Copy())
	}
}

// noteAdmissions follows a step, which may have let in the jobs of a fetch before it made its plans.
func (l *loop) noteAdmissions(plans []engine.Plan) {
	k := &l.known
	isAdmitted := func(job *jobstate.JobState) bool { return !ownerOfEntry.in(job).IsNil() }
	if k.window.arrived == nil || !slices.ContainsFunc(k.window.arrived.Found.Jobs, isAdmitted) {
		return
	}
	answer := k.window.arrived
	k.window.arrived = nil
	for i, job := range answer.Found.Jobs {
		if !isAdmitted(job) {
			continue
		}
		name, row, found := job.Name(), answer.Found.Rows[i], k.window.asFound[i]
		l.note(l.label, "admits", name, 0)
		l.reach(l.whyFetched(answer.Fetch, name))
		k.entries[name] = job
		if l.isFencedOut() { // a later leader may have written the entry
			l.notePosition(name, found)
		} else if err := compareEntries(found, orNoEntry(l.role.store.entries[name].job)); err != nil {
			l.fail("window", "%s is admitted, and is not as the ledger has it: %v", name, err)
		}
		after := job
		if first := slices.IndexFunc(plans, func(p engine.Plan) bool { return p.Job == name }); first >= 0 {
			after = plans[first].Before
		}
		l.judgeOrphansOfFetched(found, after)
		if spec, stored := l.specOf(name, after); stored != nil {
			k.lastPlans[name] = planOfFetched(spec, row.Filing)
		}
	}
}

func (l *loop) whyFetched(fetch *engine.Fetch, job string) string {
	switch {
	case slices.Contains(fetch.Names, job):
		return "window: a job is fetched by name"
	case fetch.Page.PicksNothing() || len(fetch.Due) > 0:
		return "window: a job is fetched by its wake"
	case sweepOfFetch.in(fetch).String() != "":
		return "window: a job is fetched for a sweep"
	}
	return "window: a job is fetched for a review"
}

// judgeOrphansOfFetched is judgeOrphans for an entry that the read did not have.
func (l *loop) judgeOrphansOfFetched(found, after *jobstate.JobState) {
	for i := range found.Owed {
		if claim := &found.Owed[i]; claim.Term != 0 && !l.isFencedOut() {
			claim.Cancelled = claim.Cancelled || l.isPromisedToBeCancelled(found.Name(), claim)
			l.judgeOrphan(found.Name(), found, after, claim)
			l.reach("window: an orphan is found")
			l.reachIf(l.state().IsPaused(found.Lane(), l.wall()), "window: an orphan is found in a paused lane")
		}
	}
}

// isPromisedToBeCancelled reports whether a sender has told its caller that a run is cancelled. It must not start again.
func (l *loop) isPromisedToBeCancelled(job string, claim *jobstate.Owed) bool {
	return slices.ContainsFunc(l.session.listing, func(r jobstate.Request) bool {
		_, isAnswered := l.role.store.answers[r.ID]
		isAboutIt := r.Job == job && (r.RunID == claim.RunID(job) || r.RunID == "" && !r.Failed)
		return r.Kind == jobstate.RequestCancel && r.Promised && !isAnswered && isAboutIt
	})
}

// noteDismissals follows a step. A job may leave only if the ledger has all that is known of it.
func (l *loop) noteDismissals() {
	k, state := &l.known, l.state()
	if state == nil || !state.HasWindow() {
		return
	}
	var left []string
	for name, known := range k.entries {
		if known != nil && known.Rests() && !state.Knows(name) {
			left = append(left, name)
		}
	}
	slices.Sort(left)
	for _, name := range left {
		l.note(l.label, "lets go of", name, 0)
		l.reach("window: a job leaves")
		if len(k.deeds[name]) > 0 || len(l.table.runs.byJob[name]) > 0 {
			l.fail("window", "%s leaves with a run, or with changes that no write has", name)
		}
		if stored := l.role.store.entries[name]; !l.isFencedOut() && (!stored.rests || compareEntries(stored.job, k.entries[name]) != nil) {
			l.fail("window", "%s leaves, and does not rest as the leader has had it", name)
		}
		l.judgeWakeOfLeaver(name)
		delete(k.entries, name)
		delete(k.lastPlans, name)
	}
}

// judgeWakeOfLeaver requires a wake that brings a job back in time for the plan that its last one has asked for.
func (l *loop) judgeWakeOfLeaver(name string) {
	entry, last := l.known.entries[name], l.known.lastPlans[name]
	needed := last.wake
	if last.waitsInGroup || last.waitsOutsideQueue {
		needed = later(l.known.latestWall, last.waitingSince)
	}
	if job, _ := l.specOf(name, entry); job == nil || job != last.job || needed.IsZero() {
		return
	}
	if wake := entry.FiledWake(); wake.IsZero() || wake.After(l.latestWakeFor(needed)) {
		l.fail("timeliness", "%s needs a plan at %s, and leaves with the wake %s", name, clockText(needed), clockText(wake))
	}
}

// judgeWindow follows a turn in which the engine could plan. Jobs enter and leave only between two fetches.
func (l *loop) judgeWindow(effects *engine.Effects) {
	k, state := &l.known.window, l.state()
	if state == nil || !state.HasWindow() || l.isFencedOut() || k.fetch != effects.Fetch || l.known.confirmation != nil {
		return
	}
	idle, lanes := l.idleResidents()
	// Each lane has a share of the window, of one job at least. Four windows more are for jobs that will soon run again.
	if l.hasLasted(&k.crowdedSince, idle > 5*l.limits.Window+len(lanes)) {
		l.fail("window", "%s keeps %d idle jobs, with a window of %d", l.label, idle, l.limits.Window)
	}
	if unread := l.firstUnread(lanes, l.wall()); l.hasLasted(&k.starvedSince, unread != "" && effects.Fetch == nil) {
		l.fail("timeliness", "%s is due and is not fetched, though the leader has no job of its lane", unread)
	}
	sleeps := effects.Fetch == nil && effects.Write == nil && l.known.nextTurn.Sub(l.wall()) > surveyPeriod
	if unread := l.firstUnread(lanes, l.known.nextTurn.Add(-surveyPeriod)); sleeps && unread != "" {
		l.fail("timeliness", "%s is due long before the next turn at %s, and is not fetched", unread, clockText(l.known.nextTurn))
	}
}

// hasLasted reports whether something has held at each call for timeToSettle, with no jump of the clock.
func (l *loop) hasLasted(since *time.Duration, holds bool) bool {
	switch {
	case !holds || l.disturbances != l.known.disturbances:
		*since = 0
	case *since == 0:
		*since = l.now
	}
	return *since != 0 && l.now-*since > timeToSettle
}

// idleResidents counts the resting jobs in the State that nothing keeps there. lanes has those of all resting jobs in it.
func (l *loop) idleResidents() (idle int, lanes map[jobstate.Lane]bool) {
	state := l.state()
	lanes = map[jobstate.Lane]bool{}
	for name, entry := range state.Jobs {
		if !entry.Rests() {
			continue
		}
		lanes[entry.Lane()] = true
		isNamed := slices.ContainsFunc(l.session.listing, func(r jobstate.Request) bool { return slices.Contains(r.Named(), name) })
		isWritten := state.JobChanged(name) || slices.Contains(l.known.window.written, name)
		if !isNamed && !isWritten && !hasItem(entry, isGoing) && l.known.jobs[name] == nil {
			idle++
		}
	}
	return idle, lanes
}

// firstUnread names a job outside the State that is due at a time and could run, and whose lane is none of the given ones.
func (l *loop) firstUnread(lanes map[jobstate.Lane]bool, at time.Time) (first string) {
	state := l.state()
	if state.IsRecounting() { // any wake may be lost
		return ""
	}
	for name, e := range l.role.store.entries {
		if !e.rests || state.Knows(name) || lanes[e.job.Lane()] || !l.isServed(name, e.job, at) {
			continue
		}
		if wake := e.job.FiledWake(); !wake.IsZero() && !wake.After(at) && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// isServed reports whether the leader can make a job of a resting entry, and no pause holds that.
func (l *loop) isServed(name string, entry *jobstate.JobState, at time.Time) bool {
	job, _ := l.specOf(name, entry)
	return job != nil && !isPausedAt(at, pausesOf(name, entry, l.state().Pauses))
}

// whatWindowLacks returns "" once the leader has come to each resting job that needs it, also in a lane that it does not serve.
func (l *loop) whatWindowLacks() (lack string) {
	state := l.state()
	switch {
	case !l.hasWindow():
		return ""
	case state == nil || state.Review != nil || state.Sweep != nil:
		return "a review or a sweep is unfinished"
	}
	for _, row := range l.role.rows() {
		if what := l.whatRowLacks(row); what != "" {
			lack = max(lack, row.Name+" still rests with "+what)
		}
	}
	return lack
}

func (l *loop) whatRowLacks(row resting.Row) string {
	entry, now := l.role.store.entries[row.Name].job, l.wall()
	if hasItem(entry, func(o *jobstate.Owed) bool { return o.Term != 0 && o.Term != l.setup.Term }) {
		return "the claim of an earlier term"
	}
	if l.isInUnreadLane(row) {
		return ""
	}
	if row.Class&jobstate.TraitPaused != 0 && !holds(*entry.Pause, now) {
		return "the class of a pause that has ended"
	}
	job, stored := l.specOf(row.Name, entry)
	if stored == nil || job == nil || job.Disabled || l.isPaused(row.Name, entry) || hasItem(entry, isActive) {
		return ""
	}
	next := job.firstAllowed(entry.Next)
	if !next.IsZero() && (row.Wake == resting.NoWake || row.Wake > jobstate.TimeOf(next.Add(job.Jitter))) {
		return "a wake after its next tick"
	}
	return ""
}

func (l *loop) traceResting(batch *jobstate.Batch) {
	l.known.window.written = nil
	for _, row := range batch.Resting.Rows {
		l.known.window.written = append(l.known.window.written, row.Name)
		l.note(l.label, "lets rest", row.Name, int64(row.Class))
		l.trace.addNumber(int64(row.Wake))
		if l.trace.keepsLines {
			l.trace.explain("wakes at %s %s", clockText(time.UnixMilli(int64(row.Wake))), row.Spec)
		}
	}
}
