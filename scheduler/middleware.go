package scheduler

import (
	"context"
	"slices"
)

// Func is what a job does in one attempt.
type Func = func(context.Context, Run) error

// Middleware wraps every attempt of every job and task, within the attempt's timeout and span.
// It is called for each attempt, from many goroutines. What its Func returns is the attempt's
// error, and a panic in it fails the attempt.
//
// For a Kubernetes Job, next creates or adopts the Job and waits for it, and does not heed
// the end of its context. If the term ends first, next returns an error and the run is left
// to the next leader, whose middleware sees the same attempt.
type Middleware func(next Func) Func

// OnResult is the event for a [Result]. app.Module publishes it on the bus of the job's role, on
// the replica that ran or skipped the tick. Final says that no rerun follows.
type OnResult struct{ Result }

// callAttempt calls work inside the middleware and the attempt's span.
func (r *run) callAttempt(ctx context.Context, work Func) error {
	r.noteAttempt()
	ctx = r.startAttemptSpan(ctx)
	for _, wrap := range slices.Backward(r.runner.middleware) {
		work = wrap(work)
	}
	return work(ctx, r.describe())
}
