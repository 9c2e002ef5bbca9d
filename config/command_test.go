package config_test

import (
	"strings"
	"testing"

	"github.com/leadcron/leadcron/config"
)

func TestPastedCharactersInACommandAreWarnedOf(t *testing.T) {
	for command, want := range map[string]string{
		"echo\u00a0 s3cret":             "space (U+00A0)",
		"echo\u202fs3cret":              "space (U+202F)",
		"./run\u200b s3cret":            "invisible character (U+200B)",
		"echo “s3cret”":                 "quotation mark (U+201C)",
		"run –all s3cret":               "hyphen (U+2013)",
		"[echo\u00a0s3cret]":            "space (U+00A0)",
		"[run, —all, s3cret]":           "hyphen (U+2014)",
		"echo '10\u00a0kg' \"“a” –b\"":  "",
		"echo café – done":              "",
		"[echo, “a”]":                   "",
		"|\n      run # don’t\n      a": "",
	} {
		c, err := config.Parse("in", []byte("jobs:\n  a:\n    schedule: '-'\n    command: "+command))
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(c.Warnings, "\n")
		if !strings.Contains(got, want) || want == "" && got != "" || strings.Contains(got, "s3cret") {
			t.Errorf("%q: got %q, want %q", command, got, want)
		}
	}
}
