package main

import (
	"context"
	"fmt"

	"github.com/leadcron/leadcron/scheduler"
)

// describeLost says why stored jobs may be missing from what a role shows.
func (r *remote) describeLost(role scheduler.RoleStatus) (problems []string) {
	lost := role.Lost
	if lost == nil {
		return nil
	}
	switch {
	case lost.Damage == "":
	case lost.Mended.IsZero():
		problems = append(problems, r.aboutRole(role, fmt.Sprintf("the ledger is damaged, so jobs may be missing here: %s. "+
			"Restore it before another term begins, or that term goes on with what it can read", lost.Damage)))
	default:
		problems = append(problems, r.aboutRole(role, fmt.Sprintf("the ledger was found damaged at %s: %s. "+
			"Stored jobs and pauses may be lost or out of date: put them right, and then run `leadcron forget --lost`", stamp(lost.Mended), lost.Damage)))
	}
	const remedy = "Put the role back in leader.roles, or run `leadcron forget --lost` to give its jobs up"
	for _, removed := range lost.RemovedRoles {
		if removed.Error != "" {
			problems = append(problems, fmt.Sprintf("role %q was removed, and may have stored jobs that do not run: %s. %s", removed.Role, removed.Error, remedy))
		}
		if removed.StoredJobs > 0 {
			problems = append(problems, fmt.Sprintf("role %q was removed, and nobody runs its %s. %s", removed.Role, countOf(removed.StoredJobs, "stored job"), remedy))
		}
		if removed.OwedJobs > 0 {
			problems = append(problems, fmt.Sprintf("role %q was removed with work that is owed to %s. %s", removed.Role, countOf(removed.OwedJobs, "removed job"), remedy))
		}
	}
	return problems
}

func (r *remote) warnOfLost(role scheduler.RoleStatus) {
	for _, problem := range r.describeLost(role) {
		warn(r.cmd, inert(problem))
	}
}

// warnOfUnlisted is for a list of stored jobs, which lacks those that are lost.
func (r *remote) warnOfUnlisted(ctx context.Context) error {
	roles, err := r.roleStatuses(ctx)
	for _, role := range roles {
		r.warnOfLost(role)
	}
	return err
}

func (s backendService) roleStatuses(ctx context.Context) ([]scheduler.RoleStatus, error) {
	status, err := s.Summary(ctx)
	return status.Roles, err
}

func (s apiService) roleStatuses(ctx context.Context) ([]scheduler.RoleStatus, error) {
	page, err := s.summaryPage(ctx, "", 1)
	return page.Roles, err
}
