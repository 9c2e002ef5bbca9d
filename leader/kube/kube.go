// Package kube keeps a role's lock and ledger in the Kubernetes API.
//
// The lock is a Lease that client-go and fabric8 electors respect. Unless
// [Config.LeaseOnly] is set, the leader also holds the ConfigMap key that
// Spring Cloud Kubernetes' classic election uses. The ledger, its mailbox
// and the history are ConfigMaps. docs/backends.md lists the objects and the rights needed.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/defaults"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/leader"
)

// Config says where a role's objects are. In a pod, only Role must be set.
type Config struct {
	// REST reaches the API server. The default is the pod's service account.
	// It is copied, and its timeout and rate limit are not used. The backend
	// opens connections of its own, unless REST has a Transport.
	REST *rest.Config
	// Role is what the replicas compete for. It has no default, because two
	// services with one role would starve each other.
	Role string

	// Namespace holds the lock and the ledger. The default is PodNamespace.
	Namespace string
	// PodNamespace is where identities are looked up as pods. The default is
	// this pod's namespace; outside a pod it is Namespace, or else "default".
	PodNamespace string

	// LeaseOnly leaves out Spring's classic key: it selects the backend
	// "lease" instead of "configmap". Only then does a leader keep its term
	// while its pod is unready, for up to 15 seconds.
	LeaseOnly bool
	// ConfigMapName is the ConfigMap with Spring's key. The default is "leaders".
	ConfigMapName string
	// LeaderIDPrefix and SpringRole make up that key. The default is "leader.id.".
	LeaderIDPrefix string
	// SpringRole is the role as Spring spells it. Unlike Role, it is in no object's
	// name, so it may have capitals and underscores. The default is Role.
	SpringRole string
	// NoCreateConfigMap makes replicas wait for that ConfigMap if it is missing.
	NoCreateConfigMap bool
	// LeaseName names the Lease and, with suffixes such as "-ledger" added, the
	// role's ConfigMaps. The default is ConfigMapName, a hyphen and Role. If it is
	// set, a further role's Lease has this name, a hyphen and that role.
	LeaseName string

	// Container is the one that this process runs in: its end lets another
	// replica take over before the lease expires. The default is the pod's only
	// container. Naming the wrong one can let two replicas lead at once.
	Container string
	// IgnoreReadiness lets a replica lead while its pod is unready or deleted.
	IgnoreReadiness bool

	// WriteBudget is how many bytes a second the role's ConfigMaps may be
	// written with, together and on average. etcd keeps every write until it is
	// compacted, so a role that writes faster can fill it. Ticks wait for the
	// budget: they start late, and are not missed. The default is 100 KiB.
	WriteBudget int
}

const (
	ledgerSuffix = "-ledger"
	// No suffix is longer than the history's, so a name that has room for that fits all.
	historySuffix = "-history"
	mailboxSuffix = "-mailbox"
	shardSuffix   = "-base-%02d"

	namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// New checks c and returns its backend, without contacting the API server.
func New(c Config) (*leader.Backend, error) {
	ownLeaseName := c.LeaseName
	c.setDefaults()
	if err := c.check(); err != nil {
		return nil, err
	}
	if c.REST == nil {
		inCluster, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("outside a pod, a Kubernetes backend needs a kubeconfig: %w", err)
		}
		c.REST = inCluster
	}
	shared, err := newCluster(c, ownLeaseName)
	if err != nil {
		return nil, err
	}
	store := shared.store(c)
	store.Close = shared.close
	return backend.Wrap(store), nil
}

func (c *Config) setDefaults() {
	if c.PodNamespace == "" {
		own, _ := os.ReadFile(namespaceFile) // missing outside a pod
		c.PodNamespace = cmp.Or(strings.TrimSpace(string(own)), c.Namespace, "default")
	}
	c.Namespace = cmp.Or(c.Namespace, c.PodNamespace)
	c.ConfigMapName = cmp.Or(c.ConfigMapName, defaults.ConfigMapName)
	c.LeaderIDPrefix = cmp.Or(c.LeaderIDPrefix, defaults.LeaderIDPrefix)
	c.SpringRole = cmp.Or(c.SpringRole, c.Role)
	c.LeaseName = cmp.Or(c.LeaseName, c.ConfigMapName+"-"+c.Role)
	c.WriteBudget = cmp.Or(c.WriteBudget, defaults.WriteBudget)
}

func (c *Config) check() error {
	if c.Role == "" {
		return errors.New("a Kubernetes backend needs a role: name it after the service")
	}
	if err := names.CheckRole(c.Role); err != nil {
		return err
	}
	errs := []error{checkName("namespace", c.Namespace, validation.IsDNS1123Label)}
	if c.PodNamespace != c.Namespace {
		errs = append(errs, checkName("pod namespace", c.PodNamespace, validation.IsDNS1123Label))
	}
	// Each of these names is made from the one before, so only the first fault is told.
	errs = append(errs, cmp.Or(
		checkName("ConfigMap name", c.ConfigMapName, validation.IsDNS1123Subdomain),
		checkName("lease name", c.LeaseName, validation.IsDNS1123Subdomain),
		checkName("history's name", c.LeaseName+historySuffix, validation.IsDNS1123Subdomain),
	))
	errs = append(errs, checkName("leader ID key", c.LeaderIDPrefix+c.SpringRole, validation.IsConfigMapKey))
	if c.Container != "" {
		errs = append(errs, checkName("container name", c.Container, validation.IsDNS1123Label))
	}
	if c.WriteBudget < 0 {
		errs = append(errs, fmt.Errorf("write budget %d is negative", c.WriteBudget))
	}
	return errors.Join(errs...)
}

// checkName applies one of Kubernetes' rules for names.
func checkName(what, value string, rule func(string) []string) error {
	if faults := rule(value); len(faults) > 0 {
		return fmt.Errorf("%s %.80q is not valid: %s", what, value, faults[0])
	}
	return nil
}
