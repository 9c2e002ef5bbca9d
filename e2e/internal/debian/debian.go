// Package debian unpacks Debian's or Ubuntu's packages into the user's cache,
// which needs no root and changes nothing on the system.
package debian

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A fresh image has no package lists, so apt gets directories of its own.
const script = `
set -e
apt() { apt-get -y -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache" -o Debug::NoLocking=1 "$@"; }
mkdir -p lists/partial cache/archives/partial
apt update
apt install --reinstall --download-only --no-install-recommends "$@"
for deb in cache/archives/*.deb; do dpkg-deb --extract "$deb" root; done`

// Unpack returns the root of a tree that has the packages, and those of their
// dependencies that are not installed.
func Unpack(packages ...string) (root string, _ error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root = filepath.Join(cache, "leadcron", "debian", packages[0])
	if _, err := os.Stat(root); err == nil {
		return root, nil
	}
	if err := os.MkdirAll(filepath.Dir(root), 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(filepath.Dir(root), "unpack-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, packages...)...)
	cmd.Dir = work
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("apt-get could not fetch %s: %w\n%s", packages, err, out)
	}
	return root, os.Rename(filepath.Join(work, "root"), root)
}
