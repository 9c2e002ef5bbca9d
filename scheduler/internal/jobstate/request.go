package jobstate

import (
	"fmt"
	"slices"
	"time"

	"github.com/leadcron/leadcron/scheduler/jobtype"
)

// RequestKind says what an operator asks for.
type RequestKind string

// The kinds of request.
const (
	RequestPause    RequestKind = "pause"
	RequestResume   RequestKind = "resume"
	RequestRewind   RequestKind = "rewind"
	RequestTrigger  RequestKind = "trigger"
	RequestForget   RequestKind = "forget"
	RequestPut      RequestKind = "put"
	RequestDelete   RequestKind = "delete"
	RequestBackfill RequestKind = "backfill"
	RequestCancel   RequestKind = "cancel"
	RequestRetry    RequestKind = "retry"

	// The other kinds name no job.

	RequestPauseAll      RequestKind = "pause-all"
	RequestResumeAll     RequestKind = "resume-all"
	RequestForgetUnknown RequestKind = "forget-unknown"
	// RequestEach stands for [Request.Each] about each of many jobs.
	RequestEach RequestKind = "each"
	// RequestPutMany stands for its [Request.EachPut], which the caller applies in one write. It is never promised.
	RequestPutMany    RequestKind = "put-many"
	RequestForgetLost RequestKind = "forget-lost"
	// RequestYield changes no entry. Whoever applies it must end the term.
	RequestYield RequestKind = "yield"
	// RequestVerdict changes no entry. It carries [Request.Verdicts].
	RequestVerdict RequestKind = "verdict"
	// RequestLost stands for whatever a damaged mailbox held.
	RequestLost RequestKind = "lost"
)

// EveryJob is the Job of a request that names none.
const EveryJob = ""

// Request is an operator's. It is a stored format.
type Request struct {
	// ID is random, and is stored beside the request.
	ID   string      `json:"-"`
	Kind RequestKind `json:"kind"`
	Job  string      `json:"job,omitempty"`
	// At is when it was made, on the operator's clock.
	At time.Time `json:"at,omitzero"`
	// Term is the one that is asked to yield.
	Term uint64 `json:"term,omitempty"`
	// Key is the digest of a trigger's idempotency key, or empty.
	Key string `json:"key,omitempty"`
	// Tick is that of a trigger's run, or zero for At.
	Tick time.Time `json:"tick,omitzero"`
	// From and To are a backfill's range.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Task narrows a request about all jobs to one task's.
	Task string `json:"task,omitempty"`
	// Each is what a [RequestEach] asks for. Jobs narrows it, unless that is empty.
	Each RequestKind `json:"each,omitempty"`
	Jobs []string    `json:"jobs,omitempty"`
	// Queue says that a trigger waits for a current run, whatever the overlap policy.
	Queue bool `json:"queue,omitempty"`
	// CatchUp says that a resume leaves the ticks of the pause to the job's catch-up policy.
	CatchUp bool `json:"catchUp,omitempty"`
	// AfterDue says that a delete lets the work run that is owed.
	AfterDue bool `json:"afterDue,omitempty"`
	// Failed says that a cancellation discards failed work, and nothing else.
	Failed bool `json:"failed,omitempty"`
	// RunID is what to cancel or to retry, or empty for all.
	RunID string    `json:"runID,omitempty"`
	Pause PauseNote `json:"pause,omitzero"`
	// Spec is the job that a put stores. postgres.PutTx writes it too, with Promised and Traceparent.
	Spec jobtype.EncodedSpec `json:"spec,omitzero"`
	// Puts has those of a [RequestPutMany].
	Puts []Put `json:"puts,omitempty"`
	// TaskKnown says that the sender has the task and the calendars, so the job may wait for a leader that has them too.
	TaskKnown bool `json:"taskKnown,omitempty"`
	// Promised says that the sender has checked what it could, and has told its caller that the request
	// holds. A put is then stored, and a trigger kept, even beyond the limits or without its task or job.
	Promised bool `json:"promised,omitempty"`
	// WantsEffect says that a put's caller reads [Answer.Put], which may cost its sender a read.
	WantsEffect bool `json:"-"`
	// Withdrawn says that the sender has told its caller of a refusal.
	Withdrawn bool `json:"-"`
	// Verdicts promises earlier requests by their IDs, or with false withdraws them.
	Verdicts map[string]bool `json:"verdicts,omitempty"`
	// Traceparent names the sender's span, or is empty.
	Traceparent string `json:"traceparent,omitempty"`
}

// IsPutOrDelete reports whether the request is a delete, or one put or many.
func (r *Request) IsPutOrDelete() bool {
	return r.Kind == RequestPut || r.Kind == RequestPutMany || r.Kind == RequestDelete
}

// NamesJob reports whether the request is of a kind that is about one job.
func (r *Request) NamesJob() bool {
	return !slices.Contains([]RequestKind{RequestPauseAll, RequestResumeAll, RequestForgetUnknown, RequestForgetLost, RequestEach, RequestPutMany, RequestYield, RequestVerdict}, r.Kind)
}

// Named returns the jobs that the request has by name.
func (r *Request) Named() []string {
	if r.Job != "" {
		return []string{r.Job}
	}
	named := slices.Clone(r.Jobs)
	for i := range r.Puts {
		named = append(named, r.Puts[i].Job)
	}
	return named
}

// Stops reports whether no new claim for the request's Job may come before it.
func (r *Request) Stops() bool {
	return r.Kind == RequestPause || r.Kind == RequestPauseAll || r.Kind == RequestDelete || r.Kind == RequestCancel ||
		r.Each == RequestPause || r.Each == RequestDelete
}

// Cause tells the refusals apart on which a caller may act.
type Cause string

// The causes. Other refusals have none.
const (
	CauseBadSpec     Cause = "bad-spec"
	CauseUnknownTask Cause = "unknown-task"
	CauseNameTaken   Cause = "name-taken"
	CauseFull        Cause = "full"
	// CauseMayHaveRun is for a one-off from before the ledger's horizon.
	CauseMayHaveRun Cause = "may-have-run"
)

// PutEffect is what a put has done.
type PutEffect string

// The effects.
const (
	// PutStored is for a new job, and for one that is replaced.
	PutStored PutEffect = ""
	// PutUnchanged is for a job that is stored as it is already.
	PutUnchanged PutEffect = "unchanged"
	// PutDone and PutFailed are likewise for a one-off that has succeeded, and for one that is kept as failed work.
	PutDone   PutEffect = "done"
	PutFailed PutEffect = "failed"
	// PutRetried says that a one-off's failed work starts again with the new payload.
	PutRetried PutEffect = "retried"
	// PutBehindOwed says that a one-off is stored, and that the run of an earlier put is still going, waiting or kept.
	PutBehindOwed PutEffect = "behind-owed"
)

// Answer says what became of a Request. The zero value is a success. It is a stored format.
type Answer struct {
	// Refusal is why the request was not carried out, in words.
	Refusal string `json:"refusal,omitempty"`
	// UnknownJob says that the refusal is for a job that does not exist.
	UnknownJob bool  `json:"unknownJob,omitempty"`
	Cause      Cause `json:"cause,omitempty"`
	// RunID is that of an earlier trigger with the same key.
	RunID string `json:"runID,omitempty"`
	// Skipped says that a trigger was skipped at once, since a run of the job is going or waits for a retry.
	Skipped bool `json:"skipped,omitempty"`
	// Put says what a put has done, unless it has simply stored or replaced the job.
	Put PutEffect `json:"put,omitempty"`
	// Retried counts the runs that start again.
	Retried int `json:"retried,omitempty"`
	// Forgotten counts the jobs that were forgotten. More says that others are left.
	Forgotten int  `json:"forgotten,omitempty"`
	More      bool `json:"more,omitempty"`
	// Backfill is the one that was begun or stopped, or nil. Cancelled counts runs and triggers.
	Backfill  *Backfill `json:"backfill,omitempty"`
	Cancelled int       `json:"cancelled,omitempty"`
	// Jobs counts those for which a [RequestEach] was carried out, and LeftOut those for which it was refused.
	Jobs       int    `json:"jobs,omitempty"`
	LeftOut    int    `json:"leftOut,omitempty"`
	WhyLeftOut string `json:"whyLeftOut,omitempty"`
	// Refused has the puts of a [RequestPutMany] that were refused.
	Refused []RefusedPuts `json:"refused,omitempty"`
	// Unfinished says that this is no answer yet: the request has changed as many jobs as one write
	// takes, or all that the State has. It must be applied again, and before any later request.
	Unfinished bool `json:"-"`
}

func refusal(format string, args ...any) Answer { return Answer{Refusal: fmt.Sprintf(format, args...)} }

// maxForgottenAtOnce keeps one request from filling a write.
const maxForgottenAtOnce = 500
