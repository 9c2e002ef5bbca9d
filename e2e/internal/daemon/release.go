package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// FirstReleaseCommit is the commit of the first release.
const FirstReleaseCommit = "cfdeb71"

// FirstRelease returns the path of the first release's daemon, which it builds from
// git's history and keeps in the user's cache. It skips the test if the history lacks it.
func FirstRelease(t testing.TB) string {
	t.Helper()
	if err := exec.Command("git", "cat-file", "-e", FirstReleaseCommit+"^{commit}").Run(); err != nil {
		t.Skipf("git's history lacks the first release, %s: %v", FirstReleaseCommit, err)
	}
	binary, err := buildFirstRelease()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

var buildFirstRelease = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(cache, "leadcron", "leadcron-"+FirstReleaseCommit)
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	const script = `set -e
		source=$(mktemp -d); trap 'rm -rf "$source"' EXIT
		git -C "$(git rev-parse --show-toplevel)" archive "$0" | tar -x -C "$source"
		go -C "$source" build -o "$1.$$" ./cmd/leadcron
		mv "$1.$$" "$1"`
	if out, err := exec.Command("sh", "-c", script, FirstReleaseCommit, binary).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the first release: %w\n%s", err, out)
	}
	return binary, nil
})
