// Package jobspec is a stored job as its maker gives it, and as it is stored. The
// scheduler shares it with the postgres backend, which can store one in a caller's transaction.
package jobspec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// MaxPayload is in bytes.
const MaxPayload = 4 << 10

const (
	// maxScheduleText is the most that schedule.Parse reads back.
	maxScheduleText = 4096
	// usualScheduleText is what the size of an entry allows for, apart from its Bulk.
	usualScheduleText = 100
	// filterBytes is enough for the bounds, the zone and the record of excluded ticks.
	filterBytes = 250
)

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
	Role     string
	Schedule schedule.Schedule
	Payload  string

	NotBefore, NotAfter time.Time
	Except              []string
}

// Encoded is a Spec without its name and role. It is a stored format.
type Encoded struct {
	Task string `json:"task"`
	// Schedule names its zone, even UTC, unless it is to have the task's.
	Schedule     string        `json:"schedule"`
	InitialDelay time.Duration `json:"initialDelayNanos,omitempty"`
	Payload      string        `json:"payload,omitempty"`

	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	// Except has the names of calendars, in order and with commas between them.
	Except string `json:"except,omitempty"`
	// Zone is the job's own, if the text of Schedule cannot tell it. Its calendars and typed times are read in it.
	Zone string `json:"zone,omitempty"`
	// AtZone takes the place of Zone in a one-off with no calendars. It is only for typed
	// times, since the same instant in another zone is the same run.
	AtZone string `json:"atZone,omitempty"`
}

// OwnZone returns Zone or AtZone, whichever the job has.
func (e Encoded) OwnZone() string { return cmp.Or(e.Zone, e.AtZone) }

// Encode checks a Spec. Its errors match [ErrBadSpec].
func Encode(s Spec) (Encoded, error) {
	e := Encoded{
		Task: s.Task, Schedule: scheduleText(s.Schedule), Payload: s.Payload, NotBefore: s.NotBefore.UTC(), NotAfter: s.NotAfter.UTC(),
		Except: strings.Join(slices.Compact(slices.Sorted(slices.Values(s.Except))), ","),
	}
	switch zone := s.Schedule.Zone(); {
	case zone == nil || eachNames(e.Schedule, zone):
	case e.IsOneOff() && e.Except == "":
		e.AtZone = zone.String()
	default:
		e.Zone = zone.String()
	}
	if strings.HasPrefix(e.Schedule, "@fixed-") {
		seen := time.Unix(0, 0)
		e.InitialDelay = s.Schedule.First(seen).Sub(seen)
	}
	err := errors.Join(e.Check(s.Name), s.Schedule.Validate())
	if slices.ContainsFunc(s.Except, func(name string) bool { return name == "" || strings.Contains(name, ",") }) {
		err = errors.Join(err, errors.New("a calendar's name is empty, or has a comma"))
	}
	if strings.Contains(e.Schedule, "@custom ") {
		err = errors.Join(err, errors.New("a custom schedule is code, which the backend cannot hold"))
	}
	if err != nil {
		return Encoded{}, fmt.Errorf("%w: %w", ErrBadSpec, err)
	}
	return e, nil
}

// scheduleText names each zone that can move a tick, even UTC.
func scheduleText(s schedule.Schedule) string {
	var texts []string
	for _, part := range s.Parts() {
		text := part.String()
		if part.Zone() != nil && part.Period() == 0 && part.Once().IsZero() && text != "-" && !strings.HasPrefix(text, "TZ=") {
			text = "TZ=UTC " + text
		}
		texts = append(texts, text)
	}
	slices.Sort(texts)
	return strings.Join(slices.Compact(texts), "; ")
}

// eachNames reports whether each schedule in a text from scheduleText names the zone.
func eachNames(text string, zone *time.Location) bool {
	for part := range strings.SplitSeq(text, "; ") {
		if !strings.HasPrefix(part, "TZ="+zone.String()+" ") {
			return false
		}
	}
	return true
}

// Calendars returns the names in Except.
func (e Encoded) Calendars() []string {
	if e.Except == "" {
		return nil
	}
	return strings.Split(e.Except, ",")
}

// CheckCalendars names a calendar of the job that is not among the leader's.
func (e Encoded) CheckCalendars(ofLeader []string) error {
	for _, name := range e.Calendars() {
		if !slices.Contains(ofLeader, name) {
			return fmt.Errorf("there is no calendar %q: those of the latest leader are %.200q", name, ofLeader)
		}
	}
	return nil
}

// Check reports what is wrong with all but the schedule.
func (e Encoded) Check(name string) error {
	errs := []error{names.CheckJob(name), names.CheckTask(e.Task)}
	errs = append(errs, schedule.Filter{NotBefore: e.NotBefore, NotAfter: e.NotAfter}.Validate())
	if calendars := e.Calendars(); len(calendars) > names.MaxExcept {
		errs = append(errs, fmt.Errorf("it names %d calendars, and the limit is %d", len(calendars), names.MaxExcept))
	} else {
		for _, calendar := range calendars {
			errs = append(errs, names.CheckCalendar(calendar))
		}
	}
	if len(e.Schedule) > maxScheduleText {
		errs = append(errs, fmt.Errorf("the schedule's %d bytes are above the limit of %d", len(e.Schedule), maxScheduleText))
	}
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
	if e.OwnZone() != "" {
		zone, err := schedule.LoadZone(e.OwnZone())
		if err != nil {
			return Spec{}, err
		}
		parsed = parsed.In(zone)
	}
	s := Spec{
		Name: name, Task: e.Task, Schedule: parsed.WithInitialDelay(e.InitialDelay), Payload: e.Payload,
		NotBefore: e.NotBefore, NotAfter: e.NotAfter, Except: e.Calendars(),
	}
	return s, s.Schedule.Validate()
}

// IsOneOff reports whether the job has a single tick.
func (e Encoded) IsOneOff() bool {
	return strings.HasPrefix(e.Schedule, "@at ") && !strings.Contains(e.Schedule, ";")
}

// Digest is equal for equal specs. It is a stored format. It leaves out AtZone.
func (e Encoded) Digest() string {
	e.AtZone = ""
	data, _ := json.Marshal(e) // text and numbers always encode
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// Bulk is no less than what the payload, a long schedule, the bounds and the calendars take in JSON.
func (e Encoded) Bulk() int {
	size := len(e.Payload) + max(len(e.Schedule)-usualScheduleText, 0)
	if e.Except != "" || !e.NotBefore.IsZero() || !e.NotAfter.IsZero() {
		size += len(e.Except) + filterBytes
	} else if e.OwnZone() != "" {
		size += len(`,"atZone":""`) + len(e.OwnZone())
	}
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
