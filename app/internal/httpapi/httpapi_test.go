package httpapi_test

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/app/internal/wiring"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/memory"
	"github.com/leadcron/leadcron/scheduler"
)

const (
	token  = "opensesame"
	bearer = "Bearer " + token
)

var (
	open    = []string{"/healthz", "/readyz", "/actuator/health/liveness", "/actuator/health/readiness", "/actuator/info", "/metrics"}
	guarded = []string{"/", "/api/v1/status", "/api/v1/history", "/api/v1/history/page", "/api/v1/terms", "/api/v1/leader"}
	changes = []string{
		"/api/v1/jobs/digest/trigger", "/api/v1/jobs/digest/pause", "/api/v1/jobs/broken/resume",
		"/api/v1/jobs/broken/resume?rewind", "/api/v1/jobs/slow/forget", "/api/v1/roles/leader/forget-unknown", "/api/v1/roles/leader/yield",
	}
)

// spy counts the reads of a ledger, and can hang them.
type spy struct {
	backend.Record[[]byte]
	loads atomic.Int64
	away  atomic.Bool
	// missed says that the deadline passed of a read that was not a guest's, on
	// which a real backend closes its connection.
	missed atomic.Bool
}

func (s *spy) Load(ctx context.Context) (backend.Snapshot[[]byte], error) {
	if s.loads.Add(1); s.away.Load() {
		if <-ctx.Done(); errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.missed.Store(true)
		}
	}
	return s.Record.Load(ctx)
}

// guestOf reads through a spy as a guest does: its deadlines disturb nobody.
type guestOf struct{ *spy }

func (g guestOf) Load(ctx context.Context) (backend.Snapshot[[]byte], error) {
	g.loads.Add(1)
	if g.away.Load() {
		<-ctx.Done()
	}
	return g.Record.Load(ctx)
}

type replica struct {
	http.Handler
	t         *testing.T
	ledger    *spy
	election  *app.Election
	scheduler *scheduler.Scheduler
}

func start(t *testing.T, shared *leader.Backend, identity, token string) replica {
	store := *backend.Unwrap(shared)
	r := replica{t: t, ledger: &spy{Record: store.Ledger}}
	store.Ledger = r.ledger
	store.AsGuest = func(host *backend.Store) *backend.Store {
		guest := *host
		guest.Ledger = guestOf{r.ledger}
		return &guest
	}
	var handler *app.Handler
	t.Cleanup(fxtest.New(t, fx.NopLogger, app.Module, fx.Populate(&handler, &r.election, &r.scheduler),
		fx.Supply(slog.New(slog.DiscardHandler), &wiring.Overrides{Identity: identity, Backend: func(string) *leader.Backend { return backend.Wrap(&store) }}),
		app.Configure(func(c *config.Config) { c.HTTP.Token = token }),
		app.JobFunc("digest", "@hourly", func(context.Context, scheduler.Run) error { return nil }),
		app.JobFunc("broken", "-", func(context.Context, scheduler.Run) error { return errors.New("disk full") }),
		app.JobFunc("slow", "-", func(ctx context.Context, _ scheduler.Run) error { <-ctx.Done(); return nil }),
	).RequireStart().RequireStop)
	r.Handler = handler
	synctest.Wait()
	return r
}

// pair runs test in fake time, with a leader "a" and a follower "b".
func pair(t *testing.T, token string, test func(t *testing.T, a, b replica)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Second) // off the hour's tick
		shared := memory.New("leader")
		a, b := start(t, shared, "a", token), start(t, shared, "b", token)
		time.Sleep(time.Second)
		test(t, a, b)
	})
}

func (r replica) do(method, target, authorization, body string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	r.ServeHTTP(response, request)
	return response
}

// want makes a request such as "GET /" with the token, and matches the body against a pattern.
func (r replica) want(request string, status int, pattern string) {
	r.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	if got := r.do(method, target, bearer, ""); got.Code != status || !regexp.MustCompile(pattern).Match(got.Body.Bytes()) {
		r.t.Errorf("%s: got %d %.600s\nwant %d %s", request, got.Code, got.Body, status, pattern)
	}
}

func (r replica) ledgerVersion() backend.Version {
	synctest.Wait()
	snapshot, err := r.ledger.Record.Load(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return snapshot.Version
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func TestWithoutTheTokenNoRouteChangesAnything(t *testing.T) {
	for set, refusal := range map[string]int{token: http.StatusUnauthorized, "": http.StatusForbidden} {
		pair(t, set, func(t *testing.T, a, b replica) {
			before := a.ledgerVersion()
			for _, authorization := range []string{"", "Bearer", "Bearer ", "Bearer wrong", bearer + "x", bearer[:len(bearer)-1], token, basic("x", token), basic("", "")} {
				for _, r := range []replica{a, b} {
					for _, target := range changes {
						if got := r.do("POST", target, authorization, "").Code; got != refusal {
							t.Errorf("token %q: POST %s with %q: status %d", set, target, authorization, got)
						}
					}
					for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"} {
						for _, target := range slices.Concat(changes, open, guarded) {
							r.do(method, target, authorization, "")
						}
					}
				}
			}
			if time.Sleep(time.Minute); a.ledgerVersion() != before {
				t.Errorf("token %q: the ledger was written", set)
			}
			a.want("GET /api/v1/leader", 200, `"term":1`)
			for _, target := range changes {
				if b.do("POST", target, bearer, ""); (a.ledgerVersion() != before) != (set != "") {
					t.Errorf("token %q: POST %s with the token: the ledger went from %s to %s", set, target, before, a.ledgerVersion())
				}
				before = a.ledgerVersion()
			}
		})
	}
}

func TestAMountedHandlerShowsNothingWithoutTheToken(t *testing.T) {
	for _, set := range []string{token, ""} {
		pair(t, set, func(t *testing.T, a, _ replica) {
			for authorization, right := range map[string]bool{
				"": false, "Bearer wrong": false, basic(token, ""): false,
				bearer: true, "bearer  " + token: true, basic("anyone", token): true,
			} {
				for _, target := range open {
					if got := a.do("GET", target, authorization, "").Code; got != 200 {
						t.Errorf("%s with %q: status %d", target, authorization, got)
					}
				}
				for _, target := range guarded {
					got := a.do("GET", target, authorization, "")
					asked := got.Code == 401 && strings.HasPrefix(got.Header().Get("WWW-Authenticate"), "Basic ")
					allowed := right && set != "" || set == "" && target == "/api/v1/leader"
					if (got.Code == 200) != allowed || (got.Code == 401) == allowed || asked != (!allowed && set != "") {
						t.Errorf("token %q: %s with %q: status %d", set, target, authorization, got.Code)
					}
				}
			}
		})
	}
}

func TestAFollowerReadsAndSteers(t *testing.T) {
	pair(t, token, func(_ *testing.T, a, b replica) {
		a.want("GET /actuator/info", 200, `^{"leaderElection":{"leaderId":"a","role":"leader","isLeader":true}}`)
		b.want("GET /actuator/info", 200, `^{"leaderElection":{"leaderId":"a","role":"leader","isLeader":false}}`)
		b.want("GET /api/v1/leader", 503, `"isLeader":false,"leader":"a"`)
		b.want("GET /api/v1/status", 200, `"roles":\[{"role":"leader".*"leader":"a","term":1.*"name":"digest"[^}]*"paused":false,"next":"2000-01-01T01:00:00Z"`)
		b.want("GET /api/v1/history?job=digest", 200, `^\[\]`)

		b.want("POST /api/v1/jobs/digest/pause", 200, `^{"job":"digest","paused":true}`)
		b.want("GET /api/v1/status", 200, `"name":"digest"[^}]*"paused":true`)
		b.want("POST /api/v1/roles/leader/yield", 202, `"leader":"a","term":1`)
		time.Sleep(90 * time.Minute)
		b.want("GET /api/v1/leader", 200, `"term":2`)
		a.want("GET /api/v1/terms", 200, `^\[{"term":2,"identity":"b".*{"term":1,"identity":"a".*"end"`)
		a.want("POST /api/v1/jobs/digest/resume", 200, `"paused":false`)

		a.want("POST /api/v1/jobs/broken/trigger?wait=true", 200, `"outcome":"failed","final":true,"identity":"b","term":2.*"error":"disk full"`)
		a.want("GET /api/v1/history?limit=1", 200, `^\[{"job":"broken"[^}]*}\]`)
		a.want("POST /api/v1/jobs/slow/trigger?wait", 202, `^{"job":"slow","id":"slow@[^"]+"}`)
		a.want("GET /api/v1/history?job=digest", 200, `^\[{"job":"digest"[^}]*"skipped"[^}]*"reason":"paused"[^}]*}\]`)
	})
}

func TestListsAreFilteredAndPaged(t *testing.T) {
	pair(t, token, func(_ *testing.T, _, b replica) {
		b.want("POST /api/v1/jobs/broken/trigger?wait", 200, `"failed"`)
		time.Sleep(3 * time.Hour)
		b.want("GET /api/v1/status?state=attention", 200, `"jobs":\[{"name":"broken".*}\],"totals":{"all":3,"attention":1,`)
		b.want("GET /api/v1/status?limit=1&after=broken", 200, `"jobs":\[{"name":"digest".*"next":"digest","soonest":{"name":"digest"`)
		b.want("GET /api/v1/status?search=LO", 200, `"jobs":\[{"name":"slow".*"matching":{"all":1,`)
		b.want("GET /api/v1/status?state=sad", 400, `not one of .*overdue`)

		b.want("GET /api/v1/history?outcome=failed", 200, `^\[{"job":"broken"[^}]*}\]`)
		b.want("GET /api/v1/history?since=90m&until=2000-01-01T02:30", 200, `^\[{"job":"digest","tick":"2000-01-01T02:00:00Z"[^}]*}\]`)
		b.want("GET /api/v1/history/page?limit=1", 200, `"tick":"2000-01-01T03:00:00Z".*"terms":\[{"term":1.*"next":"946695600000000-1-digest"`)
		b.want("GET /api/v1/history/page?limit=1&after=946695600000000-1-digest", 200, `"tick":"2000-01-01T02:00:00Z"`)
		b.want("GET /api/v1/history?since=yesterday", 400, `neither a duration`)
		b.want("GET /api/v1/history?outcome=sad", 400, `not one of`)
	})
}

func TestRemovedJobsCanBeForgotten(t *testing.T) {
	pair(t, token, func(_ *testing.T, a, b replica) {
		b.want("POST /api/v1/jobs/slow/forget", 409, `remove it there first`)
		a.scheduler.Remove("slow", "broken")
		b.want("POST /api/v1/jobs/slow/forget", 200, `^{"forgotten":1}`)
		b.want("POST /api/v1/roles/leader/forget-unknown", 200, `^{"forgotten":1}`)
		b.want("GET /api/v1/status", 200, `"totals":{"all":1,`)
	})
}

func TestRefusalsNameTheirCause(t *testing.T) {
	pair(t, token, func(t *testing.T, a, b replica) {
		a.want("POST /api/v1/jobs/nope/trigger", 404, `no such leader-only job \\"nope`)
		a.want("GET /api/v1/history?job=nope", 404, `no such leader-only job \\"nope`)
		a.want("POST /api/v1/roles/nope/yield", 404, `role is \\"leader`)
		a.want("GET /api/v1/history?limit=-1", 400, `limit`)
		a.want("POST /api/v1/jobs/digest/resume?rewind=maybe", 400, `true or false`)
		a.want("GET /api/v1/jobs/digest/pause", 405, ``)
		before := a.ledgerVersion()
		if got := a.do("POST", changes[0], bearer, strings.Repeat("x", 65<<10)).Code; got != 413 || a.ledgerVersion() != before {
			t.Errorf("a large body: status %d", got)
		}

		if err := errors.Join(b.election.Stop(t.Context()), a.election.Stop(t.Context())); err != nil {
			t.Fatal(err)
		}
		a.want("GET /actuator/info", 200, `^{"leaderElection":{"leaderId":"Unknown"}}`)
		a.want("POST /api/v1/roles/leader/yield", 409, `no leadcron replica leads`)
		a.want("POST /api/v1/jobs/digest/trigger", 202, `"warning":"no leadcron replica leads`)
	})
}

func TestHardPollingCostsTheBackendAtMostFiveLedgerReadsASecond(t *testing.T) {
	pair(t, token, func(t *testing.T, _, b replica) {
		b.ledger.loads.Store(0)
		if time.Sleep(30 * time.Second); b.ledger.loads.Load() != 0 {
			t.Error("the ledger was read though nobody asked")
		}
		var wg sync.WaitGroup
		began := time.Now()
		for _, target := range append(guarded, "/metrics", "/api/v1/history?job=nope", "/api/v1/history?since=1h", "/api/v1/history?since=2h", "/api/v1/status?limit=1") {
			wg.Go(func() {
				for range 50 {
					b.do("GET", target, bearer, "")
					time.Sleep(100 * time.Millisecond)
				}
			})
		}
		wg.Wait()
		if reads, took := b.ledger.loads.Load(), time.Since(began); float64(reads) > 5*took.Seconds()+1 {
			t.Errorf("%d reads in %v", reads, took)
		}
	})
}

func TestAFloodOfChangesIsTurnedAway(t *testing.T) {
	pair(t, token, func(t *testing.T, _, b replica) {
		b.ledger.loads.Store(0)
		var turnedAway atomic.Int64
		var wg sync.WaitGroup
		for range 300 {
			wg.Go(func() {
				if b.do("POST", "/api/v1/jobs/nope/pause", bearer, "").Code == http.StatusTooManyRequests {
					turnedAway.Add(1)
				}
			})
		}
		// A request that is let in reads the ledger to post, and again for its answer.
		if wg.Wait(); turnedAway.Load() != 200 || b.ledger.loads.Load() > 200 {
			t.Errorf("%d reads, and %d turned away", b.ledger.loads.Load(), turnedAway.Load())
		}
	})
}

func TestProbesAndScrapesOutliveTheBackend(t *testing.T) {
	pair(t, token, func(t *testing.T, _, b replica) {
		b.ledger.away.Store(true)
		for _, target := range open {
			b.want("GET "+target, 200, ``)
		}
		b.want("GET /api/v1/status", 503, `deadline exceeded`)
		b.want("POST /api/v1/jobs/digest/pause", 503, `deadline exceeded`)
		if b.ledger.missed.Load() {
			t.Error("a request's timeout would have closed the election's connection")
		}
		b.ledger.away.Store(false)
		b.want("GET /api/v1/status", 200, ``)
	})
}

func TestTheHandlerWorksUnderAPrefix(t *testing.T) {
	pair(t, token, func(_ *testing.T, a, _ replica) {
		for _, stripped := range []string{"/ops", "/ops/"} {
			mux := http.NewServeMux()
			mux.Handle("/ops/", http.StripPrefix(stripped, a.Handler))
			mounted := replica{Handler: mux, t: a.t}
			mounted.want("GET /ops/", 200, `^<!doctype html>`)
			mounted.want("POST /ops/api/v1/jobs/digest/pause", 200, `"paused":true`)
			mounted.want("GET /ops/nope", 404, ``)
		}
	})
}

func TestARequestJustAfterTheFirstGrantFindsItsJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Second) // off the hour's tick, whose claim would write the jobs at once
		a := start(t, memory.New("leader"), "a", token)
		a.want("GET /api/v1/status", 200, `"leader":"a".*"jobs":\[\]`)
		a.want("POST /api/v1/jobs/digest/pause", 200, `"paused":true`)
	})
}

func TestAChangeWithAQueryThatWouldBeIgnoredIsRefused(t *testing.T) {
	pair(t, token, func(_ *testing.T, a, _ replica) {
		a.want("POST /api/v1/jobs/digest/trigger?tik=2000-01-01T00:00:00Z", 400, `unknown parameter \\"tik\\": this route takes queue, role, tick, wait`)
		a.want("POST /api/v1/jobs/digest/trigger?rewind", 400, `unknown parameter`)
		a.want("POST /api/v1/jobs/digest/trigger?wait=false&wait=true", 400, `more than once`)
		a.want("POST /api/v1/jobs/digest/trigger?tick=%zz", 400, `cannot be read`)
		a.want("POST /api/v1/jobs/digest/trigger?wait;tick=1", 400, `cannot be read`)
		a.want("POST /api/v1/jobs/digest/pause?for=1h", 400, `this route takes reason, role, until`)
		a.want("POST /api/v1/jobs/digest/resume?wait", 400, `this route takes catch-up, rewind`)
		a.want("POST /api/v1/roles/leader/yield?to=b", 400, `this route takes none`)
		time.Sleep(time.Minute)
		a.want("GET /api/v1/history?job=digest&cachebuster=1", 200, `^\[\]`)
		a.want("GET /api/v1/status", 200, `"leader":"a","term":1.*"name":"digest","role":"leader","schedule":"[^"]*","paused":false`)
	})
}
