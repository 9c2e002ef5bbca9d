package backend

import "errors"

// denial is an error from [Denied].
type denial struct{ error }

func (d denial) Unwrap() error { return d.error }

// Denied marks the error of a request that the store does not allow this process, and
// that so wrote nothing. The error's text names what is missing.
func Denied(err error) error { return denial{err} }

// IsDenied reports whether err is from [Denied].
func IsDenied(err error) bool { return errors.As(err, new(denial)) }
