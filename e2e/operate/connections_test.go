package operate_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

func TestJobsProbesAndScrapesGoOnAmidMoreIdleConnectionsThanDescriptors(t *testing.T) {
	t.Parallel()
	const clients = 1100
	s := onFiles(t, oneJob)
	s.descriptors = 1024
	r := s.start("a")
	r.Await(t, "run succeeded")

	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	var dialed atomic.Int64
	for i := range clients {
		// A client sends nothing, half a request, or one request; and it comes back when it is dropped.
		sends := []string{"", "GET /healthz HT", "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"}[i%3]
		wg.Go(func() {
			for ctx.Err() == nil {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(r.url, "http://"))
				if err != nil {
					return
				}
				dialed.Add(1)
				stop := context.AfterFunc(ctx, func() { conn.Close() })
				_, _ = io.WriteString(conn, sends) // the read below ends if this fails
				_, _ = io.Copy(io.Discard, conn)
				stop()
				conn.Close()
				time.Sleep(time.Second)
			}
		})
	}
	daemon.Eventually(t, "the clients to connect", func() bool { return dialed.Load() >= clients })

	var slowest time.Duration
	for runs := len(r.Find("run succeeded")); len(r.Find("run succeeded")) < runs+3 && len(r.Find("run failed")) == 0; {
		for _, path := range []string{"/healthz", "/metrics"} {
			began := time.Now()
			probe(t, r.url+path)
			slowest = max(slowest, time.Since(began))
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.Logf("the slowest answer took %v, amid %d connections", slowest, dialed.Load())
	if lines := r.Find("too many open files"); len(lines) > 0 {
		t.Errorf("the daemon logged %s", lines[0].Text)
	}
	if lines := r.Find("run failed"); len(lines) > 0 {
		t.Errorf("the daemon logged %s", lines[0].Text)
	}
}

// probe fails the test unless url answers 200 within 8 s. Without room being made,
// that would take the 10 s in which the idle connections time out.
func probe(t *testing.T, url string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	must(t, err)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	// On a busy machine, this process can take so long to send the request that its
	// connection is rightly closed as idle, several times in a row.
	for err != nil && ctx.Err() == nil {
		response, err = client.Do(request)
	}
	must(t, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", url, response.Status, err)
	}
}
