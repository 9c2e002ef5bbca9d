package jobstate

import (
	"iter"
	"time"
)

// This file is what pauses mean for one job. A job is paused by a pause of its own, or by a [WidePause].

// MaxPauseReason is the size of the longest, in bytes.
const MaxPauseReason = 200

// PauseNote is what an operator has said of a pause. It is a stored format.
type PauseNote struct {
	// Until is when the pause ends by itself, or zero. A tick at that very time runs.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
}

// Pause is a time in which no run starts but a trigger's. It is kept after its end
// until the job has dealt with its ticks. It is a stored format.
type Pause struct {
	Since time.Time `json:"since,omitzero"`
	PauseNote
	// Ended says that an operator has ended it, at Until.
	Ended bool `json:"ended,omitempty"`
	// CatchUp says that its ticks are missed ones, and not skipped.
	CatchUp bool `json:"catchUp,omitempty"`
}

func newPause(note PauseNote, since time.Time) Pause {
	note.Reason = Clip(note.Reason, MaxPauseReason)
	return Pause{Since: since, PauseNote: note}
}

// Holds reports whether the pause has not ended.
func (p Pause) Holds(now time.Time) bool {
	return !p.Ended && (p.Until.IsZero() || now.Before(p.Until))
}

func (p Pause) covers(tick time.Time) bool {
	return !tick.Before(p.Since) && (p.Until.IsZero() || tick.Before(p.Until))
}

// endedAt returns the pause as an operator's resume leaves it. A tick at that very time is still inside it.
func (p Pause) endedAt(at time.Time, catchUp bool) Pause {
	return Pause{Since: p.Since, PauseNote: PauseNote{Until: at.Add(time.Millisecond)}, Ended: true, CatchUp: catchUp}
}

// pauses yields the job's own pause with nil, and then each wide one as it is for this job.
func (j *JobState) pauses() iter.Seq2[Pause, *WidePause] {
	return func(yield func(Pause, *WidePause) bool) {
		if j.Pause != nil && !yield(*j.Pause, nil) {
			return
		}
		for i := range j.owner.Pauses {
			wide := &j.owner.Pauses[i]
			if pause, applies := wide.of(j); applies && !yield(pause, wide) {
				return
			}
		}
	}
}

// PausedBy returns the pause that holds the job for longest. wide is nil if that is the job's own.
func (j *JobState) PausedBy(now time.Time) (longest Pause, wide *WidePause, paused bool) {
	for pause, of := range j.pauses() {
		outlasts := !longest.Until.IsZero() && (pause.Until.IsZero() || pause.Until.After(longest.Until))
		if pause.Holds(now) && (!paused || outlasts) {
			longest, wide, paused = pause, of, true
		}
	}
	return longest, wide, paused
}

// Paused reports whether any pause holds the job.
func (j *JobState) Paused(now time.Time) bool {
	_, _, paused := j.PausedBy(now)
	return paused
}

// pauseOver returns a pause that covers a tick, and by preference one that holds. The answer is
// the same for all ticks before until, which is zero if it is for all later ones.
func (j *JobState) pauseOver(tick, now time.Time) (over Pause, found bool, until time.Time) {
	for pause := range j.pauses() {
		bound := pause.Until
		switch {
		case tick.Before(pause.Since):
			bound = pause.Since
		case !pause.covers(tick):
			continue
		case !found || pause.Holds(now) || pause.CatchUp && !over.Holds(now):
			over, found = pause, true
		}
		if until.IsZero() || !bound.IsZero() && bound.Before(until) {
			until = bound
		}
	}
	return over, found, until
}

// hasHeld reports whether a pause that has ended may have held the item, which does not show that yet.
// The missed ticks of the pause itself are as old as they are.
func (p Pause) hasHeld(o *Owed) bool {
	isOwnTick := o.Source == FromSchedule && !o.OneOff && p.covers(o.Tick)
	return o.State == Waiting && o.Released.Before(p.Until) && o.Tick.Before(p.Until) && !isOwnTick
}

// stillConcerns reports whether the job has yet to deal with a pause that has ended.
func (p Pause) stillConcerns(j *JobState) bool {
	return !j.Next.IsZero() && j.Next.Before(p.Until) || j.has(p.hasHeld)
}

func (j *JobState) setPause(pause *Pause) {
	if j.Pause != nil || pause != nil {
		j.Pause = pause
		j.touch()
	}
}

func (a *Applier) pause(r Request, j *JobState) {
	at := a.timeOf(r)
	a.passEndedPauses(j, at)
	pause := newPause(r.Pause, at)
	if j.Pause != nil && j.Pause.Holds(at) {
		pause.Since = j.Pause.Since
	}
	j.setPause(&pause)
}

// resume ends each pause that holds the job, for this job alone.
func (a *Applier) resume(r Request, j *JobState) {
	at := a.timeOf(r)
	if !j.Paused(at) {
		return
	}
	a.passEndedPauses(j, at)
	joint := Pause{Since: at}
	for pause := range j.pauses() {
		if pause.Holds(at) {
			joint.Since = earlier(joint.Since, pause.Since)
		}
	}
	j.Exempt = j.owner.PauseCount
	j.setPause(new(joint.endedAt(at, r.CatchUp)))
}

// passEndedPauses lets the job deal with the pauses that have ended, before a request takes them from it.
func (a *Applier) passEndedPauses(j *JobState, at time.Time) {
	p := a.plannerFor(j)
	p.settleFirst(at.Add(-time.Nanosecond), stopAtPause)
	p.releaseHeld()
}

// releaseHeld begins the catch-up window anew for the runs that a pause has held.
func (p *planner) releaseHeld() {
	j := p.state
	for pause := range j.pauses() {
		if pause.Holds(p.Now) {
			continue
		}
		for i := range j.Owed {
			if o := &j.Owed[i]; pause.hasHeld(o) {
				o.Released = pause.Until
				j.touch()
			}
		}
	}
}

// followPauses comes after the due ticks are collected.
func (p *planner) followPauses() {
	j := p.state
	p.releaseHeld()
	for pause := range j.pauses() {
		if pause.Holds(p.Now) {
			p.paused = true
			p.wakeBy(pause.Until)
		}
	}
	// A custom schedule that gives no tick may be failing. When it recovers, it must not catch up on the pause.
	own := j.Pause
	mayHaveTicksLeft := own != nil && j.Next.Before(own.Until) && (!j.Next.IsZero() || p.job.Custom)
	if own != nil && !own.Holds(p.Now) && !mayHaveTicksLeft {
		j.setPause(nil)
	}
}
