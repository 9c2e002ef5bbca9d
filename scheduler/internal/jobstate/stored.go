package jobstate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is the life of a stored job, which the package's documentation draws.

const (
	// keepGone is how long the mark of a job is kept that was deleted or has succeeded.
	keepGone = time.Hour
	// keepUnsuccessful is how long a one-off that did not succeed stays to be seen, and to be triggered.
	keepUnsuccessful = 24 * time.Hour

	// storedEntryBytes is allowed for a stored job's entry, beside its payload.
	storedEntryBytes = 600
	// maxEvicted is how many jobs that are gone make room at one time.
	maxEvicted = 500
)

// Stored is what makes a job a stored one. It never changes: a JobState gets a new one.
type Stored struct {
	Spec jobtype.EncodedSpec `json:"spec"`
	// PutAt is when the job's ticks begin. A put that leaves them as they are keeps it.
	PutAt time.Time `json:"put"`
	// Traceparent names the span in which the job was put, or is empty.
	Traceparent string `json:"traceparent,omitempty"`
	// EndedAt is when the job was deleted, or when a one-off had nothing left to do.
	EndedAt time.Time `json:"ended,omitzero"`
	Deleted bool      `json:"deleted,omitempty"`
	// Done is the digest of a one-off that has succeeded. Its Spec then has no payload.
	Done string `json:"done,omitempty"`

	// A notification stands for Count results, and is the Repeat'th in a row for its job.
	Count  int `json:"count,omitempty"`
	Repeat int `json:"repeat,omitempty"`
	// Withdrawn says that the leader has deleted a notification. An earlier one that was cut off still starts again.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// Gone reports whether the job no longer exists for its users. Its entry stays for
// a while, so that putting it again runs no tick twice.
func (j *JobState) Gone() bool { return j.Stored != nil && (j.Stored.Deleted || j.Stored.Done != "") }

// NeedsTask returns the Stored of a job that has anything to plan, or nil.
func (j *JobState) NeedsTask() *Stored {
	if j == nil || j.Gone() && len(j.Claims) == 0 {
		return nil
	}
	return j.Stored
}

// LacksTask reports whether a stored job waits for a leader that has its task.
func (j *JobState) LacksTask() bool {
	return j.Stored != nil && j.Stored.EndedAt.IsZero() && !j.owner.HasTask(j.Stored.Spec.Task)
}

// HasTask reports whether the latest leader has a task.
func (s *State) HasTask(name string) bool {
	_, found := slices.BinarySearch(s.Tasks, name)
	return found
}

// Offer is the tasks and groups that a leader has for its role.
type Offer struct {
	// Tasks is in order.
	Tasks []string
	// TasksElsewhere has the tasks whose group keeps them to another role, each with that role.
	TasksElsewhere map[string]string
	// Groups has each group's limit.
	Groups map[string]int
}

// SetOffer records what the leader has. It keeps the slice and the maps.
func (s *State) SetOffer(o Offer) {
	if !slices.Equal(s.Tasks, o.Tasks) || !maps.Equal(s.TasksElsewhere, o.TasksElsewhere) || !maps.Equal(s.Groups, o.Groups) {
		s.Tasks, s.TasksElsewhere, s.Groups = o.Tasks, o.TasksElsewhere, o.Groups
		s.roleChanged = true
	}
}

// SetCalendars is likewise for the names of the leader's calendars.
func (s *State) SetCalendars(names []string) {
	if !slices.Equal(s.Calendars, names) {
		s.Calendars = names
		s.roleChanged = true
	}
}

// storedTotals adds up the jobs that users have stored.
type storedTotals struct{ jobs, bytes, gone int }

// countStored adds a job to the totals, or with -1 takes it out.
func (j *JobState) countStored(sign int) {
	if j.Stored == nil || names.IsNotification(j.name) {
		return
	}
	totals := &j.owner.stored
	totals.jobs += sign
	totals.bytes += sign * (storedEntryBytes + j.bulk() + len(j.Stored.Traceparent))
	if j.Gone() {
		totals.gone += sign
	}
}

func (j *JobState) setStored(stored *Stored) {
	j.countStored(-1)
	j.Stored = stored
	j.countStored(+1)
	j.touch()
	j.owner.affect(j)
}

// NoteFullness records for senders whether a further job could be stored.
func (s *State) NoteFullness(limits Limits) {
	full := s.stored.gone == 0 && !s.hasRoom(limits, 1, storedEntryBytes+jobtype.MaxPayload)
	if full != s.Full {
		s.Full = full
		s.roleChanged = true
	}
}

func (s *State) hasRoom(limits Limits, moreJobs, moreBytes int) bool {
	return (moreJobs == 0 || s.stored.jobs+moreJobs <= limits.StoredJobs) && (moreBytes <= 0 || s.stored.bytes+moreBytes <= limits.StoredBytes)
}

// put stores a job, or replaces it.
func (a *Applier) put(r Request) Answer {
	s, j := a.state, a.state.Jobs[r.Job]
	if err := r.Spec.Check(r.Job); err != nil {
		return Answer{Refusal: Clip(err.Error(), maxErrorText), Cause: CauseBadSpec}
	}
	lacking := r.Spec.CheckCalendars(s.Calendars)
	stored := &Stored{Spec: r.Spec, PutAt: earlier(r.At, a.now).Truncate(time.Millisecond), Traceparent: r.Traceparent}
	isConfigured := j != nil && j.Stored == nil && !j.Unknown()
	switch {
	case isConfigured && r.Promised: // its sender would not hear of a refusal
		j.Shadowed = stored
		j.touchUrgently()
		return Answer{}
	case isConfigured:
		return Answer{Refusal: "the latest leader has it from its config or its code", Cause: CauseNameTaken}
	case j != nil && j.isAlready(r.Spec):
		j.touchUrgently() // the entry was read back, but may not be durable before it is written again
		return Answer{}
	case lacking != nil && !r.TaskKnown && !r.Promised:
		return Answer{Refusal: Clip(lacking.Error(), maxErrorText), Cause: CauseBadSpec}
	case s.TasksElsewhere[r.Spec.Task] != "" && !r.Promised:
		return Answer{Refusal: fmt.Sprintf("the task's group is in role %q: put the job there", s.TasksElsewhere[r.Spec.Task]), Cause: CauseBadSpec}
	case !s.HasTask(r.Spec.Task) && !r.TaskKnown && !r.Promised:
		return Answer{Refusal: Clip(fmt.Sprintf("the latest leader's tasks are %q", s.Tasks), maxErrorText), Cause: CauseUnknownTask}
	case !r.Promised && !a.makeRoom(j, r.Spec):
		return Answer{Refusal: a.limits.whyFull(), Cause: CauseFull}
	}
	if j != nil && j.keepsItsTicks(r.Spec) {
		stored.PutAt = j.Stored.PutAt
	}
	j = s.store(r.Job, stored)
	j.touchUrgently()
	return Answer{}
}

// isAlready reports whether putting spec would change nothing.
func (j *JobState) isAlready(spec jobtype.EncodedSpec) bool {
	switch {
	case j.Stored == nil || j.Stored.Deleted:
		return false
	case j.Stored.Done != "":
		return j.Stored.Done == spec.Digest()
	}
	return j.Stored.Spec.Digest() == spec.Digest()
}

// keepsItsTicks reports whether putting spec would only change the payload of a recurring job.
func (j *JobState) keepsItsTicks(spec jobtype.EncodedSpec) bool {
	if j.Stored == nil || spec.IsOneOff() {
		return false
	}
	spec.Payload = j.Stored.Spec.Payload
	return j.isAlready(spec)
}

// makeRoom reports whether spec fits in the place of old, which may be nil. It
// first gives up the jobs that have been gone for longest, if that is needed.
func (a *Applier) makeRoom(old *JobState, spec jobtype.EncodedSpec) bool {
	s := a.state
	moreJobs, moreBytes := 1, storedEntryBytes+Bulk(spec)
	if old != nil && old.Stored != nil {
		moreJobs, moreBytes = 0, Bulk(spec)-old.bulk()
	}
	if s.hasRoom(a.limits, moreJobs, moreBytes) || s.stored.gone == 0 {
		return s.hasRoom(a.limits, moreJobs, moreBytes)
	}
	gone := s.jobsThat(func(j *JobState) bool { return j.Gone() && len(j.Claims) == 0 && j != old })
	slices.SortStableFunc(gone, func(a, b *JobState) int { return a.Stored.EndedAt.Compare(b.Stored.EndedAt) })
	for _, j := range gone[:min(len(gone), maxEvicted)] {
		s.Drop(j.name)
	}
	return s.hasRoom(a.limits, moreJobs, moreBytes)
}

// store gives a job its spec. The job's next Plan finds its ticks.
func (s *State) store(name string, stored *Stored) *JobState {
	j := s.Jobs[name]
	if j == nil {
		j = s.add(name)
		first := stored.PutAt
		if spec, err := stored.Spec.Decode(name); stored.Spec.IsOneOff() && err == nil {
			first = earlier(first, spec.Schedule.Once())
		}
		j.advance(first.Add(-time.Millisecond), time.Time{})
	}
	old := j.Stored
	j.keepWorkInClaims()
	if old == nil || j.Gone() {
		j.setPaused(false)
		j.setMove(Move{})
		j.dropLast()
	}
	if old == nil {
		j.stopFollowing()
		j.stopBackfill("a stored job has taken the job's name", stored.PutAt)
	}
	if old == nil || !old.EndedAt.IsZero() || old.Spec.IsOneOff() && j.Next.IsZero() {
		j.beginAnew()
	}
	j.setUnknownSince(time.Time{})
	j.setTrouble(nil)
	j.Shadowed = nil
	j.setStored(stored)
	return j
}

// beginAnew is for a job that has no tick to go on from. It begins as a new one does, but after its mark.
func (j *JobState) beginAnew() {
	j.setSchedule("")
	j.advance(j.Mark, time.Time{})
	j.setResumed(time.Time{})
}

// keepWorkInClaims comes before the job's spec is replaced. A run then starts again
// only with the task and the payload that it began with.
func (j *JobState) keepWorkInClaims() {
	var spec jobtype.EncodedSpec
	if j.Stored != nil {
		spec = j.Stored.Spec
	}
	for i := range j.Claims {
		if c := &j.Claims[i]; c.Payload == nil {
			c.Task, c.Payload = new(spec.Task), new(spec.Payload)
			j.owner.claimBytes += len(spec.Payload)
		}
	}
}

// delete ends a stored job's ticks and triggers. A run that is going goes on.
func (a *Applier) delete(j *JobState) Answer {
	switch {
	case j.Shadowed != nil:
		j.Shadowed = nil
	case j.Stored == nil:
		return Answer{Refusal: fmt.Sprintf("job %q is not a stored one: remove it from the config or the code", j.name)}
	default:
		j.end(j.Stored.deleted(a.now))
	}
	return Answer{}
}

// deleted returns what is kept of a job that is deleted.
func (s Stored) deleted(now time.Time) *Stored {
	s.EndedAt, s.Deleted, s.Spec.Payload = now, true, ""
	return &s
}

// end drops the job's further ticks and its triggers.
func (j *JobState) end(deleted *Stored) {
	j.keepWorkInClaims()
	j.Triggers = nil
	j.stopBackfill("the job was deleted", deleted.EndedAt)
	j.advance(j.Mark, time.Time{})
	j.setGroupWait("", time.Time{})
	j.setStored(deleted)
}

// hasTicksLeft is false for a stored job that has ended, and for a one-off whose tick is claimed or counted.
func (j *JobState) hasTicksLeft() bool {
	spec := j.Stored.Spec
	hadItsTick := spec.IsOneOff() && j.Schedule == spec.Schedule && j.Next.IsZero()
	return j.Stored.EndedAt.IsZero() && !hadItsTick
}

// shadow puts a stored job aside for as long as a configured one has its name.
func (j *JobState) shadow(now time.Time) {
	if j.hasTicksLeft() {
		j.Shadowed = j.Stored
	}
	if j.Gone() { // the configured job is a new one, even if it has the same schedule
		j.setPaused(false)
		j.beginAnew()
	}
	j.keepWorkInClaims()
	j.stopBackfill("a configured job has taken the job's name", now)
	j.setStored(nil)
}

// unshadow gives a stored job its name back.
func (j *JobState) unshadow() {
	paused := j.Paused
	j.owner.store(j.name, j.Shadowed)
	j.setPaused(paused)
}

// hasResultOfLaterPut reports whether a one-off was put again after the claim, and has
// had the result of that put. That result must stay the last, since it decides how the job ends.
func (j *JobState) hasResultOfLaterPut(claim *Claim) bool {
	if claim.Payload == nil || j.Stored == nil || !j.Stored.Spec.IsOneOff() || j.hasTicksLeft() {
		return false
	}
	last, found := j.lastResult()
	return found && !last.Started.Before(j.Stored.PutAt)
}

// endOneOff notes that a one-off has nothing left to do. A trigger can still make it succeed.
func (p *planner) endOneOff() {
	j := p.state
	if !j.Next.IsZero() || len(j.Claims)+len(j.Triggers) > 0 {
		return
	}
	ended := *j.Stored
	ended.EndedAt = p.nowInMillis()
	switch last, _ := j.lastResult(); {
	case last.Outcome == jobtype.Succeeded:
		ended.Done, ended.Spec.Payload = ended.Spec.Digest(), ""
		j.setStored(&ended)
	case j.Stored.EndedAt.IsZero():
		j.setStored(&ended)
	}
}

// hasExpired reports whether a stored job's entry has been kept for long enough.
func (j *JobState) hasExpired(now time.Time) bool {
	if j.Stored == nil || j.Stored.EndedAt.IsZero() {
		return false
	}
	age := now.Sub(j.Stored.EndedAt)
	switch {
	case len(j.Claims)+len(j.Triggers) > 0:
		return age > forgetAfter
	case j.Gone():
		return age > keepGone
	}
	return age > keepUnsuccessful
}
