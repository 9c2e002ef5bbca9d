package jobstate

import "fmt"

// This file refuses the requests that would make the ledger too large to be written,
// and that the limit on stored jobs does not catch.

// overflows reports whether the ledger lacks the room for what a request adds.
// Only the leader has that limit.
func (a *Applier) overflows(r Request) bool {
	j := a.state.Jobs[r.Job]
	if j == nil || a.limits.Bytes == 0 || r.Promised {
		return false
	}
	room := a.limits.Bytes - a.state.size()
	switch {
	case r.Key != "":
		return room < 0 && j.findKey(r.Key) == nil
	case r.Kind == RequestDelete, r.Kind == RequestPut && !j.isAlready(r.Spec):
		copies := j.payloadCopies()
		return copies > max(room, 0)
	}
	return false
}

// measure follows a put or a delete, so that the next request of the same write finds the copies counted.
func (a *Applier) measure(job string) {
	if j := a.state.Jobs[job]; j != nil && len(j.Owed) > 1 {
		_, _ = j.encode(new(JobState)) // for its size; an error comes again when it is taken
	}
}

// payloadCopies is what a new spec adds to the entry, since each run keeps a copy of the old
// payload in its claim. The first copy takes the room that the payload has had.
func (j *JobState) payloadCopies() int {
	runs := 0
	for i := range j.Owed {
		if j.Owed[i].Work == nil {
			runs++
		}
	}
	return max(runs-1, 0) * j.bulk()
}

func whyNoRoom(r Request) string {
	if r.Key != "" {
		return "the ledger is too full for a further key; keys are kept for a day"
	}
	return fmt.Sprintf("each run of job %q would keep a copy of its payload, and the ledger cannot hold so many: pause the job, and cancel its runs or let them end", r.Job)
}
