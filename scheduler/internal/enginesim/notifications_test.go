package enginesim

import (
	"slices"
	"strconv"
	"strings"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file requires that each final result is counted in exactly one notification, in the result's own write.

// storedJobs is the subject of all names that a stored job may have. Such a job can change its task within one write.
const storedJobs = "the stored jobs"

// subjectOf returns whose results a job's or a notification's entry is counted with.
func subjectOf(name string) string {
	if isNotification(name) {
		_, name, _ = strings.Cut(name, ".")
	}
	hasStoredName := slices.ContainsFunc(storedSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	if hasStoredName || name == rival || strings.HasPrefix(name, names.OfTask) {
		return storedJobs
	}
	return name
}

func isSharedNotification(name string) bool {
	return isNotification(name) && strings.Contains(name, names.OfTask)
}

// tally is what a write does to the notifications of one kind and subject.
type tally struct {
	// before and after count the results that are still to be told, and started those that the write's claims tell.
	before, after, started int
}

func (t tally) added() int { return t.after + t.started - t.before }

func (r *role) judgeNotifications(w *write, all changes) {
	var subjects []string
	for _, c := range all {
		if subject := subjectOf(c.job); !slices.Contains(subjects, subject) {
			subjects = append(subjects, subject)
			r.judgeSubject(w, subject, all)
		}
	}
}

func (r *role) judgeSubject(w *write, subject string, all changes) {
	var failures, successes int
	var mayWithdraw, hasRecovered bool
	for _, c := range all {
		if isNotification(c.job) || subjectOf(c.job) != subject {
			continue
		}
		if r.twinned[c.job] {
			return
		}
		succeeded := c.countOf(jobtype.Succeeded)
		failures += c.failuresToTell(w)
		successes += succeeded
		hasRecovered = hasRecovered || succeeded == 1 && len(c.results) == 1 && c.old.Failures > 0
		// A success withdraws only a job's own notification.
		mayWithdraw = mayWithdraw || succeeded > 0 && r.notify.OnRecovery != "" && all.of(r, names.OnFailure+c.job).isWritten
	}
	if told := r.tallyOf(names.OnFailure, subject, all).added(); told > failures || told < failures && !mayWithdraw {
		r.fail("sequels", "%s%s should tell of %d more results, and tells of %d", names.OnFailure, subject, failures, told)
	}
	if told := r.tallyOf(names.OnSuccess, subject, all).added(); told != successes && r.notify.OnSuccess != "" {
		r.fail("sequels", "%s%s should tell of %d more results, and tells of %d", names.OnSuccess, subject, successes, told)
	}
	recoveries := r.tallyOf(names.OnRecovery, subject, all)
	if recoveries.added() > 0 && successes == 0 {
		r.fail("sequels", "a recovery of %s is told of, with no success", subject)
	}
	if hasRecovered && recoveries.after+recoveries.started == 0 {
		r.fail("sequels", "%s has succeeded after failures, and nobody is told", subject)
	}
	r.reachIf(recoveries.added() > 0, "outcome: a recovery is told of")
}

func (c *change) countOf(outcome jobtype.Outcome) (n int) {
	for _, result := range c.results {
		if result.Outcome == outcome {
			n++
		}
	}
	return n
}

// failuresToTell counts the runs that have failed for good and were not cancelled, and the one-offs that are skipped.
func (c *change) failuresToTell(w *write) (n int) {
	for _, result := range c.results {
		key := keyOfResult(result)
		item := findItem(c.old, key)
		wasCancelled := item != nil && item.Cancelled || slices.Contains(w.loop.known.endedAsCancelled, key)
		if result.Final && !wasCancelled && slices.Contains([]jobtype.Outcome{jobtype.Failed, jobtype.TimedOut, jobtype.Interrupted}, result.Outcome) {
			n++
		}
	}
	for _, d := range c.deeds {
		if d.kind == ends && d.run.OneOff && d.result.Outcome == jobtype.Skipped && d.hasDefinition {
			n++
		}
	}
	return n
}

func (r *role) tallyOf(kind, subject string, all changes) (t tally) {
	for _, c := range all {
		if !strings.HasPrefix(c.job, kind) || subjectOf(c.job) != subject {
			continue
		}
		t.before += pendingCount(c.old) + c.countToTellAgain()
		t.after += pendingCount(c.new)
		for _, claim := range c.claims {
			if before := findItem(c.old, claim.key); before != nil && !isUnstarted(before) {
				continue
			}
			count := countIn(workOfRun(findItem(c.new, claim.key), c.new).Payload)
			t.started += count
			r.reach("start: of a notification")
			r.reachIf(count > 1, "outcome: notifications are merged")
			r.reachIf(isSharedNotification(c.job), "start: of a notification that a task's jobs share")
		}
	}
	return t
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

// countToTellAgain is for the notifications whose claim the write gives back, and for those that it removes though they have failed.
func (c *change) countToTellAgain() (n int) {
	for i := range c.old.Owed {
		o := &c.old.Owed[i]
		key := keyOf(c.job, o)
		now := findItem(c.new, key)
		hasSucceeded := slices.ContainsFunc(c.results, func(r *jobstate.Result) bool { return r.Outcome == jobtype.Succeeded && keyOfResult(r) == key })
		isDiscarded := slices.ContainsFunc(c.deeds, func(d deed) bool { return d.kind == isDiscarded && d.run.key == key })
		isGivenBack := isGoing(o) && now != nil && isUnstarted(now)
		if isGivenBack || now == nil && !isUnstarted(o) && !hasSucceeded && !isDiscarded {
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
