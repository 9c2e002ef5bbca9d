package importer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/importer"
)

func writeDir(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "cron.d")
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestEachFileOfADirectoryIsImportedOrReported(t *testing.T) {
	dir := writeDir(t, map[string]string{
		"orders":          "A=1\n@daily root /backup",
		"billing.cron":    "@hourly root /backup",
		"a.yaml":          cronJob(daily, "{command: [run]}"),
		"service.yaml":    "kind: Service",
		"values.yaml":     "replicas: 2",
		"orders.dpkg-old": "@daily root /old",
		".placeholder":    "",
		"README":          "@daily root /example",
		"logo.png":        "\x89PNG\x00",
		"tidy.sh":         "#!/bin/sh\nrm -f /tmp/a",
		"more/deeper":     "@daily root /deeper",
	})
	files, err := importer.ReadPaths([]string{dir, filepath.Join(dir, "orders"), "-"}, strings.NewReader("@daily /piped"))
	if err != nil {
		t.Fatal(err)
	}
	got := mustImportFiles(t, auto, files...)
	equal(t, got.names(), "a backup-billing backup-orders piped")
	equal(t, len(got.job("piped").Command.Env), 0)
	got.wantWarnings("service.yaml:1: Service", "billing.cron: Debian's cron ignores")
	for _, name := range []string{"values.yaml", "orders.dpkg-old", ".placeholder", "README", "logo.png", "tidy.sh", "more"} {
		got.wantWarnings(name + ": left out")
	}
}

func TestDirectoryWithAMistakeOrWithNothingIsRefused(t *testing.T) {
	for want, contents := range map[string]map[string]string{
		"bad:1: schedule":       {"good": "@daily root /a", "bad": "0 25 * * * root /b"},
		"bad:1: the schedule":   {"good": "@daily root /a", "bad": `"0 4 * * *" root /b`},
		"tidy.sh: left out, as": {"tidy.sh": "rm -f /tmp/a"},
		"together are larger":   {"a": strings.Repeat("#", 9<<20), "b": strings.Repeat("#", 9<<20)},
	} {
		files, err := importer.ReadPaths([]string{writeDir(t, contents)}, nil)
		if err == nil {
			_, err = importer.ImportFiles(files, auto)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
