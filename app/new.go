package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"go.uber.org/dig"
	"go.uber.org/fx"

	"github.com/leadcron/leadcron/scheduler"
)

// afterGrace is the time that a stop has, beyond the shutdown grace, to end cancelled runs and release the lock.
const afterGrace = 8 * time.Second

// App is leadcron for a program that does not use fx itself.
type App struct {
	fx       *fx.App
	handler  *Handler
	control  *scheduler.Control
	settings runSettings
	started  atomic.Bool
}

// New puts together what [Module] does, from this package's options. It reads the
// config and checks the jobs, and starts nothing. Spans go to the global TracerProvider.
func New(options ...fx.Option) (*App, error) {
	a := &App{}
	a.fx = fx.New(
		fx.NopLogger, Module, fx.Options(options...),
		fx.Supply(fx.Annotated{Name: "leadcron.prints-errors", Target: true}), // the caller gets them
		fx.Populate(&a.handler, &a.control, &a.settings),
	)
	if err := a.fx.Err(); err != nil {
		return nil, dig.RootCause(err)
	}
	return a, nil
}

// runSettings is what Run needs of Module's private parts.
type runSettings struct {
	grace time.Duration
	// failed gets the scheduler's error. Waiting for fx's own shutdown would catch the program's signals.
	failed chan error
}

func newRunSettings(s *setup) runSettings {
	return runSettings{grace: s.config.ShutdownGrace, failed: make(chan error, 1)}
}

// Logger makes leadcron log there, and not to [slog.Default]. An fx application
// that provides a *slog.Logger does without it.
func Logger(log *slog.Logger) fx.Option { return fx.Supply(log) }

// Run campaigns and runs jobs until ctx ends. It then lets runs finish within the shutdown grace,
// hands over, and returns nil. It does not catch SIGINT or SIGTERM: for that, pass a context
// from signal.NotifyContext. An App runs once.
func (a *App) Run(ctx context.Context) error {
	if a.started.Swap(true) {
		return errors.New("the App has been run already")
	}
	lasting := context.WithoutCancel(ctx)
	start, cancelStart := context.WithTimeout(lasting, a.fx.StartTimeout())
	defer cancelStart()
	if err := a.fx.Start(start); err != nil {
		return err
	}
	var failure error
	select {
	case <-ctx.Done():
	case err := <-a.settings.failed:
		failure = fmt.Errorf("the scheduler cannot run: %w", err)
	}
	stop, cancelStop := context.WithTimeout(lasting, a.settings.grace+afterGrace)
	defer cancelStop()
	return errors.Join(failure, a.fx.Stop(stop))
}

// Handler returns the HTTP routes, for the program's own mux.
func (a *App) Handler() *Handler { return a.handler }

// Control returns the Control of all roles. It works from New until Run returns.
func (a *App) Control() *scheduler.Control { return a.control }
