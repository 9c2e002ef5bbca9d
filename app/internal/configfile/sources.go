package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/textfile"
)

// Sources is what one reading of a config has taken from beside the main file:
// included files, calendars and secrets. They are followed by looking at them again,
// not by a [Watcher], since they can be many, and need not exist yet.
type Sources struct {
	files map[source][]byte
	// seen is how each file looked just before it was read, or failed to be.
	seen Look
}

type source struct {
	kind config.FileKind
	path string
}

type pattern struct{ dir, text string }

// Look is how the sources appear at one moment.
type Look struct {
	// files has nil for a file that cannot be found.
	files   map[string]os.FileInfo
	matches map[pattern][]string
}

// NewSources returns Sources that fill as a config is read with their Options.
func NewSources() *Sources {
	return &Sources{files: map[source][]byte{}, seen: Look{map[string]os.FileInfo{}, map[pattern][]string{}}}
}

// Options read from the file system, and keep in s what they have read.
func (s *Sources) Options() config.Options {
	return config.Options{
		ReadFile: func(kind config.FileKind, path string) ([]byte, error) {
			s.seen.files[path], _ = os.Stat(path)
			data, err := textfile.ReadRegular(path)
			if err == nil {
				s.files[source{kind, path}] = data
			}
			return data, err
		},
		Glob: func(dir, text string) ([]string, error) {
			paths, err := textfile.Glob(dir, text)
			s.seen.matches[pattern{dir, text}] = paths
			return paths, err
		},
	}
}

// Replay returns Options that read only from s.
func (s *Sources) Replay() config.Options {
	return config.Options{
		ReadFile: func(kind config.FileKind, path string) ([]byte, error) {
			data, found := s.files[source{kind, path}]
			if !found {
				return nil, fs.ErrNotExist
			}
			return data, nil
		},
		Glob: func(dir, text string) ([]string, error) { return s.seen.matches[pattern{dir, text}], nil },
	}
}

// WithFreshSecrets returns a copy of s whose secrets have been read again, and
// whether any has changed. One that is now unreadable or empty stays as it was.
func (s *Sources) WithFreshSecrets() (_ *Sources, rotated bool) {
	fresh := &Sources{files: maps.Clone(s.files), seen: s.seen}
	for from, old := range s.files {
		if from.kind != config.SecretFile || hasWriters(from.path) {
			continue
		}
		data, err := textfile.ReadRegular(from.path)
		if err == nil && !isBlank(data) && !bytes.Equal(data, old) {
			fresh.files[from], rotated = data, true
		}
	}
	return fresh, rotated
}

func isBlank(data []byte) bool { return len(bytes.TrimSpace(data)) == 0 }

// Seen returns how the sources looked when they were read.
func (s *Sources) Seen() Look { return s.seen }

// BeingWritten reports whether a source has changed since it was read, or is known
// to be open for writing.
func (s *Sources) BeingWritten() bool {
	// The order matters: a writer that has gone by now shows in the second look.
	for path := range s.seen.files {
		if hasWriters(path) {
			return true
		}
	}
	return !s.seen.Again().Equal(s.seen)
}

// CheckWhole is the function [CheckWhole] for each included file. It also fails if
// a secret has been emptied, or the directory of an included file has gone.
func (s *Sources) CheckWhole(lastGood *Sources) error {
	for from, old := range lastGood.files {
		data, stillRead := s.files[from]
		switch {
		case !stillRead || bytes.Equal(old, data):
		case from.kind == config.SecretFile && isBlank(data) && !isBlank(old):
			return fmt.Errorf("%s is empty, as if it had been truncated: if that is meant, remove its ${file:PATH}", from.path)
		case from.kind == config.IncludedFile:
			if err := CheckWhole(old, data); err != nil {
				return fmt.Errorf("%s: %w", from.path, err)
			}
		}
	}
	for p := range s.seen.matches {
		if _, err := os.Stat(p.dir); errors.Is(err, fs.ErrNotExist) && len(lastGood.seen.matches[p]) > 0 {
			return fmt.Errorf("the directory %s has gone, as if it had been unmounted: to remove its jobs, leave it empty or take %s out of include", p.dir, filepath.Join(filepath.Base(p.dir), p.text))
		}
	}
	return nil
}

// Again looks at the same files and patterns now.
func (l Look) Again() Look {
	now := Look{make(map[string]os.FileInfo, len(l.files)), make(map[pattern][]string, len(l.matches))}
	for path := range l.files {
		now.files[path], _ = os.Stat(path)
	}
	for p := range l.matches {
		now.matches[p], _ = textfile.Glob(p.dir, p.text)
	}
	return now
}

// Join returns a Look at the files and patterns of both. Where they differ, other wins.
func (l Look) Join(other Look) Look {
	joined := Look{maps.Clone(l.files), maps.Clone(l.matches)}
	maps.Copy(joined.files, other.files)
	maps.Copy(joined.matches, other.matches)
	return joined
}

// Equal reports whether no file was changed, replaced, added or removed in between.
func (l Look) Equal(other Look) bool {
	return maps.EqualFunc(l.files, other.files, unchanged) && maps.EqualFunc(l.matches, other.matches, slices.Equal)
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}
