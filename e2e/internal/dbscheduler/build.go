//go:build unix

package dbscheduler

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
)

// Program is the built Java program.
type Program struct{ jar string }

// Build builds the program, once for each test binary. It fails the test if
// Java or Maven is missing.
func Build(tb testing.TB) Program {
	tb.Helper()
	program, err := build()
	must(tb, err)
	return program
}

var build = sync.OnceValues(func() (Program, error) {
	for _, name := range []string{"java", "mvn"} {
		if _, err := exec.LookPath(name); err != nil {
			return Program{}, fmt.Errorf("db-scheduler needs Java 17 or later, and Maven: %w", err)
		}
	}
	// The test may be another package's, and run in that directory.
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", reflect.TypeFor[Program]().PkgPath()).Output()
	if err != nil {
		return Program{}, fmt.Errorf("finding the Java source with go list: %w", err)
	}
	source := filepath.Join(strings.TrimSpace(string(dir)), "testdata")
	out, err := exec.Command("mvn", "--batch-mode", "--quiet", "--file", filepath.Join(source, "pom.xml"), "package").CombinedOutput()
	if err != nil {
		return Program{}, fmt.Errorf("building the db-scheduler program with Maven: %w\n%s", err, out)
	}
	return Program{filepath.Join(source, "target", "peer.jar")}, nil
})
