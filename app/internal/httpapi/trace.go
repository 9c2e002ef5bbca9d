package httpapi

import (
	"net/http"

	"go.opentelemetry.io/otel/trace"

	"github.com/leadcron/leadcron/internal/traceparent"
)

// withCallersSpan gives a request's context the span that its traceparent header names, so
// that a run can link to it. A span from the application's own middleware comes first.
func withCallersSpan(r *http.Request) *http.Request {
	header := r.Header.Get("Traceparent")
	if header == "" || trace.SpanContextFromContext(r.Context()).IsValid() {
		return r
	}
	return r.WithContext(traceparent.Into(r.Context(), header))
}
