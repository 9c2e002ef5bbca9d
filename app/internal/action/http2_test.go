package action

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"github.com/leadcron/leadcron/config"
)

// startTLS starts server with HTTP/2, and makes jobs trust it for the length of the test.
func startTLS(t *testing.T, server *httptest.Server) {
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)

	usual := transport
	t.Cleanup(func() { transport = usual })
	transport = usual.Clone()
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	transport.TLSClientConfig.RootCAs.AddCert(server.Certificate())
}

// serveFrames starts an HTTP/2 server that calls answer once it has a whole request.
func serveFrames(t *testing.T, answer func(frames *http2.Framer, stream uint32) error) (url string) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
			frames := http2.NewFramer(conn, conn)
			if err == nil {
				err = frames.WriteSettings()
			}
			for err == nil {
				var frame http2.Frame
				frame, err = frames.ReadFrame()
				if last, ok := frame.(interface{ StreamEnded() bool }); ok && last.StreamEnded() {
					err = answer(frames, frame.Header().StreamID)
				}
			}
		},
	}
	startTLS(t, server)
	return server.URL
}

// Each of these answers tells a client that the request was not processed. A
// proxy may send one although the server behind it has done the work.
func TestRequestIsNotResentOverHTTP2(t *testing.T) {
	for cause, answer := range map[string]func(*http2.Framer, uint32) error{
		"REFUSED_STREAM": func(f *http2.Framer, stream uint32) error {
			return f.WriteRSTStream(stream, http2.ErrCodeRefusedStream)
		},
		"PROTOCOL_ERROR": func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, http2.ErrCodeProtocol) },
		"GOAWAY":         func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) },
	} {
		for _, r := range []config.Request{{Method: "GET"}, {Method: "POST"}, {Method: "POST", Body: "pay"}} {
			t.Run(fmt.Sprint(cause, " ", r.Method, " ", r.Body), func(t *testing.T) {
				ctx, giveUp := context.WithCancel(t.Context())
				defer giveUp()
				var requests atomic.Int32
				r.URL = serveFrames(t, func(frames *http2.Framer, stream uint32) error {
					if requests.Add(1) == 10 {
						giveUp()
					}
					return answer(frames, stream)
				})
				err := HTTP(r, false)(ctx, aRun)
				if requests.Load() != 1 || !strings.Contains(fmt.Sprint(err), cause) {
					t.Errorf("got %v after %d requests, want %s after one", err, requests.Load(), cause)
				}
			})
		}
	}
}

func TestRequestUsesHTTP2WhereItIsOffered(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); req.ProtoMajor != 2 || string(body) != "pay" {
			t.Errorf("got %q over %s", body, req.Proto)
		}
		fmt.Fprint(w, "paid")
	}))
	startTLS(t, server)
	if err := HTTP(config.Request{Method: "POST", URL: server.URL, Body: "pay"}, false)(t.Context(), aRun); err != nil {
		t.Error(err)
	}
}
