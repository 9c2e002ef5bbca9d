package bench

import (
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
)

// floor makes the writes that the protocol must make, and nothing else, from
// one process with client-go's typed clients. It reads nothing and has no rival.
type floor struct {
	*cluster.Namespace
	b           testing.TB
	client      kubernetes.Interface
	lease       *coordinationv1.Lease
	ledger, key *corev1.ConfigMap
}

func newFloor(b testing.TB, c *cluster.Cluster) *floor {
	config := c.Admin()
	config.ContentType, config.DisableCompression = runtime.ContentTypeProtobuf, true
	f := &floor{Namespace: c.Namespace(b), b: b, client: kubernetes.NewForConfigOrDie(config)}
	var err error
	f.lease, err = f.client.CoordinationV1().Leases(f.Name).Create(b.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "lock"}}, metav1.CreateOptions{})
	must(b, err)
	for name, m := range map[string]**corev1.ConfigMap{"ledger": &f.ledger, "key": &f.key} {
		*m, err = f.client.CoreV1().ConfigMaps(f.Name).Create(b.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		must(b, err)
	}
	return f
}

func (f *floor) writeLease() {
	f.lease.ManagedFields, f.lease.Spec.RenewTime = nil, new(metav1.NowMicro())
	lease, err := f.client.CoordinationV1().Leases(f.Name).Update(f.b.Context(), f.lease, metav1.UpdateOptions{})
	must(f.b, err)
	f.lease = lease
}

func (f *floor) write(m *corev1.ConfigMap, size int) {
	m.ManagedFields, m.Data = nil, map[string]string{"data": time.Now().String() + strings.Repeat("x", size)}
	written, err := f.client.CoreV1().ConfigMaps(f.Name).Update(f.b.Context(), m, metav1.UpdateOptions{})
	must(f.b, err)
	*m = *written
}

const smallLedger = 600

// handover times a release, its watch event and an acquisition.
func (f *floor) handover(backend string) time.Duration {
	events, err := f.client.CoordinationV1().Leases(f.Name).Watch(f.b.Context(), metav1.ListOptions{ResourceVersion: f.lease.ResourceVersion})
	must(f.b, err)
	return f.time(events, backend, func() {
		var wg sync.WaitGroup
		if backend == "configmap" {
			wg.Go(func() { f.write(f.key, 0) })
		}
		f.write(f.ledger, smallLedger)
		wg.Wait()
		f.writeLease()
	})
}

// death times the kubelet's report, its watch event and an acquisition.
func (f *floor) death(backend string) time.Duration {
	f.CreatePod("pod")
	defer f.RemovePod("pod")
	report, version := deathReport(f.b, f.Namespace, "pod")
	events, err := f.client.CoreV1().Pods(f.Name).Watch(f.b.Context(), metav1.ListOptions{ResourceVersion: version})
	must(f.b, err)
	return f.time(events, backend, report)
}

func (f *floor) time(events watch.Interface, backend string, cause func()) time.Duration {
	defer events.Stop()
	time.Sleep(settle)
	began := time.Now()
	cause()
	<-events.ResultChan()
	f.writeLease()
	if backend == "configmap" {
		f.write(f.key, 0)
	}
	f.write(f.ledger, smallLedger)
	return time.Since(began)
}

// deathReport returns the one write by which a kubelet says that a pod's container has ended.
func deathReport(b testing.TB, ns *cluster.Namespace, name string) (report func(), version string) {
	pods := ns.Client.CoreV1().Pods(ns.Name)
	pod, err := pods.Get(b.Context(), name, metav1.GetOptions{})
	must(b, err)
	return func() {
		pod.Status.Conditions[0].Status = corev1.ConditionFalse
		// The API cuts the time to seconds, and a death must come after the grant.
		ended := metav1.NewTime(time.Now().Add(time.Second))
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, FinishedAt: ended}}
		_, err := pods.UpdateStatus(b.Context(), pod, metav1.UpdateOptions{})
		must(b, err)
	}, pod.ResourceVersion
}
