package scheduler

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// scheduleTimeout is how long an engine waits for a custom schedule's answer.
const scheduleTimeout = 500 * time.Millisecond

var (
	errScheduleHangs = errors.New("the custom schedule has not answered within " + scheduleTimeout.String())
	errScheduleExits = errors.New("the custom schedule called runtime.Goexit")
)

// scheduleGuard stands between an engine and a custom schedule, which is the user's
// code. If that fails or hangs, the engine is told that there is no next tick, and
// can take the error afterwards. Only one engine at a time may use a guard.
type scheduleGuard struct {
	// guarded has the ticks of schedule, and asks for them through the guard.
	schedule, guarded schedule.Schedule
	// late is a call that outlasted its timeout, or nil. There is never a second.
	late *scheduleCall
	// err is the first fault since TakeError.
	err error
}

type scheduleCall struct {
	after time.Time
	// done is closed once next and err are set.
	done chan struct{}
	next time.Time
	err  error
}

// guardIfCustom returns nil for a schedule that is not a custom one.
func guardIfCustom(s schedule.Schedule) engine.Guard {
	_, name, custom := strings.Cut(s.String(), "@custom ")
	if !custom {
		return nil
	}
	guard := &scheduleGuard{schedule: s}
	guard.guarded = schedule.Custom(name, guard).In(s.Zone())
	return guard
}

// Next implements cron.Schedule.
func (g *scheduleGuard) Next(after time.Time) time.Time {
	next, err := g.ask(after)
	g.err = cmp.Or(g.err, err)
	return next
}

func (g *scheduleGuard) ask(after time.Time) (time.Time, error) {
	if late := g.late; late != nil {
		select {
		case <-late.done:
		default:
			return time.Time{}, errScheduleHangs
		}
		g.late = nil
		if late.after.Equal(after) { // so a schedule that is only slow still gets through
			return late.next, late.err
		}
	}

	call := &scheduleCall{after: after, done: make(chan struct{}), err: errScheduleExits}
	go func() {
		defer close(call.done)
		call.next, call.err = g.schedule.TryNext(after)
	}()
	timeout := time.NewTimer(scheduleTimeout)
	defer timeout.Stop()
	select {
	case <-call.done:
		return call.next, call.err
	case <-timeout.C:
		g.late = call
		return time.Time{}, errScheduleHangs
	}
}

// Schedule implements [engine.Guard].
func (g *scheduleGuard) Schedule() schedule.Schedule { return g.guarded }

// TakeError implements [engine.Guard].
func (g *scheduleGuard) TakeError() error {
	err := g.err
	g.err = nil
	return err
}
