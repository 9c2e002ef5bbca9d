package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// The files hold payloads and output, so they are closed to all but their owner, and
// to a group with which an operator has shared the backend's directory.
//
// Several users may write in one directory: the daemon's, and often root, who
// runs "leadcron trigger". Each write makes a new file, which would have the
// writer's owner and umask, and so could shut the others out.

const (
	dirMode  fs.FileMode = 0o700
	fileMode fs.FileMode = 0o600

	// unchanged is the owner or group that Chown leaves as it is.
	unchanged = -1
)

// create makes a new file in a role's directory, and that directory if need be.
// What root makes belongs to the owner of the directory that it is in.
func create(path string) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	dir := filepath.Dir(path)
	f, err := os.OpenFile(path, flags, fileMode)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeRoleDir(dir); err != nil {
			return nil, err
		}
		f, err = os.OpenFile(path, flags, fileMode)
	}
	if err != nil {
		return nil, err
	}
	shareAsIn(dir, f, fileMode)
	if uid, gid, ok := ownerToInherit(dir); ok {
		_ = f.Chown(uid, gid) // root in a container may lack the right
	}
	return f, nil
}

// makeRoleDir makes a role's directory, which is shared as the backend's directory is.
// If that one is missing too, it is made private: nobody has chosen to share it.
func makeRoleDir(dir string) error {
	made, err := makeDirs(dir)
	if !made {
		return err
	}
	// Another user may have put a link in its place, which must not lead outside.
	parent := filepath.Dir(dir)
	if f, err := os.OpenInRoot(parent, filepath.Base(dir)); err == nil {
		shareAsIn(parent, f, dirMode)
		_ = f.Close()
	}
	return nil
}

// makeDirs is os.MkdirAll, with the owners that create promises. It reports whether it made dir.
func makeDirs(dir string) (made bool, _ error) {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, dirMode)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if _, err := makeDirs(parent); err != nil {
			return false, err
		}
		err = os.Mkdir(dir, dirMode)
	}
	if errors.Is(err, fs.ErrExist) {
		return false, nil // another replica was quicker
	}
	if err != nil {
		return false, err
	}
	if uid, gid, ok := ownerToInherit(parent); ok {
		_ = os.Lchown(dir, uid, gid) // root in a container may lack the right
	}
	return true, nil
}

// shareAsIn gives a new file or directory, whose mode is private, to the group of the
// directory that it is in, if that is shared. It stays private if the system refuses.
func shareAsIn(dir string, made *os.File, private fs.FileMode) {
	info, err := os.Stat(dir)
	if err != nil {
		return
	}
	_, gid, ok := ownerOf(info)
	rights := sharedRights(info.Mode()) & (private >> 3) // no more than the owner has
	if !ok || rights == 0 {
		return
	}
	if err := made.Chown(unchanged, gid); err != nil {
		return // the rights would go to the writer's own group
	}
	mode := private | rights
	if private == dirMode {
		mode |= fs.ModeSetgid
	}
	_ = made.Chmod(mode)
}

// sharedRights returns the group's bits of a directory's mode, if they are meant for that
// group: if it may do more than everybody may, or the directory passes its group on.
func sharedRights(dir fs.FileMode) fs.FileMode {
	group, others := dir&0o070, dir&0o007
	if dir&fs.ModeSetgid == 0 && (group>>3)&^others == 0 {
		return 0
	}
	return group
}

// ownerToInherit returns the owner of dir, if this process is root and that owner is not.
func ownerToInherit(dir string) (uid, gid int, ok bool) {
	if os.Geteuid() != 0 {
		return 0, 0, false
	}
	info, err := os.Stat(dir)
	if err != nil {
		return 0, 0, false
	}
	uid, gid, ok = ownerOf(info)
	return uid, gid, ok && uid != 0
}

// copyAccess gives draft the mode, group and owner of the file that it is to
// replace, if there is one. It does as much of that as the system allows: only
// root can give a file away, and some file systems keep none of the three.
func copyAccess(draft *os.File, replaced string) error {
	info, err := os.Stat(replaced)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	uid, gid, ok := ownerOf(info)
	if !ok {
		return nil
	}
	_ = draft.Chmod(info.Mode().Perm())
	_ = draft.Chown(unchanged, gid)
	_ = draft.Chown(uid, unchanged)
	return nil
}
