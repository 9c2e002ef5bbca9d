package jobstate

import "time"

// This file keeps a job that was forgotten in one role from going on with the entry that it had left in another.

// ForgottenOwner is an entry that was dropped while it owned a job which had moved. It is a stored format.
type ForgottenOwner struct {
	Job string `json:"job"`
	// Count is that of its [Move].
	Count int64 `json:"count"`
}

// noteForgottenOwner comes before an entry is dropped.
func (s *State) noteForgottenOwner(j *JobState) {
	if j.Stored == nil && j.Stage() == Owned && j.Move.Count > 0 {
		s.ForgottenOwners = including(s.ForgottenOwners, ForgottenOwner{Job: j.name, Count: j.Move.Count})
		s.roleChanged = true
	}
}

// arriveIfForgotten lets the entry own its job as a new one, if a role has forgotten an owner that came after latest.
func (j *JobState) arriveIfForgotten(latest *JobState, others []OtherRole) (arrived bool) {
	states := []*State{j.owner}
	for _, other := range others {
		states = append(states, other.State)
	}
	var count int64
	var until time.Time
	for _, s := range states {
		for _, owner := range s.ForgottenOwners {
			if owner.Job == j.name && owner.Count >= latest.Move.Count {
				count, until = max(count, owner.Count), later(until, s.ForgottenUntil)
			}
		}
	}
	if count == 0 {
		return false
	}
	if j.Move.Count > 0 || until.After(j.Mark) {
		j.setSchedule("")
		j.advance(until, time.Time{})
	}
	if j.Move.Count > 0 { // the rest is from before the job left this role
		j.removeAll(func(o *Owed) bool { return o.HandedOn })
		j.Backfill = nil
		j.setPause(nil)
	}
	j.setMove(Move{Count: count + 1, Taken: latest.Move.Taken})
	return true
}
