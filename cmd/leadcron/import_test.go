package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/config"
)

func TestImportKeepsWarningsApartFromTheConfig(t *testing.T) {
	var stdout, stderr bytes.Buffer
	root := newRootCommand()
	root.SetArgs([]string{"import", "-"})
	root.SetIn(strings.NewReader("@reboot /bin/warm\n0 6 * * * /bin/digest\n"))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	if err := root.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Parse("stdout", stdout.Bytes())
	if err != nil || cfg.Jobs["digest"].Schedule.String() != "0 6 * * *" {
		t.Errorf("got %v\n%s", err, &stdout)
	}
	if !strings.HasPrefix(stderr.String(), "warning: stdin:1: @reboot") {
		t.Errorf("standard error has %s", &stderr)
	}
}

func TestImportPrintsNoConfigForABadFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jobs")
	if err := os.WriteFile(path, []byte("@daily /bin/a\n0 25 * * * /bin/b\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"jobs:2: ":       {"import", path},
		"jobs.missing":   {"import", path + ".missing"},
		"unknown value":  {"import", "--as", "pod", path},
		"has passed":     {"import", "--switch-at", "2020-01-01", path},
		"--switch-at: ":  {"import", "--switch-at", "soon", path},
		"unknown format": {"import", "--format", "toml", path},
	} {
		var stdout, stderr bytes.Buffer
		if status := execute(t.Context(), args, &stdout, &stderr); status != 2 || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%q: status %d, %s%s", args, status, &stdout, &stderr)
		}
	}
}

func TestImportPrintsTheStepsOfASwitch(t *testing.T) {
	var stdout, stderr bytes.Buffer
	args := []string{"import", "--as", "kubernetes-job", "--switch-at", "2999-01-01T12:05+01:00",
		"internal/importer/testdata/exported.yaml", "internal/importer/testdata/cases/cron.d"}
	if status := execute(t.Context(), args, &stdout, &stderr); status != 0 {
		t.Fatalf("status %d: %s", status, &stderr)
	}
	cfg, err := config.Parse("stdout", stdout.Bytes())
	if err != nil || cfg.Jobs["sweep"].Kubernetes == nil || cfg.Jobs["tidy"].Command == nil {
		t.Errorf("got %v\n%s", err, &stdout)
	}
	if want := "\n2. Suspend the CronJobs after 2999-01-01T12:00:00+01:00 and before 2999-01-01T12:10:00+01:00"; !strings.Contains(stderr.String(), want) {
		t.Errorf("standard error has %s", &stderr)
	}
}
