//go:build node

// Package node_test runs the chart and the images on a real kubelet and containerd. The
// node is emulated and slow, so the tests judge order and counts, and no times.
package node_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

const (
	baseImage         = "test.invalid/busybox:1"
	currentImage      = "test.invalid/leadcron:current"
	firstReleaseImage = "test.invalid/leadcron:first"
	patience          = 8 * time.Minute
)

func TestMain(m *testing.M) {
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, printed, &stderr)
	}
	return string(printed)
}

// eventually asks each second, since each question costs the node.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// buildImages returns the archives of the daemon, of its first release, of the example, and of their base.
func buildImages(t *testing.T) []string {
	dir := t.TempDir()
	base := filepath.Join(dir, "base.tar")
	run(t, "./cluster.sh", "base", base, baseImage)
	firstRelease := t.TempDir()
	run(t, "sh", "-c", `git -C ../.. archive "$0" | tar -x -C "$1"`, daemon.FirstReleaseCommit, firstRelease)
	build := func(tag string, flags ...string) string {
		args := append([]string{"-C", "../../tools", "run", "./image", "-archs", "amd64", "-base", base, "-tag", tag, "-out", t.TempDir()}, flags...)
		return strings.TrimSpace(run(t, "go", args...))
	}
	return []string{
		base, build(currentImage), build(firstReleaseImage, "-root", firstRelease),
		build("docker.io/library/leader-election:dev", "-program", "./examples/leader-election", "-base", "scratch"),
	}
}

// startCluster returns the path of an administrator's kubeconfig, once the node is ready.
func startCluster(t *testing.T) (kubeconfig string) {
	assets, err := cluster.Assets()
	must(t, err)
	images, dir := buildImages(t), t.TempDir()
	cmd := exec.Command("./cluster.sh", append([]string{"run", dir, fmt.Sprint(freePorts(t, 4))}, images...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBERNETES_BIN="+assets), os.Stderr, os.Stderr
	lifeline, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	t.Cleanup(func() {
		if t.Failed() {
			console, _ := os.ReadFile(filepath.Join(dir, "node.log"))
			t.Logf("the end of the node's console:\n%s", console[max(0, len(console)-3000):])
		}
		lifeline.Close()
		if err := <-ended; err != nil {
			t.Logf("cluster.sh: %v", err)
		}
	})
	eventually(t, "the machine to start", func() bool {
		if len(ended) > 0 {
			t.Fatal("cluster.sh has ended")
		}
		_, err := os.Stat(filepath.Join(dir, "started"))
		return err == nil
	})
	kubeconfig = filepath.Join(dir, "kubeconfig")
	eventually(t, "the node", func() bool {
		return exec.Command(cluster.Kubectl(t), "--kubeconfig", kubeconfig, "wait", "--for=condition=Ready", "node/localhost").Run() == nil
	})
	return kubeconfig
}

// freePorts returns the first of n in a row, below those that the system hands out.
func freePorts(t *testing.T, n int) int {
	free := 0
	for port := 18443; port < 20000; port++ {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			free = 0
			continue
		}
		listener.Close()
		free++
		if free == n {
			return port - n + 1
		}
	}
	t.Fatal("no ports are free")
	return 0
}
