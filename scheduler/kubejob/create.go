package kubejob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

// This file sees to it that an attempt has a Job, by the rules in the package's documentation.

const (
	// holdTime is how long a Job stays while a create of it may be on its way.
	holdTime = 24 * time.Hour
	// lastCreateTimeout is how long a create may delay an attempt that is to end.
	lastCreateTimeout = 2 * time.Second
)

// errNameTaken says that another's Job has the name.
var errNameTaken = errors.New("another service or run has a Job of that name")

// creation is the search for an attempt's Job, in one term and under one name.
type creation struct {
	*follower
	// contested says that another create may have landed, or may yet.
	contested bool
	// refusedSince is zero unless the last create was forbidden.
	refusedSince time.Time
	// lastErr is why the last try has failed.
	lastErr error
}

// ensureJob returns the attempt's Job, or the error with which the attempt ends.
func (f *follower) ensureJob(ctx context.Context) (*batchv1.Job, error) {
	c := &creation{follower: f, contested: f.attempt.Adopted}
	job, err := c.run(ctx)
	if err != nil && c.contested && !errors.Is(err, remote.ErrLeft) {
		f.site.expectLate(f.name, claimOf(f.attempt))
	}
	return job, err
}

func (c *creation) run(ctx context.Context) (*batchv1.Job, error) {
	wanted, cancel := c.whileWanted(ctx)
	defer cancel()
	backoff := retry.Backoff{Max: maxPause}
	for wanted.Err() == nil {
		job, err := c.createOrFind(wanted)
		if err == nil || c.isFinal(err) {
			return job, err
		}
		if wanted.Err() == nil {
			c.lastErr = err
			c.report(c.faultObstacle(err))
		}
		retry.Sleep(wanted, backoff.Next())
	}
	for ctx.Err() == nil {
		job, err := c.findLast(ctx)
		switch {
		case job != nil, errors.Is(err, remote.ErrDeleted):
			return job, err
		case err == nil:
			return nil, c.endedWithNoJob()
		}
		c.report(c.faultObstacle(err))
		retry.Sleep(ctx, backoff.Next())
	}
	return nil, remote.ErrLeft
}

// whileWanted returns a context that also ends when the attempt is cancelled or runs out of time.
func (c *creation) whileWanted(term context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(term)
	if c.mustEnd() {
		cancel()
		return ctx, cancel
	}
	var timeIsUp <-chan time.Time
	if !c.deadline.IsZero() {
		timeIsUp = time.After(time.Until(c.deadline))
	}
	c.attempt.Term.Go(func() {
		defer cancel()
		select {
		case <-c.attempt.Cancelled:
		case <-timeIsUp:
		case <-ctx.Done():
		}
	})
	return termChecked{ctx, term}, cancel
}

// termChecked is a context whose Err first calls the term's, which reads the clock.
type termChecked struct {
	context.Context
	term context.Context
}

func (c termChecked) Err() error { return cmp.Or(c.term.Err(), c.Context.Err()) }

// refusal is the server's no to a Job, or to the read of its template.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// isFinal reports whether a try's error ends the search. A full quota is given a moment.
func (c *creation) isFinal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	if !refused || !apierrors.IsForbidden(err) {
		c.refusedSince = time.Time{}
		return refused || errors.Is(err, errNameTaken) || errors.Is(err, remote.ErrDeleted)
	}
	if c.refusedSince.IsZero() {
		c.refusedSince = time.Now()
	}
	return time.Since(c.refusedSince) >= refusalPatience
}

// createOrFind makes one try.
func (c *creation) createOrFind(ctx context.Context) (*batchv1.Job, error) {
	if c.contested {
		if job, err := c.findAndHold(ctx); job != nil || err != nil {
			return job, err
		}
	}
	if c.attempt.Adopted {
		if err := c.checkNotDeleted(ctx); err != nil {
			return nil, err
		}
	}
	job, err := c.create(ctx)
	if err == nil {
		return job, nil
	}
	// The other create may have landed just now, and used up a quota.
	if apierrors.IsAlreadyExists(err) || isRefusal(err) && c.contested {
		if job, findErr := c.findAndHold(ctx); job != nil || findErr != nil {
			return job, findErr
		}
	}
	if isRefusal(err) {
		return nil, refusal{err}
	}
	return nil, err
}

// findLast is for an attempt that is to end. It returns nil and no error if that has no Job.
func (c *creation) findLast(ctx context.Context) (*batchv1.Job, error) {
	if !c.contested {
		return nil, nil
	}
	// This Job only takes the name, and starts no pod.
	brief, cancel := context.WithTimeout(ctx, lastCreateTimeout)
	defer cancel()
	if job, err := c.createOrFind(termChecked{brief, ctx}); err == nil || errors.Is(err, remote.ErrDeleted) {
		return job, err
	}
	job, err := c.find(ctx)
	if errors.Is(err, errNameTaken) || job != nil && !c.owns(job) {
		return nil, nil
	}
	return job, err
}

func (c *creation) endedWithNoJob() error {
	outcome := remote.ErrTimedOut
	if c.isCancelled() {
		outcome = remote.ErrCancelled
	}
	if c.lastErr == nil {
		return fmt.Errorf("%s: %w before it was created", c, outcome)
	}
	return fmt.Errorf("%w: %w", outcome, c.lastErr)
}

func (c *creation) create(ctx context.Context) (*batchv1.Job, error) {
	from, err := c.jobTemplate(ctx)
	if err != nil {
		return nil, err
	}
	job := c.buildJob(from)
	if c.contested {
		job.Annotations[holdAnnotation] = holdUntil()
	}
	if c.isCancelled() {
		job.Annotations[stopAnnotation] = stoppedByCancel
	}
	if c.mustEnd() {
		job.Spec.ActiveDeadlineSeconds, job.Spec.Suspend = new(int64(0)), nil
	}
	created, err := c.site.api.createJob(ctx, job)
	if err != nil {
		if !isRefusal(err) && !wasNotSent(err) && !apierrors.IsAlreadyExists(err) {
			c.contested = true
		}
		return nil, fmt.Errorf("creating %s: %w", c, err)
	}
	return created, nil
}

func (c *creation) jobTemplate(ctx context.Context) (*batchv1.JobTemplateSpec, error) {
	if c.template.Spec != nil {
		return &batchv1.JobTemplateSpec{Spec: *c.template.Spec}, nil
	}
	cronJob, err := c.site.readCronJob(ctx, c.template.FromCronJob)
	if err != nil {
		return nil, err
	}
	return &cronJob.Spec.JobTemplate, nil
}

// find returns nil and no error if no Job has the name.
func (c *creation) find(ctx context.Context) (*batchv1.Job, error) {
	job, err := c.site.api.getJob(ctx, c.site.namespace, c.name)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case c.owns(job), c.mayTakeOver(job):
		return job, nil
	}
	return nil, fmt.Errorf("%s: %w", c, errNameTaken)
}

// findAndHold also marks the Job as the claim's, and keeps it from being cleaned up soon.
func (c *creation) findAndHold(ctx context.Context) (*batchv1.Job, error) {
	job, err := c.find(ctx)
	if job == nil {
		return nil, err
	}
	var patch jobPatch
	patch.Metadata.UID = job.UID
	patch.Metadata.Annotations = map[string]string{
		holdAnnotation: holdUntil(), originAnnotation: c.attempt.Term.Origin(), claimAnnotation: claimOf(c.attempt),
	}
	held, err := c.site.api.patchJob(ctx, c.site.namespace, c.name, patch)
	if err != nil {
		return nil, err
	}
	return held, nil
}

// checkNotDeleted is for a Job that an earlier leader may have created, and that is not there.
// If it has had a pod, the Event about that outlasts it: by an hour, on most clusters.
func (c *creation) checkNotDeleted(ctx context.Context) error {
	events, err := c.site.api.listJobEvents(ctx, c.site.namespace, c.name)
	if err != nil && !isRefusal(err) {
		return err
	}
	claimed := c.attempt.ClaimedAt.Truncate(time.Second)
	hadPod := slices.ContainsFunc(events, func(event corev1.Event) bool {
		return event.Reason == "SuccessfulCreate" && !event.LastTimestamp.Time.Before(claimed)
	})
	if !hadPod {
		return nil
	}
	// It may have been created only since the last look.
	if job, err := c.find(ctx); job != nil || err != nil {
		return err
	}
	return remote.ErrDeleted
}

func holdUntil() string { return time.Now().Add(holdTime).UTC().Format(time.RFC3339) }
