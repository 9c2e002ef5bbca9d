// Command apicheck compares the exported Go API with that of the latest release.
//
//	go -C tools run ./apicheck         # as make api-check does
//	go -C tools run ./apicheck -record # as make api does, for a new release
//
// api/release.txt has the facts that held in that release. One that no longer
// holds is an incompatible change. The check accepts it only if api/changes.txt
// lists its name, and either no user doc of that release has the name's last
// word, or an upgrade step under "Unreleased" in CHANGELOG.md has its last two,
// such as Config.Timeout. A listed name that has not changed is an error too.
//
// A type that moves to another package and leaves an alias behind is the same
// type, and its fields and methods are still compared. golang.org/x/exp/apidiff
// is not used because it calls such a type changed, and looks no further.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func main() {
	root := flag.String("root", "..", "the root of the tree")
	isRelease := flag.Bool("record", false, "record the tree's API as the latest release's")
	flag.Parse()
	run := check
	if *isRelease {
		run = writeRecord
	}
	if err := run(*root); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(root string) error {
	release, recordErr := readRecord(root)
	listed, listErr := readLines(filepath.Join(root, changesFile))
	changelog, changelogErr := os.ReadFile(filepath.Join(root, "CHANGELOG.md"))
	api, loadErr := load(root)
	if err := errors.Join(recordErr, listErr, changelogErr, loadErr); err != nil {
		return err
	}
	changes, steps := incompatibleChanges(release.facts, api), upgradeSteps(string(changelog))

	var problems []error
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		switch {
		case !slices.Contains(listed, name):
			problems = append(problems, fmt.Errorf("%s has changed, and %s does not list it: %s", name, changesFile, changes[name]))
		case release.documented[name] && !mentions(steps, shortName(name)):
			problems = append(problems, fmt.Errorf("%s is in the release's user docs, and no upgrade step in CHANGELOG.md names %s", name, shortName(name)))
		}
	}
	for _, name := range listed {
		if changes[name] == "" {
			problems = append(problems, fmt.Errorf("%s lists %s, which has not changed", changesFile, name))
		}
	}
	return errors.Join(problems...)
}

// typeName matches a type's name in a fact's text, or else a constant's string, which is to stay as it is.
var typeName = regexp.MustCompile(`".*"|[\w./-]+\.\w+`)

// incompatibleChanges says, for each name with a fact that no longer holds, what
// has become of it. It leaves out the members of a type that is gone.
func incompatibleChanges(recorded []fact, api *surface) map[string]string {
	now := map[string][]string{}
	for _, f := range api.facts {
		now[f.name] = append(now[f.name], f.text)
	}
	respell := func(name string) string {
		if t, ok := api.exported[name]; ok {
			return api.spell(t)
		}
		return name
	}
	changes := map[string]string{}
	for _, f := range recorded {
		owner := f.name[:max(0, strings.LastIndex(f.name, "."))]
		switch {
		case slices.Contains(now[f.name], typeName.ReplaceAllStringFunc(f.text, respell)):
		case now[f.name] != nil:
			changes[f.name] = fmt.Sprintf("it had %q, and has %q", f.text, now[f.name])
		case changes[owner] == "" || now[owner] != nil:
			changes[f.name] = "it is gone"
		}
	}
	return changes
}

// upgradeSteps returns the changelog's sections on upgrading to the next release.
func upgradeSteps(changelog string) string {
	_, unreleased, _ := strings.Cut(changelog, "\n## Unreleased")
	unreleased, _, _ = strings.Cut(unreleased, "\n## ")
	var steps strings.Builder
	for section := range strings.SplitSeq(unreleased, "\n### ") {
		if strings.HasPrefix(section, "Upgrading") {
			steps.WriteString(section)
		}
	}
	return steps.String()
}

// shortName returns a name's last two words.
func shortName(name string) string {
	words := word.FindAllString(name, -1)
	return strings.Join(words[max(0, len(words)-2):], ".")
}

func mentions(text, name string) bool {
	return regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\b`).MatchString(text)
}
