package jobstate

import (
	"fmt"
	"slices"
	"time"
)

// This file is a move's last step: an entry reads the other roles, and takes over from the job's last owner.

// OtherRole is what a read of another role's ledger has found.
type OtherRole struct {
	Role string
	// State needs only the jobs that are to arrive. It is nil if Err is not.
	State *State
	Err   error
	// Removed says that the process does not have the role, and Led that it has a leader all the same.
	Removed, Led bool
}

// Arrive lets the entry own its job if no other role's may, and otherwise records why
// not. role is the State's. others has every other role of the process, each read
// after the stage Arriving was acknowledged. movedIn says that the job comes from one of them.
func (s *State) Arrive(name, role string, others []OtherRole) (arrived, movedIn bool) {
	j := s.Jobs[name]
	move := j.Move
	others = withoutRemoved(others) // they count only once an operator has vouched for them
	latest, obstacle := j.latestAmong(others)
	move.Obstacle, move.Unchecked = obstacle, false
	if owner := j.ownerAmong(others); owner != "" {
		move.To = owner // so the wait goes on if that role is removed
	}
	if lacking := j.uncheckedAmong(role, others, latest.Move.Count); obstacle == "" && lacking != "" {
		move.Obstacle, move.Unchecked = lacking, true
	}
	if move.Obstacle != "" {
		j.setMove(move)
		return false, false
	}

	if j.arriveIfForgotten(latest, others) {
		return true, true
	}
	switch {
	case latest != j:
		j.takeOver(latest)
	case move.Count == 0:
		j.beginAfterForgotten(others)
	}
	if latest.Move.Count > 0 {
		j.doubtIfFromBeforeLoss(latest, others)
	}
	j.setHandedOn(false)
	j.setMove(Move{Count: latest.Move.Count, Taken: latest.Move.Taken, LastTakenOver: latest != j || j.Move.LastTakenOver})
	return true, latest.Move.Count > 0
}

// latestAmong returns the entry that owned the job last, or j. obstacle is empty if no other may own it now.
func (j *JobState) latestAmong(others []OtherRole) (latest *JobState, obstacle string) {
	latest = j
	for _, other := range others {
		if other.Err != nil {
			return j, Clip(fmt.Sprintf("role %q may have it, and cannot be read: %v", other.Role, other.Err), maxErrorText)
		}
		switch entry := other.State.Jobs[j.name]; {
		case entry == nil, entry.Gone() && len(entry.Owed) == 0:
		case entry.damage != "":
			return j, fmt.Sprintf("its entry in role %q is damaged: drop that with `leadcron forget --role %s %s`", other.Role, other.Role, j.name)
		case entry.Stage() != Left:
			return j, fmt.Sprintf("role %q has not given it up. That takes a leader there which has the job in its new role, "+
				"and the end of the job's runs", other.Role)
		case entry.Move.Count > latest.Move.Count:
			latest = entry
		}
	}
	return latest, ""
}

// ownerAmong returns a role whose entry owns the job, or "".
func (j *JobState) ownerAmong(others []OtherRole) string {
	for _, other := range others {
		if other.Err != nil {
			continue
		}
		if entry := other.State.Jobs[j.name]; entry != nil && entry.Stage() == Owned && !entry.Gone() {
			return other.Role
		}
	}
	return ""
}

// uncheckedAmong returns the obstacle of a role that was not read, or "". It is one that the job's last owner
// has left it to, or that j has waited for.
func (j *JobState) uncheckedAmong(role string, others []OtherRole, count int64) string {
	read := Placement{Others: []string{role}}
	var moves []Move
	for _, other := range others {
		read.Others = append(read.Others, other.Role)
		if other.State != nil && other.State.Jobs[j.name] != nil {
			moves = append(moves, other.State.Jobs[j.name].Move)
		}
	}
	if !read.knows(j.Move) {
		return read.askForResume(j.name, j.Move)
	}
	for _, move := range moves {
		if move.Count == count && !read.knows(move) {
			return read.askForResume(j.name, move)
		}
	}
	return ""
}

// takeOver copies where the job has got to. The counts stay with the role in which the ticks were.
func (j *JobState) takeOver(from *JobState) {
	ownMark := j.Mark
	j.Schedule, j.Mark, j.Next, j.Excluded = from.Schedule, from.Mark, from.Next, from.Excluded
	j.LongSchedule, j.Zone, j.Begins, j.QueuedUntil = from.LongSchedule, from.Zone, from.Begins, from.QueuedUntil
	j.Last, j.LastSuccess, j.Failures = from.Last, from.LastSuccess, from.Failures
	j.Pause, j.Disabled = from.Pause, from.Disabled
	j.Keys = slices.Clone(from.Keys)
	// What this entry once handed on is out of date. Follow-ups that have come during the arrival
	// stay, and so does what it was owed when its role was removed, unless that was read. Of that, from has at most a copy.
	j.removeAll(func(o *Owed) bool { return o.HandedOn })
	j.takeOverBackfill(from)
	own := slices.Clone(j.Owed)
	for _, o := range slices.Backward(from.Owed) {
		switch {
		case !o.HandedOn:
		case !slices.ContainsFunc(own, o.sharesRunWith):
			j.insert(0, o)
		case o.Source == FromSchedule && o.Stretch != nil && o.LastTick().After(ownMark):
			j.insertTicksAfter(ownMark, o)
		}
	}
	j.touch()
}

// insertTicksAfter puts the end of a stretch first in the queue, or all of it if its schedule is not known.
func (j *JobState) insertTicksAfter(t time.Time, stretch Owed) {
	j.insert(0, stretch)
	s, _ := j.jobOfEntry().scheduleNamed(stretch.Stretch.Schedule)
	if j.cut(0, t, s) {
		j.remove(0)
	}
}

// takeOverBackfill lets one go on that the removal of this role has cut off, unless a later one is going.
func (j *JobState) takeOverBackfill(from *JobState) {
	if j.Backfilling() && !from.Backfilling() {
		return
	}
	j.removeAll((*Owed).isUnstartedBackfill)
	j.Backfill = nil
	if from.Backfill != nil {
		j.Backfill = new(*from.Backfill)
	}
}

func (o *Owed) sharesRunWith(other Owed) bool {
	return o.Request == other.Request && o.Variant == other.Variant && !o.Tick.After(other.LastTick()) && !other.Tick.After(o.LastTick())
}

// beginAfterForgotten keeps a new job from catching up on what another role has run and then forgotten.
func (j *JobState) beginAfterForgotten(others []OtherRole) {
	for _, other := range others {
		if j.Move.Obstacle != "" && other.State.ForgottenUntil.After(j.Mark) {
			j.setSchedule("")
			j.advance(other.State.ForgottenUntil, time.Time{})
		}
	}
}
