package app

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app/internal/kubeevents"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler"
)

// onResult passes each result to the metrics, to Kubernetes and to the bus.
type onResult func(scheduler.Result)

// newOnResult's hook comes before the step-down's, so the last revocation is
// reported after the lock is released.
func newOnResult(lc fx.Lifecycle, s *setup, all roles) onResult {
	byRole := map[string]onResult{}
	for _, r := range all {
		observe := observeRole(lc, s, r)
		byRole[r.name] = func(result scheduler.Result) {
			observe(result)
			r.results.publish(result)
		}
	}
	return func(r scheduler.Result) { byRole[cmp.Or(r.Role, all[0].name)](r) }
}

func observeRole(lc fx.Lifecycle, s *setup, of *role) onResult {
	events, counters := of.bus, of.counters
	events.Subscribe(counters.Handlers()...)
	announce := backend.Unwrap(of.backend).Announce
	if announce == nil {
		return counters.Observe
	}
	reporter := kubeevents.New(announce, of.elector.Identity(), s.log)
	events.Subscribe(reporter.Handlers()...)
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	lc.Append(fx.StartStopHook(func() { wg.Go(func() { reporter.Run(ctx) }) }, func() { cancel(); wg.Wait() }))
	return func(r scheduler.Result) {
		counters.Observe(r)
		reporter.Observe(r)
	}
}

// registries is what an application may supply for the metrics.
type registries struct {
	fx.In
	Registry   *prometheus.Registry  `optional:"true"`
	Registerer prometheus.Registerer `optional:"true"`
}

// register adds the metrics to the application's registry, if it has one, and
// returns the handler of /metrics.
func (r registries) register(lc fx.Lifecycle, s *setup, collector prometheus.Collector) (http.Handler, error) {
	theirs := r.Registerer
	if theirs == nil && r.Registry != nil {
		theirs = r.Registry
	}
	var gatherer prometheus.Gatherer
	if theirs != nil && s.overrides == nil { // a test's replicas would clash in one registry
		if err := theirs.Register(collector); err != nil {
			return nil, fmt.Errorf("registering leadcron's metrics: %w", err)
		}
		lc.Append(fx.StopHook(func() { theirs.Unregister(collector) }))
		gatherer, _ = theirs.(prometheus.Gatherer)
	}
	// A replica that is never scraped does not pay for the runtime's collectors.
	handler := sync.OnceValue(func() http.Handler {
		if gatherer == nil {
			own := prometheus.NewRegistry()
			own.MustRegister(collector, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
			gatherer = own
		}
		return promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{
			CoalesceGather: true, ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) }), nil
}
