//go:build unix

package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/leadcron/leadcron/config"
)

type logLine struct{ Job, Stream, Line string }

// logbook collects what a JSON logger writes.
type logbook struct {
	mu    sync.Mutex
	lines []logLine
}

func (b *logbook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var line logLine
	err := json.Unmarshal(p, &line)
	b.lines = append(b.lines, line)
	return len(p), err
}

func (b *logbook) stream(name string) (lines []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.lines {
		if l.Stream == name && l.Job == aRun.Job {
			lines = append(lines, l.Line)
		}
	}
	return lines
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until", what)
		}
	}
}

func shell(t *testing.T, script string) (command, *logbook) {
	book := new(logbook)
	c := config.Command{Args: []string{"sh", "-c", script}, Dir: t.TempDir()}
	return command{Command: c, log: slog.New(slog.NewJSONHandler(book, nil)), killDelay: time.Minute}, book
}

// cancelWhenReady runs c, and cancels it once it has printed "ready".
func cancelWhenReady(t *testing.T, c command, book *logbook) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- c.run(ctx, aRun) }()
	eventually(t, "the command is ready", func() bool { return slices.Contains(book.stream("stdout"), "ready") })
	cancel()
	return <-result
}

// watchSurvivors makes a named pipe "alive" in dir for a script to hold open.
// The result waits until every process that inherited it has ended.
func watchSurvivors(t *testing.T, dir string) (wantNone func()) {
	path := filepath.Join(dir, "alive")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Close(fd) })
	return func() {
		t.Helper()
		eventually(t, "no process survives", func() bool {
			n, err := syscall.Read(fd, make([]byte, 1))
			return n == 0 && err == nil
		})
	}
}

func TestCommandGetsItsRunButNotTheDaemonsToken(t *testing.T) {
	t.Setenv("LEADCRON_TOKEN", "s3cret")
	t.Setenv("INHERITED", "a")
	t.Setenv("OVERRIDDEN", "old")
	c, book := shell(t, `echo $LEADCRON_JOB $LEADCRON_TICK $LEADCRON_RUN_ID $LEADCRON_ATTEMPT $LEADCRON_TERM $LEADCRON_IDENTITY
		echo ${LEADCRON_TOKEN-unset} $INHERITED $OVERRIDDEN; pwd; cat`)
	c.Env = map[string]string{"OVERRIDDEN": "new"}
	err := Command(c.Command, c.log, nil)(t.Context(), aRun)
	want := []string{"digest 2026-01-02T03:04:05Z run-1 2 7 replica-a", "unset a new", c.Dir}
	if got := book.stream("stdout"); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestProgramIsFoundInTheJobsPathOrDirectory(t *testing.T) {
	c, book := shell(t, "")
	if err := os.Symlink("/bin/sh", filepath.Join(c.Dir, "tool")); err != nil {
		t.Fatal(err)
	}
	c.Env = map[string]string{"PATH": "/absent:" + c.Dir}
	for _, program := range []string{"tool", "./tool"} {
		c.Args = []string{program, "-c", `echo "$0"`, "$HOME; *"}
		if err := c.run(t.Context(), aRun); err != nil {
			t.Error(err)
		}
	}
	if got := book.stream("stdout"); !slices.Equal(got, []string{"$HOME; *", "$HOME; *"}) {
		t.Errorf("got %q", got)
	}
}

func TestCommandThatCannotStartSaysWhy(t *testing.T) {
	for want, c := range map[string]config.Command{
		`"leadcron-absent": executable file not found`: {Args: []string{"leadcron-absent"}},
		"working directory /leadcron-absent: no such":  {Args: []string{"true"}, Dir: "/leadcron-absent"},
	} {
		if err := Command(c, slog.New(slog.DiscardHandler), nil)(t.Context(), aRun); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOutputIsLoggedInBoundedLines(t *testing.T) {
	c, book := shell(t, `printf 'a\r\n\nb\377\n'; printf 'no newline' >&2; printf %s "$LONG"`)
	long := strings.Repeat("€", maxLine)
	c.Env = map[string]string{"LONG": long}
	if err := c.run(t.Context(), aRun); err != nil {
		t.Fatal(err)
	}
	if got := book.stream("stderr"); !slices.Equal(got, []string{"no newline"}) {
		t.Errorf("stderr: got %q", got)
	}
	got := book.stream("stdout")
	if got[0] != "a" || got[1] != "b\uFFFD" || strings.Join(got[2:], "") != long ||
		slices.ContainsFunc(got, func(line string) bool { return len(line) > maxLine }) {
		t.Errorf("stdout: got %.20q", got)
	}
}

func TestFailureStartsWithStatusAndCauseAndIsBounded(t *testing.T) {
	c, _ := shell(t, `echo "disk full" >&2; seq 2000; exit 3`)
	got := fmt.Sprint(c.run(t.Context(), aRun))
	if !strings.HasPrefix(got, "exit status 3: disk full\n") || !strings.Contains(got, "\n2000") || len(got) > 2000 {
		t.Errorf("got %d bytes: %q", len(got), got)
	}
}

func TestCancelledRunStartsNothing(t *testing.T) {
	c, book := shell(t, "echo started")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := c.run(ctx, aRun); !errors.Is(err, context.Canceled) || book.stream("stdout") != nil {
		t.Errorf("got %v, %q", err, book.stream("stdout"))
	}
}

func TestCancellationLetsTheWholeGroupCleanUp(t *testing.T) {
	// The child outlives the shell, and holds no pipe that would betray it.
	c, book := shell(t, `mkfifo go
		(trap 'sleep 0.1; echo >cleaned; exit' TERM; echo >go; while :; do sleep 0.05; done) >/dev/null 2>&1 &
		trap 'exit 0' TERM; read x <go; echo ready; wait`)
	if err := cancelWhenReady(t, c, book); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation in spite of status 0", err)
	}
	if _, err := os.Stat(filepath.Join(c.Dir, "cleaned")); err != nil {
		t.Errorf("the run returned before the child had cleaned up: %v", err)
	}
}

func TestGroupThatIgnoresSIGTERMIsKilled(t *testing.T) {
	c, book := shell(t, `trap '' TERM; exec 3>alive; sh -c 'sleep 60 & echo ready; wait' & wait`)
	c.killDelay = 50 * time.Millisecond
	wantNoSurvivor := watchSurvivors(t, c.Dir)
	if err := cancelWhenReady(t, c, book); !strings.HasPrefix(fmt.Sprint(err), "signal: killed") {
		t.Errorf("got %v", err)
	}
	wantNoSurvivor()
}

func TestBackgroundProcessEndsWithItsRun(t *testing.T) {
	c, _ := shell(t, `exec 3>alive; sleep 60 &`)
	c.killDelay = 50 * time.Millisecond
	wantNoSurvivor := watchSurvivors(t, c.Dir)
	if err := c.run(t.Context(), aRun); err != nil {
		t.Error(err)
	}
	wantNoSurvivor()
}

func TestWithoutAShellThereIsNoWatchdog(t *testing.T) {
	orders, dismiss, err := startWatchdog("/leadcron-absent/sh", nil, "")
	if err != nil || orders != io.Discard {
		t.Fatalf("got %v, %v", orders, err)
	}
	dismiss()
}
