package action

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/cutoff"
	"github.com/leadcron/leadcron/internal/retry"
)

// serve returns a request to handler that has a secret in every part.
func serve(t *testing.T, handler http.HandlerFunc) config.Request {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return config.Request{
		URL:     strings.Replace(server.URL, "//", "//user:s3cret@", 1) + "/s3cret?key=s3cret",
		Method:  "POST",
		Headers: map[string]string{"X-Key": "s3cret", "Host": "billing"},
		Body:    `{"key": "s3cret"}`,
	}
}

func TestRequestCarriesItsConfigAndItsRun(t *testing.T) {
	r := serve(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		user, password, _ := req.BasicAuth()
		got := strings.Join([]string{req.Method, req.Host, req.RequestURI, user, password, string(body)}, " ")
		if want := `POST billing /s3cret?key=s3cret user s3cret {"key": "s3cret"}`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		for name, want := range map[string]string{
			"X-Key": "s3cret", "Content-Type": "application/json", "Idempotency-Key": "run-1",
			"Leadcron-Job": "digest", "Leadcron-Tick": "2026-01-02T03:04:05Z", "Leadcron-Run-Id": "run-1",
			"Leadcron-Attempt": "2", "Leadcron-Term": "7", "Leadcron-Identity": "replica-a",
		} {
			if got := req.Header.Get(name); got != want {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
		w.WriteHeader(http.StatusNoContent)
	})
	if err := HTTP(r, false)(t.Context(), aRun); err != nil {
		t.Error(err)
	}
}

func TestFailureNamesItsCauseAndNoSecret(t *testing.T) {
	for want, reply := range map[string]string{
		"status 500 Internal Server Error": "HTTP/1.1 500 s3cret\r\n\r\ns3cret",
		"status 307 Temporary Redirect":    "HTTP/1.1 307 Moved\r\nLocation: /s3cret\r\n\r\n",
		"broke off":                        "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ns3cret",
		"malformed":                        "POST /s3cret HTTP/1.1\r\n\r\n",
		"EOF":                              "",
	} {
		var calls atomic.Int32
		r := serve(t, func(w http.ResponseWriter, req *http.Request) {
			calls.Add(1)
			_, _ = io.ReadAll(req.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, reply)
			conn.Close()
		})
		got := fmt.Sprint(HTTP(r, false)(t.Context(), aRun))
		if !strings.HasPrefix(got, "POST http://127.0.0.1:") || !strings.Contains(got, want) || strings.Contains(got, "s3cret") || calls.Load() != 1 {
			t.Errorf("got %q after %d calls, want %q after one", got, calls.Load(), want)
		}
	}
}

func TestBusyServiceSaysHowLongARetryMustWait(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		want       time.Duration
	}{
		{http.StatusTooManyRequests, "120", 2 * time.Minute},
		{http.StatusServiceUnavailable, "Tue, 01 Jan 2030 01:00:00 GMT", time.Hour},
		{http.StatusServiceUnavailable, "s3cret", 0},
		{http.StatusInternalServerError, "120", 0},
	} {
		r := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Tue, 01 Jan 2030 00:00:00 GMT")
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.status)
		})
		err := HTTP(r, false)(t.Context(), aRun)
		if !strings.HasSuffix(fmt.Sprint(err), http.StatusText(c.status)) {
			t.Errorf("status %d gives the error %v", c.status, err)
		}
		asked, asks := errors.AsType[retry.WaitError](err)
		if asked.Wait != c.want || asks && !asked.AtLeast {
			t.Errorf("status %d with %q asks for %+v, want at least %v", c.status, c.retryAfter, asked, c.want)
		}
	}
}

func TestRequestIsNotResentWhenAConnectionBreaks(t *testing.T) {
	var calls atomic.Int32
	job := HTTP(serve(t, func(http.ResponseWriter, *http.Request) {
		if calls.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	}), false)
	first, second := job(t.Context(), aRun), job(t.Context(), aRun)
	if first != nil || second == nil || calls.Load() != 2 {
		t.Errorf("got %v, then %v, in %d calls", first, second, calls.Load())
	}
}

// A service that reports its progress in the reply is still at work until that ends.
func TestALongReplyThatBreaksOffIsNoSuccess(t *testing.T) {
	r := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, 3<<20))
		panic(http.ErrAbortHandler)
	})
	if err := HTTP(r, false)(t.Context(), aRun); !strings.Contains(fmt.Sprint(err), "the reply broke off") {
		t.Errorf("got %v", err)
	}
}

func TestAnEndlessReplyIsReadUntilTheRunIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		chunk := make([]byte, 1<<20)
		for sent := 0; ; sent++ {
			if _, err := w.Write(chunk); err != nil {
				return
			}
			if sent == 64 { // more than the sockets hold
				cancel()
			}
		}
	})
	if err := HTTP(r, false)(ctx, aRun); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAServiceThatGoesAwayBetweenTwoStepsHasLostItsConnection(t *testing.T) {
	gone := config.Request{Method: "POST", URL: "http://127.0.0.1"}
	usual := transport
	defer func() { transport = usual }()
	transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }}

	for checkpoint, want := range map[string]bool{"": false, "page 2": true} {
		if _, err := call(t.Context(), gone, aRun, checkpoint); !errors.Is(err, syscall.ECONNREFUSED) || cutoff.Is(err) != want {
			t.Errorf("at the checkpoint %q: got %v, want a refusal whose cutoff.Is is %t", checkpoint, err, want)
		}
	}
}

func TestCancellationEndsARequest(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	lost := errors.New("leadership lost")
	r := serve(t, func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.ReadAll(req.Body)
		cancel(lost)
		<-req.Context().Done()
	})
	if err := HTTP(r, false)(ctx, aRun); !errors.Is(err, lost) || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestRequestGoesThroughAProxyWithItsHostInASCII(t *testing.T) {
	asked := make(chan string, 1)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		asked <- req.Method + " " + req.RequestURI
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer proxy.Close()
	usual := transport
	defer func() { transport = usual }()
	transport = usual.Clone()
	transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }

	for target, want := range map[string]string{
		"http://billing.invalid/pay":    "POST http://billing.invalid/pay",
		"https://bücher.invalid/pay":    "CONNECT xn--bcher-kva.invalid:443",
		"https://my_shop.invalid:8443/": "CONNECT my_shop.invalid:8443",
		"https://[::1]/":                "CONNECT [::1]:443",
	} {
		err := HTTP(config.Request{Method: "POST", URL: target}, false)(t.Context(), aRun)
		if !strings.Contains(fmt.Sprint(err), "Bad Gateway") {
			t.Fatalf("%s: got %v", target, err)
		}
		if got := <-asked; got != want {
			t.Errorf("the proxy got %q, want %q", got, want)
		}
	}
}
