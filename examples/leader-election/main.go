// Leader-election is a web service that says whether it leads the role "world",
// and gives the role up when asked. It behaves as the example of that name in
// Spring Cloud Kubernetes does.
//
//	go run ./examples/leader-election --listen localhost:8080
//	curl localhost:8080
//	curl -X PUT localhost:8080
//
// It elects through Kubernetes in a pod or with --kubeconfig, and otherwise
// through files in the working directory.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
)

func main() {
	listen := flag.String("listen", ":8080", "the address to serve on")
	identity := flag.String("identity", "", "this replica's name (default: the pod's)")
	kubeconfig := flag.String("kubeconfig", "", "a kubeconfig file, to elect through a cluster from outside it")
	flag.Parse()

	fx.New(
		app.Module,
		app.Kubeconfig(*kubeconfig),
		app.Configure(func(c *config.Config) {
			c.Leader.Role, c.Leader.ConfigMapName, c.Leader.Identity = "world", "leader", *identity
		}),
		app.Listen(
			func(e leader.OnGranted) { slog.Info("granted", "role", e.Context.Role(), "term", e.Context.Term()) },
			func(e leader.OnRevoked) { slog.Info("revoked", "role", e.Context.Role(), "reason", e.Reason) },
		),
		app.JobFunc("task", "@fixed-rate PT30S", func(_ context.Context, run scheduler.Run) error {
			slog.Info("running the leader-only task", "tick", run.Tick, "identity", run.Identity)
			return nil
		}),
		fx.Provide(routes),
		fx.Invoke(func(lc fx.Lifecycle, mux *http.ServeMux) { serve(lc, *listen, mux) }),
	).Run()
}

func routes(election *app.Election, candidate *leader.Candidate, probes *app.Handler) *http.ServeMux {
	id, mux := election.Identity(), http.NewServeMux()
	mux.Handle("/", probes)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		if candidate.IsLeader() {
			say(w, http.StatusOK, "I am '%s' and I am the leader of the '%s'", id, election.Role())
		} else {
			say(w, http.StatusOK, "I am '%s' but I am not a leader of the '%s'", id, election.Role())
		}
	})
	mux.HandleFunc("PUT /{$}", func(w http.ResponseWriter, _ *http.Request) {
		if term := candidate.Context(); term.IsLeader() {
			term.Yield()
			say(w, http.StatusOK, "Leadership revoked for '%s'", id)
		} else {
			say(w, http.StatusBadRequest, "Cannot revoke leadership because '%s' is not a leader", id)
		}
	})
	return mux
}

func say(w http.ResponseWriter, status int, format string, args ...any) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprintf(w, format, args...)
}

func serve(lc fx.Lifecycle, address string, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadTimeout: 10 * time.Second}
	lc.Append(fx.StartStopHook(func() error {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			slog.Info("listening", "address", listener.Addr().String())
			go func() { slog.Info("not listening", "reason", server.Serve(listener)) }()
		}
		return err
	}, server.Shutdown))
}
