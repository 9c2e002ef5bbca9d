package operate_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestTheAlertRulesPassPromtoolsChecksAndTheirTests(t *testing.T) {
	t.Parallel()
	promtool, err := findPromtool()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	must(t, err)
	must(t, run("../../deploy", promtool, "check", "rules", "alerts.yaml"))
	must(t, run("../../deploy", promtool, "test", "rules", "alerts_test.yaml"))
}

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// findPromtool looks on PATH, and else unpacks Debian's or Ubuntu's build into
// the user's cache, which needs no root. conda-forge's prometheus lacks it.
func findPromtool() (string, error) {
	if path, err := exec.LookPath("promtool"); err == nil {
		return path, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "leadcron", "promtool")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(filepath.Dir(path), "unpack-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	// Later releases have a package for promtool alone. A fresh image has no
	// package lists, so the last try fetches them into a directory of its own.
	const script = `
fetch() { apt-get "$@" download promtool || apt-get "$@" download prometheus; }
fetch || {
  set -- -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache"
  mkdir -p lists/partial cache && apt-get "$@" update && fetch "$@"
} && dpkg-deb --extract ./*.deb .`
	if err := run(work, "sh", "-c", script); err != nil {
		return "", errors.Join(errors.New("promtool is not on PATH, and apt-get could not fetch it"), err)
	}
	return path, os.Rename(filepath.Join(work, "usr", "bin", "promtool"), path)
}
