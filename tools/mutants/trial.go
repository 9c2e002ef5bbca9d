package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// mutant is a small change that breaks the product.
type mutant struct {
	name  string
	edits []edit
	tests tests
	// want matches the failure that shows the tests to have noticed this change,
	// and not to have failed for some other reason. If it is empty, that is any failure of the one test that they name.
	want string
}

// edit replaces a text that a file holds exactly once.
type edit struct{ file, old, new string }

// tests are a package and the flags of its test binary.
type tests struct{ pkg, flags string }

// anyFailure matches what a test logs, and no panic or timeout.
const anyFailure = `(?m:^ +\w+_test\.go:\d+: )`

// maxOutput is how much of a failed command's output an error shows.
const maxOutput = 4 << 10

// tryAll returns nil if the tests pass as the tree is, and fail with each mutant.
func tryAll(root string, list []mutant, out io.Writer) error {
	dir, err := os.MkdirTemp("", "leadcron-mutants-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	t := tree(dir)
	if err := t.copyFrom(root); err != nil {
		return err
	}
	if err := t.checkEdits(list); err != nil {
		return err
	}
	if err := t.checkUnpatched(list, out); err != nil {
		return err
	}
	var errs []error
	for _, m := range list {
		began := time.Now()
		failure, err := t.try(m)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", m.name, err))
			fmt.Fprintf(out, "NOT KILLED  %s\n", m.name)
			continue
		}
		fmt.Fprintf(out, "killed in %2.0f s  %s\n    %.200s\n", time.Since(began).Seconds(), m.name, failure)
	}
	fmt.Fprintf(out, "%d of %d mutants were killed.\n", len(list)-len(errs), len(list))
	return errors.Join(errs...)
}

// tree is the directory of a copy that may be patched.
type tree string

func (t tree) path(name string) string { return filepath.Join(string(t), name) }

func (t tree) copyFrom(root string) error {
	source := os.DirFS(root)
	return fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "e2e"}, name):
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(t.path(name), 0o700)
		case !entry.Type().IsRegular() || name == ".git":
			return nil
		}
		data, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		return os.WriteFile(t.path(name), data, 0o600)
	})
}

// checkEdits reports every mutant that no longer applies, before any time is spent on tests.
func (t tree) checkEdits(list []mutant) error {
	var errs []error
	for _, m := range list {
		if _, err := t.patched(m); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", m.name, err))
		}
	}
	return errors.Join(errs...)
}

func (t tree) checkUnpatched(list []mutant, out io.Writer) error {
	passed := map[tests]bool{}
	for _, m := range list {
		if passed[m.tests] {
			continue
		}
		output, failed, err := t.test(m.tests)
		if err != nil {
			return err
		}
		if failed {
			return fmt.Errorf("%s fails with no mutant:\n%.*s", m.tests.pkg, maxOutput, output)
		}
		passed[m.tests] = true
		fmt.Fprintf(out, "passes with no mutant: %s %s\n", m.tests.pkg, m.tests.flags)
	}
	return nil
}

// patched returns the files that a mutant changes, with their new text.
func (t tree) patched(m mutant) (map[string]string, error) {
	files := map[string]string{}
	for _, e := range m.edits {
		if _, ok := files[e.file]; !ok {
			data, err := os.ReadFile(t.path(e.file))
			if err != nil {
				return nil, fmt.Errorf("it no longer applies: %w", err)
			}
			files[e.file] = string(data)
		}
		if n := strings.Count(files[e.file], e.old); n != 1 {
			return nil, fmt.Errorf("it no longer applies: %s has %q %d times, not once", e.file, e.old, n)
		}
		files[e.file] = strings.Replace(files[e.file], e.old, e.new, 1)
	}
	return files, nil
}

// swap writes files, and returns what they held before.
func (t tree) swap(files map[string]string) (map[string]string, error) {
	before := map[string]string{}
	for name, text := range files {
		old, err := os.ReadFile(t.path(name))
		if err != nil {
			return nil, err
		}
		before[name] = string(old)
		if err := os.WriteFile(t.path(name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	return before, nil
}

// try returns the line of the tests' output that kills a mutant.
func (t tree) try(m mutant) (failure string, _ error) {
	pattern := cmp.Or(m.want, anyFailure)
	want, err := regexp.Compile(".*(?:" + pattern + ").*")
	if err != nil {
		return "", err
	}
	files, err := t.patched(m)
	if err != nil {
		return "", err
	}
	original, err := t.swap(files)
	if err != nil {
		return "", err
	}
	output, failed, testErr := t.test(m.tests)
	if _, err := t.swap(original); err != nil {
		return "", err
	}
	switch {
	case testErr != nil:
		return "", testErr
	case !failed:
		return "", errors.New("it survived")
	case !want.MatchString(output):
		return "", fmt.Errorf("the tests failed, but not with %q:\n%.*s", pattern, maxOutput, output)
	}
	return strings.TrimSpace(want.FindString(output)), nil
}

// test builds and runs tests. Code that does not compile is an error, and not a failure.
func (t tree) test(which tests) (output string, failed bool, _ error) {
	binary := t.path("tests.exe")
	// With -trimpath, every copy of the tree shares Go's build cache.
	build := exec.Command("go", "test", "-c", "-trimpath", "-vet=off", "-ldflags=-s -w", "-o", binary, which.pkg)
	build.Dir = string(t)
	if text, err := build.CombinedOutput(); err != nil {
		return "", false, fmt.Errorf("it does not compile: %w\n%.*s", err, maxOutput, text)
	}
	run := exec.Command(binary, append(strings.Fields(which.flags), "-test.timeout=5m")...)
	run.Dir = t.path(which.pkg)
	text, err := run.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return string(text), true, nil
	}
	return string(text), false, err
}
