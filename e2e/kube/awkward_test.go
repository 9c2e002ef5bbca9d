package kube_test

import (
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/internal/testkit/awkward"
)

func TestNoJobsDataStopsAnotherJob(t *testing.T) {
	ctx, w := t.Context(), newWorld(t, "a")
	w.config.WriteBudget = 100 << 20 // so that nothing waits for it
	control := fleet.Lead(t, w.connect(w.config), "a", 101, awkward.Tasks()...).Control
	user := awkward.NewUser(1, control)
	for range 100 {
		must(t, user.Act(ctx))
	}
	must(t, user.CheckPayloads(ctx))
	id, err := control.Trigger(ctx, "idle-0")
	must(t, err)
	if result, err := control.Wait(ctx, id); err != nil || result.Term != 1 {
		t.Errorf("got %+v, %v; want a run in the first term", result, err)
	}
}
