package jobstate

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Job is a job as this process defines it: its schedule and its policies.
type Job struct {
	Name     string
	Schedule schedule.Schedule
	// ScheduleText is what [ScheduleText] gives for Schedule.
	ScheduleText string
	// Custom says that Schedule is the user's code, which may fail and recover.
	Custom bool
	// Previous is the schedule that this process had for the job before, or nil.
	Previous *schedule.Schedule
	// Filter excludes some of the ticks. It is no part of ScheduleText.
	Filter schedule.Filter

	Disabled bool
	// EveryReplica says that the job's state is never stored.
	EveryReplica bool

	// AtLeastOnce says that no pause skips a tick, and that a run which has failed for good is kept.
	AtLeastOnce   bool
	Retries       Retries
	CatchUp       jobtype.CatchUp
	CatchUpWindow time.Duration
	Overlap       jobtype.Overlap
	// Rerun says that an interrupted run is started again, and Resume that it keeps its checkpoint.
	Rerun, Resume bool
	MaxReruns     int
	// Remote says that runs go on outside the process, and are adopted by the next leader.
	Remote bool

	Group, After string
	Notify       Notify
	// TaskLimit is how many runs the stored jobs of its task may have together, or 0.
	TaskLimit int
	// Stored is that of the entry, for a stored job.
	Stored *Stored

	Jitter time.Duration
	// StuckAfter is 0 for the default rule of [Job.Outlasted].
	StuckAfter time.Duration

	// fromEntry says that the process has no such job, and that this is what its entry tells of it.
	fromEntry bool
}

// jobOfEntry stands in for a definition that the process lacks. Its policies leave nothing out.
func (j *JobState) jobOfEntry() *Job {
	job := &Job{
		Name: j.name, ScheduleText: j.Schedule, Stored: j.Stored, fromEntry: true,
		AtLeastOnce: true, CatchUp: jobtype.CatchUpAll, CatchUpWindow: math.MaxInt64 / 2, Overlap: jobtype.OverlapQueue,
	}
	var known bool
	job.Schedule, known = parseSchedule(cmp.Or(j.LongSchedule, j.Schedule))
	job.Custom = !known
	if j.Stored != nil {
		job.Filter = schedule.Filter{NotBefore: j.Stored.Spec.NotBefore, NotAfter: j.Stored.Spec.NotAfter}
	}
	return job
}

func (j *Job) isDefined() bool { return !j.fromEntry }

// scheduleNamed returns the schedule with a text, whole or as [ScheduleText] gives it.
func (j *Job) scheduleNamed(text string) (_ schedule.Schedule, known bool) {
	isIt := func(s schedule.Schedule) bool { return text == s.String() || text == ScheduleText(s) }
	switch {
	case j.isDefined() && (text == j.ScheduleText || isIt(j.Schedule)):
		return j.Schedule, true
	case j.Previous != nil && isIt(*j.Previous):
		return *j.Previous, true
	}
	return parseSchedule(text)
}

// parseSchedule cannot read the text of a custom or a clipped schedule. It then
// returns one that has one tick at a time, and then none.
func parseSchedule(text string) (_ schedule.Schedule, known bool) {
	parsed, err := schedule.Parse(text)
	if err != nil {
		return schedule.FixedDelay(0), false
	}
	return parsed, true
}

// ScheduleText is what the ledger holds of a schedule. It is a stored format.
func ScheduleText(s schedule.Schedule) string {
	text := s.String()
	if len(text) <= maxScheduleText {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s #%x", Clip(text, maxScheduleText-18), sum[:8])
}

// due is when a tick may start: the tick plus its jitter, which never reaches
// the next tick. Replicas of different releases must agree on it.
func (j *Job) due(tick time.Time) time.Time {
	if j.isStoredOneOff() && !tick.IsZero() {
		return later(j.withJitter(tick), j.Stored.PutAt) // one for a time that had passed is not late
	}
	return j.withJitter(tick)
}

// timing returns what says when an item's ticks are due. The put of a one-off does not put off those of the schedule before it.
func (j *Job) timing(o *Owed) *Job {
	if o.OneOff || !j.isStoredOneOff() {
		return j
	}
	return &Job{Name: j.Name, Schedule: j.Schedule, Jitter: j.Jitter}
}

func (j *Job) isStoredOneOff() bool { return j.Stored != nil && !j.Schedule.Once().IsZero() }

// Task returns the task of a stored job, and "" for any other.
func (j *Job) Task() string {
	if j.Stored == nil {
		return ""
	}
	return j.Stored.Spec.Task
}

func (j *Job) withJitter(tick time.Time) time.Time {
	span := j.Jitter
	if span == 0 || tick.IsZero() {
		return tick
	}
	if next := j.Schedule.Next(tick); !next.IsZero() {
		span = min(span, next.Sub(tick))
	}
	sum := sha256.Sum256([]byte(RunID(j.Name, tick, "")))
	return tick.Add(time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(span)))
}

// Outlasted reports whether a run has gone on for so long that it counts as
// stuck: for StuckAfter or, by default, for a minute and through two further ticks.
func (j *Job) Outlasted(started time.Time, age time.Duration) bool {
	if j.StuckAfter > 0 {
		return age >= j.StuckAfter
	}
	if age < time.Minute {
		return false
	}
	tick := started
	for range 2 {
		tick = j.Schedule.Next(tick)
		if tick.IsZero() {
			return false
		}
	}
	return tick.Sub(started) <= age
}
