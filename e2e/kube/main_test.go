// Package kube_test checks the lease and configmap backends, and the election
// on them, against a real API server.
package kube_test

import (
	"flag"
	"os"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the tests mostly wait; the command line overrides this
	os.Exit(cluster.Run(m))
}
