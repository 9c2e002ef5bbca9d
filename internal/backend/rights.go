package backend

import (
	"context"
	"sync/atomic"
)

// Rights knows whether a process may use all the records or tables that a Scheduler
// does. It is safe for concurrent use. A nil Rights lacks nothing.
type Rights struct {
	check           func(context.Context) error
	required, found atomic.Bool
	missing         atomic.Pointer[error]
}

// NewRights takes a function that asks the backend. If a right is missing, its
// error names that right, and [IsDenied] holds for it.
func NewRights(check func(context.Context) error) *Rights { return &Rights{check: check} }

// Require says that the process has a Scheduler. One that only elects needs none of these rights.
func (r *Rights) Require() {
	if r != nil {
		r.required.Store(true)
	}
}

// Check asks the backend, unless the rights are not required or have been found before.
func (r *Rights) Check(ctx context.Context) error {
	if r == nil || !r.required.Load() || r.found.Load() {
		return nil
	}
	err := r.check(ctx)
	switch {
	case err == nil:
		r.found.Store(true)
	case IsDenied(err):
		r.missing.Store(&err)
	}
	return err
}

// Missing returns the backend's latest refusal, or nil if there was none or the rights have been found since.
func (r *Rights) Missing() error {
	if r == nil || r.found.Load() || r.missing.Load() == nil {
		return nil
	}
	return *r.missing.Load()
}
