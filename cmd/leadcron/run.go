package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/dig"
	"go.uber.org/fx"
	"k8s.io/klog/v2"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/child"
	"github.com/leadcron/leadcron/internal/logqueue"
	"github.com/leadcron/leadcron/leader/postgres"
)

// afterGrace is the time to stop cancelled runs and release the lock.
const afterGrace = 8 * time.Second

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon: campaign for the role, and run the jobs while leading",
		Long: `Run the daemon: campaign for the role, and run the jobs while leading.

SIGTERM or Ctrl-C lets runs finish within shutdown-grace and hands over; a second
one ends the process at once. SIGHUP reloads the jobs. If the reader of standard
error goes away, the daemon hands over and exits with 1.`,
		Example: `  leadcron run -c leadcron.yaml
  leadcron run --kubeconfig ~/.kube/config --identity laptop --listen localhost:8080`,
		Args: cobra.NoArgs,
	}
	path, kubeconfig, flags := configFlag(cmd), kubeconfigFlag(cmd), cmd.Flags()
	identity := flags.String("identity", "", "this replica's name, `ID` (default: leader.identity)")
	listen := flags.String("listen", "", "serve HTTP on `ADDR` (default: http.listen)")
	logging := logFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := context.WithCancelCause(cmd.Context())
		defer stop(nil)
		surviveBrokenPipes()
		stderr := watchedWriter{cmd.ErrOrStderr(), func() { stop(errLogGone) }}
		cmd.SetErr(impatientWriter{stderr})

		handler, err := logging.newHandler(stderr, logSectionOf(*path), cmd)
		if err != nil {
			return usageError{err}
		}
		log := logqueue.Wrap(slog.New(handler))
		defer logqueue.Flush(log)
		klog.SetSlogLogger(log) // client-go's own messages

		tracing, stopTracing := startTracing(ctx, log)
		defer stopTracing()

		daemon, first, err := buildDaemon(daemonFlags{path: *path, kubeconfig: *kubeconfig, identity: *identity, listen: *listen}, log, tracing)
		if err != nil {
			return usageError{err}
		}
		if len(first.Jobs) == 0 && len(first.Tasks) == 0 {
			log.Warn("the config has no jobs", "file", *path)
		}
		return runDaemon(ctx, daemon, first.ShutdownGrace)
	}
	return cmd
}

// daemonFlags are the flags of run that say what the daemon is.
type daemonFlags struct{ path, kubeconfig, identity, listen string }

// buildDaemon makes every check of the daemon's start, and starts and writes nothing.
// It returns the config whenever that has loaded, also with an error.
func buildDaemon(flags daemonFlags, log *slog.Logger, tracing trace.TracerProvider) (*fx.App, *config.Config, error) {
	var first *config.Config
	daemon := fx.New(
		fx.NopLogger, fx.Supply(log), fx.Provide(func() trace.TracerProvider { return tracing }), app.Module,
		fx.Supply(fx.Annotated{Name: "leadcron.prints-errors", Target: true}), // so app does not log them too
		app.ConfigFile(flags.path), app.Kubeconfig(flags.kubeconfig), app.Postgres(postgres.New),
		app.Configure(func(c *config.Config) {
			c.Leader.Identity, c.HTTP.Listen = cmp.Or(flags.identity, c.Leader.Identity), cmp.Or(flags.listen, c.HTTP.Listen)
			if first == nil {
				first = c
			}
		}),
	)
	if err := daemon.Err(); err != nil {
		return nil, first, dig.RootCause(err)
	}
	return daemon, first, nil
}

// runDaemon runs until a signal comes or ctx ends, and then hands over.
func runDaemon(ctx context.Context, daemon *fx.App, grace time.Duration) error {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	go child.ReapOrphans(lasting)

	signalled, restoreSignals := signal.NotifyContext(lasting, os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	context.AfterFunc(signalled, restoreSignals) // a second signal ends the process at once
	if err := daemon.Start(lasting); err != nil {
		return err
	}
	select {
	case <-signalled.Done():
	case <-ctx.Done():
	}
	stop, cancelStop := context.WithTimeout(lasting, grace+afterGrace)
	defer cancelStop()
	if err := daemon.Stop(stop); err != nil {
		return err
	}
	// Ctrl-C also ends the reader of a pipeline, and that is no failure.
	if errors.Is(context.Cause(ctx), errLogGone) && signalled.Err() == nil {
		return errLogGone
	}
	return nil
}
