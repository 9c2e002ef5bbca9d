// Package conda installs conda-forge's programs in the user's cache.
package conda

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

// Program returns the path of a program: the one on PATH, or else that of a package. If
// there is neither, it skips the test, or fails it if CI is "true".
func Program(t testing.TB, name, pkg, version string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	cache, err := os.UserCacheDir()
	prefix := filepath.Join(cache, "leadcron", pkg+"-"+version)
	if err == nil {
		err = Install(prefix, pkg+"="+version)
	}
	switch {
	case err != nil && os.Getenv("CI") != "true":
		t.Skipf("no %s: put it or micromamba on PATH: %v", name, err)
	case err != nil:
		t.Fatal(err)
	}
	return filepath.Join(prefix, "bin", name)
}

// Install puts packages in prefix, once for all test binaries.
func Install(prefix string, packages ...string) error {
	// This file is written last, so an interrupted installation starts again.
	receipt := filepath.Join(prefix, ".installed")
	if _, err := os.Stat(receipt); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return err
	}
	lock := flock.New(prefix + ".install-lock") // go test runs packages side by side
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(receipt); err == nil {
		return nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	args := append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages...)
	if printed, err := exec.Command("micromamba", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("installing %s with micromamba: %w\n%s", packages, err, printed)
	}
	return os.WriteFile(receipt, nil, 0o644)
}
