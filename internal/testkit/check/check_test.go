package check

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

func at(seconds float64) time.Time {
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

func runOf(tick float64, term uint64) scheduler.Run {
	return scheduler.Run{Job: "j", Tick: at(tick), ID: "j@" + clock(at(tick)), Term: term, Attempt: 1}
}

func ledger(term uint64, mark float64, succeeded, skipped int64) *scheduler.Status {
	return &scheduler.Status{Roles: []scheduler.RoleStatus{{Term: term}}, Jobs: []scheduler.JobStatus{{
		Name: "j", Schedule: "*/10 * * * * *", Mark: at(mark), Next: new(at(mark + 10)),
		Counts: map[scheduler.Outcome]int64{scheduler.Succeeded: succeeded, scheduler.Skipped: skipped},
		Skips:  map[string]int64{"missed": skipped},
	}}}
}

// good has a handover from a to b, whose crash costs a tick before c takes
// over. Text labels the events that the cases change.
func good() *History {
	return &History{Heed: time.Second, Recovery: 10 * time.Second, Handover: 5 * time.Second, Events: []Event{
		{At: at(1), Kind: Granted, Process: "a", Term: 1, Text: "grant 1"},
		{At: at(2), Kind: Ledger, Status: ledger(1, 0, 0, 0), Text: "first ledger"},
		{At: at(10), Kind: Started, Process: "a", Run: runOf(10, 1)},
		{At: at(11), Kind: Revoked, Process: "a", Term: 1, Planned: true, Text: "revoke 1"},
		{At: at(12), Kind: Cancelled, Process: "a", Run: runOf(10, 1), Text: "cancel 10"},
		{At: at(12.5), Kind: Ended, Process: "a", Run: runOf(10, 1), Text: "end 10"},
		{At: at(12.6), Kind: Granted, Process: "b", Term: 2},
		{At: at(15), Kind: Crashed, Process: "b", Text: "crash"},
		{At: at(16), Kind: Calm, Text: "calm"},
		{At: at(25), Kind: Granted, Process: "c", Term: 3, Text: "grant 3"},
		{At: at(25), Kind: Reported, Process: "c", Result: &scheduler.Result{
			Job: "j", Tick: at(20), LastTick: at(20), Count: 1, Outcome: scheduler.Skipped, Term: 3,
		}, Text: "skip"},
		{At: at(30), Kind: Started, Process: "c", Run: runOf(30, 3), Text: "start 30"},
		{At: at(31), Kind: Ended, Process: "c", Run: runOf(30, 3)},
		{At: at(39), Kind: Ledger, Status: ledger(3, 30, 2, 1), Text: "last ledger"},
	}}
}

func (h *History) event(label string) *Event {
	return &h.Events[slices.IndexFunc(h.Events, func(e Event) bool { return e.Text == label })]
}

func (h *History) drop(label string)         { h.event(label).Kind = Note }
func (h *History) add(events ...Event)       { h.Events = append(h.Events, events...) }
func (h *History) job() *scheduler.JobStatus { return &h.event("last ledger").Status.Jobs[0] }

// skipLastTick makes term skip the tick that c runs.
func (h *History) skipLastTick(term uint64) {
	h.drop("start 30")
	h.event("last ledger").Status = ledger(term, 30, 1, 2)
	h.add(Event{At: at(33), Kind: Reported, Result: &scheduler.Result{
		Job: "j", Tick: at(30), LastTick: at(30), Count: 1, Outcome: scheduler.Skipped, Term: term,
	}})
}

// replaceLedger puts the first ledger back, and has a leader write it at once.
func (h *History) replaceLedger(when float64) {
	h.add(Event{At: at(when), Kind: Replaced}, Event{At: at(when), Kind: Ledger, Status: ledger(1, 0, 0, 0)},
		Event{At: at(when + 0.1), Kind: Requested, Request: &Request{Part: faulty.Head, Sent: at(when + 0.1), Bytes: 1}})
}

// becomeFixedDelay adds a ledger whose mark is 41, and whose last run ended at end.
func (h *History) becomeFixedDelay(end float64) {
	s := ledger(3, 41, 2, 1)
	s.Jobs[0].Schedule, s.Jobs[0].Last = "@fixed-delay 10s", &scheduler.Result{Started: at(30), Duration: at(end).Sub(at(30))}
	h.add(Event{At: at(42), Kind: Ledger, Status: s})
}

// begin has the job's first mark that long before the tick of second 0, which no ledger counts.
func (h *History) begin(before time.Duration) {
	first := &h.event("first ledger").Status.Jobs[0]
	first.Mark, first.Next = at(0).Add(-before), nil
}

func TestSoundHistoriesPass(t *testing.T) {
	for name, change := range map[string]func(*History){
		"as it is": func(*History) {},
		"a rerun": func(h *History) {
			h.Rerun = []string{"j"}
			h.add(Event{At: at(13), Kind: Started, Process: "b", Run: runOf(10, 2)})
		},
		"a tick runs again after the ledger was restored": func(h *History) {
			h.replaceLedger(12.7)
			h.add(Event{At: at(13), Kind: Started, Process: "b", Run: runOf(10, 2)})
		},
		"a write is seen, and then lost": func(h *History) {
			h.add(Event{At: at(3), Kind: Ledger, Status: ledger(9, 50, 5, 0), Volatile: true}, Event{At: at(4), Kind: RolledBack})
		},
		"a frozen leader stops at its thaw": func(h *History) {
			h.drop("crash")
			h.add(Event{At: at(13), Kind: Frozen, Process: "b"}, Event{At: at(25.5), Kind: Thawed, Process: "b"},
				Event{At: at(25.5), Kind: Revoked, Process: "b", Term: 2})
		},
		"a run ignores its cancellation": func(h *History) { h.event("cancel 10").At, h.event("end 10").At = at(11), at(20) },
		"the only tick after the faults falls in a handover": func(h *History) {
			h.skipLastTick(4)
			h.add(Event{At: at(29), Kind: Revoked, Process: "c", Term: 3, Planned: true}, Event{At: at(32), Kind: Granted, Process: "d", Term: 4})
		},
		"a job becomes a fixed delay during a run": func(h *History) { h.becomeFixedDelay(41) },
		"a job begins at the instant of a tick":    func(h *History) { h.begin(time.Millisecond) },
		"a tick is in flight": func(h *History) {
			h.job().Counts[scheduler.Succeeded]--
			h.job().Running = []scheduler.RunStatus{{Term: 3}, {Term: 3, Triggered: true}}
		},
	} {
		h := good()
		change(h)
		if found := Check(*h); len(found) > 0 {
			t.Errorf("%s: %v\n%v", name, found, h)
		}
	}
}

func TestEachCheckCanFail(t *testing.T) {
	start := func(when float64, process string, r scheduler.Run) func(*History) {
		return func(h *History) { h.add(Event{At: at(when), Kind: Started, Process: process, Run: r}) }
	}
	for _, c := range []struct {
		promise Promise
		text    string
		change  func(*History)
	}{
		{P1, "started 2 times", start(13, "b", runOf(10, 2))},
		{P1, "attempt 1 of j@00:00:30.000 after attempt 1", start(32, "c", runOf(30, 3))},
		{P1, "started 2 times", func(h *History) { // only a loss after the claim is an excuse
			h.replaceLedger(5)
			start(13, "b", runOf(10, 2))(h)
		}},
		{P1, "started 2 times", func(h *History) {
			h.add(Event{At: at(12.7), Kind: RolledBack})
			start(13, "b", runOf(10, 2))(h)
		}},
		{P1, "started 6 times", func(h *History) { // the first start ended in a handover
			h.Rerun = []string{"j"}
			for term := range uint64(5) {
				start(32, "c", runOf(10, 3+term))(h)
			}
		}},

		{P2, "accounts for 3 ticks and has 0 waiting, but its mark has passed 4", func(h *History) { h.event("last ledger").Status = ledger(3, 40, 2, 1) }},
		{P2, "accounts for 4 ticks and has 0 waiting, but its mark has passed 3", func(h *History) { h.event("last ledger").Status = ledger(3, 30, 2, 2) }},
		{P2, "accounts for 3 ticks, but its mark has passed 4", func(h *History) {
			h.drop("first ledger")
			h.job().Mark = at(40)
		}},
		{P2, "but its mark has passed 3", func(h *History) { // a change of schedule that counts nothing
			h.event("last ledger").Status = ledger(3, 30, 0, 0)
			h.job().Schedule = "@fixed-rate 1m0s"
		}},
		{P2, "but its mark has passed 4", func(h *History) { h.becomeFixedDelay(31) }},
		{P2, "but its mark has passed 4", func(h *History) { h.begin(2 * time.Millisecond) }},
		{P2, "fell from", func(h *History) { h.job().Mark = at(-10) }},
		{P2, "the next tick of j is 00:00:50.000", func(h *History) { h.job().Next = new(at(50)) }},
		{P2, "reasons for 0 of 1", func(h *History) { h.job().Skips = nil }},
		{P2, "has left the ledger", func(h *History) { h.event("last ledger").Status.Jobs = nil }},
		{P2, "is not in the ledger", func(h *History) { h.job().Name = "other" }},
		{P2, "both ran and was skipped", func(h *History) { h.event("skip").Result.LastTick = at(30) }},
		{P2, "counts 2 finished runs, but 1", func(h *History) { h.drop("start 30") }},
		{P2, "2 ticks of j started, but it accounts for 1", func(h *History) { h.event("last ledger").Status = ledger(3, 30, 1, 2) }},
		{P2, "2 ticks of j were reported skipped", func(h *History) { h.event("skip").Result.Count = 2 }},

		{P3, "while b still led", func(h *History) { h.drop("crash") }},
		{P3, "while b still led", func(h *History) {
			h.drop("crash")
			h.add(Event{At: at(13), Kind: Frozen, Process: "b"}, Event{At: at(25.5), Kind: Thawed, Process: "b"},
				Event{At: at(26), Kind: Revoked, Process: "b", Term: 2})
		}},
		{P3, "a started j@00:00:20.000 in term 1", start(20, "a", runOf(20, 1))},
		{P3, "was cancelled", func(h *History) { h.event("cancel 10").At, h.event("end 10").At = at(13), at(13) }},
		{P3, "IsLeader was true", func(h *History) { h.add(Event{At: at(13), Kind: Leading, Process: "a", Term: 1}) }},

		{P4, "was draining", func(h *History) { h.event("end 10").At = at(12.9) }},

		{P5, "both b and c had term 2", func(h *History) { h.event("grant 3").Term = 2 }},
		{P5, "term 3 began after term 7", func(h *History) { h.add(Event{At: at(20), Kind: Granted, Process: "d", Term: 7}) }},
		{P5, "the ledger is at term 2", func(h *History) { h.event("last ledger").Status.Roles[0].Term = 2 }},

		{P6, `heard granted 4 after "granted" 3`, func(h *History) { h.add(Event{At: at(35), Kind: Granted, Process: "c", Term: 4}) }},
		{P6, `heard revoked 1 after "revoked" 1`, func(h *History) { h.add(*h.event("revoke 1")) }},
		{P6, "heard in time", func(h *History) { h.event("grant 1").At = at(10.5) }},
		{P6, "no fault but a slow subscriber", func(h *History) {
			h.add(Event{At: at(25), Kind: Granted, Process: "c", Term: 3, Subscriber: "slow", Busy: time.Minute},
				Event{At: at(35), Kind: Revoked, Process: "c", Term: 3})
		}},
		{P6, "nobody led for 7s", func(h *History) { h.add(Event{At: at(32), Kind: Revoked, Process: "c", Term: 3, Planned: true}) }},

		{Recovery, "has no ledger", func(h *History) { h.drop("calm") }},
		{Recovery, "has no ledger", func(h *History) { h.Events = nil }},
		{Recovery, "nobody leads", func(h *History) { h.add(Event{At: at(35), Kind: Crashed, Process: "c"}) }},
		{Recovery, "lost term 3", func(h *History) { h.add(Event{At: at(35), Kind: Revoked, Process: "c", Term: 3}) }},
		{Recovery, "still in flight", func(h *History) { h.job().Running = []scheduler.RunStatus{{Term: 2}} }},
		{Recovery, "overdue", func(h *History) { h.job().Overdue = true }},
		{Recovery, "no next tick", func(h *History) { h.job().Next = nil }},
		{Recovery, "has not run", func(h *History) { h.skipLastTick(3) }},
		{Recovery, "has not run", func(h *History) { h.drop("start 30") }},
	} {
		h := good()
		c.change(h)
		found := Check(*h)
		if !slices.ContainsFunc(found, func(v Violation) bool { return v.Promise == c.promise && strings.Contains(v.Text, c.text) }) {
			t.Errorf("want %s %q, got %v\n%v", c.promise, c.text, found, h)
		}
	}
}
