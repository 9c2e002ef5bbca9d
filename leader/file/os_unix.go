//go:build unix && !aix

package file

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	shared    = unix.LOCK_SH
	exclusive = unix.LOCK_EX
)

// tryLock takes a flock that lasts until every copy of f is closed.
func tryLock(f *os.File, how int) (bool, error) {
	err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// syncDir makes the names in a directory outlive a power cut.
func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// cannotBeSynced tells a directory that this user may not open, or whose file
// system has no sync, from a sync that has failed.
func cannotBeSynced(err error) bool {
	for _, lasting := range []error{fs.ErrPermission, errors.ErrUnsupported, unix.EINVAL, unix.EROFS, unix.EBADF, unix.ENOTTY} {
		if errors.Is(err, lasting) {
			return true
		}
	}
	return false
}

func isReadOnly(err error) bool { return errors.Is(err, unix.EROFS) }

func ownerOf(info fs.FileInfo) (uid, gid int, ok bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, 0, false
	}
	return int(stat.Uid), int(stat.Gid), true
}
