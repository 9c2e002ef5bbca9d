package kube

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/leadcron/leadcron/internal/backend"
)

// watcherLabel marks the heads and mailboxes of the roles that one process leads, so
// that one watch follows those and no others. A process with one role does not set it.
const watcherLabel = "leadcron/watcher"

// cluster is what a process's roles share.
type cluster struct {
	// first is the Config of the first role, with its defaults. ownLeaseName is its LeaseName as it was given.
	first        Config
	ownLeaseName string
	// There are two connections, so that a renewal never queues behind a megabyte of ledger.
	election, bulk *client
	pods           *pods
	// watcher is this process's value of watcherLabel.
	watcher string

	mu     sync.Mutex
	leases []*object[*coordinationv1.Lease]
}

func newCluster(c Config, ownLeaseName string) (*cluster, error) {
	election, err := newClient(c.REST)
	if err != nil {
		return nil, err
	}
	bulk, err := newClient(c.REST)
	if err != nil {
		return nil, err
	}
	k := &cluster{
		first: c, ownLeaseName: ownLeaseName, election: election, bulk: bulk, watcher: rand.Text()[:16],
		pods: &pods{client: election, namespace: c.PodNamespace, container: c.Container},
	}
	// A leader that waited for as long as a busy server asks could lose its term.
	election.retryAfter.exempt = k.isForOwnLease
	return k, nil
}

func (k *cluster) close() {
	k.election.close()
	k.bulk.close()
}

func (k *cluster) isForOwnLease(r *http.Request) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.leases, func(lease *object[*coordinationv1.Lease]) bool { return lease.isTargetOf(r) && k.holds(lease) })
}

// holds reports whether this process was last seen to hold a Lease.
func (k *cluster) holds(lease *object[*coordinationv1.Lease]) bool {
	return k.pods.isMember(readLease(lease.remembered()).Incarnation)
}

// furtherRole makes all roles share their watches from now on.
func (k *cluster) furtherRole(role string) (*backend.Store, error) {
	store, err := k.otherRole(role)
	if err == nil {
		k.election.sharesWatches.Store(true)
		k.bulk.sharesWatches.Store(true)
	}
	return store, err
}

func (k *cluster) otherRole(role string) (*backend.Store, error) {
	c := k.first
	c.Role, c.SpringRole, c.LeaseName = role, "", ""
	if k.ownLeaseName != "" {
		c.LeaseName = k.ownLeaseName + "-" + role
	}
	c.setDefaults()
	if err := c.check(); err != nil {
		return nil, err
	}
	return k.store(c), nil
}

// store returns a role's Store, without Close.
func (k *cluster) store(c Config) *backend.Store {
	lease := k.election.lease(c.Namespace, c.LeaseName)
	lease.watchTogether = func(ctx context.Context, seen func(*coordinationv1.Lease) bool) (bool, error) {
		return watchWide(ctx, lease, selection{resource: lease.resource, namespace: lease.namespace}, seen)
	}
	k.mu.Lock()
	k.leases = append(k.leases, lease)
	k.mu.Unlock()

	configMap := func(suffix string) *object[*corev1.ConfigMap] {
		return k.bulk.configMap(c.Namespace, c.LeaseName+suffix)
	}
	leads := func() bool { return k.holds(lease) }
	head, mailbox, history := configMap(ledgerSuffix), configMap(mailboxSuffix), configMap(historySuffix)
	used := access{client: k.bulk, namespace: c.Namespace}
	used.watched = append(used.watched, head, mailbox)
	used.others = append(used.others, history)
	shards := make([]backend.Record[[]byte], backend.ShardCount)
	for i := range shards {
		shard := configMap(fmt.Sprintf(shardSuffix, i))
		used.others = append(used.others, shard)
		shards[i] = newDocument(shard, "base.json")
	}
	store := &backend.Store{
		Kind:          "lease",
		Role:          c.Role,
		Location:      fmt.Sprintf("Lease %s/%s at %s", c.Namespace, c.LeaseName, k.election.server()),
		WriteBudget:   c.WriteBudget,
		WriteOverhead: backend.KubernetesWriteOverhead,
		MaxJobs:       backend.MaxJobs,
		MaxBytes:      backend.KubernetesMaxBytes,
		Lock:          newLock(lease, k.pods),
		Ledger:        k.watchedDocument(head, "ledger.json", leads, false),
		History:       newDocument(history, "history.json"),
		Shards:        shards,
		Mailbox:       k.watchedDocument(mailbox, "mailbox.json", leads, true),
		Rights:        backend.NewRights(used.check),
		DeathDetector: deathDetector{k.pods, k.bulk},
		Announce:      events{k.bulk, k.pods, lease}.create,
		AsGuest:       asGuest,
		ForRole:       k.furtherRole,
		ForReading:    k.otherRole,
	}
	if !c.IgnoreReadiness {
		holder := func() string { return readLease(lease.remembered()).Incarnation }
		store.Readiness = &podReadiness{pods: k.pods, holder: holder, besideSpring: !c.LeaseOnly}
	}
	if !c.LeaseOnly {
		store.Kind = "configmap"
		store.ForeignLock = &springKey{
			configMap:  k.election.configMap(c.Namespace, c.ConfigMapName),
			pods:       k.pods,
			key:        c.LeaderIDPrefix + c.SpringRole,
			annotation: markPrefix + c.Role,
			create:     !c.NoCreateConfigMap,
		}
	}
	return store
}

// watchWide follows an object through a watch that needs the right to list and watch with no
// name. It reports false if that is refused, so that the caller watches by name.
func watchWide[T kind[T]](ctx context.Context, o *object[T], chosen selection, seen func(T) bool) (served bool, _ error) {
	if !o.client.feeds.mayTry(chosen) {
		return false, nil
	}
	err := o.watchIn(ctx, chosen, seen)
	if apierrors.IsForbidden(err) {
		o.client.feeds.noteRefusal(chosen)
		return false, nil
	}
	return true, err
}

// watchedDocument is newDocument for a ConfigMap that the role's leader watches. The leader's
// writes label it. labelFirst is for one that the leader may not have written before it watches.
func (k *cluster) watchedDocument(o *object[*corev1.ConfigMap], key string, leads func() bool, labelFirst bool) backend.Record[[]byte] {
	labelled := selection{resource: o.resource, namespace: o.namespace, labels: watcherLabel + "=" + k.watcher}
	o.watchTogether = func(ctx context.Context, seen func(*corev1.ConfigMap) bool) (served bool, _ error) {
		if !leads() || !o.client.feeds.mayTry(labelled) {
			return false, nil
		}
		if labelFirst {
			k.label(ctx, o)
		}
		// A ConfigMap that is outside the selection may exist, so it is watched by name.
		inSelection := true
		served, err := watchWide(ctx, o, labelled, func(m *corev1.ConfigMap) bool {
			inSelection = exists(m)
			return inSelection && seen(m)
		})
		return served && inSelection, err
	}
	return record[*corev1.ConfigMap, []byte]{
		object: o,
		read:   func(m *corev1.ConfigMap) ([]byte, bool) { return readDocument(m, key) },
		write: func(m *corev1.ConfigMap, value []byte) {
			writeDocument(m, key, value)
			if o.client.sharesWatches.Load() && leads() {
				set(&m.Labels, watcherLabel, k.watcher)
			}
		},
	}
}

// label marks a ConfigMap as this process's to watch, and makes it with no key if it is
// missing. After any fault the ConfigMap is simply watched by name.
func (k *cluster) label(ctx context.Context, o *object[*corev1.ConfigMap]) {
	found, err := o.get(ctx)
	if err != nil || found.Labels[watcherLabel] == k.watcher {
		return
	}
	next := found.DeepCopy()
	if !exists(next) {
		set(&next.Labels, managedByLabel, "leadcron")
	}
	set(&next.Labels, watcherLabel, k.watcher)
	_, _ = o.put(ctx, next)
}
