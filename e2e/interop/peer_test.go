//go:build interop

// Package interop_test runs the election beside a real Spring Cloud Kubernetes
// application. It needs Java 17 or later, and Maven.
package interop_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

func TestMain(m *testing.M) {
	code := cluster.Run(m)
	daemon.RemoveBinaries()
	os.Exit(code)
}

var build = sync.OnceValue(func() error {
	if out, err := exec.Command("mvn", "--batch-mode", "--quiet", "--file", "spring/pom.xml", "package").CombinedOutput(); err != nil {
		return fmt.Errorf("building the Spring application with Maven: %w\n%s", err, out)
	}
	return nil
})

// peer is the Spring application, as a process.
type peer struct {
	t     testing.TB
	cmd   *exec.Cmd
	input io.WriteCloser
	ended chan struct{}

	mu     sync.Mutex
	output strings.Builder
	// granted is when the latest grant was reported.
	granted time.Time
}

func startPeer(t testing.TB, ns *cluster.Namespace, account *rest.Config, pod string, properties ...string) *peer {
	t.Helper()
	must(t, build())
	p := &peer{t: t, ended: make(chan struct{})}
	p.cmd = exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", "spring/target/peer.jar", "--spring.main.cloud-platform=kubernetes")
	for _, property := range properties {
		p.cmd.Args = append(p.cmd.Args, "--spring.cloud.kubernetes.leader."+property)
	}
	// Nothing is inherited, so the client can find no other cluster and no proxy.
	p.cmd.Env = []string{"HOSTNAME=" + pod, "POD_NAMESPACE=" + ns.Name, "KUBECONFIG=" + ns.Kubeconfig(account), "KUBERNETES_AUTH_TRYSERVICEACCOUNT=false"}
	var err error
	p.input, err = p.cmd.StdinPipe()
	must(t, err)
	output, err := p.cmd.StdoutPipe()
	must(t, err)
	p.cmd.Stderr = p.cmd.Stdout
	must(t, p.cmd.Start())
	go func() {
		defer close(p.ended)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.mu.Lock()
			p.output.WriteString(lines.Text() + "\n")
			if lines.Text() == "peer: granted" {
				p.granted = time.Now()
			}
			p.mu.Unlock()
		}
		_ = p.cmd.Wait() // the tests judge it by what it printed
	}()
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			t.Logf("Spring's output:\n%s", &p.output)
		}
	})
	p.await("started", 1)
	return p
}

// count says how often the peer has reported "started", "granted" or "revoked".
func (p *peer) count(report string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Count(p.output.String(), "peer: "+report+"\n")
}

func (p *peer) lastGrant() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.granted
}

func (p *peer) leads() bool { return p.count("granted") > p.count("revoked") }

func (p *peer) await(report string, n int) {
	p.t.Helper()
	cluster.Eventually(p.t, "Spring to report "+report, func() bool {
		select {
		case <-p.ended:
			if p.count(report) < n {
				p.t.Fatalf("Spring ended: %v", p.cmd.ProcessState)
			}
		default:
		}
		return p.count(report) >= n
	})
}

func (p *peer) yield() {
	p.t.Helper()
	before := p.count("revoked")
	_, err := io.WriteString(p.input, "yield\n")
	must(p.t, err)
	p.await("revoked", before+1)
}

// stop shuts the application down in good order.
func (p *peer) stop() {
	p.input.Close()
	<-p.ended
}

func (p *peer) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
