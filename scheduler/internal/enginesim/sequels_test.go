package enginesim

import (
	"slices"

	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file requires that what follows a result is in that result's write, once.

func (r *role) judgeSequels(w *write, all changes) {
	r.judgeFollowUps(w, all)
	if r.notify.OnFailure != "" {
		r.judgeNotifications(w, all)
	}
}

// judgeFollowUps puts one in the book for each success, if the ledger or the leader had the follower by then.
func (r *role) judgeFollowUps(w *write, all changes) {
	var successes []*jobstate.Result
	for _, c := range all {
		for _, result := range c.results {
			if result.Outcome == jobtype.Succeeded {
				successes = append(successes, result)
			}
		}
	}
	for _, job := range followerNames(w) {
		follower := all.of(r, job)
		newcomers := r.newFollowUps(follower)
		for _, success := range successes {
			key := keyOfResult(success)
			i := slices.IndexFunc(newcomers, func(other runKey) bool { return other.tick == key.tick && other.request == key.request })
			switch {
			case i >= 0 && slices.Contains(upstreams[baseName(job)], success.Job) && (r.mustFollow(w, follower, success) || len(successes) == 1):
				r.owe(newcomers[i], false)
				r.reachIf(newcomers[i].variant != "", "owed: a follow-up needs an ID of its own")
				newcomers = slices.Delete(newcomers, i, i+1)
			case r.mustFollow(w, follower, success) && !r.twinned[job]:
				r.fail("sequels", "%s has succeeded, and %s has no run for that", success.ID, job)
			}
		}
		for _, key := range newcomers { // the job has changed what it comes after
			isItsSuccess := func(success *jobstate.Result) bool {
				return success.Tick.Equal(key.time()) && keyOfResult(success).request == key.request && slices.Contains(upstreams[baseName(job)], success.Job)
			}
			if !slices.ContainsFunc(successes, isItsSuccess) && !r.twinned[job] {
				r.fail("sequels", "%v follows no success", key)
			}
			r.owe(key, false)
		}
	}
}

// followerNames returns, in order, the jobs that may come after another.
func followerNames(w *write) (jobs []string) {
	for _, v := range w.loop.versions {
		for _, job := range v.jobs {
			if job.After != "" && !slices.Contains(jobs, job.Name) {
				jobs = append(jobs, job.Name)
			}
		}
	}
	return jobs
}

// mustFollow reports whether a job has come after the one that has succeeded, for all of the write.
func (r *role) mustFollow(w *write, follower *change, success *jobstate.Result) bool {
	known := &w.loop.known
	job := known.jobs[follower.job]
	hadItSince := job == nil || known.givenAt[follower.job] <= r.runOfResult[success].deliveredAt
	if job != nil && job.After != success.Job || !hadItSince || follower.isDropped {
		return false
	}
	return follower.old.After == success.Job && follower.new.After == success.Job || job != nil && !r.hasTwoRoles
}

// newFollowUps returns those that the write has, and that the book lacks.
func (r *role) newFollowUps(c *change) (keys []runKey) {
	runs := runsIn(c.job, c.new)
	for _, d := range c.deeds {
		runs = append(runs, d.run)
	}
	for _, run := range runs {
		isKnown := slices.ContainsFunc(r.promises.open[c.job], func(record *record) bool { return record.key == run.key })
		isStale := run.HandedOn && c.new.Move.Count == c.old.Move.Count
		if run.Source == jobstate.FromUpstream && !isKnown && !isStale && !slices.Contains(keys, run.key) {
			keys = append(keys, run.key)
		}
	}
	return keys
}
