//go:build linux || darwin

package file

import (
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/leadcron/leadcron/internal/backend"
)

// fill makes each kind of file in dir, under a umask. It returns the files' paths.
func fill(t *testing.T, dir string, umask int) (files []string) {
	t.Helper()
	defer syscall.Umask(syscall.Umask(umask))
	s := open(t, dir, role)
	leave, err := s.DeathDetector.Register(patient(t), backend.Member{Identity: "a", Incarnation: "1", Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(leave)
	for _, record := range []backend.Record[[]byte]{s.Ledger, s.History, s.Mailbox, s.Shards[0]} {
		_, err := record.Swap(patient(t), backend.Missing, []byte("1"))
		must(t, err)
	}
	for _, name := range []string{"1.alive", "ledger.json", "history.json", "mailbox.json", "base-00.json"} {
		files = append(files, filepath.Join(dir, role, name))
	}
	return files
}

func wantMode(t *testing.T, want fs.FileMode, paths ...string) {
	t.Helper()
	for _, path := range paths {
		info, err := os.Stat(path)
		must(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has the mode %03o; want %03o", path, got, want)
		}
	}
}

func TestNewDirectoriesAndFilesAreClosedToOthers(t *testing.T) {
	for _, umask := range []int{0o022, 0} {
		home := t.TempDir()
		must(t, os.Chmod(home, 0o750)) // a home's group may be all users
		dir := filepath.Join(home, "above", "state")
		wantMode(t, 0o600, fill(t, dir, umask)...)
		wantMode(t, 0o700, filepath.Dir(dir), dir, filepath.Join(dir, role))
	}
}

func TestGroupGetsOnlyWhatTheDirectoryGivesItOnPurpose(t *testing.T) {
	for _, test := range []struct{ given, dirs, files fs.FileMode }{
		{0o755, 0o700, 0o600},
		{0o777, 0o700, 0o600},
		{0o750, 0o750, 0o640},
		{0o770, 0o770, 0o660},
		{0o775, 0o770, 0o660},
		{0o777 | fs.ModeSetgid, 0o770, 0o660}, // a Kubernetes volume with fsGroup
	} {
		for _, umask := range []int{0o022, 0o077} {
			dir := t.TempDir()
			must(t, os.Chmod(dir, test.given))
			wantMode(t, test.files, fill(t, dir, umask)...)
			wantMode(t, test.dirs, filepath.Join(dir, role))
		}
	}
}

func TestWhatIsSharedBelongsToTheDirectorysGroup(t *testing.T) {
	needRoot(t)
	dir := t.TempDir()
	must(t, os.Chown(dir, 0, daemonGID))
	must(t, os.Chmod(dir, 0o770))
	for _, path := range append(fill(t, dir, 0o022), filepath.Join(dir, role)) {
		info, err := os.Stat(path)
		must(t, err)
		if _, gid, _ := ownerOf(info); gid != daemonGID {
			t.Errorf("%s has the group %d; want the directory's", path, gid)
		}
	}
}
