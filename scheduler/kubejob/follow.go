package kubejob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

const (
	// lookPeriod is how often a follower looks at what the watches have of its pods. That is no request.
	lookPeriod = time.Second
	// unwatchedPeriod is how often a Job is read that the watch does not show.
	unwatchedPeriod = 30 * time.Second
	maxPause        = 5 * time.Second
)

// follower sees one attempt's Job through, for one term.
type follower struct {
	template Template
	attempt  *remote.Attempt
	site     *site
	name     string
	told     *subscription
	// deadline is when the attempt's timeout ends, or zero.
	deadline time.Time

	// job is the latest state seen, or nil. gone says that it has been deleted.
	job  *batchv1.Job
	gone bool
	// readAt is when to read the Job if the watch does not show it.
	readAt   time.Time
	refusals podRefusals
	// stopSent says that this follower has ended the Job, which the watch may not show yet.
	stopSent bool
	// logKept says that the pod's log has been read.
	logKept bool

	// obstacle has lasted since obstacleSince, and stuckFor is the kind of the one that the run was last told of.
	obstacle      obstacle
	obstacleSince time.Time
	stuckFor      string
	// heldUpBy is the text of the obstacle that the Job had just before it began to end.
	heldUpBy string
}

func (f *follower) String() string { return "Job " + f.site.namespace + "/" + f.name }

// Follow implements [remote.Action].
func (a *action) Follow(ctx context.Context, attempt *remote.Attempt) error {
	var deadline time.Time
	if attempt.Timeout > 0 {
		deadline = time.Now().Add(attempt.Timeout)
	}
	// An attempt stays in its namespace, even if the template has changed since.
	at := parsePlace(cmp.Or(attempt.Place, attempt.Target, a.template.Namespace))
	err := a.followAt(ctx, attempt, at, deadline)
	if !errors.Is(err, errNameTaken) || at.renamed {
		return err
	}
	at.renamed = true
	if attempt.SaveTarget(ctx, at.String()) != nil {
		return remote.ErrLeft
	}
	attempt.SetObstacle("")
	return a.followAt(ctx, attempt, at, deadline)
}

func (a *action) followAt(ctx context.Context, attempt *remote.Attempt, at place, deadline time.Time) error {
	site, name := a.client.siteOf(attempt.Term, at.namespace), nameOf(attempt, at)
	told, stop := site.subscribe(name)
	defer stop()
	f := &follower{template: a.template, attempt: attempt, site: site, name: name, told: told, deadline: deadline}

	if attempt.Place == "" {
		switch job, err := f.ensureJob(ctx); {
		case errors.Is(err, remote.ErrDeleted): // its pods may still run
			f.gone = true
		case err != nil:
			return err
		default:
			f.see(job)
		}
		if attempt.SavePlace(ctx, at.String()) != nil {
			return remote.ErrLeft
		}
		f.readAt = time.Now().Add(unwatchedPeriod)
		f.report(obstacle{})
	}
	attempt.Term.Log.Info("following a Kubernetes Job", "job", attempt.Job, "run", attempt.RunID, "name", name, "namespace", site.namespace, "adopted", attempt.Adopted)
	return f.await(ctx)
}

// await returns the attempt's result.
func (f *follower) await(ctx context.Context) error {
	looks := time.NewTicker(lookPeriod)
	defer looks.Stop()
	cancelled := f.attempt.Cancelled
	for ctx.Err() == nil {
		err := f.refresh(ctx)
		// A Job that has run out of time finishes only when its pods are gone, and their logs with them.
		if !f.logKept && f.job != nil && (finishOf(f.job) != nil || trueCondition(f.job, batchv1.JobFailureTarget) != nil) {
			f.logKept = true
			f.keepLog(ctx)
		}
		if f.isOver() {
			if pods, allEnded := f.endedPods(ctx); allEnded {
				return f.result(pods)
			}
		}
		f.report(f.supervise(ctx, err))

		select {
		case job := <-f.told.news:
			if f.owns(job) {
				f.see(job)
			}
			f.readAt = time.Time{}
		case <-cancelled:
			cancelled = nil
		case <-looks.C:
		case <-ctx.Done():
		}
	}
	return remote.ErrLeft
}

// see takes a state of the Job. The deadline with which that was created holds under each leader.
func (f *follower) see(job *batchv1.Job) {
	f.job = job
	if deadline, err := time.Parse(time.RFC3339, job.Annotations[deadlineAnnotation]); err == nil {
		f.deadline = deadline
	}
}

// refresh brings job and gone up to date. Only the server can say that a Job is
// gone, since the watch may not have come to it yet.
func (f *follower) refresh(ctx context.Context) error {
	if watched := f.site.job(f.name); watched != nil && f.owns(watched) {
		f.see(watched)
		f.gone = false
		return nil
	}
	if f.gone || time.Now().Before(f.readAt) {
		return nil
	}
	job, err := f.site.api.getJob(ctx, f.site.namespace, f.name)
	switch {
	case apierrors.IsNotFound(err), err == nil && !f.owns(job):
		f.gone = true
	case err != nil:
		return err
	default:
		f.see(job)
		f.readAt = time.Now().Add(unwatchedPeriod)
	}
	return nil
}

// isOver reports whether the Job will start no further pod.
func (f *follower) isOver() bool {
	return f.gone || f.job != nil && (finishOf(f.job) != nil || isParked(f.job) || f.job.DeletionTimestamp != nil && !isEnding(f.job))
}

// endedPods returns the pods of a Job that is over, and whether all have ended.
// Before Kubernetes 1.31, a Job finishes while its pods still run.
func (f *follower) endedPods(ctx context.Context) (_ []*corev1.Pod, allEnded bool) {
	watched := f.site.podsOf(f.name)
	switch {
	case len(livePods(watched)) > 0:
		return nil, false
	case f.job != nil && trueCondition(f.job, batchv1.JobComplete) != nil && f.site.pods.isFilled():
		return watched, true
	}
	// The watch of pods may lag behind that of Jobs.
	listed, err := f.site.api.listPods(ctx, f.site.namespace, f.name)
	if err != nil {
		return watched, f.site.pods.isFilled() && ctx.Err() == nil
	}
	return listed, len(livePods(listed)) == 0
}

// supervise stops the Job if it must end, and returns what holds up the attempt. readErr is from refresh.
func (f *follower) supervise(ctx context.Context, readErr error) obstacle {
	if f.job == nil && !f.gone {
		return f.faultObstacle(readErr)
	}
	v := f.view()
	refused := f.refusals.observe(v.failedCreate, v.now)
	var found obstacle
	if f.isOver() || isEnding(f.job) || isStopped(f.job) || f.stopSent {
		found = v.obstacleToEnd()
	} else {
		found = v.obstacleToWork()
		if !found.isGuess() || found.kind == f.stuckFor {
			f.heldUpBy = found.text
		}
		if f.mustEnd() || refused != "" {
			if err := f.stop(ctx, refused); err != nil {
				return f.unstoppable(v, err)
			}
		}
	}
	if err := cmp.Or(readErr, f.site.jobs.fault(), f.site.pods.fault()); err != nil {
		return f.faultObstacle(err)
	}
	return found
}

func (f *follower) view() *view {
	v := &view{now: time.Now(), name: f.name, job: f.job, live: livePods(f.site.podsOf(f.name)), lastEventOf: f.site.lastPodEvent}
	v.keepsOutput = !f.attempt.Output.Discards
	if f.job == nil {
		return v
	}
	v.podHasFailed = f.job.Status.Failed > 0 || f.told.failedPod.Load() != nil
	// Each pod that is created has an Event too, which outdates the failures before it.
	if last := f.site.lastJobEvent(f.job); last != nil && last.Reason == "FailedCreate" && len(v.live) == 0 && f.job.Status.Active == 0 {
		v.failedCreate = last
	}
	return v
}

// mustEnd reports whether the attempt is cancelled or has run out of time.
func (f *follower) mustEnd() bool {
	return f.isCancelled() || !f.deadline.IsZero() && !time.Now().Before(f.deadline)
}

func (f *follower) isCancelled() bool {
	select {
	case <-f.attempt.Cancelled:
		return true
	default:
		return false
	}
}

// stop ends the Job for a cancellation, or else for the refusal of its pod, or else for its timeout.
func (f *follower) stop(ctx context.Context, refused string) error {
	why := refused
	if f.isCancelled() {
		why = stoppedByCancel
	}
	err := f.site.api.stopJob(ctx, f.job, why)
	f.stopSent = err == nil
	return err
}

// result is for a Job that is over.
func (f *follower) result(pods []*corev1.Pod) error {
	if f.job == nil || finishOf(f.job) == nil && !isStopped(f.job) {
		return fmt.Errorf("%s: %w", f, remote.ErrDeleted)
	}
	// A Job that was stopped may be parked, or have been deleted since.
	finish := cmp.Or(finishOf(f.job), &batchv1.JobCondition{Reason: batchv1.JobReasonDeadlineExceeded})
	switch stopped := f.job.Annotations[stopAnnotation]; {
	case finish.Type == batchv1.JobComplete:
		return nil
	case stopped == stoppedByCancel:
		return fmt.Errorf("%s: %w", f, remote.ErrCancelled)
	case failedOfDeletion(f.job):
		return fmt.Errorf("%s: %w", f, remote.ErrDeleted)
	case stopped != "":
		return fmt.Errorf("%s: its pod was refused: %s", f, stopped)
	case finish.Reason == batchv1.JobReasonDeadlineExceeded:
		return fmt.Errorf("%s: %w: %s", f, remote.ErrTimedOut, joinReasons(finish.Reason, finish.Message, f.heldUpBy))
	}
	withOutput := !f.attempt.Output.Discards
	cause := cmp.Or(lastFailure(pods, withOutput), f.told.lastFailure(withOutput))
	return fmt.Errorf("%s failed: %s", f, joinReasons(cause, finish.Reason, finish.Message))
}

// faultObstacle is for a request that has failed, and will be made again.
func (f *follower) faultObstacle(err error) obstacle {
	return obstacle{"requests", fmt.Sprintf("%s cannot be followed: %v", f, err), faultPatience}
}

func (f *follower) unstoppable(v *view, err error) obstacle {
	text := fmt.Sprintf("%s cannot be stopped: %v", f, err)
	if len(v.live) > 0 {
		text += ". It still has " + describe(v.live[0])
	}
	return obstacle{"stop", text, exitPatience}
}

// report takes the present obstacle, and makes the run stuck once that has lasted. The run
// keeps the first words for one kind of obstacle, since each change is a write of the ledger.
func (f *follower) report(o obstacle) {
	if o.kind != f.obstacle.kind {
		f.obstacleSince = time.Now()
	}
	f.obstacle = o
	if time.Since(f.obstacleSince) < o.patience {
		o = obstacle{}
	}
	if o.kind != f.stuckFor {
		f.stuckFor = o.kind
		f.attempt.SetObstacle(o.text)
	}
}
