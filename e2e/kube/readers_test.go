package kube_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/kube"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestRequestOfAUserWhoMayOnlyReadIsRefusedWithTheMissingRight(t *testing.T) {
	w := newWorld(t, "a")
	connect := func(c kube.Config) *leader.Backend {
		b, err := kube.New(c)
		must(t, err)
		t.Cleanup(b.Close)
		return b
	}
	own, events := connect(w.config), bus.New(nil)
	elector, err := leader.NewElector(own, events, fleet.Patient("a"))
	must(t, err)
	s, err := scheduler.New(scheduler.Config{Candidate: leader.NewCandidate(events), Backend: own, Identity: "a"})
	must(t, err)
	must(t, s.Set(scheduler.Job{Name: "job", Schedule: schedule.MustParse("-"), Func: func(context.Context, scheduler.Run) error { return nil }}))
	leading, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = elector.Run(leading) })
	running.Go(func() { _ = s.Run(leading) })
	cluster.Eventually(t, "the leader to take a request", func() bool { return scheduler.NewControl(own).Pause(t.Context(), "job") == nil })
	must(t, scheduler.NewControl(own).Resume(t.Context(), "job")) // this one makes the mailbox, if the first came too early

	config := w.config
	config.REST = w.ServiceAccount("reader", allow("coordination.k8s.io", "leases", nil, "get"), allow("", "configmaps", nil, "get"))
	reader := scheduler.NewControl(connect(config))
	wantRefusal := func(err error, right string) {
		t.Helper()
		if !errors.Is(err, scheduler.ErrRefused) || errors.Is(err, scheduler.ErrUnsure) || !strings.Contains(err.Error(), right) {
			t.Fatalf("got %v; want a refusal that names %q", err, right)
		}
	}
	wantRefusal(reader.Pause(t.Context(), "job"), "update configmaps "+w.Name+"/"+leaseName+"-mailbox")
	w.Grant("reader", allow("", "configmaps", []string{leaseName + "-mailbox"}, "update"))
	must(t, reader.Pause(t.Context(), "job"))

	stop()
	running.Wait()
	wantRefusal(reader.Resume(t.Context(), "job"), "update configmaps "+w.Name+"/"+ledgerName)
}
