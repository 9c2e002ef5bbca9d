// Package awkward plays a user whose texts and times are as hard to store as can be.
// The same seed gives the same requests.
package awkward

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// Alphabets for [Text].
const (
	// Printable gives text that hardly compresses.
	Printable = "!#$%'()*+,-./0123456789:;=?ABCDEFGHIJKLMNOPQRSTUVWXYZ[]^_`abcdefghijklmnopqrstuvwxyz{|}~"
	// Escaped gives text that takes six times its size in JSON.
	Escaped = "<>&\x01\x02\x03\x04\x05\x06\x07\x0b\x0e\x0f\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f"
	foreign = "üßÃ¼”エラー😀\u2028\u2029\ufeff\ufffd\uffff\U0010ffff\\u\"'"
)

// Text returns up to size bytes of an alphabet's characters.
func Text(dice *rand.Rand, alphabet string, size int) string {
	characters := []rune(alphabet)
	var text strings.Builder
	for {
		next := string(pick(dice, characters...))
		if text.Len()+len(next) > size {
			return text.String()
		}
		text.WriteString(next)
	}
}

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

// traps are NUL, invalid UTF-8, a lone surrogate, and what looks like a part of a stored format.
var traps = []string{"\x00", "\xff\xfe", "\xed\xa0\x80", "\xe3\x81", `\u0000`, `\ud800`, `\u00FC`, `\`, `,"output":"`, "\x1e", `"}`}

// anyText is often as long as limit, and sometimes longer.
func anyText(dice *rand.Rand, limit int) string {
	size := pick(dice, 0, 10, limit/2, limit, limit, limit+1)
	trap := pick(dice, "", pick(dice, traps...))
	text := Text(dice, pick(dice, Printable, Escaped, foreign), size-len(trap))
	return pick(dice, trap+text, text+trap)
}

// anyTime is near now or at an end of what can be stored, in a zone that RFC 3339 may be unable to write.
func anyTime(dice *rand.Rand) time.Time {
	newYear := func(year int) time.Time { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC) }
	t := pick(dice, time.Now(), time.Now(), time.Now(), newYear(10000), newYear(10000), newYear(1970), newYear(0), newYear(300_000), time.Unix(math.MaxInt64/2, 0))
	t = t.Add(pick(dice, -24*time.Hour, -time.Second, -time.Nanosecond, 0, time.Second))
	return t.In(time.FixedZone("", pick(dice, 0, 1, -86_399, 14*3600, 100*3600)))
}

func anySchedule(dice *rand.Rand) schedule.Schedule {
	long := pick(dice, 5*time.Second, 1000*time.Hour, math.MaxInt64)
	return pick(dice,
		schedule.At(time.Now()), schedule.At(anyTime(dice)), schedule.MustParse("*/5 * * * * *"), schedule.MustParse("TZ=Pacific/Kiritimati 59 59 23 31 12 *"),
		schedule.FixedRate(long), schedule.FixedDelay(long), schedule.FixedRate(long).WithInitialDelay(long),
	)
}

// Tasks returns the tasks that a leader needs for a [User]'s jobs.
func Tasks() []scheduler.Task {
	return []scheduler.Task{
		{Name: "awkward", Func: misbehave, OnFailure: "told"},
		{Name: "told", Func: func(_ context.Context, run scheduler.Run) error { return errors.New(run.Payload) }},
	}
}

// misbehave prints, saves and fails with such texts.
func misbehave(ctx context.Context, run scheduler.Run) error {
	dice := rand.New(rand.NewPCG(uint64(len(run.Payload)), uint64(run.Tick.UnixNano())))
	scheduler.Logger(ctx).Info(anyText(dice, 64<<10))
	_ = scheduler.SaveCheckpoint(ctx, []byte(anyText(dice, scheduler.MaxCheckpoint))) // it may be too long
	if dice.IntN(4) == 0 {
		panic(anyText(dice, 300))
	}
	return errors.New(anyText(dice, pick(dice, 300, 64<<10)))
}

// User makes requests about a few stored jobs.
type User struct {
	// Put is the Control's, unless a test has another way to store a job.
	Put func(context.Context, scheduler.Spec) error

	control *scheduler.Control
	dice    *rand.Rand
	// payloads has those that were accepted last, by job.
	payloads map[string]string
}

// NewUser returns a User who has stored nothing yet.
func NewUser(seed uint64, control *scheduler.Control) *User {
	return &User{Put: control.Put, control: control, dice: rand.New(rand.NewPCG(seed, 0)), payloads: map[string]string{}}
}

// Act makes one request. It returns nil if that was carried out, or refused with a cause.
func (u *User) Act(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := u.request(ctx, fmt.Sprintf("%s%d", strings.Repeat("j", 62), u.dice.IntN(6)))
	for _, refusal := range []error{scheduler.ErrBadSpec, scheduler.ErrBadRequest, scheduler.ErrRefused, scheduler.ErrUnknownJob} {
		if errors.Is(err, refusal) {
			return nil
		}
	}
	return err
}

func (u *User) request(ctx context.Context, job string) (err error) {
	dice, c := u.dice, u.control
	maybeTime := func() time.Time { return pick(dice, time.Time{}, time.Time{}, anyTime(dice)) }
	switch dice.IntN(12) {
	case 0:
		err = c.PauseWith(ctx, job, scheduler.PauseOptions{Until: maybeTime(), Reason: anyText(dice, 200)})
	case 1:
		err = c.Resume(ctx, job)
	case 2, 3:
		_, err = c.TriggerWith(ctx, job, scheduler.TriggerOptions{Key: anyText(dice, 64<<10), Tick: maybeTime()})
	case 4:
		_, err = c.Backfill(ctx, job, time.Now().Add(-20*time.Second), anyTime(dice))
	case 5:
		_, err = c.Cancel(ctx, job, job+"@"+anyText(dice, 192))
	case 6:
		_, err = c.HistoryPage(ctx, scheduler.HistoryQuery{Job: job, Since: maybeTime(), Until: maybeTime()})
	case 7:
		delete(u.payloads, job)
		err = c.Delete(ctx, job)
	default:
		spec := scheduler.Spec{
			Name: job, Task: "awkward", Schedule: anySchedule(dice), Payload: anyText(dice, scheduler.MaxPayload),
			NotBefore: maybeTime(), NotAfter: maybeTime(),
		}
		err = u.Put(ctx, spec)
		if err == nil {
			u.payloads[job] = spec.Payload
		}
	}
	return err
}

// CheckPayloads fails unless each job that was stored has its payload, byte for byte.
func (u *User) CheckPayloads(ctx context.Context) error {
	for job, payload := range u.payloads {
		spec, err := u.control.Get(ctx, job)
		if err != nil {
			return err
		}
		if spec.Payload != payload {
			return fmt.Errorf("job %s was given the payload %.100q, and has %.100q", job, payload, spec.Payload)
		}
	}
	return nil
}
