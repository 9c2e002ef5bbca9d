package enginesim

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// run is one claim of one leader, from its plan on.
type run struct {
	jobstate.Start
	key runKey
	job *jobSpec
	// loop is the one that has claimed it, and record is nil until the claim has landed.
	loop   *loop
	record *record
	// lateness is how long it had been due when it was started or, until then, claimed.
	lateness time.Duration
	// retriesUsed counts the attempts before this one, since an operator last retried the run.
	retriesUsed int
	// mustStart is the verdict on the answer to its write.
	mustStart, isToBeReplaced bool

	// started is nil until the engine starts the run, and id empty.
	started *engine.Run
	id      string
	// isCancelled says that its context has ended, and isEndedForGood that the engine has asked for that.
	isCancelled, isEndedForGood, ignoresCancellation bool
	wasCalled, hasEnded                              bool
	// checkpoint counts its saves, and those of the runs that it goes on from.
	checkpoint int
	result     jobstate.Result
	// remote is nil until the run follows remote work.
	remote *remoteWork
	// deliveredAt is when an engine was told of its end.
	deliveredAt time.Duration
}

// remoteWork goes on outside any process.
type remoteWork struct {
	endsAt  time.Duration
	outcome jobtype.Outcome
}

// remoteAttempt is what remote work is found by.
type remoteAttempt struct {
	of     *record
	number int
}

// save is a run's progress on its way to the ledger.
type save struct {
	run        *run
	checkpoint int
	hasLanded  bool
	isRefused  bool
}

// runBook has a table's runs, with the totals that the limits are about.
type runBook struct {
	list           []*run
	byJob          map[string][]*run
	extra, inGroup int
	ofTask         map[string]int
}

func (b *runBook) add(r *run) {
	if b.byJob == nil {
		b.byJob, b.ofTask = map[string][]*run{}, map[string]int{}
	}
	b.count(r, +1)
	b.list, b.byJob[r.key.job] = append(b.list, r), append(b.byJob[r.key.job], r)
}

func (b *runBook) remove(r *run) {
	isIt := func(other *run) bool { return other == r }
	b.list, b.byJob[r.key.job] = slices.DeleteFunc(b.list, isIt), slices.DeleteFunc(b.byJob[r.key.job], isIt)
	b.count(r, -1)
}

// count is called while the book does not have the run.
func (b *runBook) count(r *run, n int) {
	if len(b.byJob[r.key.job]) > 0 {
		b.extra += n
	}
	if r.job.Group != "" {
		b.inGroup += n
	}
	b.ofTask[r.job.task] += n
}

func (l *loop) start(started *engine.Run) {
	r := l.takeClaimed(started)
	r.started, r.id, r.lateness = started, started.RunID(r.key.job), l.wall().Sub(r.Due)
	started.Handle = r
	r.isCancelled, r.isEndedForGood = r.Cancelled, r.Cancelled
	l.note(l.label, "starts", r.id, 0)
	l.judgeStart(r)
	l.after(l.between(0, 2*ms), r.call)
}

// call is the first step of the run's goroutine.
func (r *run) call() {
	l := r.loop
	r.result.Result = jobtype.Result{
		Job: r.key.job, Task: r.started.Job.Task(), Tick: r.Tick, ID: r.id, Triggered: r.Triggered(), Final: true,
		Identity: l.name, Term: l.setup.Term, Started: l.wall(), Attempt: r.Attempt(),
	}
	switch {
	case r.Remote:
		r.follow()
	case r.isCancelled || l.runsMustStop:
		l.reach("outcome: a run is stopped before its job is called")
		r.end(&engine.RunEnded{})
	default:
		r.work()
	}
}

func (r *run) work() {
	l := r.loop
	l.judgeCall(r)
	r.ignoresCancellation = l.chance(12)
	r.checkpoint, _ = strconv.Atoi(string(r.Checkpoint))
	length, outcome := l.drawRun()
	if r.job.OnInterrupt == jobtype.OnInterruptResume && length > 100*ms && !l.isCrowd {
		l.after(l.between(0, min(length, time.Second)), r.saveCheckpoint)
	}
	l.after(length, func() {
		if r.isCancelled && outcome != jobtype.Succeeded {
			r.finishCancelled()
		} else {
			r.finish(outcome)
		}
	})
}

// drawRun says how long a run takes unless it is cancelled, and how it then ends. One that hangs outlasts the faults.
func (w *world) drawRun() (length time.Duration, outcome jobtype.Outcome) {
	outcome = jobtype.Succeeded
	if w.calm {
		return w.between(0, 20*ms), outcome
	}
	if w.chance(25) {
		outcome = pick(w.dice, jobtype.Failed, jobtype.Failed, jobtype.TimedOut)
	}
	switch choice := w.IntN(100); {
	case choice < 6 || w.isCrowd:
		w.reach("fault: a run hangs")
		return w.stormLength - w.now + w.between(0, 500*ms), outcome
	case choice < 25:
		return w.between(2*time.Second, 6*time.Second), outcome
	case choice < 55:
		return w.between(100*ms, 2*time.Second), outcome
	}
	return w.between(0, 50*ms), outcome
}

func (r *run) saveCheckpoint() {
	l := r.loop
	if r.hasEnded || l.refusesSaves {
		return
	}
	r.checkpoint++
	r.save(jobstate.Progress{Checkpoint: strconv.AppendInt(nil, int64(r.checkpoint), 10)}, func() {
		if l.chance(50) {
			l.after(l.between(0, 1500*ms), r.saveCheckpoint)
		}
	})
}

func (r *run) save(progress jobstate.Progress, then func()) {
	l, s := r.loop, &save{run: r, checkpoint: r.checkpoint}
	l.note(l.label, "is asked to save", r.id, int64(r.checkpoint))
	event := &engine.Save{Run: r.started, Progress: progress, Reply: func(err error) {
		l.note(l.label, "answers a save of", r.id, 0)
		s.isRefused = err != nil
		if err == nil && !s.hasLanded && l.role != nil {
			l.fail("checkpoints", "a save of %s is acknowledged, and is in no write that has landed", r.id)
		}
		then()
	}}
	l.saves[event] = s
	l.table.send(event)
}

func (l *loop) refuseSaves() { l.refusesSaves = true }

// follow begins remote work unless it exists, and waits for its end.
func (r *run) follow() {
	l := r.loop
	if l.steppingDown {
		r.end(&engine.RunEnded{Detached: true})
		return
	}
	r.wasCalled = true
	attempt := remoteAttempt{r.record, r.Attempt()}
	if l.remoteWork[attempt] == nil {
		l.judgeCall(r)
		length, outcome := l.drawRun()
		l.remoteWork[attempt] = &remoteWork{endsAt: l.now + length, outcome: outcome}
	}
	r.remote = l.remoteWork[attempt]
	if r.Place == "" && l.chance(70) {
		r.save(jobstate.Progress{Place: "there"}, func() {})
	}
	r.awaitWork()
}

func (r *run) awaitWork() {
	l, work := r.loop, r.remote
	if r.isEndedForGood && work.endsAt > l.now {
		work.endsAt, work.outcome = l.now, jobtype.Cancelled
	}
	l.after(max(work.endsAt-l.now, 0)+l.between(0, 20*ms), func() { r.finish(work.outcome) })
}

func (l *loop) detachRemoteRuns() {
	for _, r := range l.table.runs.list {
		if r.Remote && r.wasCalled && r.loop == l {
			l.after(l.between(0, 5*ms), func() { r.end(&engine.RunEnded{Detached: true}) })
		}
	}
}

// stopRuns ends the context of each run of the term.
func (l *loop) stopRuns() {
	l.runsMustStop = true
	for _, r := range l.table.runs.list {
		if r.loop == l {
			r.cancelContext()
		}
	}
}

// Cancel implements [engine.Handle].
func (r *run) Cancel(cause error) {
	r.loop.reachIf(errors.Is(cause, engine.ErrReplaced), "outcome: a run is replaced")
	r.isEndedForGood = true
	r.cancelContext()
	if r.Remote && r.wasCalled {
		r.awaitWork()
	}
}

// Observe implements [engine.Handle].
func (r *run) Observe() engine.RunObserved {
	return engine.RunObserved{Run: r.started, Cancelled: r.isCancelled}
}

func (r *run) cancelContext() {
	l, wasCancelled := r.loop, r.isCancelled
	r.isCancelled = true
	switch {
	case wasCancelled || !r.wasCalled || r.Remote:
	case r.ignoresCancellation:
		l.reach("fault: a run ignores its cancellation")
	default:
		l.after(l.between(0, 40*ms), r.finishCancelled)
	}
}

func (r *run) finishCancelled() {
	if r.isEndedForGood {
		r.finish(jobtype.Cancelled)
	} else {
		r.finish(jobtype.Interrupted)
	}
}

func (r *run) finish(outcome jobtype.Outcome) {
	if r.hasEnded {
		return
	}
	l, result := r.loop, &r.result
	result.Outcome, result.Duration = outcome, max(l.wall().Sub(result.Started), 0)
	job, spec := r.started.Job, r.job
	if latest := l.table.find(r.key.job); latest != nil {
		job, spec = latest.definition, latest.jobSpec
	}
	switch outcome {
	case jobtype.Interrupted:
		reruns := r.Reruns
		if strconv.Itoa(r.checkpoint) != string(r.Checkpoint) && r.checkpoint > 0 {
			reruns = 0
		}
		result.HandedOver = !l.isLost
		job.Policy().JudgeInterruption(result, &r.Owed, reruns, l.wall())
	case jobtype.Failed, jobtype.TimedOut:
		advice := l.drawAdvice()
		job.Policy().JudgeFailure(result, &r.Owed, advice, l.wall())
		r.judgeRetry(spec, job.Task(), advice)
	case jobtype.Succeeded, jobtype.Cancelled, jobtype.Skipped:
	}
	l.runOfResult[result] = r
	r.end(&engine.RunEnded{Result: result})
}

// drawAdvice is what the error of a failed attempt says of its retry.
func (w *world) drawAdvice() jobstate.Advice {
	if w.chance(80) {
		return jobstate.Advice{}
	}
	return jobstate.Advice{Permanent: w.chance(30), Wait: w.between(0, 3*time.Second), Replaces: w.chance(50)}
}

// judgeRetry requires a retry if one is left, after its wait and within its jitter. job and task are the latest.
func (r *run) judgeRetry(job *jobSpec, task string, advice jobstate.Advice) {
	l := r.loop
	if l.twinned[r.key.job] {
		return
	}
	isOtherWork := r.Work != nil && r.Work.Task != task && !isNotification(r.key.job)
	if isFinal := advice.Permanent || r.retriesUsed >= job.retries() || isOtherWork; isFinal != r.result.Final {
		l.fail("attempts", "%s has used %d of %d retries, and that its failure is final is %t", r.id, r.retriesUsed, job.retries(), r.result.Final)
	}
	if r.result.Final {
		return
	}
	wait := advice.Wait
	if !advice.Replaces {
		wait = max(wait, job.waitBefore(r.retriesUsed+1))
	}
	jitter := wait / 2
	if isNotification(r.key.job) {
		jitter = max(jitter, spreadOfNotifications)
	}
	if got := r.result.RetryAt.Sub(l.wall()); got < wait || got > wait+jitter {
		l.fail("attempts", "%s is to be retried after %v, and its wait is %v", r.id, got, wait)
	}
}

func (r *run) end(event *engine.RunEnded) {
	if r.hasEnded {
		return
	}
	l := r.loop
	r.hasEnded, event.Run = true, r.started
	l.note(l.label, "ended: "+string(r.result.Outcome), r.id, 0)
	l.reachIf(event.Detached, "outcome: remote work is detached")
	if r.job.StartsProcess {
		l.limit.taken--
		l.limit.Release(1)
	}
	l.table.send(event)
}
