package kubejob

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/leadcron/leadcron/internal/retry"
)

const (
	// cleanPeriod is how often the watched Jobs are searched for spent ones. That is no request.
	cleanPeriod = time.Second
	cleanRetry  = time.Minute
)

// keepCleaning deletes spent Jobs, and stops late ones, until ctx ends.
func (s *site) keepCleaning(ctx context.Context) {
	fault := retry.NewFault(s.term.Log, "clean up Jobs in namespace "+s.namespace)
	// deleted has the Jobs that the watch still shows.
	deleted := map[types.UID]bool{}
	for pause := cleanPeriod; retry.Sleep(ctx, pause); {
		var err error
		deletedBefore := deleted
		deleted = map[types.UID]bool{}
		for _, job := range spentJobs(s.jobs.all(), s.isRecorded, time.Now()) {
			if !deletedBefore[job.UID] && err == nil {
				err = s.api.deleteJob(ctx, job)
			}
			deleted[job.UID] = err == nil
		}
		err = cmp.Or(err, s.stopLateJobs(ctx))
		pause = cleanPeriod
		if err != nil {
			pause = cleanRetry
		}
		if ctx.Err() == nil {
			fault.Report(err)
		}
	}
}

// lateJob is a Job that may yet be created, though no attempt will follow it.
type lateJob struct {
	name, claim string
	// until is when no create is expected any more.
	until time.Time
}

// expectLate has the Job of this name and claim stopped, should it appear.
func (s *site) expectLate(name, claim string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.late = append(s.late, lateJob{name: name, claim: claim, until: time.Now().Add(holdTime)})
}

func (s *site) stopLateJobs(ctx context.Context) error {
	s.mu.Lock()
	s.late = slices.DeleteFunc(s.late, func(late lateJob) bool { return time.Now().After(late.until) })
	expected := slices.Clone(s.late)
	s.mu.Unlock()
	for _, late := range expected {
		job := s.job(late.name)
		if job == nil || !s.isOurs(job) || job.Annotations[claimAnnotation] != late.claim || isEnding(job) || isStopped(job) {
			continue
		}
		s.term.Log.Warn("a Kubernetes Job was created after its attempt had ended, and is stopped", "run", job.Annotations[runIDAnnotation], "name", job.Name, "namespace", s.namespace)
		if err := s.api.stopJob(ctx, job, stoppedByCancel); err != nil {
			return err
		}
	}
	return nil
}

// isRecorded is false for a Job that this service has not made, whatever its labels.
func (s *site) isRecorded(job *batchv1.Job) bool {
	madeIn, err := strconv.ParseUint(job.Annotations[termAnnotation], 10, 64)
	return err == nil && s.isOurs(job) && s.term.IsRecorded(job.Annotations[runIDAnnotation], madeIn)
}

// spentJobs returns the Jobs that nobody needs any more.
func spentJobs(jobs []*batchv1.Job, isRecorded func(*batchv1.Job) bool, now time.Time) (spent []*batchv1.Job) {
	jobs = slices.DeleteFunc(jobs, func(job *batchv1.Job) bool {
		return job.DeletionTimestamp != nil || !isRecorded(job)
	})
	surplus := surplusJobs(jobs, now)
	for _, job := range jobs {
		// No TTL applies to a parked Job, and it would keep its place in the queue.
		if (surplus[job.UID] || finishOf(job) == nil && isParked(job)) && !isHeld(job, now) {
			spent = append(spent, job)
		}
	}
	return spent
}

// surplusJobs finds the finished Jobs that are past their TTL, or are not among the newest of their outcome.
func surplusJobs(jobs []*batchv1.Job, now time.Time) map[types.UID]bool {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job *batchv1.Job) bool { return finishOf(job) == nil })
	slices.SortFunc(jobs, func(a, b *batchv1.Job) int {
		byEnd := finishOf(b).LastTransitionTime.Compare(finishOf(a).LastTransitionTime.Time)
		return cmp.Or(byEnd, strings.Compare(b.Annotations[runIDAnnotation], a.Annotations[runIDAnnotation]), strings.Compare(b.Name, a.Name))
	})
	// Stored jobs come and go, so their Jobs are counted by task.
	type series struct {
		task, job string
		outcome   batchv1.JobConditionType
	}
	newer, surplus := map[series]int{}, map[types.UID]bool{}
	for _, job := range jobs {
		finish := finishOf(job)
		of := series{task: job.Labels[taskLabel], outcome: finish.Type}
		if of.task == "" {
			of.job = job.Labels[jobLabel]
		}
		keep, keepErr := strconv.Atoi(job.Annotations[keepAnnotation])
		ttl, ttlErr := strconv.Atoi(job.Annotations[ttlAnnotation])
		tooMany := keepErr == nil && newer[of] >= keep
		tooOld := ttlErr == nil && now.Sub(finish.LastTransitionTime.Time) >= time.Duration(ttl)*time.Second
		newer[of]++
		surplus[job.UID] = tooMany || tooOld
	}
	return surplus
}

func isHeld(job *batchv1.Job, now time.Time) bool {
	until, err := time.Parse(time.RFC3339, job.Annotations[holdAnnotation])
	return err == nil && now.Before(until)
}
