package main

import "slices"

// No test that is named here depends on chance.

// simulation is the engine's, whose seeds replay exactly. A mutant that it kills names the verdict.
var simulation = tests{pkg: "./scheduler/internal/enginesim", flags: "-test.run=KeepThePromises -seeds=1000"}

// script is one of the engine's.
func script(name string) tests {
	return tests{pkg: "./scheduler/internal/engine", flags: "-test.run=Scripts/^" + name + "$"}
}

func unit(pkg, name string) tests {
	return tests{pkg: "./" + pkg, flags: "-test.run=^Test" + name + "$"}
}

func replace(file, old, new string) []edit { return []edit{{file, old, new}} }

const (
	engine   = "scheduler/internal/engine"
	jobstate = "scheduler/internal/jobstate"
	store    = "scheduler/internal/store"
	kubejob  = "scheduler/kubejob"
	apptest  = "app/apptest"
)

// mutants are the safeguards, each with the tests that show it gone.
var mutants = slices.Concat(ofOwedRuns, ofHeldWork, ofTheElection, ofRollouts, ofFullStores, ofDamage, ofTheStore, ofEarlierFormats, ofRequests, ofOperating, ofLongRuns, ofSequels, ofNotifications, ofRoom, ofPolicies, ofLimits, ofBursts, ofTheWindow, ofRoles, ofHealth)

var ofTheElection = []mutant{
	{
		name: "the claim's compare-and-swap", tests: unit("internal/ledger", "OlderTermCannotWrite"),
		edits: replace("internal/ledger/session.go", "version, err := swap(ctx, s.version, data)",
			"latest, _ := s.store.Ledger.Load(ctx)\nversion, err := swap(ctx, latest.Version, data)"),
	},
	{
		name: "the fence", tests: unit("internal/ledger", "OlderTermCannotWrite"),
		edits: replace("internal/ledger/fence.go", "next.inherit(latest)", "next.inherit(latest)\nif s.inherited { s.set(next, true); return nil }"),
	},
	{
		name: "the write that confirms one that was only seen", tests: unit("internal/ledger", "WriteThatIsOnlySeenDoesNotCount"),
		edits: replace("internal/ledger/session.go", "next := s.state\n", "next := s.state\nif next.Sequence == s.sequence { return nil }\n"),
	},
	{
		name: "the deadline", tests: unit("leader", "JumpOfTheWallClockEndsTheTermForGood"),
		edits: replace("leader/deadline.go", "d.span - max(d.clock.Now().Sub(from.wall), time.Since(from.monotonic))", "d.span"),
	},
	{
		name: "the drain", tests: unit("leader", "HeldWorkIsCancelledAfterTheGraceAndThenAwaited"),
		edits: replace("leader/leadership.go", "stopped := l.drain(reason)", "stopped := true"),
	},
	{
		name: "the lock's term counts for the next one", tests: unit("leader", "TermRisesAlthoughTheLedgerIsLost"),
		edits: replace("leader/campaign.go", "max(o.highestTerm, prior.Term)", "prior.Term"),
	},
	{
		name: "the step-down of a leader that cannot write", tests: unit("leader", "LeaderThatCannotWriteStepsDownAndSitsOut"),
		edits: replace("leader/leadership.go", "WriteDeadline: l.config.RenewDeadline", "WriteDeadline: time.Hour"),
	},
	{
		name: "sitting out after that step-down", tests: unit("leader", "LeaderThatCannotWriteStepsDownAndSitsOut"),
		edits: replace("leader/leadership.go", "case errors.Is(reason, ledger.ErrUnwritable):", "case false:"),
	},
	{
		name: "the Elector's check of rights", tests: unit("scheduler", "ReplicaThatLacksARightLeadsOnlyOnceItHasIt"),
		edits: replace("leader/elector.go", "for e.awaitRights(ctx) {", "for {"),
	},
	{
		name: "the Scheduler's check of rights", tests: unit("scheduler", "SchedulerThatLacksARightGivesUpItsElectorsTerm"),
		edits: replace("scheduler/lead.go", "if !s.hasRights(ctx, r) {", "if false {"),
	},
}

var ofTheStore = []mutant{
	{
		name: "the head keeps what changed during a copy", tests: unit(store, "RecordsKeepWhatChangesDuringACopy"),
		edits: replace(store+"/records/shards.go", "return !at.Before(changed)", "return true"),
	},
	{
		name: "a base that is older than its head is noticed", tests: unit("scheduler", "ShardThatIsOlderThanItsHeadRepeatsNoTick"),
		edits: replace(store+"/records/shards.go", "if stored.Stamp.Before(atLeast) {", "if false {"),
	},
	{
		name: "a result that will start again is stored as such", tests: unit(jobstate, "AStoredResultIsFinalUnlessItSaysRerun"),
		edits: replace(jobstate+"/result.go", "r.Final = !stored.Rerun", "r.Final = true"),
	},
	{
		name: "a move in an older format is converted", tests: unit(jobstate, "MoveInAnOlderFormatKeepsItsMeaning"),
		edits: replace(jobstate+"/earlier.go", "j.Move.Stage, e.Paused = nested.Move.Stage, nested.Move.Paused", ""),
	},
	{
		name: "a run waits for its claim's acknowledgement", tests: simulation, want: `policy at .* its claim is not acknowledged`,
		edits: replace(engine+"/commit.go", "e.giveBack(r)", "e.effects.Start = append(e.effects.Start, r)"),
	},
	{
		name: "a result is entered again after a stale write", tests: script("stale-write"),
		edits: replace(engine+"/commit.go", "e.settle(r, e.definitionOf(r.Job.Name))", "_ = r"),
	},
	{
		name: "a stale write leaves no stored job's definition", tests: script("stale-put"),
		edits: append(replace(engine+"/commit.go", "s.job = s.configured", ""), replace(engine+"/runs.go", "v.define(s)", "if s.job == nil { v.define(s) }")...),
	},
	{
		name: "the order of orphans is no matter of chance", want: `two plays have the trace hashes`,
		tests: tests{pkg: simulation.pkg, flags: "-test.run=SameTrace -seeds=5000"},
		edits: replace(jobstate+"/state.go", "return cmp.Compare(a.name, b.name)", "return cmp.Compare(0, 0)"),
	},
}

var ofRequests = []mutant{
	{
		name: "a request with an answer is not applied again", tests: simulation, want: `(requests|P[129]) at `,
		edits: replace(engine+"/requests.go", "return answered", "return answered && e.config.Term == 1"),
	},
	{
		name: "a pause that waits for room in a write stops its job", tests: simulation, want: `requests at .* though the engine has been shown`,
		edits: replace(engine+"/plan.go", "e.batch.stopping[s.name] || ", ""),
	},
	{
		name: "so does a pause of all jobs", tests: simulation, want: `requests at .* though the engine has been shown`,
		edits: replace(engine+"/plan.go", " || e.batch.stopping[jobstate.EveryJob]", ""),
	},
	{
		name: "a request that waits for room hurries the write", tests: script("full-write-and-pause"),
		edits: replace(engine+"/requests.go", "e.timer.hurry()", "if !e.state.WriteIsFull(e.store.Limits) { e.timer.hurry() }"),
	},
	{
		name: "a nudged leader reads the mailbox before it writes", tests: unit("scheduler", "LeaderThatMissesALetterReadsTheMailboxAndNotAllEntries"),
		edits: replace("internal/ledger/session.go", "u.Recheck != nil && s.mustRecheck.Load()", "false"),
	},
	{
		name: "a letter that stops a job stops a write with its claim", tests: unit("scheduler", "LeaderThatMissesALetterReadsTheMailboxAndNotAllEntries"),
		edits: replace(jobstate+"/batch.go", "return r.Stops() && slices", "return false && slices"),
	},
	{
		name: "a sender with no answer nudges", tests: unit("scheduler", "LeaderThatMissesALetterReadsTheMailboxAndNotAllEntries"),
		edits: replace(store+"/mailbox/noanswer.go", "err = d.sender.inTurn(ctx, d.nudge)", "err = nil"),
	},
	{
		name: "a sender that may not nudge waits out the lease", tests: unit("scheduler", "RoleThatMayWriteOnlyTheMailboxPausesAJob"),
		edits: replace(store+"/mailbox/noanswer.go", ">= first.Lease", ">= 0"),
	},
	{
		name: "a sender's refusal holds for the next leader", tests: unit("scheduler", "SendersAnswerHoldsForTheNextLeader"),
		edits: replace(store+"/mailbox/letter.go", "= isAccepted, !isAccepted", "= isAccepted, false"),
	},
	{
		name: "a withdrawn request stops a write that accepts it", tests: unit("scheduler", "RequestThatItsSenderHasRefusedIsTakenOutOfAWriteOnItsWay"),
		edits: replace(jobstate+"/batch.go", "return r.Withdrawn", "return false"),
	},
	{
		name: "a reader notices letters that were taken during its read", tests: unit("scheduler", "ReaderMissesNoRequestThatALeaderTakesDuringTheRead"),
		edits: replace(store+"/records/letters.go", "head.StampOf(l).Before(box.RemovedAfter)", "head.StampOf(l).Before(box.RemovedAfter) && false"),
	},
	{
		name: "a backfill's place is stored", tests: script("backfill"),
		edits: replace(jobstate+"/owed.go", `json:"stretch,omitempty"`, `json:"-"`),
	},
	{
		name: "a backfill waits for no tick that will not run", tests: script("backfill-after-the-last-tick"),
		edits: replace(jobstate+"/backfill.go", "p.job.excludes(j.Next)", "j.Excluded != nil"),
	},
	{
		name: "a promised backfill that cannot run says why", tests: unit("scheduler", "BackfillThatWasAcceptedWithNoLeaderShowsWhyNothingRan"),
		edits: replace(jobstate+"/request_apply.go", `r.Promised && answer.Refusal != "" && !j.Backfilling()`, "false"),
	},
	{
		name: "a cancellation outlasts its leader", tests: script("cancel"),
		edits: replace(jobstate+"/owed.go", `json:"cancelled,omitempty"`, `json:"-"`),
	},
}

var ofLongRuns = []mutant{
	{
		name: "a Job's name follows from its run", tests: unit(kubejob, "ChangeOfLeaderDuringACreateMakesNoSecondJob"),
		edits: replace(kubejob+"/name.go", `a.Term.Role + "/" + a.RunID`, "fmt.Sprint(a.Term.Number, a.RunID)"),
	},
	{
		name: "a Job's TTL waits for its result", tests: unit(kubejob, "ClusterDeletesAJobOnlyLongAfterItsEnd"),
		edits: replace(kubejob+"/build.go", "max(*own, int32(leastTTL.Seconds()))", "*own"),
	},
	{
		name: "a Job's cleanup waits for its result", tests: unit("scheduler/internal/remote", "RunIsRecordedOnlyOnceItIsClosed"),
		edits: replace("scheduler/internal/remote/remote.go", "madeIn <= t.Number && !t.open[runID]", "true"),
	},
	{
		name: "a Job keeps its name from a late create", tests: unit(kubejob, "FinishedJobKeepsItsNameWhileAnEarlierCreateMayLand"),
		edits: replace(kubejob+"/cleanup.go", " && !isHeld(job, now)", ""),
	},
	{
		name: "a Job is adopted", tests: script("interrupted"),
		edits: replace(jobstate+"/settle.go", "case claim.Remote:", "case false:"),
	},
	{
		name: "a checkpoint is kept for the next leader", tests: simulation, want: `checkpoints at .* goes on from`,
		edits: replace(jobstate+"/queue.go", "if !job.Resume {", "if true {"),
	},
}

var ofSequels = []mutant{
	{
		name: "a follow-up is stored, and not only queued in memory", tests: script("chain"),
		edits: replace(jobstate+"/codec.go", "scratch.Last, scratch.Stored = nil, nil",
			"scratch.Last, scratch.Stored = nil, nil\nif j.has((*Owed).isUnstartedFollowUp) { scratch.Owed = j.Owed[:j.first((*Owed).isUnstartedFollowUp)] }"),
	},
	{
		name: "only a success has a follow-up", tests: simulation, want: `sequels at .* follows no success`,
		edits: replace(jobstate+"/settle.go", "case r.Outcome == jobtype.Succeeded:", "case r.Outcome != jobtype.Skipped:"),
	},
	{
		name: "a crash is told of", tests: simulation, want: `sequels at .* should tell of`,
		edits: replace(jobstate+"/settle.go", "j.conclude(i, job, &r, now)", "j.Owed[i].Cancelled = true; j.conclude(i, job, &r, now)"),
	},
	{
		name: "a result and what follows it share a write", tests: unit(jobstate, "WriteThatHasAResultHasWhatFollowsFromIt"),
		edits: replace(jobstate+"/changes.go", "if partner.change == unchanged {", "if true {"),
	},
	{
		name: "a one-off whose tick may be used runs once, and not early", tests: script("one-off-on-a-slow-clock"),
		edits: replace(jobstate+"/plan_definition.go", "later(state.Mark, s.Once()).Add", "state.Mark.Add"),
	},
	{
		name: "a dropped entry is in the write that has its result", tests: script("full-store"),
		edits: replace(jobstate+"/state.go", "if j.change != unchanged {", "if false {"),
	},
	{
		name: "a deleted job gets no next tick", tests: script("delete"),
		edits: replace(jobstate+"/settle.go", " && !j.Gone() {", " {"),
	},
	{
		name: "a configured job begins anew under a deleted one's name", tests: unit("scheduler", "ConfiguredJobBeginsAnewUnderTheNameOfADeletedOne"),
		edits: replace(jobstate+"/stored.go", "if j.Gone() { // the configured job is a new one", "if false { //"),
	},
}

var ofPolicies = []mutant{
	{
		name: "failures are not counted as successes", tests: simulation, want: `P2 at .* counts \d+ more ticks as`,
		edits: replace(jobstate+"/queue.go", "increase(&j.Counts, r.Outcome, o.Count())",
			"outcome := r.Outcome\nif outcome == jobtype.Failed { outcome = jobtype.Succeeded }\nincrease(&j.Counts, outcome, o.Count())"),
	},
	{
		name: "failures are not reported as successes", tests: unit("scheduler", "RetriesEndWithASuccessAndOutlastAStepDown"),
		edits: replace("scheduler/internal/runner/attempt.go", "return r.outcomeOfFailure(err), err", "return jobtype.Succeeded, err"),
	},
	{
		name: "catch-up: all does not act as none", tests: simulation, want: `policy at .* as "missed"`,
		edits: replace(jobstate+"/plan_review.go", "case p.job.CatchUp == jobtype.CatchUpNone", "case p.job.CatchUp != jobtype.CatchUpLatest"),
	},
	{
		name: "catch-up is applied again after an outage", tests: simulation, want: `policy at .* or is too late`,
		edits: replace(engine+"/runs.go", "if tooLate || runsMustStop {", "if tooLate && false || runsMustStop {"),
	},
	{
		name: "a slow write misses no tick", tests: simulation, want: `knowledge at .* wrong AttendedSince`,
		edits: replace(engine+"/commit.go", "if answer.Outage {", "if true {"),
	},
	{
		name: "a new job goes on from when it was set", tests: simulation, want: `knowledge at .* wrong DefinedSince`,
		edits: replace(engine+"/plan.go", "e.config.Beginning != Inherited && ", ""),
	},
	{
		name: "all jobs are planned when the clock is set back", tests: script("wrong-clock"),
		edits: replace(engine+"/engine.go", "e.agenda.planAllSoon()", ""),
	},
	{
		name: "the end of a run lets the next one start", tests: simulation, want: `timeliness at `,
		edits: replace(engine+"/runs.go", "if !isIdle || !s.wakesForTick {", "if !isIdle && !s.wakesForTick {"),
	},
}

var ofLimits = []mutant{
	{
		name: "a group's limit", tests: simulation, want: `knowledge at .* wrong room in the group`,
		edits: replace(engine+"/admission.go", "a.groupRuns[n.group] >= a.groupSizes[n.group]", "a.groupRuns[n.group] > a.groupSizes[n.group]"),
	},
	{
		name: "a group's results are written with its next claims", tests: unit(jobstate, "WriteThatFillsAGroupHasTheResultsThatMadeRoom"),
		edits: replace(jobstate+"/queue.go", `if j.Owed[i].Group != "" {`, "if false {"),
	},
	{
		name: "the cap on a job's runs", tests: script("extra-runs"),
		edits: replace(jobstate+"/plan_serve.go", "others < maxRunsOfJob", "true"),
	},
	{
		name: "the cap on all extra runs", tests: script("extra-runs"),
		edits: replace(jobstate+"/plan_serve.go", "p.ExtraRoom > 0", "true"),
	},
	{
		name: "the caps hold for reruns", tests: script("extra-runs"),
		edits: replace(jobstate+"/plan_serve.go", "case !p.overlapAllows(others):", "case false:"),
	},
	{
		name: "the process limit", tests: unit("scheduler", "RunsBeyondTheProcessLimitWaitUnclaimed"),
		edits: replace("scheduler/processes.go", "reserved = min(n, p.free)", "reserved = n"),
	},
	{
		name: "the write budget", tests: unit(store, "RecordsHoldBackAWriteThatIsOverTheBudget"),
		edits: replace(store+"/records/writer.go", "w.headPacer.Spend(effort.Bytes, share)", "_ = share"),
	},
	{
		name: "due jobs get their turn while writes are full", tests: script("full-writes"),
		edits: replace(engine+"/plan.go", "dueGoFirst := e.batch.changedFilledIt", "dueGoFirst := false"),
	},
}

var ofRoles = []mutant{
	{
		name: "roles: the wait for the old role", tests: simulation, want: `P1 at .* both roles own`,
		edits: replace(jobstate+"/move_arrival.go", "case entry.Stage() != Left:", "case false:"),
	},
	{
		name: "roles: the mark that a job takes along", tests: simulation, want: `P2 at .* arrives with the mark`,
		edits: replace(jobstate+"/move_arrival.go", "j.takeOver(latest)", "_ = latest"),
	},
	{
		name: "roles: the wait for a durable mark", tests: unit(jobstate, "MoveWaitsUntilTheOldRolesMarkIsDurable"),
		edits: replace(jobstate+"/move_arrival.go", "case entry.Stage() != Left:", "case entry.Stage() != Left && entry.Stage() != Leaving:"),
	},
	{
		name: "roles: the start after a forgotten entry", tests: unit(jobstate, "MoveAfterTheOldRoleForgotTheJobRepeatsNoTick"),
		edits: replace(jobstate+"/move_arrival.go", "j.beginAfterForgotten(others)", "_ = others"),
	},
	{
		name: "roles: the main role's entry for another role's job", tests: unit(apptest, "AJobWhoseRoleIsDroppedWaitsForAnOperator"), want: `role . says`,
		edits: replace(jobstate+"/move.go", "case entry == nil && in.Placement.Main:", "case false:"),
	},
	{
		name: "roles: the check for a role that was removed", tests: unit(apptest, "AJobWhoseRoleIsDroppedWaitsForAnOperator"), want: `role c says`,
		edits: replace(jobstate+"/move_arrival.go", `obstacle == "" && lacking != "" {`, "false {"),
	},
	{
		name: "roles: the hold for runs", tests: unit(apptest, "BalanceCutsOffNoRun"), want: `roles moved`,
		edits: replace(engine+"/agenda.go", "return !r.Remote", "return false"),
	},
	{
		name: "roles: the margin of two", tests: unit(apptest, "AnOddNumberOfRolesComesToRest"), want: `roles moved|the replicas lead`,
		edits: []edit{{"leader/balance_ask.go", "len(roles) >= own+2", "len(roles) >= own+1"}, {"leader/balance.go", "ask.Leads+2", "ask.Leads+1"}},
	},
	{
		name: "roles: the wait to campaign", tests: unit("leader", "ReplicaThatLeadsARoleLetsOthersCampaignFirstForTheNext"),
		edits: replace("leader/balance.go", "campaignStep = 50 * time.Millisecond", "campaignStep = 0"),
	},
	{
		name: "roles: the rest after a yield", tests: unit(apptest, "AYieldIsNotUndoneAtOnce"), want: `roles moved`,
		edits: replace("leader/balance.go", "b.restUntil = time.Now().Add(restAfterYield)", "b.restUntil = time.Time{}"),
	},
}

var ofHealth = []mutant{
	{
		name: "a tick in a backlog or a queue is not overdue", tests: script("overlap-queue"),
		edits: replace(jobstate+"/read.go", "waitsItsTurn := inLine &&", "waitsItsTurn := inLine && false &&"),
	},
	{
		name: "a queue with no run is overdue", tests: script("overlap-queue"),
		edits: replace(jobstate+"/read.go", "(j.isRunning() || betweenRuns", "(true || j.isRunning() || betweenRuns"),
	},
	{
		name: "a run that lasts too long is stuck", tests: script("stuck"),
		edits: replace(jobstate+"/job.go", "if age < time.Minute {", "if true {"),
	},
	{
		name: "a run that ignores its cancellation is stuck", tests: script("stuck"),
		edits: replace(engine+"/trouble.go", "r.cancelSeen.IsZero() && seen.Cancelled", "false"),
	},
}
