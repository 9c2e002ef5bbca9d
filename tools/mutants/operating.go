package main

const selectors = jobstate + "/request_where.go"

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
		edits: replace(selectors, "s.roleChanged = true", ""),
	},
	{
		name: "a selector: the limit of one write", tests: unit(jobstate, "RequestForManyJobsGoesOnWhereTheLastWriteLeftIt"),
		edits: replace(selectors, "done > a.limits.Jobs/2", "done < 0"),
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
}
