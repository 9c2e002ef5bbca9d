package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/resting"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file brings resting jobs into the state, and lets them go. One fetch is in flight at a
// time, beside the writes. No job leaves meanwhile, so a fetch never brings back an older entry.

const (
	// The leader looks for jobs that can leave after minSurveyPeriod, or after surveyRest for each job that it has.
	minSurveyPeriod, surveyRest = 250 * time.Millisecond, 20 * time.Microsecond
	// slowRun is how long a run lasts before its entry is held.
	slowRun = 10 * time.Second
	// reviewPause leaves the backend to the ticks between two pages of a review.
	reviewPause = 20 * time.Millisecond
)

// Fetch asks for resting entries. [Fetched] answers it.
type Fetch struct {
	resting.Selection

	// lanes has that of each span.
	lanes []*lane
	// sweep is the ID of the request that the page is for. Otherwise review is nil, or the one that it is for.
	sweep  string
	review *jobstate.Review
}

// fetcher is what the engine keeps from one fetch to the next. It begins anew with each read of the state.
type fetcher struct {
	window
	// inFlight is nil if no fetch is. arrived is its answer, until a turn takes that in.
	inFlight *Fetch
	arrived  *jobstate.Fetched

	// unknown has the configured jobs that wait to hear whether a resting job has their name, and the jobs that they follow.
	unknown map[string]bool
	// lacksFollower says that a run has been settled in a state that lacks a job which comes after it.
	lacksFollower bool
	// unapplied has the requests that the last turn has left for later.
	unapplied []jobstate.Request

	// surveyedAt is on the wall clock. stayed counts the jobs that were left then, and churn those that have entered or been written since.
	surveyedAt    time.Time
	stayed, churn int
	review        reviewedPage
}

func (f *fetcher) surveyPeriod() time.Duration {
	return max(minSurveyPeriod, surveyRest*time.Duration(f.stayed))
}

// reviewedPage is the page of a review that the state has. of is nil for none.
type reviewedPage struct {
	of  *jobstate.Review
	end string
	// endedAt is when the page before was done, on the wall clock.
	endedAt time.Time
}

// namesToRead returns the jobs whose entries the engine needs with the state, even if they rest.
func (e *Engine) namesToRead() (jobs []string) {
	for _, s := range e.agenda.inOrder() {
		if s.configured != nil || len(s.runs) > 0 {
			jobs, s.wasRead = append(jobs, s.name), true
		}
	}
	for _, r := range e.batch.ended {
		jobs = append(jobs, r.Job.Name)
	}
	return jobs
}

// knows reports whether the state can tell what entry a job has. If not, the next fetch asks.
func (e *Engine) knows(job string) bool {
	if e.state.Knows(job) {
		return true
	}
	if e.fetcher.unknown == nil {
		e.fetcher.unknown = map[string]bool{}
	}
	e.fetcher.unknown[job] = true
	return false
}

// checkFollowersOf has the state read again if a job that comes after the given one still waits for its
// fetch. That read has the follower, and the run is then settled anew, so no success goes unfollowed.
func (e *Engine) checkFollowersOf(job string) {
	for name := range e.fetcher.unknown { // any order: it looks for one
		if s := e.agenda.find(name); s != nil && s.configured != nil && s.configured.After == job && !s.wasRead {
			e.fetcher.lacksFollower = true
		}
	}
}

func (e *Engine) finishFetch(f Fetched) {
	switch {
	case f.Fetch != e.fetcher.inFlight: // the state has been dropped since
	case f.Err != nil:
		e.giveUp("the ledger cannot be read, so this replica steps down", StoreCallEnded{Err: f.Err, RunsMustStop: f.RunsMustStop})
	default:
		e.fetcher.arrived = f.Found
	}
	if f.Outage {
		e.time.endBreak()
	}
}

// takeInFetched comes before the requests are applied.
func (e *Engine) takeInFetched(requests []jobstate.Request) {
	f := &e.fetcher
	if f.arrived == nil {
		return
	}
	asked, found := f.inFlight, f.arrived
	f.inFlight, f.arrived = nil, nil

	admitted := e.state.Admit(found.Jobs, asked.Names)
	f.churn += len(admitted)
	e.state.NoteStrays(found.Strays)
	for i, l := range asked.lanes {
		l.reached = found.Reached[i]
	}
	e.state.MarkPromisedCancellations(requests)
	for _, j := range admitted {
		e.admitEntry(j)
	}
	for _, name := range asked.Names {
		if s := e.agenda.find(name); s != nil && s.configured != nil {
			s.job = nil // so that it is made anew, in view of the entry
			e.define(s)
			e.enterUpstream(s)
			e.agenda.planSoon(s)
		}
		delete(f.unknown, name)
	}

	switch {
	case asked.sweep != "":
		e.state.NoteSweepPage(asked.sweep, found.PageEnd)
	case asked.review != nil:
		f.review = reviewedPage{of: asked.review, end: found.PageEnd}
	}
}

// refreshEntries follows a read of the state, which may have had resting entries by name.
func (e *Engine) refreshEntries() {
	for _, name := range e.state.Names() {
		if j := e.state.Jobs[name]; j.Rests() {
			e.fetcher.laneOf(j.Lane(), e.state)
			j.Refresh(e.time.Wall)
		}
	}
}

// admitEntry does for one entry what adoptState does for all.
func (e *Engine) admitEntry(j *jobstate.JobState) {
	l := e.fetcher.laneOf(j.Lane(), e.state)
	l.pending++
	needsPlan := j.Refresh(e.time.Wall)
	if l.use == emptied {
		e.state.ForgetEarly(j)
	}
	if j.Damage() != "" {
		e.logDamagedJob(j.Name(), 1)
	}
	if j.NeedsTask() == nil {
		return
	}
	s := e.agenda.slotOf(j.Name())
	e.batch.decided = append(e.batch.decided, j.EndOrphans(leaderView{e}, e.time.Wall)...)
	if needsPlan || e.state.Review != nil { // a review passes over the jobs that the state has
		e.agenda.planSoon(s)
	} else {
		e.agenda.setWake(s, j.FiledWake())
	}
}

// moveWindow comes after a turn's plans, and before its write. A leader that may not plan fetches only what requests need.
func (e *Engine) moveWindow() {
	f := &e.fetcher
	if e.store.Limits.Window == 0 || f.inFlight != nil {
		return
	}
	e.finishReviewedPage()
	if e.time.Wall.Sub(f.surveyedAt).Abs() >= f.surveyPeriod() || f.churn > max(f.stayed, e.store.Limits.Window/4) {
		e.survey()
	}
	if !e.state.HasWindow() {
		return
	}
	fetch := &Fetch{}
	if e.planning {
		f.decideUses(e.state, e.catalog.Catalog, e.config.Role, e.store.Limits, e.time.Wall)
		fetch.Due, fetch.lanes = f.spans(e.store.Limits, e.time.Wall)
	}
	fetch.Names = e.namesToFetch()
	e.addPage(fetch)
	if len(fetch.Due)+len(fetch.Names) > 0 || !fetch.Page.PicksNothing() {
		f.inFlight, e.effects.Fetch = fetch, fetch
	}
}

func (e *Engine) namesToFetch() []string {
	jobs := slices.Sorted(maps.Keys(e.fetcher.unknown))
	for i := range e.fetcher.unapplied {
		if len(jobs) < maxPage {
			jobs = append(jobs, slices.DeleteFunc(e.fetcher.unapplied[i].Named(), e.state.Knows)...)
		}
	}
	return jobs
}

// addPage gives a fetch the next page of a request's jobs, or else of the review's.
func (e *Engine) addPage(fetch *Fetch) {
	f := &e.fetcher
	size := min(max(e.store.Limits.Window/10, 1), maxPage)
	if len(f.unapplied) > 0 {
		fetch.Page = e.state.NextToSweep(&f.unapplied[0], size)
	}
	if !fetch.Page.PicksNothing() {
		fetch.sweep = f.unapplied[0].ID
		return
	}
	if !e.planning || e.state.Review == nil || f.review.of != nil || e.time.Wall.Sub(f.review.endedAt).Abs() < reviewPause {
		return
	}
	fetch.Page, fetch.review = e.state.NextToReview(size), e.state.Review
	if fetch.Page.PicksNothing() { // the state has all that are left
		f.review = reviewedPage{of: e.state.Review}
		fetch.review = nil
	}
}

// finishReviewedPage moves the review on once its jobs have had their plans.
func (e *Engine) finishReviewedPage() {
	page := &e.fetcher.review
	if page.of == nil {
		return
	}
	if page.of == e.state.Review { // otherwise it has begun again
		if e.agenda.hasChanged() {
			return
		}
		e.state.Reviewed(page.end, leaderView{e}, e.store.Limits)
		e.timer.hurry()
	}
	*page = reviewedPage{endedAt: e.time.Wall}
}

// survey lets go of the resting jobs that have nothing to do soon.
func (e *Engine) survey() {
	f, now := &e.fetcher, e.time.Wall
	f.surveyedAt, f.churn = now, 0
	needed := map[string]bool{}
	for i := range f.unapplied {
		for _, name := range f.unapplied[i].Named() {
			needed[name] = true
		}
	}
	// The lanes of all residents are made first, since those come in any order. An entry that no tally counts has been admitted.
	for _, shelved := range e.state.Resting() {
		f.laneOf(shelved.Lane, e.state)
	}
	isServed := map[jobstate.Lane]bool{}
	for _, l := range f.lanes {
		isServed[l.Lane] = l.Kind == jobstate.Live && e.catalog.runsHere(l.Task, e.config.Role) && !e.state.IsPaused(l.Lane, now)
	}

	if e.state.HasWindow() {
		e.state.SetBusyGroups(e.admission.busyGroups())
	}

	s := f.beginSurvey(e.state, now)
	e.state.Survey(leaderView{e}, e.store.Limits, func(r jobstate.Resident) {
		r.MayLeave = r.MayLeave && !needed[r.Name]
		s.add(r, isServed[r.Lane])
	})
	for _, r := range s.finish(e.store.Limits, now) {
		e.dismiss(r.Name)
	}
	firstWakes := map[string]resting.Time{}
	for _, l := range f.lanes {
		if isServed[l.Lane] {
			firstWakes[l.Task] = min(s.firstWakeOf(l), cmp.Or(firstWakes[l.Task], resting.Never))
		}
	}
	for name, firstWake := range firstWakes { // any order: each task has its own tally
		task := e.catalog.Tasks[name]
		attended := []time.Time{e.time.since, e.time.onWallClock(task.since).Truncate(time.Second)}
		e.state.NoteBacklog(name, task.Policy(), firstWake, slices.MaxFunc(attended, time.Time.Compare), now)
	}
	f.stayed = len(e.state.Jobs)
	e.state.ForgetAbsent(func(job string) bool { return needed[job] || e.agenda.find(job) != nil })
}

func (e *Engine) dismiss(job string) {
	if s := e.agenda.find(job); s != nil {
		e.agenda.setWake(s, time.Time{})
		e.admission.leave(s)
		e.agenda.drop(s)
	}
	e.state.Dismiss(job)
}

// timeToNextFetch is at most LongestWait.
func (e *Engine) timeToNextFetch() time.Duration {
	f := &e.fetcher
	switch {
	case !e.state.HasWindow():
		return LongestWait
	case f.arrived != nil:
		return 0
	case f.inFlight != nil: // its end is news
		return LongestWait
	}
	wait := f.timeToNextRead(e.store.Limits, e.time.Wall, f.surveyedAt.Add(f.surveyPeriod()))
	if e.state.Review != nil {
		wait = min(wait, reviewPause)
	}
	for i := range e.state.Pauses { // its lanes are read again when it ends
		if until := e.state.Pauses[i].Until; until.After(e.time.Wall) {
			wait = min(wait, until.Sub(e.time.Wall))
		}
	}
	return wait
}

func (v leaderView) Now() time.Time { return v.time.Wall }

func (v leaderView) Outlook(job string) (o jobstate.Outlook) {
	s := v.agenda.find(job)
	if s == nil {
		return o
	}
	o = jobstate.Outlook{Planned: !s.changed, Wake: s.wake.at, Busy: s.changed || s.configured != nil || len(s.runs) > 0, HasRun: s.hasRun}
	if s.waiting != nil && (o.Wake.IsZero() || s.waiting.at.Before(o.Wake)) {
		o.Wake = s.waiting.at
	}
	o.Slow = len(s.runs) > 0 && !s.runs[0].began.IsZero() && v.time.Monotonic.Sub(s.runs[0].began) >= slowRun
	return o
}
