package httpapi_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/leadcron/leadcron/app/internal/httpapi"
)

// boundTo is a listener that only has an address, so that the test opens no port to the network.
type boundTo struct {
	net.Listener
	ip string
}

func (b boundTo) Addr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(b.ip), Port: 8080} }

// A sidecar or a port-forward connects from loopback, and names localhost, whoever is behind it.
func TestAListenerThatOthersCanReachIsClosedToLocalReadersToo(t *testing.T) {
	pair(t, "", func(t *testing.T, a, _ replica) {
		for ip, want := range map[string]int{"::": 401, "0.0.0.0": 401, "192.0.2.7": 401, "127.0.0.1": 200, "::1": 200} {
			request := httptest.NewRequestWithContext(httpapi.ListenerContext(boundTo{ip: ip}), http.MethodGet, "http://localhost:8080/api/v1/status", nil)
			request.RemoteAddr = "127.0.0.1:50000"
			reply := httptest.NewRecorder()
			a.ServeHTTP(reply, request)
			if reply.Code != want {
				t.Errorf("on %s: got %d, want %d", ip, reply.Code, want)
			}
		}
	})
}
