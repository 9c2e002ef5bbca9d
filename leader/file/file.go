// Package file keeps a role's lock and ledger in a directory, for replicas
// that run on one machine.
//
// The records are JSON files, replaced atomically and synced. A process that is
// frozen or killed at any point of a write neither blocks the others nor
// overwrites what they have written since. On Unix the next leader follows a
// crash at once, without waiting for the lease.
//
// New files and directories are closed to other users. To share them with a group,
// make Config.Dir beforehand, with that group and the mode 770, or 750 for reading.
// A write keeps the mode and group of the file that it replaces, and also its
// owner if the writer is root.
//
// The directory must be on a local file system. A network file system's caches
// break the compare-and-swap, so a tick could run twice.
package file

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/internal/backend/jsonlock"
	"github.com/leadcron/leadcron/internal/names"
	"github.com/leadcron/leadcron/leader"
)

// Config says where the files go. Both fields are required.
type Config struct {
	// Dir holds one subdirectory for each role, and is made by the first write.
	// A relative path is resolved by New, against the working directory.
	Dir string
	// Role names what the replicas compete for.
	Role string
}

// New returns a backend on c.Dir. It touches no file, and reading through the
// backend creates none.
func New(c Config) (*leader.Backend, error) {
	if err := names.CheckRole(c.Role); err != nil {
		return nil, fmt.Errorf("file backend: %w", err)
	}
	if c.Dir == "" {
		return nil, errors.New("file backend: no directory is given")
	}
	dir, err := filepath.Abs(filepath.Join(c.Dir, c.Role))
	if err != nil {
		return nil, fmt.Errorf("file backend: %w", err)
	}
	// A power cut ends every replica, so the lock may fall back to an earlier
	// state, and history is best effort. The other records sync their directory too.
	lock := newRecord(dir, "lock")
	history := newRecord(dir, "history")
	all := []*record{lock, history}
	durable := func(name string) *record {
		r := newRecord(dir, name)
		r.durable = true
		all = append(all, r)
		return r
	}
	ledger, mailbox := durable("ledger"), durable("mailbox")
	shards := make([]backend.Record[[]byte], backend.ShardCount)
	for i := range shards {
		shard := durable(fmt.Sprintf("base-%02d", i))
		shard.replaceable = true
		shards[i] = shard
	}
	locks := jsonlock.New(lock, lock.path)
	deathDetector := &deathDetector{dir: dir, lock: locks}
	return backend.Wrap(&backend.Store{
		Kind:          "file",
		Role:          c.Role,
		Location:      dir,
		MaxJobs:       backend.MaxJobs,
		MaxBytes:      backend.MaxBytes,
		Lock:          locks,
		Ledger:        ledger,
		History:       history,
		Shards:        shards,
		Mailbox:       mailbox,
		Service:       durable("service"),
		DeathDetector: deathDetector,
		Lifeline:      deathDetector.lifeline.Load,
		ForRole: func(role string) (*backend.Store, error) {
			further, err := New(Config{Dir: filepath.Dir(dir), Role: role})
			if err != nil {
				return nil, err
			}
			return backend.Unwrap(further), nil
		},
		Close: func() {
			for _, r := range all {
				r.wait()
			}
		},
	}), nil
}
