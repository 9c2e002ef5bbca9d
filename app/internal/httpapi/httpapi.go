// Package httpapi serves a replica's probes, its API and its status page.
package httpapi

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/leadcron/leadcron/app/apitype"
	"github.com/leadcron/leadcron/app/internal/cache"
	"github.com/leadcron/leadcron/internal/secret"
	"github.com/leadcron/leadcron/scheduler"
)

// Config is what the routes answer from.
type Config struct {
	// Roles has the main one first.
	Roles     []Role
	Scheduler *scheduler.Scheduler
	Control   *scheduler.Control
	Metrics   http.Handler
	// ElectionDisabled says that leader.enabled is false.
	ElectionDisabled bool
	// TimeZone returns the config's, in which a time is read that has no offset and is about no single job.
	TimeZone func() *time.Location
	// Access returns the current settings, which a reload can change.
	Access func() Access
	// Secrets are masked in checkpoints, which have to be stored as they are.
	Secrets *secret.Set
	Log     *slog.Logger
}

type api struct {
	Config
	changes *rate.Limiter
	// specs paces the reads and changes of stored jobs, and logReads those of output. Any other
	// GET reaches the backend only through Status, histories, lists and pages.
	specs     *rate.Limiter
	logReads  *rate.Limiter
	histories *cache.Queries[scheduler.History]
	lists     *cache.Queries[apitype.Page]
	pages     *cache.Queries[scheduler.StatusPage]
}

// New returns the handler of all routes. It works under a stripped prefix.
func New(c Config) http.Handler {
	a := &api{
		Config: c, changes: rate.NewLimiter(changesPerSecond, changeBurst), specs: rate.NewLimiter(specsPerSecond, specsPerSecond),
		histories: cache.NewQueries[scheduler.History](), lists: cache.NewQueries[apitype.Page](),
		pages: cache.NewUnpaced[scheduler.StatusPage](), logReads: rate.NewLimiter(logsPerSecond, logsBurst),
	}
	mux := http.NewServeMux()
	// No probe depends on leading or on reaching the backend: a replica campaigns only
	// while it is ready, and a restart does not bring a backend back.
	mux.HandleFunc("GET /healthz", alive)
	mux.HandleFunc("GET /actuator/health/liveness", alive)
	mux.HandleFunc("GET /readyz", a.ready)
	mux.HandleFunc("GET /actuator/health/readiness", a.ready)
	mux.HandleFunc("GET /actuator/info", a.info)
	mux.Handle("GET /metrics", c.Metrics)

	mux.Handle("GET /{$}", a.reader(a.page))
	mux.Handle("GET /api/v1/leader", a.probe(a.leader))
	mux.Handle("GET /api/v1/status", a.reader(a.status))
	mux.Handle("GET /api/v1/history", a.reader(a.history))
	mux.Handle("GET /api/v1/history/page", a.reader(a.historyPage))
	mux.Handle("GET /api/v1/time-zone", a.reader(a.timeZone))
	mux.Handle("GET /api/v1/terms", a.reader(a.terms))
	mux.Handle("GET /api/v1/jobs/{name}/logs", a.reader(a.logs))

	mux.Handle("GET /api/v1/jobs", a.reader(a.listSpecs))
	mux.Handle("GET /api/v1/jobs/{name}", a.reader(a.aboutSpec(a.getSpec, "role")))
	mux.Handle("GET /api/v1/jobs/{name}/status", a.reader(a.aboutSpec(a.jobStatus, "role")))
	mux.Handle("GET /api/v1/jobs/{name}/detail", a.reader(a.aboutSpec(a.jobDetail, "role")))
	mux.Handle("PUT /api/v1/jobs/{name}", a.writer(a.aboutSpec(a.putSpec)))
	mux.Handle("POST /api/v1/jobs", a.writer(a.aboutSpec(a.putSpecs)))
	mux.Handle("DELETE /api/v1/jobs/{name}", a.writer(a.aboutSpec(a.deleteSpec, "after-due", "role")))
	mux.Handle("DELETE /api/v1/jobs", a.writer(a.change(a.deleteSelected, "after-due", "role", "state", "task")))

	mux.Handle("POST /api/v1/jobs/{name}/trigger", a.writer(a.change(a.trigger, "queue", "role", "tick", "wait")))
	mux.Handle("GET /api/v1/jobs/{name}/result", a.writer(a.change(a.result, "id", "role")))
	mux.Handle("POST /api/v1/jobs/{name}/backfill", a.writer(a.change(a.backfill, "from", "role", "to")))
	mux.Handle("POST /api/v1/jobs/{name}/cancel", a.writer(a.change(a.cancelOrDiscard, "failed", "id", "role")))
	mux.Handle("POST /api/v1/jobs/{name}/retry", a.writer(a.change(a.retry, "id", "role")))
	mux.Handle("POST /api/v1/jobs/{name}/pause", a.writer(a.change(a.pause, "reason", "role", "until")))
	mux.Handle("POST /api/v1/jobs/{name}/resume", a.writer(a.change(a.resume, "catch-up", "rewind", "role")))
	mux.Handle("POST /api/v1/jobs/{name}/forget", a.writer(a.change(a.forget, "role")))
	mux.Handle("POST /api/v1/roles/{role}/forget-unknown", a.writer(a.change(a.forgetUnknown)))
	mux.Handle("POST /api/v1/roles/{role}/forget-lost", a.writer(a.change(a.forgetLost)))
	mux.Handle("POST /api/v1/roles/{role}/pause", a.writer(a.change(a.pauseSelected, "reason", "until")))
	mux.Handle("POST /api/v1/roles/{role}/resume", a.writer(a.change(a.resumeSelected, "catch-up")))
	mux.Handle("POST /api/v1/roles/{role}/yield", a.writer(a.change(a.yield)))

	mux.Handle("POST /api/v1/retry", a.writer(a.change(a.retry, "role", "state", "task")))
	mux.Handle("POST /api/v1/cancel", a.writer(a.change(a.cancelOrDiscard, "failed", "role", "state", "task")))
	mux.Handle("POST /api/v1/pause", a.writer(a.change(a.pauseSelected, "reason", "role", "state", "task", "until")))
	mux.Handle("POST /api/v1/resume", a.writer(a.change(a.resumeSelected, "catch-up", "role", "state", "task")))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if !strings.HasPrefix(r.URL.Path, "/") { // the stripped prefix took the slash, and the mux would redirect out of it
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = "/"+r.URL.Path, ""
		}
		mux.ServeHTTP(w, withCallersSpan(r))
	})
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func alive(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, map[string]string{"status": "UP"})
}

// ready fails while a right is missing, so that a rolling update keeps the replicas that can still lead.
func (a *api) ready(w http.ResponseWriter, r *http.Request) {
	for _, role := range a.Roles {
		if role.Rights.Missing() != nil {
			reply(w, http.StatusServiceUnavailable, map[string]string{"status": "DOWN", "error": "the replica lacks a right, which its log names"})
			return
		}
	}
	alive(w, r)
}
