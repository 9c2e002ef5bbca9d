package httpapi_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/app/apitype"
)

func TestBadJobInABatchStopsNoOther(t *testing.T) {
	pair(t, token, func(t *testing.T, a, b replica) {
		giveTask(t, a, b)
		const body = `{"jobs": [
			{"name": "a", "task": "report", "shedule": "@daily"},
			{"name": "b", "task": "report", "schedule": "@daily", "owner": "acme"},
			{"name": "c", "task": "fax", "schedule": "@daily"},
			7,
			{"name": "d", "task": "report", "schedule": "0 25 * * *"},
			{"name": "e", "task": "report", "schedule": "@daily"}]}`
		if got := b.do("POST", "/api/v1/jobs", "", body); got.Code != http.StatusUnauthorized {
			t.Errorf("no token gives %d", got.Code)
		}
		b.want("GET /api/v1/jobs", 200, `"jobs":\[\]`)
		want := regexp.MustCompile(`^\{"stored":2,"refused":\[\{"index":0,.*shedule.*"index":2,.*fax.*"index":3,.*object.*"index":4,.*hour`)
		if got := b.do("POST", "/api/v1/jobs", bearer, body); got.Code != http.StatusOK || !want.Match(got.Body.Bytes()) {
			t.Errorf("got %d %s", got.Code, got.Body)
		}
		b.want("GET /api/v1/jobs", 200, `"name":"b".*"name":"e"`)
		b.want("GET /api/v1/jobs?owner=acme", 200, `^\{"jobs":\[\{"name":"b"[^}]*"owner":"acme"[^}]*\}\]`)
	})
}

func TestBatchIsBounded(t *testing.T) {
	pair(t, token, func(t *testing.T, _, b replica) {
		jobs := func(n int) string { return `{"jobs": [{}` + strings.Repeat(",{}", n-1) + "]}" }
		for _, tt := range []struct {
			query, body string
			status      int
			text        string
		}{
			{"", `{"jobs": []}`, 200, `{"stored":0,"refused":[]}`},
			{"", jobs(apitype.MaxBatchJobs), 200, `"index":4999`},
			{"", jobs(apitype.MaxBatchJobs + 1), 413, "5000"},
			{"", `{"jobs": ["` + strings.Repeat("x", apitype.MaxBatchBytes), 413, "8388608"},
			{"", `{}`, 400, "want one"},
			{"", `[{}]`, 400, "want one"},
			{"", jobs(1) + jobs(1), 400, "want one"},
			{"", `{"name": "a"}`, 400, "unknown field"},
			{"?role=other", jobs(1), 400, "unknown parameter"},
		} {
			if got := b.do("POST", "/api/v1/jobs"+tt.query, bearer, tt.body); got.Code != tt.status || !strings.Contains(got.Body.String(), tt.text) {
				t.Errorf("%.80s gives %d %.200s", tt.body, got.Code, got.Body)
			}
		}
	})
}
