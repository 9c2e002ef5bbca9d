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
	// keepGone is how long the entry of a job is kept that is gone, and keepUsedOneOff
	// that of a one-off that has had its tick.
	keepGone       = time.Hour
	keepUsedOneOff = 24 * time.Hour

	// storedEntryBytes is allowed for a stored job's entry, beside its payload.
	storedEntryBytes = 600
	// maxEvicted is the most jobs that are gone and make room at one time.
	maxEvicted = 500
)

// Stored is what makes a job a stored one. It never changes: a JobState gets a new one.
type Stored struct {
	Spec jobtype.EncodedSpec `json:"spec"`
	// PutAt is when the job's ticks begin. A put that leaves them as they are keeps it.
	PutAt time.Time `json:"put"`
	// Traceparent names the span in which the job was put, or is empty.
	Traceparent string `json:"traceparent,omitempty"`
	// EndedAt is when the job was deleted, or when a one-off had succeeded.
	EndedAt time.Time `json:"ended,omitzero"`
	Deleted bool      `json:"deleted,omitempty"`
	// Done is the digest of a one-off that has succeeded. Its Spec then has no payload.
	Done string `json:"done,omitempty"`

	// Repeat counts the notifications of this name that came in a row before this one, as far as there are quiet times.
	Repeat int `json:"repeat,omitempty"`
}

// Gone reports whether the job no longer exists for its users. Its entry stays for
// a while, so that putting it again runs no tick twice.
func (j *JobState) Gone() bool { return j.Stored != nil && (j.Stored.Deleted || j.Stored.Done != "") }

// NeedsTask returns the Stored of a job that has anything to plan, or nil.
func (j *JobState) NeedsTask() *Stored {
	if j == nil || j.Gone() && !j.has((*Owed).Active) {
		return nil
	}
	return j.Stored
}

// LacksTask reports whether a stored job waits for a leader that has its task.
func (j *JobState) LacksTask() bool {
	return j.NeedsTask() != nil && !j.owner.HasTask(j.Stored.Spec.Task)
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

// storedTotals adds up the jobs that users have stored. gone and goneBytes are the part of those that are gone.
type storedTotals struct{ jobs, bytes, gone, goneBytes int }

// countStored adds a job to the totals, or with -1 takes it out.
func (j *JobState) countStored(sign int) {
	if j.Stored == nil || names.IsNotification(j.name) {
		return
	}
	totals := &j.owner.stored
	totals.jobs += sign
	totals.bytes += sign * j.storedBytes()
	if j.Gone() {
		totals.gone += sign
		totals.goneBytes += sign * j.storedBytes()
	}
}

func (j *JobState) setStored(stored *Stored) {
	j.countStored(-1)
	j.Stored = stored
	j.countStored(+1)
	j.touch()
	j.owner.affect(j)
}

// setOwner changes nothing else of a stored job, so that a one-off does not run again for it.
func (j *JobState) setOwner(owner string) {
	if j.Stored.Spec.Owner != owner {
		changed := *j.Stored
		changed.Spec.Owner = owner
		j.setStored(&changed)
	}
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
	effectOfEarlier, isEarlier := j.effectOfEarlierPut(r.Spec)
	switch {
	case isConfigured && r.Promised: // its sender would not hear of a refusal
		j.Shadowed = stored
		j.touchUrgently()
		return Answer{}
	case isConfigured:
		return Answer{Refusal: "the latest leader has it from its config or its code", Cause: CauseNameTaken}
	case j != nil && j.isAlready(r.Spec):
		j.setOwner(r.Spec.Owner)
		j.touchUrgently() // the entry was read back, but may not be durable before it is written again
		return Answer{Put: j.effectOfSamePut()}
	case isEarlier:
		j.touchUrgently()
		return Answer{Put: effectOfEarlier}
	case j == nil && !r.Promised && a.mayHaveRun(r.Spec):
		why := "one-offs up to %s have run and been forgotten, and this may be one of them: give it a later time to run it"
		return Answer{Refusal: fmt.Sprintf(why, s.Horizon.UTC().Format(time.RFC3339)), Cause: CauseMayHaveRun}
	case lacking != nil && !r.TaskKnown && !r.Promised:
		return Answer{Refusal: Clip(lacking.Error(), maxErrorText), Cause: CauseBadSpec}
	case s.TasksElsewhere[r.Spec.Task] != "" && !r.Promised:
		return Answer{Refusal: fmt.Sprintf("the task's group is in role %q: put the job there", s.TasksElsewhere[r.Spec.Task]), Cause: CauseBadSpec}
	case !s.HasTask(r.Spec.Task) && !r.TaskKnown && !r.Promised:
		return Answer{Refusal: Clip(fmt.Sprintf("the latest leader's tasks are %q", s.Tasks), maxErrorText), Cause: CauseUnknownTask}
	case j != nil && j.task() == r.Spec.Task && !j.keepsItsTicks(r.Spec) && a.hasTicksInDoubt(r, j):
		return j.refusalForTicksInDoubt()
	case !r.Promised && !a.makeRoom(j, r):
		return Answer{Refusal: a.whyFull(), Cause: CauseFull}
	}
	if j != nil {
		return Answer{Put: a.replace(j, stored, a.timeOf(r))}
	}
	// A forgotten job of the same name may have had ticks since the put was made.
	if !r.Spec.IsOneOff() && !s.ForgottenUntil.Before(stored.PutAt) && s.ForgottenUntil.Sub(a.now) < maxForgottenAhead {
		stored.PutAt = s.ForgottenUntil.Truncate(time.Millisecond).Add(time.Millisecond)
	}
	j = s.store(r.Job, stored)
	j.touchUrgently()
	if r.Promised && a.mayHaveRun(r.Spec) {
		a.keepUnrun(j)
	}
	return Answer{}
}

// replace is a put for a name that has an entry.
func (a *Applier) replace(j *JobState, stored *Stored, at time.Time) PutEffect {
	j.doubtIfPutBeforeLoss(stored.Spec)
	if j.Unknown() { // a put that has waited for a leader takes the name only from the removal on
		at = later(at, j.UnknownSince)
	}
	a.plannerFor(j).settleFirst(at, leaveNothing)
	if j.keepsItsTicks(stored.Spec) {
		stored.PutAt = j.Stored.PutAt
	}
	mended := j.mendedBy(stored.Spec)
	a.state.store(j.name, stored)
	j.touchUrgently()
	switch {
	case mended >= 0 && j.Owed[mended].State == Failed && a.plannerFor(j).job.excludes(j.Owed[mended].Tick):
		return PutFailed
	case mended >= 0 && j.Owed[mended].State == Failed:
		j.revive(mended, a.now)
		return PutRetried
	case mended < 0 && stored.Spec.IsOneOff() && j.has(func(o *Owed) bool { return o.OneOff }):
		return PutBehindOwed
	}
	return PutStored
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

// makeRoom reports whether a put fits in the place of old, which may be nil. If that is needed, it
// first gives up some of the jobs that are gone: few, and the oldest, so that the horizon stays far behind.
func (a *Applier) makeRoom(old *JobState, put Request) bool {
	s, spec := a.state, put.Spec
	moreJobs, moreBytes := 1, storedEntryBytes+Bulk(spec)
	if old != nil && old.Stored != nil {
		moreJobs, moreBytes = 0, Bulk(spec)-old.bulk()+old.payloadCopies(put)
	}
	if s.hasRoom(a.limits, moreJobs, moreBytes) || s.stored.gone == 0 {
		return s.hasRoom(a.limits, moreJobs, moreBytes)
	}
	gone := s.jobsThat(func(j *JobState) bool { return j.isSpent() && j != old })
	slices.SortStableFunc(gone, func(a, b *JobState) int { return a.Mark.Compare(b.Mark) })
	for evicted, j := range gone[:min(len(gone), maxEvicted)] {
		if evicted > len(gone)/10 && s.hasRoom(a.limits, moreJobs, moreBytes) {
			break
		}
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
		if once := timeOfOneOff(stored.Spec); !once.IsZero() {
			first = earlier(first, once)
		}
		j.advance(first.Add(-time.Millisecond), time.Time{})
	}
	old := j.Stored
	if mended := j.mendedBy(stored.Spec); mended >= 0 {
		j.keepWork(stored)
		j.setWork(mended, nil)
		j.setCheckpoint(mended, nil, time.Time{})
		j.setStored(stored)
		return j
	}
	j.keepWork(stored)
	if old != nil && old.Done != "" {
		j.noteDone(old.Done)
	}
	if old == nil || j.Gone() {
		j.setPause(nil)
		j.Exempt = 0
		j.removeAll(func(o *Owed) bool { return o.HandedOn })
		j.setMove(Move{})
		j.dropLast()
	}
	if old == nil {
		j.setAfter("")
		j.setDisabled(false)
		j.stopBackfill("a stored job has taken the job's name", stored.PutAt)
	}
	if old == nil || j.Gone() || old.Spec.IsOneOff() && j.Next.IsZero() {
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
}

func (j *JobState) presentWork() *Work {
	if j.Stored == nil {
		return &Work{}
	}
	return &Work{Task: j.Stored.Spec.Task, Payload: j.Stored.Spec.Payload}
}

// keepWork comes before the job's spec is replaced by next, which is nil for a configured job. The runs that
// are owed keep their task and their payload. But those of a recurring job that have not begun go to a new task.
func (j *JobState) keepWork(next *Stored) {
	work := j.presentWork()
	isEdit := j.Stored != nil && next != nil && next.EndedAt.IsZero()
	for i := range j.Owed {
		switch o := &j.Owed[i]; {
		case o.Work != nil:
		case !isEdit, o.OneOff:
			j.setWork(i, work)
		case *work == Work{Task: next.Spec.Task, Payload: next.Spec.Payload}, o.isUnstartedBackfill():
		case work.Task == next.Spec.Task || !o.isUnstarted():
			j.setWork(i, work)
		}
	}
}

// delete ends a stored job's ticks, and cancels what it is owed unless that is to run first. A run that is going goes on.
func (a *Applier) delete(r Request, j *JobState) Answer {
	switch {
	case r.AfterDue && !r.Promised && j.has(j.isSetAside):
		why := "the stored job %q is owed runs, which wait while a configured job has its name: remove that job until they have run, or cancel them with a plain delete"
		return Answer{Refusal: fmt.Sprintf(why, j.name), Cause: CauseNameTaken}
	case r.AfterDue && j.has(j.isSetAside): // its sender would not hear of a refusal, and status shows the job
		return Answer{}
	case j.Shadowed != nil:
		j.Shadowed = nil // its next plan ends the runs that were set aside
		j.removeAll(func(o *Owed) bool { return o.State == Failed && o.Work != nil && o.Work.Task != "" })
		return Answer{}
	case j.Stored == nil:
		return Answer{Refusal: fmt.Sprintf("job %q is not a stored one: remove it from the config or the code", j.name)}
	case r.AfterDue && a.hasTicksInDoubt(r, j):
		return j.refusalForTicksInDoubt()
	}
	p := a.plannerFor(j)
	p.settleFirst(a.timeOf(r), leaveNothing)
	if !r.AfterDue {
		p.cancelOwed(deletedText)
	}
	if !j.Gone() {
		j.end(a.now)
	}
	return Answer{}
}

// end deletes the job, which leaves it no further tick.
func (j *JobState) end(now time.Time) {
	deleted := *j.Stored
	deleted.EndedAt, deleted.Deleted, deleted.Spec.Payload = now, true, ""
	j.keepWork(&deleted)
	j.advance(j.Mark, time.Time{})
	j.setStored(&deleted)
}

// hasTicksLeft is false for a stored job that has ended, and for a one-off whose tick is in the queue or counted.
func (j *JobState) hasTicksLeft() bool {
	spec := j.Stored.Spec
	hadItsTick := spec.IsOneOff() && j.Schedule == spec.Schedule && j.Next.IsZero()
	return j.Stored.EndedAt.IsZero() && !hadItsTick
}

// shadow puts a stored job aside for as long as a configured one has its name.
func (j *JobState) shadow(now time.Time) {
	if j.hasTicksLeft() || len(j.Owed) > 0 {
		j.Shadowed = j.Stored
	}
	if j.Gone() { // the configured job is a new one, even if it has the same schedule
		j.setPause(nil)
		j.beginAnew()
	}
	j.stopBackfill("a configured job has taken the job's name", now)
	j.keepWork(nil)
	j.setStored(nil)
}

// isSetAside reports whether a run waits for its stored job to get its name back.
func (j *JobState) isSetAside(o *Owed) bool {
	return j.Shadowed != nil && o.State == Waiting && o.Work != nil && o.Work.Task == j.Shadowed.Spec.Task
}

// isTickInLine reports whether a tick waits for its first start, and is the present job's.
func (j *JobState) isTickInLine(o *Owed) bool { return o.isUnstartedTick() && !j.isSetAside(o) }

// unshadow gives a stored job its name back.
func (j *JobState) unshadow() {
	pause, stored := j.Pause, j.Shadowed
	j.owner.store(j.name, stored)
	j.setPause(pause)
	if own := j.first(stored.isOneOffOf); own >= 0 { // it had had its tick
		j.setWork(own, nil)
		j.setSchedule(stored.Spec.Schedule)
	}
}

// hasExpired reports whether a stored job's entry has been kept for long enough.
func (j *JobState) hasExpired(now time.Time) bool { return j.isSpent() && now.After(j.expiry()) }

// expiry is that of a job that is gone.
func (j *JobState) expiry() time.Time {
	if j.isUsedOneOff() {
		return j.Stored.EndedAt.Add(keepUsedOneOff)
	}
	return j.Stored.EndedAt.Add(keepGone)
}
