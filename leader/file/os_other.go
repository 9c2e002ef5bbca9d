//go:build !unix || aix

package file

import (
	"errors"
	"io/fs"
	"os"
)

const (
	shared = iota
	exclusive
)

// tryLock is unsupported: no lock here passes to a process's commands, so a
// free one would not prove that they have ended.
func tryLock(*os.File, int) (bool, error) { return false, errors.ErrUnsupported }

// syncDir does nothing, since a directory cannot be synced here.
func syncDir(string) error { return nil }

func cannotBeSynced(error) bool { return true }

func isReadOnly(error) bool { return false }

// ownerOf finds none, so files get the access that the system gives them.
func ownerOf(fs.FileInfo) (uid, gid int, ok bool) { return 0, 0, false }
