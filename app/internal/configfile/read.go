// Package configfile tells when the config, or a file that it names, has changed. It
// keeps a file that is half written or cut short from being taken for a new config.
package configfile

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/leadcron/leadcron/internal/textfile"
)

// Quiet is how long a changed file must stay unchanged before it is read.
const Quiet = 250 * time.Millisecond

// ErrBeingWritten says that the file is not ready to be read.
var ErrBeingWritten = errors.New("a program has the file open for writing")

// writers is what the system says about programs that have a file open for writing.
type writers int

const (
	writersUnknown writers = iota
	noWriters
	someWriters
)

// Read returns the file's content, or ErrBeingWritten. It refuses a pipe or a
// device, which could hold it up for ever and would not give the same text twice.
func (w *Watcher) Read() ([]byte, error) {
	f, before, err := openRegular(w.path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := textfile.Read(f)
	if err != nil {
		return nil, err
	}
	// The order matters: a writer that has gone by now shows in the second Stat.
	found := writersOf(f)
	if found == someWriters || found == writersUnknown && w.writes.unfinished() {
		return nil, ErrBeingWritten
	}
	after, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime()) {
		return nil, ErrBeingWritten
	}
	return text, nil
}

// AwaitWriters waits up to limit until no program is known to have the file open
// for writing, and reports whether that is so. It needs no Watcher, and sees less.
func AwaitWriters(path string, limit time.Duration) bool {
	for deadline := time.Now().Add(limit); hasWriters(path); time.Sleep(Quiet) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func hasWriters(path string) bool {
	f, _, err := openRegular(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return writersOf(f) == someWriters
}

func openRegular(path string) (*os.File, os.FileInfo, error) {
	// Merely opening a named pipe would wake its writer, and then break it.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is not a regular file, so it cannot be read again", path)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}
