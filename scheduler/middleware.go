package scheduler

import (
	"context"
	"slices"
)

// callAttempt calls work inside the middleware and the attempt's span.
func (r *run) callAttempt(ctx context.Context, work Func) error {
	r.noteAttempt()
	ctx = r.startAttemptSpan(ctx)
	for _, wrap := range slices.Backward(r.runner.middleware) {
		work = wrap(work)
	}
	return work(ctx, r.describe())
}
