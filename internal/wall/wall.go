// Package wall reads the wall clock. Fake time from testing/synctest moves the
// wall clock and the monotonic one together, so to make them differ, or to
// freeze a replica, a simulation puts a Clock of its own in the context.
package wall

import (
	"context"
	"time"
)

// Clock returns wall time. A simulation's may block, so never call one with a
// mutex held.
type Clock func() time.Time

type key struct{}

// With returns a context whose users read c.
func With(ctx context.Context, c Clock) context.Context {
	return context.WithValue(ctx, key{}, c)
}

// From returns the context's Clock, or the system's.
func From(ctx context.Context) Clock {
	if c, ok := ctx.Value(key{}).(Clock); ok {
		return c
	}
	return time.Now
}

// Now returns the time in UTC with no monotonic reading, so that comparisons
// follow the wall clock when it jumps.
func (c Clock) Now() time.Time { return c().UTC() }
