package jobstate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file is how a job leaves a role that was removed before it had given the job up.
//
// No leader will ever write "left" there. An operator's resume vouches in its place that no replica
// has the role. The job's new leader then reads that role's ledger, treats the entry as if it had
// left, and the job arrives in the usual way. Only a second resume goes on without a role that cannot be read.
//
// Nobody writes to the removed role, so its entry is out of date should the role come back. A
// process therefore looks for a later owner before it first plans a job that a further role owns.

// Vouch is an operator's word that no replica has a role which the job's leader lacks. It is a stored format.
type Vouch struct {
	At time.Time `json:"at"`
	// CatchUp is that of the pause which the resume ends.
	CatchUp bool `json:"catchUp,omitempty"`
	// Again says that the operator has seen an obstacle since, and wants the job to arrive all the same.
	Again bool `json:"again,omitempty"`
}

// wasInRemovedRole is why a backfill stops if the last owner cannot be read: that may have run the rest.
const wasInRemovedRole = "the job has been in a role that was removed"

// Roles returns those that the entry names as having had the job.
func (m Move) Roles() []string {
	if m.To == "" {
		return m.Also
	}
	return append([]string{m.To}, m.Also...)
}

// including returns a list with item as well. That may cost it the oldest.
func including[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return lastOf(slices.Concat(list, []T{item}), maxRemovedRoles)
}

// lastOf returns at most n items from the end of a list.
func lastOf[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

// ownedUnchecked returns the move of an entry that gets its job on an operator's word. The count
// must pass any that a removed role may have, or may reach if it comes back and gives the job up.
func (m Move) ownedUnchecked(now time.Time) Move {
	return Move{Count: max(m.Count+1, now.Unix()), Taken: m.Taken, LastTakenOver: m.LastTakenOver}
}

// askForResume is the obstacle of a job whose move names roles that the leader lacks.
func (p Placement) askForResume(job string, move Move) string {
	var lacking []string
	for _, role := range move.Roles() {
		if !slices.Contains(p.Others, role) {
			lacking = append(lacking, strconv.Quote(role))
		}
	}
	return fmt.Sprintf("it was in role %s, which the leader does not have, and another replica may. Put that role back in leader.roles "+
		"until the job has moved; or, once no replica with that role is left, run `leadcron resume %s`", strings.Join(lacking, " or "), job)
}

// vouch answers a resume of a job that waits for an operator.
func (a *Applier) vouch(r Request, j *JobState) {
	move := j.Move
	vouch := Vouch{At: a.timeOf(r), CatchUp: r.CatchUp}
	if first := move.Vouch; first != nil {
		vouch = Vouch{At: first.At, CatchUp: first.CatchUp || r.CatchUp, Again: true}
	}
	move.Stage, move.Vouch = Arriving, &vouch
	move.Obstacle, move.Unchecked = "it was resumed, and its leader has yet to read the role that was removed", false
	j.setMove(move)
}

// ArriveAfterResume is [State.Arrive] for an entry with a Vouch. others also has each removed role that
// an entry of the job names, and all were read after the Vouch was acknowledged. It changes their entries of the job.
func (a *Applier) ArriveAfterResume(name, role string, others []OtherRole) (arrived bool) {
	j := a.state.Jobs[name]
	move, vouch := j.Move, *j.Move.Vouch
	read := withoutRemoved(others)
	if j.ownerAmong(read) != "" { // that role may be removed later, and nobody has vouched for it
		move.Vouch = nil
		for _, named := range move.Roles() {
			move.Also = including(move.Also, named)
		}
		j.setMove(move)
		arrived, _ = a.state.Arrive(name, role, read)
		return arrived
	}

	isBlind := false
	var inDoubtUntil time.Time
	for _, removed := range j.removedAmong(others) {
		if obstacle := removed.obstacleTo(name); obstacle != "" && !vouch.Again {
			move.Obstacle, move.Unchecked = obstacle, true
			j.setMove(move)
			return false
		}
		if removed.whyUnreadable(name) != "" {
			isBlind = true
			read = append(read, OtherRole{Role: removed.Role, State: &State{}})
			continue
		}
		if entry := removed.State.Jobs[name]; entry != nil && entry.Stage() == Owned {
			inDoubtUntil = later(inDoubtUntil, entry.InDoubtUntil)
		}
		removed.State.giveUpForRemovedRole(name, vouch.At)
		read = append(read, OtherRole{Role: removed.Role, State: removed.State})
	}

	own := slices.DeleteFunc(slices.Clone(j.Owed), func(o Owed) bool { return o.HandedOn })
	if arrived, _ = a.state.Arrive(name, role, read); !arrived {
		return false
	}
	j.setMove(j.Move.ownedUnchecked(a.now))
	if j.Pause != nil && j.Pause.Holds(vouch.At) {
		j.setPause(new(j.Pause.endedAt(vouch.At, vouch.CatchUp)))
	}
	j.setInDoubtUntil(later(j.InDoubtUntil, inDoubtUntil))
	if isBlind {
		a.plannerFor(j).doubtAllBut(own, vouch.At)
	}
	return true
}

func withoutRemoved(others []OtherRole) []OtherRole {
	return slices.DeleteFunc(slices.Clone(others), func(other OtherRole) bool { return other.Removed })
}

// removedAmong returns the removed roles that an entry of the job names. The rest were read for other jobs.
func (j *JobState) removedAmong(others []OtherRole) []OtherRole {
	named := j.Move.Roles()
	for _, other := range others {
		if other.Err == nil && other.State.Jobs[j.name] != nil {
			named = slices.Concat(named, other.State.Jobs[j.name].Move.Roles())
		}
	}
	return slices.DeleteFunc(slices.Clone(others), func(other OtherRole) bool { return !other.Removed || !slices.Contains(named, other.Role) })
}

// whyUnreadable returns "" if a removed role tells all that it had of a job. No leader will mend its ledger.
func (o OtherRole) whyUnreadable(job string) string {
	switch {
	case o.Err != nil:
		return o.Err.Error()
	case o.State.Damage != nil:
		return o.State.Damage.Cause
	case o.State.Loss != nil && o.State.Loss.Marking:
		return o.State.Loss.Cause
	}
	return o.State.Jobs[job].Damage()
}

// obstacleTo says why one resume does not take a job from a removed role, or returns "".
func (o OtherRole) obstacleTo(job string) string {
	if why := o.whyUnreadable(job); why != "" {
		return fmt.Sprintf("the removed role %q cannot be read: %s. The job arrives once it can. To go on without what the job is owed there, "+
			"run `leadcron resume %s` again", o.Role, Clip(why, maxErrorText), job)
	}
	if o.Led {
		return fmt.Sprintf("the removed role %q still has a leader. The job arrives once it has none. If that leader is another service's, "+
			"run `leadcron resume %s` again", o.Role, job)
	}
	return ""
}

// giveUpForRemovedRole does to a State that was only read what its leader would have done.
func (s *State) giveUpForRemovedRole(name string, now time.Time) {
	j := s.Jobs[name]
	switch {
	case j == nil:
		return
	case j.Stored != nil: // another job of that name, which stays
		delete(s.Jobs, name)
		return
	case j.Stage() == Owned:
		for i := j.first((*Owed).Going); i >= 0; i = j.first((*Owed).Going) {
			j.interrupt(i, now, false)
		}
		j.Move.Taken = including(j.Move.Taken, j.Move.Count)
		j.handOn("", now)
	}
	j.Move.Stage = Left
}

// doubtAllBut is for a job that arrives although a role cannot be read. That role may have
// run all that the job was owed up to the given time, but for own, which has never left this role.
func (p *planner) doubtAllBut(own []Owed, until time.Time) {
	j := p.state
	j.stopBackfill(wasInRemovedRole, p.Now)
	isInDoubt := func(o *Owed) bool { return o.Active() && !slices.ContainsFunc(own, o.sharesRunWith) }
	for i := j.first(isInDoubt); i >= 0; i = j.first(isInDoubt) {
		result := j.Owed[i].skipped(j.name, skipMayHaveRun)
		result.Kept = true
		p.end(i, result, "")
	}
	// The next plan deals with the ticks. It spares follow-ups that are due later.
	j.setInDoubtUntil(later(j.InDoubtUntil, until))
	for i := range j.Owed {
		if o := &j.Owed[i]; o.isUnstartedFollowUp() {
			o.From = later(o.From, until.Add(time.Millisecond))
		}
	}
}

// ArriveAgainIfSuperseded takes a job from its entry if one of others has owned it
// since. It returns that role, or "". A role that could not be read is passed over.
func (s *State) ArriveAgainIfSuperseded(name string, others []OtherRole) (role string) {
	j := s.Jobs[name]
	for _, other := range others {
		if !j.isSupersededIn(other) {
			continue
		}
		if s.WasTaken(name, others) {
			j.setHandedOn(true)
		}
		j.hold(Move{Stage: Arriving, To: other.Role, Count: j.Move.Count, Taken: j.Move.Taken})
		return other.Role
	}
	return ""
}

// WasTaken reports whether a later owner has read the job's entry, and so has taken over what that is owed.
func (s *State) WasTaken(name string, others []OtherRole) bool {
	j := s.Jobs[name]
	return slices.ContainsFunc(others, func(other OtherRole) bool {
		return j.isSupersededIn(other) && slices.Contains(other.State.Jobs[name].Move.Taken, j.Move.Count)
	})
}

func (j *JobState) isSupersededIn(other OtherRole) bool {
	if other.Err != nil {
		return false
	}
	entry := other.State.Jobs[j.name]
	return entry != nil && entry.Stored == nil && entry.Move.Count > j.Move.Count
}
