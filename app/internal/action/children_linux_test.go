package action

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/child"
)

func TestKilledDaemonLeavesNoSurvivor(t *testing.T) {
	if dir := os.Getenv("TEST_DAEMON_DIR"); dir != "" {
		c := config.Command{Dir: dir, Args: []string{"sh", "-c", `trap '' TERM HUP; exec 3>alive; sh -c 'sleep 60 & echo ready; wait' & wait`}}
		t.Fatal(Command(c, slog.New(slog.NewTextHandler(os.Stdout, nil)), nil)(t.Context(), aRun))
	}
	dir := t.TempDir()
	wantNoSurvivor := watchSurvivors(t, dir)
	daemon := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	daemon.Env = append(os.Environ(), "TEST_DAEMON_DIR="+dir)
	daemon.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	log, err := daemon.StdoutPipe()
	if err := errors.Join(err, daemon.Start()); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(log).ReadString('\n'); !strings.Contains(line, "line=ready") {
		t.Fatalf("got %q, %v", line, err)
	}
	if err := syscall.Kill(-daemon.Process.Pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	_ = daemon.Wait()
	wantNoSurvivor()
}

func TestLifelineIsHeldWhileACommandRuns(t *testing.T) {
	c, book := shell(t, "echo ready; exec sleep 60")
	lock := func() (*os.File, error) {
		f, err := os.Create(filepath.Join(c.Dir, "lock"))
		if err != nil {
			t.Fatal(err)
		}
		return f, syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}
	isFree := func() bool {
		f, err := lock()
		f.Close()
		return err == nil
	}
	lifeline, err := lock()
	if err != nil {
		t.Fatal(err)
	}
	c.lifeline = func(context.Context) *os.File { return lifeline }
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { _ = c.run(ctx, aRun) })
	eventually(t, "the command is ready", func() bool { return book.stream("stdout") != nil })
	lifeline.Close()
	if isFree() {
		t.Error("the lock is free while the command runs")
	}
	cancel()
	wg.Wait()
	if !isFree() {
		t.Error("the lock is held after the run")
	}
}

// A subreaper inherits orphans as PID 1 does.
func TestOrphansAreReapedAndNoStatusIsStolen(t *testing.T) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Skip("cannot adopt orphans here:", err)
	}
	defer func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) }()
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { child.Reap(ctx) })
	defer wg.Wait()
	defer cancel()

	ours, foreign := exec.Command("sh", "-c", "exit 3"), exec.Command("sh", "-c", "exit 4")
	ours.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	wait, err := child.Start(ours)
	if err := errors.Join(err, foreign.Start()); err != nil {
		t.Fatal(err)
	}
	for _, cmd := range []*exec.Cmd{ours, foreign} {
		eventually(t, "the child is a zombie", func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", cmd.Process.Pid))
			return strings.Contains(string(stat), ") Z ")
		})
	}

	c, book := shell(t, "sleep 60 >/dev/null 2>&1 & echo $!")
	if err := c.run(t.Context(), aRun); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the orphan is gone", func() bool {
		_, err := os.Stat("/proc/" + book.stream("stdout")[0])
		return err != nil
	})
	if got := fmt.Sprint(wait(), ", ", foreign.Wait()); got != "exit status 3, exit status 4" {
		t.Errorf("got %s", got)
	}
}

// A subreaper that reaps nothing is like many a container's PID 1.
func TestZombieIsNoBackgroundProcess(t *testing.T) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Skip("cannot adopt orphans here:", err)
	}
	defer func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) }()
	for _, background := range []string{"kill", "wait"} {
		c, log := shellWithLog(t, `orphan=$(sleep 0.05 & echo $!); until grep -q zombie /proc/$orphan/status; do sleep 0.01; done`)
		c.Background = background
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if err := c.run(ctx, aRun); err != nil {
			t.Errorf("%s: %v", background, err)
		}
		log.Want(t, 0, "WARN")
	}
}

func TestProcessOutsideTheGroupDoesNotHoldUpTheRun(t *testing.T) {
	c, log := shellWithLog(t, `mkfifo left; setsid sh -c 'echo >left; while echo more; do sleep 0.01; done' & read x <left`)
	c.killDelay = 50 * time.Millisecond
	if err := c.run(t.Context(), aRun); err != nil {
		t.Error(err)
	}
	log.Want(t, 1, "WARN", "output is still open")
	log.Want(t, 0, "killed")
}
