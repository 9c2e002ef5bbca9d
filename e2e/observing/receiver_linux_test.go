package observing_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/leadcron/leadcron/e2e/internal/conda"
	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

// The receiver is otel-tui, which is the OpenTelemetry Collector with an exporter that draws
// on a terminal. conda-forge's Jaeger is older than Jaeger's support for OTLP.
const receiverVersion = "0.7.1"

type receiver struct {
	address string

	mu    sync.Mutex
	drawn []byte
}

func startReceiver(t *testing.T) *receiver {
	binary := conda.Program(t, "otel-tui", "otel-tui", receiverVersion)
	port := freePort(t)
	r := &receiver{address: "127.0.0.1:" + port}
	screen, terminal := openTerminal(t)
	cmd := exec.Command(binary, "--host", "127.0.0.1", "--http", port, "--grpc", freePort(t), "--disable-internal-metrics")
	cmd.Env = []string{"TERM=xterm", "HOME=" + t.TempDir()}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	go func() { _, _ = io.Copy(r, screen) }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	daemon.Eventually(t, "the receiver to listen", func() bool {
		conn, err := net.Dial("tcp", r.address)
		return err == nil && conn.Close() == nil
	})
	return r
}

func (r *receiver) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drawn = append(r.drawn, p...)
	return len(p), nil
}

var escapeOrSpace = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B|\s`)

// words returns all that the receiver has drawn, without spaces, which it may skip over.
func (r *receiver) words() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return escapeOrSpace.ReplaceAllString(string(r.drawn), "")
}

func openTerminal(t *testing.T) (screen, terminal *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { screen.Close() })
	fd := int(screen.Fd())
	must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 60, Col: 240}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { terminal.Close() })
	return screen, terminal
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
