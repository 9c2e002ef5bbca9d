package retry

import "time"

// WaitError is the error of a job's attempt that says when to try again.
type WaitError struct {
	Err  error
	Wait time.Duration
	// AtLeast says that the job's own wait holds if it is longer.
	AtLeast bool
}

func (e WaitError) Error() string { return e.Err.Error() }
func (e WaitError) Unwrap() error { return e.Err }

// After asks for a wait in place of the job's own. It returns nil for nil.
func After(wait time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return WaitError{Err: err, Wait: max(wait, 0)}
}

// NotBefore asks for at least a wait, as a server does with Retry-After. err must not be nil.
func NotBefore(wait time.Duration, err error) error {
	return WaitError{Err: err, Wait: max(wait, 0), AtLeast: true}
}
