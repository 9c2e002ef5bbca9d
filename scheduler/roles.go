package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/runner"
	"github.com/leadcron/leadcron/scheduler/internal/store"
	"github.com/leadcron/leadcron/scheduler/internal/store/open"
)

// Role is the election of a further role, for [Config.Roles].
type Role struct {
	Candidate LeaderCandidate
	Backend   *leader.Backend
}

// role is a Scheduler's part for one election.
type role struct {
	Role
	backend *backend.Store
	// writer is the Store's side that this process's terms use.
	writer   store.Leader
	reporter *runner.Reporter
	// table has the leader-only jobs of all roles, since a role gives up those of the others.
	table *jobTable
}

// addRoles makes the roles of the config, the main one first.
func (s *Scheduler) addRoles() error {
	c := s.config
	switch {
	case c.Backend == nil && len(c.Roles) > 0:
		return errors.New("a Scheduler with further roles needs the main role's candidate and backend")
	case c.Backend == nil:
		return nil
	case len(c.Roles) >= names.MaxRoles:
		return fmt.Errorf("%d roles are above the limit of %d", len(c.Roles)+1, names.MaxRoles)
	}
	for i, election := range append([]Role{{c.Candidate, c.Backend}}, c.Roles...) {
		if election.Candidate == nil || election.Backend == nil {
			return errors.New("each of a Scheduler's roles needs both a candidate and its backend")
		}
		b := backend.Unwrap(election.Backend)
		if slices.Contains(s.roleNames(), b.Role) {
			return fmt.Errorf("role %q is given twice", b.Role)
		}
		r := &role{
			Role: election, backend: b,
			reporter: &runner.Reporter{Log: s.log, OnResult: c.OnResult}, table: s.leaderOnly,
		}
		if i > 0 {
			r.table = newJobTable()
			s.furtherTables = append(s.furtherTables, r.table)
		}
		if len(c.Roles) > 0 {
			r.reporter.Role, r.reporter.Log = b.Role, s.log.With("role", b.Role)
		}
		r.writer = open.Store(b).NewLeader(store.LeaderConfig{
			Retention: cmp.Or(c.HistoryRetention, defaults.HistoryRetention), HistoryRows: cmp.Or(c.HistoryRows, defaults.HistoryRows),
			HasTasks: func() bool { return len(r.table.shared.Load().Tasks) > 0 }, OnNews: r.table.signal, Log: r.reporter.Log,
		})
		r.table.role, r.reporter.History = b.Role, r.writer
		s.roles = append(s.roles, r)
	}
	s.removed = newRemovedRoles(asGuest(s.roles[0].backend))
	for _, r := range s.roles {
		r.backend.Rights.Require()
	}
	return nil
}

func (s *Scheduler) roleNames() (all []string) {
	for _, r := range s.roles {
		all = append(all, r.backend.Role)
	}
	return all
}

// checkRoles refuses a role that the Scheduler lacks. It makes Role empty for the main one.
// With no election any role will do, since no leader-only job runs.
func (s *Scheduler) checkRoles(jobs []Job) error {
	known := s.roleNames()
	var errs []error
	for i := range jobs {
		switch j := &jobs[i]; {
		case j.Role == "" || len(known) == 0:
		case j.Role == known[0]:
			j.Role = ""
		case !slices.Contains(known, j.Role):
			errs = append(errs, fmt.Errorf("job %q: there is no role %.80q, only %q", j.Name, j.Role, known))
		}
	}
	return errors.Join(errs...)
}

// checkChainsStayInRole reports the jobs that would come after one of another role, once
// these are set. A follow-up is queued by the write of a result, and no write spans two roles.
func (s *Scheduler) checkChainsStayInRole(jobs []Job) error {
	changesRoles := slices.ContainsFunc(jobs, func(j Job) bool {
		old := s.leaderOnly.Get(j.Name)
		return j.After != "" || old != nil && old.Role != j.Role
	})
	if !changesRoles {
		return nil
	}
	all := map[string]*Job{}
	after := append(s.leaderOnly.appendJobs(nil), jobs...)
	for i := range after {
		all[after[i].Name] = &after[i]
	}
	var errs []error
	for i := range after {
		j := &after[i]
		if upstream := all[j.After]; all[j.Name] == j && upstream != nil && !upstream.EveryReplica && upstream.Role != j.Role {
			errs = append(errs, fmt.Errorf("job %q: it comes after %q, which is in another role: give both the same role", j.Name, j.After))
		}
	}
	return errors.Join(errs...)
}

// setLeaderOnly gives a job to every role's table.
func (s *Scheduler) setLeaderOnly(j Job) {
	d := s.leaderOnly.set(j, s.leaderOnly.role)
	for _, table := range s.furtherTables {
		if d.IsCustom() {
			table.set(j, s.leaderOnly.role) // a schedule's guard serves one engine
		} else {
			table.put(d)
		}
	}
}

func (s *Scheduler) removeLeaderOnly(name string) {
	s.leaderOnly.remove(name)
	for _, table := range s.furtherTables {
		table.remove(name)
	}
}

// neighboursOf returns clients for all roles but r, and how r stands among them.
func (s *Scheduler) neighboursOf(r *role) (others []*roleClient, _ jobstate.Placement) {
	place := jobstate.Placement{Main: r == s.roles[0]}
	for _, other := range s.roles {
		if other != r {
			others = append(others, newRoleClient(other.Backend))
			place.Others = append(place.Others, other.backend.Role)
		}
	}
	return others, place
}

func asGuest(b *backend.Store) *backend.Store {
	if b.AsGuest == nil {
		return b
	}
	return b.AsGuest(b)
}
