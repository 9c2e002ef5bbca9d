package engine

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file takes those steps of a job's change of role which follow an acknowledged
// write. jobstate/move.go has the rules.

const (
	// arrivalTimeout bounds a read of the other roles for jobs that are arriving.
	arrivalTimeout = 10 * time.Second
	// confirmTimeout bounds one that holds up the role's ticks.
	confirmTimeout = 2 * time.Second
	// The wait between the reads for arrivals doubles from the first of these to the second.
	firstArrivalWait, longestArrivalWait = 250 * time.Millisecond, 4 * time.Second
)

// OtherRolesQuery asks for the entries that the other roles have of some jobs.
type OtherRolesQuery struct {
	// Jobs is in order. It never changes.
	Jobs []string
	// Timeout is when a role that has not answered counts as unreadable.
	Timeout time.Duration

	// role is the one that asks. withRemoved says that it also wants the roles which
	// its process lacks, and named has those that its own entries name. They never change.
	role        string
	withRemoved bool
	named       []string

	// outdated names those of Jobs that have not been arriving ever since before the query.
	outdated map[string]bool
	answered bool
	found    []jobstate.OtherRole
}

// RemovedRoles returns, in order, the roles that are still to be read. found has each other role of the
// process, and the removed ones that were read so far. Any goroutine may call it.
func (q *OtherRolesQuery) RemovedRoles(found []jobstate.OtherRole) []string {
	if !q.withRemoved {
		return nil
	}
	named, read := slices.Clone(q.named), []string{q.role}
	for _, other := range found {
		read = append(read, other.Role)
		if other.Err == nil {
			named = append(named, rolesNamedIn(other.State, q.Jobs)...)
		}
	}
	slices.Sort(named)
	return slices.DeleteFunc(slices.Compact(named), func(role string) bool { return slices.Contains(read, role) })
}

func rolesNamedIn(state *jobstate.State, jobs []string) (roles []string) {
	for _, job := range jobs {
		if entry := state.Jobs[job]; entry != nil {
			roles = append(roles, entry.Move.Roles()...)
		}
	}
	return roles
}

// moves is what the engine knows of the jobs that change their role.
type moves struct {
	// pending names the jobs whose entries are leaving or arriving.
	pending map[string]bool
	// arrivals is the query for arriving jobs that is in flight, or nil. The next may
	// begin at nextRead, on the monotonic clock, and after one that fails there is a wait of wait.
	arrivals *OtherRolesQuery
	nextRead time.Time
	wait     time.Duration

	// confirmed names the jobs of a further role for which this process has looked at the other roles.
	confirmed map[string]bool
	// mayLeave names the jobs of other roles for which this term has looked, and found their queues to be still its own.
	mayLeave map[string]bool
	// confirmation is the query that confirmOwners waits for, or nil.
	confirmation *OtherRolesQuery
}

func newMoves(confirmed map[string]bool) moves {
	if confirmed == nil {
		confirmed = map[string]bool{}
	}
	return moves{pending: map[string]bool{}, confirmed: confirmed, mayLeave: map[string]bool{}}
}

// noteStage follows a plan. entry may be nil.
func (m *moves) noteStage(job string, entry *jobstate.JobState) {
	if entry == nil {
		return
	}
	stage := entry.Stage()
	if stage != jobstate.Arriving && m.arrivals != nil {
		m.arrivals.outdated[job] = true
	}
	if (stage == jobstate.Arriving || stage == jobstate.Leaving) && !m.pending[job] {
		m.pending[job] = true
		m.nextRead, m.wait = time.Time{}, firstArrivalWait
	}
}

// noteResume comes before a resume is applied. Only a later read shows what a removed role was left with.
func (m *moves) noteResume(job string, entry *jobstate.JobState) {
	if entry == nil || !entry.Move.Unchecked {
		return
	}
	if m.arrivals != nil {
		m.arrivals.outdated[job] = true
	}
	m.nextRead, m.wait = time.Time{}, firstArrivalWait
}

// reset is for a state that was read anew. Its plans find the moves again.
func (m *moves) reset() {
	clear(m.pending)
	if m.arrivals != nil {
		for _, job := range m.arrivals.Jobs {
			m.arrivals.outdated[job] = true
		}
	}
}

// pendingJobs is in order.
func (m *moves) pendingJobs() []string {
	if len(m.pending) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m.pending))
}

// waitForWrite reports whether the next step of a move waits for a write.
func (m *moves) waitForWrite(state *jobstate.State) bool {
	return slices.ContainsFunc(m.pendingJobs(), state.JobChanged)
}

// putOffNextRead follows a query after which a job still cannot arrive.
func (m *moves) putOffNextRead(now Now) {
	if !m.nextRead.After(now.Monotonic) {
		m.nextRead = now.Monotonic.Add(m.wait)
		m.wait = min(2*m.wait, longestArrivalWait)
	}
}

// timeToNextRead is how long arrivals wait for their next query, or LongestWait if none does.
func (m *moves) timeToNextRead(now Now) time.Duration {
	if len(m.pending) > 0 && m.nextRead.After(now.Monotonic) {
		return m.nextRead.Sub(now.Monotonic)
	}
	return LongestWait
}

// placementOf says where a job belongs, as this role sees it.
func (e *Engine) placementOf(job *Definition) jobstate.Placement {
	place := e.config.Placement
	if job.task == nil && job.home != e.config.Role && !e.isLocal() {
		place.Belongs = job.home
	}
	return place
}

// mayRunHere is false for a job of another role, unless this one has yet to give it up.
func (e *Engine) mayRunHere(s *slot) bool {
	entry := e.state.Jobs[s.name]
	return e.placementOf(s.job).Belongs == "" || entry != nil && entry.Stage() == jobstate.Owned
}

func (e *Engine) askOtherRoles(jobs []string, timeout time.Duration, withRemoved bool) *OtherRolesQuery {
	query := &OtherRolesQuery{
		Jobs: jobs, Timeout: timeout, outdated: map[string]bool{},
		role: e.config.Role, withRemoved: withRemoved, named: rolesNamedIn(e.state, jobs),
	}
	e.effects.ReadOtherRoles = append(e.effects.ReadOtherRoles, query)
	return query
}

// advanceMoves needs an engine with no write in flight, so that an entry with no change is an acknowledged one.
func (e *Engine) advanceMoves() {
	m := &e.moves
	if m.arrivals != nil && m.arrivals.answered {
		e.finishArrivals()
	}
	var arriving []string
	for _, name := range m.pendingJobs() {
		entry, s := e.state.Jobs[name], e.agenda.find(name)
		switch {
		case entry == nil || s == nil || s.job == nil:
			delete(m.pending, name)
		case e.state.JobChanged(name) || s.changed:
		case entry.Stage() == jobstate.Arriving:
			arriving = append(arriving, name)
		case entry.Stage() == jobstate.Leaving:
			e.state.FinishLeaving(name)
			e.logJob(slog.LevelInfo, "the job has left for another role", name, slog.String("to", entry.Move.To))
			e.timer.hurry() // another role's leader waits for this write
			delete(m.pending, name)
		default:
			delete(m.pending, name)
		}
	}
	if len(arriving) > 0 && m.arrivals == nil && !e.time.Monotonic.Before(m.nextRead) {
		wasResumed := func(job string) bool { return e.state.Jobs[job].Move.Vouch != nil }
		m.arrivals = e.askOtherRoles(arriving, arrivalTimeout, slices.ContainsFunc(arriving, wasResumed))
	}
}

func (e *Engine) finishArrivals() {
	m := &e.moves
	query := m.arrivals
	m.arrivals = nil
	for _, name := range query.Jobs {
		entry, s := e.state.Jobs[name], e.agenda.find(name)
		if query.outdated[name] || entry == nil || entry.Stage() != jobstate.Arriving || s == nil || s.job == nil {
			continue
		}
		hasWaited := entry.Move.Obstacle != ""
		arrived, movedIn := e.arrive(name, query.found)
		if !arrived {
			m.putOffNextRead(e.time.Now)
			if !hasWaited {
				e.logJob(slog.LevelWarn, "the job waits to arrive in its role", name, slog.String("reason", entry.Move.Obstacle))
			}
			continue
		}
		delete(m.pending, name)
		m.confirmed[name] = true
		e.agenda.planSoon(s)
		if movedIn {
			e.logJob(slog.LevelInfo, "the job has arrived from another role", name)
		}
		if movedIn || hasWaited {
			s.arrived = e.time.Wall
		}
	}
}

func (e *Engine) arrive(job string, others []jobstate.OtherRole) (arrived, movedIn bool) {
	if e.state.Jobs[job].Move.Vouch == nil {
		return e.state.Arrive(job, e.config.Role, others)
	}
	applier := e.state.NewApplier(e.time.Wall, e.store.Limits)
	applier.Leader = leaderView{e}
	arrived = applier.ArriveAfterResume(job, e.config.Role, others)
	e.batch.decided = append(e.batch.decided, applier.Results()...)
	return arrived, arrived
}

// confirmOwners reports whether the engine may plan. A further role may have been out of the config, and
// its jobs resumed elsewhere. An operator does that only while no replica has the role, so
// one look in the life of a process is enough.
func (e *Engine) confirmOwners() (confirmed bool) {
	m := &e.moves
	if e.config.Placement.Main || len(e.config.Placement.Others) == 0 {
		return true
	}
	if m.confirmation != nil {
		if !m.confirmation.answered {
			return false
		}
		e.finishConfirmation()
	}
	var unconfirmed []string
	for _, s := range e.agenda.changed {
		if s.configured != nil && !m.confirmed[s.name] && e.ownsConfigured(s.name) && (e.isHomeOf(s.name) || !m.mayLeave[s.name]) {
			unconfirmed = append(unconfirmed, s.name)
		}
	}
	if len(unconfirmed) > 0 {
		slices.Sort(unconfirmed)
		m.confirmation = e.askOtherRoles(slices.Compact(unconfirmed), confirmTimeout, true)
	}
	return len(unconfirmed) == 0
}

func (e *Engine) isHomeOf(job string) bool {
	s := e.agenda.find(job)
	return s != nil && s.configured != nil && s.configured.home == e.config.Role
}

func (e *Engine) ownsConfigured(job string) bool {
	entry := e.state.Jobs[job]
	return entry != nil && entry.Stored == nil && entry.Stage() == jobstate.Owned
}

func (e *Engine) finishConfirmation() {
	query := e.moves.confirmation
	e.moves.confirmation = nil
	for _, other := range query.found {
		if other.Err != nil && !other.Removed { // a removed role's rights often go with it
			e.log(slog.LevelWarn, "another role cannot be read, so this one takes its jobs to be still its own", slog.String("other", other.Role), slog.Any("err", other.Err))
		}
	}
	for _, name := range query.Jobs {
		if !e.ownsConfigured(name) {
			continue
		}
		if !e.isHomeOf(name) && !e.state.WasTaken(name, query.found) {
			e.moves.mayLeave[name] = true
			continue
		}
		later := e.state.ArriveAgainIfSuperseded(name, query.found)
		if later == "" {
			e.moves.confirmed[name] = true
		} else {
			e.logJob(slog.LevelWarn, "the job was resumed in another role, and must arrive from there", name, slog.String("other", later))
		}
	}
}
