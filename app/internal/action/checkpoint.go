package action

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/leadcron/leadcron/internal/retry"
	"github.com/leadcron/leadcron/scheduler"
)

// checkpointPoll is how often a command's checkpoint is read. A watch would do too,
// but a user may have only 128 of those.
const checkpointPoll = 25 * time.Millisecond

// withCheckpointFile calls run with the path of a file that holds the run's checkpoint,
// and is empty at the first start. It saves what the file holds whenever that changes,
// and at the end. If that fails, run is cancelled, since its work could not be resumed.
func withCheckpointFile(ctx context.Context, run func(ctx context.Context, path string) error) error {
	temp, err := filepath.Abs(os.TempDir()) // the command has another working directory
	if err != nil {
		return fmt.Errorf("making the checkpoint's file: %w", err)
	}
	dir, err := os.MkdirTemp(temp, "leadcron-checkpoint-")
	if err != nil {
		return fmt.Errorf("making the checkpoint's file: %w", err)
	}
	defer os.RemoveAll(dir)
	file := checkpointFile{path: filepath.Join(dir, "checkpoint"), saved: scheduler.Checkpoint(ctx)}
	if err := os.WriteFile(file.path, file.saved, 0o600); err != nil {
		return fmt.Errorf("making the checkpoint's file: %w", err)
	}

	running, stop := context.WithCancelCause(ctx)
	var saver sync.WaitGroup
	saver.Go(func() {
		for retry.Sleep(running, checkpointPoll) {
			if err := file.saveIfChanged(running); err != nil {
				stop(err)
			}
		}
	})
	err = run(running, file.path)
	refusal := context.Cause(running)
	stop(nil)
	saver.Wait()
	if err == nil {
		return nil // the work is done, and needs no checkpoint
	}
	_ = file.saveIfChanged(ctx) // the command's own error says more
	if refusal != nil && ctx.Err() == nil {
		return refusal
	}
	return err
}

type checkpointFile struct {
	path  string
	saved []byte
}

// saveIfChanged takes an empty or missing file for no news: a shell empties a file
// before it writes it.
func (f *checkpointFile) saveIfChanged(ctx context.Context) error {
	data, err := f.read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("reading the checkpoint: %w", err)
	case len(data) > scheduler.MaxCheckpoint:
		return scheduler.Permanent(fmt.Errorf("the checkpoint's file is above the limit of %d bytes", scheduler.MaxCheckpoint))
	case len(data) == 0 || bytes.Equal(data, f.saved):
		return nil
	}
	if err := scheduler.SaveCheckpoint(ctx, data); err != nil {
		return err
	}
	f.saved = data
	return nil
}

// read returns up to a byte more than a checkpoint may have.
func (f *checkpointFile) read() ([]byte, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, scheduler.MaxCheckpoint+1))
}
