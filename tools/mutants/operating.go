package main

const (
	selectors   = jobstate + "/request_where.go"
	removedRole = jobstate + "/move_removed.go"
)

var ofOperating = []mutant{
	{
		name: "a selector: the refusal of an empty one", tests: unit("scheduler", "SelectorThatIsEmptyOrWrongChangesNothing"),
		edits: replace("scheduler/where.go", "case w == Where{}:", "case false:"),
	},
	{
		name: "a selector: the refusal of an unknown task", tests: unit("scheduler", "SelectorThatIsEmptyOrWrongChangesNothing"),
		edits: replace("scheduler/where.go", `task == "" || c.hasTask(task)`, "true"),
	},
	{
		name: "a selector: the refusal of an empty parameter", tests: unit("app/internal/httpapi", "SelectorThatCouldPickTooMuchIsRefused"),
		edits: replace("app/internal/httpapi/selected.go", `query.Has(name) && query.Get(name) == ""`, "false"),
	},
	{
		name: "a selector: the refusal of an empty flag", tests: unit("cmd/leadcron", "SelectorThatIsMissingEmptyOrWrongIsAUsageError"),
		edits: replace("cmd/leadcron/selector.go", `if text == "" {`, "if false {"),
	},
	{
		name: "a selector: the stored place between two writes", tests: unit(jobstate, "RequestForManyJobsGoesOnWhereTheLastWriteLeftIt"),
		edits: replace(jobstate+"/sweep.go", "s.roleChanged = true", ""),
	},
	{
		name: "a selector: the limit of one write", tests: unit(jobstate, "RequestForManyJobsGoesOnWhereTheLastWriteLeftIt"),
		edits: replace(jobstate+"/sweep.go", "done > a.limits.Jobs/2", "done < 0"),
	},
	{
		name: "a selector: no plan for a job that is yet to be deleted", tests: unit("scheduler", "DeleteOfATaskLetsNoneOfItsJobsStartWhileItTakesSeveralWrites"),
		edits: replace(jobstate+"/request.go", " || r.Each == RequestDelete", ""),
	},
	{
		name: "a selector: no vouching for a removed role", tests: unit(apptest, "ResumeOfAStateDoesNotVouchForARemovedRole"),
		edits: replace(selectors, " && !j.Move.Unchecked", ""),
	},
	{
		name: "operating: a discard that spares a run that is going", tests: unit("scheduler", "DiscardLeavesARunThatIsNotFailedWork"),
		edits: replace(jobstate+"/cancel.go", "if r.Failed {", `if r.Failed && r.RunID == "" {`),
	},
	{
		name: "operating: a pause of all before the first term", tests: unit("scheduler", "PauseOfAllJobsHoldsFromBeforeTheFirstTerm"),
		edits: replace("scheduler/control_pause.go", "if err == nil {\n\t\t\t_, err = client.send", "if err == nil && before.Ledger.Term > 0 {\n\t\t\t_, err = client.send"),
	},
	{
		name: "operating: the effect of a put that gets no answer", tests: unit("scheduler", "PutSaysWhatItHasDone"),
		edits: replace(store+"/mailbox/delivery.go", "jobstate.Answer{Put: d.foreseen[r.ID].Put}", "jobstate.Answer{}"),
	},
	{
		name: "operating: the wait that follows a job to its next role", tests: unit(apptest, "WaitForATriggerFollowsItsJobToAnotherRole"),
		edits: replace("scheduler/control_wait.go", " && !slices.Contains(c.Roles(), seen.movedTo)", ""),
	},
	{
		name: "a removed role: the read of its ledger", tests: unit("scheduler", "RollbackToAConfigWithoutTheJobsRoleLosesNothing"),
		edits: replace(removedRole, "read = append(read, OtherRole{Role: removed.Role, State: removed.State})", "read = append(read, OtherRole{Role: removed.Role, State: &State{}})"),
	},
	{
		name: "a removed role: a run that was going is interrupted", tests: unit("scheduler", "RunThatACrashLeftInARemovedRoleIsInterrupted"),
		edits: replace(removedRole, "j.interrupt(i, now, false)", "j.unclaim(i)"),
	},
	{
		name: "a removed role: the resume ends the job's pause", tests: unit("scheduler", "RenamedRoleHandsOnFailedWorkAndTheTicksOfAPause"),
		edits: replace(removedRole, "j.Pause != nil && j.Pause.Holds(vouch.At)", "false"),
	},
	{
		name: "a removed role: what was taken does not run there again", tests: unit("scheduler", "RemovedRoleThatComesBackRepeatsNothingThatWasTakenFromIt"),
		edits: replace(removedRole, "if s.WasTaken(name, others) {", "if false {"),
	},
	{
		name: "a removed role: nor before the job leaves it", tests: unit("scheduler", "RemovedRoleThatComesBackRepeatsNothingThatWasTakenFromIt"),
		edits: replace(engine+"/moves.go", " && !e.state.WasTaken(name, query.found)", ""),
	},
	{
		name: "a removed role: what was not read is kept", tests: unit("scheduler", "RemovedRoleThatWasNotReadKeepsWhatItIsOwed"),
		edits: replace(removedRole, "if s.WasTaken(name, others) {", "if true {"),
	},
	{
		name: "a removed role: the roles that came after it are read too", tests: unit("scheduler", "SecondRenameOfARoleGoesOnFromTheLatestOne"),
		edits: replace(jobstate+"/move.go", "move.Also = including(move.Also, place.Belongs)", "_ = move"),
	},
	{
		name: "a removed role: one that comes back looks at those", tests: unit("scheduler", "SecondRenameOfARoleGoesOnFromTheLatestOne"),
		edits: replace(engine+"/moves.go", "confirmTimeout, true)", "confirmTimeout, false)"),
	},
	{
		name: "a removed role: the wait for its leader to go", tests: unit("scheduler", "ResumeWaitsWhileTheRemovedRoleHasALeader"),
		edits: replace(removedRole, "if o.Led {", "if false {"),
	},
	{
		name: "a removed role: an outage does not end the wait", tests: unit("scheduler", "ResumeOutlastsAnOutageOfTheRemovedRole"),
		edits: replace(removedRole, `obstacle != "" && !vouch.Again {`, "false {"),
	},
	{
		name: "a removed role: ticks are in doubt if it is not read", tests: unit("scheduler", "SecondResumeGoesOnWithoutARemovedRoleThatCannotBeRead"),
		edits: replace(removedRole, "j.setInDoubtUntil(later(j.InDoubtUntil, until))", ""),
	},
	{
		name: "a removed role: ticks that it never had stay failed work", tests: unit("scheduler", "SecondResumeGoesOnWithoutARemovedRoleThatCannotBeRead"),
		edits: replace(jobstate+"/move_arrival.go", "j.insertTicksAfter(ownMark, o)", ""),
	},
	{
		name: "a removed role: follow-ups of the new role are not in doubt", tests: unit("scheduler", "FollowUpsSurviveTheRemovalOfTheirChainsRole"),
		edits: replace(removedRole, "o.From = later(o.From, until.Add(time.Millisecond))", "_ = o"),
	},
}
