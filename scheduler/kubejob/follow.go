package kubejob

import (
	"cmp"
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/leadcron/leadcron/scheduler/internal/remote"
)

const (
	// lookPeriod is how often a follower looks at what the watches have of its pods. That is no request.
	lookPeriod = time.Second
	// unwatchedPeriod is how often a Job is read that the watch does not show.
	unwatchedPeriod = 30 * time.Second
	// faultPatience is how long requests may fail before the run is stuck.
	faultPatience = 10 * time.Second
	// refusalPatience is how long a Job may lack a pod because that is refused. A quota
	// can refuse one for a moment, while the pod of the run before still counts.
	refusalPatience = 5 * time.Second
	maxPause        = 5 * time.Second
)

// follower sees one attempt's Job through, for one term.
type follower struct {
	template Template
	attempt  *remote.Attempt
	site     *site
	name     string

	// job is the latest state seen, or nil. gone says that it has been deleted.
	job  *batchv1.Job
	gone bool
	// readAt is when to read the Job if the watch does not show it.
	readAt time.Time
	// failingSince and refusedSince are zero unless requests fail, or its pod is refused.
	failingSince, refusedSince time.Time
	// stopSent says that this follower has ended the Job, which the watch may not show yet.
	stopSent bool
	// logKept says that the pod's log has been read.
	logKept  bool
	obstacle obstacle
}

func (f *follower) String() string { return "Job " + f.site.namespace + "/" + f.name }

// Follow implements [remote.Action].
func (a *action) Follow(ctx context.Context, attempt *remote.Attempt) error {
	// A Job stays in its namespace, even if the template has changed since.
	site := a.client.siteOf(attempt.Term, cmp.Or(attempt.Place, a.template.Namespace))
	f := &follower{template: a.template, attempt: attempt, site: site, name: nameOf(attempt)}
	news, stop := site.subscribe(f.name)
	defer stop()

	if attempt.Place == "" {
		var err error
		f.job, err = f.ensureJob(ctx)
		if err != nil {
			return err
		}
		if attempt.SavePlace(ctx, site.namespace) != nil {
			return remote.ErrLeft
		}
		f.readAt, f.failingSince = time.Now().Add(unwatchedPeriod), time.Time{}
		f.setObstacle(obstacle{})
	}
	attempt.Term.Log.Info("following a Kubernetes Job", "job", attempt.Job, "run", attempt.RunID, "name", f.name, "namespace", site.namespace, "adopted", attempt.Adopted)
	return f.await(ctx, news)
}

// await returns the attempt's result. news has each state of the Job as it changes or is deleted.
func (f *follower) await(ctx context.Context, news <-chan *batchv1.Job) error {
	looks := time.NewTicker(lookPeriod)
	defer looks.Stop()
	cancelled := f.attempt.Cancelled
	for ctx.Err() == nil {
		err := f.refresh(ctx)
		if !f.logKept && f.job != nil && isEnding(f.job) {
			f.logKept = true
			f.keepLog(ctx)
		}
		switch {
		case f.job != nil && finishOf(f.job) != nil:
			return f.result(ctx)
		case f.gone && !f.site.pods.isFilled():
			err = f.site.pods.fault()
		case f.gone && !anyAlive(f.site.podsOf(f.name)):
			return fmt.Errorf("%s: %w", f, remote.ErrDeleted)
		case err == nil && !f.gone:
			err = f.supervise(ctx)
		}
		if err != nil {
			f.noteFault(err)
		} else {
			f.failingSince = time.Time{}
		}

		select {
		case f.job = <-news:
			f.readAt = time.Time{}
		case <-cancelled:
			cancelled = nil
		case <-looks.C:
		case <-ctx.Done():
		}
	}
	return remote.ErrLeft
}

// refresh brings job and gone up to date. Only the server can say that a Job is
// gone, since the watch may not have come to it yet.
func (f *follower) refresh(ctx context.Context) error {
	if watched := f.site.job(f.name); watched != nil {
		f.job = watched
		return f.site.jobWatchFault()
	}
	if f.gone || time.Now().Before(f.readAt) {
		return f.site.jobWatchFault()
	}
	job, err := f.site.api.getJob(ctx, f.site.namespace, f.name)
	switch {
	case apierrors.IsNotFound(err):
		f.gone = true
	case err != nil:
		return err
	default:
		f.job, f.readAt = job, time.Now().Add(unwatchedPeriod)
	}
	return nil
}

// supervise looks after a Job that has not finished.
func (f *follower) supervise(ctx context.Context) error {
	pods := f.site.podsOf(f.name)
	refused := refusalOfPod(f.job, pods, f.site.eventsOf(f.job))
	if refused == "" {
		f.refusedSince = time.Time{}
	} else if f.refusedSince.IsZero() {
		f.refusedSince = time.Now()
	}
	f.setObstacle(obstacleOf(f.job, pods))
	switch {
	case f.stopSent || f.job.Annotations[stopAnnotation] != "":
	case f.isCancelled():
		return f.stop(ctx, stoppedByCancel)
	case refused != "" && time.Since(f.refusedSince) >= refusalPatience:
		return f.stop(ctx, refused)
	}
	return nil
}

func (f *follower) isCancelled() bool {
	select {
	case <-f.attempt.Cancelled:
		return true
	default:
		return false
	}
}

// stop makes the Job controller end the Job and its pods, through a deadline that
// has passed. Unlike a deletion, that leaves the name taken and the reason for an adopter.
func (f *follower) stop(ctx context.Context, why string) error {
	var patch jobPatch
	patch.Metadata.Annotations = map[string]string{stopAnnotation: why}
	patch.Spec.ActiveDeadlineSeconds, patch.Spec.Suspend = new(int64(0)), new(false)
	_, err := f.site.api.patchJob(ctx, f.site.namespace, f.name, patch)
	f.stopSent = err == nil
	return err
}

// result is for a Job that has finished.
func (f *follower) result(ctx context.Context) error {
	finish := finishOf(f.job)
	switch stopped := f.job.Annotations[stopAnnotation]; {
	case finish.Type == batchv1.JobComplete:
		return nil
	case stopped == stoppedByCancel:
		return fmt.Errorf("%s: %w", f, remote.ErrCancelled)
	case stopped != "":
		return fmt.Errorf("%s: its pod was refused: %s", f, stopped)
	case finish.Reason == batchv1.JobReasonDeadlineExceeded:
		return fmt.Errorf("%s: %w: %s", f, remote.ErrTimedOut, joinReasons(finish.Reason, finish.Message, f.obstacle.text))
	}
	// The watch of pods may lag behind that of Jobs. If they cannot be read, the Job's own words must do.
	pods, _ := f.site.api.listPods(ctx, f.job)
	cause := cmp.Or(lastFailure(pods), f.site.failureSeen(f.name))
	return fmt.Errorf("%s failed: %s", f, joinReasons(cause, finish.Reason, finish.Message))
}

// noteFault takes a request that has failed, and will be made again.
func (f *follower) noteFault(err error) {
	if f.failingSince.IsZero() {
		f.failingSince = time.Now()
	}
	if time.Since(f.failingSince) >= faultPatience {
		f.setObstacle(obstacle{"requests", fmt.Sprintf("%s cannot be followed: %v", f, err)})
	}
}

// setObstacle keeps the first words for one kind of obstacle, since each change is a write of the ledger.
func (f *follower) setObstacle(o obstacle) {
	if o.kind != f.obstacle.kind {
		f.obstacle = o
		f.attempt.SetObstacle(o.text)
	}
}
