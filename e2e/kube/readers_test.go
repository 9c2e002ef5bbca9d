package kube_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/kube"
	"github.com/leadcron/leadcron/scheduler"
)

func (w *world) connect(c kube.Config) *leader.Backend {
	w.t.Helper()
	b, err := kube.New(c)
	must(w.t, err)
	w.t.Cleanup(b.Close)
	return b
}

func TestRightToWriteTheMailboxIsNeededAndEnoughToPause(t *testing.T) {
	w := newWorld(t, "a")
	a := fleet.Lead(t, w.connect(w.config), "a", 2)
	must(t, a.Control.Resume(t.Context(), "idle-0")) // this makes the mailbox

	config := w.config
	config.REST = w.ServiceAccount("reader", allow("coordination.k8s.io", "leases", nil, "get"), allow("", "configmaps", nil, "get"))
	reader := scheduler.NewControl(w.connect(config))
	wantRefusal := func(err error, right string) {
		t.Helper()
		if !errors.Is(err, scheduler.ErrRefused) || errors.Is(err, scheduler.ErrUnsure) || !strings.Contains(err.Error(), right) {
			t.Fatalf("got %v; want a refusal that names %q", err, right)
		}
	}
	wantRefusal(reader.Pause(t.Context(), "idle-0"), "update configmaps "+w.Name+"/"+leaseName+"-mailbox")
	w.Grant("reader", allow("", "configmaps", []string{leaseName + "-mailbox"}, "update"))
	must(t, reader.Pause(t.Context(), "idle-0"))

	a.Stop()
	must(t, reader.Pause(t.Context(), "idle-1"))
	fleet.WantPaused(t, reader, "idle-0", "idle-1")
	b := fleet.Lead(t, w.connect(w.config), "b", 2)
	must(t, b.Control.Resume(t.Context(), "idle-0")) // its answer comes after the waiting pause's
	fleet.WantPaused(t, reader, "idle-1")
}
