package app

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/fx"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/scheduler"
)

// This file is how an application wraps attempts, traces them and hears of their results.

// Use wraps every attempt of every job and task. Middleware from an earlier call, or
// earlier in one call, is further out.
func Use(middleware ...scheduler.Middleware) fx.Option {
	var options []fx.Option
	for _, m := range middleware {
		if m == nil {
			return mistake(errors.New("app.Use: the middleware is nil"))
		}
		options = append(options, Middleware(func() scheduler.Middleware { return m }))
	}
	return fx.Options(options...)
}

// Middleware is [Use] with a constructor. fx injects its parameters; it returns a
// [scheduler.Middleware], and perhaps an error.
func Middleware(constructor any) fx.Option {
	place := middlewarePlaces.Add(1)
	wrap := func(m scheduler.Middleware) placedMiddleware { return placedMiddleware{place, m} }
	return provideWrapped("leadcron middleware", constructor, wrap, "leadcron.middleware")
}

// middlewarePlaces numbers the calls of Middleware, since fx shuffles a group.
var middlewarePlaces atomic.Int64

type placedMiddleware struct {
	place int64
	wrap  scheduler.Middleware
}

// hooks is what an application may supply to the scheduler.
type hooks struct {
	fx.In
	Middleware     []placedMiddleware   `group:"leadcron.middleware"`
	TracerProvider trace.TracerProvider `optional:"true"`
}

func (h hooks) middleware() (inOrder []scheduler.Middleware) {
	slices.SortFunc(h.Middleware, func(a, b placedMiddleware) int { return cmp.Compare(a.place, b.place) })
	for _, m := range h.Middleware {
		inOrder = append(inOrder, m.wrap)
	}
	return inOrder
}

// tracerProvider returns nil if the application has turned tracing off.
func (h hooks) tracerProvider() trace.TracerProvider {
	switch h.TracerProvider.(type) {
	case nil:
		return otel.GetTracerProvider()
	case noop.TracerProvider:
		return nil
	}
	return h.TracerProvider
}

// resultWait is how long the stop waits for the listeners to handle the last results.
const resultWait = time.Second

// resultEvents publishes one role's results.
type resultEvents struct {
	mu   sync.Mutex
	last bus.Receipt
}

func (e *resultEvents) publish(events *bus.Bus, r scheduler.Result) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.last = bus.Publish(events, scheduler.OnResult{Result: r})
}

// awaitHandled waits for the last result, which each subscriber handles after all the others.
func (e *resultEvents) awaitHandled(ctx context.Context) error {
	e.mu.Lock()
	last := e.last
	e.mu.Unlock()
	return last.Wait(ctx)
}

// awaitResultListeners keeps the process from exiting before it has told of its last runs.
func awaitResultListeners(ctx context.Context, p parts) {
	ctx, cancel := context.WithTimeout(ctx, resultWait)
	defer cancel()
	for _, r := range p.Roles {
		if r.results.awaitHandled(ctx) != nil {
			p.Setup.log.Warn("a listener has not handled the last results, and is not waited for", "role", r.name)
		}
	}
}
