package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// WriteLine begins the line that a [Mortal] prints for each of its writes.
const WriteLine = "stored a write of the "

// The daemon counts each write that the backend has acknowledged, before the writer hears of it.
const (
	countingFile = "app/internal/metrics/backend.go"
	countingLine = "c.backendWrites.WithLabelValues(record).Inc()"
)

const mortalSource = `package metrics

import (
	"fmt"
	"os"
	"sync"
	"syscall"
)

var (
	writing sync.Mutex
	writes  int
)

func dieIfLast(record string) {
	if record == "lock" {
		return
	}
	writing.Lock()
	defer writing.Unlock()
	writes++
	fmt.Fprintln(os.Stderr, "` + WriteLine + `" + record)
	if fmt.Sprint(writes) == os.Getenv("LAST_WRITE") {
		syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}
`

// Mortal returns the path of a daemon that gets SIGKILL at an exact step: when its write
// number $LAST_WRITE has been stored. Writes of the lock do not count.
func Mortal(t testing.TB) string {
	t.Helper()
	binary, err := compile("mortal", "cmd/leadcron", mortalOverlay)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

func mortalOverlay(root, dir string) (string, error) {
	original := filepath.Join(root, countingFile)
	text, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	if strings.Count(string(text), countingLine) != 1 {
		return "", fmt.Errorf("%s does not have the line %s once", countingFile, countingLine)
	}
	changed, added, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "added.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{
		original: changed, filepath.Join(filepath.Dir(original), "mortal.go"): added,
	}})
	return overlay, errors.Join(
		err,
		os.WriteFile(changed, []byte(strings.Replace(string(text), countingLine, "dieIfLast(record); "+countingLine, 1)), 0o644),
		os.WriteFile(added, []byte(mortalSource), 0o644),
		os.WriteFile(overlay, replacements, 0o644),
	)
}
