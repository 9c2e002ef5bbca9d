package jobstate

import (
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// Tolerance is how late a leader may come to a tick without having missed it.
const Tolerance = time.Second

// Situation is what the leader's process knows when it plans for one job.
type Situation struct {
	Now time.Time
	// Term marks the claims, and is never 0. Identity names the process in results.
	Term     uint64
	Identity string

	// DefinedSince is when this process was given the job. A job that is not in
	// the State yet has its first tick after that.
	DefinedSince time.Time
	// AttendedSince is when the leader began to attend to its jobs with no break:
	// the start of the term, or the end of an outage, a freeze or a jump of the
	// clock. A tick that fell due later is never missed, however long it waits.
	AttendedSince time.Time
	// EnabledAt is [State.EnabledAt].
	EnabledAt time.Time
	// ForeignUntil is when Spring or client-go was last known to lead.
	ForeignUntil time.Time

	// Runs counts the job's runs in this process, of any term, whether they are
	// going or only claimed. A plan counts the ones that it claims, too.
	Runs int
	// Lateness is how late the newest of them started.
	Lateness time.Duration
	// ExtraRoom is how many more runs may start beside another run of their job.
	ExtraRoom int
	// ProcessRoom is how many more runs the limit on processes allows.
	ProcessRoom int
	// GroupRoom is how many more the job may start in its group, if it has one.
	GroupRoom int
	// TaskRoom is how many more it may start within its TaskLimit, if it has one.
	TaskRoom int
	// Target is where the job's remote work is to begin, if it has any.
	Target string

	Placement Placement
}

// missedCutoff is the latest time at which a tick that is missed can have fallen due. A put
// does not make missed ones of the ticks before it.
func (in *Situation) missedCutoff(job *Job) time.Time {
	attended := in.AttendedSince
	if job.Stored == nil {
		attended = later(attended, in.DefinedSince)
	}
	return earlier(attended, in.Now).Add(-Tolerance - time.Nanosecond)
}

// Decision lists the effects of a plan.
type Decision struct {
	// Starts are to be started, and Results reported, once the State is written.
	Starts  []Start
	Results []Result
	// CancelRuns asks to cancel the job's runs now, for the overlap policy "replace".
	CancelRuns bool

	// Mark is the job's mark after the plan.
	Mark time.Time

	// WakesForTick says that no tick was due, and that Wake is when the next one is.
	WakesForTick bool

	// The job needs a new plan at Wake unless that is zero, when there is the room
	// that it WaitsFor, and when one of its runs ends. That last plan can be left
	// out if it WakesForTick and is then [JobState.Idle].
	Wake     time.Time
	WaitsFor Room
	// WaitingSince is when the oldest run that waits for room could have started. It is zero for RoomForExtraRun.
	WaitingSince time.Time
}

// Start is a claim that is to be started.
type Start struct {
	Owed
	// Due is when it could have started.
	Due time.Time
	// Adopted says that an earlier leader may have begun the claim's remote work.
	Adopted bool
}

// planner makes one plan. Its Situation follows the runs that the plan starts.
type planner struct {
	Situation
	job   *Job
	state *JobState
	out   *Decision
	// earlierResults is how many results out had before. They are those of other requests.
	earlierResults int

	// paused says that a pause holds the job.
	paused bool
	// inBacklog says that ticks are run one at a time, whatever the overlap policy. That begins with a missed
	// tick, and ends when none is left. delayed is likewise, from a tick that has waited for a backfill's run.
	inBacklog, delayed bool
	// blocked is to become the entry's Blocked.
	blocked string
	// joining is what a tick is as it joins the queue, but for its time.
	joining Owed
}

// Plan decides what a job does now, and changes the State as if that were done.
// It overwrites out, whose slices it reuses.
func (s *State) Plan(job *Job, in Situation, out *Decision) {
	owned := s.planPlace(job, in, out)
	if !owned {
		return
	}
	p := s.newPlanner(job, in, out)
	hasTicks := !p.state.Gone() || job.Stored == nil
	if hasTicks {
		p.adoptDefinition()
		if p.waitOutsideQueue() {
			out.Mark = p.state.Mark
			return
		}
		p.collectDueTicks()
	}
	p.endDoubtedRuns()
	p.followPauses()
	p.review()
	p.serve()
	if hasTicks {
		p.findNextTick()
		p.wakeForNextTick()
		p.recordExclusion()
	}
	p.state.setBlocked(p.blocked)
	if out.WaitsFor == RoomInGroup {
		p.state.setGroupWait(job.Group, out.WaitingSince)
	} else {
		p.state.setGroupWait("", time.Time{})
	}
	if hasTicks && job.isStoredOneOff() {
		p.endOneOff()
	}
	if in.Placement.Belongs != "" {
		p.leave()
	}
	out.Mark = p.state.Mark
}

// Enter is the first step of Plan alone: it makes the job's entry agree with the
// job, and starts nothing. The job must be planned afterwards.
func (s *State) Enter(job *Job, in Situation, out *Decision) {
	owned := s.planPlace(job, in, out)
	if owned {
		p := s.newPlanner(job, in, out)
		p.adoptDefinition()
	}
}

func (s *State) newPlanner(job *Job, in Situation, out *Decision) planner {
	*out = Decision{Starts: out.Starts[:0], Results: out.Results[:0]}
	state := s.Jobs[job.Name]
	if state == nil {
		state = s.add(job.Name)
	}
	return planner{Situation: in, job: job, state: state, out: out}
}

// wakeBy asks for the next plan at t or sooner, unless t is zero.
func (p *planner) wakeBy(t time.Time) {
	if !t.IsZero() && (p.out.Wake.IsZero() || t.Before(p.out.Wake)) {
		p.out.Wake, p.out.WakesForTick = t, false
	}
}

// waitForRuns notes what, beside the end of one of the job's runs, would let it start.
func (p *planner) waitForRuns() {
	if p.job.Overlap == jobtype.OverlapAllow && p.ExtraRoom <= 0 && p.out.WaitsFor == NoRoomNeeded {
		p.out.WaitsFor = RoomForExtraRun
	}
}

func (p *planner) start(s Start) {
	if p.Runs > 0 {
		p.ExtraRoom--
	}
	p.Runs++
	p.ProcessRoom--
	p.GroupRoom--
	p.TaskRoom--
	p.Lateness = p.Now.Sub(s.Due)
	p.out.Starts = append(p.out.Starts, s)
}

// sign makes a result the planning leader's.
func (p *planner) sign(r *Result) {
	r.Identity, r.Task = p.Identity, p.job.Task()
	if !p.job.EveryReplica {
		r.Term = p.Term
	}
}
