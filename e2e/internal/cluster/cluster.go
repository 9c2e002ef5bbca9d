// Package cluster runs a real kube-apiserver and etcd on loopback, with RBAC.
// There is no kubelet, and no controller unless a test asks: a Pod is a record whose status the
// test sets, and a namespace is never emptied.
//
//	func TestMain(m *testing.M) { os.Exit(cluster.Run(m)) }
//
//	func TestSomething(t *testing.T) {
//		ns := cluster.Shared(t).Namespace(t)
//		path := ns.Kubeconfig(ns.Admin())
//	}
package cluster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

const patience = 2 * time.Minute

// Cluster is a running control plane.
type Cluster struct {
	// Client acts as an administrator.
	Client kubernetes.Interface

	admin      *rest.Config
	server     *envtest.APIServer
	etcd       *envtest.Etcd // nil if etcd is replicated
	members    []*EtcdMember // none unless etcd is replicated
	dir        string
	log        *os.File
	reaper     *exec.Cmd
	lifeline   io.Closer
	namespaces atomic.Int64
}

// Options adapt a cluster to measurements and faults.
type Options struct {
	// Fsync makes etcd sync each write, as it does in production.
	Fsync bool
	// EtcdMembers above 1 replicates etcd. Its members always sync.
	EtcdMembers int
	// Controllers also starts those of Jobs, CronJobs, quotas and garbage.
	Controllers bool
	// Flags are given to kube-apiserver, by name without dashes.
	Flags map[string]string
}

var shared struct {
	options Options
	once    sync.Once
	cluster *Cluster
	err     error
}

// Run runs a package's tests, and then stops the shared cluster. It clears the
// variables through which a test could find another cluster.
func Run(m *testing.M) int { return RunWith(m, Options{}) }

// RunWith is Run with options for the shared cluster.
func RunWith(m *testing.M, o Options) int {
	shared.options = o
	ctrllog.SetLogger(logr.Discard()) // else envtest prints a stack trace after 30 s
	for _, name := range []string{"KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBECONFIG"} {
		os.Unsetenv(name)
	}
	code := m.Run()
	if shared.cluster != nil {
		shared.cluster.Close()
	}
	return code
}

// Shared returns the package's cluster, and starts it on first use. Without
// binaries it skips the test, or fails it if CI is "true".
func Shared(t testing.TB) *Cluster {
	t.Helper()
	shared.once.Do(func() { shared.cluster, shared.err = Launch(shared.options) })
	require(t, shared.err)
	return shared.cluster
}

// Start is like Shared, but the cluster is the test's own to freeze and restart.
func Start(t testing.TB) *Cluster {
	t.Helper()
	return StartWith(t, Options{})
}

// StartWith is Start with options.
func StartWith(t testing.TB, o Options) *Cluster {
	t.Helper()
	c, err := Launch(o)
	require(t, err)
	t.Cleanup(c.Close)
	return c
}

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNoBinaries) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Launch starts a cluster for a caller that calls Close itself.
func Launch(o Options) (*Cluster, error) {
	assets, err := Assets()
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	if c.dir, err = os.MkdirTemp("", "leadcron-cluster-"); err != nil {
		return nil, err
	}
	if err := c.startReaper(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.dir))
	}
	if err := c.start(assets, o); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
		c.Close()
		return nil, fmt.Errorf("%w\n%s", err, log[max(0, len(log)-4000):])
	}
	return c, nil
}

// startReaper starts a shell that kills the servers when its input closes, which
// also happens if this process panics, times out or is killed.
func (c *Cluster) startReaper() (err error) {
	const script = `read _; for f in "$0"/*.pid; do kill -KILL "$(cat "$f")"; done; rm -rf "$0" || { sleep 1; rm -rf "$0"; }`
	c.reaper = exec.Command("sh", "-c", script, c.dir)
	c.reaper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	if c.lifeline, err = c.reaper.StdinPipe(); err != nil {
		return err
	}
	return c.reaper.Start()
}

func (c *Cluster) start(assets string, o Options) (err error) {
	// envtest hides its processes, so each starts through a script that notes its ID.
	const script = "#!/bin/sh\n[ \"$1\" = --help ] || echo $$ >\"$0.pid\"\nexec \"$0.real\" \"$@\"\n"
	for _, name := range []string{"etcd", "kube-apiserver"} {
		path := filepath.Join(c.dir, name)
		syscall.ForkLock.RLock() // a child that inherits the open script makes it busy
		err = errors.Join(err, os.WriteFile(path, []byte(script), 0o700))
		syscall.ForkLock.RUnlock()
		err = errors.Join(err, os.Symlink(filepath.Join(assets, name), path+".real"), os.Mkdir(path+".data", 0o700))
	}
	if err != nil {
		return err
	}
	if c.log, err = os.Create(filepath.Join(c.dir, "log")); err != nil {
		return err
	}

	c.server = &envtest.APIServer{Path: c.dir + "/kube-apiserver", CertDir: c.dir + "/kube-apiserver.data", Out: c.log, Err: c.log}
	flags := c.server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	// With WatchList on and an old etcd, every watch that names no version fails.
	flags.Set("feature-gates", "WatchList=false")
	for name, value := range o.Flags {
		flags.Set(name, value)
	}
	if o.EtcdMembers > 1 {
		c.admin, err = c.startOnReplicatedEtcd(filepath.Join(assets, "etcd"), o.EtcdMembers)
	} else {
		c.admin, err = c.startOnSingleEtcd(o.Fsync)
	}
	if err != nil {
		return err
	}
	c.admin.QPS = -1
	c.Client, err = kubernetes.NewForConfig(c.admin)
	if err != nil || !o.Controllers {
		return err
	}
	return c.startControllers(assets)
}

func (c *Cluster) startOnSingleEtcd(fsync bool) (*rest.Config, error) {
	etcd := &envtest.Etcd{Path: c.dir + "/etcd", DataDir: c.dir + "/etcd.data", Out: c.log, Err: c.log}
	if fsync {
		etcd.Configure().Disable("unsafe-no-fsync")
	}
	c.etcd = etcd
	env := &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{APIServer: c.server, Etcd: etcd},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: patience,
	}
	return env.Start()
}

// Close kills the servers and removes their data.
func (c *Cluster) Close() {
	c.lifeline.Close()
	_ = c.reaper.Wait() // nothing is left to do if it failed
	c.log.Close()
}

// Admin returns a new config that acts as an administrator.
func (c *Cluster) Admin() *rest.Config { return rest.CopyConfig(c.admin) }

// Addr is the API server's host and port, for a proxy.
func (c *Cluster) Addr() string { return c.server.HostPort() }

// Through returns a copy of config that connects to a proxy's address.
func Through(config *rest.Config, addr string) *rest.Config {
	config = rest.CopyConfig(config)
	config.Host = "https://" + addr
	return config
}

// Freeze stops the API server's process: connections stay open and unanswered.
func (c *Cluster) Freeze(t testing.TB) { t.Helper(); c.signal(t, syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (c *Cluster) Thaw(t testing.TB) { t.Helper(); c.signal(t, syscall.SIGCONT) }

// Stop kills the API server. etcd keeps its data.
func (c *Cluster) Stop(t testing.TB) {
	t.Helper()
	pid := c.signal(t, syscall.SIGKILL)
	require(t, os.Remove(c.server.Path+".pid"))
	Eventually(t, "the API server to end", func() bool { return syscall.Kill(pid, 0) != nil })
}

// Resume starts a stopped API server at the same address, and waits for it.
func (c *Cluster) Resume(t testing.TB) {
	t.Helper()
	require(t, c.server.Start())
}

// Restart is Stop and Resume.
func (c *Cluster) Restart(t testing.TB) {
	t.Helper()
	c.Stop(t)
	c.Resume(t)
}

func (c *Cluster) signal(t testing.TB, signal syscall.Signal) (pid int) {
	t.Helper()
	text, err := os.ReadFile(c.server.Path + ".pid")
	require(t, err)
	pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
	require(t, err)
	require(t, syscall.Kill(pid, signal))
	return pid
}

// Eventually polls until done, and fails the test after two minutes.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}
