//go:build linux

package rig

import (
	"bytes"
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
	"github.com/leadcron/leadcron/e2e/internal/pgserver"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/leader/file"
	"github.com/leadcron/leadcron/leader/kube"
	"github.com/leadcron/leadcron/leader/postgres"
)

// Role is what a rig's daemons compete for.
const Role = "world"

// Server is a backend's server, which a test may freeze or stop.
type Server interface {
	Addr() string
	Freeze(testing.TB)
	Thaw(testing.TB)
	Stop(testing.TB)
	Resume(testing.TB)
}

// Site is where a role's records are kept.
type Site struct {
	// Backend is the test's own way there, which no fault of a replica touches.
	Backend *leader.Backend
	// Server is nil unless the site has exactly one. Only the file backend has a Dir.
	Server Server
	Dir    string

	kind string
	// reach returns a daemon's arguments and its part of the leader section, for
	// the server at addr.
	reach func(addr string) (args []string, setting string)
}

// File is the file backend in dir.
func File(t testing.TB, dir string) Site {
	t.Helper()
	b, err := file.New(file.Config{Dir: dir, Role: Role})
	must(t, err)
	t.Cleanup(b.Close)
	return Site{Backend: b, Dir: dir, kind: "file", reach: func(string) ([]string, string) {
		return nil, fmt.Sprintf("dir: %q", dir)
	}}
}

// Kubernetes is the backend "configmap" or "lease". The daemons act as account.
func Kubernetes(t testing.TB, ns *cluster.Namespace, kind string, account *rest.Config) Site {
	t.Helper()
	b, err := kube.New(kube.Config{REST: ns.Admin(), Role: Role, Namespace: ns.Name, PodNamespace: ns.Name, LeaseOnly: kind == "lease"})
	must(t, err)
	t.Cleanup(b.Close)
	return Site{Backend: b, Server: ns.Cluster, kind: kind, reach: func(addr string) ([]string, string) {
		return []string{"--kubeconfig", ns.Kubeconfig(cluster.Through(account, addr))}, ""
	}}
}

// Postgres is the postgres backend.
func Postgres(t testing.TB, server *pgserver.Server) Site {
	t.Helper()
	b, err := postgres.New(server.DSN(), Role)
	must(t, err)
	t.Cleanup(b.Close)
	return Site{Backend: b, Server: server, kind: "postgres", reach: func(addr string) ([]string, string) {
		return nil, fmt.Sprintf("dsn: %q", server.DSNAt(addr))
	}}
}

// PostgresAt is the postgres backend with one DSN for all, which may name
// several hosts or a pooler. The site has no Server.
func PostgresAt(t testing.TB, dsn string) Site {
	t.Helper()
	b, err := postgres.New(dsn, Role)
	must(t, err)
	t.Cleanup(b.Close)
	return Site{Backend: b, kind: "postgres", reach: func(string) ([]string, string) {
		return nil, fmt.Sprintf("dsn: %q", dsn)
	}}
}

const settings = `
leader:
  role: %s
  backend: %s
  lease-duration: %v
  renew-deadline: %v
  retry-period: 500ms
  %s
  %s
http:
  listen: 127.0.0.1:0
  %s
shutdown-grace: 500ms
`

// Release is what a daemon runs. The zero value is this release.
type Release struct {
	Binary string
	// Setting is a further line of the leader section, and Jobs are further jobs.
	Setting, Jobs string
	// Args are further arguments of a daemon. The site's own override them.
	Args []string
	// HTTP is a further line of the http section.
	HTTP string
	// Lease, unless it is zero, is that of a daemon.
	Lease time.Duration
}

// Daemon starts a daemon that is no part of a Rig, with jobs as the end of its config.
func (s Site) Daemon(t testing.TB, identity, jobs string) *daemon.Process {
	t.Helper()
	return s.command(t, Release{}, identity, s.addr(), Lease, jobs).Start(t)
}

// DaemonOf is Daemon for any release, with further variables. By default its lease is long enough for a ledger of any size.
func (s Site) DaemonOf(t testing.TB, release Release, identity, jobs string, env ...string) *daemon.Process {
	t.Helper()
	command := s.command(t, release, identity, s.addr(), time.Minute, jobs)
	command.Env = env
	return command.Start(t)
}

// Operate runs a command such as "status", which must succeed, and returns its standard output.
func (s Site) Operate(t testing.TB, release Release, args ...string) []byte {
	t.Helper()
	out, err := s.Try(t, release, args...)
	must(t, err)
	return out
}

// Try is Operate for a command that may fail. The error has what it printed to standard error.
func (s Site) Try(t testing.TB, release Release, args ...string) ([]byte, error) {
	t.Helper()
	config, reachArgs := s.config(t, release, s.addr(), Lease, "jobs:\n")
	cmd := exec.Command(cmp.Or(release.Binary, daemon.Leadcron(t)), slices.Concat(args, reachArgs, []string{"-c", config, "--timeout", "2m"})...)
	var warnings bytes.Buffer
	cmd.Env, cmd.Stderr = []string{"HOME=/nonexistent"}, &warnings
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%q: %w\n%s", args, err, &warnings)
	}
	return out, nil
}

func (s Site) addr() string {
	if s.Server == nil {
		return ""
	}
	return s.Server.Addr()
}

func (s Site) config(t testing.TB, release Release, addr string, lease time.Duration, jobs string) (path string, args []string) {
	t.Helper()
	args, setting := s.reach(addr)
	text := fmt.Sprintf(settings, Role, s.kind, lease, lease*3/4, setting, release.Setting, release.HTTP) + jobs + release.Jobs
	return daemon.WriteConfig(t, t.TempDir(), text), args
}

func (s Site) command(t testing.TB, release Release, identity, addr string, lease time.Duration, jobs string) daemon.Command {
	t.Helper()
	config, args := s.config(t, release, addr, cmp.Or(release.Lease, lease), jobs)
	command := daemon.Run(t, config, identity, slices.Concat(release.Args, args)...)
	command.Path = cmp.Or(release.Binary, command.Path)
	return command
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
