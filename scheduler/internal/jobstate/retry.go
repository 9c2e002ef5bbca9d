package jobstate

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// This file decides whether an attempt that did not succeed is followed by another, and when.

const (
	maxRetryJitter = time.Minute
	// maxRetryWait keeps a retry's time within what the ledger can hold.
	maxRetryWait = 100 * 365 * 24 * time.Hour
)

// Retries is a job's policy for attempts that fail.
type Retries struct {
	// Delays, unless it is empty, takes the place of the fields below it.
	Delays              []time.Duration
	Limit               int
	Backoff, BackoffMax time.Duration
	// Spread is the span of a retry's jitter, if that is longer than half of the wait.
	Spread time.Duration
	// OfInterrupted says that an attempt which was cut off, and is not rerun, counts as failed.
	OfInterrupted bool
}

func (p *Retries) limit() int { return max(p.Limit, len(p.Delays)) }

// wait is that before the n'th retry, counted from 1.
func (p *Retries) wait(n int) time.Duration {
	if len(p.Delays) > 0 {
		return p.Delays[n-1]
	}
	wait := p.Backoff
	for ; n > 1 && 0 < wait && wait < min(p.BackoffMax, maxRetryWait); n-- {
		wait *= 2
	}
	return min(wait, p.BackoffMax)
}

// Advice is what a failed attempt says of its retry.
type Advice struct {
	// Permanent says that there is to be none.
	Permanent bool
	// Wait takes the place of the job's own wait if Replaces is set, and otherwise only if it is longer.
	Wait     time.Duration
	Replaces bool
}

// JudgeFailure decides whether an attempt that has failed or timed out is retried, and says so in its result.
func (j *Job) JudgeFailure(r *Result, o *Owed, advice Advice, now time.Time) {
	retry := o.Failures - o.Forgiven + 1
	r.Final = advice.Permanent || retry > j.Retries.limit() || o.IsForOtherWork(j)
	if r.Final {
		return
	}
	wait := advice.Wait
	if !advice.Replaces {
		wait = max(wait, j.Retries.wait(retry))
	}
	wait = min(wait, maxRetryWait)
	r.RetryAt = now.Add(wait + retryJitter(r.ID, o.Failures, max(wait/2, j.Retries.Spread)))
}

// retryJitter keeps runs that have failed together from being retried together.
func retryJitter(id string, failures int, span time.Duration) time.Duration {
	span = min(span, maxRetryJitter)
	if span <= 0 {
		return 0
	}
	sum := sha256.Sum256([]byte(id + " " + strconv.Itoa(failures)))
	return time.Duration(binary.BigEndian.Uint64(sum[:]) % uint64(span)).Truncate(time.Millisecond)
}

// JudgeInterruption decides whether an interrupted attempt starts again or is retried, and says so
// in its result. reruns is the run's count. A planned handover never uses up a rerun.
func (j *Job) JudgeInterruption(r *Result, o *Owed, reruns int, now time.Time) {
	r.Final = !j.Rerun || !r.HandedOver && reruns >= j.MaxReruns
	if r.Final && j.Retries.OfInterrupted {
		j.JudgeFailure(r, o, Advice{}, now)
	}
	if r.Final && j.Rerun {
		r.giveUp(fmt.Sprintf("it was cut off %d times with no handover and no new checkpoint, and max-reruns is %d", reruns+1, j.MaxReruns))
	}
}

// failedResult returns the final result of a run that gets no further retry.
func (o *Owed) failedResult(job string) Result {
	r := o.result(job, o.Failure.Outcome)
	r.Attempt, r.Error = o.Failures, o.Failure.Error
	return r
}

// IsRetriedFailure reports whether r is that of an attempt which has failed or timed out, and is followed by another.
func (r *Result) IsRetriedFailure() bool { return !r.Final && r.Outcome != jobtype.Interrupted }
