package metrics

import "github.com/leadcron/leadcron/scheduler"

// collectOwed describes the work that one job is owed, or a task's jobs together. Only what is there has a series.
func collectOwed(out sink, name string, jobs ...scheduler.JobStatus) {
	var failed, retrying, attempts, blocked float64
	for i := range jobs {
		job := &jobs[i]
		failed += float64(job.FailedRuns())
		retrying += float64(len(job.Retrying))
		attempts = max(attempts, float64(job.FailedAttempts()))
		if job.Blocked != "" {
			blocked++
		}
	}
	out.gaugeUnlessZero(failedRunsDesc, failed, name)
	out.gaugeUnlessZero(retryingRunsDesc, retrying, name)
	out.gaugeUnlessZero(failedAttemptsDesc, attempts, name)
	out.gaugeUnlessZero(blockedDesc, blocked, name)
}

func collectStranded(out sink, jobs []scheduler.JobStatus) {
	var runs int64
	for i := range jobs {
		runs += jobs[i].Stranded
	}
	out.gaugeUnlessZero(strandedDesc, float64(runs))
}

func collectPauses(out sink, pauses []scheduler.PauseStatus) {
	for _, pause := range pauses {
		if pause.Task == "" {
			out.gauge(pausedDesc, 1, allJobs)
		} else {
			out.gauge(pausedDesc, 1, taskPrefix+pause.Task)
		}
	}
}
