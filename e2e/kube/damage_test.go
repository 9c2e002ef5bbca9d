package kube_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
)

func TestStoredJobsOutliveADeletedConfigMap(t *testing.T) {
	for suffix, left := range map[string]struct {
		cause string
		jobs  int
	}{"-ledger": {"its head was deleted", 150}, "-base-03": {"part 03 of its base: it is missing", 135}} {
		t.Run(suffix, func(t *testing.T) {
			w := newWorld(t, "a", "b")
			remove := func() { must(t, w.maps.Delete(t.Context(), leaseName+suffix, metav1.DeleteOptions{})) }
			fleet.WantStoredJobsToOutliveDamage(t, w.connect(w.config), remove, left.cause, left.jobs)
		})
	}
}
