//go:build linux

// Package failover_test takes three real daemons through failovers and bad input.
package failover_test

import (
	"flag"
	"os"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/rig"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the tests mostly wait; the command line overrides this
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

func onFileAndConfigMap(t *testing.T, test func(*testing.T, rig.Site)) {
	t.Parallel()
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		test(t, rig.File(t, t.TempDir()))
	})
	t.Run("configmap", func(t *testing.T) {
		t.Parallel()
		ns := cluster.Shared(t).Namespace(t)
		test(t, rig.Kubernetes(t, ns, "configmap", ns.Admin()))
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
