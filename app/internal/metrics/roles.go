package metrics

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/leadcron/leadcron/scheduler"
)

// NewCollector returns all of a replica's metrics.
func NewCollector(roles ...Sources) prometheus.Collector {
	var all allRoles
	for _, sources := range roles {
		all = append(all, newRoleCollector(sources))
	}
	return all
}

type allRoles []prometheus.Collector

func (all allRoles) Describe(out chan<- *prometheus.Desc) {
	for _, role := range all {
		role.Describe(out)
	}
}

// Collect reads all roles at once, so that those which do not answer cost one timeout together.
func (all allRoles) Collect(out chan<- prometheus.Metric) {
	var wg sync.WaitGroup
	for _, role := range all {
		wg.Go(func() { role.Collect(out) })
	}
	wg.Wait()
}

// has reports whether the Role of a job or a trouble is this one.
func (s Sources) has(role string) bool { return role == s.Role || role == "" && !s.Further }

// ownJobs returns the role's jobs. Those that run on every replica count as the main role's.
func (s Sources) ownJobs() []scheduler.Job {
	return slices.DeleteFunc(s.Scheduler.Jobs(), func(job scheduler.Job) bool { return !s.has(job.Role) })
}
