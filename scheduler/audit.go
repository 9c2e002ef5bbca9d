package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
)

const (
	firstAudit   = time.Minute
	auditPeriod  = 5 * time.Minute
	auditTimeout = 10 * time.Second
)

// audit makes a follower report its own jobs that the leader is not running,
// as when the leader is of an older version, or belongs to another service. It takes
// one role each time, so that its requests do not grow with the roles.
func (s *Scheduler) audit(ctx context.Context) {
	fault := retry.NewFault(s.log, "read the ledger")
	audits := 0
	for pause := firstAudit; retry.Sleep(ctx, pause); pause = auditPeriod {
		r := s.roles[audits%len(s.roles)]
		audits++
		jobs := slices.DeleteFunc(s.Jobs(), func(j Job) bool {
			return j.EveryReplica || j.Disabled || cmp.Or(j.Role, s.leaderOnly.role) != r.backend.Role
		})
		if len(jobs) == 0 || r.Candidate.Context().IsLeader() {
			continue
		}
		err := s.auditJobs(ctx, r, jobs)
		if ctx.Err() == nil {
			fault.Report(err)
		}
	}
}

func (s *Scheduler) auditJobs(ctx context.Context, r *role, jobs []Job) error {
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	contents, err := newRoleClient(r.Backend).store.Committed(ctx, nil)
	if err != nil {
		return err
	}
	now := r.backend.Clock.Now()
	for _, j := range jobs {
		switch stored := contents.State.Jobs[j.Name]; {
		case stored == nil || stored.Unknown():
			s.log.Warn("no leader knows this job, so it does not run", "job", j.Name)
		case stored.Overdue(now):
			s.log.Warn("job is overdue", "job", j.Name, "tick", stored.NextAllowed())
		}
	}
	return nil
}
