package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app/internal/cache"
	"github.com/leadcron/leadcron/app/internal/httpapi"
	"github.com/leadcron/leadcron/app/internal/metrics"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler"
)

// Handler serves leadcron's HTTP routes. [Module] listens with it if
// http.listen is set; it can also be mounted on the application's own mux:
//
//	mux.Handle("/leadcron/", http.StripPrefix("/leadcron", handler))
//
// Mounted like that, it shows the status only to those who have http.token, unless
// http.anonymous gives the right "read" to all.
type Handler struct{ routes http.Handler }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.routes.ServeHTTP(w, r) }

type handlerParts struct {
	fx.In
	Lifecycle  fx.Lifecycle
	Setup      *setup
	Roles      roles
	Scheduler  *scheduler.Scheduler
	Control    *scheduler.Control
	Registries registries
}

func newHandler(p handlerParts) (*Handler, error) {
	s := p.Setup
	var (
		sources []metrics.Sources
		served  []httpapi.Role
	)
	for i, r := range p.Roles {
		control, err := p.Control.For(r.name)
		if err != nil {
			return nil, err
		}
		status := cache.New(control.Summary)
		rights := backend.Unwrap(r.backend).Rights
		of := metrics.Sources{Role: r.name, Further: i > 0, Counters: r.counters, Rights: rights, Scheduler: p.Scheduler, Log: s.log}
		if s.config.Leader.Enabled {
			of.Candidate, of.Status = r.candidate, status
		}
		sources = append(sources, of)
		served = append(served, httpapi.Role{
			Elector: r.elector, Candidate: r.candidate, Rights: rights,
			Status: status, Counters: r.counters,
		})
	}
	scrape, err := p.Registries.register(p.Lifecycle, s, metrics.NewCollector(sources...))
	if err != nil {
		return nil, err
	}
	return &Handler{httpapi.New(httpapi.Config{
		Roles: served, Scheduler: p.Scheduler, Control: p.Control,
		Metrics: scrape, Access: s.secrets.currentAccess, Secrets: &s.secrets.known, Log: s.log,
		ElectionDisabled: !s.config.Leader.Enabled, TimeZone: s.timeZone.Load,
	})}, nil
}

func serve(address string, handler http.Handler, log *slog.Logger) fx.Hook {
	server := &http.Server{
		Handler: handler, BaseContext: httpapi.ListenerContext, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}
	done := make(chan struct{})
	return fx.StartStopHook(func() error {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("http.listen: %w", err)
		}
		log.Info("listening", "address", listener.Addr().String())
		go func() {
			defer close(done)
			if err := httpapi.Serve(server, listener, httpapi.ConnectionLimit()); !errors.Is(err, http.ErrServerClosed) {
				logFailure(log, err)
			}
		}()
		return nil
	}, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
		<-done
	})
}
