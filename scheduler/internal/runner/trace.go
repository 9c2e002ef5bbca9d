package runner

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/leadcron/leadcron/internal/traceparent"
)

// This file gives a run and its attempts their spans. Only the run's goroutine uses them.

const tracerName = "github.com/leadcron/leadcron/scheduler"

// spans are a run's and its current attempt's. Each is nil if it is not traced, or has ended.
type spans struct{ run, attempt trace.Span }

// NewTracer returns nil for a nil provider.
func NewTracer(provider trace.TracerProvider) trace.Tracer {
	if provider == nil {
		return nil
	}
	return provider.Tracer(tracerName)
}

// startRunSpan begins a trace of its own, since a run can come long after the request that asked for it.
func (r *run) startRunSpan() {
	if r.runner.Tracer == nil {
		return
	}
	result := &r.result
	name := result.Job
	if result.Task != "" { // stored jobs are too many to name spans after
		name = result.Task
	}
	var options []trace.SpanStartOption
	if links := r.links(); links != nil {
		options = append(options, trace.WithLinks(links...))
	}
	_, span := r.runner.Tracer.Start(context.Background(), "run "+name, options...)
	if !span.SpanContext().IsValid() { // the provider does nothing
		return
	}
	r.spans.run = span
	span.SetAttributes(
		attribute.String("leadcron.job", result.Job),
		attribute.String("leadcron.run.id", result.ID),
		attribute.String("leadcron.tick", result.Tick.UTC().Format(time.RFC3339Nano)),
		attribute.Bool("leadcron.triggered", result.Triggered),
		attribute.String("leadcron.identity", result.Identity),
		attribute.Int64("leadcron.term", int64(result.Term)),
	)
	if result.Task != "" {
		span.SetAttributes(attribute.String("leadcron.task", result.Task))
	}
	if r.runner.term.Remote != nil {
		span.SetAttributes(attribute.String("leadcron.role", r.runner.term.Remote.Role))
	}
}

// links leads to the spans in which the run was triggered and its job was stored.
func (r *run) links() (links []trace.Link) {
	add := func(request, parent string) {
		if parent == "" {
			return
		}
		ctx := traceparent.Into(context.Background(), parent)
		if trace.SpanContextFromContext(ctx).IsValid() {
			links = append(links, trace.LinkFromContext(ctx, attribute.String("leadcron.request", request)))
		}
	}
	add("trigger", r.Traceparent)
	if stored := r.Job.Stored; stored != nil {
		add("put", stored.Traceparent)
	}
	return links
}

func (r *run) startAttemptSpan(ctx context.Context) context.Context {
	if r.spans.run == nil {
		return ctx
	}
	attributes := trace.WithAttributes(attribute.String("leadcron.job", r.result.Job), attribute.Int("leadcron.attempt", r.result.Attempt))
	ctx, r.spans.attempt = r.runner.Tracer.Start(trace.ContextWithSpan(ctx, r.spans.run), "attempt", attributes)
	return ctx
}

func (r *run) endAttemptSpan(err error) {
	if r.spans.attempt != nil {
		r.endSpan(r.spans.attempt, err)
		r.spans.attempt = nil
	}
}

// endSpans also ends that of an attempt which never returned.
func (r *run) endSpans(err error) {
	r.endAttemptSpan(err)
	if r.spans.run != nil {
		r.spans.run.SetAttributes(attribute.Int("leadcron.attempt", r.result.Attempt))
		r.endSpan(r.spans.run, err)
	}
}

func (r *run) endSpan(span trace.Span, err error) {
	defer span.End()
	if r.end.Detached {
		span.SetAttributes(attribute.Bool("leadcron.left_to_next_leader", true))
		return
	}
	span.SetAttributes(attribute.String("leadcron.outcome", string(r.result.Outcome)))
	if err != nil {
		span.SetStatus(codes.Error, r.errorText(err))
	}
}
