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

// keepCleaning deletes spent Jobs until ctx ends.
func (s *site) keepCleaning(ctx context.Context) {
	fault := retry.NewFault(s.term.Log, "delete finished Jobs in namespace "+s.namespace)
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
		pause = cleanPeriod
		if err != nil {
			pause = cleanRetry
		}
		if ctx.Err() == nil {
			fault.Report(err)
		}
	}
}

// isRecorded is false for a Job that leadcron has not made, whatever its labels.
func (s *site) isRecorded(job *batchv1.Job) bool {
	madeIn, err := strconv.ParseUint(job.Annotations[termAnnotation], 10, 64)
	return err == nil && s.term.IsRecorded(job.Annotations[runIDAnnotation], madeIn)
}

// spentJobs returns the finished Jobs that are past their TTL, or are not among
// the newest of their outcome, and that nobody needs any more.
func spentJobs(jobs []*batchv1.Job, isRecorded func(*batchv1.Job) bool, now time.Time) (spent []*batchv1.Job) {
	jobs = slices.DeleteFunc(jobs, func(job *batchv1.Job) bool {
		return finishOf(job) == nil || job.DeletionTimestamp != nil || !isRecorded(job)
	})
	slices.SortFunc(jobs, func(a, b *batchv1.Job) int {
		byEnd := finishOf(b).LastTransitionTime.Compare(finishOf(a).LastTransitionTime.Time)
		return cmp.Or(byEnd, strings.Compare(b.Annotations[runIDAnnotation], a.Annotations[runIDAnnotation]), strings.Compare(b.Name, a.Name))
	})
	// Stored jobs come and go, so their Jobs are counted by task.
	type series struct {
		task, job string
		outcome   batchv1.JobConditionType
	}
	newer := map[series]int{}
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
		if (tooMany || tooOld) && !isHeld(job, now) {
			spent = append(spent, job)
		}
	}
	return spent
}

func isHeld(job *batchv1.Job, now time.Time) bool {
	until, err := time.Parse(time.RFC3339, job.Annotations[holdAnnotation])
	return err == nil && now.Before(until)
}
