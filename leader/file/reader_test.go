//go:build linux || darwin

package file

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler"
)

func TestRequestOfAUserWhoMayOnlyReadIsRefused(t *testing.T) {
	dir, err := os.MkdirTemp("", "leadcron-reader-") // t.TempDir is closed to other users
	must(t, err)
	defer os.RemoveAll(dir)
	s := open(t, dir, role)
	write(t, s, backend.Missing, `{"format":1,"term":1,"released":true,"body":{"jobs":{"job":{"schedule":"-","mark":"2030-01-01T00:00:00Z"}}}}`)
	for _, path := range []string{dir, s.Location, filepath.Join(s.Location, "ledger.json")} {
		must(t, os.Chmod(path, 0o555))
		defer func() { must(t, os.Chmod(path, 0o700)) }()
	}
	if os.Geteuid() == 0 { // root may write anyway
		must(t, syscall.Seteuid(daemonUID))
		defer func() { must(t, syscall.Seteuid(0)) }()
	}

	err = scheduler.NewControl(backend.Wrap(s)).Pause(patient(t), "job")
	if !errors.Is(err, scheduler.ErrRefused) || errors.Is(err, scheduler.ErrUnsure) {
		t.Fatalf("got %v; want a refusal", err)
	}
	wantError(t, err, "the right to write in "+s.Location)
}
