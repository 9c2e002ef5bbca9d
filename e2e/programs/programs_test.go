// Package programs runs what the README and examples/ tell a new user to run.
package programs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

func TestMain(m *testing.M) {
	defer daemon.RemoveBinaries()
	m.Run()
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func example(t *testing.T, name, dir string, args ...string) *daemon.Process {
	t.Helper()
	return daemon.Command{Name: name, Path: daemon.Build(t, "examples/"+name), Dir: dir, Args: args}.Start(t)
}

// inOrder fails the test unless the output has the texts in this order.
func inOrder(t *testing.T, p *daemon.Process, texts ...string) {
	t.Helper()
	rest := p.Tail(len(p.Lines()))
	for _, text := range texts {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("the output lacks %q, or has it too early", text)
		}
	}
}

func TestREADMEShowsTheQuickstart(t *testing.T) {
	_, program, _ := strings.Cut(read(t, "examples/quickstart/main.go"), "\n")
	if !strings.Contains(read(t, "README.md"), "```go\n"+program+"```") {
		t.Error("the README's program is not examples/quickstart/main.go")
	}
}

// This example gives no role, which a pod needs.
func TestExampleThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	p := daemon.Command{Name: "listeners", Path: daemon.Build(t, "examples/listeners"), Dir: t.TempDir(), Env: []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}}.Start(t)
	if status := p.Wait(t); status != 1 {
		t.Errorf("the exit status is %d, want 1", status)
	}
	p.Await(t, "leader.role must be given")
}

func TestExamplesRunAndStopCleanly(t *testing.T) {
	for name, want := range map[string]struct{ running, afterStop []string }{
		"quickstart":     {running: []string{"leadership granted", "billing for"}},
		"injection":      {[]string{"mailer connected", "sent the digest"}, []string{"mailer closed"}},
		"fencing":        {running: []string{"paid payout@", "answer was lost", "already paid payout@"}},
		"without-fx":     {[]string{"report for"}, []string{"leadership revoked"}},
		"yaml-schedules": {running: []string{"running sync"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if name == "yaml-schedules" {
				daemon.WriteConfig(t, dir, read(t, "examples/yaml-schedules/leadcron.yaml"))
			}
			p := example(t, name, dir)
			p.Await(t, want.running[len(want.running)-1])
			p.Stop(t)
			inOrder(t, p, append(want.running, want.afterStop...)...)
		})
	}
}

func TestListenersHandOver(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := example(t, "listeners", dir)
	first.Await(t, "consuming in term 1")
	second := example(t, "listeners", dir)
	second.Await(t, "the leader is")
	first.Stop(t)
	inOrder(t, first, "granted term 1", "revoked: the replica is shutting down")
	inOrder(t, first, "consumer stopped")
	second.Await(t, "consuming in term 2")
}

func TestSidecarCallsTheService(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	service := example(t, "sidecar", dir, "-listen", "127.0.0.1:0")
	sidecar := daemon.Run(t, daemon.WriteConfig(t, dir, read(t, "examples/sidecar/leadcron.yaml")), "a")
	sidecar.Env = []string{"SERVICE_ADDRESS=" + strings.TrimPrefix(service.Await(t, "listening on").Text, "listening on ")}
	sidecar.Start(t).Await(t, "run succeeded")
	service.Await(t, `reindexing for "reindex@`, `in term "1"`)
}

func TestSecondDaemonTakesOverTheExampleConfig(t *testing.T) {
	t.Parallel()
	config := daemon.WriteConfig(t, t.TempDir(), read(t, "examples/leadcron.yaml"))
	first := daemon.Start(t, config, "a")
	first.Await(t, "ran on a in term 1")
	second := daemon.Start(t, config, "b")
	second.Await(t, "b is alive")
	first.Stop(t)
	second.Await(t, "ran on b in term 2")
}

func TestDaemonWarnsOfAConfigOnlyIfItHasNeitherJobsNorTasks(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]int{
		"leader: {role: idle}":             1,
		"tasks: {mail: {command: 'true'}}": 0,
	} {
		p := daemon.Start(t, daemon.WriteConfig(t, t.TempDir(), config), "a")
		p.Await(t, "leadership granted")
		p.Stop(t)
		if got := len(p.Find("the config has no jobs")); got != want {
			t.Errorf("%s: %d warnings, want %d", config, got, want)
		}
	}
}
