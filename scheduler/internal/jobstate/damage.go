package jobstate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file is how a leader goes on with a ledger that someone else has damaged. An entry that
// cannot be decoded stops its own job. One that may be out of date starts nothing from before the damage was found.

// DecodeOrSetAside is [DecodeJob], but an entry that cannot be decoded gives a JobState with a
// [JobState.Damage]. That is never planned or written, so the entry stays as it is until an operator drops it.
func DecodeOrSetAside(name string, entry []byte) *JobState {
	j, err := DecodeJob(name, entry)
	if err != nil {
		return &JobState{name: name, size: int32(sizeOf(name, entry)), damage: Clip(err.Error(), maxErrorText)}
	}
	return j
}

// Damage says why the job's entry cannot be decoded. It is empty for any other job, and for nil.
func (j *JobState) Damage() string {
	if j == nil {
		return ""
	}
	return j.damage
}

// DamagedJobs names, in order, the jobs whose entries cannot be decoded.
func (s *State) DamagedJobs() (jobs []string) {
	for _, j := range s.jobsThat(func(j *JobState) bool { return j.damage != "" }) {
		jobs = append(jobs, j.name)
	}
	return jobs
}

// applyToDamaged drops the entry on request. Nobody knows its mark, so the job may have run up to now.
func (a *Applier) applyToDamaged(r Request, j *JobState) Answer {
	if r.Kind != RequestForget && r.Kind != RequestDelete {
		return refusal("the entry of job %q is damaged: drop it with `leadcron forget %s`", j.name, j.name)
	}
	a.state.noteLostEntries(a.now)
	a.state.Drop(j.name)
	j.touchUrgently()
	if r.Kind == RequestDelete {
		return Answer{}
	}
	return Answer{Forgotten: 1}
}

// Damage is what a read has found wrong with the ledger as a whole. Any entry that it lacks may have been lost.
type Damage struct {
	Cause string
	// MayBeOutdated reports whether a job's entry may be older than one that a leader has written.
	MayBeOutdated func(job string) bool
	// MayHaveResting says that the ledger may have resting entries, whether or not a tally is left that counts them.
	MayHaveResting bool
}

// Miscounted is damage to the totals or the wakes of resting entries, which leaves those entries as they were written.
func Miscounted(cause string) *Damage {
	return &Damage{Cause: cause, MayBeOutdated: func(string) bool { return false }, MayHaveResting: true}
}

// NoteDamage keeps the first that a read finds.
func (s *State) NoteDamage(damage *Damage) { s.Damage = cmp.Or(s.Damage, damage) }

// DecodeWhatIsLeft is [Decode] for a ledger with the given damage, which may be nil.
// A role's entry that cannot be decoded is damage too, and counts as lost.
func DecodeWhatIsLeft(roleEntry []byte, jobs []*JobState, answers map[string]Answer, damage *Damage) *State {
	s, err := Decode(roleEntry, jobs, answers)
	if err != nil {
		s, _ = Decode(nil, jobs, answers) // only the role's entry can fail it
	}
	if err != nil && damage == nil {
		damage = &Damage{Cause: fmt.Sprint("the role's own entry cannot be read: ", err), MayBeOutdated: func(string) bool { return false }}
	}
	s.Damage = damage
	return s
}

// Loss is a [Damage] that a leader has gone on from. It is kept until an operator has seen to it. It is a stored format.
type Loss struct {
	Cause string    `json:"cause"`
	At    time.Time `json:"at"`
	// Marking says that some entries which may be out of date do not say so yet.
	Marking bool `json:"marking,omitempty"`
}

// TakeInDamage comes before a leader's first plan. It records the damage that the read has found,
// if any, and marks the entries that may be out of date. It reports whether there was any.
func (s *State) TakeInDamage(now time.Time) (found bool) {
	damage := s.Damage
	if s.Loss != nil && s.Loss.Marking { // its leader did not get to the end, and nothing says which entries are left
		damage = &Damage{Cause: s.Loss.Cause, MayBeOutdated: func(string) bool { return true }}
	}
	if damage == nil {
		return false
	}
	now = now.Truncate(time.Millisecond)
	s.unmarked = s.jobsThat(func(j *JobState) bool { return j.damage == "" && damage.MayBeOutdated(j.name) })
	for _, j := range s.unmarked {
		j.setInDoubtUntil(now)
	}
	if s.window.isOpen || damage.MayHaveResting {
		s.beginRecount(now, damage.MayBeOutdated(RoleEntry))
	}
	s.noteLostEntries(now)
	s.Damage = nil
	s.setLoss(&Loss{Cause: Clip(damage.Cause, maxErrorText), At: now, Marking: len(s.unmarked) > 0})
	return true
}

// noteMarksTaken ends [Loss.Marking] in the write that takes the last marked entry.
func (s *State) noteMarksTaken() {
	if s.Loss == nil || !s.Loss.Marking {
		return
	}
	s.unmarked = slices.DeleteFunc(s.unmarked, func(j *JobState) bool { return j.change == unchanged })
	if len(s.unmarked) == 0 {
		s.setLoss(&Loss{Cause: s.Loss.Cause, At: s.Loss.At})
	}
}

func (s *State) noteLostEntries(now time.Time) {
	s.NoteLoss(now)
	s.LostUntil = later(s.LostUntil, now)
	s.roleChanged = true
}

func (s *State) setLoss(loss *Loss) {
	s.Loss = loss
	s.roleChanged = true
}

func (j *JobState) setInDoubtUntil(t time.Time) {
	j.InDoubtUntil = t
	j.touch()
}

// doubtIfFromBeforeLoss is for an entry that arrives, and goes on from latest. If that gave the job
// up before another role's ledger lost an entry, the job may have run in that role since.
func (j *JobState) doubtIfFromBeforeLoss(latest *JobState, others []OtherRole) {
	ledgers := []*State{j.owner}
	for _, other := range others {
		ledgers = append(ledgers, other.State)
	}
	for _, s := range ledgers {
		if s != latest.owner && j.Mark.Before(s.LostUntil) {
			j.setInDoubtUntil(later(j.InDoubtUntil, s.LostUntil))
		}
	}
}

// doubtIfPutBeforeLoss comes before a put replaces the job. The entry may lack an earlier
// put of the same one-off, and its run, if that was due between the mark and a loss.
func (j *JobState) doubtIfPutBeforeLoss(spec jobtype.EncodedSpec) {
	once, lostUntil := timeOfOneOff(spec), j.owner.LostUntil
	isOtherTime := j.Stored == nil || j.Stored.Spec.Schedule != spec.Schedule
	if isOtherTime && once.After(j.Mark) && !once.After(lostUntil) {
		j.setInDoubtUntil(lostUntil)
	}
}

// endDoubtedRuns comes before a plan starts anything. It ends each run that the lost entry may have
// started. Those that the job would not leave out by itself are kept, for an operator to decide on.
func (p *planner) endDoubtedRuns() {
	j, until := p.state, p.state.InDoubtUntil
	if until.IsZero() {
		return
	}
	if !j.Gone() {
		p.collectAll(until)
	}
	if j.has(func(o *Owed) bool { return o.isUnstartedBackfill() && !o.AskedAt.After(until) }) {
		j.stopBackfill("the ledger was damaged", p.Now)
	}
	isInDoubt := func(o *Owed) bool {
		owedSince := later(o.Tick, o.AskedAt)
		if !o.WaitsForRetry() {
			owedSince = later(owedSince, o.From)
		}
		return (o.State == Waiting || o.State == Detached) && !owedSince.After(until) && !o.isUnstartedBackfill()
	}
	for i := j.first(isInDoubt); i >= 0; i = j.first(isInDoubt) {
		s, _ := p.scheduleOf(&j.Owed[i])
		j.cut(i, until, s) // if that fails, all of the item's ticks are taken to be in doubt
		o := &j.Owed[i]
		r := o.skipped(j.name, skipMayHaveRun)
		r.Kept = p.job.AtLeastOnce || o.Source != FromSchedule || o.hasBegun()
		p.end(i, r, "")
	}
	// A custom schedule that gives no tick may be failing. Those that it gives when it recovers are in doubt too.
	mayHaveTicksLeft := p.job.Custom && j.Next.IsZero() && j.Mark.Before(until)
	if !mayHaveTicksLeft {
		j.setInDoubtUntil(time.Time{})
	}
}

// forgetLost is an operator's word that the loss and the removed roles need no more attention.
func (a *Applier) forgetLost() (answer Answer) {
	s := a.state
	if s.Damage != nil || s.Loss != nil && s.Loss.Marking {
		return refusal("no leader has finished mending the ledger: try again once one has")
	}
	answer.Forgotten = len(s.RemovedRoles)
	if s.Loss != nil {
		answer.Forgotten++
	}
	s.RemovedRoles = nil
	s.setLoss(nil)
	return answer
}
