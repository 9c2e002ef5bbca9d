package file

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
)

// The compare-and-swap takes no lock, because a frozen process would hold it
// for ever. Instead a writer removes the drafts of all other writers:
//
//  1. draft: it writes the new content to a file with a name of its own;
//  2. check: it removes every other draft, and then compares the version;
//  3. commit: it renames its draft over the record.
//
// Suppose that B commits between A's comparison and A's rename. If B drafted
// before A listed the drafts, A removed B's draft, so B cannot have committed.
// If B drafted later, B removed A's draft, so A's rename fails. A successful
// rename therefore replaces the very version that was compared, however long
// the writer slept. Step 2 also clears what killed writers leave behind.

const draftSuffix = ".tmp"

// errDraftRemoved says that a write did not happen, though the record may be unchanged.
var errDraftRemoved = errors.New("another writer removed the draft")

// replace stores data if the record is at version old. After an error from
// persist, readers see the data although a power cut may still undo it.
func (r *record) replace(ctx context.Context, old, version backend.Version, data []byte) error {
	for spread := time.Millisecond; ; spread = min(2*spread, 50*time.Millisecond) {
		err := r.try(ctx, old, version, data)
		if !errors.Is(err, errDraftRemoved) {
			return err
		}
		// Two writers can remove each other's drafts. That is no conflict, since
		// the record has not changed, so each waits a random time and tries again.
		time.Sleep(mathrand.N(spread))
	}
}

// try takes the three steps once.
func (r *record) try(ctx context.Context, old, version backend.Version, data []byte) error {
	draft, err := r.draft(data)
	if err == nil {
		err = r.check(draft, old)
	}
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = r.commit(draft)
	}
	if err != nil {
		_ = os.Remove(draft) // or the next writer will
		return err
	}
	if r.durable {
		return r.persist(old, version)
	}
	return nil
}

// draft returns the path of a synced file with data in it. Without the sync, a
// power cut could leave the record empty.
func (r *record) draft(data []byte) (string, error) {
	path := filepath.Join(r.dir, r.name+"."+rand.Text()+draftSuffix)
	f, err := create(path)
	if errors.Is(err, fs.ErrPermission) || isReadOnly(err) {
		err = backend.Denied(fmt.Errorf("this user lacks the right to write in %s: %w", r.dir, err))
	}
	if err != nil {
		return path, err
	}
	err = copyAccess(f, r.path)
	if err == nil {
		_, err = f.Write(data)
	}
	if err == nil {
		err = f.Sync()
	}
	return path, errors.Join(err, f.Close())
}

// check removes every draft but this writer's own, and returns
// backend.ErrConflict unless the record is at version old after that.
func (r *record) check(draft string, old backend.Version) error {
	others, err := r.otherDrafts(draft)
	if err != nil {
		return err
	}
	// A writer that has already lost leaves the other drafts alone.
	if err := r.compare(old); err != nil {
		return err
	}
	if len(others) == 0 {
		return nil
	}
	for _, path := range others {
		err := os.Remove(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return r.compare(old)
}

// otherDrafts returns the paths of the record's drafts, except for own.
func (r *record) otherDrafts(own string) ([]string, error) {
	entries, err := os.ReadDir(r.dir)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, e := range entries {
		name := e.Name()
		isDraft := strings.HasPrefix(name, r.name+".") && strings.HasSuffix(name, draftSuffix)
		if isDraft && name != filepath.Base(own) {
			paths = append(paths, filepath.Join(r.dir, name))
		}
	}
	return paths, nil
}

func (r *record) compare(old backend.Version) error {
	_, version, err := r.read()
	if err == nil && version != old {
		return backend.ErrConflict
	}
	return err
}

func (r *record) commit(draft string) error {
	err := os.Rename(draft, r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return errDraftRemoved
	}
	return err
}

// persist makes a commit, which replaced the version old, outlive a power cut.
//
// That takes a sync of the record's directory, and of each directory above it,
// since those may be new. That the record existed says nothing about them: its
// writer may have failed or died before it had synced them. They are left out
// only if old is a version that this process has itself persisted.
func (r *record) persist(old, written backend.Version) error {
	if err := r.syncDir(r.dir); err != nil {
		return err
	}
	if r.persisted.Load() != old {
		if err := r.syncParents(); err != nil {
			return err
		}
	}
	r.persisted.Store(written)
	return nil
}

// syncParents syncs every directory above the record's own. It passes over
// those that can never be synced, such as the root of a read-only image.
func (r *record) syncParents() error {
	for dir := r.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		err := r.syncDir(filepath.Dir(dir))
		if err != nil && !cannotBeSynced(err) {
			return err
		}
	}
	return nil
}
