package otlp

import (
	"compress/gzip"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// environmentOf takes names without their OTEL_EXPORTER_OTLP_.
func environmentOf(variables map[string]string) Environment {
	return func(name string) string { return variables[strings.TrimPrefix(name, "OTEL_EXPORTER_OTLP_")] }
}

func TestUploadFollowsTheVariablesAndTriesAgainIfTheReceiverIsBusy(t *testing.T) {
	var requests atomic.Int32
	receiver := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		unpacked, err := gzip.NewReader(r.Body)
		if err != nil {
			t.Error(err)
			return
		}
		body, _ := io.ReadAll(unpacked)
		if r.URL.Path != "/base/v1/traces" || r.Header.Get("Api-Key") != "a b=" || !strings.Contains(string(body), "marker") {
			t.Errorf("got %s with %v and %q", r.URL, r.Header, body)
		}
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer receiver.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := environmentOf(map[string]string{
		"ENDPOINT": receiver.URL + "/base/", "TRACES_HEADERS": "api-key=a%20b=", "COMPRESSION": "gzip", "CERTIFICATE": authority,
	}).NewClient()
	if err != nil {
		t.Fatal(err)
	}
	if err := client.UploadTraces(t.Context(), []*tracepb.ResourceSpans{{SchemaUrl: "marker"}}); err != nil || requests.Load() != 2 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestWrongVariableIsNamedWithoutItsSecret(t *testing.T) {
	for name, value := range map[string]string{
		"ENDPOINT": "collector:4318/s3cret", "HEADERS": "Bearer s3cret", "PROTOCOL": "grpc",
		"CERTIFICATE": "missing.pem", "CLIENT_KEY": "missing.pem",
	} {
		_, err := environmentOf(map[string]string{name: value}).NewClient()
		if err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s=%s: got %v", name, value, err)
		}
	}
}

func TestABadTimeoutCountsAsUnsetAndZeroIsNoLimit(t *testing.T) {
	for _, c := range []struct {
		variables map[string]string
		want      time.Duration
	}{
		{map[string]string{"TIMEOUT": "5s"}, 10 * time.Second},
		{map[string]string{"TRACES_TIMEOUT": "-1", "TIMEOUT": "250"}, 250 * time.Millisecond},
		{map[string]string{"TIMEOUT": "0"}, (1<<31 - 1) * time.Millisecond},
	} {
		env, _ := environmentOf(c.variables).WithoutBadValues()
		if got := env.timeout(); got != c.want {
			t.Errorf("%v: got %v, want %v", c.variables, got, c.want)
		}
	}
}

func TestExportIsOffUnlessAskedFor(t *testing.T) {
	for _, c := range []struct {
		variables map[string]string
		want      bool
	}{
		{map[string]string{"OTEL_SERVICE_NAME": "billing"}, false},
		{map[string]string{"TRACES_ENDPOINT": "http://localhost"}, true},
		{map[string]string{"OTEL_TRACES_EXPORTER": "otlp"}, true},
		{map[string]string{"ENDPOINT": "http://localhost", "OTEL_TRACES_EXPORTER": "none"}, false},
		{map[string]string{"ENDPOINT": "http://localhost", "OTEL_SDK_DISABLED": "TRUE"}, false},
	} {
		if got := environmentOf(c.variables).AsksForExport(); got != c.want {
			t.Errorf("%v: got %t", c.variables, got)
		}
	}
}
