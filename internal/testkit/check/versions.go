package check

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// replicaJob names a job on one process.
type replicaJob struct{ process, job string }

// version is a job as a process had it for a time, with the defaults filled in.
type version struct {
	span
	scheduler.Job
}

func (j *judge) indexVersions() {
	j.versions = map[replicaJob][]version{}
	for _, e := range j.Events {
		if e.Kind != Set && e.Kind != Removed {
			continue
		}
		key := replicaJob{e.Process, e.Job.Name}
		if old := j.versions[key]; len(old) > 0 {
			old[len(old)-1].to = earlier(old[len(old)-1].to, e.At)
		}
		if e.Kind == Set {
			j.versions[key] = append(j.versions[key], version{span{e.At, j.crashed(e.Process)}, withDefaults(*e.Job)})
		}
	}
	j.versionsOfJob = map[string][]version{}
	for key, versions := range j.versions {
		j.versionsOfJob[key.job] = append(j.versionsOfJob[key.job], versions...)
	}
}

// allVersions returns every version of a configured job, on any process.
func (j *judge) allVersions(job string) []version { return j.versionsOfJob[job] }

// upstreams returns the jobs that any version of a job comes after.
func (j *judge) upstreams(job string) (names []string) {
	for _, v := range j.allVersions(job) {
		if v.After != "" && !slices.Contains(names, v.After) {
			names = append(names, v.After)
		}
	}
	return names
}

func withDefaults(job scheduler.Job) scheduler.Job {
	if job.Delivery == scheduler.AtLeastOnce {
		job.CatchUp = cmp.Or(job.CatchUp, scheduler.CatchUpAll)
		job.Overlap = cmp.Or(job.Overlap, scheduler.OverlapQueue)
		job.OnInterrupt = cmp.Or(job.OnInterrupt, scheduler.OnInterruptRerun)
	}
	job.CatchUp = cmp.Or(job.CatchUp, scheduler.CatchUpLatest)
	job.CatchUpWindow = cmp.Or(job.CatchUpWindow, 24*time.Hour)
	job.Overlap = cmp.Or(job.Overlap, scheduler.OverlapSkip)
	job.OnInterrupt = cmp.Or(job.OnInterrupt, scheduler.OnInterruptRetry)
	job.RetryBackoff = cmp.Or(job.RetryBackoff, time.Second)
	job.RetryBackoffMax = cmp.Or(job.RetryBackoffMax, maxRetryBackoff)
	return job
}

// versionsDuring returns the versions of a job that a process had at any time in s.
func (j *judge) versionsDuring(process, job string, s span) (found []version) {
	for _, v := range j.versions[replicaJob{process, job}] {
		if v.meets(s) {
			found = append(found, v)
		}
	}
	return found
}

// due returns when a tick is to start, which is later than the tick by its
// jitter. docs/formats.md has the formula.
func due(job scheduler.Job, tick time.Time) time.Time {
	limit := job.Jitter
	if limit == 0 {
		return tick
	}
	if next := job.Schedule.Next(tick); !next.IsZero() {
		limit = min(limit, next.Sub(tick))
	}
	hash := sha256.Sum256([]byte(job.Name + "@" + tick.UTC().Format(time.RFC3339Nano)))
	return tick.Add(time.Duration(binary.BigEndian.Uint64(hash[:]) % uint64(limit)))
}
