package jobstate

import (
	"fmt"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file counts the room that stored jobs and kept work take, and refuses the requests that a ledger has no room for.

const (
	// keptRunBytes is allowed for a run that has failed or waits for a retry. Its error's text is not counted, since a full ledger gives that up.
	keptRunBytes = 250
	// fullnessAge is how long the leader's word on what holds the room of a full store stands.
	fullnessAge = time.Minute
)

// keptBytes is what the job takes for its kept work: runs that have failed or wait for a retry, and payloads that have been replaced.
func (j *JobState) keptBytes() (size int) {
	for i := range j.Owed {
		if o := &j.Owed[i]; o.Failure != nil {
			size += keptRunBytes
		}
	}
	if size > 0 && j.Stored != nil && names.IsNotification(j.name) { // otherwise it takes no room of the stored jobs'
		size += j.storedBytes()
	}
	return size + j.replacedPayloadBytes()
}

func (j *JobState) replacedPayloadBytes() (size int) {
	for i := range j.Owed {
		if work := j.Owed[i].Work; work != nil {
			size += payloadBytes(work.Payload)
		}
	}
	return size
}

// storedBytes is what a stored job takes when it is owed nothing.
func (j *JobState) storedBytes() int { return storedEntryBytes + j.bulk() + len(j.Stored.Traceparent) }

// setKeptBytes keeps the State's total in step with a job's entry.
func (j *JobState) setKeptBytes(size int) {
	j.owner.keptBytes += size - int(j.kept)
	j.kept = int32(size)
}

func (s *State) hasRoom(limits Limits, moreJobs, moreBytes int) bool {
	outside := s.liveOutside()
	jobsFit := moreJobs == 0 || outside.Jobs+s.stored.jobs+moreJobs <= limits.StoredJobs
	bytesFit := moreBytes <= 0 || outside.Bytes+s.stored.bytes+s.keptBytes+moreBytes <= limits.StoredBytes
	return jobsFit && bytesFit
}

func (s *State) isFullerThan(percent int) bool {
	return s.byteLimit > 0 && s.size() > s.byteLimit/100*percent
}

// Usage returns what holds the room. It leaves out the jobs that are gone, which make room when it is needed.
func (s *State) Usage(limits Limits) jobtype.Room {
	room := jobtype.Room{Limit: jobtype.RoomShare{Jobs: limits.StoredJobs, Bytes: limits.StoredBytes}}
	for _, j := range s.Jobs { // any order: they are sums
		share := &room.Other
		if j.HasFailedWork() {
			share = &room.Failed
		} else if j.has(func(o *Owed) bool { return o.Failure != nil }) {
			share = &room.Retrying
		}
		share.Bytes += j.keptBytes()
		if j.Stored != nil && !names.IsNotification(j.name) && (!j.Gone() || len(j.Owed) > 0) {
			share.Jobs++
			share.Bytes += j.storedBytes()
		}
	}
	for _, shelved := range s.Outside() {
		share := &room.Other
		switch {
		case shelved.Has(TraitSpent):
			continue
		case shelved.Has(TraitFailed):
			share = &room.Failed
		case FailedAttemptsOf(shelved.Class) > 0:
			share = &room.Retrying
		}
		share.Jobs += shelved.Jobs
		share.Bytes += shelved.Bytes
	}
	return room
}

// NoteFullness records for senders whether a further job could be stored, and why not.
func (s *State) NoteFullness(limits Limits, now time.Time) {
	// The jobs that are gone make room when it is needed, but no more than they take.
	limitsWithGone := Limits{StoredJobs: limits.StoredJobs + s.stored.gone, StoredBytes: limits.StoredBytes + s.stored.goneBytes}
	full := !s.hasRoom(limitsWithGone, 1, storedEntryBytes+jobtype.MaxPayload)
	if full == s.Full && (!full || now.Sub(s.fullnessNoted) < fullnessAge) {
		return
	}
	var why string
	if full {
		why = s.Usage(limits).String()
	}
	s.roleChanged = s.roleChanged || full != s.Full || why != s.WhyFull
	s.Full, s.WhyFull, s.fullnessNoted = full, why, now
}

// whyFull is the refusal of a job that does not fit. A write's refusals share one count.
func (a *Applier) whyFull() string {
	if a.limits.StoredJobs == 0 { // a sender has only the leader's word
		return strings.TrimSuffix("the latest leader has no room for a further stored job: "+a.state.WhyFull, ": ")
	}
	if a.usage == "" {
		a.usage = a.state.Usage(a.limits).String()
	}
	return a.usage
}

// measure follows a put or a delete, so that the next request of the same write finds the copies counted.
func (a *Applier) measure(job string) {
	if j := a.state.Jobs[job]; j != nil && (len(j.Owed) > 0 || j.kept > 0) {
		j.measure()
	}
}

// whyNoRoom is empty unless the ledger lacks the room for what a request adds to a job's entry.
// Only the leader has that limit.
func (a *Applier) whyNoRoom(r Request) string {
	j := a.state.Jobs[r.Job]
	if j == nil || a.limits.Bytes == 0 || r.Promised {
		return ""
	}
	room := a.limits.Bytes - a.state.size()
	switch {
	case r.Key != "" && room < 0 && j.findKey(r.Key) == nil:
		return "the ledger is too full for a further key; keys are kept for a day"
	case r.Kind == RequestPut && !j.isAlready(r.Spec), r.Kind == RequestDelete:
		copies := j.payloadCopies(r)
		fitsLedger := copies-j.bulk() <= max(room, 0) // the first takes the room that the payload has had
		fitsWrite := copies == 0 || copies+j.replacedPayloadBytes() <= a.limits.bulk()
		if !fitsLedger || !fitsWrite {
			return fmt.Sprintf("each run that job %q is owed would keep a copy of its payload, and the ledger cannot hold so many: pause the job, cancel its runs or let them end, and retry or discard its failed work", r.Job)
		}
	}
	return ""
}

// payloadCopies is what a put or a delete adds to the entry, since each run that stays keeps a copy of the old payload.
func (j *JobState) payloadCopies(r Request) int {
	if j.Stored == nil {
		return 0
	}
	old, isPut := j.Stored.Spec, r.Kind == RequestPut
	keepsWork := r.Spec.Task == old.Task && r.Spec.Payload == old.Payload && !old.IsOneOff()
	if isPut && (keepsWork || j.mendedBy(r.Spec) >= 0) {
		return 0
	}
	stays := func(o *Owed) bool { return o.Work == nil && (isPut || r.AfterDue || o.Going()) }
	return j.countItems(stays) * payloadBytes(old.Payload)
}

func payloadBytes(payload string) int { return Bulk(jobtype.EncodedSpec{Payload: payload}) }
