package app

import (
	"context"
	"fmt"
	"os"
	"slices"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app/internal/kubeevents"
	"github.com/leadcron/leadcron/app/internal/metrics"
	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/internal/pgdsn"
	"github.com/leadcron/leadcron/leader"
)

// role is what the application has for each of its roles.
type role struct {
	name      string
	backend   *leader.Backend
	bus       *bus.Bus
	candidate *leader.Candidate
	elector   *leader.Elector
	counters  *metrics.Counters
	results   resultEvents
	// claim is nil unless this is the main role, and the file backend's default one.
	claim *roleClaim
	// kubeEvents is nil unless the backend is Kubernetes.
	kubeEvents *kubeevents.Reporter
}

// roles has the main one first.
type roles []*role

// newRoles takes the parts of the main role, which the application may use too.
func newRoles(lc fx.Lifecycle, s *setup, events *bus.Bus, candidate *leader.Candidate) (roles, error) {
	wanted := s.config.Leader.AllRoles()
	main := &role{name: wanted[0], bus: events, candidate: candidate, counters: metrics.NewCounters()}
	if err := main.openAsMain(lc, s); err != nil {
		return nil, err
	}
	if err := checkRoleNames(wanted); err != nil {
		return nil, err
	}
	all := roles{main}
	for _, name := range wanted[1:] {
		opened, err := s.openFurther(main.backend, name)
		if err != nil {
			return nil, fmt.Errorf("leader.roles: %w", err)
		}
		lc.Append(fx.StopHook(opened.Close))
		r := &role{name: name, bus: bus.New(s.log), counters: metrics.NewCounters()}
		r.backend, r.candidate = r.counters.Instrument(opened), leader.NewCandidate(r.bus)
		all = append(all, r)
	}

	election := s.electorConfig()
	if len(all) > 1 && s.config.Leader.Balance {
		election.Balancer = &leader.Balancer{}
	}
	for _, r := range all {
		var err error
		r.elector, err = leader.NewElector(r.backend, r.bus, election)
		if err != nil {
			return nil, err
		}
		r.startObserving(lc, s)
		if s.overrides != nil && s.overrides.OnRole != nil {
			s.overrides.OnRole(r.name, r.bus, r.candidate)
		}
	}
	return all, nil
}

// checkRoleNames is for a config that Go has changed.
func checkRoleNames(roles []string) error {
	if len(roles) > names.MaxRoles {
		return fmt.Errorf("leader.roles: %d roles are above the limit of %d, the main one included", len(roles), names.MaxRoles)
	}
	for i, name := range roles[1:] {
		if err := names.CheckRole(name); err != nil {
			return fmt.Errorf("leader.roles: %w", err)
		}
		if slices.Contains(roles[:i+1], name) {
			return fmt.Errorf("leader.roles: role %q is given twice, or is the main one", name)
		}
	}
	return nil
}

// openAsMain gives r the backend that the config names, and its claim.
func (r *role) openAsMain(lc fx.Lifecycle, s *setup) error {
	if s.overrides != nil {
		r.backend = r.counters.Instrument(s.overrides.Backend(r.name))
		return nil
	}
	c := s.config.Leader
	if !c.Enabled {
		c.Backend = "memory"
	}
	opened, err := openBackend(c, s.connect)
	if err != nil {
		return err
	}
	guarded, claim, err := guardDefaultRole(opened, c, s.path)
	if err != nil {
		return err
	}
	r.backend, r.claim = r.counters.Instrument(guarded), claim
	if set := backend.Unwrap(r.backend).SetDSN; set != nil {
		s.secrets.setDSN = func(dsn string) error { return set(pgdsn.WithSchema(dsn, c.Schema)) }
	}
	lc.Append(fx.StopHook(r.backend.Close))
	return nil
}

func (s *setup) openFurther(main *leader.Backend, role string) (*leader.Backend, error) {
	if s.overrides != nil {
		return s.overrides.Backend(role), nil
	}
	return main.ForRole(role)
}

// find returns the main role for an empty name.
func (all roles) find(name string) (*role, error) {
	var known []string
	for _, r := range all {
		if name == "" || r.name == name {
			return r, nil
		}
		known = append(known, r.name)
	}
	return nil, fmt.Errorf("there is no role %.80q, only %q: add it to leader.roles, which takes a restart", name, known)
}

// lifeline returns that of the role whose term ctx belongs to, or nil.
func (all roles) lifeline(ctx context.Context) *os.File {
	r, err := all.find(leader.FromContext(ctx).Role())
	if err != nil || backend.Unwrap(r.backend).Lifeline == nil {
		return nil
	}
	return backend.Unwrap(r.backend).Lifeline()
}
