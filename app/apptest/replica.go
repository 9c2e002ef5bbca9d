package apptest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app/internal/wiring"
	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/testkit/faulty"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// Replica is one process of a [Fleet].
type Replica struct {
	fleet    *Fleet
	identity string
	// seats has the main role's first. It is a pointer so that Replica stays comparable.
	seats     *[]*seat
	app       *fx.App
	scheduler *scheduler.Scheduler

	ended  bool
	killed bool // guarded by fleet.mu
}

// seat is a replica's part in one role's election.
type seat struct {
	role      string
	process   *faulty.Process
	candidate *leader.Candidate
}

func (f *Fleet) start(options []fx.Option) (*Replica, error) {
	r := &Replica{fleet: f, identity: fmt.Sprint("replica-", len(f.replicas)+1), seats: new([]*seat)}
	overrides := &wiring.Overrides{Identity: r.identity, Backend: r.connect, OnRole: r.attend}
	all := fx.Options(fx.NopLogger, fx.Supply(overrides), fx.Options(options...))
	// A second logger is an error, so this passes only if the options have none.
	if logged := fx.Options(all, fx.Supply(f.logger(r.identity))); fx.ValidateApp(logged) == nil {
		all = logged
	}
	r.app = fx.New(all, fx.Invoke(func(p parts) error {
		if p.Scheduler == nil {
			return errors.New("the options lack app.Module")
		}
		r.scheduler = p.Scheduler
		return nil
	}))
	if err := r.app.Err(); err != nil {
		return r, err
	}
	if role := r.mainSeat().role; role != f.roles[0] {
		return r, fmt.Errorf("its role is %q, but the fleet's is %q", role, f.roles[0])
	}
	if err := r.recordRuns(); err != nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.app.StartTimeout())
	defer cancel()
	return r, r.app.Start(ctx)
}

type parts struct {
	fx.In
	Scheduler *scheduler.Scheduler `optional:"true"`
}

func (f *Fleet) logger(identity string) *slog.Logger {
	return slog.New(slog.NewTextHandler(f.t.Output(), nil)).With("replica", identity)
}

func (r *Replica) connect(role string) *leader.Backend {
	f := r.fleet
	if f.servers[role] == nil {
		f.addServer(role)
	}
	s := &seat{role: role, process: f.servers[role].Connect()}
	*r.seats = append(*r.seats, s)
	return s.process.Backend()
}

func (r *Replica) attend(role string, events *bus.Bus, candidate *leader.Candidate) {
	r.seatOf(role).candidate = candidate
	r.recordEvents(events)
}

func (r *Replica) mainSeat() *seat { return (*r.seats)[0] }

// seatOf returns nil for a role that the replica lacks.
func (r *Replica) seatOf(role string) *seat {
	for _, s := range *r.seats {
		if s.role == role {
			return s
		}
	}
	return nil
}

// Identity is "replica-1" for the first that was started, and so on.
func (r *Replica) Identity() string { return r.identity }

// IsLeader reports whether the replica leads the main role now.
func (r *Replica) IsLeader() bool {
	synctest.Wait()
	return r.mainSeat().candidate.IsLeader()
}

// Leads names the roles that the replica leads now, in the order of its config.
func (r *Replica) Leads() (roles []string) {
	synctest.Wait()
	for _, s := range *r.seats {
		if s.candidate.IsLeader() {
			roles = append(roles, s.role)
		}
	}
	return roles
}

// Yield makes the replica step down from the main role. The test fails if it does not lead.
func (r *Replica) Yield() {
	r.fleet.t.Helper()
	r.YieldRole(r.mainSeat().role)
}

// YieldRole is [Replica.Yield] for any role.
func (r *Replica) YieldRole(role string) {
	r.fleet.t.Helper()
	if !slices.Contains(r.Leads(), role) {
		r.fleet.t.Fatalf("apptest: %s cannot yield, since it does not lead role %q", r.identity, role)
	}
	r.seatOf(role).candidate.Context().Yield()
	synctest.Wait()
}

// CutOff makes all that goes to or from the backend vanish, until [Replica.Reconnect].
// A leader goes on leading until its renew deadline.
func (r *Replica) CutOff() { r.setCut(true) }

// Reconnect ends a [Replica.CutOff].
func (r *Replica) Reconnect() { r.setCut(false) }

func (r *Replica) setCut(cut bool) {
	synctest.Wait()
	for _, s := range *r.seats {
		s.process.SetCut(cut)
	}
	synctest.Wait()
}

// Stop shuts the replica down as SIGTERM does. Fake time passes while its runs
// drain. The test fails if the application's stop does.
func (r *Replica) Stop() {
	r.fleet.t.Helper()
	if r.ended {
		return
	}
	synctest.Wait()
	r.ended = true
	if err := r.stop(); err != nil {
		r.fleet.t.Errorf("apptest: %s did not stop cleanly: %v", r.identity, err)
	}
	synctest.Wait()
}

func (r *Replica) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), r.app.StopTimeout())
	defer cancel()
	return r.app.Stop(ctx)
}

// Kill ends the replica as the loss of its machine does: it releases nothing,
// and the others wait out its lease. Its runs end with [ErrKilled].
//
// Go cannot end a goroutine, so the replica's contexts are cancelled, and its
// listeners and stop hooks are called. Neither the backend nor the Fleet's
// record sees any of that, but a fake that the replicas share can.
func (r *Replica) Kill() {
	if r.ended {
		return
	}
	synctest.Wait()
	r.ended = true
	r.recordDeath()
	for _, s := range *r.seats {
		s.process.Kill()
	}

	// A shutdown with no time left cancels the runs, and starts no more.
	expired, cancel := context.WithCancel(context.Background())
	cancel()
	_ = r.scheduler.Shutdown(expired) // it only says that there was no time
	synctest.Wait()
	// A look at a clock beyond the renew deadline ends the term, with no grace.
	for _, s := range *r.seats {
		s.process.SetSkew(100 * 365 * 24 * time.Hour)
		s.candidate.IsLeader()
		s.process.SetSkew(0)
	}

	r.fleet.busy.Go(func() { _ = r.stop() }) // nobody hears a dead process complain
	synctest.Wait()
}
