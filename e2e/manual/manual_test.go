package manual

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

func TestMain(m *testing.M) {
	defer daemon.RemoveBinaries()
	cluster.Run(m)
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.follow(steps(t, read(t, "../../docs/tutorial.md"))...)
	s.awaitEnd()

	// Only the crash, between terms 2 and 3, may cost a tick: one that was claimed and not yet started.
	var last time.Time
	var lastTerm int
	for _, line := range s.lines("ticks.txt") {
		var stamp, replica string
		var term int
		_, err := fmt.Sscanf(line, "%s on %s in term %d", &stamp, &replica, &term)
		must(t, err)
		tick, err := time.Parse(time.RFC3339, stamp)
		must(t, err)
		gap := tick.Sub(last)
		cutOff := lastTerm == 2 && term == 3 && gap == 4*time.Second
		if lastTerm != 0 && gap != 2*time.Second && !cutOff {
			t.Errorf("%q comes %v after the tick before", line, gap)
		}
		last, lastTerm = tick, term
	}
}

// TestRecipes follows each section of the page, so a new recipe needs no new test.
func TestRecipes(t *testing.T) {
	t.Parallel()
	special := map[string]func(*testing.T, string){
		"Long jobs":              followLongJobs,
		"Per-customer schedules": followGoProgram,
		"GitOps":                 followGitOps,
	}
	for _, section := range strings.Split(read(t, "../../docs/recipes.md"), "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		follow := special[title]
		delete(special, title)
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			if follow != nil {
				follow(t, section)
				return
			}
			s := newShell(t)
			s.follow(steps(t, section)...)
			s.awaitEnd()
		})
	}
	for title := range special {
		t.Errorf("there is no recipe %q", title)
	}
}

func followLongJobs(t *testing.T, section string) {
	s := newShell(t)
	s.follow(steps(t, section)...)
	s.awaitEnd()

	last := 0
	for _, line := range s.lines("pages.txt") {
		var page int
		_, err := fmt.Sscanf(line, "page %d", &page)
		must(t, err)
		if page != last && page != last+1 {
			t.Errorf("%q follows page %d", line, last)
		}
		last = page
	}
}

// followGoProgram differs from the page in the port, and in "go mod tidy", which needs
// the network. The repository's own requirements take its place.
func followGoProgram(t *testing.T, section string) {
	clone, err := filepath.Abs("../..")
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	env := []string{"GOPROXY=off", "GOFLAGS=-mod=mod -buildvcs=false"}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOROOT", "CGO_ENABLED"} {
		value, err := exec.Command("go", "env", name).Output()
		must(t, err)
		env = append(env, name+"="+strings.TrimSpace(string(value)))
	}
	// This go is the toolchain that runs the test, also if the one on PATH had to fetch it.
	useToolchain := `PATH="$GOROOT/bin:$PATH"`
	require := strings.Join([]string{
		fmt.Sprintf("sed -n '/^require (/,/^)/p' %q >> go.mod", filepath.Join(clone, "go.mod")),
		fmt.Sprintf("cp %q .", filepath.Join(clone, "go.sum")),
		"go mod edit -require github.com/leadcron/leadcron@v0.0.0",
		"go list -deps . >/dev/null",
	}, " && ")
	section = strings.NewReplacer("/path/to/leadcron", clone, "127.0.0.1:8080", listener.Addr().String(), "go mod tidy", require).Replace(section)

	s := newShell(t, env...)
	s.expect(useToolchain, "")
	s.follow(steps(t, section)...)
	s.awaitEnd()
}

// followGitOps applies the manifests to a real API server. That has no kubelet, so the
// test copies the ConfigMap into a directory, and runs a replica on it as the pod would.
func followGitOps(t *testing.T, section string) {
	all := steps(t, section)
	needsCluster := slices.IndexFunc(all, func(s step) bool { return strings.HasPrefix(s.command, "kubectl") })
	secondTeam := slices.IndexFunc(all, func(s step) bool { return s.file == "support.jobs.yaml" })
	s := newShell(t)
	s.follow(all[:needsCluster]...)
	s.write(step{file: "wrong.jobs.yaml", text: `jobs: {wrong: {schedule: "0 25 * * *", command: "true"}}`})
	s.expect("leadcron validate; echo $?; rm wrong.jobs.yaml", "…\n…wrong.jobs.yaml…\n…\n2")

	s.expect(fmt.Sprintf(`PATH=%q:"$PATH"`, filepath.Dir(cluster.Kubectl(t))), "")
	namespace := cluster.Shared(t).Namespace(t)
	s.expect(fmt.Sprintf("export KUBECONFIG=%q", namespace.Kubeconfig(namespace.Admin())), "")
	s.follow(all[needsCluster:secondTeam]...)

	mount := t.TempDir()
	updateMount := func() {
		applied, err := namespace.Client.CoreV1().ConfigMaps(namespace.Name).Get(t.Context(), "billing", metav1.GetOptions{})
		must(t, err)
		for name, text := range applied.Data {
			must(t, os.WriteFile(filepath.Join(mount, ".new"), []byte(text), 0o644))
			must(t, os.Rename(filepath.Join(mount, ".new"), filepath.Join(mount, name)))
		}
	}
	updateMount()
	config, kubeconfig := filepath.Join(mount, "leadcron.yaml"), namespace.Kubeconfig(namespace.Token("billing"))
	pod := daemon.Run(t, config, "billing-1", "--kubeconfig", kubeconfig)
	pod.Env = []string{"LEADCRON_TOKEN=secret", "CHAT_WEBHOOK=http://127.0.0.1:1/no-job-fails"}
	pod.Start(t).Await(t, "leadership granted")
	flags := fmt.Sprintf(" -c %q --kubeconfig %q", config, kubeconfig)
	s.expect("leadcron status"+flags, "…\ninvoices 0 6 * * * idle …")
	s.expect("leadcron pause invoices"+flags, "…")

	s.follow(all[secondTeam:]...)
	updateMount()
	s.expect("leadcron status digest"+flags, "…\nbilling billing-1 1 …\n…\ndigest 0 8 * * MON idle …\n…")
	s.expect("leadcron status invoices"+flags, "…\ninvoices 0 6 * * * paused …\n…")
}
