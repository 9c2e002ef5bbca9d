// Package httpapi serves a replica's probes, its API and its status page.
package httpapi

import (
	"encoding/json"
	"net/http"

	"github.com/leadcron/leadcron/leader"
)

// Config is what the routes answer from.
type Config struct {
	Elector   *leader.Elector
	Candidate *leader.Candidate
}

// New returns the handler of all routes.
func New(c Config) http.Handler {
	mux := http.NewServeMux()
	// No probe depends on leading or on the backend: a replica campaigns only
	// while it is ready, and a restart does not bring a backend back.
	for _, path := range []string{"/healthz", "/readyz", "/actuator/health/liveness", "/actuator/health/readiness"} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			reply(w, http.StatusOK, map[string]string{"status": "UP"})
		})
	}
	mux.HandleFunc("GET /actuator/info", c.info)
	return mux
}

func (c Config) info(w http.ResponseWriter, _ *http.Request) {
	type election struct {
		LeaderID string `json:"leaderId"`
		Role     string `json:"role,omitempty"`
		IsLeader *bool  `json:"isLeader,omitempty"`
	}
	info := election{LeaderID: "Unknown"}
	if c.Candidate.IsLeader() {
		info = election{c.Elector.Identity(), c.Elector.Role(), new(true)}
	} else if id := c.Elector.Leader(); id != "" {
		info = election{id, c.Elector.Role(), new(false)}
	}
	reply(w, http.StatusOK, map[string]election{"leaderElection": info})
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
