package config

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
)

const maxIncludedFiles = 1000

// includedKeys are the top-level keys that an included file may have.
var includedKeys = map[string]bool{"jobs": true, "tasks": true, "calendars": true}

// readIncludes returns the top level of each file that the main file includes.
func readIncludes(v value) []section {
	mainPath := filepath.Join(v.p.dir, filepath.Base(v.p.file))
	seen := map[string]bool{mainPath: true}
	var files []section
	for _, item := range v.items() {
		for _, path := range includedPaths(item) {
			if seen[path] {
				continue
			}
			seen[path] = true
			if len(seen) > 1+maxIncludedFiles {
				v.p.stop(item.note("it includes more than the limit of %d files", maxIncludedFiles))
				return files
			}
			files = append(files, readIncluded(item, path))
		}
	}
	return files
}

// includedPaths returns the files that one item of "include" stands for.
func includedPaths(item value) []string {
	written := filepath.ToSlash(item.pathText())
	if written == "" {
		return nil
	}
	wildcard := strings.IndexAny(written, "*?[")
	if wildcard < 0 {
		path, err := item.p.absolute(written)
		if !item.check(err, "a path") {
			return nil
		}
		return []string{path}
	}
	if strings.Contains(written, "**") {
		item.fail("'**' is not supported: write a '*' for each directory, as in jobs.d/*/*.yaml")
		return nil
	}
	start := strings.LastIndexByte(written[:wildcard], '/') + 1
	dir, err := item.p.absolute(written[:start])
	if !item.check(err, "a path") {
		return nil
	}
	paths, err := item.p.options.Glob(dir, path.Clean(written[start:]))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		item.warn("there is no directory %.250q, so this includes nothing", dir)
	case err != nil:
		item.fail("cannot look for %s: %.400s", item.quote(written), err)
	}
	return paths
}

func readIncluded(item value, path string) section {
	data, err := item.p.readFile(IncludedFile, path)
	if err != nil {
		item.fail("%.400s", err)
	}
	if err != nil || !item.spend(len(data)) {
		return section{value: value{p: item.p}}
	}
	// Messages name the file as they name the main one: relative, if that is.
	name := path
	if relative, err := filepath.Rel(item.p.dir, path); err == nil && filepath.IsLocal(relative) {
		name = filepath.Join(filepath.Dir(item.p.file), relative)
	}
	p := item.p.parserOf(name, filepath.Dir(path))
	s := value{p: p, node: p.document(data)}.section(topKeys)
	for key, e := range s.given {
		if !includedKeys[key] {
			e.key.fail("%q belongs in the main file: an included one has only jobs, tasks and calendars", key)
		}
	}
	return s
}

// named returns what all files have under a top-level key, and reports a name that two of them give.
func named(files []section, key, example string) []entry {
	var all []entry
	first := map[string]value{}
	for _, file := range files {
		for _, e := range file.get(key).entries(exact, example) {
			if other, twice := first[e.name]; twice {
				e.key.fail("%s is given twice: first in %s on line %d", quote(shownKey(e.name)), other.p.file, other.node.Line)
				continue
			}
			first[e.name] = e.key
			all = append(all, e)
		}
	}
	return all
}
