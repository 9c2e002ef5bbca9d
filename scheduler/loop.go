package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/leadcron/leadcron/internal/lifecycle"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/mailbox"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// clockCheck is the longest that a loop sleeps, and so how soon it notices a jump
// of the wall clock or a run that is stuck.
const clockCheck = time.Second

// expiryPeriod is how often the state is searched for what has expired.
const expiryPeriod = time.Minute

var errStopped = errors.New("the shutdown grace is over")

// termLoop schedules a table's jobs for one term or, for jobs that run on every
// replica, for as long as the Scheduler runs. Events come in: the time, changed
// jobs, ended runs, operators' requests and the end of a write. Effects go out:
// writes through the committer, and runs through the runner. It waits for nothing
// but the next event.
//
// While a write is in flight or the write budget is spent, the loop makes no plans.
// All that falls due meanwhile is planned afterwards, and shares the next write.
type termLoop struct {
	*runner
	commits committer
	// inbox is nil for jobs that run on every replica.
	inbox *mailbox.Inbox
	// mayClaim is consulted before every round of plans.
	mayClaim func() bool
	pin      pin
	moves    moves
	// claimTerm marks this loop's claims. It is never 0.
	claimTerm uint64
	// foreignUntil is when Spring or client-go was last known to lead.
	foreignUntil time.Time
	// firstState says that the role's state, or this loop's, begins with this loop.
	// lostState says that it begins anew, because the ledger was lost.
	firstState, lostState bool

	// state is nil while it is being read, while it is unreadable, and after a write has failed.
	state      *jobstate.State
	unreadable bool
	slots      map[string]*slot

	// planning is false while the loop may not claim ticks.
	planning bool
	// limits is the committer's, for this round of plans.
	limits jobstate.Limits
	// batchIsFull says that the last round of plans stopped at the committer's limit.
	batchIsFull bool
	// A job needs a plan when it is in toPlan, when its time in wakes has come, or
	// when there is the room that it is waiting for.
	toPlan  []*slot
	wakes   wakeQueue
	waiting map[jobstate.Room][]*slot
	groups  map[string]*group

	// shared is what the loop has taken of the table's. schedules saves parsing those of stored jobs.
	shared    *sharedDefinitions
	schedules map[string]schedule.Schedule

	// claimed and decided hold the effects of plans that are not acknowledged yet.
	claimed []*run
	decided []jobstate.Result
	commit  commitState
	// The write in flight covers the first writtenDecided of decided, and the first
	// writtenRuns of the table's unsettled runs. changesLeft says that it is not all.
	writtenDecided, writtenRuns int
	changesLeft                 bool
	// hasAnswered says that an operator waits for the next write, and newTriggers
	// counts the triggers in it.
	hasAnswered bool
	newTriggers int
	// aboutToStop names the jobs whose pause or delete is left in the mailbox for a later write.
	aboutToStop map[string]bool
	// saving holds the runs' progress that waits for a write, and lastSave is when one last began for it.
	saving   []*save
	lastSave time.Time
	// pause is how long the committer held the last step back.
	pause time.Duration
	// writeAt is when to write changes that start no run, or zero.
	writeAt, lastLazyWrite time.Time

	// now is the wall clock at this step, and monotonic the other clock just before.
	now, monotonic time.Time
	// began is the now of the first step, and nextStep the latest for the next one.
	began, nextStep time.Time
	// attendedSince is the end of the last break in which ticks could be missed.
	attendedSince time.Time
	// These are monotonic: when runs were last checked for being stuck, and the state
	// for what has expired; when the limit on processes and a damaged ledger were last logged.
	checked, expired, warnedOfLimit, warnedOfDamage time.Time

	// These are when a missing task and a spec that cannot be read were last logged.
	warnedOfTask, warnedOfSpec time.Time

	// active counts the runs that this loop has started and not seen end.
	active int
	// busy holds the slots that have runs. extraRuns counts the runs that are not
	// the first of their slot.
	busy      []*slot
	extraRuns int

	decision jobstate.Decision // reused by each plan
	timer    *time.Timer
}

// run schedules until the runner's claimCtx ends, and then winds down. It
// reports false if some runs would not stop.
func (l *termLoop) run(grace func() (context.Context, context.CancelFunc)) (stopped bool) {
	l.begin()
	defer l.end()

	for l.claimCtx.Err() == nil {
		l.step()
		l.wait(l.claimCtx.Done())
	}

	// Runs get the grace, unless leadership is lost and they are cancelled already.
	graceTime, cancel := grace()
	defer cancel()
	defer context.AfterFunc(l.runCtx, cancel)()
	l.awaitRuns(graceTime)

	l.cancelRuns(errStopped)
	stopTime, cancel := context.WithTimeout(context.Background(), lifecycle.StopWait)
	defer cancel()
	l.awaitRuns(stopTime)

	l.writeLastResults()
	l.recordUnwrittenResults()
	return l.active == 0
}

func (l *termLoop) begin() {
	l.slots = map[string]*slot{}
	l.aboutToStop = map[string]bool{}
	l.waiting = map[jobstate.Room][]*slot{}
	l.groups, l.schedules = map[string]*group{}, map[string]schedule.Schedule{}
	l.shared = l.table.shared.Load()
	l.timer = time.NewTimer(clockCheck)
	l.began = l.clock.Now()
	l.now, l.nextStep, l.attendedSince = l.began, l.began, l.began
	l.table.attach()
	for _, r := range l.table.going {
		l.addRun(l.slotOf(r.job.Name), r)
	}
	l.table.going = nil
}

func (l *termLoop) end() {
	l.timer.Stop()
	l.pin.set(false)
	l.moves.readers.Wait()
	l.saves.close()
	l.table.detach()
	for _, s := range l.busy {
		l.table.going = append(l.table.going, s.runs...)
	}
}

// awaitRuns settles runs until none is left or ctx ends. A claim that is being
// written counts, since it will start.
func (l *termLoop) awaitRuns(ctx context.Context) {
	for {
		l.step()
		if l.active+len(l.claimed) == 0 || ctx.Err() != nil {
			return
		}
		l.wait(ctx.Done())
	}
}

// step does all that can be done now.
func (l *termLoop) step() {
	l.readClock()
	if l.committerIsBusy() {
		return
	}
	// After a full batch, due jobs are left. They come first if the write took no time.
	if !l.batchIsFull || l.term != 0 {
		l.takeEvents()
		l.checkForStuckRuns()
	}
	l.batchIsFull = false
	if l.commit == commitIdle && l.commits.needsRead() {
		l.beginRead()
		return
	}
	l.pause = l.commits.pause()
	if l.pause > 0 {
		return
	}
	// The role may move between the end of one run and the claim of the next.
	l.pin.set(l.mustStay())
	l.pin.set(true)
	l.planning = l.state != nil && l.claimCtx.Err() == nil && l.mayClaim()
	if l.state != nil && l.inbox != nil {
		l.state.SetOffer(l.shared.offers[l.table.role])
		l.state.SetCalendars(l.shared.calendarNames)
		l.applyRequests()
		l.expire()
		l.state.NoteFullness(l.commits.limits())
		l.takeAffected()
	}
	if l.planning {
		l.advanceMoves()
		l.planning = l.confirmOwners()
	}
	if l.planning {
		l.planJobs()
	}
	switch {
	case len(l.claimed) > 0, l.hasChanges() && (l.hasAnswered || l.changesLeft || l.hurriesForMoves()):
		l.beginWrite()
	case l.hasChanges() && len(l.saving) > 0 && l.timeToSave() <= 0:
		l.beginWrite()
	case l.hasChanges():
		l.writeLazily()
	default:
		l.writeAt = time.Time{}
	}
}

// expire drops what the state has kept for long enough.
func (l *termLoop) expire() {
	if l.monotonic.Sub(l.expired) >= expiryPeriod {
		l.expired = l.monotonic
		l.state.Expire(l.now, func(job string) bool { return l.slots[job] != nil })
	}
}

// writeLazily writes changes that start no run, unless a claim takes them along first.
func (l *termLoop) writeLazily() {
	if l.writeAt.IsZero() {
		l.writeAt = l.commits.lazyWriteTime(l.now, l.lastLazyWrite)
	}
	if !l.now.Before(l.writeAt) {
		l.lastLazyWrite = l.now
		l.beginWrite()
	}
}

func (l *termLoop) hasChanges() bool {
	return l.state != nil && (l.state.Changed() || l.planning && l.commits.wantsWrite())
}

// wait sleeps until there may be something to do, or done is closed.
func (l *termLoop) wait(done <-chan struct{}) {
	l.pin.set(l.mustStay() || len(l.toPlan) > 0)
	l.nextStep = l.now.Add(clockCheck)
	var news, changed <-chan struct{}
	if !l.committerIsBusy() {
		news, changed = l.table.news, l.commits.changed()
		l.nextStep = l.now.Add(l.timeToNextWork())
	}
	select {
	case result := <-l.commits.done(): // spares the timer, if the write needed no time
		l.finishCommit(result)
		return
	default:
	}

	l.timer.Reset(min(l.nextStep.Sub(l.clock.Now()), clockCheck))
	select {
	case result := <-l.commits.done():
		l.finishCommit(result)
	case <-l.timer.C:
	case <-news:
	case <-changed:
	case <-done:
	}
}

// timeToNextWork counts from this step, and is at most clockCheck.
func (l *termLoop) timeToNextWork() time.Duration {
	wait := min(clockCheck, l.timeToNextRead())
	if l.planning && (len(l.toPlan) > 0 || l.batchIsFull) {
		wait = 0
	}
	if wake := l.wakes.earliest(); l.planning && !wake.IsZero() {
		wait = min(wait, wake.Sub(l.now))
	}
	if !l.writeAt.IsZero() {
		wait = min(wait, l.writeAt.Sub(l.now))
	}
	if len(l.saving) > 0 && l.state != nil {
		wait = min(wait, l.timeToSave())
	}
	if l.pause > 0 {
		wait = min(l.pause, clockCheck)
	}
	return max(wait, 0)
}

// readClock notices a break. The loop waits for nothing outside, so a step that
// is late means that the process was frozen or starved, or that the clock jumped.
func (l *termLoop) readClock() {
	last := l.now
	l.monotonic = time.Now()
	l.now = l.clock.Now()
	setBack := last.Sub(l.now) > jobstate.Tolerance
	if setBack || l.now.Sub(l.nextStep) > jobstate.Tolerance {
		l.attendedSince = l.now
	}
	if setBack {
		l.writeAt = time.Time{}
		l.planAllSoon()
	}
	if l.foreignUntil.After(l.now) { // it was taken from a clock that has been set back
		l.foreignUntil = l.now
	}
}
