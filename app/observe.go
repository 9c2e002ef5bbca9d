package app

import (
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

// observe passes a result to its role's metrics, to Kubernetes and to the bus.
func (all roles) observe(result scheduler.Result) {
	r := all[0]
	for _, further := range all[1:] {
		if further.name == result.Role {
			r = further
		}
	}
	r.counters.Observe(result)
	if r.kubeEvents != nil {
		r.kubeEvents.Observe(result)
	}
	r.results.publish(r.bus, result)
}

// startObserving counts and reports the role's terms. Its hook comes before the
// step-down's, so the last revocation is reported after the lock is released.
func (r *role) startObserving(lc fx.Lifecycle, s *setup) {
	r.bus.Subscribe(r.counters.Handlers()...)
	announce := backend.Unwrap(r.backend).Announce
	if announce == nil {
		return
	}
	r.kubeEvents = kubeevents.New(announce, r.elector.Identity(), s.log)
	r.bus.Subscribe(r.kubeEvents.Handlers()...)
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	lc.Append(fx.StartStopHook(func() { wg.Go(func() { r.kubeEvents.Run(ctx) }) }, func() { cancel(); wg.Wait() }))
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
