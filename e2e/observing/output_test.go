// Package observing_test checks what real daemons keep of their runs' output, and the spans that they export.
package observing_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
)

func TestMain(m *testing.M) {
	defer daemon.RemoveBinaries()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// operate returns both streams of a command, whatever its exit status.
func operate(t *testing.T, binary, config string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), binary, append(args, "-c", config)...)
	cmd.Env = []string{"HOME=/nonexistent"}
	printed, _ := cmd.CombinedOutput()
	return string(printed)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.2000s", part, text)
		}
	}
}

const outputJobs = `
log: {format: json, level: info}
jobs:
  noisy: {fixed-rate: 1d, command: 'seq 10000; printf "\033[2J\000\377\tdisk full\n"; exit 3'}
  raw: {fixed-rate: 1d, command: 'echo "{\"own\": \"line\"}"', output: raw}
  secret: {fixed-rate: 1d, command: 'echo hunter2; exit 1', keep-output: false}
  call: {fixed-rate: 1d, http: {url: %q}}
`

func TestLogsShowsWhatCommandsAndRepliesSaid(t *testing.T) {
	for name, leader := range map[string]func(*testing.T) string{
		"file": func(*testing.T) string { return "leader: {backend: file}" },
		"postgres": func(t *testing.T) string {
			return fmt.Sprintf("leader: {role: r, backend: postgres, dsn: %q}", pgserver.Start(t).DSN())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				http.Error(w, "no such customer", http.StatusInternalServerError)
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done() // the reply never ends
			}))
			defer service.Close()
			config := daemon.WriteConfig(t, t.TempDir(), leader(t)+fmt.Sprintf(outputJobs, service.URL))
			leadcron := daemon.Leadcron(t)
			p := daemon.Command{Name: "a", Path: leadcron, Args: []string{"run", "-c", config}}.Start(t)
			p.AwaitNth(t, 3, "run failed")
			if run := p.Await(t, "job output", "disk full").Str("run"); !strings.HasPrefix(run, "noisy@") {
				t.Errorf("the line's run is %q", run)
			}
			if p.Await(t, `{"own": "line"}`).Str("own") != "line" || len(p.Find("job output", `"job":"raw"`)) > 0 {
				t.Error("the raw line was changed, or logged too")
			}
			p.Stop(t)

			wantIn(t, operate(t, leadcron, config, "logs", "noisy"), "beginning of its output is not kept", "\n10000\n\\x1b[2J\uFFFD\uFFFD\tdisk full\n")
			wantIn(t, operate(t, leadcron, config, "logs", "raw"), `{"own": "line"}`)
			wantIn(t, operate(t, leadcron, config, "logs", "call", "-o", "json"), `"text": "no such customer\n"`)
			secret := operate(t, leadcron, config, "logs", "secret") + operate(t, leadcron, config, "history", "secret", "-o", "json")
			wantIn(t, secret, "there is no output", "exit status 1")
			if strings.Contains(secret, "hunter2") {
				t.Errorf("the output was kept:\n%s", secret)
			}
		})
	}
}
