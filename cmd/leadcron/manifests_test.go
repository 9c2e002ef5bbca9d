package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestManifestsPrintsOnlyYAMLAndNothingOnAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jobs.yaml")
	if err := os.WriteFile(path, []byte("leader: {role: invoices, identity: me}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args           []string
		status         int
		stdout, stderr string
	}{
		{[]string{"--image", "a:1"}, 0, "[leaders-leadcron]", "kubectl create secret generic leadcron --from-literal=LEADCRON_TOKEN="},
		{[]string{"--image", "a:1", "--name", "b", "-n", "c"}, 0, "name: b\n  namespace: c\n", "kubectl -n c rollout restart deploy/b"},
		{[]string{"--image", "a:1", "-c", path}, 0, "[leaders-invoices]", "warning: " + path},
		{nil, 2, "", `"image" not set`},
		{[]string{"--image", "a:1", "--name", "B"}, 2, "", `name "B"`},
	} {
		var stdout, stderr strings.Builder
		status := execute(t.Context(), append([]string{"manifests"}, c.args...), &stdout, &stderr)
		has := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if status != c.status || !has(stdout.String(), c.stdout) || !has(stderr.String(), c.stderr) {
			t.Errorf("%q: status %d, stdout %.200q, stderr %q; want %d, %q, %q", c.args, status, &stdout, &stderr, c.status, c.stdout, c.stderr)
		}
	}
}

func TestManifestsRefusesAJobThatTheDaemonCannotRun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jobs.yaml")
	if err := os.WriteFile(path, []byte("leader: {role: invoices}\njobs: {send: {schedule: '@daily'}}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var stdout, stderr strings.Builder
	status := execute(t.Context(), []string{"manifests", "--image", "a:1", "-c", path}, &stdout, &stderr)
	if status != 2 || stdout.Len() > 0 || !strings.Contains(stderr.String(), `job "send" has no command`) {
		t.Errorf("status %d, stderr %q", status, &stderr)
	}
}

func TestManifestsWarnsThatItHasNotReadTheConfigInItsDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("leadcron.yaml", []byte("leader: {role: invoices}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var stdout, stderr strings.Builder
	status := execute(t.Context(), []string{"manifests", "--image", "a:1"}, &stdout, &stderr)
	if status != 0 || !strings.Contains(stderr.String(), "add -c leadcron.yaml") {
		t.Errorf("status %d, stderr %q", status, &stderr)
	}
}
