package jobtype

import (
	"errors"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

// MaxPayload is the size of the largest payload, in bytes.
const MaxPayload = 4 << 10

// Spec is a stored job: one that lives in the backend, and not in any replica's config or code.
type Spec struct {
	// Name is as for a [Job], and must not be that of one.
	Name string
	// Task gives the action and the policies.
	Task string
	// Role is as for a [Job]. Get and List leave it empty in a service with one role.
	Role string
	// Schedule cannot be a custom one. [schedule.At] makes a one-off.
	Schedule schedule.Schedule
	// Payload is text of up to [MaxPayload] bytes, for [Run.Payload].
	Payload string
	// Owner is optional, and says whose job this is, such as a customer's ID. Lists and the status can pick
	// jobs by it. It is one line of up to 200 bytes. A put that changes nothing else starts no run.
	Owner string

	// NotBefore and NotAfter are as for a [Job].
	NotBefore, NotAfter time.Time
	// Except names calendars: the config's, or those from Scheduler.SetCalendar.
	Except []string
}

// Why a job is not stored. Package scheduler has them too, and says when to expect each.
var (
	ErrBadSpec     = errors.New("the job cannot be stored")
	ErrUnknownTask = errors.New("no such task")
	ErrNameTaken   = errors.New("the name is that of a configured job")
	ErrFull        = errors.New("there is no room")
)
