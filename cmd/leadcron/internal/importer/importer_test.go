package importer_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
	"github.com/leadcron/leadcron/config"
)

// imported is a result, as package config reads it.
type imported struct {
	*config.Config
	t               *testing.T
	text            string
	warnings, steps []string
}

func importOne(name string, data []byte, opts importer.Options) (importer.Result, error) {
	return importer.ImportFiles([]importer.File{{Name: name, Data: data}}, opts)
}

func mustImport(t *testing.T, text string, opts importer.Options) imported {
	t.Helper()
	return mustImportFiles(t, opts, importer.File{Name: "in", Data: []byte(text)})
}

func mustImportFiles(t *testing.T, opts importer.Options, files ...importer.File) imported {
	t.Helper()
	result, err := importer.ImportFiles(files, opts)
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, files[0].Data)
	}
	cfg, err := config.Parse("out", result.Config)
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, result.Config)
	}
	return imported{cfg, t, string(result.Config), result.Warnings, result.Steps}
}

func (i imported) wantWarnings(parts ...string) {
	i.t.Helper()
	for _, part := range parts {
		if !slices.ContainsFunc(i.warnings, func(w string) bool { return strings.Contains(w, part) }) {
			i.t.Errorf("no warning has %q:\n%s", part, strings.Join(i.warnings, "\n"))
		}
	}
}

func (i imported) wantNoWarning(parts ...string) {
	i.t.Helper()
	for _, part := range parts {
		if all := strings.Join(i.warnings, "\n"); strings.Contains(all, part) {
			i.t.Errorf("a warning has %q:\n%s", part, all)
		}
	}
}

// names returns the jobs' names in order, with spaces between them.
func (i imported) names() string { return strings.Join(slices.Sorted(maps.Keys(i.Jobs)), " ") }

func (i imported) job(name string) config.Job {
	i.t.Helper()
	job, ok := i.Jobs[name]
	if !ok {
		i.t.Fatalf("no job %q in %s", name, i.names())
	}
	return job
}

// wantErrors checks that each text is refused, with the given words.
func wantErrors(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if result, err := importOne("in", []byte(text), importer.Options{}); err == nil || !strings.Contains(err.Error(), want) || result.Config != nil {
			t.Errorf("%.200q: got %.300v, want %q", text, err, want)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var samples = []string{"user.crontab", "system.crontab", "cronjobs.yaml", "application.yml", "application.properties"}

func TestHowAFileWasSavedOrNamedChangesNothing(t *testing.T) {
	for _, name := range samples {
		text := sample(t, name)
		want, err := importOne(name, []byte(text), importer.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var wide []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		for how, saved := range map[string]string{
			"as it is":           text,
			"CRLF":               strings.ReplaceAll(text, "\n", "\r\n"),
			"BOM":                "\ufeff" + text,
			"UTF-16":             string(wide),
			"CR":                 strings.ReplaceAll(text, "\n", "\r"),
			"blank lines around": "\n\n" + text + "\n \n",
			"no last line":       strings.TrimSuffix(text, "\n"),
		} {
			if got, err := importOne("stdin", []byte(saved), importer.Options{}); err != nil || string(got.Config) != string(want.Config) {
				t.Errorf("%s, %s: got %v\n%s", name, how, err, got.Config)
			}
		}
	}
}

func TestFilesWithNothingToImportAreRefused(t *testing.T) {
	wantErrors(t, map[string]string{
		"":                "nothing to import",
		"# a comment\n":   "nothing to import",
		"kind: Service\n": "no manifest is of the kind CronJob",
		"{}":              "nothing to import",
		"\xff\x00":        "not UTF-8",
	})
}
