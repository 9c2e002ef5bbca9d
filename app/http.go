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

	"github.com/leadcron/leadcron/internal/httpapi"
	"github.com/leadcron/leadcron/leader"
)

// Handler serves leadcron's HTTP routes. [Module] listens with it if
// http.listen is set; it can also be mounted on the application's own mux.
type Handler struct{ routes http.Handler }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.routes.ServeHTTP(w, r) }

func newHandler(e elector, candidate *leader.Candidate) *Handler {
	return &Handler{httpapi.New(httpapi.Config{Elector: e.Elector, Candidate: candidate})}
}

func serve(address string, handler http.Handler, log *slog.Logger) fx.Hook {
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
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
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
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
