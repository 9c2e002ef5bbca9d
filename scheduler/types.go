package scheduler

import "github.com/leadcron/leadcron/scheduler/jobtype"

// Package [jobtype] declares these types, and documents their fields.
type (
	// Job is work to do on a schedule. See [jobtype.Job].
	Job = jobtype.Job
	// Task is work with no schedule of its own, for stored jobs and notifications. It
	// takes neither Schedule, After nor EveryReplica.
	Task = jobtype.Job
	// Spec is a stored job: one that lives in the backend, and not in any replica's config or code. See [jobtype.Spec].
	Spec = jobtype.Spec
	// Remote is work that goes on outside the process. See [jobtype.Remote].
	Remote = jobtype.Remote
	// Run describes one attempt at one tick. See [jobtype.Run].
	Run = jobtype.Run
	// Func is what a job does in one attempt.
	Func = jobtype.Func
	// Middleware wraps every attempt of every job and task. See [jobtype.Middleware].
	Middleware = jobtype.Middleware
	// Result says what became of one run, or of a stretch of skipped ticks. See [jobtype.Result].
	Result = jobtype.Result
	// Trouble is a fault that stops a job and yet gives no result. See [jobtype.Trouble].
	Trouble = jobtype.Trouble
	// Room says how much of a role's store is taken, and by what. See [jobtype.Room].
	Room = jobtype.Room
	// RoomShare is a part of a store. See [jobtype.RoomShare].
	RoomShare = jobtype.RoomShare
	// TermSpan is one leader's time. See [jobtype.TermSpan].
	TermSpan = jobtype.TermSpan
	// HistoryGap is a time of which the history may lack results. See [jobtype.HistoryGap].
	HistoryGap = jobtype.HistoryGap

	// Delivery says whether a job had rather lose a run or repeat one.
	Delivery = jobtype.Delivery
	// CatchUp says what becomes of missed ticks.
	CatchUp = jobtype.CatchUp
	// Overlap says what becomes of a tick that falls due while a run is going.
	Overlap = jobtype.Overlap
	// OnInterrupt says what becomes of a run that is cut off.
	OnInterrupt = jobtype.OnInterrupt
	// Outcome is how a tick or a trigger ended.
	Outcome = jobtype.Outcome
)

// The policies and the outcomes, which package [jobtype] documents.
const (
	AtMostOnce  = jobtype.AtMostOnce
	AtLeastOnce = jobtype.AtLeastOnce

	CatchUpLatest = jobtype.CatchUpLatest
	CatchUpAll    = jobtype.CatchUpAll
	CatchUpNone   = jobtype.CatchUpNone

	OverlapSkip    = jobtype.OverlapSkip
	OverlapQueue   = jobtype.OverlapQueue
	OverlapReplace = jobtype.OverlapReplace
	OverlapAllow   = jobtype.OverlapAllow

	OnInterruptRetry  = jobtype.OnInterruptRetry
	OnInterruptSkip   = jobtype.OnInterruptSkip
	OnInterruptRerun  = jobtype.OnInterruptRerun
	OnInterruptResume = jobtype.OnInterruptResume

	Succeeded   = jobtype.Succeeded
	Failed      = jobtype.Failed
	TimedOut    = jobtype.TimedOut
	Cancelled   = jobtype.Cancelled
	Interrupted = jobtype.Interrupted
	Skipped     = jobtype.Skipped
)

// OnResult is the event for a [Result]. app.Module publishes it on the bus of the job's role, on
// the replica that ran or skipped the tick. Final says that no rerun follows.
type OnResult struct{ Result }
