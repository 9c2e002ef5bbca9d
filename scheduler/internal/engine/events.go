package engine

import (
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// Event is one of the types in this file.
type Event interface{ applyTo(*Engine) }

// Turn asks the engine to do all that can be done now. The shell sends one after
// all other events, and again no later than [Engine.NextTurn].
type Turn struct {
	// MayClaim says that this process leads, and has not begun to step down.
	MayClaim bool
	// The fields below do not matter while the engine waits for the Store, or if it has none.
	Store jobstate.StoreStatus
	// Requests has those in the mailbox, oldest first. Some may have an answer already.
	Requests []jobstate.Request
	// SpentAnswers names the requests whose answers nobody needs any more.
	SpentAnswers []string
}

// LastTurn takes the place of [Turn] when the term's runs have ended. It writes their results, with
// no wait for the write budget. The shell repeats it for as long as it leaves the engine waiting for
// the Store and [Effects.Finished] is false.
type LastTurn struct{ Store jobstate.StoreStatus }

// StoreCallEnded says how an [Effects.Read] or an [Effects.Write] has ended. All news must come before that of a read.
type StoreCallEnded struct {
	Ending Ending
	// Err is nil if the Ending is Done.
	Err error
	// State is what a read has found, if the Ending is Done. The engine keeps it.
	State *jobstate.State
	// Outage says that faults held the request up for long enough to miss a tick.
	Outage bool
	// RunsMustStop says that the term is lost, or that the grace of its step-down is over.
	RunsMustStop bool
}

// Ending is a kind of [StoreCallEnded].
type Ending int

// The endings.
const (
	Done Ending = iota
	// Stale says that the ledger has changed. Nothing was written, and it must be read again.
	Stale
	// Unreadable says that the ledger is damaged, or of a later format.
	Unreadable
	// Failed ends the term. A write may have landed or not.
	Failed
)

// The events below are news. See [Engine.TakesNews].

// JobChanged says that a job was set or, with a nil Definition, removed.
type JobChanged struct {
	Name       string
	Definition *Definition
}

// CatalogChanged says that a task, a group or a calendar was set or removed.
type CatalogChanged struct{ Catalog *Catalog }

// RunLaunched says that the work of a run has begun. It matters if the job has ReportsLaunch.
type RunLaunched struct{ Run *Run }

// RunEnded says that a run has returned. It may be one that an earlier term has started.
type RunEnded struct {
	Run *Run
	// Result is nil if the job was never called, and if the run is Detached.
	Result *jobstate.Result
	// Detached says that the run's remote work is left to the next leader.
	Detached bool
}

// Save asks to store a run's progress. [Effects.Saved] answers it, unless the term ends first.
type Save struct {
	Run      *Run
	Progress jobstate.Progress
	// Reply is the shell's. The engine does not call it.
	Reply func(error)
}

// RunObserved is what only the runner can see of a run. The shell sends it for each
// of [Engine.Runs] about once a second, and the engine then judges whether the run is stuck.
type RunObserved struct {
	Run *Run
	// Cancelled says that the run's context has ended.
	Cancelled bool
	// TimeoutAt is when the current attempt's time is over, on the monotonic clock, or zero.
	TimeoutAt time.Time
	// Obstacle is what holds up remote work, or empty.
	Obstacle string
}

// Fetched answers an [Effects.Fetch]. An Err ends the term. The other fields are as for [StoreCallEnded].
type Fetched struct {
	Fetch *Fetch
	Found *jobstate.Fetched
	Err   error

	Outage, RunsMustStop bool
}

// OtherRolesRead answers one of [Effects.ReadOtherRoles].
type OtherRolesRead struct {
	Query *OtherRolesQuery
	// Found follows the order of [Config.Placement]'s Others.
	Found []jobstate.OtherRole
}

func (t *Turn) applyTo(e *Engine)          { e.takeTurn(t) }
func (t LastTurn) applyTo(e *Engine)       { e.takeLastTurn(t.Store) }
func (a StoreCallEnded) applyTo(e *Engine) { e.finishStoreCall(a) }
func (c JobChanged) applyTo(e *Engine)     { e.setJob(c.Name, c.Definition) }
func (c CatalogChanged) applyTo(e *Engine) { e.setCatalog(c.Catalog) }
func (l RunLaunched) applyTo(e *Engine)    { e.admission.launches.noteLaunch(l.Run) }
func (r *RunEnded) applyTo(e *Engine)      { e.takeEndOfRun(r) }
func (s *Save) applyTo(e *Engine)          { e.takeSave(s) }
func (o RunObserved) applyTo(e *Engine)    { e.judgeWhetherStuck(o) }
func (r OtherRolesRead) applyTo(*Engine)   { r.Query.found, r.Query.answered = r.Found, true }
func (f Fetched) applyTo(e *Engine)        { e.finishFetch(f) }
