package file

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/leadcron/leadcron/internal/backend"
)

// The compare-and-swap takes no lock, because a frozen process would hold it
// for ever. Instead a writer disarms its rivals:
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

// errDisarmed says that a rival removed the draft.
var errDisarmed = errors.New("another writer removed the draft")

func (r *record) replace(ctx context.Context, old backend.Version, data []byte) error {
	for spread := time.Millisecond; ; spread = min(2*spread, 50*time.Millisecond) {
		if err := r.try(ctx, old, data); !errors.Is(err, errDisarmed) {
			return err
		}
		// Two writers can disarm each other. That is no conflict, since the
		// record has not changed, so they part by chance and try again.
		time.Sleep(mathrand.N(spread))
	}
}

func (r *record) try(ctx context.Context, old backend.Version, data []byte) error {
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
		return r.persist(old == backend.Missing)
	}
	return nil
}

// draft returns the path of a synced file with data in it. Without the sync, a
// power cut could leave the record empty.
func (r *record) draft(data []byte) (string, error) {
	path := filepath.Join(r.dir, r.name+"."+rand.Text()+draftSuffix)
	f, err := create(path)
	if err != nil {
		return path, err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	return path, errors.Join(err, f.Close())
}

func (r *record) check(draft string, old backend.Version) error {
	entries, err := os.ReadDir(r.dir)
	if err != nil {
		return err
	}
	var rivals []string
	for _, e := range entries {
		if name := e.Name(); strings.HasPrefix(name, r.name+".") && strings.HasSuffix(name, draftSuffix) && name != filepath.Base(draft) {
			rivals = append(rivals, filepath.Join(r.dir, name))
		}
	}
	// A writer that has already lost leaves the others alone.
	if err := r.compare(old); err != nil || len(rivals) == 0 {
		return err
	}
	for _, path := range rivals {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return r.compare(old)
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
		return errDisarmed
	}
	return err
}

// persist makes a commit outlive a power cut. The directories above a new
// record may be new as well; one that we may not read is not of our making.
func (r *record) persist(isNew bool) error {
	if err := syncDir(r.dir); err != nil {
		return err
	}
	for dir := r.dir; isNew && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if syncDir(dir) != nil {
			break
		}
	}
	return nil
}

// create makes a new file, and its directory if need be.
func create(path string) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	f, err := os.OpenFile(path, flags, fileMode)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flags, fileMode)
}
