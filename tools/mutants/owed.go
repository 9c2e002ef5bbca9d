package main

var ofOwedRuns = []mutant{
	{
		name: "a retry's count is stored", tests: unit("scheduler", "HandoversDoNotResetTheCountOfAttempts"),
		edits: replace(jobstate+"/owed.go", `json:"failures,omitempty"`, `json:"-"`),
	},
	{
		name: "a retry waits for its time", tests: unit("scheduler", "RetriesOutlastDeploysAndCrashesWithinTheirAttemptsAndDelays"),
		edits: replace(jobstate+"/plan_serve.go", "case o.WaitsForRetry() && o.From.After(p.Now):", "case false:"),
	},
	{
		name: "retries have jitter", tests: unit("scheduler", "RetriesOutlastDeploysAndCrashesWithinTheirAttemptsAndDelays"),
		edits: replace(jobstate+"/retry.go", "if span <= 0 {", "if true {"),
	},
	{
		name: "an attempt that is cut off uses a retry", tests: unit("scheduler", "AttemptThatACrashCutsOffUsesARetryUnlessTheJobSaysSkip"),
		edits: replace(jobstate+"/retry.go", "if r.Final && j.Retries.OfInterrupted {", "if false {"),
	},
	{
		name: "a job's own word on the wait for a retry", tests: unit("scheduler", "RetryDelaysLastDaysAndRetryAfterTakesThePlaceOfOne"),
		edits: replace(jobstate+"/retry.go", "wait := advice.Wait", "var wait time.Duration"),
	},
	{
		name: "a one-off that did not succeed is kept", tests: unit("scheduler", "FailedOneOffKeepsItsPayloadForDaysAndAMendedOneItsTick"),
		edits: replace(jobstate+"/failed.go", "case o.OneOff:", "case false:"),
	},
	{
		name: "a mended one-off keeps its ID", tests: unit("scheduler", "FailedOneOffKeepsItsPayloadForDaysAndAMendedOneItsTick"),
		edits: replace(jobstate+"/oneoff.go", "return o.isLatestPut() && !o.Going()", "return false"),
	},
	{
		name: "at-least-once keeps what has failed", tests: unit("scheduler", "FailedTicksAreKeptAsOneStretchAndRetriedWithTheirIDs"),
		edits: replace(jobstate+"/failed.go", "(j.AtLeastOnce || o.Counted ||", "(o.Counted ||"),
	},
	{
		name: "a tick that is retried is counted once", tests: unit("scheduler", "FailedTicksAreKeptAsOneStretchAndRetriedWithTheirIDs"),
		edits: replace(jobstate+"/queue.go", "case o.Triggered() || o.Counted:", "case o.Triggered():"),
	},
	{
		name: "at-least-once runs the ticks of a pause", tests: unit("scheduler", "AtLeastOnceRunsEveryTickInOrderThroughAPauseAnOutageAndCrashes"),
		edits: replace(jobstate+"/plan_collect.go", " && !p.job.AtLeastOnce:", ":"),
	},
	{
		name: "the bound on a job's failed work", tests: unit("scheduler", "JobWithAllTheFailedWorkThatItCanKeepWaitsAndSaysSo"),
		edits: replace(jobstate+"/plan_serve.go", "case j.countItems(isFailed) >= maxFailed:", "case false:"),
	},
	{
		name: "a removed job keeps what it is owed", tests: unit("scheduler", "RemovedJobKeepsItsFailedWorkBeyondThirtyDays"),
		edits: replace(jobstate+"/state.go", " && !j.IsOwedWork():", ":"),
	},
	{
		name: "a pause holds what waits", tests: unit("scheduler", "PauseOfAllHoldsWaitingOneOffsAndOneThatFallsDue"),
		edits: replace(jobstate+"/plan_serve.go", "return p.paused && o.Source != FromTrigger", "return false"),
	},
	{
		name: "a one-off that falls due in a pause runs", tests: unit("scheduler", "PauseOfAllHoldsWaitingOneOffsAndOneThatFallsDue"),
		edits: replace(jobstate+"/plan_collect.go", "case isOneOff:", "case isOneOff && !inPause:"),
	},
	{
		name: "a delete cancels what is owed", tests: unit("scheduler", "DeleteCancelsAndRecordsAWaitingTickAndAWaitingRetry"),
		edits: replace(jobstate+"/stored.go", "if !r.AfterDue {", "if false {"),
	},
	{
		name: "the horizon", tests: unit("scheduler", "FinishedOneOffNeverRunsAgainHoweverLongItIsPut"),
		edits: replace(jobstate+"/state.go", "if j.isUsedOneOff() {", "if false {"),
	},
	{
		name: "a trigger that is skipped says so", tests: unit("scheduler", "TriggerThatIsSkippedSaysSoAndLeavesItsKeyFree"),
		edits: replace(jobstate+"/trigger.go", "if isSkipped {", "if isSkipped && false {"),
	},
	{
		name: "a put settles first", tests: unit("scheduler", "TickThatIsDueAtAPutKeepsTheOldPayload"),
		edits: replace(jobstate+"/stored.go", "a.plannerFor(j).settleFirst(at, leaveNothing)", ""),
	},
	{
		name: "an owed run keeps its payload", tests: unit("scheduler", "TicksThatWaitInAGroupSurviveAnEditOfTheirJobs"),
		edits: replace(jobstate+"/stored.go", "j.keepWork(stored)\n\tif old != nil", "if old != nil"),
	},
	{
		name: "the ticks of an old schedule join the queue", tests: unit("scheduler", "TickThatFallsInTheDeployOfAnotherScheduleRuns"),
		edits: replace(jobstate+"/plan_definition.go", "p.collectAllOf(old, from)", ""),
	},
	{
		name: "a long schedule is stored whole", tests: unit("scheduler", "TickThatFallsInTheDeployOfAnotherScheduleRuns"),
		edits: replace(jobstate+"/jobstate.go", `json:"longSchedule,omitempty"`, `json:"-"`),
	},
	{
		name: "a change of zone goes on from the local time", tests: unit("scheduler", "CustomerWhoChangesZoneOnTheDayGetsOneInvoice"),
		edits: replace(jobstate+"/plan_definition.go", "case !sameLocalTick.IsZero():", "case !sameLocalTick.IsZero() && false:"),
	},
	{
		name: "a tick that another zone has had gets an ID of its own", tests: unit("scheduler", "TwoLocalTimesAtOneInstantAreRunsWithIDsOfTheirOwn"),
		edits: replace(jobstate+"/plan_definition.go", ", Variant: variantOf(state.Schedule + changed.UTC().String())", ""),
	},
	{
		name: "a follow-up gets an ID of its own", tests: unit("scheduler", "JobThatBeginsToFollowARunningOneSharesNoIDWithItsOwnTick"),
		edits: replace(jobstate+"/followup.go", " || follower.mayHaveHad(&o)", ""),
	},
	{
		name: "a chain runs only once all of it has moved", tests: unit("scheduler", "EachSuccessIsFollowedThoughTheChainsMoveIsRolledBack"),
		edits: replace(jobstate+"/plan_serve.go", "if j.Move.LastTakenOver && j.hasArrivingFollower() {", "if false {"),
	},
	{
		name: "the queue moves with its job", tests: unit("scheduler", "RetryThatWaitsMovesWithItsJob"),
		edits: replace(jobstate+"/move.go", "j.setHandedOn(true)", ""),
	},
	{
		name: "a new name leaves out the old one's ticks", tests: unit("scheduler", "RenamedJobRunsNoTickUnderBothNames"),
		edits: replace(jobstate+"/plan_definition.go", "!handled.Before(from) &&", "false &&"),
	},
	{
		name: "a job that is renamed during a read does so too", tests: script("rename-during-a-read"),
		edits: replace(engine+"/commit.go", "s == nil || s.configured == nil {", "s == nil {"),
	},
	{
		name: "a tick behind a retry joins the queue at its time", tests: unit("scheduler", "TicksBehindARetryAreShownAndSurviveANewBound"),
		edits: replace(jobstate+"/plan_collect.go", "case len(j.Owed) >= maxStretches && !j.Next.After(p.Now):", "case j.has(j.isTickInLine):"),
	},
	{
		name: "a stored job is not disabled with the one that had its name", tests: unit("scheduler", "StoredJobCatchesUpAfterADisabledJobHasHadItsName"),
		edits: replace(jobstate+"/stored.go", "j.setDisabled(false)", ""),
	},
	{
		name: "a tick that is owed in a pause does so too", tests: unit("scheduler", "TicksOfAPauseAreShownAndSurviveADeployWithANewBound"),
		edits: replace(jobstate+"/plan_collect.go", "return j.AtLeastOnce && !j.isStoredOneOff()", "return false"),
	},
	{
		name: "a one-off is remembered under a name that was put again", tests: unit("scheduler", "OneOffThatIsPutAgainAfterAnotherOrADeleteRunsOnce"),
		edits: replace(jobstate+"/stored.go", "j.noteDone(old.Done)", ""),
	},
	{
		name: "a one-off is remembered that ran after its delete", tests: unit("scheduler", "OneOffThatIsPutAgainAfterAnotherOrADeleteRunsOnce"),
		edits: replace(jobstate+"/settle.go", "j.noteDone(o.digestOfPut())", ""),
	},
	{
		name: "a delete after what is due spares runs that are set aside", tests: unit("scheduler", "DeleteAfterDueIsRefusedWhileOwedRunsAreSetAside"),
		edits: replace(jobstate+"/stored.go", "case r.AfterDue && !r.Promised && j.has(j.isSetAside):", "case false:"),
	},
	{
		name: "a tick that has lost its task is kept", tests: unit("scheduler", "TickThatFailsAfterItsJobHasGotAnotherTaskIsKept"),
		edits: replace(jobstate+"/failed.go", "o.Counted || hasLostItsTask", "o.Counted || hasLostItsTask && false"),
	},
	{
		name: "a put starts no one-off out of its bounds", tests: unit("scheduler", "PutDoesNotStartAFailedOneOffThatIsOutOfItsBounds"),
		edits: replace(jobstate+"/stored.go", "a.plannerFor(j).job.excludes(j.Owed[mended].Tick)", "false"),
	},
	{
		name: "a pause of all jobs lets a trigger past a retry", tests: unit("scheduler", "TriggerBehindARetryStartsOnceAPauseOfAllHoldsThat"),
		edits: replace(jobstate+"/pause_wide.go", "o.Source == FromTrigger && o.State == Waiting", "false"),
	},
	{
		name: "ticks that another name may have had are kept", tests: unit("scheduler", "AtLeastOnceJobKeepsTheTicksOfAJobThatMayHaveHadItsPlace"),
		edits: replace(jobstate+"/rename.go", "r.Kept = true", ""),
	},
	{
		name: "a new name takes the ticks of its deploy", tests: unit("scheduler", "RenamedAtLeastOnceJobRunsTheTicksOfItsDeploy"),
		edits: replace(jobstate+"/plan_definition.go", "from = earlier(from, later(mark, forgottenUntil))", ""),
	},
	{
		name: "a backfill says that it has left out ticks", tests: unit("scheduler", "BackfillSaysThatANewBoundHasLeftOutTicks"),
		edits: replace(jobstate+"/backfill.go", "started < b.Total", "false"),
	},
	{
		name: "a removed role's owed work is reported", tests: unit("cmd/leadcron", "WorkThatARemovedRoleOwesToARemovedJobIsReported"),
		edits: replace("scheduler/status_lost.go", "owed = append(owed, name)", "_ = name"),
	},
	{
		name: "a job that was forgotten after a move begins anew", tests: unit("scheduler", "JobThatWasForgottenInItsNewRoleRepeatsNoTickWhenItComesBack"),
		edits: replace(jobstate+"/state.go", "s.noteForgottenOwner(j)", ""),
	},
	{
		name: "a name that comes back does so too", tests: unit("scheduler", "RenamedJobRunsNoTickUnderBothNames"),
		edits: replace(jobstate+"/plan_definition.go", "p.skipTicksOfOtherName()", ""),
	},
}
