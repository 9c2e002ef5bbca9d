// Package impure has one of each fault, and things that only look like one.
package impure

import (
	"context"
	"log/slog"
	"time"
)

func faults(ctx context.Context, counts map[string]int) {
	go func() {}()
	<-ctx.Done()
	_ = time.Now
	slog.Info("text")
	for range counts {
	}
}

func noFaults(t time.Time, counts map[string]int) {
	_ = t.After(t)
	_ = slog.Int("n", 1)
	for range counts { // any order: nothing is done
	}
}
