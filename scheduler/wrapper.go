package scheduler

import "github.com/robfig/cron/v3"

// LeaderOnly wraps the jobs of your own [cron.Cron] so that they start only on
// the leader, and hold the lock in a planned handover until they return.
//
// There is no ledger, so the package's two promises are given up: a tick that
// falls in a failover is lost, and one can run twice if clocks differ. A
// cron.Job has no context, so it is not cancelled when leadership is lost.
func LeaderOnly(candidate LeaderCandidate) cron.JobWrapper {
	return func(job cron.Job) cron.Job {
		return cron.FuncJob(func() {
			if _, release, ok := candidate.Context().Hold(); ok {
				defer release()
				job.Run()
			}
		})
	}
}
