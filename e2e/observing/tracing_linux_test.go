package observing_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

// tap passes requests on to a receiver, and notes their spans.
type tap struct {
	*httptest.Server
	mu    sync.Mutex
	spans []*tracepb.Span
}

func startTap(t *testing.T, to *receiver) *tap {
	onward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: to.address})
	tap := &tap{}
	tap.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var data tracepb.TracesData
		if err := proto.Unmarshal(body, &data); err != nil {
			t.Error(err)
		}
		tap.mu.Lock()
		defer tap.mu.Unlock()
		for _, resource := range data.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				tap.spans = append(tap.spans, scope.Spans...)
			}
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		onward.ServeHTTP(w, r)
	}))
	t.Cleanup(tap.Close)
	return tap
}

// runOf returns the parent of the attempt that a traceparent names.
func (tap *tap) runOf(t *testing.T, traceparent string) *tracepb.Span {
	t.Helper()
	tap.mu.Lock()
	defer tap.mu.Unlock()
	for _, attempt := range tap.spans {
		run := slices.IndexFunc(tap.spans, func(s *tracepb.Span) bool { return bytes.Equal(s.SpanId, attempt.ParentSpanId) })
		if run >= 0 && traceparent == fmt.Sprintf("00-%x-%x-01", attempt.TraceId, attempt.SpanId) {
			return tap.spans[run]
		}
	}
	t.Fatalf("no attempt is %q among %v", traceparent, tap.spans)
	return nil
}

func TestDaemonExportsLinkedSpansThatItsActionsContinue(t *testing.T) {
	t.Parallel()
	receiver := startReceiver(t)
	tap := startTap(t, receiver)
	sent := make(chan string, 1)
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { sent <- r.Header.Get("Traceparent") }))
	defer service.Close()
	config := daemon.WriteConfig(t, t.TempDir(), fmt.Sprintf(`
leader: {backend: file}
http: {listen: "127.0.0.1:0", token: s3cret}
jobs:
  export: {schedule: "-", command: 'echo $TRACEPARENT'}
  call: {fixed-rate: 1d, http: {url: %q}}
`, service.URL))
	command := daemon.Run(t, config, "a")
	command.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + tap.URL, "OTEL_SERVICE_NAME=billing"}
	p := command.Start(t)
	p.Await(t, "run succeeded")

	const callersTrace = "0af7651916cd43dd8448eb211c80319c"
	request, err := http.NewRequest(http.MethodPost, "http://"+p.Await(t, "listening").Str("address")+"/api/v1/jobs/export/trigger", nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer s3cret")
	request.Header.Set("Traceparent", "00-"+callersTrace+"-b7ad6b7169203331-01")
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	reply.Body.Close()
	p.AwaitNth(t, 2, "run succeeded")
	p.Stop(t) // which sends the spans

	if run := tap.runOf(t, <-sent); run.Name != "run call" || len(run.Links) > 0 {
		t.Errorf("the request belongs to %v", run)
	}
	run := tap.runOf(t, p.Await(t, "job output").Str("line"))
	if run.Name != "run export" || len(run.Links) != 1 || fmt.Sprintf("%x", run.Links[0].TraceId) != callersTrace {
		t.Errorf("the command belongs to %v", run)
	}
	if faults := p.Find("tracing has a fault"); len(faults) > 0 {
		t.Fatal(faults[0].Str("err"))
	}
	daemon.Eventually(t, "the receiver to show the service's spans", func() bool {
		return strings.Contains(receiver.words(), "billing") && strings.Contains(receiver.words(), "runexport")
	})
}
