package app_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/testkit/logtest"
)

// kubeconfigElsewhere names a server that is never contacted.
func kubeconfigElsewhere(t *testing.T) string {
	const text = `
current-context: elsewhere
contexts: [{name: elsewhere, context: {cluster: elsewhere, namespace: shop}}]
clusters: [{name: elsewhere, cluster: {server: "https://127.0.0.1:1"}}]
`
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// podFinding pretends to be a pod of the cluster at host and port, with a kubeconfig in KUBECONFIG.
func podFinding(t *testing.T, kubeconfig, host, port string) {
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
}

func TestPodWithAKubeconfigForAnotherServerDoesNotStart(t *testing.T) {
	for name, text := range map[string]string{
		"the election":     "leader: {role: world, backend: lease}",
		"a Kubernetes Job": "leader: {backend: memory}\njobs: {a: {schedule: '-', kubernetes: {from-cron-job: a}}}",
	} {
		path := kubeconfigElsewhere(t)
		podFinding(t, path, "127.0.0.1", "2")
		_, err := app.New(app.Logger(logtest.New(t).Logger), configFile(t, text))
		for _, want := range []string{"leader.cluster", path, "https://127.0.0.1:1"} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want an error with %q", name, err, want)
			}
		}
	}
}

func TestElectionIsHeldInTheClusterThatIsNamed(t *testing.T) {
	const ofKubeconfig, ofPod = "https://127.0.0.1:1", "this pod's service account"
	path := kubeconfigElsewhere(t)
	broken := writeFile(t, filepath.Join(t.TempDir(), "kubeconfig"), "{")
	absent := filepath.Join(t.TempDir(), "absent")
	// With no port, client-go finds no service account, whatever machine this is.
	for name, test := range map[string]struct{ cluster, found, flag, host, port, want string }{
		"kubeconfig":                 {"kubeconfig", path, "", "127.0.0.1", "2", ofKubeconfig},
		"kubeconfig, which is lost":  {"kubeconfig", absent, "", "127.0.0.1", "", "no kubeconfig names a server"},
		"pod":                        {"pod", path, "", "127.0.0.1", "", ofPod},
		"pod, beside a broken file":  {"pod", broken, "", "127.0.0.1", "", ofPod},
		"pod, from an operator's PC": {"pod", path, "", "", "", ofKubeconfig},
		"a flag":                     {"", absent, path, "127.0.0.1", "2", ofKubeconfig},
		"only the pod":               {"", absent, "", "127.0.0.1", "", ofPod},
		"one server for both":        {"", path, "", "127.0.0.1", "1", ofKubeconfig},
		"outside a pod":              {"", path, "", "", "", ofKubeconfig},
	} {
		podFinding(t, test.found, test.host, test.port)
		c, err := config.Parse("c.yaml", []byte("leader: {role: world, backend: lease, cluster: '"+test.cluster+"'}"))
		if err != nil {
			t.Fatal(err)
		}
		var got string
		if opened, err := app.OpenBackend(c.Leader, app.BackendOptions{Kubeconfig: test.flag}); err != nil {
			got = err.Error()
		} else {
			got = backend.Unwrap(opened).Location
			opened.Close()
		}
		if !strings.Contains(got, test.want) || strings.Contains(got, "set leader.cluster") {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestWriteBudgetReachesTheKubernetesBackend(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	c := config.Leader{Backend: "lease", Role: "world", WriteBudget: 4096}
	opened, err := app.OpenBackend(c, app.BackendOptions{Kubeconfig: kubeconfigElsewhere(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	if got := backend.Unwrap(opened).WriteBudget; got != c.WriteBudget {
		t.Errorf("the budget is %d; want %d", got, c.WriteBudget)
	}
}
