package scheduler

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
)

// This file is how a run's output is gathered.

// Logger returns the logger of the run that ctx belongs to. Its lines go to [Config.Log] with
// the job, run ID and attempt. They are also the run's output, for [Control.Logs]: from level
// Info up, and below that if the log takes them. Outside a run it is [slog.Default].
//
// A call waits for a log that is slow. If the log has stalled, the line is only kept as output.
func Logger(ctx context.Context) *slog.Logger {
	r := runOf(ctx)
	if r == nil {
		return slog.Default()
	}
	log := logqueue.Bulk(r.log()).With("attempt", int(r.attemptNumber.Load()))
	level := slog.LevelInfo
	if log.Enabled(ctx, slog.LevelDebug) {
		level = slog.LevelDebug
	}
	kept := slog.NewTextHandler(&r.output, &slog.HandlerOptions{Level: level})
	return slog.New(slog.NewMultiHandler(kept, log.Handler()))
}

// noteAttempt tells the run's logger and its output that an attempt begins.
func (r *run) noteAttempt() {
	r.attemptNumber.Store(int64(r.result.Attempt))
	if !r.output.IsEmpty() {
		r.output.Note("attempt " + strconv.Itoa(r.result.Attempt))
	}
}

// errorText returns an attempt's error as it is stored and sent. It is masked before it is cut, which could split a secret.
func (r *run) errorText(err error) string {
	text := fmt.Sprint(err) // Sprint survives a nil pointer in an error
	return jobstate.Clip(r.runner.secrets.Mask(text), maxErrorText)
}

// keepOutput puts the output in the result of a run that has ended, and gives it to the history.
func (r *run) keepOutput() {
	if r.result.Term == 0 || r.output.IsEmpty() {
		return
	}
	r.result.Printed = true
	r.result.Output, r.result.OutputTruncated = r.output.Text()
	r.runner.reporter.history.AddOutput(&r.result)
}
