package main

var ofBursts = []mutant{
	{
		name: "burst: a task's limit", tests: unit("scheduler", "CrashInABurstInterruptsAThousandRunsAtMost"),
		edits: replace(engine+"/tasklimit.go", "t.size > 0 && t.runs >= t.size", "false"),
	},
	{
		name: "burst: a new leader starts a task's oldest run first", tests: script("task-limit"),
		edits: replace(engine+"/tasklimit.go", "t.size-t.runs-unplanned", "t.size-t.runs"),
	},
	{
		name: "burst: a run's end is written with the claim that takes its place", tests: script("task-limit"),
		edits: replace(engine+"/plan.go", "e.writeReplacedEnds(s.job.Task())", ""),
	},
	{
		name: "burst: a one-off that waits is not written", tests: script("task-limit"),
		edits: replace(jobstate+"/plan.go", "if p.waitOutsideQueue() {", "if false {"),
	},
	{
		name: "burst: a wait is written if catch-up would drop the tick", tests: unit("scheduler", "JobsOverTheirTasksLimitAreQueuedAndStartOldestFirst"),
		edits: replace(jobstate+"/limits.go", "return j.CatchUp == jobtype.CatchUpAll", "return true"),
	},
	{
		name: "burst: a job that waits in its task is not overdue", tests: script("task-limit"),
		edits: replace(jobstate+"/read.go", " || !j.QueuedInTaskSince(now).IsZero()", ""),
	},
	{
		name: "burst: a full task does not hold up its group", tests: unit("scheduler", "FullTaskDoesNotHoldUpItsGroup"),
		edits: replace(engine+"/admission.go", "if next == nil || c.lacksProcess {",
			"if next == nil || c.lacksProcess || !c.lines[0].isEmpty() && !a.hasRoomBesideProcess(c.lines[0].needs) {"),
	},
	{
		name: "burst: tasks and groups take turns at processes", tests: unit("scheduler", "BurstOfProcessesDelaysOtherJobsByOneRun"),
		edits: replace(engine+"/plan.go", "round = append(round, c)", "round = append([]*contender{c}, round...)"),
	},
	{
		name: "burst: the last to get a process is the last to get the next", tests: unit("scheduler", "BurstOfProcessesDelaysOtherJobsByOneRun"),
		edits: replace(engine+"/lines.go", "l.contender.lastTurn = ls.turns", ""),
	},
	{
		name: "burst: a task's due jobs do not fill each write", tests: unit("scheduler", "BurstThatFillsTheWritesLeavesRoomForOtherJobs"),
		edits: replace(engine+"/tasklimit.go", "const burstSize = 32", "const burstSize = 1 << 20"),
	},
	{
		name: "burst: few runs are claimed ahead of their launch", tests: unit("scheduler", "FewRunsAreClaimedAheadOfTheirLaunch"),
		edits: replace(engine+"/launches.go", "const minLaunchWindow = 32", "const minLaunchWindow = 1 << 20"),
	},
	{
		name: "burst: slow writes claim more launches", tests: unit("scheduler", "SlowWritesClaimEnoughToKeepLaunchesGoing"),
		edits: replace(engine+"/launches.go", "2*l.launched", "0"),
	},
	{
		name: "a busy service's Retry-After", tests: unit("app/internal/action", "BusyServiceSaysHowLongARetryMustWait"),
		edits: replace("app/internal/action/http.go", "retry.NotBefore(retryafter.Wait(resp.Header, time.Now()), ", "retry.NotBefore(0, "),
	},
}
