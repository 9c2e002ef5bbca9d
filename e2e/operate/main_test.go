// Package operate_test checks what an operator uses: the printed manifests, the
// command line, the HTTP API, Events and the alert rules.
package operate_test

import (
	"flag"
	"os"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // the tests mostly wait; the command line overrides this
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
