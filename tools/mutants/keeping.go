package main

// ofRollouts are the safeguards that make a role move once, and a costly drain say so.
var ofRollouts = []mutant{
	{
		name: "the wait for a named successor", tests: unit("scheduler", "SuccessorThatIsGoneCostsNoTick"),
		edits: replace("leader/rollout.go", "return successorsLead - time.Since(o.lockSeen)", "return 0"),
	},
	{
		name: "the end of the wait for a successor", tests: unit("scheduler", "SuccessorThatIsGoneCostsNoTick"),
		edits: replace("leader/rollout.go", "return successorsLead - time.Since(o.lockSeen)", "return successorsLead"),
	},
	{
		name: "a newcomer's age", tests: unit("scheduler", "NobodyWaitsForAReplicaThatJoinedLongAgo"),
		edits: replace("internal/ledger/newcomer.go", " && s.store.Clock.Now().Sub(l.Newcomer.Joined) < newFor", ""),
	},
	{
		name: "the warning of a costly drain", tests: unit("scheduler", "DrainThatCostsTicksNamesItsRun"),
		edits: replace("scheduler/loop.go", "if heldUp == 0 {", "if heldUp >= 0 {"),
	},
}
