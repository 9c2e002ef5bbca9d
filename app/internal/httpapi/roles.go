package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/leadcron/leadcron/app/internal/cache"
	"github.com/leadcron/leadcron/app/internal/metrics"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// Role is what the routes know of one role.
type Role struct {
	Elector   *leader.Elector
	Candidate *leader.Candidate
	Rights    *backend.Rights
	// Status caches [scheduler.Control.Summary], and is shared with the metrics.
	Status *cache.Value[scheduler.Status]
	// Counters of the main role also have what concerns the whole replica.
	Counters *metrics.Counters
}

// findRole returns the main role for an empty name.
func (a *api) findRole(name string) (Role, error) {
	for _, role := range a.Roles {
		if name == "" || role.Elector.Role() == name {
			return role, nil
		}
	}
	if len(a.Roles) == 1 {
		return Role{}, refuse(http.StatusNotFound, "no role %.80q here: this service's role is %q", name, a.Roles[0].Elector.Role())
	}
	return Role{}, refuse(http.StatusNotFound, "no role %.80q here: this service's roles are %q", name, a.Control.Roles())
}

// controlOf returns the Control of a role, or that of all roles for an empty name.
func (a *api) controlOf(name string) (*scheduler.Control, error) {
	if name == "" {
		return a.Control, nil
	}
	if _, err := a.findRole(name); err != nil {
		return nil, err
	}
	return a.Control.For(name)
}

// controlOfJob returns the Control of the role that the query names, or else of the one that has the path's job.
func (a *api) controlOfJob(r *http.Request) (*scheduler.Control, error) {
	control, err := a.controlOf(r.URL.Query().Get("role"))
	if err != nil {
		return nil, err
	}
	return control.ForJob(r.Context(), r.PathValue("name"))
}

// summary is [scheduler.Control.Summary], from each role's cache.
func (a *api) summary(ctx context.Context) (scheduler.Status, error) {
	if len(a.Roles) == 1 {
		return a.Roles[0].Status.Get(ctx)
	}
	statuses, errs := make([]scheduler.Status, len(a.Roles)), make([]error, len(a.Roles))
	var wg sync.WaitGroup
	for i, role := range a.Roles {
		wg.Go(func() { statuses[i], errs[i] = role.Status.Get(ctx) })
	}
	wg.Wait()
	if !slices.Contains(errs, nil) {
		return scheduler.Status{}, errs[0]
	}
	var all scheduler.Status
	for i, status := range statuses {
		if errs[i] != nil {
			status.Roles = []scheduler.RoleStatus{{Role: a.Roles[i].Elector.Role(), Error: errs[i].Error()}}
		}
		all.Roles = append(all.Roles, status.Roles...)
		all.Jobs = append(all.Jobs, status.Jobs...)
		all.Omitted = append(all.Omitted, status.Omitted...)
		all.Groups = append(all.Groups, status.Groups...)
		all.Pauses = append(all.Pauses, status.Pauses...)
	}
	slices.SortStableFunc(all.Jobs, func(a, b scheduler.JobStatus) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(all.Groups, func(a, b scheduler.GroupStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// attentionByRole counts the jobs that need attention, if there are several roles.
func attentionByRole(status scheduler.Status) map[string]int {
	if len(status.Roles) == 1 {
		return nil
	}
	counts := map[string]int{}
	for _, role := range status.Roles {
		page, _ := status.Page(scheduler.StatusQuery{Role: role.Role, Limit: 1}) // the query is a good one
		counts[role.Role] = page.Totals["attention"]
	}
	return counts
}
