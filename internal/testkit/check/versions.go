package check

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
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
}

func withDefaults(job scheduler.Job) scheduler.Job {
	job.CatchUp = cmp.Or(job.CatchUp, scheduler.CatchUpLatest)
	job.CatchUpWindow = cmp.Or(job.CatchUpWindow, 24*time.Hour)
	job.Overlap = cmp.Or(job.Overlap, scheduler.OverlapSkip)
	job.OnInterrupt = cmp.Or(job.OnInterrupt, scheduler.OnInterruptSkip)
	job.RetryBackoff = cmp.Or(job.RetryBackoff, time.Second)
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
