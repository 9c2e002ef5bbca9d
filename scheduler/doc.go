// Package scheduler runs jobs on a schedule, by default on the leader alone.
//
// Before it starts a leader-only job, a [Scheduler] consults its
// [LeaderCandidate] and claims the tick in the role's ledger by
// compare-and-swap. So it promises that:
//   - a tick starts at most once across all replicas, unless the job asks for [OnInterruptRerun] or [OnInterruptResume];
//   - no tick vanishes while the ledger survives: it runs, or it is counted as skipped or interrupted.
//
// No scheduler can make a job's outside effects happen exactly once. Use
// [Run.ID] as an idempotency key and [Run.Term] as a fencing token.
//
// A [Control] reads and steers the jobs from any process that reaches the backend.
//
// # How it works
//
//	Set, Remove ──► jobTable ──► loop ◄──► engine ◄──► jobstate: plan, settle
//	                   ▲         │  │
//	        ended runs │   start │  │ commit, and then the acknowledgement
//	                   │         ▼  ▼
//	                   └──── runner  Store ◄── Control
//
// Each term has one loop (loop.go). It does the I/O, and decides nothing. Package
// internal/engine decides, by the rules for one job in internal/jobstate. The Store
// commits a claim, and only then does package internal/runner call the job.
package scheduler
