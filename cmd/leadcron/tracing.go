package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/otlp"
)

// lastExportTimeout is how long the daemon's exit waits for a receiver.
const lastExportTimeout = 2 * time.Second

// startTracing exports spans as the OTEL_ variables say. stop sends those that are left.
// A wrong variable is ignored, or at worst turns tracing off: these are often set for all of a cluster's pods.
func startTracing(ctx context.Context, log *slog.Logger) (_ trace.TracerProvider, stop func()) {
	env, ignored := otlp.Environment(os.Getenv).WithoutBadValues()
	for _, err := range ignored {
		log.Warn("a variable of tracing is ignored", "err", err)
	}
	if !env.AsksForExport() {
		return noop.NewTracerProvider(), func() {}
	}
	client, err := env.NewClient()
	if err != nil {
		log.Error("tracing is off", "err", err)
		return noop.NewTracerProvider(), func() {}
	}
	report := func(err error) { log.Warn("tracing has a fault", "err", err) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(report))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "leadcron"), attribute.String("service.version", thisBuild().Version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv(),
	)
	if err != nil { // the attributes that could be read are used
		report(err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(otlptrace.NewUnstarted(client)), sdktrace.WithResource(service))
	log.Info("spans are exported over OTLP/HTTP")
	return provider, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastExportTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			report(err)
		}
	}
}
