package main

const earlier = jobstate + "/earlier.go"

// ofEarlierFormats are the safeguards that let a ledger of format 1 or 2 open whole.
var ofEarlierFormats = []mutant{
	{
		name: "an earlier entry's failed one-off", tests: unit(jobstate, "EarlierEntryKeepsAllThatItIsOwed"),
		edits: replace(earlier, "\te.convertFailedOneOff()\n", ""),
	},
	{
		name: "an earlier entry's one-off that failed in a step-down", tests: unit(jobstate, "EarlierFailedOneOffIsRetriedWithItsIDAndPayload"),
		edits: replace(earlier, " && !e.hasUnnotedFailure()", ""),
	},
	{
		name: "an earlier entry's backfill", tests: unit(jobstate, "EarlierEntryKeepsAllThatItIsOwed"),
		edits: replace(earlier, "if nested.Backfill.Next.IsZero() {", "if true {"),
	},
	{
		name: "an earlier entry's queued ticks", tests: unit(jobstate, "TicksThatAnEarlierEntryHadQueuedAreNotMissed"),
		edits: replace(earlier, "return !tick.After(j.QueuedUntil)", "return false"),
	},
	{
		name: "an earlier entry's pause", tests: unit(jobstate, "EarlierPauseBeginsAfterTheTicksThatWereOwed"),
		edits: replace(earlier, "\te.convertPause()\n", ""),
	},
	{
		name: "an earlier ledger's horizon", tests: unit(jobstate, "WhatAnEarlierLedgerHasForgottenMayHaveRun"),
		edits: replace(jobstate+"/codec.go", "cmp.Or(role.Horizon, &s.ForgottenUntil)", "cmp.Or(role.Horizon, &s.Horizon)"),
	},
	{
		name: "the room for an earlier ledger's failed work", tests: unit(jobstate, "FullEarlierLedgerStillFitsOnceItIsConverted"),
		edits: replace(jobstate+"/shrink.go", `o.Failure != nil && o.Failure.Error != ""`, "false"),
	},
}
