package jobstate

import (
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// This file is what makes a one-off run once, however often it is put.

// maxDoneBefore is how many earlier one-offs of its name an entry remembers.
const maxDoneBefore = 8

// timeOfOneOff returns zero for any other job.
func timeOfOneOff(spec jobtype.EncodedSpec) time.Time {
	if !spec.IsOneOff() {
		return time.Time{}
	}
	s, _ := parseSchedule(spec.Schedule)
	return s.Once()
}

// isLatestPut reports whether the item is the run of the one-off as it is stored now.
func (o *Owed) isLatestPut() bool { return o.OneOff && o.Work == nil }

func (o *Owed) isFailedLatestPut() bool { return o.State == Failed && o.isLatestPut() }

// isOneOffOf reports whether an item is the run of a one-off that is set aside. s may be nil.
func (s *Stored) isOneOffOf(o *Owed) bool {
	if s == nil || !s.Spec.IsOneOff() || !o.OneOff || o.Work == nil {
		return false
	}
	return *o.Work == Work{Task: s.Spec.Task, Payload: s.Spec.Payload} && !o.Tick.Before(timeOfOneOff(s.Spec))
}

// mendedBy returns the index of the run that takes spec's payload in place of its own, or -1.
// That is so if a one-off is put again for the same time, while its run waits or has failed.
func (j *JobState) mendedBy(spec jobtype.EncodedSpec) int {
	if j.Stored == nil || !spec.IsOneOff() || j.Stored.Spec.Schedule != spec.Schedule {
		return -1
	}
	return j.first(func(o *Owed) bool { return o.isLatestPut() && !o.Going() })
}

func (j *JobState) effectOfSamePut() PutEffect {
	switch {
	case j.Stored.Done != "":
		return PutDone
	case j.has((*Owed).isFailedLatestPut):
		return PutFailed
	}
	return PutUnchanged
}

// noteDone remembers a one-off that has succeeded, and whose name has passed to another put.
func (j *JobState) noteDone(digest string) {
	if names.IsNotification(j.name) {
		return
	}
	j.DoneBefore = lastOf(slices.Concat(j.DoneBefore, []string{digest}), maxDoneBefore)
	j.touch()
}

// isEarlierPut reports whether the item is the run of a one-off that has since been replaced or deleted.
func (o *Owed) isEarlierPut() bool { return o.OneOff && o.Work != nil }

// digestOfPut is that of an earlier put, with no bounds and calendars, whose run the item is.
func (o *Owed) digestOfPut() string {
	return jobtype.EncodedSpec{Task: o.Work.Task, Schedule: schedule.At(o.Tick).String(), Payload: o.Work.Payload}.Digest()
}

// effectOfEarlierPut reports whether spec is a one-off that has had its tick, and was then replaced
// or deleted with its run left to go on. A sender may repeat a put after it has made the next.
func (j *JobState) effectOfEarlierPut(spec jobtype.EncodedSpec) (_ PutEffect, isEarlier bool) {
	if j == nil || !spec.IsOneOff() || len(j.DoneBefore) == 0 && !j.has((*Owed).isEarlierPut) {
		return PutStored, false
	}
	digest := spec.Digest()
	i := j.first(func(o *Owed) bool {
		return o.isEarlierPut() && !o.Cancelled && !o.Deleted && !o.HandedOn && o.digestOfPut() == digest
	})
	switch {
	case slices.Contains(j.DoneBefore, digest):
		return PutDone, true
	case i < 0:
		return PutStored, false
	case j.Owed[i].State == Failed:
		return PutFailed, true
	}
	return PutUnchanged, true
}

// isUsedOneOff reports whether the job is a one-off that has had a tick, which a put must not bring back.
func (j *JobState) isUsedOneOff() bool {
	return j.Stored != nil && j.Stored.Spec.IsOneOff() && len(j.Counts) > 0 && !names.IsNotification(j.name)
}

// mayHaveRun reports whether a one-off that has no entry may have had one.
func (a *Applier) mayHaveRun(spec jobtype.EncodedSpec) bool {
	if a.state.Horizon.IsZero() {
		return false
	}
	once := timeOfOneOff(spec)
	return !once.IsZero() && !once.After(a.state.Horizon) && once.Before(a.now)
}

// keepUnrun makes failed work of a new one-off that may have run, since its sender would not hear of a refusal.
func (a *Applier) keepUnrun(j *JobState) {
	once := timeOfOneOff(j.Stored.Spec)
	j.setSchedule(j.Stored.Spec.Schedule)
	j.advance(once, time.Time{})
	j.push(Owed{Tick: once, OneOff: true})
	a.plannerFor(j).skip(0, skipMayHaveRun)
}

// endOneOff notes that a one-off has succeeded. Its run would otherwise still be in the queue.
func (p *planner) endOneOff() {
	j := p.state
	if !j.Next.IsZero() || j.has((*Owed).Active) || j.has((*Owed).isLatestPut) {
		return
	}
	done := *j.Stored
	done.EndedAt, done.Done, done.Spec.Payload = p.nowInMillis(), done.Spec.Digest(), ""
	j.keepWork(&done)
	j.setStored(&done)
}
