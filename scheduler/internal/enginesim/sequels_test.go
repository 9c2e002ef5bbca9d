package enginesim

import (
	"slices"
	"strconv"
	"strings"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file requires that what follows a result is in that result's write, once.

func (r *role) judgeSequels(w *write, all changes) {
	r.judgeFollowUps(w, all)
	if r.notify.OnFailure == "" {
		return
	}
	for _, c := range all {
		if isNotification(c.job) {
			_, job, _ := strings.Cut(c.job, ".")
			c = all.of(r, job)
		}
		r.judgeNotifications(w, c, all.of(r, names.OnFailure+c.job), jobtype.Failed, jobtype.TimedOut, jobtype.Interrupted)
		if r.notify.OnSuccess != "" {
			r.judgeNotifications(w, c, all.of(r, names.OnSuccess+c.job), jobtype.Succeeded)
		}
		r.judgeRecovery(c, all.of(r, names.OnRecovery+c.job))
	}
}

// judgeFollowUps puts one in the book for each success, if the ledger or the leader had the follower by then.
func (r *role) judgeFollowUps(w *write, all changes) {
	var successes []*jobstate.Result
	for _, c := range all {
		for _, result := range c.results {
			if result.Outcome == jobtype.Succeeded {
				successes = append(successes, result)
			}
		}
	}
	for _, job := range followerNames(w) {
		follower := all.of(r, job)
		newcomers := r.newFollowUps(follower)
		for _, success := range successes {
			key := keyOfResult(success)
			i := slices.IndexFunc(newcomers, func(other runKey) bool { return other.tick == key.tick && other.request == key.request })
			switch {
			case i >= 0 && slices.Contains(upstreams[baseName(job)], success.Job) && (r.mustFollow(w, follower, success) || len(successes) == 1):
				r.owe(newcomers[i], false)
				r.reachIf(newcomers[i].variant != "", "owed: a follow-up needs an ID of its own")
				newcomers = slices.Delete(newcomers, i, i+1)
			case r.mustFollow(w, follower, success) && !r.twinned[job]:
				r.fail("sequels", "%s has succeeded, and %s has no run for that", success.ID, job)
			}
		}
		for _, key := range newcomers { // the job has changed what it comes after
			isItsSuccess := func(success *jobstate.Result) bool {
				return success.Tick.Equal(key.time()) && keyOfResult(success).request == key.request && slices.Contains(upstreams[baseName(job)], success.Job)
			}
			if !slices.ContainsFunc(successes, isItsSuccess) && !r.twinned[job] {
				r.fail("sequels", "%v follows no success", key)
			}
			r.owe(key, false)
		}
	}
}

// followerNames returns, in order, the jobs that may come after another.
func followerNames(w *write) (jobs []string) {
	for _, v := range w.loop.versions {
		for _, job := range v.jobs {
			if job.After != "" && !slices.Contains(jobs, job.Name) {
				jobs = append(jobs, job.Name)
			}
		}
	}
	return jobs
}

// mustFollow reports whether a job has come after the one that has succeeded, for all of the write.
func (r *role) mustFollow(w *write, follower *change, success *jobstate.Result) bool {
	known := &w.loop.known
	job := known.jobs[follower.job]
	hadItSince := job == nil || known.givenAt[follower.job] <= r.runOfResult[success].deliveredAt
	if job != nil && job.After != success.Job || !hadItSince || follower.isDropped {
		return false
	}
	return follower.old.After == success.Job && follower.new.After == success.Job || job != nil && !r.hasTwoRoles
}

// newFollowUps returns those that the write has, and that the book lacks.
func (r *role) newFollowUps(c *change) (keys []runKey) {
	runs := runsIn(c.job, c.new)
	for _, d := range c.deeds {
		runs = append(runs, d.run)
	}
	for _, run := range runs {
		isKnown := slices.ContainsFunc(r.promises.open[c.job], func(record *record) bool { return record.key == run.key })
		isStale := run.HandedOn && c.new.Move.Count == c.old.Move.Count
		if run.Source == jobstate.FromUpstream && !isKnown && !isStale && !slices.Contains(keys, run.key) {
			keys = append(keys, run.key)
		}
	}
	return keys
}

// pendingCount is how many results the notifications stand for that have yet to be claimed.
func pendingCount(entry *jobstate.JobState) (n int) {
	if entry.Stored != nil && !isGone(entry) && (entry.Schedule != entry.Stored.Spec.Schedule || !entry.Next.IsZero()) {
		n = countIn(entry.Stored.Spec.Payload)
	}
	for i := range entry.Owed {
		if o := &entry.Owed[i]; isUnstarted(o) {
			n += countIn(workOfRun(o, entry).Payload)
		}
	}
	return n
}

// pendingBefore is the pendingCount before the write, with that of the claims which it gives back.
func (c *change) pendingBefore() int {
	n := pendingCount(c.old)
	for i := range c.old.Owed {
		o := &c.old.Owed[i]
		if now := findItem(c.new, keyOf(c.job, o)); isGoing(o) && now != nil && isUnstarted(now) {
			n += countIn(workOfRun(o, c.old).Payload)
		}
	}
	return n
}

func countIn(payload string) int {
	_, rest, _ := strings.Cut(payload, `"count":`)
	digits, _, _ := strings.Cut(rest, ",")
	count, _ := strconv.Atoi(digits)
	return count
}

// judgeNotifications requires that each final result with one of the outcomes is counted in exactly one notification.
func (r *role) judgeNotifications(w *write, c, notification *change, outcomes ...jobtype.Outcome) {
	owed := notification.pendingBefore()
	for _, result := range c.results {
		if !result.Final || !slices.Contains(outcomes, result.Outcome) {
			continue
		}
		key := keyOfResult(result)
		wasCancelled := hasItem(c.old, func(o *jobstate.Owed) bool { return o.Cancelled && keyOf(c.job, o) == key }) || slices.Contains(w.loop.known.endedAsCancelled, key)
		if !wasCancelled || result.Outcome == jobtype.Succeeded {
			owed++
		}
	}
	told := pendingCount(notification.new)
	for _, claim := range notification.claims {
		if before := findItem(notification.old, claim.key); before != nil && !isUnstarted(before) {
			continue
		}
		payload := workOfRun(&claim.Owed, notification.new).Payload
		told += countIn(payload)
		r.reach("start: of a notification")
		r.reachIf(countIn(payload) > 1, "outcome: notifications are merged")
	}
	mayBeWithdrawn := outcomes[0] == jobtype.Failed && r.notify.OnRecovery != "" && c.hasOutcome(jobtype.Succeeded)
	if r.twinned[c.job] || told < owed && mayBeWithdrawn {
		return
	}
	if told != owed {
		r.fail("sequels", "%s should tell of %d results, and tells of %d", notification.job, owed, told)
	}
}

func (c *change) hasOutcome(outcome jobtype.Outcome) bool {
	return slices.ContainsFunc(c.results, func(r *jobstate.Result) bool { return r.Outcome == outcome })
}

// judgeRecovery requires a notification for a success that follows a failure, and none without a success.
func (r *role) judgeRecovery(c, notification *change) {
	isPosted := pendingCount(notification.new) > notification.pendingBefore() || len(notification.claims) > 0
	succeeded := c.hasOutcome(jobtype.Succeeded)
	if pendingCount(notification.new) > notification.pendingBefore() && !succeeded {
		r.fail("sequels", "%s tells of a recovery with no success", notification.job)
	}
	onlySucceeded := succeeded && len(c.results) == 1
	if onlySucceeded && c.old.Failures > 0 && !isPosted {
		r.fail("sequels", "%s has succeeded after %d failures, and nobody is told", c.job, c.old.Failures)
	}
	r.reachIf(isPosted, "outcome: a recovery is told of")
}
