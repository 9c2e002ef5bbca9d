package httpapi_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
)

// withFailedCharges runs a test with the one-offs c1 and c2, which have used up their one retry.
func withFailedCharges(t *testing.T, test func(t *testing.T, follower replica)) {
	pair(t, token, func(t *testing.T, a, b replica) {
		charge := scheduler.Task{
			Name: "charge", RetryDelays: []time.Duration{time.Minute},
			Func: func(context.Context, scheduler.Run) error { return errors.New("declined") },
		}
		if err := errors.Join(a.scheduler.SetTasks(charge), b.scheduler.SetTasks(charge)); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"c1", "c2"} {
			if got := b.do("PUT", "/api/v1/jobs/"+name, bearer, `{"task": "charge", "at": "2000-01-01T00:01:00Z"}`); got.Code != http.StatusOK {
				t.Fatalf("got %d %s", got.Code, got.Body)
			}
		}
		time.Sleep(5 * time.Minute)
		test(t, b)
	})
}

func TestFailedWorkIsShownRetriedAndDiscarded(t *testing.T) {
	withFailedCharges(t, func(_ *testing.T, b replica) {
		b.want("GET /api/v1/jobs?state=failed", 200, `"c1".*"c2"`)
		b.want("GET /api/v1/history?task=charge", 200, `"final":true.*"attempt":2.*"final":false,"retryAt":.*"attempt":1`)
		b.want("GET /api/v1/jobs/c1/status", 200, `"failed":\[\{"id":"c1@2000-01-01T00:01:00Z".*"error":"declined","attempt":2`)

		b.want("POST /api/v1/jobs/c1/retry?id=c1@2000-01-01T00:01:00Z", 202, `^\{"runs":1\}`)
		b.want("POST /api/v1/retry?task=charge", 202, `^\{"runs":1\}`)
		time.Sleep(10 * time.Second)
		b.want("GET /api/v1/status?state=retrying&job=c2", 200, `"retrying":\[\{"id":"c2@2000-01-01T00:01:00Z".*"attempt":3,"error":"declined","next":"2000-01-01T00:06`)
		b.want("POST /api/v1/jobs/c1/retry", 409, `has no failed work`)
		time.Sleep(5 * time.Minute)

		b.want("POST /api/v1/jobs/c1/cancel?failed", 202, `^\{"runs":1\}`)
		b.want("POST /api/v1/cancel?failed&state=failed", 202, `^\{"runs":1\}`)
		b.want("GET /api/v1/status?state=failed", 200, `"jobs":\[\]`)
	})
}

func TestSelectorPausesResumesAndDeletes(t *testing.T) {
	withFailedCharges(t, func(_ *testing.T, b replica) {
		b.want("POST /api/v1/pause?task=charge&reason=audit", 200, `^\{"jobs":2\}`)
		b.want("GET /api/v1/status?job=c1", 200, `"pausedWith":"task".*"pauses":\[\{"role":"leader","task":"charge".*"reason":"audit"`)
		b.want("POST /api/v1/jobs/c1/resume?catch-up", 200, `"paused":false`)
		b.want("POST /api/v1/resume?task=charge&catch-up", 200, `^\{"jobs":1\}`)
		b.want("DELETE /api/v1/jobs?task=charge&state=failed", 200, `^\{"jobs":2\}`)
		b.want("GET /api/v1/jobs", 200, `"jobs":\[\]`)
	})
}

func TestSelectorThatCouldPickTooMuchIsRefused(t *testing.T) {
	withFailedCharges(t, func(t *testing.T, b replica) {
		b.want("DELETE /api/v1/jobs", 400, `name a job, a task or a state`)
		b.want("DELETE /api/v1/jobs?role=leader", 400, `name a job, a task or a state`)
		b.want("DELETE /api/v1/jobs?task=&state=failed", 400, `task is empty`)
		b.want("DELETE /api/v1/jobs?tsak=mail&state=failed", 400, `unknown parameter`)
		b.want("DELETE /api/v1/jobs?task=chrage", 400, `chrage`)
		b.want("POST /api/v1/jobs/c1/cancel?failed&id=", 400, `id is empty`)
		b.want("POST /api/v1/cancel?task=charge", 400, `add failed`)
		b.want("POST /api/v1/jobs/c1/resume?rewind&catch-up", 400, `either`)
		for _, request := range [][2]string{{"DELETE", "jobs"}, {"POST", "retry"}, {"POST", "pause"}, {"POST", "resume"}, {"POST", "cancel"}} {
			if got := b.do(request[0], "/api/v1/"+request[1]+"?state=all", "", ""); got.Code != http.StatusUnauthorized {
				t.Errorf("%v with no token gives %d", request, got.Code)
			}
		}
		b.want("GET /api/v1/jobs?state=failed", 200, `"c1".*"c2"`)
	})
}

func TestTriggerDuringARunIsRefusedUnlessItIsQueued(t *testing.T) {
	pair(t, token, func(_ *testing.T, _, b replica) {
		b.want("POST /api/v1/jobs/slow/trigger", 202, `"id"`)
		time.Sleep(time.Second)
		b.want("POST /api/v1/jobs/slow/trigger", 409, `the trigger is skipped`)
		b.want("POST /api/v1/jobs/slow/trigger?queue", 202, `"id"`)
		b.want("GET /api/v1/jobs/slow/status", 200, `"waiting":1`)
	})
}
