package main

import (
	"context"
	"log/slog"
	"testing"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
)

// startWithRoles returns once a replica with a task leads the main role in the given term.
func (s testService) startWithRoles(further, term string) *fxtest.App {
	s.write("leader: {backend: file, role: billing, identity: a, roles: [" + further + "]}\n")
	replica := fxtest.New(s.t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, app.ConfigFile(s.path),
		app.TaskFunc("report", func(context.Context, scheduler.Run) error { return nil }),
		app.JobFunc("since-"+term, "@yearly", func(context.Context, scheduler.Run) error { return nil }),
	).RequireStart()
	s.t.Cleanup(replica.RequireStop)
	s.await(`(?s)billing +a +`+term+` .*since-`+term, "status")
	return replica
}

func TestStoredJobsOfARemovedRoleAreReported(t *testing.T) {
	s := newService(t)
	first := s.startWithRoles("reports, unused", "1")
	s.await(`stored`, "put", "c42", "--task", "report", "--schedule", "@yearly", "--role", "reports")
	first.RequireStop()

	const warning = `^[^\n]*role "reports" was removed, and nobody runs its 1 stored job[^\n]*\n`
	second := s.startWithRoles("", "2")
	s.want(0, `billing`, warning+`$`, "status")
	s.want(0, ``, warning, "list")
	s.want(1, ``, `needs attention:\n  role "reports" was removed`, "status", "--check")
	second.RequireStop()

	third := s.startWithRoles("reports", "3")
	s.await(`reports +a `, "status")
	s.want(0, `c42`, `^$`, "list")
	third.RequireStop()

	s.startWithRoles("", "4")
	s.want(1, ``, warning, "status", "--check")
	s.want(0, `^forgot 2 causes of lost jobs\n$`, `^$`, "forget", "--lost")
	s.want(0, ``, `^$`, "status", "--check")
}
