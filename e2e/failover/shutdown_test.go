//go:build linux

package failover_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

// This file is about a shutdown that reaches a run's worker as well, as under systemd or beside a sidecar.

// worker is what does the work of a job's first run. A later run succeeds at once.
type worker struct {
	// action is the job's key for it.
	action string
	// await returns when the first run is under way, and stop ends the worker as SIGTERM does.
	await, stop func()
}

// commandWorker runs script once it has written its process ID.
func commandWorker(script string) func(*testing.T, string) worker {
	return func(t *testing.T, dir string) worker {
		var pid int
		return worker{
			action: fmt.Sprintf("command: %q", "[ -e pid ] && exit; "+script),
			await: func() {
				daemon.Eventually(t, "the command to start", func() bool {
					text, _ := os.ReadFile(filepath.Join(dir, "pid")) // it may not exist yet
					pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
					return pid > 0
				})
			},
			stop: func() { must(t, syscall.Kill(-pid, syscall.SIGTERM)) },
		}
	}
}

// serviceWorker calls begin for the first request, and drops its connection at the stop.
func serviceWorker(begin func(http.ResponseWriter)) func(*testing.T, string) worker {
	return func(t *testing.T, _ string) worker {
		called, stopped := make(chan struct{}, 1), make(chan struct{})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Leadcron-Term") != "1" {
				return
			}
			begin(w)
			called <- struct{}{}
			select {
			case <-stopped:
			case <-r.Context().Done():
			}
			panic(http.ErrAbortHandler)
		}))
		t.Cleanup(server.Close)
		return worker{action: fmt.Sprintf("http: {url: %q}", server.URL), await: func() { <-called }, stop: func() { close(stopped) }}
	}
}

var workers = map[string]func(t *testing.T, dir string) worker{
	"a command dies of the signal": commandWorker("echo $$ > pid; exec sleep 600"),
	"a command exits with 143":     commandWorker("trap 'exit 143' TERM; echo $$ > pid; while :; do sleep 0.1; done"),
	"a service gives no reply":     serviceWorker(func(http.ResponseWriter) {}),
	"a service's reply breaks off": serviceWorker(func(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }),
}

const resumingJob = "leader: {backend: file}\nshutdown-grace: 5m\njobs:\n  export:\n    fixed-rate: 1h\n    on-interrupt: resume\n    %s\n"

// startWith returns a daemon whose first run is under way.
func startWith(t *testing.T, newWorker func(*testing.T, string) worker) (_ *daemon.Process, _ worker, config string) {
	dir := t.TempDir()
	w := newWorker(t, dir)
	config = daemon.WriteConfig(t, dir, fmt.Sprintf(resumingJob, w.action))
	replica := daemon.Start(t, config, "a")
	w.await()
	return replica, w, config
}

// wantResumed waits for the end of a daemon that was sent SIGTERM, and starts the next.
func wantResumed(t *testing.T, stopping *daemon.Process, config string) {
	t.Helper()
	stopping.Wait(t)
	interrupted := stopping.Await(t, "run interrupted")
	next := daemon.Start(t, config, "b")
	if got, want := next.Await(t, "run succeeded").Str("run"), interrupted.Str("run"); got != want {
		t.Errorf("the next leader ran %s, want %s", got, want)
	}
}

func TestAWorkerThatIsStoppedAroundAShutdownLeavesItsRunInterrupted(t *testing.T) {
	t.Parallel()
	for name, newWorker := range workers {
		t.Run(name+" after the daemon's signal", func(t *testing.T) {
			t.Parallel()
			replica, w, config := startWith(t, newWorker)
			replica.Signal(t, syscall.SIGTERM)
			replica.Await(t, "leadership revoked")
			w.stop()
			wantResumed(t, replica, config)
		})
		t.Run(name+" before the daemon's signal", func(t *testing.T) {
			t.Parallel()
			replica, w, config := startWith(t, newWorker)
			w.stop()
			time.Sleep(200 * time.Millisecond)
			replica.Signal(t, syscall.SIGTERM)
			wantResumed(t, replica, config)
		})
	}
}

func TestAWorkerThatIsStoppedWithNoShutdownFailsItsRun(t *testing.T) {
	t.Parallel()
	for name, newWorker := range workers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			replica, w, _ := startWith(t, newWorker)
			w.stop()
			replica.Await(t, "run failed")
		})
	}
}

func TestACommandThatFailsByItselfDuringAShutdownHasFailed(t *testing.T) {
	t.Parallel()
	replica, _, config := startWith(t, commandWorker("echo $$ > pid; until [ -e fail ]; do sleep 0.1; done; exit 1"))
	replica.Signal(t, syscall.SIGTERM)
	replica.Await(t, "leadership revoked")
	must(t, os.WriteFile(filepath.Join(filepath.Dir(config), "fail"), nil, 0o600))
	replica.Await(t, "run failed")
}

func TestAKilledDaemonLeavesNoCheckpointFile(t *testing.T) {
	t.Parallel()
	replica, _, config := startWith(t, commandWorker(`echo "$LEADCRON_CHECKPOINT" > path; echo $$ > pid; exec sleep 600`))
	path, err := os.ReadFile(filepath.Join(filepath.Dir(config), "path"))
	must(t, err)
	dir := filepath.Dir(string(path))
	_, err = os.Stat(dir)
	must(t, err)
	replica.Kill()
	daemon.Eventually(t, dir+" to be removed", func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	})
}
