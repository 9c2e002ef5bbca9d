package file

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/leadcron/leadcron/internal/backend"
)

// maxCalls bounds the threads that a stalled disk can hold, for each record.
const maxCalls = 8

type snapshot = backend.Snapshot[[]byte]

// record is one file.
type record struct {
	dir, name, path string
	// durable says that a write must outlive a power cut once Swap has returned.
	durable bool
	// replaceable says that a damaged file reads as a record with no bytes, which its user can tell from any that it writes.
	replaceable bool
	// persisted is the last backend.Version that this process has made durable.
	persisted atomic.Value
	// sent is the last backend.Version that this process has set out to write.
	sent atomic.Value
	// syncDir is the function of that name, unless a test makes the disk fail.
	syncDir func(path string) error

	// Each call in progress holds a slot, also after its caller has given up.
	slots chan struct{}
	calls sync.WaitGroup
}

func newRecord(dir, name string) *record {
	return &record{
		dir: dir, name: name, path: filepath.Join(dir, name+".json"),
		syncDir: syncDir, slots: make(chan struct{}, maxCalls),
	}
}

func (r *record) Load(ctx context.Context) (snapshot, error) {
	return r.call(ctx, func() (snapshot, error) {
		data, version, err := r.read()
		if err != nil || version == backend.Missing {
			return snapshot{}, err
		}
		value, err := decode(data, r.sent.Load() == version)
		if err != nil && r.replaceable {
			return snapshot{Version: version}, nil
		}
		if err != nil {
			return snapshot{}, fmt.Errorf("%s is damaged: %w; repair it, or remove it to start afresh", r.path, err)
		}
		return snapshot{Value: value, Version: version}, nil
	})
}

func (r *record) Swap(ctx context.Context, old backend.Version, value []byte) (backend.Version, error) {
	if len(value) > backend.MaxBytes {
		return backend.Missing, fmt.Errorf("cannot write %s: %d bytes is above the limit of %d", r.path, len(value), backend.MaxBytes)
	}
	data := encode(rand.Text(), value)
	s, err := r.call(ctx, func() (snapshot, error) {
		version := versionOf(data)
		r.sent.Store(version)
		err := r.replace(ctx, old, version, data)
		switch {
		case errors.Is(err, backend.ErrConflict):
			return snapshot{}, err
		case err != nil:
			return snapshot{}, fmt.Errorf("cannot write %s: %w", r.path, err)
		}
		return snapshot{Version: version}, nil
	})
	return s.Version, err
}

// read returns the file as it is, damaged or not.
func (r *record) read() ([]byte, backend.Version, error) {
	f, err := os.Open(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, backend.Missing, nil
	}
	if err != nil {
		return nil, backend.Missing, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, backend.Missing, err
	}
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), maxFileBytes)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, maxFileBytes+1)); err != nil {
		return nil, backend.Missing, err
	}
	return data.Bytes(), versionOf(data.Bytes()), nil
}

// call runs work, and stops waiting for it when ctx ends: a system call on a
// stalled disk cannot be interrupted.
func (r *record) call(ctx context.Context, work func() (snapshot, error)) (snapshot, error) {
	if err := ctx.Err(); err != nil {
		return snapshot{}, err
	}
	var (
		result snapshot
		err    error
		done   = make(chan struct{})
	)
	select {
	case r.slots <- struct{}{}:
		r.calls.Go(func() {
			result, err = work()
			<-r.slots
			close(done)
		})
	case <-ctx.Done():
	}
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
		return snapshot{}, fmt.Errorf("waiting for %s: %w", r.path, ctx.Err())
	}
}

// wait returns once the work that callers gave up on has ended.
func (r *record) wait() { r.calls.Wait() }
