package enginesim

import (
	"slices"
	"strconv"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is P9. The judges keep their own book of each run that was ever owed, in any role,
// and hold each write that lands against it.

// record is the life of one run.
type record struct {
	key    runKey
	state  recordState
	oneOff bool
	// life counts the entries of its job's name that had been dropped when the run became owed.
	life int
	// role has the run in its ledger. It is nil while the job moves.
	role *role
	// isCounted says that the run has had a final result, and mustBeKept that the last leaves it as failed work.
	isCounted, mustBeKept bool
	// These say what operators have asked for. mayBeLost says that one has forgotten the job while it moved.
	isCancelled, isDeleted, mayBeLost bool

	// attempts counts those that are used up, and used those of them since an operator last retried the run.
	attempts, used int
	// retryAt is when the next attempt may start. isInterrupted says that the last was cut off, and is not used up.
	retryAt       time.Time
	isInterrupted bool
	// run has the latest claim. calls counts how often the job was called, and permits how often it may be called again.
	run            *run
	calls, permits int
	checkpoint     int
}

type recordState int

const (
	owed recordState = iota
	// concluded has had its final result in the write that is being judged.
	concluded
	kept
	ended
)

// deed is what a step has done to a run. It counts if the job's entry is then written.
type deed struct {
	kind deedKind
	run  owedRun
	// result is for the kind ends, and job is the definition that has led to it, or nil.
	result *jobstate.Result
	job    *jobSpec
	// hasDefinition says that the leader had the job or its task, and so knew whom to tell.
	hasDefinition bool
}

type deedKind int

const (
	becomesOwed deedKind = iota
	ends
	isWithdrawn
	isCancelled
	isDeleted
	awaitsRetry
	isHurried
	getsNewWork
	isRevived
	isDiscarded
	isForgottenOnItsWay
)

// areDistinct requires that no two of a job's runs share an ID. It reports false if they may.
func (w *world) areDistinct(job string, runs []owedRun) bool {
	if w.twinned[job] {
		return false
	}
	for i := range runs {
		if findRun(runs[:i], runs[i].key) != nil {
			w.requireRewind(runs[i].key)
			w.twinned[job] = true
			return false
		}
	}
	return true
}

func (w *world) requireRewind(key runKey) {
	if !w.mayRepeatItsTicks(key) {
		w.fail("P9", "two runs share the ID %v", key)
	}
}

// owe opens a record.
func (r *role) owe(key runKey, oneOff bool) {
	book := &r.promises
	// Each role has notifications of its own.
	if earlier := book.records[key]; earlier != nil && (!isNotification(key.job) || earlier.role == r) {
		r.requireRewind(key)
		r.twinned[key.job] = r.twinned[key.job] || earlier.state != ended
	}
	book.records[key] = &record{key: key, role: r, oneOff: oneOff, life: book.drops[key.job]}
	book.open[key.job] = append(book.open[key.job], book.records[key])
}

// recordOf returns that of a run which the role has, or nil.
func (r *role) recordOf(key runKey) *record {
	for _, record := range r.promises.open[key.job] {
		if record.key.tick == key.tick && record.key == key && record.role == r && record.state != ended {
			return record
		}
	}
	return nil
}

func (r *role) requireRecord(key runKey, states ...recordState) *record {
	record := r.recordOf(key)
	if record == nil || !slices.Contains(states, record.state) {
		r.fail("P9", "%v is dealt with, and is not owed, or has had its end", key)
	}
	return record
}

// judgeOwed follows one job's runs through a write: the results of attempts come before what plans and requests have done.
func (r *role) judgeOwed(w *write, c *change) {
	leaves := c.new.Move.Stage != jobstate.Owned && c.new.Move.Count > c.old.Move.Count
	if c.new != noEntry && c.new.Move.Stage == jobstate.Owned || leaves {
		r.takeArrivingRuns(c)
	}
	for _, result := range c.resultsOfAttempts() {
		if !r.twinned[c.job] {
			r.takeAttempt(w, c, result)
		}
	}
	for _, d := range c.deeds {
		if !r.twinned[c.job] {
			r.takeDeed(c, d)
		}
	}
	present := slices.DeleteFunc(runsIn(c.job, c.new), func(run owedRun) bool { return run.HandedOn && !leaves })
	if !r.areDistinct(c.job, present) {
		return
	}
	for _, run := range present {
		if r.recordOf(run.key) == nil {
			r.fail("P9", "%v is in the ledger, and is not owed, or has had its end", run.key)
		}
	}
	for _, record := range r.promises.open[c.job] {
		if record.role == r && record.state != ended {
			r.judgeRecord(c, record, findRun(present, record.key))
			if leaves && record.state != ended {
				record.role = nil
			}
		}
	}
	r.promises.open[c.job] = slices.DeleteFunc(r.promises.open[c.job], func(record *record) bool { return record.state == ended })
}

func (r *role) takeArrivingRuns(c *change) {
	for _, record := range r.promises.open[c.job] {
		if record.role == nil {
			record.role = r
			r.reachIf(record.state == owed, "owed: a run that waits moves with its job")
			r.reachIf(record.state == kept, "owed: failed work moves with its job")
		}
	}
}

// resultsOfAttempts returns those that no plan or request has made.
func (c *change) resultsOfAttempts() []*jobstate.Result {
	return slices.DeleteFunc(slices.Clone(c.results), func(result *jobstate.Result) bool {
		return slices.ContainsFunc(c.deeds, func(d deed) bool { return d.kind == ends && *d.result == *result })
	})
}

// judgeRecord requires that the ledger has the run as the book has it. present may be nil.
func (r *role) judgeRecord(c *change, record *record, present *owedRun) {
	switch {
	case record.state == owed && present != nil && isActive(present.Owed):
	case record.state != owed && present != nil && isKept(present.Owed):
		r.reachIf(record.oneOff, "owed: a one-off is kept")
		r.reachIf(!record.oneOff, "owed: a tick is kept")
		r.reachIf(present.Stretch != nil, "owed: a stretch of ticks is kept")
		record.state, record.isCancelled = kept, false
	case present != nil:
		r.fail("P9", "%v is in the state %q, which its results do not explain", record.key, present.State)
	case record.mayBeLost, record.state == concluded && !record.mustBeKept, record.state != owed && isMadeUpFor(c, record):
		record.state = ended
	case record.state == owed && r.isStoppedByNameGivenBack(c, record):
		record.state = ended
	case record.state == owed:
		r.fail("P9", "%v was owed, and has gone with no result", record.key)
	default:
		r.fail("P9", "%v has not succeeded, and is not kept", record.key)
	}
}

// takeAttempt takes the result of a run, or what a later leader has made of one that had none.
func (r *role) takeAttempt(w *write, c *change, result *jobstate.Result) {
	record := r.requireRecord(keyOfResult(result), owed)
	if record.run == nil {
		r.fail("P9", "%v has the result of an attempt, and was never claimed", record.key)
	}
	record.isInterrupted = !result.Final && result.RetryAt.IsZero()
	if !record.isInterrupted {
		record.useAttempt()
	}
	record.retryAt = result.RetryAt
	if result.Final {
		r.conclude(c, record, findItem(c.old, record.key), result, record.run.job.isAtLeastOnce() && w.loop.keepsFailuresOf(c))
	}
}

func (record *record) useAttempt() {
	record.attempts++
	record.used++
}

// conclude takes a run's final result. item is the run as it was before.
func (r *role) conclude(c *change, record *record, item *jobstate.Owed, result *jobstate.Result, atLeastOnce bool) {
	if record.key.request == "" && !record.isCounted {
		c.counts[result.Outcome]++
	}
	record.state, record.mustBeKept, record.isCounted = concluded, false, true
	hasFailed := result.Outcome != jobtype.Succeeded && result.Outcome != jobtype.Cancelled && result.Outcome != jobtype.Skipped
	switch {
	case result.Outcome == jobtype.Succeeded:
		r.reachIf(record.used > 1, "owed: a run succeeds at a retry")
		r.reachIf(record.attempts > record.used, "owed: failed work succeeds")
	case record.isDeleted:
	case record.oneOff:
		record.mustBeKept = result.Outcome != jobtype.Cancelled || record.isCancelled || item.Work == nil && record.run == nil
	case atLeastOnce:
		record.mustBeKept = (hasFailed || result.Reason == "renamed") && !record.isCancelled && !item.Cancelled
	}
}

func (r *role) takeDeed(c *change, d deed) {
	key := d.run.key
	switch d.kind {
	case becomesOwed:
		if takesIDOfForgottenOneOff(c, d) || r.takesIDOfForgottenTick(d) {
			if earlier := r.recordOf(key); earlier != nil && earlier.state == concluded && !earlier.mustBeKept { // it was forgotten in this very write
				earlier.state = ended
			}
			delete(r.promises.records, key)
		}
		r.owe(key, d.run.OneOff)
	case ends:
		r.takeEnd(c, d)
	case isWithdrawn:
		r.requireRecord(key, owed).state = ended
		delete(r.promises.records, key)
	case isCancelled:
		r.requireRecord(key, owed).isCancelled = true
	case isDeleted:
		r.requireRecord(key, owed, concluded, kept).isDeleted = true
	case awaitsRetry:
		record := r.requireRecord(key, owed)
		record.useAttempt()
		record.isInterrupted, record.retryAt = false, d.run.From
	case getsNewWork:
		r.requireRecord(key, owed, concluded, kept).checkpoint = 0
	case isHurried:
		r.requireRecord(key, owed).retryAt = time.Time{}
		r.reach("owed: an operator brings a retry forward")
	case isRevived:
		record := r.requireRecord(key, concluded, kept)
		record.state, record.used, record.isCancelled, record.retryAt, record.isInterrupted = owed, 0, false, time.Time{}, false
		record.permits++
	case isDiscarded:
		r.requireRecord(key, concluded, kept).state = ended
		r.reach("owed: failed work is discarded")
	case isForgottenOnItsWay:
		if record := r.promises.records[key]; record != nil && record.role == nil {
			record.mayBeLost = true
		}
	}
}

// takeEnd is for a result that had no attempt.
func (r *role) takeEnd(c *change, d deed) {
	record := r.requireRecord(d.run.key, owed)
	if !slices.ContainsFunc(c.results, func(result *jobstate.Result) bool { return *result == *d.result }) {
		r.fail("P9", "%v has ended, and the write does not have its result", record.key)
	}
	if isGoing(d.run.Owed) || !d.run.FirstClaimedAt.IsZero() {
		record.useAttempt()
	}
	r.conclude(c, record, d.run.Owed, d.result, d.job.isAtLeastOnce())
	record.mustBeKept = record.mustBeKept && !waitsForItsName(c, d) || d.result.Reason == "may-have-run" && d.job.isAtLeastOnce() && !record.isDeleted
	r.reachIf(record.isDeleted, "owed: a delete cancels a run that waits")
	byOperator := record.isCancelled || record.isDeleted || d.run.Cancelled
	if d.job.losesNothing() && !byOperator && !record.mustBeKept && !isNotMeantToRun(d.result) {
		r.fail("P9", "%v is to run at least once, and ends as %s %s", record.key, d.result.Outcome, d.result.Reason)
	}
}

// losesNothing reports whether a job has at-least-once delivery, and no key of its own that leaves out ticks.
func (j *jobSpec) losesNothing() bool {
	return j.isAtLeastOnce() && j.CatchUp == jobtype.CatchUpAll && j.Overlap == jobtype.OverlapQueue
}

// judgeClaim is P1: a run is claimed only while it is owed, within its attempts, and no sooner than its retry is due.
func (r *role) judgeClaim(claim *run) {
	if r.twinned[claim.key.job] {
		claim.record = &record{key: claim.key, run: claim}
		return
	}
	record := r.recordOf(claim.key)
	if record == nil || record.state != owed {
		r.fail("P1", "%v is claimed, and is not owed, or has had its end", claim.key)
	}
	isNewAttempt := record.isInterrupted || !record.retryAt.IsZero() || record.run != nil && record.attempts > record.run.Failures
	if record.isInterrupted && claim.Failures > record.attempts { // this leader's definition retries it, and does not rerun it
		record.useAttempt()
		record.isInterrupted = false
	}
	switch {
	case record.run != nil && record.run.loop.role == r && claim.Term < record.run.Term:
		r.fail("P5", "%v is claimed in term %d after term %d", claim.key, claim.Term, record.run.Term)
	case claim.Adopted:
	case record.isCancelled || record.isDeleted:
		r.fail("requests", "%v was cancelled, and is claimed again", claim.key)
	case claim.Failures != record.attempts:
		r.fail("attempts", "%v starts attempt %d after %d", claim.key, claim.Failures+1, record.attempts)
	case record.isInterrupted && !claim.job.reruns(), !record.isInterrupted && claim.FirstClaimedAt.IsZero() && record.used > claim.job.retries():
		r.fail("attempts", "%v starts again after %d attempts, and has %d retries", claim.key, record.used, claim.job.retries())
	case claim.ClaimedAt.Before(record.retryAt):
		r.fail("attempts", "%v is retried at %s, and not at %s", claim.key, clockText(claim.ClaimedAt), clockText(record.retryAt))
	}
	r.reachIf(!record.retryAt.IsZero(), "start: of a retry")
	r.reachIf(record.isInterrupted, "start: again after an interruption")
	r.reachIf(!record.retryAt.IsZero() && record.run.loop.process != claim.loop.process, "start: of a retry, in another process")
	if isNewAttempt && record.used > 0 || record.isInterrupted {
		record.permits++
	}
	record.run, record.isInterrupted, record.retryAt, claim.record = claim, false, time.Time{}, record
	claim.retriesUsed = record.used

	checkpoint, _ := strconv.Atoi(string(claim.Checkpoint))
	if claim.job.OnInterrupt == jobtype.OnInterruptResume && checkpoint < record.checkpoint {
		r.fail("checkpoints", "%v goes on from checkpoint %d, and had saved %d", claim.key, checkpoint, record.checkpoint)
	}
	r.reachIf(checkpoint > 0, "start: from a checkpoint")
	record.checkpoint = checkpoint
}

// judgeBookAtTheEnd requires that no run is left between two roles, unless its job has been removed.
func (w *world) judgeBookAtTheEnd() {
	for _, job := range w.latest().jobs {
		for _, record := range w.promises.open[job.Name] {
			if record.role == nil && !w.twinned[job.Name] {
				w.fail("P9", "%v has left its role, and has arrived in no other", record.key)
			}
		}
	}
}

const allTogether = "feature: edits, pauses, deletes, moves, deploys, crashes and retries in one seed"

// hasAllTogether reports whether each of those has had its effect in the seed.
func (w *world) hasAllTogether() bool {
	hasAny := func(list ...string) bool {
		return slices.ContainsFunc(list, func(what string) bool { return w.reached[what] })
	}
	return hasAny("rollout: edits a job", "owed: a tick falls due before an edit of its schedule", "owed: a run keeps a payload that is replaced") &&
		hasAny("accepted: pause", "accepted: pause-all") && hasAny("accepted: delete") && hasAny("outcome: a job moves to another role") &&
		hasAny("rollout: a deploy") && hasAny("fault: a crash") && hasAny("start: of a retry")
}
