package manifests

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/internal/textfile"
)

// furtherFile is an included file, a calendar or a script that goes into the ConfigMap.
type furtherFile struct {
	included, executable bool
	// source is its path here, and text is what it holds.
	source, text string
}

// findFurtherFiles reads the config once more, from the place that it has in the
// pods. What it then looks for under configDir is taken from beside the config
// here, and the rest has to be mounted.
func (e *embedded) findFurtherFiles() {
	podDir, _ := filepath.Abs(configDir)
	localDir := filepath.Dir(e.source)
	inConfigDir := func(inPod string) (relative string, ok bool) {
		relative, err := filepath.Rel(podDir, inPod)
		if err != nil || !filepath.IsLocal(relative) {
			e.Warnings = append(e.Warnings, fmt.Sprintf("%s: the pods need %s, which is not under the config's directory and so is not in the ConfigMap: add a volume for it", e.source, inPod))
			return "", false
		}
		return relative, true
	}
	inPods := config.Options{
		SecretsMayBeAbsent: true,
		Glob: func(dir, pattern string) ([]string, error) {
			relative, ok := inConfigDir(dir)
			if !ok {
				return nil, nil
			}
			local := filepath.Join(localDir, relative)
			matches, err := textfile.Glob(local, pattern)
			// The main file may have another name in the pods, and must not be included there either.
			matches = slices.DeleteFunc(matches, func(match string) bool { return match == filepath.Clean(e.source) })
			for i, match := range matches {
				if match == filepath.Join(localDir, configName) {
					e.further[configName] = furtherFile{source: match} // checkKeys refuses it
				}
				below, _ := filepath.Rel(local, match)
				matches[i] = filepath.Join(dir, below)
			}
			return matches, err
		},
		ReadFile: func(kind config.FileKind, inPod string) ([]byte, error) {
			if kind == config.SecretFile { // inspect warns of these
				return nil, fs.ErrNotExist
			}
			relative, ok := inConfigDir(inPod)
			if !ok {
				return nil, fs.ErrNotExist
			}
			source := filepath.Join(localDir, relative)
			text, err := readText(source)
			if err != nil && kind == config.CalendarFile { // a calendar need not be UTF-8
				var data []byte
				data, err = textfile.ReadFile(source)
				text = string(data)
			}
			if err == nil {
				e.further[filepath.ToSlash(relative)] = furtherFile{included: kind == config.IncludedFile, source: source, text: text}
			}
			return []byte(text), err
		},
	}
	// The config has been checked. The only new errors are about the files that are to be mounted.
	_, _ = inPods.Parse(filepath.Join(podDir, configName), []byte(e.text))
}

// readText returns a file's text in UTF-8, with the line ends of Linux.
func readText(path string) (string, error) {
	data, err := textfile.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return textfile.UnixLines(text), nil
}

var notInKey = regexp.MustCompile(`[^-.\w]|^\.`)

// keyOf returns a ConfigMap's key for a file, which cannot have a '/'.
func keyOf(relative string) string { return notInKey.ReplaceAllString(relative, "_") }

// content returns the ConfigMap's data, and its binaryData if a file is not UTF-8.
func (e *embedded) content() fields {
	data, binary := fields{configName: e.text}, fields{}
	for relative, file := range e.further {
		if utf8.ValidString(file.text) {
			data[keyOf(relative)] = file.text
		} else {
			binary[keyOf(relative)] = base64.StdEncoding.EncodeToString([]byte(file.text))
		}
	}
	if len(binary) == 0 {
		return fields{"data": data}
	}
	return fields{"data": data, "binaryData": binary}
}

// checkKeys refuses two files that would have one key.
func (e *embedded) checkKeys() error {
	sources := map[string]string{configName: e.source}
	for _, relative := range slices.Sorted(maps.Keys(e.further)) {
		key, source := keyOf(relative), e.further[relative].source
		if other, taken := sources[key]; taken {
			return fmt.Errorf("%s and %s would both be %q in the ConfigMap: rename one", other, source, key)
		}
		sources[key] = source
	}
	return nil
}

// volumeSource lists the files only if one is a script, or its key is not its path.
// Without that list, running pods also get the files that are added later.
func (e *embedded) volumeSource(name string) fields {
	items := []fields{{"key": configName, "path": configName}}
	needed := false
	for _, relative := range slices.Sorted(maps.Keys(e.further)) {
		item := fields{"key": keyOf(relative), "path": relative}
		if e.further[relative].executable {
			item["mode"] = 0o755
		}
		items = append(items, item)
		needed = needed || keyOf(relative) != relative || e.further[relative].executable
	}
	if !needed {
		return fields{"name": name}
	}
	return fields{"name": name, "items": items}
}
