package main

var ofNotifications = []mutant{
	{
		name: "a task's stored jobs share a notification", tests: unit("scheduler", "NotificationOfStoredJobsHasACountAndExamples"),
		edits: replace(jobstate+"/notify.go", `case n.Task != "":`, "case false:"),
	},
	{
		name: "a shared notification is posted by the write that has the result", tests: unit(jobstate, "EachWriteTellsOfJustTheFailuresOfStoredJobsThatItHas"),
		edits: replace(jobstate+"/notify.go", "j.unposted = append(j.unposted, m)", "j.tellNow(m)"),
	},
	{
		name: "a notification's examples leave it within a payload's limit", tests: unit(jobstate, "EachWriteTellsOfJustTheFailuresOfStoredJobsThatItHas"),
		edits: replace(jobstate+"/notice.go", "len(payload) <= jobtype.MaxPayload ||", "true ||"),
	},
	{
		name: "a shared notification of successes has a quiet time", tests: unit("scheduler", "SuccessesOfStoredJobsAreToldOfEveryTenSecondsAtMost"),
		edits: replace(jobstate+"/notify.go", "last.Add(quietTimes[0])", "last"),
	},
	{
		name: "a notification's quiet times begin again", tests: unit("scheduler", "QuietTimesBeginAgainAfterAQuietHour"),
		edits: replace(jobstate+"/notify.go", "quietTimesEnd = time.Hour", "quietTimesEnd = 1000 * time.Hour"),
	},
	{
		name: "a notification in the queue takes further results", tests: unit("scheduler", "NotificationThatWaitsBehindARetryTakesFurtherResults"),
		edits: replace(jobstate+"/notify.go", "o.isLatestPut() && o.isUnstarted()", "false"),
	},
	{
		name: "a notification that has failed is counted in the next", tests: unit("scheduler", "NotificationsThatFailForGoodAreCountedInTheNext"),
		edits: replace(jobstate+"/notify.go", "m.notice = j.takeOverFailed(m.notice)", ""),
	},
	{
		name: "the spread of a notification's retries", tests: unit("scheduler", "ChatThatTakesOneMessageASecondGetsThoseOfTwentyJobs"),
		edits: replace(engine+"/definition.go", "retries.Spread = notificationSpread", ""),
	},
	{
		name: "the notification of a one-off that is skipped", tests: unit("scheduler", "OneOffThatIsSkippedIsToldOfAsAFailure"),
		edits: replace(jobstate+"/notify.go", "r.Outcome == jobtype.Skipped && o.OneOff", "false"),
	},
	{
		name: "one notification for a stuck run", tests: unit("scheduler", "StuckRunIsToldOfOnce"),
		edits: replace(jobstate+"/notify.go", "j.Owed[i].ToldStuck = true", ""),
	},
	{
		name: "a stuck notification causes no other", tests: unit("scheduler", "StuckNotificationNotifiesNobody"),
		edits: replace(engine+"/define.go", `j.OnRecovery, j.OnStuck = "", "", "", ""`, `j.OnRecovery = "", "", ""`),
	},
	{
		name: "jobs share a notification in a full ledger", tests: unit(jobstate, "FullLedgerLetsJobsShareANotification"),
		edits: replace(jobstate+"/notify.go", "s.isFullerThan(ownNotificationsPercent)", "false"),
	},
	{
		name: "a ledger that must shrink merges notifications", tests: unit(jobstate, "HeadThatMustShrinkKeepsEachNotificationAndAllFailedWork"),
		edits: replace(jobstate+"/shrink.go", "(*State).shareNotification,", ""),
	},
}

var ofRoom = []mutant{
	{
		name: "a full store keeps a removed job's failed work", tests: unit(jobstate, "FullLedgerKeepsTheFailedWorkOfAJobThatWasRemoved"),
		edits: replace(jobstate+"/shrink.go", " || j.IsOwedWork()", ""),
	},
	{
		name: "a full store gives up its counts", tests: unit(jobstate, "StatedJobLimitAlwaysFits"),
		edits: replace(jobstate+"/shrink.go", " dropTallies,", ""),
	},
	{
		name: "a full store counts kept work", tests: unit(jobstate, "ReplacedPayloadsTakeRoomOfTheStoreAndNoneOfTheCheckpoints"),
		edits: replace(jobstate+"/room.go", "s.stored.bytes+s.keptBytes", "s.stored.bytes"),
	},
	{
		name: "a full store counts the copies that a put makes", tests: unit(jobstate, "ReplacedPayloadsTakeRoomOfTheStoreAndNoneOfTheCheckpoints"),
		edits: replace(jobstate+"/stored.go", "+old.payloadCopies(put)", ""),
	},
	{
		name: "a job's copies of payloads fit one write", tests: unit(jobstate, "ReplacedPayloadsTakeRoomOfTheStoreAndNoneOfTheCheckpoints"),
		edits: replace(jobstate+"/room.go", "copies == 0 ||", "true ||"),
	},
}
