package jobtype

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

// maxScheduleText is the most that schedule.Parse reads back.
const maxScheduleText = 4096

// EncodedSpec is a [Spec] without its name and role, as a backend holds it. It is a stored
// format, which the scheduler shares with postgres.PutTx. A program has no need of it.
type EncodedSpec struct {
	Task string `json:"task"`
	// Schedule names its zone, even UTC, unless it is to have the task's.
	Schedule     string        `json:"schedule"`
	InitialDelay time.Duration `json:"initialDelayNanos,omitempty"`
	Payload      string        `json:"payload,omitempty"`
	Owner        string        `json:"owner,omitempty"`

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
func (e EncodedSpec) OwnZone() string { return cmp.Or(e.Zone, e.AtZone) }

// Encode checks the Spec, and returns its stored form. Its errors match [ErrBadSpec].
func (s Spec) Encode() (EncodedSpec, error) {
	e := EncodedSpec{
		Task: s.Task, Schedule: scheduleText(s.Schedule), Payload: s.Payload, Owner: s.Owner, NotBefore: s.NotBefore.UTC(), NotAfter: s.NotAfter.UTC(),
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
		return EncodedSpec{}, fmt.Errorf("%w: %w", ErrBadSpec, err)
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
func (e EncodedSpec) Calendars() []string {
	if e.Except == "" {
		return nil
	}
	return strings.Split(e.Except, ",")
}

// CheckCalendars names a calendar of the job that is not among the leader's.
func (e EncodedSpec) CheckCalendars(ofLeader []string) error {
	for _, name := range e.Calendars() {
		if !slices.Contains(ofLeader, name) {
			return fmt.Errorf("there is no calendar %q: those of the latest leader are %.200q", name, ofLeader)
		}
	}
	return nil
}

// Check reports what is wrong with all but the schedule.
func (e EncodedSpec) Check(name string) error {
	errs := []error{names.CheckJob(name), names.CheckTask(e.Task), names.CheckOwner(e.Owner)}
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
	if names.IsNotification(name) {
		errs = append(errs, names.ErrKeptForNotifications)
	}
	switch {
	case len(e.Payload) > MaxPayload:
		errs = append(errs, fmt.Errorf("the payload's %d bytes are above the limit of %d", len(e.Payload), MaxPayload))
	case !utf8.ValidString(e.Payload) || strings.ContainsRune(e.Payload, 0):
		errs = append(errs, errors.New("the payload is not UTF-8 text without NUL characters: encode it, as with base64"))
	}
	return errors.Join(errs...)
}

// Decode is the reverse of [Spec.Encode]. It fails if this process cannot read the schedule.
func (e EncodedSpec) Decode(name string) (Spec, error) {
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
		Name: name, Task: e.Task, Schedule: parsed.WithInitialDelay(e.InitialDelay), Payload: e.Payload, Owner: e.Owner,
		NotBefore: e.NotBefore, NotAfter: e.NotAfter, Except: e.Calendars(),
	}
	return s, s.Schedule.Validate()
}

// IsOneOff reports whether the job has a single tick.
func (e EncodedSpec) IsOneOff() bool {
	return strings.HasPrefix(e.Schedule, "@at ") && !strings.Contains(e.Schedule, ";")
}

// Digest is equal for equal specs. It is a stored format. It leaves out AtZone and Owner.
func (e EncodedSpec) Digest() string {
	e.AtZone, e.Owner = "", ""
	data, _ := json.Marshal(e) // text and numbers always encode
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}
