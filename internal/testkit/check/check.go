package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// Promise names what a Violation breaks.
type Promise string

// The promises.
const (
	P1       Promise = "P1"       // a tick starts at most once
	P2       Promise = "P2"       // no tick vanishes
	P3       Promise = "P3"       // a leader stops before the next begins
	P4       Promise = "P4"       // a planned handover overlaps nothing
	P5       Promise = "P5"       // terms only rise
	P6       Promise = "P6"       // events alternate, and a subscriber stalls nothing
	P9       Promise = "P9"       // work that is owed is not dropped
	Recovery Promise = "recovery" // the fleet works again once faults stop

	// Those of a [Mix].
	Requests      Promise = "requests"      // an accepted request takes effect, and a pause or a delete at once
	Groups        Promise = "groups"        // the limits of groups and tasks hold
	Chains        Promise = "chains"        // each success has one follow-up, and nothing else has
	Notifications Promise = "notifications" // each final result is told of once
	Calendars     Promise = "calendars"     // bounds and calendars exclude their ticks, and no others
	Progress      Promise = "progress"      // no run goes back behind its checkpoint

	// The model's.
	Skips    Promise = "skips"    // a tick is missed only after a break, or left to a foreign leader only if there was one
	Starts   Promise = "starts"   // a run starts in time, and not after an outage has made it too late
	Outcomes Promise = "outcomes" // a result says what the run did
	Limits   Promise = "limits"   // overlap, the process limit and the write budget hold
	Health   Promise = "health"   // overdue and stuck are right, and a leader that cannot work steps down
)

// Violation is one breach of a promise.
type Violation struct {
	Promise Promise
	At      time.Time
	Text    string
}

func (v Violation) String() string {
	return fmt.Sprintf("%s at %s: %s", v.Promise, clock(v.At), v.Text)
}

// Check returns the violations in h, oldest first. A history that does not end
// with a Ledger at least Recovery after a Calm shows no recovery, which is one.
func Check(h History) []Violation {
	j := newJudge(h)
	j.atMostOnce()
	j.noTickVanishes()
	j.oneLeader()
	j.drainFirst()
	j.termsRise()
	j.subscribers()
	j.recovers()
	if h.Setup != nil {
		j.stopsHold()
		j.nothingOwedIsLost()
		newModel(j).judgeAll()
	}
	if h.Mix != nil {
		j.judgeMix()
	}
	slices.SortStableFunc(j.found, func(a, b Violation) int { return a.At.Compare(b.At) })
	return j.found
}

// never is the time of what did not happen.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// term is one process's claim to a term.
type term struct {
	number  uint64
	process string
	// began is the first sign of it. granted and revoked are when its quickest subscriber heard.
	began, granted, revoked time.Time
	planned, unable         bool
}

// attempt is one call of a job.
type attempt struct {
	scheduler.Run
	process                   string
	started, cancelled, ended time.Time
	failed                    bool
	job                       *scheduler.Job
	// step is the checkpoint that it was given.
	step int
}

// reading is a Ledger event.
type reading struct {
	Event
	// unsettled says that the ledger was replaced, and that the latest leader has
	// not written it since. That one may yet put back what it knows, or go on from this state.
	unsettled bool
}

// judge holds a history, indexed.
type judge struct {
	History
	terms []*term // by their beginning
	// attempts are those of leader-only jobs, and localAttempts those of jobs for every replica.
	attempts, localAttempts []*attempt
	// ledgers leaves out those that were rolled back.
	ledgers []reading
	// unsettled holds the times from each replacement of the ledger to a leader's next write.
	unsettled spans
	// writes are the acknowledged ones of the ledger, from sending to answer.
	writes   []span
	versions map[replicaJob][]version
	// versionsOfJob has those of all processes.
	versionsOfJob map[string][]version
	claimed       []newClaim
	crashes       map[string]time.Time
	freezes       map[string]spans
	calm          time.Time
	// calls are in the order of their return.
	calls []*Call
	// rolledBack says that a write was ever undone.
	rolledBack bool
	// maxSkew is how far any clock was ever off.
	maxSkew time.Duration
	found   []Violation
}

func newJudge(h History) *judge {
	h.Events = h.sorted()
	j := &judge{History: h, crashes: map[string]time.Time{}, freezes: map[string]spans{}, calm: never}
	j.indexProcesses()
	j.indexLedgers()
	j.indexVersions()
	j.indexClaims()
	return j
}

func (j *judge) indexProcesses() {
	type call struct {
		process, id string
		term        uint64
		attempt     int
	}
	calls := map[call]*attempt{}
	for _, e := range j.Events {
		key := call{e.Process, e.Run.ID, e.Run.Term, e.Run.Attempt}
		switch a, frozen := calls[key], j.freezes[e.Process]; {
		case e.Kind == Granted:
			t := j.term(e)
			t.granted = earlier(t.granted, e.At)
		case e.Kind == Revoked:
			t := j.term(e)
			t.revoked, t.planned, t.unable = earlier(t.revoked, e.At), e.Planned, e.Unable
		case e.Kind == Started:
			calls[key] = &attempt{Run: e.Run, process: e.Process, started: e.At, cancelled: never, ended: never, job: e.Job, step: e.Step}
			if e.Run.Term == 0 {
				j.localAttempts = append(j.localAttempts, calls[key])
			} else {
				j.term(e)
				j.attempts = append(j.attempts, calls[key])
			}
		case e.Kind == Cancelled && a != nil:
			a.cancelled = e.At
		case e.Kind == Ended && a != nil:
			a.ended, a.failed = e.At, e.Failed
		case e.Kind == Crashed:
			j.crashes[e.Process] = earlier(j.crashed(e.Process), e.At)
		case e.Kind == Frozen:
			j.freezes[e.Process] = append(frozen, span{e.At, never})
		case e.Kind == Thawed:
			frozen.endAll(e.At)
		case e.Kind == Calm:
			j.calm = e.At
		case e.Kind == Asked:
			j.calls = append(j.calls, e.Call)
		case e.Kind == Skewed:
			j.maxSkew = max(j.maxSkew, e.Skew.Abs())
		}
	}
}

func (j *judge) indexLedgers() {
	replaced := never
	var granted, stored uint64 // the highest term so far, and the ledger's
	for _, e := range j.Events {
		switch {
		case e.Kind == Granted:
			granted = max(granted, e.Term)
		case e.Kind == Ledger:
			stored = termOf(e.Status)
			j.ledgers = append(j.ledgers, reading{e, !replaced.Equal(never)})
		case e.Kind == RolledBack:
			j.rolledBack = true
			for len(j.ledgers) > 0 && j.ledgers[len(j.ledgers)-1].Volatile {
				j.ledgers = j.ledgers[:len(j.ledgers)-1]
			}
		case e.Kind == Replaced:
			replaced = e.At
			j.unsettled = append(j.unsettled, span{e.At, never})
		case e.Kind == Requested && e.Request.Acknowledged():
			j.writes = append(j.writes, span{e.Request.Sent, e.At})
			// A deposed leader can put back its own old state, which is one more replacement.
			if e.Request.Sent.After(replaced) && stored >= granted {
				replaced = never
				j.unsettled.endAll(e.At)
			}
		}
	}
}

// term returns the term that e belongs to.
func (j *judge) term(e Event) *term {
	number := cmp.Or(e.Term, e.Run.Term)
	for _, t := range slices.Backward(j.terms) {
		if t.number == number && t.process == e.Process {
			return t
		}
	}
	t := &term{number: number, process: e.Process, began: e.At, granted: never, revoked: never}
	j.terms = append(j.terms, t)
	return t
}

// successor returns the first term to begin that is higher than number, or nil.
func (j *judge) successor(number uint64) *term {
	if i := slices.IndexFunc(j.terms, func(t *term) bool { return t.number > number }); i >= 0 {
		return j.terms[i]
	}
	return nil
}

func (j *judge) crashed(process string) time.Time { return cmp.Or(j.crashes[process], never) }

// late reports whether what a process had to do by due was done too late, at
// done. A crash excuses it, and a freeze puts it off until the thaw.
func (j *judge) late(process string, due, done time.Time) bool {
	due = due.Add(j.Slack)
	for _, f := range j.freezes[process] {
		if thawed := f.to.Add(j.Slack); !f.from.After(due) && thawed.After(due) {
			due = thawed
		}
	}
	return done.After(due) && j.crashed(process).After(due) && !due.After(j.Events[len(j.Events)-1].At)
}

func (j *judge) fail(p Promise, at time.Time, format string, args ...any) {
	j.found = append(j.found, Violation{p, at, fmt.Sprintf(format, args...)})
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
