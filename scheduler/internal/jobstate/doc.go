// Package jobstate holds what the ledger says about jobs, and every change to it.
// It reads no clock, does no I/O and logs nothing: the time and the facts about
// the process come in as arguments, and effects go out as a [Decision]. The caller
// starts runs and reports results only after it has written the [State]. If the write
// meets a conflict, the caller reads the State again and asks again.
//
// # A tick
//
// Each job has a mark. Every tick up to the mark is claimed or counted, and no
// tick after it is. A leader only raises the mark, so only a rerun, or an
// operator who rewinds the mark, starts a tick again.
//
//	unclaimed ──Plan──► claimed ──Settle──► counted by its outcome
//	    │
//	    └───────Plan──────────────────────► counted as skipped, with a reason
//
// [State.Plan] leaves the ticks of a paused or disabled job alone. Otherwise it takes
// the oldest unclaimed tick that is due, and asks in order:
//
//  1. Does a bound or a calendar exclude it? It is skipped: at once, or for a bound
//     when the job is within its bounds again. The steps below do not count such a
//     tick as the newest. [JobState.Excluded] tells readers which tick will run.
//  2. Did it fall due while Spring or client-go led? It is skipped, since that
//     leader may have run it.
//  3. Is it older than the catch-up window? It is skipped.
//  4. Was it missed, that is, due more than a second before this leader began or
//     resumed scheduling? Then the catch-up policy decides: "none" skips it,
//     "latest" skips it unless it is the newest that is due, and "all" keeps it and
//     starts a backlog. A tick that was already queued is never missed.
//  5. Is a run of the job going in this process? Then the overlap policy decides:
//     "skip" skips it, after up to a second's wait if that run began late; "queue"
//     queues it; "replace" cancels the run, and queues only the newest tick; and
//     "allow" goes on, or queues it at a limit. In a backlog it waits in any case.
//     It is queued behind a backfill's run, and then for as long as that has made the
//     run before it late.
//  6. Is its group full? It is queued. Does it need a process, and is none free?
//     It waits, unclaimed.
//  7. Otherwise it is claimed.
//
// So a tick that falls due during a failover is not touched until the next leader
// plans. It is on time if that happens within a second, and missed otherwise.
//
// # A claim
//
// A [Claim] stands for a tick or a trigger that has no final result yet.
//
//	               ┌───────────────────────────────────────┐ Settle: the
//	Plan claims ──►│              ClaimOwned               ├─ run ended ──► counted
//	               └───┬───────▲───────────────┬───────▲───┘
//	     GiveBack: the │       │ Plan          │       │ Plan: on-interrupt is
//	     job was never │       │               │       │ rerun or resume
//	            called │       │               │ (*)   │
//	               ┌───▼───────┴────┐     ┌────▼───────┴─────┐
//	               │ ClaimUnstarted │     │ ClaimInterrupted │
//	               └───────┬────────┘     └────────┬─────────┘
//	                       │ Plan: catch-up or     │ Plan: no rerun
//	                       ▼ its window says no    ▼ is allowed
//	               counted as skipped      counted as interrupted
//
//	(*) Settle: the run was cancelled as its term ended, or
//	    EndOrphans: its leader never wrote a result
//	    Either counts it as interrupted at once if no rerun is allowed.
//
// A remote claim's work is a Kubernetes Job, which does not end with the term. Such a
// claim is never interrupted, and neither a pause nor a limit holds up its adoption.
//
//	ClaimOwned ──Detach, EndOrphans──► ClaimDetached ──Plan adopts it──► ClaimOwned
//
// An owned claim also holds what its run has saved with [State.SaveProgress].
//
// A claim that starts again does so before any unclaimed tick, and is a run like
// any other to the overlap policy. So under "skip" a tick that is due behind it is
// skipped, and under "replace" that tick cancels it.
//
// Only the claiming process can know that it never called the job. If it crashes between
// the claim and the start, the next leader has to treat the tick as interrupted.
//
// # Repairs
//
// A [Backfill] hands a plan one passed tick at a time, as a triggered claim, when nothing
// else of the job is due. A cancellation marks claims and triggers: an owned claim's run
// is cancelled by its leader, a detached one is adopted and then cancelled, and any other
// is counted as cancelled by the next plan.
//
// # A stored job
//
// A stored job's entry also holds its spec, from which the leader makes its [Job].
//
//	put ──► live ──delete──────────────────────────────────► gone ──1 h──► dropped
//	         │                                                ▲              ▲
//	         └─ a one-off has nothing left ─┬─ it succeeded ──┘              │
//	                                        └─ it did not ──► ended ──24 h───┘
//
// A put of what is there already changes nothing, even if that is a one-off that has
// succeeded. Any other put makes the job live, and leaves its mark alone.
//
// # A change of role
//
// Each role has its own State. move.go draws how a job passes from one to another.
//
// # What follows a result
//
// A final result may queue a [FollowUp] in another job's entry, or store a notification.
// No write takes one of those entries without the other, so each happens once.
//
// # A job's next tick
//
// A job's next tick is stored, since it carries the phase of a fixed rate.
// [JobState.Next] is zero in every state but nextKnown.
//
//	nextKnown     it is the first tick after the mark
//	nextAfterRun  a fixed delay's tick is claimed; the next counts from the run's end
//	nextFromNow   a fixed delay's run has no known end, or an operator rewound the mark
//	nextNone      the schedule gave no further tick; a custom one is asked again
//
// Pausing and disabling leave mark and next tick alone. The ticks of the gap are
// counted as skipped when it ends. A job that the leader does not know keeps its
// state for 30 days or until an operator forgets it, and catches up if a leader
// knows it again.
package jobstate
