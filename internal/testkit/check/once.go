package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// maxReruns is the default. Those that follow a planned handover do not count.
const maxReruns = 3

// atMostOnce decides P1.
func (j *judge) atMostOnce() {
	runs := map[string][]*attempt{}
	for _, a := range j.attempts {
		id := a.ID
		if !a.Triggered && len(j.upstreams(a.Job)) == 0 { // a tick is the same under any ID, unless a follow-up may have it too
			id = a.Job + " " + a.Tick.UTC().Format(time.RFC3339Nano)
		}
		runs[id] = append(runs[id], a)
	}
	for _, id := range slices.Sorted(maps.Keys(runs)) {
		// A leader that froze can begin its attempt after its successor has begun the next.
		slices.SortStableFunc(runs[id], func(a, b *attempt) int { return cmp.Compare(a.Term, b.Term) })
		var starts []*attempt
		for _, a := range runs[id] {
			starts = slices.DeleteFunc(starts, func(old *attempt) bool { return j.claimMayBeLost(old, later(old.started, a.started)) })
			j.judgeStart(starts, a)
			starts = append(starts, a)
		}
	}
}

// judgeStart checks that a is a first start, a retry or a rerun that its job allows, after the run's earlier starts.
func (j *judge) judgeStart(starts []*attempt, a *attempt) {
	revivals := j.revivals(a.Job)
	if retries := j.mostRetries(a); a.Attempt > (retries+1)*(revivals+1) {
		j.fail(P1, a.started, "%s had %d attempts, with %d retries", a.ID, a.Attempt, retries)
	}
	if len(starts) == 0 {
		return
	}
	last := starts[len(starts)-1]
	switch isSameTerm := a.Term == last.Term; {
	case a.Attempt < last.Attempt, isSameTerm && a.Attempt != last.Attempt+1:
		j.fail(P1, a.started, "%s started attempt %d of %s after attempt %d in term %d", a.process, a.Attempt, a.ID, last.Attempt, last.Term)
	case isSameTerm && last.succeeded():
		j.fail(P1, a.started, "%s was retried after it had succeeded", a.ID)
	case a.Payload != last.Payload && !j.mayGetOtherPayload(a):
		j.fail(P1, a.started, "%s started with payload %q, and before with %q", a.ID, a.Payload, last.Payload)
	case a.Attempt == last.Attempt && !j.mayRerun(append(starts, a), revivals):
		j.fail(P1, a.started, "%s started %d times, first on %s and now on %s", a.ID, len(starts)+1, starts[0].process, a.process)
	}
}

// mayGetOtherPayload is true of a one-off that was mended, and of failed work that was retried once its job had another task.
func (j *judge) mayGetOtherPayload(a *attempt) bool {
	return j.mayBeMended(a) || j.hasHadSeveralTasks(a.Job) && j.everAsked(Retry, a.Job)
}

// mostRetries is of any version of an attempt's job. One that is not known has none.
func (j *judge) mostRetries(a *attempt) (most int) {
	if a.job != nil {
		most = retriesOf(*a.job)
	}
	for _, v := range j.allVersions(a.Job) {
		most = max(most, retriesOf(v.Job))
	}
	return most
}

// mayRerun reports whether the job allows the last of a run's starts, which repeats an attempt.
func (j *judge) mayRerun(starts []*attempt, revivals int) bool {
	a := starts[len(starts)-1]
	if !slices.Contains(j.Rerun, cmp.Or(a.Task, a.Job)) {
		return false
	}
	// Each new checkpoint earns a run that resumes more starts.
	if a.job != nil && (a.job.OnInterrupt == scheduler.OnInterruptResume || a.job.Delivery == scheduler.AtLeastOnce) {
		return true
	}
	afterCrashes := 0
	for i, next := range starts[1:] {
		if next.Attempt == starts[i].Attempt && !j.wasHandedOver(starts[i]) {
			afterCrashes++
		}
	}
	return afterCrashes <= maxReruns*(revivals+1)
}

// wasHandedOver reports whether an attempt's term ended in a planned handover.
func (j *judge) wasHandedOver(a *attempt) bool {
	return j.term(Event{Process: a.process, Term: a.Term}).planned ||
		slices.ContainsFunc(j.Events, func(e Event) bool { return e.Kind == Stopping && e.Process == a.process })
}

// claimMayBeLost reports whether the ledger was replaced after it had a's claim, and before now.
func (j *judge) claimMayBeLost(a *attempt, now time.Time) bool {
	if len(j.unsettled) == 0 {
		return false
	}
	claimed := a.started
	for _, l := range j.ledgers {
		if l.At.Before(claimed) && claims(jobIn(l.Status, a.Job), a.Run) {
			claimed = l.At
		}
	}
	return slices.ContainsFunc(j.unsettled, func(s span) bool { return span{claimed, now}.has(s.from) })
}

// requestOf returns the request that a triggered run's or a backfill's ID names.
func requestOf(id string) string {
	_, request, _ := strings.Cut(id, "~")
	return request
}

// isSameTurn reports whether two IDs, of any jobs and variants, have the same tick and request.
func isSameTurn(a, b string) bool {
	return tickTextOf(a) == tickTextOf(b) && requestOf(a) == requestOf(b)
}

func tickTextOf(id string) string {
	_, text, _ := strings.Cut(id, "@")
	if end := strings.IndexAny(text, "_~"); end >= 0 {
		return text[:end]
	}
	return text
}
