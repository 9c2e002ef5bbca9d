package main

import (
	"path/filepath"
	"regexp"
	"testing"
)

func TestAutomaticChoiceOfTheFileBackendIsNamed(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", "")
	dir := t.TempDir()
	s := testService{t: t, path: filepath.Join(dir, "leadcron.yaml")}
	s.write(`
leader: {identity: a}
jobs: {digest: {schedule: "@yearly"}, broken: {schedule: "-"}, local: {schedule: "-"}}
`)
	replica := s.start()
	s.want(0, `^paused digest\n$`, `^$`, "pause", "digest")

	t.Setenv("KUBECONFIG", filepath.Join(dir, "absent"))
	s.want(0, `^paused digest\n$`, `^warning: using the file backend in `+regexp.QuoteMeta(dir)+`.*KUBECONFIG is set.*--kubeconfig`, "pause", "digest")

	t.Setenv("KUBECONFIG", "")
	replica.RequireStop()
	s.want(0, `^paused digest\n$`, `^warning: .* has no leader on the file backend; .* add --kubeconfig`, "pause", "digest")
}
