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
	Event, Job, ID string
	Count          int64
}

func noticeOf(payload string) (n notice) {
	_ = json.Unmarshal([]byte(payload), &n) // what is not JSON names no run, and so is no true notification
	return n
}

// notificationsAreTrue checks that each names a run which ended as it says, and that no other has named that run.
func (j *judge) notificationsAreTrue() {
	claimed := j.newClaims()
	toldBy := map[notice]string{}
	for _, a := range j.mixedAttempts(func(a *attempt) bool { return isNotification(a.Job) }) {
		n := noticeOf(a.Payload)
		isTrue := slices.ContainsFunc(claimed, func(c newClaim) bool { return c.ID == n.ID })
		if n.Event != "failure" {
			isTrue = slices.ContainsFunc(j.attempts, func(run *attempt) bool { return run.ID == n.ID && run.succeeded() })
		}
		if !isTrue || a.Job != "on-"+n.Event+"."+n.Job || n.Count < 1 {
			j.fail(Notifications, a.started, "%s tells of what did not happen: %s", a.ID, a.Payload)
		}
		n.Count = 0
		if other := toldBy[n]; other != "" && other != a.ID && len(j.unsettled) == 0 && !j.tickMayAlsoFollow(n.Job) {
			j.fail(Notifications, a.started, "both %s and %s tell of %s", other, a.ID, n.ID)
		}
		toldBy[n] = a.ID
	}
}

// resultsAreTold checks that what the ledger had counted when the faults stopped is in notifications by the end.
func (j *judge) resultsAreTold() {
	if len(j.unsettled) > 0 {
		return
	}
	for _, s := range j.ledgerAt(j.calm).Jobs {
		runs := j.mixedAttempts(func(a *attempt) bool { return a.Job == s.Name })
		if len(runs) == 0 || isNotification(s.Name) || j.mayStarve() {
			continue
		}
		job := runs[0].job
		if job.OnSuccess != "" {
			j.judgeTold("on-success."+s.Name, s.Counts[scheduler.Succeeded])
		}
		// A recovery withdraws a failure that is held back, and a run that an operator has cancelled is not told of.
		if job.OnFailure != "" && job.OnRecovery == "" && !j.everAsked(Cancel, s.Name) {
			j.judgeTold("on-failure."+s.Name, s.Counts[scheduler.Failed]+s.Counts[scheduler.TimedOut]+s.Counts[scheduler.Interrupted])
		}
	}
}

func (j *judge) judgeTold(name string, results int64) {
	counts := map[string]int64{}
	for _, a := range j.mixedAttempts(func(a *attempt) bool { return a.Job == name }) {
		counts[a.ID] = noticeOf(a.Payload).Count
	}
	told := sum(counts)
	l := j.lastLedger()
	_, job, _ := strings.Cut(name, ".")
	claimed := map[string]bool{}
	for _, c := range j.newClaims() {
		if c.job == job {
			claimed[c.ID] = true
		}
	}
	if told > int64(len(claimed)) && !j.tickMayAlsoFollow(job) {
		j.fail(Notifications, l.At, "%s has told of %d results, but there were %d runs", name, told, len(claimed))
	}
	if s := jobIn(l.Status, name); s.Next != nil || len(s.Running) > 0 { // it is held back, or about to start
		told += noticeOf(s.Payload).Count
	}
	// One that is given up after its crashes shows in the status.
	givenUp := slices.ContainsFunc(j.ledgers, func(l reading) bool { return jobIn(l.Status, name).Counts[scheduler.Interrupted] > 0 })
	if told < results && !givenUp && !j.pauseSkipsWhatIsOwed(name) {
		j.fail(Notifications, l.At, "%s has told of %d of %d results", name, told, results)
	}
}
