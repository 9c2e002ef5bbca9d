//go:build unix

// Package example_test walks through examples/leader-election on a real API server.
package example_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

func TestMain(m *testing.M) {
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

// service is the example's deployment, with the rights that its manifests give it.
type service struct {
	*cluster.Namespace
	t          *testing.T
	kubeconfig string
}

func deploy(t *testing.T) service {
	t.Parallel()
	manifests, err := os.Open("../../examples/leader-election/deploy/rbac.yaml")
	must(t, err)
	defer manifests.Close()
	var role rbacv1.Role
	for documents := yaml.NewYAMLToJSONDecoder(manifests); role.Kind != "Role"; {
		must(t, documents.Decode(&role))
	}
	ns := cluster.Shared(t).Namespace(t)
	return service{ns, t, ns.Kubeconfig(ns.ServiceAccount("example", role.Rules...))}
}

func (s service) key() string {
	s.t.Helper()
	m, err := s.Client.CoreV1().ConfigMaps(s.Name).Get(s.t.Context(), "leader", metav1.GetOptions{})
	must(s.t, err)
	return m.Data["leader.id.world"]
}

type replica struct {
	*daemon.Process
	t   *testing.T
	url string
}

func (s service) start(pod string) replica {
	s.t.Helper()
	s.CreatePod(pod)
	p := daemon.Command{
		Name: pod, Path: daemon.Build(s.t, "examples/leader-election"), Dir: s.t.TempDir(),
		Args: []string{"--listen", "127.0.0.1:0", "--identity", pod, "--kubeconfig", s.kubeconfig},
	}.Start(s.t)
	_, address, _ := strings.Cut(p.Await(s.t, "listening address=").Text, "address=")
	return replica{p, s.t, "http://" + address}
}

// ask returns the status and the body.
func (r replica) ask(method, path string) string {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, nil)
	must(r.t, err)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	must(r.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(r.t, err)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func (r replica) want(method, path, answer string) {
	r.t.Helper()
	if got := r.ask(method, path); got != answer {
		r.t.Fatalf("%s %s to %s gave %q; want %q", method, path, r.Name, got, answer)
	}
}

func (r replica) await(path, answer string) {
	r.t.Helper()
	daemon.Eventually(r.t, r.Name+" to answer "+answer, func() bool { return strings.TrimSpace(r.ask("GET", path)) == answer })
}

func (r replica) awaitLead() {
	r.t.Helper()
	r.await("/", "200 I am '"+r.Name+"' and I am the leader of the 'world'")
}

func (r replica) wantFollower() {
	r.t.Helper()
	r.want("GET", "/", "200 I am '"+r.Name+"' but I am not a leader of the 'world'")
	r.want("PUT", "/", "400 Cannot revoke leadership because '"+r.Name+"' is not a leader")
}

func (r replica) yield() {
	r.t.Helper()
	r.want("PUT", "/", "200 Leadership revoked for '"+r.Name+"'")
	r.wantFollower()
}

func TestLoneReplicaYieldsAndLeadsAgain(t *testing.T) {
	s := deploy(t)
	a := s.start("a")
	a.awaitLead()
	a.Await(t, "INFO granted role=world term=1")
	a.Await(t, "running the leader-only task", "identity=a")
	if key := s.key(); key != "a" {
		t.Errorf("leader.id.world is %q; want a", key)
	}

	a.yield()
	a.Await(t, "INFO revoked role=world", "yielded")
	a.awaitLead()
	a.Await(t, "INFO granted role=world term=2")

	a.Stop(t)
	if key := s.key(); key != "" {
		t.Errorf("leader.id.world is still %q", key)
	}
	if lines := a.Find("ERROR"); len(lines) > 0 {
		t.Errorf("it logged %s", lines[0].Text)
	}
}

func TestTwoReplicasHandOver(t *testing.T) {
	s := deploy(t)
	leader := s.start("a")
	leader.awaitLead()
	follower := s.start("b")
	wantRoles := func() {
		t.Helper()
		leader.awaitLead()
		follower.wantFollower()
		if key := s.key(); key != leader.Name {
			t.Errorf("leader.id.world is %q; want %s", key, leader.Name)
		}
		for _, r := range []replica{leader, follower} {
			r.await("/actuator/info", fmt.Sprintf(`200 {"leaderElection":{"leaderId":%q,"role":"world","isLeader":%t}}`, leader.Name, r == leader))
			for _, probe := range []string{"/actuator/health/liveness", "/actuator/health/readiness"} {
				if got := r.ask("GET", probe); !strings.HasPrefix(got, "200 ") {
					t.Errorf("%s of %s is %q", probe, r.Name, got)
				}
			}
		}
	}
	wantRoles()

	leader.yield()
	leader, follower = follower, leader
	wantRoles()

	leader.Stop(t)
	follower.awaitLead()
	if key := s.key(); key != follower.Name {
		t.Errorf("leader.id.world is %q; want %s", key, follower.Name)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
