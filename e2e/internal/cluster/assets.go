package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/leadcron/leadcron/e2e/internal/conda"
)

const (
	kubernetesVersion = "1.34.3"
	setupEnvtest      = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
	envtestVersion    = "1.34.x"
)

// ErrNoBinaries says that kube-apiserver and etcd could not be installed.
var ErrNoBinaries = errors.New("no kube-apiserver and etcd: set KUBEBUILDER_ASSETS to their directory, or put micromamba on PATH")

// Assets returns the directory of kube-apiserver and etcd, and installs them in
// the user's cache on first use.
func Assets() (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if err := hasBinaries(dir); err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS: %w", err)
		}
		return filepath.Abs(dir)
	}
	dir, err := install()
	if err != nil {
		return "", errors.Join(ErrNoBinaries, err)
	}
	return dir, nil
}

// Kubectl returns that program's path.
func Kubectl(t testing.TB) string {
	t.Helper()
	return conda.Program(t, "kubectl", "kubernetes-client", kubernetesVersion)
}

func hasBinaries(dir string) error {
	_, noServer := exec.LookPath(dir + "/kube-apiserver")
	_, noEtcd := exec.LookPath(dir + "/etcd")
	return errors.Join(noServer, noEtcd)
}

func install() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "leadcron", "kubernetes-"+kubernetesVersion)
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(prefix + ".lock") // go test runs packages side by side
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	// This file is written last, so an interrupted installation starts again.
	receipt := prefix + ".path"
	if dir, err := os.ReadFile(receipt); err == nil && hasBinaries(string(dir)) == nil {
		return string(dir), nil
	}
	var faults error
	for _, source := range []func(string) (string, error){fromCondaForge, fromSetupEnvtest} {
		if err := os.RemoveAll(prefix); err != nil {
			return "", err
		}
		dir, err := source(prefix)
		if err == nil {
			return dir, os.WriteFile(receipt, []byte(dir), 0o644)
		}
		faults = errors.Join(faults, err)
	}
	return "", faults
}

func fromCondaForge(prefix string) (string, error) {
	return filepath.Join(prefix, "bin"), conda.Install(prefix, "kubernetes-server="+kubernetesVersion, "etcd")
}

func fromSetupEnvtest(prefix string) (string, error) {
	return output("go", "run", setupEnvtest, "use", envtestVersion, "--bin-dir", prefix, "--print", "path")
}

func output(program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}
