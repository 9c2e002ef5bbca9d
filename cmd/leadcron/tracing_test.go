package main

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// exportOneSpan returns the headers that a receiver got, and what was logged. The receiver answers with reply.
func exportOneSpan(t *testing.T, variables map[string]string, reply string) (requests []http.Header, logged string) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests = append(requests, r.Header)
		w.Header().Set("Content-Type", "application/x-protobuf")
		_, _ = io.WriteString(w, reply)
	}))
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URL)
	for name, value := range variables {
		t.Setenv(name, value)
	}
	var log strings.Builder
	provider, stop := startTracing(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))
	_, span := provider.Tracer("test").Start(t.Context(), "run")
	span.End()
	stop()
	receiver.Close()
	return requests, log.String()
}

func TestSpansThatAReceiverRejectsAreLoggedAndNotSentAgain(t *testing.T) {
	// The replies are ExportTraceServiceResponses, with a partial_success as field 1.
	for reply, want := range map[string]string{
		"\x0a\x0b\x08\x03\x12\x07too old": "rejected 3 spans: too old",
		"\x0a\x0b\x12\x09slow down":       "slow down",
		"\x0a\x00":                        "",
		"":                                "",
	} {
		requests, logged := exportOneSpan(t, nil, reply)
		if len(requests) != 1 || !strings.Contains(logged, want) || strings.Contains(logged, "WARN") != (want != "") {
			t.Errorf("%q: %d requests, and the log has:\n%swant %q", reply, len(requests), logged, want)
		}
	}
}

func TestChoicesOfTracingAreReadInAnyCase(t *testing.T) {
	requests, logged := exportOneSpan(t, map[string]string{
		"OTEL_EXPORTER_OTLP_COMPRESSION": "GZIP", "OTEL_EXPORTER_OTLP_PROTOCOL": "HTTP/Protobuf", "OTEL_TRACES_EXPORTER": "OTLP",
	}, "")
	if len(requests) != 1 || requests[0].Get("Content-Encoding") != "gzip" || strings.Contains(logged, "WARN") {
		t.Errorf("the requests are %v, and the log has:\n%s", requests, logged)
	}
}

func TestAnUnknownChoiceOrBadTimeoutIsNamedAndTracingGoesOn(t *testing.T) {
	for name, value := range map[string]string{
		"OTEL_EXPORTER_OTLP_TIMEOUT": "5s", "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT": "-1", "OTEL_EXPORTER_OTLP_COMPRESSION": "zip",
		"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json", "OTEL_TRACES_EXPORTER": "zipkin", "OTEL_SDK_DISABLED": "1",
	} {
		t.Run(name, func(t *testing.T) {
			requests, logged := exportOneSpan(t, map[string]string{name: value}, "")
			if len(requests) != 1 || strings.Count(logged, "WARN") != 1 || !strings.Contains(logged, name) {
				t.Errorf("%d requests, and the log has:\n%s", len(requests), logged)
			}
		})
	}
}
