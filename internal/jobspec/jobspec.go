// Package jobspec is what the postgres backend needs to store a job in a caller's transaction.
package jobspec

import "github.com/leadcron/leadcron/scheduler/jobtype"

// Package jobtype declares these.
type (
	Spec    = jobtype.Spec
	Encoded = jobtype.EncodedSpec
)

// Package jobtype declares these.
var (
	Encode         = Spec.Encode
	ErrBadSpec     = jobtype.ErrBadSpec
	ErrUnknownTask = jobtype.ErrUnknownTask
	ErrNameTaken   = jobtype.ErrNameTaken
	ErrFull        = jobtype.ErrFull
)

// Put is the part of a request that stores a job. It is a stored format.
type Put struct {
	Spec Encoded `json:"spec,omitzero"`
	// TaskKnown says that the sender has the task and the calendars, so the job may wait for a leader that has them too.
	TaskKnown bool `json:"taskKnown,omitempty"`
	// Promised says that the sender waits for no answer, and has checked what it could.
	// Such a job is stored even without its task, and beyond the limits.
	Promised bool `json:"promised,omitempty"`
	// Traceparent names the sender's span, or is empty. Other kinds of request have it too.
	Traceparent string `json:"traceparent,omitempty"`
}

// Offer is the part of the ledger that tells a sender what the latest leader accepts. It is a stored format.
type Offer struct {
	Tasks     []string `json:"tasks,omitempty"`
	Calendars []string `json:"calendars,omitempty"`
	// Full says that there is no room for a further stored job.
	Full bool `json:"full,omitempty"`
}
