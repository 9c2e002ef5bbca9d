package app_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
)

func TestHTTPJobIsCalledAgainWithItsCheckpointAlsoByTheNextLeader(t *testing.T) {
	calls := make(chan http.Header, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls <- r.Header
		done, _ := strconv.Atoi(r.Header.Get("Leadcron-Checkpoint"))
		if done == 1 {
			w.Header().Set("Retry-After", "3600")
		}
		if done < 3 {
			w.Header().Set("Leadcron-Checkpoint", strconv.Itoa(done+1))
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "leadcron.yaml")
	text := fmt.Sprintf("leader: {backend: file}\njobs: {export: {fixed-rate: 1h, on-interrupt: resume, http: {url: %q}}}", server.URL)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}

	var seen []string
	runIDs, keys := map[string]bool{}, map[string]bool{}
	for range 2 {
		replica := fxtest.New(t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, app.ConfigFile(path)).RequireStart()
		for range 2 {
			call := <-calls
			seen = append(seen, "term "+call.Get("Leadcron-Term")+" after "+call.Get("Leadcron-Checkpoint"))
			runIDs[call.Get("Leadcron-Run-Id")], keys[call.Get("Idempotency-Key")] = true, true
		}
		replica.RequireStop()
	}
	want := []string{"term 1 after ", "term 1 after 1", "term 2 after 2", "term 2 after 3"}
	if !slices.Equal(seen, want) || len(runIDs) != 1 || len(keys) != 4 {
		t.Errorf("the calls were %q, with the IDs %v and the keys %v", seen, runIDs, keys)
	}
}

func TestHTTPJobIsRetriedNoSoonerThanItsServiceAsks(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	var control *scheduler.Control
	text := fmt.Sprintf("jobs: {export: {fixed-rate: 24h, retries: 1, http: {url: %q}}}", server.URL)
	began := time.Now()
	replica := fxtest.New(t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, inMemory(), configFile(t, text), fx.Populate(&control))
	defer replica.RequireStart().RequireStop()

	for ; time.Since(began) < time.Minute; time.Sleep(10 * time.Millisecond) {
		status, err := control.Status(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if len(status.Jobs) > 0 && len(status.Jobs[0].Retrying) > 0 {
			if wait := status.Jobs[0].Retrying[0].Next.Sub(began); wait < time.Hour || wait > time.Hour+2*time.Minute {
				t.Errorf("the retry comes after %v", wait)
			}
			return
		}
	}
	t.Error("no retry waits")
}
