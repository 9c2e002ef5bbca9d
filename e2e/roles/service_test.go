// Package roles_test runs real daemons with several roles on real servers.
package roles_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/scheduler"
)

var (
	still = flag.Duration("still", 4*time.Second, "for how long no role may move in a balanced fleet")
	lease = flag.Duration("lease", 6*time.Second, "the lease-duration")
)

func TestMain(m *testing.M) {
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// service is daemons on one backend. Each job appends its name and tick to the journal.
type service struct {
	t *testing.T
	// backend is the part of the leader section that says where the records are.
	backend string
	// ns and args are set on Kubernetes.
	ns      *cluster.Namespace
	args    []string
	journal string
	// config is the path of the one that the next daemon and the command line get.
	config string
	all    []*daemon.Process
}

func onFiles(t *testing.T) *service {
	return &service{t: t, backend: fmt.Sprintf("backend: file, dir: %q", t.TempDir()), journal: filepath.Join(t.TempDir(), "journal")}
}

func onPostgres(t *testing.T) *service {
	return &service{t: t, backend: fmt.Sprintf("backend: postgres, dsn: %q", pgserver.Start(t).DSN()), journal: filepath.Join(t.TempDir(), "journal")}
}

func onKubernetes(t *testing.T) *service {
	return &service{t: t, backend: "backend: configmap", ns: cluster.Shared(t).Namespace(t), journal: filepath.Join(t.TempDir(), "journal")}
}

// configure takes the roles, the main one first, and each job's role.
func (s *service) configure(roles []string, jobs map[string]string) {
	further := ""
	if len(roles) > 1 {
		further = fmt.Sprintf(", roles: [%s]", strings.Join(roles[1:], ", "))
	}
	text := fmt.Sprintf("leader: {%s, role: %s%s, lease-duration: %v, renew-deadline: %v}\njobs:\n", s.backend, roles[0], further, *lease, *lease*2/3)
	for job, role := range jobs {
		command := fmt.Sprintf("echo %s $LEADCRON_TICK >> %s", job, s.journal)
		if role != roles[0] {
			command += `", role: "` + role
		}
		text += fmt.Sprintf("  %s: {schedule: '* * * * * *', catch-up: all, overlap: queue, command: \"%s\"}\n", job, command)
	}
	s.config = daemon.WriteConfig(s.t, s.t.TempDir(), text)
}

// grant gives the daemons the Role that leadcron manifests prints, less the rules that drop picks.
func (s *service) grant(drop func(rbacv1.PolicyRule) bool) {
	if s.ns == nil {
		return
	}
	printed, _ := s.run("manifests", "--image", "example.test/leadcron:1", "-c", s.config)
	for stream := yaml.NewYAMLToJSONDecoder(bytes.NewReader(printed)); ; {
		var role rbacv1.Role
		err := stream.Decode(&role)
		if errors.Is(err, io.EOF) {
			s.t.Fatalf("the manifests have no Role:\n%s", printed)
		}
		must(s.t, err)
		if role.Kind == "Role" {
			s.args = []string{"--kubeconfig", s.ns.Kubeconfig(s.ns.ServiceAccount("service", slices.DeleteFunc(role.Rules, drop)...))}
			return
		}
	}
}

func dropNone(rbacv1.PolicyRule) bool { return false }

func (s *service) run(args ...string) (stdout []byte, stderr string) {
	s.t.Helper()
	var warnings strings.Builder
	cmd := exec.Command(daemon.Leadcron(s.t), args...)
	cmd.Env, cmd.Stderr = []string{"HOME=/nonexistent"}, &warnings
	stdout, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("leadcron %q: %v\n%s%s", args, err, stdout, &warnings)
	}
	return stdout, warnings.String()
}

// operate runs a command on the service's backend, and returns both of its streams.
func (s *service) operate(args ...string) string {
	s.t.Helper()
	stdout, stderr := s.run(slices.Concat(args, s.args, []string{"-c", s.config})...)
	return string(stdout) + stderr
}

func (s *service) status() (status scheduler.Status) {
	s.t.Helper()
	stdout, _ := s.run(slices.Concat([]string{"status", "-o", "json", "-c", s.config}, s.args)...)
	must(s.t, json.Unmarshal(stdout, &status))
	return status
}

func (s *service) start() *daemon.Process { return s.startBinary(daemon.Leadcron(s.t)) }

func (s *service) startBinary(path string) *daemon.Process {
	identity := fmt.Sprint("replica-", len(s.all)+1)
	if s.ns != nil {
		s.ns.CreatePod(identity)
	}
	command := daemon.Run(s.t, s.config, identity, append(slices.Clone(s.args), "--listen", "127.0.0.1:0")...)
	command.Path = path
	p := command.Start(s.t)
	p.Await(s.t, `"listening"`)
	s.all = append(s.all, p)
	return p
}

// shares returns how many roles each running daemon leads by its own log, and how many terms all have begun.
func (s *service) shares() (shares []int, terms int) {
	for _, p := range s.all {
		granted := len(p.Find("leadership granted"))
		terms += granted
		if !p.Ended() {
			shares = append(shares, granted-len(p.Find("leadership revoked")))
		}
	}
	return shares, terms
}

// settle waits for the shares, and then requires that no role moves. It logs how long the first took.
func (s *service) settle(after string, want ...int) {
	s.t.Helper()
	began, terms := time.Now(), 0
	daemon.Eventually(s.t, fmt.Sprint("the shares ", want, " after ", after), func() bool {
		var shares []int
		shares, terms = s.shares()
		return slices.Equal(shares, want)
	})
	s.t.Logf("settled %v after %s", time.Since(began).Round(100*time.Millisecond), after)
	time.Sleep(*still)
	if shares, later := s.shares(); later != terms || !slices.Equal(shares, want) {
		s.t.Fatalf("%d more terms began after %s, and the shares are %v", later-terms, after, shares)
	}
}

// ticks returns those of a job that have run, in order.
func (s *service) ticks(job string) (ticks []time.Time) {
	text, _ := os.ReadFile(s.journal) // it is missing until the first run
	for line := range strings.Lines(string(text)) {
		if instant, found := strings.CutPrefix(line, job+" "); found && strings.HasSuffix(line, "\n") {
			tick, err := time.Parse(time.RFC3339, strings.TrimSpace(instant))
			must(s.t, err)
			ticks = append(ticks, tick)
		}
	}
	slices.SortFunc(ticks, time.Time.Compare)
	return ticks
}

func (s *service) awaitTick(job string) {
	s.t.Helper()
	since := time.Now()
	daemon.Eventually(s.t, "a tick of "+job, func() bool { return slices.ContainsFunc(s.ticks(job), since.Before) })
}

// wantEachTickOnce allows for no gap but a tick that the ledger counts as interrupted.
func (s *service) wantEachTickOnce(job string) {
	s.t.Helper()
	s.awaitTick(job)
	ticks := s.ticks(job)
	missing := int64(ticks[len(ticks)-1].Sub(ticks[0])/time.Second) + 1 - int64(len(ticks))
	if len(slices.Compact(slices.Clone(ticks))) != len(ticks) {
		s.t.Errorf("a tick of %s ran twice: %v", job, ticks)
	}
	for _, status := range s.status().Jobs {
		if status.Name == job && (missing > status.Counts[scheduler.Interrupted] || status.Counts[scheduler.Skipped] > 0) {
			s.t.Errorf("%d ticks of %s did not run, and the ledger counts %v", missing, job, status.Counts)
		}
	}
}
