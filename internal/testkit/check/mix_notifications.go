package check

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/scheduler"
)

func isNotification(job string) bool { return strings.HasPrefix(job, "on-") }

// notice is a notification's payload.
type notice struct {
	Event, Job, Task, ID string
	Count                int64
}

func noticeOf(payload string) (n notice) {
	_ = json.Unmarshal([]byte(payload), &n) // what is not JSON names no run, and so is no true notification
	return n
}

// name is that of the notification. A task's stored jobs share one.
func (n notice) name() string {
	if n.Task != "" {
		return "on-" + n.Event + "._task." + n.Task
	}
	return "on-" + n.Event + "." + n.Job
}

// notificationsAreTrue checks that each names a run which ended as it says, and that no other has named that run.
func (j *judge) notificationsAreTrue() {
	toldBy := map[notice]string{}
	for _, a := range j.mixedAttempts(func(a *attempt) bool { return isNotification(a.Job) }) {
		n := noticeOf(a.Payload)
		// A one-off that is skipped has failed.
		isTrue := slices.ContainsFunc(j.claimed, func(c newClaim) bool { return c.ID == n.ID }) || j.hasBeenOneOff(n.Job)
		if n.Event != "failure" {
			isTrue = slices.ContainsFunc(j.attempts, func(run *attempt) bool { return run.ID == n.ID && run.succeeded() })
		}
		if !isTrue || a.Job != n.name() || n.Count < 1 {
			j.fail(Notifications, a.started, "%s tells of what did not happen: %s", a.ID, a.Payload)
		}
		n.Count = 0
		mayFailAgain := n.Event == "failure" && j.revivals(n.Job) > 0
		if other := toldBy[n]; other != "" && other != a.ID && len(j.unsettled) == 0 && !mayFailAgain {
			j.fail(Notifications, a.started, "both %s and %s tell of %s", other, a.ID, n.ID)
		}
		toldBy[n] = a.ID
	}
	for _, l := range j.ledgers {
		if i := slices.IndexFunc(l.Status.Jobs, func(s scheduler.JobStatus) bool { return isNotification(s.Name) && s.Paused }); i >= 0 {
			j.fail(Notifications, l.At, "a pause of jobs holds %s", l.Status.Jobs[i].Name)
			return
		}
	}
}

// allStored stands for the stored jobs, which are told of together.
const allStored = "the stored jobs"

// subjectOf returns what a job, or the rest of a notification's name, is told of as.
func (j *judge) subjectOf(name string) string {
	if strings.HasPrefix(name, "_task.") || j.everAsked(Put, name) {
		return allStored
	}
	return name
}

// resultsAreTold checks that what the ledger had counted when the faults stopped is in notifications by the end.
func (j *judge) resultsAreTold() {
	if len(j.unsettled) > 0 || j.mayStarve() {
		return
	}
	counts := map[string]map[scheduler.Outcome]int64{} // a job that is gone has left the status
	for _, l := range j.ledgers {
		for _, s := range l.Status.Jobs {
			if l.At.Before(j.calm) && j.isMixed(s.Name) && !isNotification(s.Name) {
				counts[s.Name] = s.Counts
			}
		}
	}
	type topic struct{ event, subject string }
	results := map[topic]int64{}
	for name, count := range counts {
		job := j.policiesOf(name)[0]
		if job.OnSuccess != "" {
			results[topic{"success", j.subjectOf(name)}] += count[scheduler.Succeeded]
		}
		// A recovery withdraws a failure that is held back, and a run that an operator has cancelled is not told of.
		if job.OnFailure != "" && job.OnRecovery == "" && !j.everAsked(Cancel, name) {
			results[topic{"failure", j.subjectOf(name)}] += count[scheduler.Failed] + count[scheduler.TimedOut] + count[scheduler.Interrupted]
		}
	}
	for of, n := range results {
		j.judgeTold(of.event, of.subject, n)
	}
}

func (j *judge) judgeTold(event, subject string, results int64) {
	tellsOfIt := func(name string) bool {
		rest, found := strings.CutPrefix(name, "on-"+event+".")
		return found && j.subjectOf(rest) == subject
	}
	counts := map[string]int64{} // one that fails for good is counted again in the next
	for _, a := range j.mixedAttempts(func(a *attempt) bool { return tellsOfIt(a.Job) && a.succeeded() }) {
		counts[a.ID] = noticeOf(a.Payload).Count
	}
	told, l := sum(counts), j.lastLedger()
	givenUp := slices.ContainsFunc(j.ledgers, func(l reading) bool { // perhaps after a success that a crash has lost
		return slices.ContainsFunc(l.Status.Jobs, func(s scheduler.JobStatus) bool { return tellsOfIt(s.Name) && s.Counts[scheduler.Interrupted] > 0 })
	})
	if most := j.mostResults(subject); told > most && !givenUp && !j.rolledBack {
		j.fail(Notifications, l.At, "on-%s has told of %d results of %s, but there were %d", event, told, subject, most)
	}
	for _, s := range l.Status.Jobs {
		if !tellsOfIt(s.Name) {
			continue
		}
		told += noticeOf(s.Payload).Count // it is held back, about to start, or kept
		for _, kept := range s.Failed {
			if kept.Payload != nil {
				told += noticeOf(*kept.Payload).Count
			}
		}
	}
	if told < results {
		j.fail(Notifications, l.At, "on-%s has told of %d of %d results of %s", event, told, results, subject)
	}
}

// mostResults is the most final results that a subject's runs can have had.
func (j *judge) mostResults(subject string) (most int64) {
	runs := map[string]int64{}
	for _, c := range j.claimed {
		if j.subjectOf(c.job) == subject {
			runs[c.ID] = 1 + int64(j.revivals(c.job))
		}
	}
	for _, c := range j.calls {
		if c.isOneOff() && subject == allStored { // it may have been skipped
			most += 1 + int64(j.revivals(c.Job))
		}
	}
	return most + sum(runs)
}
