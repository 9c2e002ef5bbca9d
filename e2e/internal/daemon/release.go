package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// The commits of the earlier releases.
const (
	FirstReleaseCommit  = "cfdeb71"
	SecondReleaseCommit = "401c1d2"
)

// FirstRelease is [Release] for the first.
func FirstRelease(t testing.TB) string {
	t.Helper()
	return Release(t, FirstReleaseCommit)
}

// Release returns the path of the daemon at a commit, which it builds from git's
// history and keeps in the user's cache. It skips the test if the history lacks it.
func Release(t testing.TB, commit string) string {
	t.Helper()
	if err := exec.Command("git", "cat-file", "-e", commit+"^{commit}").Run(); err != nil {
		t.Skipf("git's history lacks the release %s: %v", commit, err)
	}
	binary, err := buildRelease(commit)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// buildingRelease keeps parallel tests from building one release several times.
var buildingRelease sync.Mutex

func buildRelease(commit string) (string, error) {
	buildingRelease.Lock()
	defer buildingRelease.Unlock()
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(cache, "leadcron", "leadcron-"+commit)
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	const script = `set -e
		source=$(mktemp -d); trap 'rm -rf "$source"' EXIT
		git -C "$(git rev-parse --show-toplevel)" archive "$0" | tar -x -C "$source"
		go -C "$source" build -o "$1.$$" ./cmd/leadcron
		mv "$1.$$" "$1"`
	if out, err := exec.Command("sh", "-c", script, commit, binary).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the release %s: %w\n%s", commit, err, out)
	}
	return binary, nil
}
