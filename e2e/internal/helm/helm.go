// Package helm runs Helm on the project's chart.
package helm

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/conda"
)

// Chart is the chart's path from a package of tests.
const Chart = "../../deploy"

// Run runs a command such as "template" for a release, with values in YAML. Helm
// finds no cluster unless flags give it a kubeconfig.
func Run(t testing.TB, command, release, values string, flags ...string) (stdout string, _ error) {
	t.Helper()
	return RunOn(t, Chart, command, release, values, flags...)
}

// RunOn is [Run] for another chart, such as a parent of the project's.
func RunOn(t testing.TB, chart, command, release, values string, flags ...string) (stdout string, _ error) {
	t.Helper()
	return Exec(t, values, append([]string{command, release, chart, "--values", "-"}, flags...)...)
}

// Exec runs Helm with any arguments.
func Exec(t testing.TB, stdin string, args ...string) (stdout string, _ error) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(conda.Program(t, "helm", "kubernetes-helm", "4.2.0"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	printed, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s", args[0], err, &stderr)
	}
	return string(printed), nil
}
