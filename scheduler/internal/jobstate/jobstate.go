package jobstate

import (
	"encoding/json"
	"time"

	"github.com/leadcron/leadcron/internal/jsonext"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// JobState is one job's part of the [State]. Only its methods change it, and
// each of them calls touch.
type JobState struct {
	// Schedule is the text of the schedule that Mark and Next belong to.
	Schedule string `json:"schedule"`
	// LongSchedule is all of a configured job's schedule, if Schedule is clipped.
	LongSchedule string `json:"longSchedule,omitempty"`
	// Zone names the job's time zone, unless Schedule or a stored job's spec tells it. See [JobState.TimeZone].
	Zone string `json:"zone,omitempty"`
	// Begins is the not-before at which a rate or a delay begins or began, or zero if it had none to wait for.
	Begins time.Time `json:"begins,omitzero"`
	// Mark is the time up to which every tick is in Owed or counted.
	Mark time.Time `json:"mark"`
	// Next is the first tick after Mark, in the state nextKnown.
	Next time.Time `json:"next,omitzero"`
	// Excluded is nil unless Next is a tick that a bound or a calendar excludes.
	Excluded *Exclusion `json:"excluded,omitempty"`
	// QueuedUntil is zero unless the ticks after Mark, up to this time, have waited for a leader that was there:
	// in an entry of an earlier format, or while the entry was resting.
	QueuedUntil time.Time `json:"queued,omitzero"`
	// Jitter is stored so that a reader can tell whether the job is overdue.
	Jitter time.Duration `json:"jitterNanos,omitempty"`

	// Owed is the job's queue, in the order of arrival.
	Owed []Owed `json:"owed,omitempty"`
	// Keys has the latest triggers that came with an idempotency key.
	Keys []TriggerKey `json:"keys,omitempty"`
	// WaitsForGroup names the group in which the job waits for room, and has since WaitingSince.
	WaitsForGroup string    `json:"waitsForGroup,omitempty"`
	WaitingSince  time.Time `json:"waitingSince,omitzero"`
	// Blocked says why the job starts no new run, or is empty.
	Blocked string `json:"blocked,omitempty"`

	// Stored is nil for a configured job. Shadowed is a stored job of a configured one's name, or nil.
	Stored   *Stored `json:"stored,omitempty"`
	Shadowed *Stored `json:"shadowed,omitempty"`
	// DoneBefore has the digests of the last one-offs of this name that have succeeded and are no longer the stored one.
	DoneBefore []string `json:"doneBefore,omitempty"`

	// After names the job whose successes this one follows.
	After string `json:"after,omitempty"`
	// Failures counts the failed runs that no recovery has counted yet, if the job tells of recoveries.
	Failures int `json:"failures,omitempty"`

	// Backfill is the latest, or nil.
	Backfill *Backfill `json:"backfill,omitempty"`

	// Pause is the job's own, or nil. The wide pauses up to the number Exempt do not cover the job.
	Pause    *Pause `json:"pause,omitempty"`
	Exempt   int    `json:"exempt,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
	// UnknownSince is when a leader first did not know the job.
	UnknownSince time.Time `json:"unknownSince,omitzero"`
	// CameAt is when the job was last new or came back, if a job with its schedule was unknown then.
	CameAt time.Time `json:"came,omitzero"`
	// Move is zero unless the job has had another role, or is to have one.
	Move Move `json:"move,omitzero"`
	// InDoubtUntil is zero unless the entry may be out of date, so that what it was owed up to that time may have run.
	InDoubtUntil time.Time `json:"inDoubtUntil,omitzero"`
	// Trouble is nil if there is none.
	Trouble *Trouble `json:"trouble,omitempty"`

	// Counts has the ticks by outcome, and Skips the skipped ones by reason.
	Counts map[jobtype.Outcome]int64 `json:"counts,omitempty"`
	Skips  map[string]int64          `json:"skips,omitempty"`
	// Last is a Result. It stays encoded, since no plan needs it.
	Last        json.RawMessage `json:"last,omitempty"`
	LastSuccess time.Time       `json:"lastSuccess,omitzero"`

	name  string
	owner *State
	// damage is empty unless the entry cannot be decoded. The fields above then say nothing.
	damage string
	// undecoded is a damaged entry that rests, until a write has made it a held one.
	undecoded []byte
	// filed is nil unless the entry rests.
	filed *filed
	// size is that of the entry as it was last read or encoded.
	size int32
	// kept is its keptBytes at that time.
	kept   int32
	change changeState
	// partners have changes that must be in the same write as this entry's.
	partners []*JobState
	// unposted has the messages that the write of this entry must add to notifications which jobs share.
	unposted []message
}

// Trouble is what only the leader can see of a job, stored for other readers.
type Trouble struct {
	// Term is the one that saw it. It holds for no other.
	Term          uint64 `json:"term"`
	Stuck         bool   `json:"stuck,omitempty"`
	StuckReason   string `json:"stuckReason,omitempty"`
	ScheduleError string `json:"scheduleError,omitempty"`
}

// nextState says what JobState.Next means. The package's documentation lists the states.
type nextState int

const (
	nextKnown nextState = iota
	nextAfterRun
	nextFromNow
	nextNone
)

func (j *JobState) nextState(job *Job) nextState {
	switch {
	case !j.Next.IsZero():
		return nextKnown
	case job.Schedule.IsFixedDelay() && j.hasActiveTick():
		return nextAfterRun
	case job.Schedule.IsFixedDelay():
		return nextFromNow
	case j.Pause != nil && j.Pause.Ended && !job.Custom:
		// A rewind leaves an ended pause. A custom schedule is asked from the mark in any case.
		return nextFromNow
	}
	return nextNone
}

// hasActiveTick reports whether a tick's run is waiting or going.
func (j *JobState) hasActiveTick() bool {
	return j.has(func(o *Owed) bool { return o.Source == FromSchedule && o.Active() && !j.isSetAside(o) })
}

// task returns that of a stored job, and "" for any other.
func (j *JobState) task() string {
	if j.Stored == nil {
		return ""
	}
	return j.Stored.Spec.Task
}

func (j *JobState) setSchedule(text string) {
	j.Schedule, j.LongSchedule, j.Zone, j.Begins = text, "", "", time.Time{}
	j.Excluded, j.QueuedUntil = nil, time.Time{}
	j.touch()
}

// advance raises the mark, and sets the first tick after it. It is the only way
// in which a leader moves the mark.
func (j *JobState) advance(mark, next time.Time) {
	j.Mark = later(j.Mark, mark)
	j.Next = next
	if !j.QueuedUntil.After(j.Mark) {
		j.QueuedUntil = time.Time{}
	}
	j.touch()
}

// rewind lowers the mark, which only an operator may ask for. The ticks after it will fall due again.
func (j *JobState) rewind(to time.Time) {
	if j.Stored != nil && j.Stored.Spec.IsOneOff() && j.hasTicksLeft() { // nothing else would give it a tick again
		j.beginAnew()
	}
	j.Mark, j.Next, j.QueuedUntil = to, time.Time{}, time.Time{}
	j.setPause(new(Pause{Since: to}.endedAt(to, false)))
}

func (j *JobState) setZone(name string) {
	j.Zone = name
	j.touch()
}

// setBeginning gives a rate or a delay its first tick. notBefore is the bound that it waits for, or zero.
func (j *JobState) setBeginning(notBefore, first time.Time) {
	j.Begins = notBefore
	j.advance(j.Mark, first)
}

// hasBegun reports whether a rate or a delay has had a tick. A job that has
// moved may have had some, since the counts stay with the other role.
func (j *JobState) hasBegun() bool {
	if !j.Begins.IsZero() {
		return !j.Mark.Before(j.Begins)
	}
	return len(j.Counts) > 0 || j.hasActiveTick() || j.Move.Count > 0
}

func (j *JobState) setExcluded(excluded *Exclusion) {
	j.Excluded = excluded
	j.touch()
}

func (j *JobState) setJitter(jitter time.Duration) {
	j.Jitter = jitter
	j.touch()
}

func (j *JobState) setDisabled(disabled bool) {
	j.Disabled = disabled
	j.touch()
}

func (j *JobState) setUnknownSince(since time.Time) {
	j.UnknownSince = since
	j.noteDeparture()
	j.touch()
}

func (j *JobState) setBlocked(why string) {
	if why != j.Blocked {
		j.Blocked = why
		j.touch()
	}
}

func (j *JobState) setTrouble(trouble *Trouble) {
	j.Trouble = trouble
	j.touch()
}

func (j *JobState) setGroupWait(group string, since time.Time) {
	if group != j.WaitsForGroup || !since.Equal(j.WaitingSince) {
		j.WaitsForGroup, j.WaitingSince = group, since
		j.touch()
	}
}

// stopWaiting is for a job that gets no further plan, which would do that.
func (j *JobState) stopWaiting() {
	j.setGroupWait("", time.Time{})
	j.setBlocked("")
}

func (j *JobState) countSkipped(reason string, ticks int64) {
	increase(&j.Counts, jobtype.Skipped, ticks)
	increase(&j.Skips, reason, ticks)
	j.countTicks(jobtype.Skipped, reason, ticks)
	j.touch()
}

// setLast stores r without what [JobState.LastResult] can put back.
func (j *JobState) setLast(r Result) {
	if r.Outcome == jobtype.Succeeded {
		j.LastSuccess = later(j.LastSuccess, r.ended())
	}
	if r.HasPlainID() {
		r.ID = ""
	}
	r.Job, r.Task = "", ""
	r.Error = Clip(r.Error, maxErrorText)
	j.Last = jsonext.NewVerbatim(r).JSON
	j.Move.LastTakenOver = false
	j.touch()
}

func (j *JobState) dropLast() {
	j.Last = nil
	j.touch()
}

func (j *JobState) dropSkips() {
	j.Skips = nil
	j.touch()
}

func increase[K comparable](counts *map[K]int64, key K, n int64) {
	if *counts == nil {
		*counts = map[K]int64{}
	}
	(*counts)[key] += n
}
