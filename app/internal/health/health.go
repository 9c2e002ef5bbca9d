// Package health draws the conclusions from a role's status that the metrics
// and the HTTP API share.
package health

import (
	"cmp"

	"github.com/leadcron/leadcron/scheduler"
)

// UnknownToLeader names the enabled leader-only jobs among own that the latest leader
// of their role has not entered in the ledger, and so does not run. It passes over the
// roles that status lacks, or that could not be read. A job with no Role is in mainRole.
func UnknownToLeader(own []scheduler.Job, mainRole string, status scheduler.Status) []string {
	type place struct{ role, job string }
	// known has only the replica's own jobs, since the stored ones may be very many.
	known, wasRead := make(map[place]bool, len(own)), map[string]bool{}
	for _, job := range own {
		known[place{cmp.Or(job.Role, mainRole), job.Name}] = false
	}
	for i := range status.Jobs {
		job := &status.Jobs[i]
		if _, isOwn := known[place{job.Role, job.Name}]; isOwn {
			known[place{job.Role, job.Name}] = !job.Unknown
		}
	}
	for _, role := range status.Roles {
		wasRead[role.Role] = role.Error == ""
	}
	var names []string
	for _, job := range own {
		role := cmp.Or(job.Role, mainRole)
		if NeedsLeader(job) && wasRead[role] && !known[place{role, job.Name}] {
			names = append(names, job.Name)
		}
	}
	return names
}

// NeedsLeader reports whether job is meant to run, and only a leader can run it.
func NeedsLeader(job scheduler.Job) bool { return !job.EveryReplica && !job.Disabled }
