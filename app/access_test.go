package app_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// listening starts a replica with that http section, and returns a function that makes a GET to its listener.
func listening(t *testing.T, section string) (r reloading, path string, get func(target, host string) (int, string)) {
	path = writeFile(t, filepath.Join(t.TempDir(), "leadcron.yaml"), "http: "+section+"\n"+jobsNamed("a"))
	r = startReloading(t, path)
	r.awaitLog("listening")
	port := regexp.MustCompile(`address=\S*:(\d+)`).FindStringSubmatch(r.log.Find("listening")[0])[1]
	return r, path, func(target, host string) (int, string) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+net.JoinHostPort("127.0.0.1", port)+target, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Host, request.Close = host, true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(body)
	}
}

func TestALoopbackListenerIsOpenOnlyToLocalReadersWithNoTokenSet(t *testing.T) {
	for _, c := range []struct {
		section, host string
		want          int
		advice        string
	}{
		{`{listen: "127.0.0.1:0", anonymous: [read]}`, "billing.example", 200, ""},
		{`{listen: "127.0.0.1:0", anonymous: read, token: opensesame}`, "billing.example", 200, ""},
		{`{listen: "127.0.0.1:0"}`, "localhost:8080", 200, ""},
		{`{listen: "127.0.0.1:0"}`, "[::1]:8080", 200, ""},
		{`{listen: "127.0.0.1:0"}`, "localhost.other.example", 403, "must be localhost"},
		{`{listen: "127.0.0.1:0", anonymous: []}`, "localhost", 401, "set http.token"},
		{`{listen: "127.0.0.1:0", token: opensesame}`, "localhost", 401, "give http.token"},
	} {
		t.Run(c.section+c.host, func(t *testing.T) {
			_, _, get := listening(t, c.section)
			for _, target := range []string{"/", "/api/v1/status", "/api/v1/history", "/api/v1/history/page", "/api/v1/terms", "/api/v1/jobs"} {
				if status, body := get(target, c.host); status != c.want || !strings.Contains(body, c.advice) {
					t.Errorf("%s: got %d %.300s", target, status, body)
				}
			}
			for _, target := range []string{"", "/status", "/detail", "/logs"} {
				if status, body := get("/api/v1/jobs/a"+target, c.host); c.want != 200 && status != c.want {
					t.Errorf("the job's %q: got %d %.300s", target, status, body)
				}
			}
			for _, target := range []string{"/healthz", "/metrics", "/actuator/info"} {
				if status, _ := get(target, c.host); status != 200 {
					t.Errorf("%s: got %d", target, status)
				}
			}
		})
	}
}

func TestAMountedHandlerIsClosedAlsoBesideALoopbackListener(t *testing.T) {
	t.Setenv("EMPTY_TOKEN", "")
	r, _, _ := listening(t, `{listen: "127.0.0.1:0", token: "${EMPTY_TOKEN}"}`)
	reply := httptest.NewRecorder()
	r.handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "http://localhost/api/v1/status", nil))
	if body := reply.Body.String(); reply.Code != http.StatusUnauthorized || !strings.Contains(body, "set http.token") || !strings.Contains(body, "http.anonymous: [read]") {
		t.Errorf("got %d %s", reply.Code, body)
	}
}

func TestAReloadTakesAnonymousRightsAway(t *testing.T) {
	r, path, get := listening(t, `{listen: "127.0.0.1:0", token: opensesame, anonymous: [read]}`)
	writeFile(t, path, "http: {listen: '127.0.0.1:0', token: opensesame}\n"+jobsNamed("a"))
	r.awaitLog("config reloaded")
	if status, body := get("/api/v1/status", "localhost"); status != http.StatusUnauthorized || len(r.log.Find("need a restart")) > 0 {
		t.Errorf("got %d %s, and %q", status, body, r.log.Find("need a restart"))
	}
}
