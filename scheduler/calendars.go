package scheduler

import (
	"fmt"
	"reflect"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/internal/engine"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// SetCalendar adds a calendar that stored jobs can name in [Spec]'s Except, or replaces
// it. A nil c removes it, and its jobs then wait for a leader that has it. As with
// [Scheduler.Set], every replica should have the same. There may be 256.
func (s *Scheduler) SetCalendar(name string, c *schedule.Calendar) error {
	if err := names.CheckCalendar(name); err != nil {
		return err
	}
	return s.changeShared(func(next *sharedDefinitions) error {
		switch old := next.Calendars[name]; {
		case c == nil:
			delete(next.Calendars, name)
		case old == nil && len(next.Calendars) == names.MaxCalendars:
			return fmt.Errorf("calendar %q is one more than the limit of %d", name, names.MaxCalendars)
		case old == nil:
			next.Calendars[name] = &engine.Calendar{Times: c, Since: time.Now()}
		case !reflect.DeepEqual(old.Times, c):
			next.Calendars[name] = &engine.Calendar{Times: c, Since: old.Since}
		}
		return nil
	})
}

// Calendar returns the calendar that is set under a name, or nil.
func (s *Scheduler) Calendar(name string) *schedule.Calendar {
	if c := s.leaderOnly.shared.Load().Calendars[name]; c != nil {
		return c.Times
	}
	return nil
}

// HasCalendar reports whether a calendar is set. It fits [Control.WithCalendars].
func (s *Scheduler) HasCalendar(name string) bool { return s.Calendar(name) != nil }

// WithCalendars is [Control.WithTasks] for the calendars that a job names.
func (c *Control) WithCalendars(has func(calendar string) bool) *Control {
	with := *c
	with.hasCalendar = has
	return &with
}
