package main

var ofHeldWork = []mutant{
	{
		name: "ticks that are set aside hold up no configured job", tests: unit("scheduler", "TicksOfAStoredJobThatIsSetAsideDoNotHoldUpTheConfiguredOne"),
		edits: replace(jobstate+"/stored.go", "return o.isUnstartedTick() && !j.isSetAside(o)", "return o.isUnstartedTick()"),
	},
	{
		name: "a disabled follower holds up no backfill", tests: unit("scheduler", "FollowUpThatADisabledJobKeepsDoesNotHoldUpABackfill"),
		edits: replace(jobstate+"/backfill.go", "!follower.Unknown() && !follower.Disabled", "!follower.Unknown()"),
	},
	{
		name: "no task gets another's checkpoint", tests: unit("scheduler", "FailedWorkThatAnotherTaskRetriesHasNoCheckpoint"),
		edits: replace(jobstate+"/failed.go", "j.setCheckpoint(i, nil, time.Time{})", ""),
	},
}
