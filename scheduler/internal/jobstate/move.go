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
// If a role is removed while its entry owns a job, an operator can resume the job in another
// role. The removed role's entry is then out of date, should that role come back. So a
// process looks for a later owner before it first runs a job in a further role.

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
	// Count is how often the job had been given up when this entry last owned it, that
	// time included. The entry with the highest has the job's latest state.
	// A resume in the place of a removed role raises it to the Unix time.
	Count int64 `json:"count,omitempty"`
	// LastTakenOver says that the entry's last result is a copy of another role's.
	LastTakenOver bool `json:"lastTakenOver,omitempty"`
	// Obstacle says why the job cannot arrive. Unchecked says that an operator must decide.
	Obstacle  string `json:"obstacle,omitempty"`
	Unchecked bool   `json:"unchecked,omitempty"`
}

// Stage returns where the entry is in a move.
func (j *JobState) Stage() MoveStage { return j.Move.Stage }

// Elsewhere reports whether the job is another role's, and this role's leader does not want it.
func (j *JobState) Elsewhere() bool {
	return (j.Stage() == Left || j.Stage() == Leaving) && j.Move.Obstacle == ""
}

func (j *JobState) setMove(move Move) {
	if move != j.Move {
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

// wasInRemovedRole is why an unchecked owner stops a backfill: the last owner may have run the rest.
const wasInRemovedRole = "the job has been in a role that was removed"

// ownedUnchecked returns the move of an entry that gets its job on an operator's word.
// The last owner cannot be read, so the count must pass any that it may have.
func (m Move) ownedUnchecked(now time.Time) Move { return Move{Count: max(m.Count+1, now.Unix())} }

// ArriveAgainIfSuperseded takes a job from its entry if one of others has owned it
// since. It returns that role, or "". A role that could not be read is passed over.
func (s *State) ArriveAgainIfSuperseded(name string, others []OtherRole) (role string) {
	j := s.Jobs[name]
	for _, other := range others {
		if other.Err != nil || other.State.Jobs[name] == nil {
			continue
		}
		entry := other.State.Jobs[name]
		if entry.Stored == nil && entry.Move.Count > j.Move.Count {
			j.hold(Move{Stage: Arriving, To: other.Role, Count: j.Move.Count})
			return other.Role
		}
	}
	return ""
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
		move.Obstacle, move.Unchecked = uncheckedRole(j.name, move.To), true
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
	if place.knows(move) { // a role that this leader lacks may still run the job
		move.To = place.Belongs
	}
	move.Obstacle, move.Unchecked = "", false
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

func uncheckedRole(job, role string) string {
	return fmt.Sprintf("it was in role %q, which the leader does not have and so cannot check. Put that role back in leader.roles "+
		"until the job has moved; or, once no replica with that role is left, run `leadcron resume %s`", role, job)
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
	if pause, wide, paused := j.PausedBy(p.Now); paused && wide != nil { // the next role may be newer than the pause
		j.setPause(&pause)
	}
	j.setHandedOn(true)
	p.out.Wake, p.out.WaitsFor = time.Time{}, NoRoomNeeded
	j.hold(Move{Stage: Leaving, To: p.Placement.Belongs, Count: j.Move.Count + 1, LastTakenOver: j.Move.LastTakenOver})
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

// OtherRole is what a read of another role's ledger has found.
type OtherRole struct {
	Role string
	// State needs only the jobs that are to arrive. It is nil if Err is not.
	State *State
	Err   error
}

// Arrive lets the entry own its job if no other role's may, and otherwise records why
// not. role is the State's. others has every other role of the process, each read
// after the stage Arriving was acknowledged. movedIn says that the job comes from one of them.
func (s *State) Arrive(name, role string, others []OtherRole) (arrived, movedIn bool) {
	j := s.Jobs[name]
	move := j.Move
	latest, obstacle := j.latestAmong(others)
	move.Obstacle, move.Unchecked = obstacle, false
	if owner := j.ownerAmong(others); owner != "" {
		move.To = owner // so the wait goes on if that role is removed
	}
	if lacking := j.uncheckedAmong(role, others, latest.Move.Count); obstacle == "" && lacking != "" {
		move.Obstacle, move.Unchecked = uncheckedRole(name, lacking), true
	}
	if move.Obstacle != "" {
		j.setMove(move)
		return false, false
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
	j.setMove(Move{Count: latest.Move.Count, LastTakenOver: latest != j || j.Move.LastTakenOver})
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

// uncheckedAmong returns a role that was not read, or "". It is one that the job's last owner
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
		return j.Move.To
	}
	for _, move := range moves {
		if move.Count == count && !read.knows(move) {
			return move.To
		}
	}
	return ""
}

// takeOver copies where the job has got to. The counts stay with the role in which the ticks were.
func (j *JobState) takeOver(from *JobState) {
	j.Schedule, j.Mark, j.Next, j.Excluded = from.Schedule, from.Mark, from.Next, from.Excluded
	j.LongSchedule, j.Zone, j.Begins, j.QueuedInFormat2 = from.LongSchedule, from.Zone, from.Begins, from.QueuedInFormat2
	j.Last, j.LastSuccess, j.Failures = from.Last, from.LastSuccess, from.Failures
	j.Pause, j.Disabled = from.Pause, from.Disabled
	j.Keys = slices.Clone(from.Keys)
	// What this entry once handed on is out of date. Follow-ups that have come during the arrival
	// stay, and so does what it was owed when its role was removed. Of that, from has at most a copy.
	j.removeAll(func(o *Owed) bool { return o.HandedOn })
	j.takeOverBackfill(from)
	own := slices.Clone(j.Owed)
	for _, o := range slices.Backward(from.Owed) {
		if o.HandedOn && !slices.ContainsFunc(own, o.sharesRunWith) {
			j.insert(0, o)
		}
	}
	j.touch()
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

// applyToMoving answers a request about a job that the entry does not own.
func (a *Applier) applyToMoving(r Request, j *JobState) Answer {
	switch {
	case j.Move.Unchecked && (r.Kind == RequestResume || r.Kind == RequestRewind):
		a.takeUnchecked(r, j)
		return Answer{}
	case j.Elsewhere():
		return Answer{UnknownJob: true, Refusal: fmt.Sprintf("it is in role %q", j.Move.To)}
	}
	return Answer{Refusal: fmt.Sprintf("job %q is moving to this role: try again once it has arrived", j.name)}
}

// takeUnchecked gives the entry its job, since an operator vouches that no other role runs it. It goes
// on from now. What it was owed may have run in the removed role, and is kept for the operator to decide.
func (a *Applier) takeUnchecked(r Request, j *JobState) {
	p, at := a.plannerFor(j), a.timeOf(r)
	p.skipThrough(p.storedSchedule(), at, skipPaused)
	if j.Next.IsZero() {
		j.advance(at, time.Time{})
	}
	j.stopBackfill(wasInRemovedRole, a.now)
	isInDoubt := func(o *Owed) bool { return o.HandedOn && o.Active() }
	for i := j.first(isInDoubt); i >= 0; i = j.first(isInDoubt) {
		result := j.Owed[i].skipped(j.name, skipMayHaveRun)
		result.Kept = true
		p.end(i, result, "")
	}
	j.setHandedOn(false)
	j.setMove(j.Move.ownedUnchecked(a.now))
	a.resume(r, j)
}
