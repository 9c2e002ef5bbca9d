package kubejob

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

// This file sees to it that an attempt has a Job, by the rules in the package's documentation.

// holdTime is how long a Job stays while a create of it may be on its way.
const holdTime = 24 * time.Hour

// refusal is an error that ends an attempt which has no Job.
type refusal struct{ error }

// ensureJob returns the attempt's Job, a refusal, or [remote.ErrLeft].
func (f *follower) ensureJob(ctx context.Context) (*batchv1.Job, error) {
	contested := f.attempt.Adopted
	backoff := retry.Backoff{Max: maxPause}
	for {
		job, err := f.createOrFind(ctx, contested)
		if _, refused := err.(refusal); err == nil || refused { //nolint:errorlint // it is never wrapped
			return job, err
		}
		contested = true
		f.noteFault(err)
		if !retry.Sleep(ctx, backoff.Next()) {
			return nil, remote.ErrLeft
		}
	}
}

// createOrFind makes one try. contested says that another create may have landed, or may yet.
func (f *follower) createOrFind(ctx context.Context, contested bool) (*batchv1.Job, error) {
	if contested {
		if job, err := f.hold(ctx); !apierrors.IsNotFound(err) {
			return job, err
		}
	}
	job, err := f.create(ctx, contested)
	switch {
	case apierrors.IsAlreadyExists(err):
		return f.hold(ctx)
	case !isRefusal(err):
		return job, err
	case contested:
		// The other create may have landed just now, and used up a quota.
		if job, holdErr := f.hold(ctx); !apierrors.IsNotFound(holdErr) {
			return job, holdErr
		}
	}
	return nil, refusal{err}
}

func (f *follower) create(ctx context.Context, contested bool) (*batchv1.Job, error) {
	from, err := f.jobTemplate(ctx)
	if err != nil {
		return nil, err
	}
	job := buildJob(from, f.template, f.attempt)
	if contested {
		job.Annotations[holdAnnotation] = holdUntil()
	}
	if f.isCancelled() { // this Job only takes the name, and starts no pod
		job.Annotations[stopAnnotation] = stoppedByCancel
		job.Spec.ActiveDeadlineSeconds, job.Spec.Suspend = new(int64(0)), nil
	}
	created, err := f.site.api.createJob(ctx, job)
	if err != nil {
		return nil, fmt.Errorf("creating %s: %w", f, err)
	}
	return created, nil
}

func (f *follower) jobTemplate(ctx context.Context) (*batchv1.JobTemplateSpec, error) {
	if f.template.Spec != nil {
		return &batchv1.JobTemplateSpec{Spec: *f.template.Spec}, nil
	}
	cronJob, err := f.site.readCronJob(ctx, f.template.FromCronJob)
	if err != nil {
		return nil, err
	}
	return &cronJob.Spec.JobTemplate, nil
}

// hold keeps a Job that exists from being cleaned up soon, and returns it.
func (f *follower) hold(ctx context.Context) (*batchv1.Job, error) {
	var patch jobPatch
	patch.Metadata.Annotations = map[string]string{holdAnnotation: holdUntil()}
	return f.site.api.patchJob(ctx, f.site.namespace, f.name, patch)
}

func holdUntil() string { return time.Now().Add(holdTime).UTC().Format(time.RFC3339) }
