package scheduler

import (
	"fmt"
	"reflect"
	"time"

	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// namedCalendar is one that stored jobs can name. It never changes.
type namedCalendar struct {
	times *schedule.Calendar
	// since is when this process was first given a calendar of that name, on the monotonic clock.
	since time.Time
}

// SetCalendar adds a calendar that stored jobs can name in [Spec]'s Except, or replaces
// it. A nil c removes it, and its jobs then wait for a leader that has it. As with
// [Scheduler.Set], every replica should have the same. There may be 256.
func (s *Scheduler) SetCalendar(name string, c *schedule.Calendar) error {
	if err := names.CheckCalendar(name); err != nil {
		return err
	}
	return s.changeShared(func(next *sharedDefinitions) error {
		switch old := next.calendars[name]; {
		case c == nil:
			delete(next.calendars, name)
		case old == nil && len(next.calendars) == names.MaxCalendars:
			return fmt.Errorf("calendar %q is one more than the limit of %d", name, names.MaxCalendars)
		case old == nil:
			next.calendars[name] = &namedCalendar{c, time.Now()}
		case !reflect.DeepEqual(old.times, c):
			next.calendars[name] = &namedCalendar{c, old.since}
		}
		return nil
	})
}

// Calendar returns the calendar that is set under a name, or nil.
func (s *Scheduler) Calendar(name string) *schedule.Calendar {
	if c := s.leaderOnly.shared.Load().calendars[name]; c != nil {
		return c.times
	}
	return nil
}

// HasCalendar reports whether a calendar is set. It fits [Control.WithCalendars].
func (s *Scheduler) HasCalendar(name string) bool { return s.Calendar(name) != nil }

// WithCalendars is [Control.WithTasks] for the calendars that a job names.
func (c *Control) WithCalendars(has func(calendar string) bool) *Control {
	with := *c
	with.hasCalendar = &has
	return &with
}

// knows reports whether the caller has all that spec names.
func (c *Control) knows(spec Spec) bool {
	for _, name := range spec.Except {
		if c.hasCalendar == nil || !(*c.hasCalendar)(name) {
			return false
		}
	}
	return c.hasTask != nil && (*c.hasTask)(spec.Task)
}

// findCalendars also returns since when this process has had them all.
func (d *sharedDefinitions) findCalendars(names []string) (found []*schedule.Calendar, since time.Time, _ error) {
	for _, name := range names {
		c := d.calendars[name]
		if c == nil {
			return nil, since, fmt.Errorf("the leader has no calendar %q", name)
		}
		found = append(found, c.times)
		if c.since.After(since) {
			since = c.since
		}
	}
	return found, since, nil
}
