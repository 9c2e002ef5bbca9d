package kube_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

var adminsLabels = map[string]string{"team": "platform"}

func (w *world) createConfigMap(name string, data map[string]string) {
	w.t.Helper()
	_, err := w.maps.Create(w.t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: adminsLabels}, Data: data,
	}, metav1.CreateOptions{})
	must(w.t, err)
}

// schedule runs a Scheduler on the replica until the test ends.
func (w *world) schedule(r replica, jobs ...scheduler.Job) {
	w.t.Helper()
	s, err := scheduler.New(scheduler.Config{Candidate: leader.NewCandidate(r.Bus), Backend: r.backend, Identity: r.Identity, Log: r.Log})
	must(w.t, err)
	must(w.t, s.Set(jobs...))
	var wg sync.WaitGroup
	w.t.Cleanup(wg.Wait)
	wg.Go(func() {
		err := s.Run(w.t.Context())
		if w.t.Context().Err() == nil {
			w.t.Errorf("the scheduler gave up: %v", err)
		}
	})
}

func TestRoleWithoutCreateWorksOnObjectsMadeEmptyBeforehand(t *testing.T) {
	w := newWorld(t, "a", "b")
	_, err := w.leases.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName}}, metav1.CreateOptions{})
	must(t, err)
	for _, name := range mapNames() {
		w.createConfigMap(name, nil)
	}
	w.config.REST = w.ServiceAccount("strict", useLease, useMaps, readPods)

	a := w.start(fleet.Patient("a"))
	control := scheduler.NewControl(a.backend)
	_, err = control.Status(t.Context())
	must(t, err)
	nothing := func(context.Context, scheduler.Run) error { return nil }
	jobs := []scheduler.Job{{Name: "tick", Schedule: schedule.FixedRate(time.Second), Func: nothing}}
	for i := range 100 {
		jobs = append(jobs, scheduler.Job{Name: fmt.Sprint("idle-", i), Schedule: schedule.MustParse("-"), Func: nothing})
	}
	w.schedule(a, jobs...)
	a.AwaitGrant()
	w.Await("the ledger to get a base", func() bool {
		return strings.Contains(w.configMap(ledgerName).Data["ledger.json"], `"base":true`)
	})
	must(t, control.Pause(t.Context(), "idle-0"))
	w.Await("a run in the history", func() bool { return strings.Contains(w.configMap(historyName).Data["history.json"], "tick") })
	a.Stop()
	w.start(fleet.Patient("b")).AwaitGrant()

	if loud := a.Lines("level=ERROR"); len(loud) > 0 {
		t.Errorf("a logged %q", loud)
	}
	if labels := w.configMap(ledgerName).Labels; !maps.Equal(labels, adminsLabels) {
		t.Errorf("the ledger's labels became %v", labels)
	}
}

func TestLedgerThatIsDamagedRatherThanEmptyIsNeverOverwritten(t *testing.T) {
	for name, data := range map[string]map[string]string{
		"empty text":         {"ledger.json": ""},
		"cut short":          {"ledger.json": `{"format":1,"term":`},
		"under a wrong name": {"backup.json": `{"format":1,"term":3}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "a")
			w.createConfigMap(ledgerName, data)
			w.start(fleet.Patient("a")).AwaitLine("level=ERROR", "ledger")
			linger()
			w.WantTerms()
			if got := w.configMap(ledgerName).Data; !maps.Equal(got, data) {
				t.Errorf("the ledger became %q", got)
			}
		})
	}
}
