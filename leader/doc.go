// Package leader elects one replica to hold a role.
//
// An [Elector] campaigns for the role's lock on a [Backend] and publishes
// [OnGranted] and [OnRevoked] on a bus. Each grant is one term, a [Context].
// A [Candidate] holds the latest.
//
// It promises that:
//   - a leader that cannot renew stops leading, and its held work is cancelled,
//     before another leadcron replica may lead, if clocks run at about one rate;
//   - a planned handover overlaps nothing: held work ends, then the lock is released;
//   - a role's terms only rise, so a term is a fencing token;
//   - a subscriber sees OnGranted and OnRevoked strictly alternate.
//
// A process can freeze between its last check and its next step. Where that
// matters, pass [Context.Term] to the system that is written to.
//
// # A replica's states
//
//	      ┌───────────┐  the lock was released, its holder is  ┌────────────┐
//	┌────►│ following │  proven dead, or it has not changed    │  fencing   │
//	│     │           ├───────────────────────────────────────►│            │
//	│     │           │◄───────────────────────────────────────┤            │
//	│     └───────────┘  another replica was first, or a fault └─────┬──────┘
//	│                                                                │ OnGranted
//	│     ┌───────────┐  yield, shutdown, not ready, or the    ┌─────▼──────┐
//	│     │ draining  │◄───────────────────────────────────────┤  leading   │
//	│     └─────┬─────┘  ledger cannot be written: OnRevoked   └─────┬──────┘
//	│           │ held work has ended, the                           │ no renewal in time,
//	│           │ grace is over, or a loss                           │ or another holder:
//	│     ┌─────▼─────┐                                              │ OnRevoked
//	│     │ stopping  │◄─────────────────────────────────────────────┘
//	│     └─────┬─────┘
//	│           │ release the ledger, then the lock
//	│     ┌─────▼─────┐
//	└─────┤sitting out│
//	      └───────────┘
//
// A following replica watches the lock (campaign.go, observer.go). "Has not
// changed" means for the holder's lease, on the follower's own clock. If the backend has
// a Scheduler, the replica first checks once that it has all the rights which that needs.
// When a leader shuts down, the replica that started last tries first (rollout.go).
//
// A fencing replica has written the lock, and writes its term into the ledger, so
// that every later write of an older term fails (leadership.go).
//
// A leading replica renews the lock (renew.go). Its term ends when the monotonic or
// the wall clock is the renew deadline past the sending of the last renewal that
// succeeded. [Context.IsLeader] works that out on each call.
//
// A draining replica no longer leads, but still renews the lock, so that work under
// [Context.Hold] can finish within the shutdown grace (stepdown.go).
//
// A stopping replica cancels that work, and waits 4 s for it. If the work goes on,
// the lock is not released but left to expire.
//
// A replica sits out for the yield backoff after a yield. It sits out a lease more
// if it has left the lock to expire or cannot write the ledger, and otherwise not at all.
package leader
