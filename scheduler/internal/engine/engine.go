package engine

import (
	"math"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// Config sets up an [Engine].
type Config struct {
	// Identity names this process, and Role the role that it leads.
	Identity, Role string
	// Term is 0 for the jobs that run on every replica.
	Term uint64
	// Placement says whether the role is the main one, and names the others.
	Placement jobstate.Placement
	// Beginning says what the term found when it began.
	Beginning Beginning
	// ForeignUntil is when Spring or client-go was last known to lead.
	ForeignUntil time.Time
	// Origin is a random name, which the ledger gets if it needs one.
	Origin string
	// Processes is shared with the other engines of this process.
	Processes ProcessLimit
	// Explains makes the engine fill in [Effects.Plans].
	Explains bool
}

// Beginning says whether a term has inherited a ledger.
type Beginning int

// What a term can find.
const (
	// Inherited is the ledger of an earlier term.
	Inherited Beginning = iota
	// First is no ledger, since the role is new. No tick from before the term is missed.
	First
	// Lost is no ledger, though the role had one. Any tick from before the term may have run.
	Lost
)

// Now is a reading of both clocks.
type Now struct {
	// Wall decides which ticks are due, and may jump.
	Wall time.Time
	// Monotonic is only compared with other readings of it.
	Monotonic time.Time
}

// Engine schedules the jobs of one term. It is not safe for concurrent use.
type Engine struct {
	config Config

	// state is the engine's copy of the ledger, in the phases ready and writing.
	state *jobstate.State
	phase phase
	// store is what the last Turn said of the Store.
	store jobstate.StoreStatus
	// planning says that the last Turn could claim ticks.
	planning bool

	time      attendance
	catalog   storedCatalog
	agenda    agenda
	admission admission
	batch     batch
	timer     writeTimer
	moves     moves
	fetcher   fetcher
	reminders reminders

	// started counts the runs that this engine has started and not seen end.
	started int
	// decision is reused by each plan, and effects by each step.
	decision jobstate.Decision
	effects  Effects
}

// Leftovers is what one term's engine hands to the next in the same process.
type Leftovers struct {
	// going has the runs that outlived the term, and ended those whose end is not in an acknowledged write.
	going, ended []*Run
	confirmed    map[string]bool
}

// Unwritten returns the results that no acknowledged write has.
func (l Leftovers) Unwritten() []*jobstate.Result { return resultsOf(l.ended) }

// New returns an Engine with no jobs. Its first [Turn] asks for a read.
func New(config Config, now Now, earlier Leftovers) *Engine {
	e := &Engine{
		config:    config,
		time:      newAttendance(now, config.ForeignUntil),
		catalog:   newStoredCatalog(),
		agenda:    newAgenda(),
		admission: newAdmission(config.Processes),
		batch:     batch{ended: earlier.ended},
		moves:     newMoves(earlier.confirmed),
	}
	if e.isLocal() {
		e.state, e.phase = jobstate.NewStateInMemory(), ready
		e.store.Limits = localLimits
	}
	for _, r := range earlier.going {
		e.addRun(e.agenda.slotOf(r.Job.Name), r)
	}
	return e
}

// Leftovers is for the next engine, after the last step of this one.
func (e *Engine) Leftovers() Leftovers {
	return Leftovers{going: e.Runs(), ended: e.batch.ended, confirmed: e.moves.confirmed}
}

// Step takes events in order. Its result is valid until the next Step.
func (e *Engine) Step(now Now, events ...Event) *Effects {
	e.effects.reset()
	wasSetBack := e.time.advance(now)
	if wasSetBack {
		e.timer.cancel()
		e.agenda.planAllSoon()
	}
	for _, event := range events {
		event.applyTo(e)
	}
	return &e.effects
}

// isLocal reports whether the engine is for the jobs that run on every replica.
func (e *Engine) isLocal() bool { return e.config.Term == 0 }

// localLimits has few jobs, so that the first runs start while later ones are being planned.
var localLimits = jobstate.Limits{Jobs: 64, Bytes: math.MaxInt, Record: math.MaxInt}

// claimTerm marks this engine's claims. It is never 0.
func (e *Engine) claimTerm() uint64 {
	if e.isLocal() {
		return math.MaxUint64
	}
	return e.config.Term
}

// WaitsForStore reports whether a read or a write is in flight.
func (e *Engine) WaitsForStore() bool { return e.phase == reading || e.phase == writing }

// TakesNews reports whether Step may get any event but [Turn], [LastTurn] and [StoreCallEnded].
// The state must not change under a write.
func (e *Engine) TakesNews() bool { return e.phase != writing }

// NextTurn is the latest time for the next [Turn], on the wall clock.
func (e *Engine) NextTurn() time.Time { return e.time.nextTurn }

// Unfinished counts this term's runs that are going, or whose claim is being written.
func (e *Engine) Unfinished() int { return e.started + len(e.batch.claimed) }

// HasPlansToMake reports whether some job needs a plan, whatever the time.
func (e *Engine) HasPlansToMake() bool { return e.agenda.hasChanged() }

// maxLatenessToMove leaves the next leader most of the second after which a tick is missed.
const maxLatenessToMove = 250 * time.Millisecond

// MustStay reports whether a move of the role to another replica would now cut off a run, or
// make a tick miss its time. delay is how long the Store holds back the next write. A
// Kubernetes Job goes on through a move, and a tick that is queued in a group is not missed.
func (e *Engine) MustStay(delay time.Duration) bool {
	wake := e.agenda.firstWake()
	isLate := delay > maxLatenessToMove || !wake.IsZero() && e.time.Wall.Sub(wake) > maxLatenessToMove
	return !e.planning || isLate || len(e.batch.claimed) > 0 || e.admission.holdsUnqueuedTicks() || e.agenda.hasRunInProcess()
}
