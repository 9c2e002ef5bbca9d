package app

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/pgdsn"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/file"
	"github.com/leadcron/leadcron/leader/kube"
	"github.com/leadcron/leadcron/leader/memory"
)

// BackendOptions is what a config file does not say about its backend.
type BackendOptions struct {
	// Kubeconfig is a file's path. It beats REST. With neither, client-go's usual
	// rules find a kubeconfig, and in a pod leader.cluster says whether it is used.
	Kubeconfig string
	// REST is the program's own way to reach Kubernetes, or nil.
	REST *rest.Config
	// Postgres is postgres.New, or nil in a program that does not link pgx.
	Postgres func(dsn, role string) (*leader.Backend, error)
	// ConfigFile, unless it is empty, is the path that the config was read from. The file
	// backend's default role is then refused if another service uses it.
	ConfigFile string
	// Log is told when a pod uses a kubeconfig. It may be nil.
	Log *slog.Logger
}

func inPod() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// identityOf returns the configured identity or the pod's name, else "".
func identityOf(c config.Leader) string {
	identity := cmp.Or(c.Identity, os.Getenv("POD_NAME"))
	if identity == "" && inPod() {
		identity, _ = os.Hostname() // the Elector reports a failure
	}
	return identity
}

// OpenBackend returns the backend that a config names, as [Module] would choose
// it. A tool can give it to [scheduler.NewControl], and must close it. It does no
// network I/O, and never falls back to another backend. The backend is the main
// role's: its ForRole gives those of the further ones.
func OpenBackend(c config.Leader, o BackendOptions) (*leader.Backend, error) {
	opened, err := openBackend(c, o)
	if err != nil || o.ConfigFile == "" {
		return opened, err
	}
	guarded, _, err := guardDefaultRole(opened, c, o.ConfigFile)
	return guarded, err
}

func openBackend(c config.Leader, o BackendOptions) (*leader.Backend, error) {
	kind := c.Backend
	if kind == "auto" {
		kind = "file"
		if inPod() || o.Kubeconfig != "" || o.REST != nil {
			kind = "configmap"
		}
	}
	if c.Role == "" && kind != "file" && kind != "memory" {
		return nil, fmt.Errorf("leader.role must be given on the %s backend: two services with one default role would starve each other", kind)
	}
	role := cmp.Or(c.Role, defaults.Role)
	switch kind {
	case "memory":
		return memory.New(role), nil
	case "file":
		return file.New(file.Config{Dir: c.Dir, Role: role})
	case "postgres":
		if o.Postgres == nil {
			return nil, errors.New("the postgres backend is not linked into this program: add app.Postgres(postgres.New)")
		}
		return o.Postgres(pgdsn.WithSchema(c.DSN, c.Schema), role)
	case "configmap", "lease":
		return openKube(c, o, kind == "lease")
	}
	return nil, fmt.Errorf("leader.backend %q is not one of auto, configmap, lease, postgres, file and memory", kind)
}

func openKube(c config.Leader, o BackendOptions, leaseOnly bool) (*leader.Backend, error) {
	k := kube.Config{
		REST: o.REST, Role: c.Role, Namespace: c.Namespace, PodNamespace: os.Getenv("POD_NAMESPACE"),
		LeaseOnly: leaseOnly, ConfigMapName: c.ConfigMapName, LeaderIDPrefix: c.LeaderIDPrefix, SpringRole: c.SpringRole,
		NoCreateConfigMap: !c.CreateConfigMap, LeaseName: c.LeaseName,
		Container: c.Container, IgnoreReadiness: !c.RequireReady, WriteBudget: c.WriteBudget,
	}
	if o.REST != nil && o.Kubeconfig == "" {
		return kube.New(k)
	}
	var err error
	k.REST, k.PodNamespace, err = findCluster("a Kubernetes backend", c.Cluster, o)
	if err != nil {
		return nil, err
	}
	return kube.New(k)
}
