// Package app wires leadcron into an fx application.
//
//	fx.New(app.Module, app.JobFunc("digest", "0 6 * * *", sendDigest)).Run()
//
// A program that does not use fx gives the same options to [New].
//
// With no config, the election uses a ConfigMap and a Lease in a pod, and files
// under .leadcron elsewhere. In a pod, give a role with [ConfigFile] or [Configure].
//
// [Module] provides a *bus.Bus, *leader.Candidate, *scheduler.Scheduler,
// *scheduler.Control, *kubejob.Client, [*Election] and [*Handler]. It uses a *slog.Logger, a
// *rest.Config, a trace.TracerProvider, and a *prometheus.Registry or prometheus.Registerer if the
// application provides them. The bus and the Candidate are the main role's; the
// Scheduler and the Control serve all roles.
//
// leadcron never waits for that logger: lines are queued, and dropped if it stalls.
// An error that keeps leadcron from starting is logged, also under [fx.NopLogger].
//
// The step-down is one stop hook. It shortens the shutdown grace to fit fx's
// stop timeout, so for a grace above 10 s, set [fx.StopTimeout] 5 s above it.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/internal/secret"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

// Module runs the election and the scheduler for the life of the application.
var Module = fx.Module("leadcron",
	fx.Provide(fx.Private, newSetup, newRoles, newStopOrder),
	fx.Provide(
		func(s *setup) *bus.Bus { return bus.New(s.log) },
		leader.NewCandidate, newElection, newScheduler, newControl, newHandler, newJobClient, newRunSettings,
	),
	fx.Module("start", fx.WithLogger(newStartErrors), fx.Invoke((*startErrors).useLogOf, run)),
)

type parts struct {
	fx.In
	Lifecycle   fx.Lifecycle
	Shutdowner  fx.Shutdowner
	StartErrors *startErrors
	StopOrder   *stopOrder
	Setup       *setup
	Roles       roles
	Election    *Election
	Scheduler   *scheduler.Scheduler
	Handler     *Handler
	RunSettings runSettings

	Jobs          []scheduler.Job  `group:"leadcron.jobs"`
	Tasks         []scheduler.Task `group:"leadcron.tasks"`
	Listeners     [][]bus.Handler  `group:"leadcron.listeners"`
	RoleListeners []roleListener   `group:"leadcron.role-listeners"`
	Workers       []worker         `group:"leadcron.workers"`
}

// run appends its hooks after those of the jobs' dependencies, so these start
// before any job does and stop after the last.
func run(p parts) error {
	s := p.Setup
	jobs, err := newJobSet(s, p.Scheduler, p.Jobs, p.Tasks, p.Roles)
	if err != nil {
		return err
	}
	if _, err := jobs.apply(s.config); err != nil {
		return err
	}
	if err := subscribe(p); err != nil {
		return err
	}
	for _, w := range p.Workers {
		if _, err := p.Roles.find(w.role); err != nil {
			return fmt.Errorf("work %q: %w", w.name, err)
		}
	}
	if claim := p.Roles[0].claim; claim != nil {
		p.Lifecycle.Append(p.StartErrors.reporting(fx.StartHook(claim.takeAtStart)))
	}
	if s.overrides == nil {
		if s.config.HTTP.Listen != "" {
			p.Lifecycle.Append(p.StartErrors.reporting(serve(s.config.HTTP.Listen, p.Handler, s.log)))
		}
		if s.path != "" {
			p.Lifecycle.Append(reloadHook(s, jobs, p.Roles[0].counters))
		}
	}
	p.Lifecycle.Append(p.StopOrder.hook(p.Scheduler, jobs))
	p.Lifecycle.Append(workHook(p))
	return nil
}

func subscribe(p parts) error {
	for _, handlers := range p.Listeners {
		p.Roles[0].bus.Subscribe(handlers...)
	}
	for _, listener := range p.RoleListeners {
		r, err := p.Roles.find(listener.role)
		if err != nil {
			return fmt.Errorf("a listener: %w", err)
		}
		r.bus.Subscribe(listener.handlers...)
	}
	return nil
}

// workHook starts the scheduler, the workers and the election, and steps down at the stop.
func workHook(p parts) fx.Hook {
	ctx, cancel := context.WithCancel(context.Background())
	var scheduling sync.WaitGroup
	return fx.StartStopHook(func() {
		scheduling.Go(func() { runScheduler(ctx, p) })
		for _, w := range p.Workers {
			r, _ := p.Roles.find(w.role)           // run has checked it
			go r.candidate.Work(ctx, w.name, w.fn) // the step-down waits for its hold
		}
		p.Election.open()
	}, func(stop context.Context) error {
		cancel()
		done := make(chan error, 1)
		go func() { done <- p.Scheduler.Shutdown(stop) }()
		err := p.Election.close(stop)
		if err = cmp.Or(err, <-done); err != nil {
			return errors.Join(errors.New("the step-down did not finish within the stop timeout"), err)
		}
		scheduling.Wait()
		awaitResultListeners(stop, p)
		return nil
	})
}

// runScheduler gives up the role if the scheduler fails, since a leader without
// one would keep every replica from running jobs.
func runScheduler(ctx context.Context, p parts) {
	err := p.Scheduler.Run(secret.Into(ctx, &p.Setup.secrets.known))
	if err == nil {
		return
	}
	p.Setup.log.Error("the scheduler cannot run, so this replica leaves the election and asks the application to stop", "err", err)
	p.Election.bar()
	p.RunSettings.failed <- err
	logFailure(p.Setup.log, p.Shutdowner.Shutdown(fx.ExitCode(1)))
}

func logFailure(log *slog.Logger, err error) {
	if err != nil {
		log.Error("a component stopped", "err", err)
	}
}
