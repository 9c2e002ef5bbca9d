package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ReadRegular is ReadFile for a file that a config names. It refuses a pipe or a
// device, since opening one could wait for ever.
func ReadRegular(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a directory; name a file in it")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	}
	return ReadFile(path)
}

// Glob returns, in order, the paths under dir that match a pattern of [path.Match].
// As in a shell, a name that starts with a dot needs a dot in the pattern, which
// leaves out editors' lock files and the kubelet's own directories. It fails if dir
// cannot be listed.
func Glob(dir, pattern string) ([]string, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	matches, err := fs.Glob(os.DirFS(dir), pattern)
	wanted := strings.Split(pattern, "/")
	matches = slices.DeleteFunc(matches, func(match string) bool {
		for i, name := range strings.Split(match, "/") {
			if strings.HasPrefix(name, ".") && !strings.HasPrefix(wanted[i], ".") {
				return true
			}
		}
		return false
	})
	for i, match := range matches {
		matches[i] = filepath.Join(dir, filepath.FromSlash(match))
	}
	return matches, err
}
