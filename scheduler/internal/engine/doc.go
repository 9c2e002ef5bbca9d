// Package engine decides what one leader does in one term. It is pure: it starts no
// goroutine, reads no clock, takes no lock and does no I/O. Its caller, the shell, gives
// [Engine.Step] the time and what has happened, and carries out the [Effects] that
// come back. The same events therefore always give the same effects.
//
// # A tick
//
//	Turn ──► the job is due ──► jobstate plans it ──► Effects.Write has the claim
//	StoreCallEnded ─────────────────────────────────► Effects.Start has the run
//	RunEnded ──► jobstate settles it ──► a later Turn's Effects.Write has the result
//
// A plan changes only the engine's copy of the state, and nothing starts before its write
// is acknowledged. So after a conflict the engine reads the state and plans again.
// Only the overlap policy "replace" acts at once: it cancels the older run.
// One read or write is in flight at a time. All that falls due meanwhile is planned
// afterwards, and shares the next write.
//
// # A pause
//
// A [Turn] lists the requests in the mailbox. Once the Store is free to write, the engine applies them before it plans.
// The next write stores the changed entry together with the answer.
//
// # The window
//
// Where a Store lets entries rest, the state has only the held ones and those that are due or soon will be.
// A [Fetch] brings others: by their wake, by the name that a request has, or a page at a time.
// A plan or a request waits until the state has its job's entry, or knows that there is none.
//
// # The parts
//
//	attendance  the time, and since when the leader has had no break
//	agenda      the jobs, and which of them need a plan or wait for a time
//	admission   the limits that jobs share, and who waits for room in each
//	batch       what waits for the next write, or for its acknowledgement
//	writeTimer  when a write is due that starts no run
//	moves       the jobs that change their role
//	fetcher     which resting jobs to read next, and which to let go
//
// Jobs that run on every replica have an engine with no term. It keeps their state in
// memory, so it starts a run in the Turn that claims it.
package engine
