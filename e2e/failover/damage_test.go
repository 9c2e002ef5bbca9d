package failover_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/fleet"
	"github.com/leadcron/leadcron/leader/file"
)

func TestStoredJobsOutliveADamagedFile(t *testing.T) {
	for _, damage := range []struct {
		file, cause string
		do          func(path string) error
		kept        int
	}{
		{"ledger.json", "its head was deleted", os.Remove, 150},
		{"base-03.json", "part 03 of its base", func(path string) error { return os.Truncate(path, 40) }, 135},
	} {
		t.Run(damage.file, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			b, err := file.New(file.Config{Dir: dir, Role: "world"})
			must(t, err)
			t.Cleanup(b.Close)
			do := func() { must(t, damage.do(filepath.Join(dir, "world", damage.file))) }
			fleet.WantStoredJobsToOutliveDamage(t, b, do, damage.cause, damage.kept)
		})
	}
}
