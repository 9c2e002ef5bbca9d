package httpapi_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

func giveTask(t *testing.T, replicas ...replica) {
	for _, r := range replicas {
		if err := r.scheduler.SetTasks(scheduler.Task{Name: "report", Func: func(context.Context, scheduler.Run) error { return nil }}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestJobIsStoredThroughAFollower(t *testing.T) {
	pair(t, token, func(t *testing.T, a, b replica) {
		giveTask(t, a, b)
		body := `{"task": "report", "schedule": "0 6 * * *", "zone": "Europe/Berlin", "payload": "<42>"}`
		for _, method := range []string{"PUT", "GET", "DELETE"} {
			if got := b.do(method, "/api/v1/jobs/report-42", "", body); got.Code != http.StatusUnauthorized {
				t.Errorf("%s with no token gives %d", method, got.Code)
			}
		}
		if got := b.do("PUT", "/api/v1/jobs/report-42", bearer, body); got.Code != http.StatusOK {
			t.Fatalf("got %d %s", got.Code, got.Body)
		}
		a.want("GET /api/v1/jobs/report-42", 200, `(?s)"report".*Europe/Berlin.*42`)
		a.want("GET /api/v1/jobs?task=report", 200, `"report-42"`)
		time.Sleep(5*time.Hour + time.Minute)
		b.want("GET /api/v1/history?job=report-42", 200, `(?s)2000-01-01T05:00:00Z.*succeeded`)
		b.want("DELETE /api/v1/jobs/report-42", 200, `deleted`)
		b.want("GET /api/v1/jobs/report-42", 404, `report-42`)
		b.want("DELETE /api/v1/jobs/digest", 409, `not a stored one`)
	})
}

func TestBadPutIsRefusedWithItsCause(t *testing.T) {
	pair(t, token, func(t *testing.T, a, b replica) {
		giveTask(t, a, b)
		for _, tt := range []struct {
			job, body string
			status    int
			cause     string
		}{
			{"a", `{"task": "fax", "schedule": "@daily"}`, 400, "fax"},
			{"a", `{"task": "report", "shedule": "@daily"}`, 400, "shedule"},
			{"a", `{"task": "report", "at": "soon"}`, 400, "soon"},
			{"a", `{"name": "b", "task": "report", "schedule": "@daily"}`, 400, "the path"},
			{"a", `{"task": "report", "schedule": "@daily", "payload": "` + strings.Repeat("x", 5000) + `"}`, 400, "4096"},
			{"a", `{"payload": "` + strings.Repeat("x", 1<<20), 413, "4096"},
			{"digest", `{"task": "report", "schedule": "@daily"}`, 409, "configured"},
		} {
			if got := b.do("PUT", "/api/v1/jobs/"+tt.job, bearer, tt.body); got.Code != tt.status || !strings.Contains(got.Body.String(), tt.cause) {
				t.Errorf("%.80s gives %d %s", tt.body, got.Code, got.Body)
			}
		}
		b.want("GET /api/v1/jobs", 200, `"jobs": ?\[\]`)
	})
}

func TestTriggerIsRepeatedWithItsIdempotencyKey(t *testing.T) {
	pair(t, token, func(t *testing.T, a, b replica) {
		trigger := func(r replica, key string) string {
			request, response := httptest.NewRequest(http.MethodPost, "/api/v1/jobs/digest/trigger", nil), httptest.NewRecorder()
			request.Header.Set("Authorization", bearer)
			request.Header.Set("Idempotency-Key", key)
			r.ServeHTTP(response, request)
			return response.Body.String()
		}
		if first, again, other := trigger(a, "7"), trigger(b, "7"), trigger(b, "8"); first != again || other == first {
			t.Errorf("the replies were %s, %s and %s", first, again, other)
		}
	})
}
