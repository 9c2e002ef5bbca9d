package schedule

import (
	"time"

	"github.com/robfig/cron/v3"
)

const maxCustomCount = 1_000_000

// custom is a user's own schedule, kept from stalling or ending the caller.
type custom struct {
	name     string
	schedule cron.Schedule
}

func (c *custom) next(t time.Time) time.Time {
	defer func() { _ = recover() }() // the result is then the zero time
	if next := c.schedule.Next(t); next.After(t) {
		return next.UTC()
	}
	return time.Time{}
}
