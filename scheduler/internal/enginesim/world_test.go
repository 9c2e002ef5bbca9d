package enginesim

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// epoch is what a right clock shows when a seed begins.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// maxEvents is far more than a seed has, unless an engine spins.
const maxEvents = 200_000

// world is one seed.
type world struct {
	dice
	scenario
	// now is the true time since the epoch.
	now    time.Duration
	events eventHeap
	trace  trace
	// reached has the features, faults and outcomes that the seed has come to.
	reached map[string]bool

	processes []*process
	roles     []*role
	// versions has each that was rolled out, the latest last.
	versions []*version
	requests map[string]*request
	promises promises
	// rewound has the highest mark that an operator has lowered, by job. twinned names the jobs that have
	// had two runs with one ID at the same time because of that. No judge can tell the two apart.
	rewound map[string]time.Time
	twinned map[string]bool
	// These lead from what an engine is given to the runner's own data.
	runOfResult map[*jobstate.Result]*run
	saves       map[*engine.Save]*save
	remoteWork  map[remoteAttempt]*remoteWork
	// calm says that the faults have stopped, and recovered that all has worked again since.
	calm, recovered bool
}

// violation is what a judge panics with.
type violation string

// outcome is what has become of a seed.
type outcome struct {
	hash uint32
	// failure is empty if there was none. lines is the trace, if that was asked for.
	failure string
	lines   []string
}

// play plays a seed, and adds to reached.
func play(seed uint64, reached map[string]bool, keepsLines bool) (result outcome) {
	w := &world{
		dice: dice{rand.New(rand.NewPCG(seed, 0))}, trace: trace{keepsLines: keepsLines}, reached: map[string]bool{},
		requests: map[string]*request{}, promises: newPromises(), rewound: map[string]time.Time{}, twinned: map[string]bool{},
		runOfResult: map[*jobstate.Result]*run{}, saves: map[*engine.Save]*save{}, remoteWork: map[remoteAttempt]*remoteWork{},
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			result.failure = string(cause)
		default:
			result.failure = fmt.Sprintf("panic at %v: %v\n%s", w.now, cause, debug.Stack())
		}
		result.hash, result.lines = w.trace.hash, w.trace.lines
	}()
	w.drawScenario()
	w.drawWindow(dice{rand.New(rand.NewPCG(seed, 1))})
	w.startFleet()
	w.planFaults()
	w.planRequests()
	w.after(w.stormLength, w.calmDown)
	w.run()
	w.judgeBookAtTheEnd()
	w.reachIf(w.hasAllTogether(), allTogether)
	maps.Copy(reached, w.reached)
	return result
}

func (w *world) run() {
	for !w.recovered {
		if w.events.pushed > maxEvents {
			w.fail("recovery", "an engine spins")
		}
		next := w.events.pop()
		w.now = next.at
		switch p := next.process; {
		case p != nil && p.dead:
		case p != nil && p.frozenUntil > w.now:
			p.after(p.frozenUntil-w.now+w.between(0, 100*us), next.do)
		default:
			next.do()
		}
	}
}

// after is for what happens outside any process.
func (w *world) after(wait time.Duration, do func()) { w.events.push(event{at: w.now + wait, do: do}) }

func (w *world) fail(verdict, format string, args ...any) {
	panic(violation(fmt.Sprintf("%s at %v: %s", verdict, w.now, fmt.Sprintf(format, args...))))
}

func (w *world) reach(what string) { w.reached[what] = true }

func (w *world) reachIf(condition bool, what string) {
	if condition {
		w.reach(what)
	}
}

// note adds to the trace. It formats nothing unless the seed is being replayed.
func (w *world) note(who, what, subject string, number int64) {
	t := &w.trace
	t.addNumber(int64(w.now))
	t.addText(who)
	t.addText(what)
	t.addText(subject)
	t.addNumber(number)
	if t.keepsLines {
		line := fmt.Sprintf("%10.6f %-11s %s %s", w.now.Seconds(), who, what, subject)
		if number != 0 {
			line += fmt.Sprint(" ", number)
		}
		t.lines = append(t.lines, line)
	}
}

// trace sums up all events and effects of a seed.
type trace struct {
	hash       uint32
	keepsLines bool
	lines      []string
}

const fnvPrime = 16777619

func (t *trace) addNumber(n int64) {
	t.hash = ((t.hash^uint32(n))*fnvPrime ^ uint32(n>>32)) * fnvPrime
}

func (t *trace) addText(text string) {
	for i := range len(text) {
		t.hash = (t.hash ^ uint32(text[i])) * fnvPrime
	}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (t *trace) addBytes(data []byte) { t.hash = crc32.Update(t.hash, castagnoli, data) }

// explain adds a line that is not hashed. Call it only if keepsLines is set.
func (t *trace) explain(format string, args ...any) {
	t.lines = append(t.lines, fmt.Sprintf("%26s", "")+fmt.Sprintf(format, args...))
}

// clockText shows a wall time as the seconds since the epoch.
func clockText(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return fmt.Sprint(t.Sub(epoch).Seconds())
}

// event waits while its process is frozen, and is dropped if that has died. process may be nil.
type event struct {
	at      time.Duration
	order   int
	process *process
	do      func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// eventHeap has the earliest event first. Package heap would allocate for each.
type eventHeap struct {
	list   []event
	pushed int
}

func (h *eventHeap) push(e event) {
	h.pushed++
	e.order = h.pushed
	h.list = append(h.list, e)
	for i := len(h.list) - 1; i > 0 && h.list[i].before(&h.list[(i-1)/2]); i = (i - 1) / 2 {
		h.list[i], h.list[(i-1)/2] = h.list[(i-1)/2], h.list[i]
	}
}

func (h *eventHeap) pop() event {
	first, last := h.list[0], len(h.list)-1
	h.list[0] = h.list[last]
	h.list = h.list[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h.list[child+1].before(&h.list[child]) {
			child++
		}
		if !h.list[child].before(&h.list[i]) {
			break
		}
		h.list[i], h.list[child] = h.list[child], h.list[i]
	}
	return first
}

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64((most-least)/us)+1))*us
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
