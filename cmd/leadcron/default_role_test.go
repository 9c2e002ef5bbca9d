package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
)

const withReports = "tasks: {report: {command: 'true'}}\n"

// neighbour is another service, with its config at a path that starts from the directory of s's.
func (s testService) neighbour(path, text string) testService {
	other := testService{t: s.t, path: filepath.Join(filepath.Dir(s.path), path)}
	if err := os.MkdirAll(filepath.Dir(other.path), 0o700); err != nil {
		s.t.Fatal(err)
	}
	other.write(text)
	return other
}

// build puts a replica together, and does not start it.
func (s testService) build() *fx.App {
	return fx.New(fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, app.ConfigFile(s.path))
}

func TestSecondServiceOnTheDefaultRoleIsToldToSetARole(t *testing.T) {
	first := newService(t)
	replica := first.start()
	const told = `(?s)leadcron\.yaml.*set leader\.role`
	beside := first.neighbour("other.yaml", withReports)
	below := first.neighbour("other/leadcron.yaml", withReports+"leader: {dir: ../.leadcron}")
	wantRefused := func(second testService) {
		second.want(2, `^$`, told, "status", "--check")
		second.want(2, `^$`, told, "put", "one", "--task", "report", "--at", "2030-01-01")
		second.want(2, `^$`, told, "validate", "--for-daemon", "--require-secrets")
		if err := second.build().Err(); err == nil || !strings.Contains(err.Error(), "set leader.role") {
			t.Errorf("a replica of %s got %v", second.path, err)
		}
	}
	wantRefused(beside)
	replica.RequireStop()
	wantRefused(below)

	beside.write(withReports + "leader: {role: other}")
	beside.want(0, `^stored one`, ``, "put", "one", "--task", "report", "--at", "2030-01-01")
	beside.write("leader: {role: leader}")
	beside.want(0, `digest`, ``, "status")
}

func TestPutBeforeAnyReplicaKeepsOtherServicesFromItsJob(t *testing.T) {
	first := newService(t)
	first.write(withReports)
	first.want(0, `^stored one`, ``, "put", "one", "--task", "report", "--at", "2030-01-01")
	if err := first.neighbour("other.yaml", withReports).build().Err(); err == nil {
		t.Error("another service may start")
	}
}

func TestOfTwoServicesThatStartTogetherOnlyOneGetsTheDefaultRole(t *testing.T) {
	s := newService(t)
	first, second := s.neighbour("a.yaml", "").build(), s.neighbour("b.yaml", "").build()
	for i, replica := range []*fx.App{first, second} {
		err := replica.Start(t.Context())
		if err == nil {
			defer func() { _ = replica.Stop(t.Context()) }() // only the start is under test
		}
		if isRefused := err != nil && strings.Contains(err.Error(), "set leader.role"); isRefused != (i == 1) {
			t.Errorf("service %d got %v", i, err)
		}
	}
}

func TestServiceKeepsTheDefaultRoleThroughEditsMovesAndUpgrades(t *testing.T) {
	s := newService(t)
	replica := s.start()
	s.want(0, `^paused digest`, ``, "pause", "digest")
	replica.RequireStop()

	dir, moved, link := filepath.Dir(s.path), filepath.Join(t.TempDir(), "moved"), filepath.Join(t.TempDir(), "link")
	for _, step := range []struct {
		name   string
		change func() error
	}{
		{"a restart", func() error { return nil }},
		{"an edit, saved as a new file", func() error {
			return os.Rename(s.neighbour("draft", "leader: {identity: a}\njobs: {digest: {schedule: '@daily'}, broken: {schedule: '-'}, local: {schedule: '-'}}").path, s.path)
		}},
		{"a move of the directory", func() error { s.path = filepath.Join(moved, "leadcron.yaml"); return os.Rename(dir, moved) }},
		{"a link to the directory", func() error { s.path = filepath.Join(link, "leadcron.yaml"); return os.Symlink(moved, link) }},
		{"a link to the file", func() error { s.path = filepath.Join(moved, "alias.yaml"); return os.Symlink("leadcron.yaml", s.path) }},
		{"state that names no service", func() error { return os.RemoveAll(filepath.Join(moved, ".leadcron", "leader", "service.json")) }},
	} {
		t.Log(step.name)
		if err := step.change(); err != nil {
			t.Fatal(err)
		}
		s.want(0, `digest .* paused`, ``, "status")
		replica := s.start()
		s.want(0, `digest .* paused`, ``, "status")
		replica.RequireStop()
	}
}

func TestGoProgramWithNoConfigFileIsAServiceOfItsOwn(t *testing.T) {
	s := newServiceAlone(t)
	t.Chdir(filepath.Dir(s.path))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for range 2 {
		program := fx.New(fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module)
		if err := program.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := program.Stop(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	s.want(2, `^$`, `the program .*leadcron.*set leader\.role`, "status")
}
