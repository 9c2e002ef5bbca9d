package main

import (
	"io"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

// sample returns the root of a module whose test wants Sum(1, 2) to be want.
func sample(t *testing.T, want string) string {
	root := t.TempDir()
	err := os.CopyFS(root, fstest.MapFS{
		"go.mod": {Data: []byte("module sample\n")},
		"sum.go": {Data: []byte("package sample\nfunc Sum(a, b int) int { return a + b }\n")},
		"sum_test.go": {Data: []byte(`package sample
import "testing"
func TestSum(t *testing.T) { if Sum(1, 2) != ` + want + ` { t.Error("wrong sum") } }`)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestEveryMutantAppliesToTheTree(t *testing.T) {
	if err := tree("../..").checkEdits(mutants); err != nil {
		t.Error(err)
	}
}

func TestOnlyTheWantedFailureKills(t *testing.T) {
	for _, c := range []struct{ name, sum, old, new, err string }{
		{"killed", "3", "a + b", "a - b", ""},
		{"harmless", "3", "a + b", "b + a", "it survived"},
		{"text is gone", "3", "a * b", "a - b", "no longer applies"},
		{"text is ambiguous", "3", "int", "uint", "2 times, not once"},
		{"broken code", "3", "a + b", "a +", "does not compile"},
		{"another failure", "3", "a + b", "a / (b - 2)", "but not with"},
		{"broken tests", "4", "a + b", "a - b", "fails with no mutant"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := mutant{name: c.name, edits: []edit{{"sum.go", c.old, c.new}}, tests: tests{pkg: "."}, want: "wrong sum"}
			// The second try shows that the first was undone.
			err := tryAll(sample(t, c.sum), []mutant{m, m}, io.Discard)
			if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Errorf("got %v, want %q", err, c.err)
			}
		})
	}
}
