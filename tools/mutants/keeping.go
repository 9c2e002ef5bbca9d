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

// ofFullStores are the safeguards that keep notifications and owed runs when room or time is short.
var ofFullStores = []mutant{
	{
		name: "keeping: the failures of a withdrawn recovery", tests: unit("scheduler", "RecoveriesCountEachFailureOfAJobThatFailsEveryOtherTime"),
		edits: replace(jobstate+"/notify.go", "count = noticeIn(other.Stored.Spec.Payload).Count", ""),
	},
	{
		name: "keeping: a full ledger blocks no notification", tests: unit(jobstate, "FullLedgerStartsANotificationBehindOneThatHasFailed"),
		edits: replace(jobstate+"/plan_serve.go", "case names.IsNotification(j.name):", "case false && names.IsNotification(j.name):"),
	},
	{
		name: "keeping: a removed job's queue in a full ledger", tests: unit(jobstate, "FullLedgerKeepsWhatARemovedJobIsOwed"),
		edits: replace(jobstate+"/shrink.go", "len(j.Owed) == 0 && !hasTicksOutsideQueue", "!hasTicksOutsideQueue"),
	},
	{
		name: "keeping: a removed job's paused ticks in a full ledger", tests: unit(jobstate, "FullLedgerKeepsWhatARemovedJobIsOwed"),
		edits: replace(jobstate+"/shrink.go", "!j.Next.After(j.UnknownSince)", "false"),
	},
	{
		name: "keeping: a store is full also with a job that is gone", tests: unit(jobstate, "JobsThatAreGoneDoNotHideThatTheStoreIsFull"),
		edits: replace(jobstate+"/room.go", "full := !s.hasRoom(", "full := s.stored.gone == 0 && !s.hasRoom("),
	},
}

// ofDamage are the safeguards of a ledger that someone has damaged, and of a role that was removed.
var ofDamage = []mutant{
	{
		name: "damage: shards outlive their head", tests: unit("scheduler", "StoredJobsOutliveTheirLedgersHead"),
		edits: replace(store+"/records/writer.go", "if len(l.Body) == 0 && !l.HasBase {", "if false {"),
	},
	{
		name: "damage: rows outlive their head", tests: unit("scheduler", "StoredJobsOutliveTheirLedgersHead"),
		edits: replace(store+"/rows/writer.go", "isNew := len(l.Body) == 0 && !l.HasBase", "isNew := false"),
	},
	{
		name: "damage: a request reaches its shard", tests: unit("scheduler", "IdleStoredJobsOutliveTheirLedgersHead"),
		edits: replace(store+"/records/writer.go", "w.quiet.Reset(quietTime)", ""),
	},
	{
		name: "damage: shards that were given up are emptied", tests: unit("scheduler", "ShardsThatALedgerGaveUpDoNotComeBack"),
		edits: replace(store+"/records/copier.go", "return c.retireShards(ctx)", "return nil"),
	},
	{
		name: "damage: a shard is not replaced before the loss is recorded", tests: unit(store, "RecordsLeaveADamagedShardUntilAWriteHasRecordedThat"),
		edits: replace(store+"/records/writer.go", "l.Format == ledger.Format && w.damage == nil", "l.Format == ledger.Format"),
	},
	{
		name: "damage: a row that was put back is noticed", tests: unit("scheduler", "RowThatIsLostOrPutBackRepeatsNoTick"),
		edits: replace(store+"/rows/checksums.go", "case c.total.Sum != want.Sum && c.total.Damaged <= want.Damaged:", "case false:"),
	},
	{
		name: "damage: one bad row puts no other in doubt", tests: unit("scheduler", "DamagedEntryStopsOnlyItsOwnJob"),
		edits: replace(store+"/rows/checksums.go", " && c.total.Damaged <= want.Damaged", ""),
	},
	{
		name: "damage: runs in doubt do not start", tests: unit("scheduler", "WorkInDoubtIsKeptForAnOperator"),
		edits: replace(jobstate+"/plan.go", "p.endDoubtedRuns()", ""),
	},
	{
		name: "damage: the next leader finishes the marks", tests: unit("scheduler", "LeaderThatDiesWhileItMendsLeavesNoTickToRepeat"),
		edits: replace(jobstate+"/damage.go", "Marking: len(s.unmarked) > 0", "Marking: false"),
	},
	{
		name: "damage: a job that arrives again is in doubt", tests: unit("scheduler", "JobThatHadMovedRepeatsNoTickWhenItsEntryIsLost"),
		edits: replace(jobstate+"/move_arrival.go", "j.doubtIfFromBeforeLoss(latest, others)", ""),
	},
	{
		name: "damage: a damaged entry is not planned", tests: unit("scheduler", "DamagedEntryStopsOnlyItsOwnJob"),
		edits: replace(jobstate+"/move.go", `if entry.Damage() != "" {`, "if false {"),
	},
	{
		name: "damage: a damaged entry is not written", tests: unit("scheduler", "NotificationDoesNotOverwriteItsDamagedEntry"),
		edits: replace(jobstate+"/changes.go", `case j.damage == "":`, "case true:"),
	},
	{
		name: "damage: a forgotten entry's job does not catch up", tests: unit("scheduler", "DamagedEntryShowsAndRefusesRequestsUntilItIsForgotten"),
		edits: replace(jobstate+"/damage.go", "a.state.noteLostEntries(a.now)", ""),
	},
	{
		name: "damage: another role's loss puts an arrival in doubt", tests: unit("scheduler", "JobThatMovesBackFromADamagedEntryRepeatsNoTick"),
		edits: replace(jobstate+"/damage.go", "ledgers = append(ledgers, other.State)", "_ = other"),
	},
	{
		name: "damage: a backfill in doubt stops", tests: unit("scheduler", "BackfillInAnOutdatedEntryRepeatsNoTick"),
		edits: replace(jobstate+"/damage.go", "!o.AskedAt.After(until)", "!j.Backfill.ChangedAt.After(until)"),
	},
	{
		name: "damage: the last mark's write ends the marking", tests: unit("scheduler", "CrashRightAfterAMendingPutsNothingInDoubt"),
		edits: replace(jobstate+"/changes.go", "s.noteMarksTaken()", ""),
	},
	{
		name: "damage: no job is exempt from a later pause", tests: unit("scheduler", "PauseOfAllJobsHoldsAfterTheRolesEntryWasLost"),
		edits: replace(jobstate+"/state.go", "max(s.PauseCount, j.Exempt)", "max(s.PauseCount, 0)"),
	},
	{
		name: "damage: a one-off that is put again is in doubt", tests: unit("scheduler", "OneOffThatIsPutAgainOverItsOutdatedEntryDoesNotRunTwice"),
		edits: replace(jobstate+"/stored.go", "j.doubtIfPutBeforeLoss(stored.Spec)", ""),
	},
	{
		name: "damage: doubt outlasts a failing schedule", tests: unit("scheduler", "CustomScheduleThatFailsDuringAMendingRepeatsNoTick"),
		edits: replace(jobstate+"/damage.go", "p.job.Custom && j.Next.IsZero() && j.Mark.Before(until)", "false"),
	},
	{
		name: "damage: a run keeps its Kubernetes Job under a new origin", tests: unit("scheduler/kubejob", "RunKeepsItsJobWhenTheLedgerLosesItsOrigin"),
		edits: replace("scheduler/kubejob/name.go", `isNoted := f.attempt.Place != ""`, "isNoted := false"),
	},
	{
		name: "a removed role is remembered", tests: unit("cmd/leadcron", "StoredJobsOfARemovedRoleAreReported"),
		edits: replace(jobstate+"/roles.go", "slices.Concat(s.RemovedRoles, s.FurtherRoles)", "slices.Clone(s.RemovedRoles)"),
	},
}
