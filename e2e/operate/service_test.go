package operate_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

const (
	name  = "billing"
	token = "opensesame"
)

// service is the printed manifests, applied. Its daemons and its command line
// have the ServiceAccount's token and the ConfigMap's config, and nothing more.
type service struct {
	*cluster.Namespace
	t                  *testing.T
	config, kubeconfig string
}

// deploy lets adjust, if given, change the Role first.
func deploy(t *testing.T, config string, adjust func(*rbacv1.Role)) *service {
	t.Parallel()
	s := &service{Namespace: cluster.Shared(t).Namespace(t), t: t}
	printed := leadcron(t, 0, "manifests", "--image", "example.test/leadcron:1", "--name", name, "-c", daemon.WriteConfig(t, t.TempDir(), config))
	admin, err := client.New(s.Admin(), client.Options{})
	must(t, err)
	for stream := yaml.NewYAMLToJSONDecoder(bytes.NewReader(printed)); ; {
		var object unstructured.Unstructured
		if err := stream.Decode(&object); errors.Is(err, io.EOF) {
			break
		} else {
			must(t, err)
		}
		object.SetNamespace(s.Name)
		if object.GetKind() == "RoleBinding" && adjust != nil {
			role := s.role()
			adjust(role)
			must(t, admin.Update(t.Context(), role))
		}
		must(t, admin.Create(t.Context(), &object, client.FieldValidation("Strict")))
	}
	s.AwaitRight(name, s.role().Rules[0])

	applied, err := s.Client.CoreV1().ConfigMaps(s.Name).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	s.config, s.kubeconfig = daemon.WriteConfig(t, t.TempDir(), applied.Data["leadcron.yaml"]), s.Kubeconfig(s.Token(name))
	return s
}

func (s *service) role() *rbacv1.Role {
	role, err := s.Client.RbacV1().Roles(s.Name).Get(s.t.Context(), name, metav1.GetOptions{})
	must(s.t, err)
	return role
}

func leadcron(t *testing.T, status int, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(daemon.Leadcron(t), args...)
	cmd.Env, cmd.Stderr = []string{"HOME=/nonexistent"}, &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("leadcron %q: %v, want status %d\n%s%s", args, err, status, out, &stderr)
	}
	return out
}

// ask runs a command with -o json.
func ask[T any](s *service, status int, args ...string) (answer T) {
	s.t.Helper()
	must(s.t, json.Unmarshal(leadcron(s.t, status, append(args, "-c", s.config, "--kubeconfig", s.kubeconfig, "-o", "json")...), &answer))
	return answer
}

type replica struct {
	*daemon.Process
	t   *testing.T
	url string
}

func (s *service) start(identity string) replica {
	command := daemon.Run(s.t, s.config, identity, "--kubeconfig", s.kubeconfig, "--listen", "127.0.0.1:0")
	command.Env = []string{"LEADCRON_TOKEN=" + token}
	p := command.Start(s.t)
	return replica{p, s.t, "http://" + p.Await(s.t, `"listening"`).Str("address")}
}

// call makes a request such as "GET /", and returns the body.
func (r replica) call(request, token string, status int) string {
	r.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, nil)
	must(r.t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(req)
	must(r.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		r.t.Fatalf("%s on %s: %s %s %v, want status %d", request, r.Name, response.Status, body, err, status)
	}
	return string(body)
}

// file is where a job's command writes.
func (s *service) file(name string) string { return filepath.Join(filepath.Dir(s.config), name) }

// awaitEvent returns leadcron's Event with that reason about the named object.
func (s *service) awaitEvent(object, reason string) (event corev1.Event) {
	s.t.Helper()
	daemon.Eventually(s.t, "the Event "+reason+" about "+object, func() bool {
		list, err := s.Client.CoreV1().Events(s.Name).List(s.t.Context(), metav1.ListOptions{
			FieldSelector: "source=leadcron,involvedObject.name=" + object + ",reason=" + reason,
		})
		if must(s.t, err); len(list.Items) > 0 {
			event = list.Items[0]
		}
		return len(list.Items) > 0
	})
	return event
}
