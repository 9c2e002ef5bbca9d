package metrics

import (
	"maps"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// This file picks the jobs that get series of their own when there are too many for all.

const (
	// manyJobs is the most jobs that all get series of their own.
	manyJobs = 1000
	// allJobs stands in for the job's name in counters above that. No job has this name.
	allJobs = "(all)"

	// perTrouble is how many jobs are listed for each kind of trouble.
	perTrouble = 50
	// maxDropping is how many jobs are listed for dropping ticks. One that has dropped
	// none for quietAfter gives its place to one that has.
	maxDropping = 200
	quietAfter  = time.Hour
)

// troubles are the states on which an alert fires.
var troubles = []func(*scheduler.JobStatus) bool{
	func(j *scheduler.JobStatus) bool { return j.Overdue },
	func(j *scheduler.JobStatus) bool { return j.Stuck },
	func(j *scheduler.JobStatus) bool { return j.ScheduleError != "" },
	func(j *scheduler.JobStatus) bool { return j.Behind > 0 },
	func(j *scheduler.JobStatus) bool { return j.MarkInFuture },
	func(j *scheduler.JobStatus) bool { return j.Moving != "" },
	func(j *scheduler.JobStatus) bool { return j.Blocked != "" },
	func(j *scheduler.JobStatus) bool { return len(j.Failed) > 0 },
	func(j *scheduler.JobStatus) bool { return j.FailedAttempts() > 0 },
	func(j *scheduler.JobStatus) bool {
		return !j.Paused && !j.Disabled && j.Last != nil && j.Last.Outcome.IsFailure()
	},
}

// shortlist is what one scrape leaves for the next to pick by.
type shortlist struct {
	// dropped is each job's count of dropped ticks at the last scrape, if it was above 0.
	dropped map[string]int64
	// dropping has the jobs that are listed for that, and when each count last rose. An
	// alert compares such a count with its past, so the job must stay on the list.
	dropping map[string]time.Time
}

// pick returns the jobs to list, and the number of those in trouble that it leaves out.
// jobs must be in the same order at each call.
func (s *shortlist) pick(jobs []scheduler.JobStatus) (listed []scheduler.JobStatus, unlisted int) {
	if len(jobs) <= manyJobs {
		return jobs, 0
	}
	s.followDropping(jobs)

	counts := make([]int, len(troubles))
	for i := range jobs {
		_, hasPlace := s.dropping[jobs[i].Name]
		inTrouble := false
		for kind, has := range troubles {
			if has(&jobs[i]) {
				counts[kind]++
				inTrouble, hasPlace = true, hasPlace || counts[kind] <= perTrouble
			}
		}
		if hasPlace {
			listed = append(listed, jobs[i])
		} else if inTrouble {
			unlisted++
		}
	}
	return listed, unlisted
}

func (s *shortlist) followDropping(jobs []scheduler.JobStatus) {
	now, before := time.Now(), s.dropped
	if s.dropping == nil {
		s.dropping = map[string]time.Time{}
	}
	s.dropped = map[string]int64{}
	var newcomers []string
	for i := range jobs {
		name, dropped := jobs[i].Name, ticksOf(&jobs[i]).dropped
		if dropped > 0 {
			s.dropped[name] = dropped
		}
		switch _, isListed := s.dropping[name]; {
		case before == nil || dropped <= before[name]:
		case isListed:
			s.dropping[name] = now
		default:
			newcomers = append(newcomers, name)
		}
	}
	if len(s.dropping)+len(newcomers) > maxDropping {
		maps.DeleteFunc(s.dropping, func(_ string, rose time.Time) bool { return now.Sub(rose) >= quietAfter })
	}
	for _, name := range newcomers[:min(len(newcomers), maxDropping-len(s.dropping))] {
		s.dropping[name] = now
	}
}
