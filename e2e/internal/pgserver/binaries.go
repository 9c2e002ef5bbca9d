//go:build unix

package pgserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/leadcron/leadcron/e2e/internal/conda"
)

const condaPackage = "postgresql=17"

// binaries returns the directory of initdb, pg_basebackup, pg_ctl and postgres.
var binaries = sync.OnceValues(func() (string, error) {
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	slices.Reverse(candidates)
	if path, err := exec.LookPath("postgres"); err == nil {
		candidates = slices.Insert(candidates, 0, path)
	}
	for _, path := range candidates {
		if path, err := filepath.EvalSymlinks(path); err == nil && complete(filepath.Dir(path)) {
			return filepath.Dir(path), nil
		}
	}
	cache, err := os.UserCacheDir()
	if os.Geteuid() == 0 {
		// The server runs as another user, who cannot enter root's home.
		cache, err = "/var/cache", nil
	}
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "leadcron", "postgresql-17")
	if err := conda.Install(prefix, condaPackage); err != nil {
		return "", fmt.Errorf("PostgreSQL is not installed, and could not be fetched: %w", err)
	}
	return filepath.Join(prefix, "bin"), nil
})

func complete(dir string) bool {
	for _, name := range []string{"initdb", "pg_basebackup", "pg_ctl", "postgres"} {
		if _, err := exec.LookPath(filepath.Join(dir, name)); err != nil {
			return false
		}
	}
	return true
}
