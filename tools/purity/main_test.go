package main

import (
	"regexp"
	"slices"
	"testing"
)

func TestFindsEachFaultAndNothingElse(t *testing.T) {
	findings, err := check(".", []string{"./testdata/impure"})
	if err != nil {
		t.Fatal(err)
	}
	for i, finding := range findings {
		findings[i] = regexp.MustCompile(`.*impure.go:(\d+):\d+: (.*) in a pure package`).ReplaceAllString(finding, "$1 $2")
	}
	want := []string{"11 a goroutine", "12 a channel", "13 time.Now", "14 log/slog.Info", "15 a range over a map"}
	if !slices.Equal(findings, want) {
		t.Errorf("found %q, want %q", findings, want)
	}
}
