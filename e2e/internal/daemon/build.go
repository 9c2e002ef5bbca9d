package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/leadcron/leadcron"

var built struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

// Leadcron returns the path of the daemon's binary.
func Leadcron(t testing.TB) string {
	t.Helper()
	return Build(t, "cmd/leadcron")
}

// Build compiles a main package of the repository, once for each test process,
// and returns the binary's path. It adds the race detector if LEADCRON_TEST_RACE
// is "true". go test's cache does not see these sources: use -count=1.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	binary, err := Compile(pkg)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// Compile is Build for a caller that is not a test.
func Compile(pkg string) (binary string, err error) { return compile(pkg, pkg, nil) }

// An overlay writes files to dir that stand in for some under root, and returns the path for go build's -overlay.
type overlay func(root, dir string) (path string, err error)

// compile builds pkg under a name of its own. changes may be nil.
func compile(name, pkg string, changes overlay) (binary string, err error) {
	built.Lock()
	defer built.Unlock()
	if binary, ok := built.paths[name]; ok {
		return binary, nil
	}
	if built.dir == "" {
		if built.dir, err = os.MkdirTemp("", "leadcron-bin-"); err != nil {
			return "", err
		}
		built.paths = map[string]string{}
	}
	listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("finding the module %s: %w", module, err)
	}
	root, overlayPath := strings.TrimSpace(string(listed)), ""
	if changes != nil {
		if overlayPath, err = changes(root, built.dir); err != nil {
			return "", err
		}
	}
	binary = filepath.Join(built.dir, path.Base(name))
	// Unlike go build, go run caches what it links, which saves each test package seconds.
	race := fmt.Sprintf("-race=%t", os.Getenv("LEADCRON_TEST_RACE") == "true")
	cmd := exec.Command("go", "run", race, "-overlay="+overlayPath, "-exec", "cp", ".", binary)
	cmd.Dir = filepath.Join(root, pkg)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	built.paths[name] = binary
	return binary, nil
}

// RemoveBinaries removes what was built. Call it at the end of TestMain.
func RemoveBinaries() {
	built.Lock()
	defer built.Unlock()
	_ = os.RemoveAll(built.dir) // a temporary directory
	built.dir, built.paths = "", nil
}
