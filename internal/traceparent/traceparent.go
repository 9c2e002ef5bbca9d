// Package traceparent turns a span's context into the text of W3C Trace Context, and back.
package traceparent

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const header = "traceparent"

// Of returns the 55 characters that name ctx's span, or "" if it has none.
func Of(ctx context.Context) string { return headersOf(ctx)[header] }

// Environ returns ctx's span as TRACEPARENT=value and, if it has a state, TRACESTATE=value.
func Environ(ctx context.Context) (variables []string) {
	headers := headersOf(ctx)
	for _, name := range []string{header, "tracestate"} {
		if value := headers[name]; value != "" {
			variables = append(variables, strings.ToUpper(name)+"="+value)
		}
	}
	return variables
}

func headersOf(ctx context.Context) propagation.MapCarrier {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return nil
	}
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	return headers
}

// Into returns ctx with the span that text names. It ignores a malformed text, as the standard asks.
func Into(ctx context.Context, text string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{header: text})
}
