package main

// ofTheWindow are the safeguards of jobs that rest.
var ofTheWindow = []mutant{
	{
		name: "window: ticks that waited unread are not missed", tests: unit("scheduler", "UnreadBacklogOutlastsAHandoverWhateverCatchUpSays"),
		edits: replace(jobstate+"/window.go", "\tj.takeInWaits()\n", ""),
	},
	{
		name: "window: an ended pause is kept for unread jobs", tests: unit("scheduler", "EndedPauseOutlastsManyLaterOnesWhileItsJobsAreUnread"),
		edits: replace(jobstate+"/pause_wide.go", "unread < maxUnreadPauses &&", "unread < 0 &&"),
	},
	{
		name: "window: a job that goes from run to run moves its wake", tests: unit("scheduler", "JobThatGoesFromRunToRunIsNotOverdue"),
		edits: replace(jobstate+"/rest.go", "isStale := f.count.Running > 0", "isStale := f.count.Running < 0"),
	},
	{
		name: "window: a job that has left is read again", tests: unit("scheduler", "PauseOfAllHoldsRestingJobsAndWritesNoneOfThem|BacklogOfOneTaskHoldsUpNoOther|PagesOfRestingJobs"),
		edits: replace(engine+"/window.go", "l.passed = min(l.passed, r.Filed)", "_ = l"),
	},
}
