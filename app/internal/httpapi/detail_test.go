package httpapi_test

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func succeed(context.Context, scheduler.Run) error { return nil }

func setOnBoth(t *testing.T, a, b replica, jobs ...scheduler.Job) {
	t.Helper()
	for _, r := range []replica{a, b} {
		if err := r.scheduler.Set(jobs...); err != nil {
			t.Fatal(err)
		}
	}
	time.Sleep(2 * time.Second)
}

func TestComingTicksHeedZonesCalendarsAndBounds(t *testing.T) {
	pair(t, token, func(t *testing.T, a, b replica) {
		holiday, err := schedule.ParseDates("2000-01-03")
		if err != nil {
			t.Fatal(err)
		}
		tokyo, err := schedule.LoadZone("Asia/Tokyo")
		if err != nil {
			t.Fatal(err)
		}
		setOnBoth(t, a, b,
			scheduler.Job{
				Name: "nightly", Schedule: schedule.MustParse("0 2 * * *"), TimeZone: tokyo, Func: succeed,
				Except: []*schedule.Calendar{holiday}, NotAfter: time.Date(2000, 1, 5, 0, 0, 0, 0, time.UTC),
			},
			scheduler.Job{Name: "delayed", Schedule: schedule.FixedDelay(time.Hour), Func: succeed})

		b.want("GET /api/v1/jobs/nightly/detail", 200, `"coming":\["2000-01-01T17:00:00Z","2000-01-03T17:00:00Z","2000-01-04T17:00:00Z"\]`)
		b.want("GET /api/v1/jobs/digest/detail", 200, `"coming":\["2000-01-01T01:00:00Z",("[^"]+",){3}"2000-01-01T05:00:00Z"\]`)
		b.want("GET /api/v1/jobs/delayed/detail", 200, `"coming":\["[^"]+"\]`)
		b.want("GET /api/v1/jobs/absent/detail", 404, `absent`)

		// This replica does not know the calendars of a job that only the leader has.
		b.scheduler.Remove("nightly")
		b.want("GET /api/v1/jobs/nightly/detail", 200, `"coming":\["2000-01-01T17:00:00Z"\]`)
	})
}

func TestDetailHasCheckpointsAndFollowUpsAndNeedsTheToken(t *testing.T) {
	pair(t, token, func(t *testing.T, a, b replica) {
		saveAndHang := func(ctx context.Context, _ scheduler.Run) error {
			err := scheduler.SaveCheckpoint(ctx, []byte("secret"))
			<-ctx.Done()
			return err
		}
		setOnBoth(t, a, b, scheduler.Job{Name: "upload", After: "digest", OnInterrupt: scheduler.OnInterruptResume, Func: saveAndHang})
		time.Sleep(2 * time.Hour)

		b.want("GET /api/v1/jobs/digest/detail", 200, `"followers":\[{"name":"upload".*"running":`)
		b.want("GET /api/v1/jobs/upload/detail", 200,
			`"checkpoints":\[{"id":"upload@2000-01-01T01:00:00Z","saved":"[^"]+","data":"c2VjcmV0"}\],"followUps":\["2000-01-01T02:00:00Z"\]`)
		for _, route := range []string{"upload/detail", "digest/logs"} {
			if got := b.do(http.MethodGet, "/api/v1/jobs/"+route, "", ""); got.Code != http.StatusUnauthorized {
				t.Errorf("%s with no token: %d %s", route, got.Code, got.Body)
			}
		}
	})
}

func TestTheSummaryOfASmallLedgerIsWhole(t *testing.T) {
	pair(t, token, func(_ *testing.T, _, b replica) {
		b.want("GET /api/v1/status?summary=true", 200, `"totals":{"all":3,`)
		b.want("GET /api/v1/status?summary=perhaps", 400, `not true or false`)
	})
}

func TestThePageRunsOnlyScriptsWithItsOwnNonce(t *testing.T) {
	pair(t, token, func(t *testing.T, a, _ replica) {
		policy := regexp.MustCompile(`^default-src 'none'; style-src 'sha256-[^']+'; script-src 'nonce-(\w{26,})'; connect-src 'self';`)
		nonces := map[string]bool{}
		for range 2 {
			page := a.do(http.MethodGet, "/", bearer, "")
			found := policy.FindStringSubmatch(page.Header().Get("Content-Security-Policy"))
			if found == nil || strings.Count(page.Body.String(), `nonce="`+found[1]) != strings.Count(page.Body.String(), "<script") {
				t.Fatalf("the policy %q does not fit the page", page.Header().Get("Content-Security-Policy"))
			}
			nonces[found[1]] = true
		}
		if len(nonces) != 2 {
			t.Error("two replies have the same nonce")
		}
	})
}
