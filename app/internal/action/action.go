// Package action turns a config file's commands and HTTP requests into the
// functions that the scheduler runs.
package action

import (
	"context"
	"errors"
	"fmt"
)

// ended returns an error that matches both ctx.Err and its cause, or nil.
func ended(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if err == nil || errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
