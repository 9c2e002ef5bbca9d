package main

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
)

// startWithRoles returns once a replica with a task leads the main role in the given term.
func (s testService) startWithRoles(further, term string, options ...fx.Option) *fxtest.App {
	s.write("leader: {backend: file, role: billing, identity: a, roles: [" + further + "]}\n")
	replica := fxtest.New(s.t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, app.ConfigFile(s.path),
		fx.Options(options...),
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

func TestWorkThatARemovedRoleOwesToARemovedJobIsReported(t *testing.T) {
	s := newService(t)
	export := func(role string) fx.Option {
		return app.JobFunc("export", "@yearly", func(context.Context, scheduler.Run) error { return errors.New("down") }, func(j *scheduler.Job) {
			j.Role, j.RetryDelays = role, []time.Duration{time.Hour}
		})
	}
	first := s.startWithRoles("reports", "1", export("reports"))
	s.await(`triggered`, "trigger", "export")
	s.await(`retrying`, "status")
	first.RequireStop()

	second := s.startWithRoles("", "2")
	s.want(1, ``, `role "reports" was removed with work that is owed to 1 removed job`, "status", "--check")
	second.RequireStop()

	s.startWithRoles("", "3", export(""))
	s.await(`moving`, "status")
	s.want(0, ``, `^$`, "resume", "export")
	s.await(`retrying`, "status")
	s.want(0, ``, `^$`, "status", "--check")
}
