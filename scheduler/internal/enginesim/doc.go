// Package enginesim simulates fleets of package engine, and has nothing but tests. A seed has no
// goroutine and no real clock: one heap of events drives the engines of several
// replicas, so a seed always gives the same trace.
//
//	world      the time, the heap of events, the dice and the trace
//	scenario   what a seed draws: the fleet, and the versions of its jobs
//	process    a replica, and the election of a role's leader
//	loop       the shell around one engine, which follows scheduler/loop.go
//	store      a role's ledger and mailbox
//	window     the fetches of resting entries, and the jobs that enter and leave with them
//	runner     what runs do
//	faults     what goes wrong, and operator what is asked for
//
// These judge a seed:
//
//	promises   holds each write that lands against the ledger before it: P1, P2, P5 and the limits
//	requests   likewise for what operators have asked, and sequels for what follows a result
//	knowledge  holds what the engine says that it knew against what the world has done
//	model      works out each plan again from that, tick by tick, with none of the planner's code
//	table      holds the tallies and the wakes against the resting entries
//	check      the invariants of a State
//	recovery   requires that all works again once the faults have stopped
//
// What the product does not promise is in gaps_test.go, and nowhere else.
package enginesim
