package manual

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leadcron/leadcron/e2e/internal/daemon"
)

const patience = time.Minute

var (
	// A reader repeats a command that only looks, until the replicas have done their part.
	onlyLooks     = regexp.MustCompile(`^(cat|tail|grep|uniq|gunzip -c|leadcron (status|history|list))\b`)
	startsReplica = regexp.MustCompile(`2>(\S+) & \w+=\$!$`)
)

// A shell is one terminal in an empty directory.
type shell struct {
	t        *testing.T
	dir      string
	output   string // the file with what the last command printed
	input    io.Writer
	statuses *bufio.Scanner
}

// newShell's environment has only env, a HOME, and a PATH with leadcron on it.
func newShell(t *testing.T, env ...string) *shell {
	t.Helper()
	s := &shell{t: t, dir: t.TempDir(), output: filepath.Join(t.TempDir(), "output")}
	path := filepath.Dir(daemon.Leadcron(t)) + string(filepath.ListSeparator) + os.Getenv("PATH")
	bash := exec.Command("bash")
	bash.Dir, bash.Env = s.dir, append([]string{"PATH=" + path, "HOME=" + t.TempDir()}, env...)
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := bash.StdinPipe()
	must(t, err)
	statuses, err := bash.StdoutPipe()
	must(t, err)
	must(t, bash.Start())
	s.input, s.statuses = input, bufio.NewScanner(statuses)
	// When its input closes, even because the test has died, bash kills its own process group.
	fmt.Fprintln(input, "set -o pipefail; trap 'kill -9 0' EXIT")
	t.Cleanup(func() {
		input.Close()
		_ = bash.Wait() // it has killed itself
		if t.Failed() {
			logs, _ := filepath.Glob(s.path("*.log"))
			for _, log := range logs {
				t.Logf("%s:\n%s", filepath.Base(log), read(t, log))
			}
		}
	})
	return s
}

func (s *shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s *shell) run(command string) (printed string, ok bool) {
	s.t.Helper()
	// disown keeps bash from announcing the end of a background process.
	fmt.Fprintf(s.input, "{ %s\n} </dev/null >%q 2>&1; status=$?; disown -a; echo $status\n", command, s.output)
	if !s.statuses.Scan() {
		s.t.Fatalf("bash ended at: %s", command)
	}
	return read(s.t, s.output), s.statuses.Text() == "0"
}

// expect fails the test unless the command succeeds and prints what is shown.
func (s *shell) expect(command, shown string) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		printed, ok := s.run(command)
		if ok && matches(shown, printed) {
			return
		}
		if !onlyLooks.MatchString(command) || time.Now().After(deadline) {
			s.t.Fatalf("$ %s\nsucceeded: %t, and printed:\n%s\nwant:\n%s", command, ok, printed, shown)
		}
	}
}

func (s *shell) follow(steps ...step) {
	s.t.Helper()
	for _, step := range steps {
		if step.file != "" {
			s.write(step)
			continue
		}
		s.expect(step.command, step.text)
		if start := startsReplica.FindStringSubmatch(step.command); start != nil {
			// A replica is up before a reader has typed the next command. The ledger exists from
			// the grant on, but has the jobs and their writer only after the scheduler's first write.
			s.expect("grep -q . "+start[1], "")
			s.expect(`grep -q '"recent"' .leadcron/*/ledger.json`, "")
		}
	}
}

// awaitEnd waits for the processes in $a, $b and $c, which a page must have stopped.
func (s *shell) awaitEnd() {
	s.t.Helper()
	daemon.Eventually(s.t, "the page's replicas to end", func() bool {
		_, running := s.run("kill -0 $a || kill -0 $b || kill -0 $c")
		return !running
	})
}

func (s *shell) write(step step) {
	s.t.Helper()
	text := step.text
	if step.appends {
		text = read(s.t, s.path(step.file)) + text
	}
	must(s.t, os.WriteFile(s.path(step.file), []byte(text), 0o644))
}

func (s *shell) lines(name string) []string {
	s.t.Helper()
	return strings.Split(strings.TrimSpace(read(s.t, s.path(name))), "\n")
}
