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
	for follower, upstream := range upstreams {
		if r.store.entries[upstream].job != nil || r.store.entries[follower].job != nil {
			r.judgeFollowUps(w, all.of(r, upstream), all.of(r, follower))
		}
	}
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

// judgeFollowUps requires one for each success, if the ledger or the leader had the follower by then, and none for anything else.
func (r *role) judgeFollowUps(w *write, upstream, follower *change) {
	var successes []runKey
	for _, result := range upstream.results {
		if result.Outcome != jobtype.Succeeded {
			continue
		}
		key := keyOfResult(result)
		key.job = follower.job
		successes = append(successes, key)
		known := &w.loop.known
		leaderHadIt := known.jobs[follower.job] != nil && known.givenAt[follower.job] <= r.runOfResult[result].deliveredAt && r.name == mainRole
		isOwed := follower.old.After != "" && !follower.isDropped || leaderHadIt
		if n := follower.occurrences(key); n == 0 && isOwed || n > 1 && !r.runOfResult[result].record.isRepeat {
			r.fail("sequels", "%s has succeeded, and %s has %d runs for that", result.ID, follower.job, n)
		}
		if r.runOfResult[result].record.isRepeat {
			r.promises.twinned[follower.job] = true
		}
	}
	requireSuccess := func(key runKey) {
		wasWaiting := slices.ContainsFunc(follower.old.FollowUps, func(f jobstate.FollowUp) bool { return keyOf(follower.job, f.Tick, f.Request) == key })
		if !wasWaiting && findClaim(follower.old, key) == nil && !slices.Contains(successes, key) {
			r.fail("sequels", "%s has a run for %+v, which follows no success", follower.job, key)
		}
	}
	for _, f := range follower.new.FollowUps {
		requireSuccess(keyOf(follower.job, f.Tick, f.Request))
	}
	for _, claim := range follower.claims {
		if claim.FollowsUp {
			requireSuccess(claim.key)
			r.reach("start: of a follow-up")
		}
	}
}

// pendingCount is how many results a notification that has yet to be claimed stands for.
func pendingCount(entry *jobstate.JobState) int {
	if entry.Stored == nil || !entry.Stored.EndedAt.IsZero() || entry.Schedule != "" && entry.Next.IsZero() {
		return 0
	}
	return countIn(entry.Stored.Spec.Payload)
}

func countIn(payload string) int {
	_, rest, _ := strings.Cut(payload, `"count":`)
	digits, _, _ := strings.Cut(rest, ",")
	count, _ := strconv.Atoi(digits)
	return count
}

// judgeNotifications requires that each final result with one of the outcomes is counted in exactly one notification.
func (r *role) judgeNotifications(w *write, c, notification *change, outcomes ...jobtype.Outcome) {
	owed := pendingCount(notification.old)
	for _, result := range c.results {
		if !result.Final || !slices.Contains(outcomes, result.Outcome) {
			continue
		}
		key := keyOfResult(result)
		wasCancelled := findClaim(c.old, key).Cancelled || slices.Contains(w.loop.known.endedAsCancelled, key)
		if !wasCancelled || result.Outcome == jobtype.Succeeded {
			owed++
		}
	}
	told := pendingCount(notification.new)
	for _, claim := range notification.claims {
		if findClaim(notification.old, claim.key) != nil {
			continue
		}
		payload := notification.new.Stored.Spec.Payload
		if own := findClaim(notification.new, claim.key).Payload; own != nil {
			payload = *own
		}
		told += countIn(payload)
		r.reach("start: of a notification")
		r.reachIf(countIn(payload) > 1, "outcome: notifications are merged")
	}
	mayBeWithdrawn := outcomes[0] == jobtype.Failed && r.notify.OnRecovery != "" && c.hasOutcome(jobtype.Succeeded)
	if r.promises.twinned[c.job] || told < owed && (mayBeWithdrawn || mayDropNotification(notification)) {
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
	isPosted := pendingCount(notification.new) > pendingCount(notification.old) || len(notification.claims) > 0
	succeeded := c.hasOutcome(jobtype.Succeeded)
	if pendingCount(notification.new) > pendingCount(notification.old) && !succeeded {
		r.fail("sequels", "%s tells of a recovery with no success", notification.job)
	}
	onlySucceeded := succeeded && len(c.results) == 1
	if onlySucceeded && c.old.Failures > 0 && !isPosted && !mayDropNotification(notification) {
		r.fail("sequels", "%s has succeeded after %d failures, and nobody is told", c.job, c.old.Failures)
	}
	r.reachIf(isPosted, "outcome: a recovery is told of")
}
