package action

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/secret"
	"github.com/leadcron/leadcron/internal/traceparent"
	"github.com/leadcron/leadcron/scheduler"
)

// killDelay is the time between SIGTERM and SIGKILL. It fits between the
// default renew deadline and lease, so a command ends before another leads.
const killDelay = 3 * time.Second

// Command returns a job that runs c, logs each line of its output, and fails
// with the exit status and the end of that output. It reports its launch.
//
// On Unix the command leads a process group, and a run returns only when the
// group has ended or been killed. Cancellation sends it SIGTERM, and SIGKILL
// 3 s later. What the command leaves behind gets the same, with a warning, unless
// c.Background is "wait". The group is killed if this process dies. A process
// that leaves the group is out of reach. On Windows only the command's own
// process is ended, at once.
//
// lifeline gives the backend's Lifeline for a run's context, and may be nil.
func Command(c config.Command, log *slog.Logger, lifeline func(context.Context) *os.File) func(context.Context, scheduler.Run) error {
	return command{Command: c, log: log, killDelay: killDelay, lifeline: lifeline}.run
}

// ResumableCommand is Command, and gives the command its checkpoint as a file.
func ResumableCommand(c config.Command, log *slog.Logger, lifeline func(context.Context) *os.File) func(context.Context, scheduler.Run) error {
	return func(ctx context.Context, run scheduler.Run) error {
		return withCheckpointFile(ctx, func(ctx context.Context, path string) error {
			withFile := c
			withFile.Env = map[string]string{}
			maps.Copy(withFile.Env, c.Env)
			withFile.Env["LEADCRON_CHECKPOINT"] = path
			return command{Command: withFile, log: log, killDelay: killDelay, lifeline: lifeline, scratch: filepath.Dir(path)}.run(ctx, run)
		})
	}
}

type command struct {
	config.Command
	log       *slog.Logger
	killDelay time.Duration
	lifeline  func(context.Context) *os.File
	// scratch is a directory for the watchdog to remove if this process dies, or empty.
	scratch string
}

// ending is how a command's run came to an end, apart from its exit status.
type ending int

const (
	// complete: nothing of the command is left, or it never started.
	complete ending = iota
	// cancelled: the run's context ended first.
	cancelled
	// killedLeftovers: the command exited, and the rest of its group had to be ended.
	killedLeftovers
	// outputLeftOpen: a process outside the group still has the command's output.
	outputLeftOpen
)

func (c command) run(ctx context.Context, run scheduler.Run) error {
	if err := ended(ctx); err != nil {
		return err
	}
	cmd, err := c.prepare(run, secret.From(ctx))
	if err != nil {
		return err
	}
	log := c.log.With("job", run.Job, "tick", run.Tick, "run", run.ID)
	output := newOutput(ctx, log, c.Output == "raw")
	cmd.Stdout, cmd.Stderr = output.stdout.masked, output.stderr.masked
	cmd.Env = append(cmd.Env, traceparent.Environ(ctx)...)

	var lifeline *os.File
	if c.lifeline != nil && run.Term != 0 { // only a leader's command delays the next leader
		lifeline = c.lifeline(ctx)
	}
	how, err := c.supervise(ctx, cmd, lifeline)
	output.flush()
	switch how {
	case killedLeftovers:
		log.Warn("command left a process running in the background, which was killed: to let it finish, set background: wait")
	case outputLeftOpen:
		log.Warn("command has ended but its output is still open, and is no longer read: to read it to its end, set background: wait")
	}
	switch {
	case how == cancelled && cmd.ProcessState != nil: // even with status 0, its work was cut short
		return output.tail.explain(fmt.Errorf("%v (%w)", cmd.ProcessState, ended(ctx)))
	case errors.Is(err, exec.ErrNotFound) && c.Args[0] == "sh":
		return fmt.Errorf("%w: without a shell, give the command as a list", err)
	case err != nil:
		return output.tail.explain(err)
	}
	return nil
}

func (c command) prepare(run scheduler.Run, secrets *secret.Set) (*exec.Cmd, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("the command is empty")
	}
	// Left to Start, a missing directory would read as a missing program.
	if _, err := os.Stat(c.Dir + string(filepath.Separator) + "."); c.Dir != "" && err != nil {
		return nil, fmt.Errorf("working directory %s: %w", c.Dir, errors.Unwrap(err))
	}
	cmd := exec.Command(c.program(), c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), secrets.Withholds)
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, run.Environ()...)
	return cmd, nil
}

// program looks in the job's own PATH, which package exec would not.
func (c command) program() string {
	name := c.Args[0]
	if filepath.Base(name) != name {
		return name
	}
	for _, dir := range filepath.SplitList(c.Env["PATH"]) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return name
}
