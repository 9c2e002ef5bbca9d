package httpapi

import (
	"context"
	"sync/atomic"

	"github.com/leadcron/leadcron/scheduler"
)

// This file lets the status page open without a wait for all rows of a large ledger.

// readStatus returns that of all roles. If quick is set, a large role gives only its first jobs, and
// the result is partial. That is so even if its status is cached, since counting it takes time too.
func (a *api) readStatus(ctx context.Context, quick bool) (_ scheduler.Status, partial bool, _ error) {
	var cut atomic.Bool
	status, err := a.statusOfAll(func(role Role) (scheduler.Status, error) {
		if !quick {
			return role.Status.Get(ctx)
		}
		first, err := role.First.Get(ctx)
		if err != nil {
			return scheduler.Status{}, err
		}
		if first == nil {
			return role.Status.Get(ctx)
		}
		cut.Store(true)
		return *first, nil
	})
	return status, cut.Load(), err
}
