package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	recordFile  = "api/release.txt"
	changesFile = "api/changes.txt"

	// documentedMark ends the lines of a name that the release's user docs show.
	documentedMark = "\tdocumented"
	changesHeading = "# The names whose API has changed incompatibly since the release in release.txt, one a line.\n"
)

// record is a release's API.
type record struct {
	facts      []fact
	documented map[string]bool
}

var (
	word = regexp.MustCompile(`\w+`)
	// userDoc matches the paths of the README, the manual and the examples.
	userDoc = regexp.MustCompile(`^README\.md$|^docs/.*\.md$|^examples/.*\.go$|(^|/)example\w*_test\.go$`)
)

// writeRecord records the API of the tree, in which nothing has then changed.
func writeRecord(root string) error {
	api, err := load(root)
	if err != nil {
		return err
	}
	words, err := wordsOfUserDocs(os.DirFS(root))
	if err != nil {
		return err
	}
	var lines []string
	for _, f := range api.facts {
		line := f.name + "\t" + f.text
		if words[f.name[strings.LastIndex(f.name, ".")+1:]] {
			line += documentedMark
		}
		lines = append(lines, line+"\n")
	}
	slices.Sort(lines)
	if err := os.WriteFile(filepath.Join(root, recordFile), []byte(strings.Join(lines, "")), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(root, changesFile), []byte(changesHeading), 0o644)
}

func wordsOfUserDocs(tree fs.FS) (map[string]bool, error) {
	words := map[string]bool{}
	err := fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !userDoc.MatchString(path) {
			return err
		}
		text, err := fs.ReadFile(tree, path)
		for _, w := range word.FindAllString(string(text), -1) {
			words[w] = true
		}
		return err
	})
	return words, err
}

func readRecord(root string) (record, error) {
	lines, err := readLines(filepath.Join(root, recordFile))
	if err != nil {
		return record{}, err
	}
	if len(lines) == 0 {
		return record{}, fmt.Errorf("%s is empty", recordFile)
	}
	r := record{documented: map[string]bool{}}
	for _, line := range lines {
		line, isDocumented := strings.CutSuffix(line, documentedMark)
		name, text, _ := strings.Cut(line, "\t")
		r.facts = append(r.facts, fact{name, text})
		r.documented[name] = isDocumented
	}
	return r, nil
}

// readLines returns a file's lines, without comments and blank ones.
func readLines(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	var lines []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines, err
}
