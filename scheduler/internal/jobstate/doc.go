// Package jobstate holds what the ledger says about jobs, and every change to it.
// It reads no clock, does no I/O and logs nothing: the time and the facts about
// the process come in as arguments, and effects go out as a [Decision]. The caller
// starts runs and reports results only after it has written the [State]. If the write
// meets a conflict, the caller reads the State again and asks again.
//
// # An owed run
//
// All that a job is to run is in one queue, [JobState.Owed]: ticks, triggers, follow-ups, a
// backfill and a one-off. An item is one run, or a stretch of runs that differ only in their ticks.
//
//	              ┌─ Plan: a policy skips it; or an operator cancels it ──────────┐
//	              │                                                               ▼
//	it is owed ─► Waiting ── Plan claims it ──► Running ── Settle ──────► a final result
//	              ▲  ▲                           │  │  ▲                          │
//	              │  └─ Settle, EndOrphans: a ───┘  ▼  │ Plan adopts it           │ a one-off, or
//	              │     retry or a rerun is left   Detached                       │ at-least-once,
//	              │     GiveBack: it never began                                  ▼ did not succeed
//	              └──────────────── an operator retries it ─────────────────── Failed
//
// A claim is for one attempt. Only the claiming process can know that it never called the job. If it
// crashes between the claim and the start, the next leader has to treat the attempt as interrupted.
//
// A remote run's work is a Kubernetes Job, which does not end with the term. Such a run is
// detached and not interrupted, and neither a pause nor a limit holds up its adoption.
//
// # A plan
//
// Each job has a mark. Every tick up to the mark is in the queue or counted, and no tick after it
// is. A leader only raises the mark, so only a retry, a rerun, or an operator who rewinds the mark,
// starts a tick again. [State.Plan] takes four steps, each in a file of its own.
//
// First the entry adopts the job's definition. The ticks that fell due under the old one
// join the queue before that, as they do before a request changes the job.
//
// Then it collects the ticks that are due, unless the job is disabled:
//
//  1. Those of a pause stay where they are until it ends. They are then skipped, unless
//     the job is a one-off or at-least-once, or the resume has asked for catch-up.
//  2. One that a bound or a calendar excludes is skipped: at once, or for a bound when the
//     job is within its bounds again. [JobState.Excluded] tells readers which tick will run.
//  3. One that fell due while Spring or client-go led is skipped, since that leader may have run it.
//  4. The others join the queue.
//
// Then it reviews the runs that wait. One that is older than the catch-up window is skipped. A tick is
// missed if it was due more than a second before this leader began or resumed scheduling, and no
// leader has seen it wait. The catch-up policy "none" skips such a tick, "latest" skips it
// unless it is the newest, and "all" keeps it and starts a backlog.
//
// Last it serves the queue: runs that have begun, then triggers, follow-ups, ticks and a backfill.
// If a run of the job is going or waits for a retry, the overlap policy decides about a tick: "skip" skips
// it, after up to a second's wait if that run began late; "queue" lets it wait; "replace" cancels the
// run, and keeps only the newest tick; and "allow" goes on, up to a limit. In a backlog it waits in any case.
// It waits behind a backfill's run, and then for as long as that has made the run before it late.
// A run is claimed only if each limit has room for it.
//
// # A stored job
//
// A stored job's entry also holds its spec, from which the leader makes its [Job].
//
//	put ──► live ── delete, or a one-off succeeds ──► gone ── nothing is owed, ──► dropped
//	                                                          and it has expired
//
// A put of what is there already changes nothing, even if that is a one-off that has succeeded. Any
// other put makes the job live, and leaves its mark alone. Dropping a one-off raises [State.Horizon].
//
// # A change of role
//
// Each role has its own State. move.go draws how a job passes from one to another.
//
// # What follows a result
//
// A final result may queue a follow-up in another job's entry, or store a notification.
// No write takes one of those entries without the other, so each happens once.
//
// # A job's next tick
//
// A job's next tick is stored, since it carries the phase of a fixed rate.
// [JobState.Next] is zero in every state but nextKnown.
//
//	nextKnown     it is the first tick after the mark
//	nextAfterRun  a fixed delay's tick is in the queue; the next counts from the run's end
//	nextFromNow   a fixed delay's run has no known end, or an operator rewound the mark
//	nextNone      the schedule gave no further tick; a custom one is asked again
//
// Pausing and disabling leave mark and next tick alone. A job that the leader does not know keeps its
// state for 30 days, and while it is owed work, unless an operator forgets it. It catches up if a leader knows it again.
package jobstate
