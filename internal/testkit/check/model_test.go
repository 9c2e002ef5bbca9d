package check

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// script writes the history of a leader a, whose job j ticks every 10 s.
type script struct {
	History
	job   scheduler.Job
	entry scheduler.JobStatus
	term  uint64
}

// newScript has a granted term 1 at second 1, with the job as change leaves it.
func newScript(change func(*scheduler.Job)) *script {
	s := &script{job: scheduler.Job{Name: "j", Schedule: schedule.MustParse("*/10 * * * * *")}}
	if change != nil {
		change(&s.job)
	}
	s.Heed, s.Setup = time.Second, &Setup{Lease: 6 * time.Second, RenewDeadline: 4 * time.Second}
	s.entry = scheduler.JobStatus{Name: "j", Schedule: s.job.Schedule.String(), Mark: at(1), Next: new(at(10))}
	s.on(0, Event{Kind: Set, Job: &s.job})
	s.grant(1)
	return s
}

func (s *script) on(second float64, e Event) {
	e.At, e.Process = at(second), "a"
	s.add(e)
}

func (s *script) grant(second float64) {
	s.term++
	s.write(second)
	s.on(second, Event{Kind: Granted, Term: s.term})
}

func (s *script) read(second float64) {
	roles := []scheduler.RoleStatus{{Term: s.term}}
	s.on(second, Event{Kind: Ledger, Status: &scheduler.Status{Roles: roles, Jobs: []scheduler.JobStatus{s.entry}}})
}

func (s *script) write(second float64) {
	s.read(second)
	s.on(second, Event{Kind: Requested, Request: &Request{Part: faulty.Head, Sent: at(second), Bytes: 100}})
}

func (s *script) failToWrite(seconds ...float64) {
	for _, second := range seconds {
		s.on(second, Event{Kind: Requested, Request: &Request{Part: faulty.Head, Sent: at(second), Bytes: 100, Failed: true}})
	}
}

func (s *script) claim(tick float64) {
	s.entry.Mark, s.entry.Next = at(tick), new(at(tick+10))
	r := runOf(tick, s.term)
	s.entry.Running = append(slices.Clone(s.entry.Running), scheduler.RunStatus{ID: r.ID, Tick: r.Tick, Term: s.term, Started: r.Tick, Attempt: 1})
}

func (s *script) start(second, tick float64) {
	s.claim(tick)
	s.write(second)
	s.on(second, Event{Kind: Started, Run: runOf(tick, s.term), Job: &s.job})
}

func (s *script) end(second, tick float64, failed bool, outcome scheduler.Outcome) {
	r := runOf(tick, s.term)
	s.on(second, Event{Kind: Ended, Run: r, Job: &s.job, Failed: failed})
	s.on(second, Event{Kind: Reported, Result: &scheduler.Result{Job: "j", ID: r.ID, Tick: r.Tick, Term: s.term, Attempt: 1, Outcome: outcome}})
	s.entry.Running = nil
	s.write(second)
}

// skip is for the job's first tick.
func (s *script) skip(second float64, reason string) {
	const tick = 10
	s.entry.Mark, s.entry.Next = at(tick), new(at(tick+10))
	s.write(second)
	s.on(second, Event{Kind: Reported, Result: &scheduler.Result{
		Job: "j", Tick: at(tick), LastTick: at(tick), Count: 1, Term: s.term, Outcome: scheduler.Skipped, Reason: reason,
	}})
}

// failOver leaves the role with no leader from second 5 on.
func (s *script) failOver(until float64) {
	s.on(5, Event{Kind: Revoked, Term: s.term})
	s.grant(until)
}

func (s *script) readMailbox(sent, answered float64, failed bool) {
	s.on(answered, Event{Kind: Requested, Request: &Request{Part: faulty.Mailbox, Sent: at(sent), Failed: failed}})
}

// skipAndCrash has term 2 skip the tick of second 10 at second 15, and crash before a subscriber hears of the grant.
func (s *script) skipAndCrash(reason string) {
	s.on(5, Event{Kind: Revoked, Term: s.term})
	s.term++
	s.skip(15, reason)
	s.on(15, Event{Kind: Crashed})
}

func (s *script) freeze(from, to float64) {
	s.on(from, Event{Kind: Frozen})
	s.on(to, Event{Kind: Thawed})
}

// firstEnter has the role's first ledger, of another job, read at the given second. Term 2
// begins at second 25, and enters j with no tick before second 30.
func (s *script) firstEnter(firstLedger float64) {
	s.Events = slices.DeleteFunc(s.Events, func(e Event) bool { return e.Kind == Ledger })
	other := &scheduler.Status{Roles: []scheduler.RoleStatus{{Term: 1}}, Jobs: []scheduler.JobStatus{{Name: "other", Disabled: true}}}
	s.on(firstLedger, Event{Kind: Ledger, Status: other})
	s.entry.Mark, s.entry.Next = at(25), new(at(30))
	s.failOver(25)
}

func TestModelTellsRightFromWrong(t *testing.T) {
	none := func(j *scheduler.Job) { j.CatchUp = scheduler.CatchUpNone }
	queue := func(j *scheduler.Job) { j.Overlap = scheduler.OverlapQueue }
	stuck := func(j *scheduler.Job) { j.Overlap, j.StuckAfter = scheduler.OverlapQueue, 3*time.Second }
	timeout := func(j *scheduler.Job) { j.Timeout = 2 * time.Second }
	slowWrite := func(s *script) {
		s.on(12, Event{Kind: Requested, Request: &Request{Part: faulty.Head, Sent: at(9), Bytes: 100}})
	}
	for _, c := range []struct {
		name string
		job  func(*scheduler.Job)
		play func(*script)
		// want is part of a violation, or empty if there must be none.
		want string
	}{
		{"a run on time", nil, func(s *script) { s.start(10, 10); s.end(12, 10, false, scheduler.Succeeded) }, ""},
		{"the next run on time", queue, func(s *script) {
			s.start(10, 10)
			s.end(25, 10, false, scheduler.Succeeded)
			s.start(25, 20)
			s.end(26, 20, true, scheduler.Failed)
		}, ""},
		{"a late run", nil, func(s *script) { s.start(11, 10) }, "nothing held it back"},
		{"a run behind a slow write", none, func(s *script) { slowWrite(s); s.start(12, 10) }, ""},
		{"a tick that is left alone", nil, func(s *script) { s.read(15) }, "unclaimed"},
		{"a run whose claim was only seen", nil, func(s *script) {
			s.claim(10)
			s.read(10)
			s.on(10, Event{Kind: Started, Run: runOf(10, 1), Job: &s.job})
		}, "before any write since its claim was acknowledged"},

		{"a new job loses the ticks of a failover", nil, func(s *script) { s.firstEnter(1) }, "2 were due since a was given it"},
		{"ticks from before the role's first ledger", nil, func(s *script) { s.firstEnter(21) }, ""},
		{"a long freeze makes a new job seem younger", nil, func(s *script) { s.freeze(2, 23); s.firstEnter(1) }, ""},
		{"a short freeze does not", nil, func(s *script) { s.freeze(2, 4); s.firstEnter(1) }, "2 were due since a was given it"},

		{"missed in a failover", none, func(s *script) { s.failOver(12); s.skip(12, "missed") }, ""},
		{"missed by under a second", none, func(s *script) { s.failOver(10.5); s.skip(10.5, "missed") }, "may not skip"},
		{"missed behind a slow write", none, func(s *script) { slowWrite(s); s.skip(12, "missed") }, "may not skip"},
		{"missed behind a failed write", none, func(s *script) { s.failToWrite(10); s.skip(12, "missed") }, ""},
		{"missed behind a repeated read", none, func(s *script) {
			s.readMailbox(8, 9, true)
			s.write(9.5)
			s.readMailbox(9, 12, false)
			s.skip(12, "missed")
		}, ""},
		{"missed behind a slow read", none, func(s *script) { s.readMailbox(9, 12, false); s.skip(12, "missed") }, "may not skip"},
		{"started behind a failed write", none, func(s *script) { s.failToWrite(10, 11.5); s.start(13, 10) }, "which was missed"},
		{"no foreign leader", nil, func(s *script) { s.failOver(12); s.skip(12, "foreign-leader") }, "may not skip"},
		{"missed, in a term that nobody heard of", none, func(s *script) { s.skipAndCrash("missed") }, ""},
		{"a foreign leader before such a term", nil, func(s *script) {
			s.on(12, Event{Kind: Foreign, Busy: 4 * time.Second})
			s.skipAndCrash("foreign-leader")
		}, ""},
		{"none before such a term", nil, func(s *script) { s.skipAndCrash("foreign-leader") }, "may not skip"},

		{"a failure as a success", nil, func(s *script) { s.start(10, 10); s.end(11, 10, true, scheduler.Succeeded) }, "can only be [failed]"},
		{"a failure as a timeout", nil, func(s *script) { s.start(10, 10); s.end(11, 10, true, scheduler.TimedOut) }, "can only be [failed]"},
		{"a timeout in a freeze at the run's end", timeout, func(s *script) {
			s.start(10, 10)
			s.freeze(11, 13)
			s.end(11, 10, true, scheduler.TimedOut)
		}, ""},
		{"a timeout after such a freeze", timeout, func(s *script) {
			s.start(10, 10)
			s.freeze(11, 11.5)
			s.end(11, 10, true, scheduler.TimedOut)
		}, "can only be [failed]"},
		{"no retry", func(j *scheduler.Job) { j.Retries = 1 }, func(s *script) { s.start(10, 10); s.end(11, 10, true, scheduler.Failed) }, "can only be []"},
		{"no timeout", func(j *scheduler.Job) { j.Timeout = time.Second }, func(s *script) { s.start(10, 10); s.read(12) }, "at its timeout"},
		{"a cancellation out of the blue", nil, func(s *script) {
			s.start(10, 10)
			s.on(11, Event{Kind: Cancelled, Run: runOf(10, 1)})
			s.read(12)
		}, "for no reason"},

		{"two runs at once", nil, func(s *script) { s.start(10, 10); s.start(20, 20) }, "beside another run"},
		{"over the budget", nil, func(s *script) {
			s.Setup.WriteBudget = 1
			s.write(2)
			s.write(3)
			s.read(4)
		}, "with a budget of 60"},
		{"over the budget to undo a restore", nil, func(s *script) {
			s.Setup.WriteBudget = 1
			s.write(2)
			s.on(2.5, Event{Kind: Replaced})
			s.write(3)
			s.read(4)
		}, ""},
		{"over the budget after that", nil, func(s *script) {
			s.Setup.WriteBudget = 1
			s.on(1.5, Event{Kind: Replaced})
			s.write(2)
			s.write(3)
			s.write(3.5)
			s.read(4)
		}, "with a budget of 60"},

		{"overdue too soon", nil, func(s *script) { s.entry.Overdue = true; s.read(11) }, "no tick is 30s late"},
		{"not overdue with no leader", nil, func(s *script) { s.on(5, Event{Kind: Revoked, Term: 1}); s.read(41) }, "is not called overdue"},
		{"not overdue in a queue", queue, func(s *script) { s.start(10, 10); s.read(55) }, ""},
		{"overdue in a queue", queue, func(s *script) { s.start(10, 10); s.entry.Overdue = true; s.read(55) }, "waits for a run"},
		{"stuck", stuck, func(s *script) { s.start(10, 10); s.entry.Stuck = true; s.read(19) }, ""},
		{"stuck too soon", stuck, func(s *script) { s.start(10, 10); s.entry.Stuck = true; s.read(12) }, "no run of it is"},
		{"stuck in a restored ledger", stuck, func(s *script) {
			s.start(10, 10)
			s.on(11.5, Event{Kind: Replaced})
			s.entry.Stuck = true
			s.read(12)
		}, ""},
		{"not stuck", stuck, func(s *script) { s.start(10, 10); s.read(19) }, "is not called stuck"},
		{"not stuck by the default rule", queue, func(s *script) { s.start(10, 10); s.read(75) }, "is not called stuck"},
		{"no trouble", stuck, func(s *script) { s.start(10, 10); s.on(19, Event{Kind: Troubled}); s.on(20, Event{Kind: Note}) }, "does not call j stuck"},
		{"no step-down", nil, func(s *script) { s.failToWrite(2, 4, 6, 8) }, "could not write the ledger"},
		{"a needless step-down", nil, func(s *script) { s.on(8, Event{Kind: Revoked, Term: 1, Unable: true}) }, "no write to wait for"},
		{"no sitting out", nil, func(s *script) {
			s.failToWrite(2, 4)
			s.on(6, Event{Kind: Revoked, Term: 1, Unable: true})
			s.grant(8)
		}, "led again"},
	} {
		s := newScript(c.job)
		c.play(s)
		// The scripts are too short for the promises, so the model judges alone.
		j := newJudge(s.History)
		newModel(j).judgeAll()
		wanted := slices.ContainsFunc(j.found, func(v Violation) bool { return strings.Contains(v.Text, c.want) })
		if wanted != (c.want != "") {
			t.Errorf("%s: want %q, got %v\n%v", c.name, c.want, j.found, s.History)
		}
	}
}
