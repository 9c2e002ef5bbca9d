//go:build unix

// Package dbscheduler runs db-scheduler, a Java library that keeps its jobs in
// PostgreSQL, as a peer for benchmarks. It needs Java 17 or later, and Maven.
package dbscheduler

import (
	"bufio"
	"fmt"
	"io"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/pgserver"
)

const (
	// headStart is how long the peer has to start its scheduler and fill its pool.
	headStart = 5 * time.Second
	patience  = 2 * time.Minute
)

// Load is a number of jobs. Each is due once in each period, and they are evenly spread over it.
type Load struct {
	Jobs   int
	Period time.Duration
}

// Window is what the peer did in a stretch of time.
type Window struct {
	// Lateness has, for each run that started, its start minus its due time.
	Lateness []time.Duration
	// CPU is what the Java process used. It leaves out PostgreSQL.
	CPU time.Duration
	// ResidentBytes is the Java process's resident memory at the end.
	ResidentBytes int64
}

// Peer is a running Java process. Its methods are not safe for concurrent use.
type Peer struct {
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader
	// stderr may be read after Stop.
	stderr  strings.Builder
	stopped sync.Once
}

// Start replaces the table scheduled_tasks with one that holds the load, and runs
// the peer until Stop or the test's end. It returns when the first job is due.
func (p Program) Start(tb testing.TB, server *pgserver.Server, load Load) *Peer {
	tb.Helper()
	if load.Jobs <= 0 || load.Period <= 0 {
		tb.Fatalf("a load needs jobs and a period: %+v", load)
	}
	firstDue := time.Now().UTC().Truncate(time.Second)
	fill(tb, server, load, firstDue)

	// The peer's clock is set back, so there is no backlog however long the filling took.
	peer := p.launch(tb, server, load.Period, firstDue.Add(-headStart))
	if line := peer.readLine(tb); line != "started" {
		tb.Fatalf("db-scheduler printed %q at its start", line)
	}
	time.Sleep(headStart)
	return peer
}

func (p Program) launch(tb testing.TB, server *pgserver.Server, period time.Duration, clock time.Time) *Peer {
	tb.Helper()
	dsn, err := url.Parse(server.DSN())
	must(tb, err)
	password, _ := dsn.User.Password()
	jdbcURL := "jdbc:postgresql://" + dsn.Host + dsn.RequestURI()

	cmd := exec.Command("java", "-cp", p.jar, "peer.Peer", jdbcURL, fmt.Sprint(period.Nanoseconds()), clock.Format(time.RFC3339))
	// Nothing is inherited, so the JVM runs with its defaults.
	cmd.Env = []string{"PGUSER=" + dsn.User.Username(), "PGPASSWORD=" + password}
	// The peer ends when its input closes, which it does however the test binary ends.
	input, err := cmd.StdinPipe()
	must(tb, err)
	output, err := cmd.StdoutPipe()
	must(tb, err)
	peer := &Peer{cmd: cmd, input: input, output: bufio.NewReader(output)}
	cmd.Stderr = &peer.stderr
	must(tb, cmd.Start())
	tb.Cleanup(peer.Stop)
	return peer
}

// Observe lets one window pass. It fails the test if the scheduler has met an error.
func (p *Peer) Observe(tb testing.TB, length time.Duration) Window {
	tb.Helper()
	p.send(tb, "begin")
	time.Sleep(length)
	p.send(tb, "end")

	var durations []time.Duration
	for field := range strings.SplitSeq(p.readLine(tb), " ") {
		nanoseconds, err := strconv.ParseInt(field, 10, 64)
		must(tb, err)
		durations = append(durations, time.Duration(nanoseconds))
	}
	return Window{CPU: durations[0], Lateness: durations[1:], ResidentBytes: p.residentBytes(tb)}
}

// Stop kills the process and waits for its end. It may be called again.
func (p *Peer) Stop() {
	p.stopped.Do(func() {
		p.kill()
		_ = p.cmd.Wait() // it reports the kill
	})
}

func (p *Peer) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
}

func (p *Peer) send(tb testing.TB, command string) {
	tb.Helper()
	if _, err := fmt.Fprintln(p.input, command); err != nil {
		p.fail(tb, err)
	}
}

// readLine kills a peer that stays silent for too long.
func (p *Peer) readLine(tb testing.TB) string {
	tb.Helper()
	timeout := time.AfterFunc(patience, p.kill)
	defer timeout.Stop()
	line, err := p.output.ReadString('\n')
	if err != nil {
		p.fail(tb, err)
	}
	return strings.TrimSpace(line)
}

func (p *Peer) fail(tb testing.TB, err error) {
	tb.Helper()
	p.Stop()
	tb.Fatalf("db-scheduler does not answer: %v (%v)\n%s", err, p.cmd.ProcessState, &p.stderr)
}

func (p *Peer) residentBytes(tb testing.TB) int64 {
	tb.Helper()
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(p.cmd.Process.Pid)).Output()
	must(tb, err)
	kib, err := strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
	must(tb, err)
	return kib * 1024
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
