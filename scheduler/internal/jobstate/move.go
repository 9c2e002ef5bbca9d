package jobstate

import (
	"fmt"
	"slices"
	"time"
)

// This file is how a job changes its role. Each role has its own ledger, and during a
// rollout their leaders may disagree about where a job belongs. So at most one ledger's
// entry may own the job, and only an entry that owns it claims ticks.
//
//	         ┌─ no run is going any more ──► leaving ── that write is acknowledged ─┐
//	owned ───┘                                  │                                   ▼
//	  ▲                                         ▼                                  left
//	  └─ that write is acknowledged, and ─── arriving ◄── the leader has the job ───┘
//	     then every other role's entry                    in its own role
//	     is read, and is left or missing
//
// Two roles cannot both come to own a job: each writes "arriving" before it reads the
// other's entry. "Left" follows an acknowledged "leaving", so a reader that sees it may rely
// on the mark even if the backend later loses that write. The entry that arrives goes on from
// the mark of the last owner, and takes over its queue.
//
// The main role has an entry that has left for every job of a further role. That stops
// a leader which does not have that role, and so could not read its ledger.
//
// move_removed.go has the rules for a role that is removed while its entry owns a job.

// MoveStage is a state of the drawing above.
type MoveStage string

// The stages.
const (
	Owned    MoveStage = ""
	Leaving  MoveStage = "leaving"
	Left     MoveStage = "left"
	Arriving MoveStage = "arriving"
)

// movePoll is how soon a job is planned again that leaves after the one that it follows.
const movePoll = 250 * time.Millisecond

// Move is an entry's part in its job's changes of role. It is a stored format.
type Move struct {
	Stage MoveStage `json:"at,omitempty"`
	// To is the role that a leader last had the job in, or found it in, other than this one.
	To string `json:"to,omitempty"`
	// Also has the roles that a leader has had the job in while it lacked To, the oldest first.
	Also []string `json:"also,omitempty"`
	// Count is how often the job had been given up when this entry last owned it, that
	// time included. The entry with the highest has the job's latest state.
	// A resume in the place of a removed role raises it to the Unix time.
	Count int64 `json:"count,omitempty"`
	// Taken has the Count of each removed role's entry whose queue the job has taken along.
	Taken []int64 `json:"taken,omitempty"`
	// LastTakenOver says that the entry's last result is a copy of another role's.
	LastTakenOver bool `json:"lastTakenOver,omitempty"`
	// Obstacle says why the job cannot arrive. Unchecked says that an operator must decide.
	Obstacle  string `json:"obstacle,omitempty"`
	Unchecked bool   `json:"unchecked,omitempty"`
	// Vouch is nil unless an operator has decided, and the job is arriving.
	Vouch *Vouch `json:"vouch,omitempty"`
}

// Equal reports whether two moves say the same.
func (m Move) Equal(other Move) bool {
	isSameVouch := m.Vouch == other.Vouch || m.Vouch != nil && other.Vouch != nil && *m.Vouch == *other.Vouch
	return m.Stage == other.Stage && m.To == other.To && slices.Equal(m.Also, other.Also) &&
		m.Count == other.Count && slices.Equal(m.Taken, other.Taken) && m.LastTakenOver == other.LastTakenOver &&
		m.Obstacle == other.Obstacle && m.Unchecked == other.Unchecked && isSameVouch
}

// Stage returns where the entry is in a move.
func (j *JobState) Stage() MoveStage { return j.Move.Stage }

// Elsewhere reports whether the job is another role's, and this role's leader does not want it.
func (j *JobState) Elsewhere() bool {
	return (j.Stage() == Left || j.Stage() == Leaving) && j.Move.Obstacle == ""
}

func (j *JobState) setMove(move Move) {
	if !move.Equal(j.Move) {
		j.Move = move
		j.touchUrgently()
	}
}

// hold takes the job from the entry.
func (j *JobState) hold(move Move) {
	j.stopWaiting()
	j.setMove(move)
}

// Placement is what a leader knows of the roles, for one job.
type Placement struct {
	// Belongs is the job's role if that is not the leader's, and otherwise empty.
	Belongs string
	// Others names the process's roles, but for the leader's.
	Others []string
	// Main says that the leader's role is the main one.
	Main bool
}

// planPlace takes the job's entry a step toward where the job belongs. It reports
// whether the entry owns the job, so that the plan goes on.
func (s *State) planPlace(job *Job, in Situation, out *Decision) (owned bool) {
	entry := s.Jobs[job.Name]
	if entry.Damage() != "" {
		*out = Decision{Starts: out.Starts[:0], Results: out.Results[:0]}
		return false
	}
	// A configured job is new to the entry also if that is a stored job's.
	isNew := entry == nil || entry.Stored != nil && in.Placement.Belongs == ""
	needsNoCheck := len(in.Placement.Others) == 0 || job.Stored != nil
	if isNew && needsNoCheck || !isNew && entry.Stage() == Owned {
		return true
	}
	*out = Decision{Starts: out.Starts[:0], Results: out.Results[:0]}
	switch {
	case isNew && in.Placement.Belongs == "":
		p := s.newPlanner(job, in, out)
		p.adoptDefinition()
		p.state.hold(Move{Stage: Arriving})
	case entry == nil && in.Placement.Main:
		entry = s.add(job.Name)
		entry.advance(in.Now.Truncate(time.Millisecond), time.Time{})
		entry.hold(Move{Stage: Left, To: in.Placement.Belongs})
	case entry == nil:
	case in.Placement.Belongs == "":
		entry.beginArrival(job, in.Placement)
	default:
		entry.stayAway(in.Placement)
		p := s.newPlanner(job, in, out)
		p.endFollowUpsOfArrival()
	}
	return false
}

// knows reports whether the leader can read the role that a move names.
func (p Placement) knows(move Move) bool { return move.To == "" || slices.Contains(p.Others, move.To) }

func (j *JobState) beginArrival(job *Job, place Placement) {
	j.noteKnown(job.After)
	move := j.Move
	switch {
	case move.Stage == Arriving:
	case !place.knows(move):
		// The entry stays as it is, so that the role which it has left for can still take the job.
		move.Obstacle, move.Unchecked = place.askForResume(j.name, move), true
	default:
		move.Stage, move.Obstacle, move.Unchecked = Arriving, "", false
	}
	j.setMove(move)
}

func (j *JobState) stayAway(place Placement) {
	j.noteKnown("")
	move := j.Move
	if move.Stage == Arriving {
		move.Stage = Leaving
	}
	if place.knows(move) {
		move.To = place.Belongs
	} else { // a role that this leader lacks may still run the job
		move.Also = including(move.Also, place.Belongs)
	}
	move.Obstacle, move.Unchecked, move.Vouch = "", false, nil
	j.setMove(move)
}

// endFollowUpsOfArrival is for a move that was rolled back. Where the job stays, it does not come after this role's job.
func (p *planner) endFollowUpsOfArrival() {
	isLeftOver := func(o *Owed) bool { return o.isUnstartedFollowUp() && !o.HandedOn }
	for i := p.state.first(isLeftOver); i >= 0; i = p.state.first(isLeftOver) {
		p.skip(i, skipChanged)
	}
}

// noteKnown records that the leader has the job. Follow-ups of after wait until it has arrived.
func (j *JobState) noteKnown(after string) {
	if !j.UnknownSince.IsZero() {
		j.setUnknownSince(time.Time{})
	}
	if j.After != after {
		j.setAfter(after)
	}
}

// leave gives the job up once none of its runs is going. What waits goes with it.
func (p *planner) leave() {
	j := p.state
	if p.Runs > 0 || j.isRunning() {
		return
	}
	if upstream := j.owner.Jobs[j.After]; j.After != "" && upstream != nil && upstream.Stage() == Owned && !upstream.Unknown() {
		p.wakeBy(p.Now.Add(movePoll)) // a run of that job may yet succeed in this role
		return
	}
	p.out.Wake, p.out.WaitsFor = time.Time{}, NoRoomNeeded
	j.handOn(p.Placement.Belongs, p.Now)
}

// handOn needs an entry that owns its job, and has no run going.
func (j *JobState) handOn(to string, now time.Time) {
	if pause, wide, paused := j.PausedBy(now); paused && wide != nil { // the next role may be newer than the pause
		j.setPause(&pause)
	}
	j.setHandedOn(true)
	j.hold(Move{Stage: Leaving, To: to, Count: j.Move.Count + 1, Taken: j.Move.Taken, LastTakenOver: j.Move.LastTakenOver})
	j.noteKnown("")
}

func (j *JobState) setHandedOn(handedOn bool) {
	for i := range j.Owed {
		j.Owed[i].HandedOn = handedOn
	}
	j.touch()
}

// FinishLeaving is for a job whose stage Leaving is in an acknowledged write.
func (s *State) FinishLeaving(name string) {
	j := s.Jobs[name]
	move := j.Move
	move.Stage = Left
	j.setMove(move)
}

// applyToMoving answers a request about a job that the entry does not own.
func (a *Applier) applyToMoving(r Request, j *JobState) Answer {
	isResume := r.Kind == RequestResume || r.Kind == RequestRewind
	switch {
	case isResume && j.Move.Unchecked:
		a.vouch(r, j)
		return Answer{}
	case isResume && j.Move.Vouch != nil: // it counts as a second one only after an obstacle
		return Answer{}
	case j.Elsewhere():
		return Answer{UnknownJob: true, Refusal: fmt.Sprintf("it is in role %q", j.Move.To)}
	}
	return Answer{Refusal: fmt.Sprintf("job %q is moving to this role: try again once it has arrived", j.name)}
}
