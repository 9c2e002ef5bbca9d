// Package check judges a recorded history against leadcron's promises. It does
// not care whether the history comes from a simulation or from real processes.
//
// A history with a [Setup] is also held against a model of what lies around the engine:
// the shell's timers, the runner's attempts, the Store's outages and budget, and what
// readers are told. The engine's own simulation judges its plans.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/scheduler"
)

// Kind says what an Event records.
type Kind string

// The kinds of event, with the fields that each needs beside At.
const (
	Granted Kind = "granted" // Process, Term; Subscriber and Busy if there are several
	Revoked Kind = "revoked" // the same, and Planned
	Leading Kind = "leading" // Process, Term: IsLeader, asked after At, was true. Optional

	Started   Kind = "started"   // Process, Run: a job was called
	Cancelled Kind = "cancelled" // Process, Run: its context ended. May be left out if Ended follows at once
	Ended     Kind = "ended"     // Process, Run: it returned
	Reported  Kind = "reported"  // Process, Result. Optional

	Crashed Kind = "crashed" // Process: it does nothing from At on
	Frozen  Kind = "frozen"  // Process
	Thawed  Kind = "thawed"  // Process

	// Ledger has a Status whose reading began at At. P2 is exact from one to the
	// next, so record one as soon as the jobs are in the ledger, and one on each
	// side of a change of schedule. The last is read while the fleet still runs.
	Ledger Kind = "ledger"
	// Calm says that the faults have stopped. Yields may follow.
	Calm Kind = "calm"
	// Note is only for the reader.
	Note Kind = "note"

	// Replaced says that the ledger was deleted, or restored from a backup.
	// Record it before the Ledger that shows that. It needs Requested events.
	Replaced Kind = "replaced"
	// RolledBack says that the Volatile ledgers since the last other one are undone.
	RolledBack Kind = "rolled-back"
)

// The kinds of event that only the model needs.
const (
	Set       Kind = "set"       // Process, Job: its Scheduler was given the job
	Removed   Kind = "removed"   // Process, Job
	Stopping  Kind = "stopping"  // Process: it was told to shut down
	Skewed    Kind = "skewed"    // Process, Skew: its wall clock is now that far ahead
	Requested Kind = "requested" // Process, Request: one of its Elector's or Scheduler's has returned
	Foreign   Kind = "foreign"   // Busy: an elector of another implementation has led for that long
	Asked     Kind = "asked"     // Call: an operator's has returned
	Awaited   Kind = "awaited"   // Run, Failed: Control.Wait has returned a trigger's result, or an error
	Saved     Kind = "saved"     // Process, Run, Step: SaveCheckpoint has returned nil
	Troubled  Kind = "troubled"  // Process, Stuck: what Scheduler.Troubles said
)

// Request is a read or a write of anything but the lock.
type Request struct {
	Sent time.Time
	Part faulty.Part
	// Bytes is the size of a write, and 0 for a read.
	Bytes int
	// Failed is any error but a Conflict.
	Failed, Conflict bool
}

// Acknowledged reports whether r wrote the ledger's head, and its writer was told so.
func (r *Request) Acknowledged() bool { return r.writesLedger() && !r.Failed && !r.Conflict }

func (r *Request) writesLedger() bool { return r.Part == faulty.Head && r.Bytes > 0 }

// holdsUpPlans reports whether a leader may have to wait for r. It reads the base
// and the mailbox before it plans, but writes them on the side.
func (r *Request) holdsUpPlans() bool {
	return r.Part == faulty.Head || r.Part != faulty.History && r.Bytes == 0
}

// Setup is what the model must know of a fleet. A history that has one must be
// exact and whole: it needs every kind of event, a Ledger after each write, and no Slack.
type Setup struct {
	Lease, RenewDeadline, YieldBackoff time.Duration
	// WriteBudget and MaxProcesses are 0 for no limit.
	WriteBudget, MaxProcesses int
	// Window is 0 unless stored jobs rest.
	Window int
}

// Event is one thing that happened.
type Event struct {
	// At is on one clock for all processes, which does not jump.
	At   time.Time
	Kind Kind
	// Process names one life of a replica: a restart gives a new name.
	Process string

	Term       uint64
	Subscriber string
	// Busy is how long the subscriber goes on to handle the event.
	Busy time.Duration
	// Planned says that the reason does not match leader.ErrLost.
	Planned bool
	// Unable says that the reason was a ledger that could not be written.
	Unable bool

	Run    scheduler.Run
	Result *scheduler.Result
	Status *scheduler.Status
	// Volatile says that Status shows a write that was not acknowledged.
	Volatile bool
	// Job is, for Started and Ended, the job as it was set when the run was claimed.
	Job *scheduler.Job
	// Failed says, for Ended, that the job returned an error or panicked.
	Failed  bool
	Skew    time.Duration
	Request *Request
	Call    *Call
	// Step is the checkpoint that was saved or, for Started, given to the run.
	Step int
	// Stuck names jobs.
	Stuck []string
	// Text is for the reader.
	Text string
}

// History is what happened to one role, and what its fleet was set up to do.
// Nobody may have rewound a mark, or deleted both the lock and the ledger.
type History struct {
	// Events may be in any order, but for those with the same At.
	Events []Event
	// Rerun names the jobs and tasks with on-interrupt: rerun or resume.
	Rerun []string
	// Mix, if there is one, needs a Setup.
	Mix *Mix
	// Setup, if there is one, turns the model on.
	Setup *Setup

	// Slack is how late a process may record an event, or act after a thaw.
	Slack time.Duration
	// Heed is how soon a run that heeds its cancellation returns.
	Heed time.Duration
	// Recovery is how long the fleet may take to settle after Calm.
	Recovery time.Duration
	// Handover is how long a settled fleet may have no leader after a planned
	// revocation: the shutdown grace, Heed, and any yield backoff.
	Handover time.Duration
}

func (h History) sorted() []Event {
	events := slices.Clone(h.Events)
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	return events
}

// String lists the events, one a line.
func (h History) String() string {
	var b strings.Builder
	for _, e := range h.sorted() {
		fmt.Fprintln(&b, e)
	}
	return b.String()
}

func (e Event) String() string {
	var detail string
	switch e.Kind {
	case Granted, Revoked, Leading:
		detail = strings.TrimSpace(fmt.Sprintf("term %d %s", e.Term, e.Subscriber))
	case Started, Cancelled, Ended:
		detail = fmt.Sprintf("%s term %d attempt %d", e.Run.ID, e.Run.Term, e.Run.Attempt)
		if e.Failed {
			detail += " failed"
		}
		if e.Kind == Started && e.Run.Task != "" {
			detail += fmt.Sprintf(" task %s %s", e.Run.Task, e.Run.Payload)
		}
		if e.Step > 0 {
			detail += fmt.Sprint(" after step ", e.Step)
		}
	case Set:
		detail = Describe(e.Job)
	case Removed:
		detail = e.Job.Name
	case Asked:
		detail = e.Call.String()
	case Awaited:
		detail = e.Run.ID
	case Saved:
		detail = fmt.Sprintf("%s term %d step %d", e.Run.ID, e.Run.Term, e.Step)
	case Skewed:
		detail = e.Skew.String()
	case Requested:
		detail = e.Request.String()
	case Foreign:
		detail = fmt.Sprint("for ", e.Busy)
	case Troubled:
		detail = fmt.Sprint("stuck ", e.Stuck)
	case Reported:
		r := e.Result
		detail = fmt.Sprintf("%s %s term %d %s", r.Job, clock(r.Tick), r.Term, r.Outcome)
		if r.Attempt > 0 {
			detail += fmt.Sprintf(" attempt %d final %t", r.Attempt, r.Final)
		}
		if r.Outcome == scheduler.Skipped {
			detail += fmt.Sprintf(" ×%d to %s (%s)", r.Count, clock(r.LastTick), r.Reason)
		}
	case Ledger:
		detail = fmt.Sprint("term ", termOf(e.Status))
		if e.Volatile {
			detail += " (volatile)"
		}
		for _, j := range e.Status.Jobs {
			detail += fmt.Sprintf(" | %s mark %s counted %d running %d waiting %d", j.Name, clock(j.Mark), sum(j.Counts), len(j.Running), j.Waiting)
			if j.Next != nil {
				detail += " next " + clock(*j.Next)
			}
			for _, retry := range j.Retrying {
				detail += fmt.Sprintf(" retries %s at %s", clock(retry.Tick), clock(retry.Next))
			}
			if len(j.Failed) > 0 {
				detail += fmt.Sprint(" keeps ", j.FailedRuns())
			}
			if j.Paused {
				detail += " paused"
			}
			if j.Task != "" {
				detail += fmt.Sprintf(" %.12s", j.Payload)
			}
			if j.QueuedIn != "" {
				detail += " queued"
			}
		}
	}
	return fmt.Sprintf("%s %-6s %-9s %s", clock(e.At), cmp.Or(e.Process, "-"), e.Kind, strings.TrimSpace(detail+" "+e.Text))
}

func (r *Request) String() string {
	text := "read"
	if r.Bytes > 0 {
		text = fmt.Sprintf("write of %d bytes", r.Bytes)
	}
	if r.Part != faulty.Head {
		text += " (" + string(r.Part) + ")"
	}
	text += ", sent " + clock(r.Sent)
	if r.Failed {
		text += ": failed"
	}
	if r.Conflict {
		text += ": conflict"
	}
	return text
}

// Describe gives a job's or a task's policies in one line.
func Describe(j *scheduler.Job) string {
	return fmt.Sprintf("%s %q %s catch-up %s/%v overlap %s on-interrupt %s timeout %v retries %d jitter %v disabled %t every-replica %t stuck-after %v process %t group %q after %q",
		j.Name, j.Schedule, j.Delivery, j.CatchUp, j.CatchUpWindow, j.Overlap, j.OnInterrupt, j.Timeout, retriesOf(*j), j.Jitter, j.Disabled, j.EveryReplica,
		j.StuckAfter, j.StartsProcess, j.Group, j.After)
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }

func termOf(s *scheduler.Status) uint64 {
	if len(s.Roles) == 0 {
		return 0
	}
	return s.Roles[0].Term
}

func sum[K comparable](counts map[K]int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}
