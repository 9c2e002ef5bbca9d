package metrics

import (
	"slices"

	"github.com/leadcron/leadcron/scheduler"
)

func countOf(job *scheduler.JobStatus) scheduler.JobCount {
	return scheduler.JobCount{Jobs: 1, States: job.States(), FailedRuns: job.FailedRuns(), RetryingRuns: len(job.Retrying), FailedAttempts: job.FailedAttempts()}
}

// collectOwed describes the work that one job is owed, or a task's jobs together. Only what is there has a series.
func collectOwed(out sink, name string, counts ...scheduler.JobCount) {
	var failed, retrying, attempts, blocked float64
	for _, count := range counts {
		failed += float64(count.FailedRuns)
		retrying += float64(count.RetryingRuns)
		attempts = max(attempts, float64(count.FailedAttempts))
		if slices.Contains(count.States, "blocked") {
			blocked += float64(count.Jobs)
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
