// Package jobspec is a stored job as its maker gives it, and as it is stored. The
// scheduler shares it with the postgres backend, which can store one in a caller's transaction.
package jobspec

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// MaxPayload is in bytes.
const MaxPayload = 4 << 10

// Why a job is not stored. Package scheduler exports and documents them.
var (
	ErrBadSpec     = errors.New("the job cannot be stored")
	ErrUnknownTask = errors.New("no such task")
	ErrNameTaken   = errors.New("the name is that of a configured job")
	ErrFull        = errors.New("there is no room")
)

// The names of notifications begin with these.
const (
	OnFailure  = "on-failure."
	OnSuccess  = "on-success."
	OnRecovery = "on-recovery."
)

// IsNotification reports whether a stored job's name is one that only the leader gives.
func IsNotification(name string) bool {
	return strings.HasPrefix(name, OnFailure) || strings.HasPrefix(name, OnSuccess) || strings.HasPrefix(name, OnRecovery)
}

// Spec is scheduler.Spec, which documents the fields.
type Spec struct {
	Name     string
	Task     string
	Schedule schedule.Schedule
	Payload  string
}

// Encoded is a Spec without its name. It is a stored format.
type Encoded struct {
	Task string `json:"task"`
	// Schedule names its zone, even UTC, unless it is to have the task's.
	Schedule     string        `json:"schedule"`
	InitialDelay time.Duration `json:"initialDelayNanos,omitempty"`
	Payload      string        `json:"payload,omitempty"`
}

// Encode checks a Spec. Its errors match [ErrBadSpec].
func Encode(s Spec) (Encoded, error) {
	e := Encoded{Task: s.Task, Schedule: s.Schedule.String(), Payload: s.Payload}
	if s.Schedule.Zone() != nil && s.Schedule.Period() == 0 && s.Schedule.Once().IsZero() && e.Schedule != "-" && !strings.HasPrefix(e.Schedule, "TZ=") {
		e.Schedule = "TZ=UTC " + e.Schedule
	}
	if strings.HasPrefix(e.Schedule, "@fixed-") {
		seen := time.Unix(0, 0)
		e.InitialDelay = s.Schedule.First(seen).Sub(seen)
	}
	err := errors.Join(e.Check(s.Name), s.Schedule.Validate())
	if strings.Contains(e.Schedule, "@custom ") {
		err = errors.Join(err, errors.New("a custom schedule is code, which the backend cannot hold"))
	}
	if err != nil {
		return Encoded{}, fmt.Errorf("%w: %w", ErrBadSpec, err)
	}
	return e, nil
}

// Check reports what is wrong with all but the schedule.
func (e Encoded) Check(name string) error {
	errs := []error{names.CheckJob(name), names.CheckTask(e.Task)}
	if IsNotification(name) {
		errs = append(errs, fmt.Errorf("names that begin with %s, %s or %s are kept for notifications", OnFailure, OnSuccess, OnRecovery))
	}
	switch {
	case len(e.Payload) > MaxPayload:
		errs = append(errs, fmt.Errorf("the payload's %d bytes are above the limit of %d", len(e.Payload), MaxPayload))
	case !utf8.ValidString(e.Payload) || strings.ContainsRune(e.Payload, 0):
		errs = append(errs, errors.New("the payload is not UTF-8 text without NUL characters: encode it, as with base64"))
	}
	return errors.Join(errs...)
}

// Decode is the reverse of Encode. It fails if this process cannot read the schedule.
func (e Encoded) Decode(name string) (Spec, error) {
	parsed, err := schedule.Parse(e.Schedule)
	if err != nil {
		return Spec{}, err
	}
	s := Spec{Name: name, Task: e.Task, Schedule: parsed.WithInitialDelay(e.InitialDelay), Payload: e.Payload}
	return s, s.Schedule.Validate()
}

// IsOneOff reports whether the job has a single tick.
func (e Encoded) IsOneOff() bool { return strings.HasPrefix(e.Schedule, "@at ") }

// Digest is equal for equal specs. It is a stored format.
func (e Encoded) Digest() string {
	data, _ := json.Marshal(e) // text and numbers always encode
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// Bulk is no less than what the payload takes in JSON.
func (e Encoded) Bulk() int {
	size := len(e.Payload)
	for _, r := range e.Payload {
		switch {
		case r == '"' || r == '\\' || r == '\n':
			size++
		case r < ' ' || r == '<' || r == '>' || r == '&' || r == '\u2028' || r == '\u2029':
			size += 5
		}
	}
	return size
}

// Put is the part of a request that stores a job. It is a stored format.
type Put struct {
	Spec Encoded `json:"spec,omitzero"`
	// TaskKnown says that the sender has the task, so the job may wait for a leader that has it too.
	TaskKnown bool `json:"taskKnown,omitempty"`
	// Promised says that the sender waits for no answer, and has checked what it could.
	// Such a job is stored even without its task, and beyond the limits.
	Promised bool `json:"promised,omitempty"`
}

// Offer is the part of the ledger that tells a sender what the latest leader accepts. It is a stored format.
type Offer struct {
	Tasks []string `json:"tasks,omitempty"`
	// Full says that there is no room for a further stored job.
	Full bool `json:"full,omitempty"`
}
