package kube_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// wire lets a test come between one replica and the real API server.
type wire struct{ fault atomic.Pointer[fault] }

// fault answers a request, perhaps with the server's help.
type fault func(r *http.Request, server http.RoundTripper) (*http.Response, error)

func (w *wire) set(f fault) { w.fault.Store(&f) }
func (w *wire) heal()       { w.fault.Store(nil) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (w *wire) wrap(server http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if f := w.fault.Load(); f != nil {
			return (*f)(r, server)
		}
		return server.RoundTrip(r)
	})
}

func isWrite(r *http.Request) bool { return r.Method != http.MethodGet }
func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

// on limits f to the requests that match, and counts them.
func (f fault) on(match func(*http.Request) bool, count *atomic.Int64) fault {
	return func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if !match(r) {
			return server.RoundTrip(r)
		}
		defer count.Add(1)
		return f(r, server)
	}
}

var errNetwork = errors.New("the test broke the network")

func unreachable(*http.Request, http.RoundTripper) (*http.Response, error) { return nil, errNetwork }

func hang(r *http.Request, _ http.RoundTripper) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

// refuse answers as the API server does when it rejects a request.
func refuse(code int, reason string) fault {
	const status = `{"kind":"Status","apiVersion":"v1","status":"Failure","message":"the test says no","reason":%q,"code":%d}`
	return func(*http.Request, http.RoundTripper) (*http.Response, error) {
		return &http.Response{
			StatusCode: code,
			Header:     http.Header{"Content-Type": {"application/json"}},
			Body:       io.NopCloser(strings.NewReader(fmt.Sprintf(status, reason, code))),
		}, nil
	}
}

// expire answers a watch as the API server does when the version has left its
// cache. A young server cannot be made to: it may still have every version.
func expire(*http.Request, http.RoundTripper) (*http.Response, error) {
	const event = `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","message":"too old resource version: 1 (2)","reason":"Expired","code":410}}`
	return &http.Response{
		StatusCode: http.StatusOK,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(strings.NewReader(event)),
	}, nil
}

// loseReply lets a request take effect, and reports a failure.
func loseReply(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	if reply, err := server.RoundTrip(r); err == nil {
		reply.Body.Close()
	}
	return nil, errNetwork
}

// sendTwice returns the answer to a write's second copy, which conflicts with its first.
func sendTwice(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	again := r.Clone(r.Context())
	again.Body, _ = r.GetBody() // it is in memory
	if reply, err := server.RoundTrip(r); err == nil {
		reply.Body.Close()
	}
	return server.RoundTrip(again)
}
