package app

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/bus"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/leader"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

type (
	configPath   string
	configEdit   func(*config.Config)
	kubeconfig   string
	openPostgres func(dsn, role string) (*leader.Backend, error)

	worker struct {
		role, name string
		fn         func(context.Context) error
	}
	roleListener struct {
		role     string
		handlers []bus.Handler
	}
)

// ConfigFile reads the YAML file at path. An entry under "jobs" sets or
// overrides the schedule and policies of the Go job of its name. The jobs are
// read again on SIGHUP and when the file changes.
func ConfigFile(path string) fx.Option { return fx.Supply(configPath(path)) }

// Configure changes the config from Go, after the file if there is one, and
// again after each reload. Give it at most once.
func Configure(edit func(*config.Config)) fx.Option { return fx.Supply(configEdit(edit)) }

// Kubeconfig reaches Kubernetes as the file at path says, and makes the backend
// "auto" mean "configmap". An empty path changes nothing.
func Kubeconfig(path string) fx.Option { return fx.Supply(kubeconfig(path)) }

// Postgres makes the backend "postgres" available: pass postgres.New. A program
// without this option does not link pgx.
func Postgres(open func(dsn, role string) (*leader.Backend, error)) fx.Option {
	return fx.Supply(openPostgres(open))
}

// JobFunc adds a leader-only job. The expression is read by [schedule.Parse];
// leave it empty if the config file gives the schedule. Each option may change
// the job's other fields.
func JobFunc(name, expression string, fn func(context.Context, scheduler.Run) error, options ...func(*scheduler.Job)) fx.Option {
	job := scheduler.Job{Name: name, Func: fn}
	if expression != "" {
		var err error
		if job.Schedule, err = schedule.Parse(expression); err != nil {
			return mistake(fmt.Errorf("job %q: %w", name, err))
		}
	}
	for _, option := range options {
		option(&job)
	}
	return Job(func() scheduler.Job { return job })
}

// Job adds the job that a constructor makes. fx injects its parameters; it
// returns a [scheduler.Job], and perhaps an error.
func Job(constructor any) fx.Option {
	return provide[scheduler.Job](constructor, "leadcron.jobs")
}

// TaskFunc adds a task: what a stored job runs, or what is told of a job's results.
// An entry under "tasks" in the config file may override its policies.
func TaskFunc(name string, fn func(context.Context, scheduler.Run) error, options ...func(*scheduler.Task)) fx.Option {
	task := scheduler.Task{Name: name, Func: fn}
	for _, option := range options {
		option(&task)
	}
	return Task(func() scheduler.Task { return task })
}

// Task adds the task that a constructor makes. fx injects its parameters; it
// returns a [scheduler.Task], and perhaps an error.
func Task(constructor any) fx.Option {
	return provide[scheduler.Task](constructor, "leadcron.tasks")
}

// Listen adds one subscriber, whose handlers get their events in order. Each is
// a func of one of the events in package leader or of [scheduler.OnResult], or a [bus.Handler].
// It hears the main role's.
func Listen(handlers ...any) fx.Option {
	typed, err := typedHandlers(handlers)
	if err != nil {
		return mistake(fmt.Errorf("app.Listen: %w", err))
	}
	return Listener(func() []bus.Handler { return typed })
}

// ListenTo is [Listen] for the events of one of the config's roles. With any other
// role, the application does not start.
func ListenTo(role string, handlers ...any) fx.Option {
	typed, err := typedHandlers(handlers)
	if err != nil {
		return mistake(fmt.Errorf("app.ListenTo: %w", err))
	}
	return ListenerTo(role, func() []bus.Handler { return typed })
}

func typedHandlers(handlers []any) (typed []bus.Handler, _ error) {
	for _, h := range handlers {
		switch h := h.(type) {
		case func(leader.OnGranted):
			typed = append(typed, bus.On(h))
		case func(leader.OnRevoked):
			typed = append(typed, bus.On(h))
		case func(leader.OnNewLeader):
			typed = append(typed, bus.On(h))
		case func(leader.OnFailedToAcquire):
			typed = append(typed, bus.On(h))
		case func(scheduler.OnResult):
			typed = append(typed, bus.On(h))
		case bus.Handler:
			typed = append(typed, h)
		default:
			return nil, fmt.Errorf("%T is not a func of a leader event or of scheduler.OnResult; for an event of your own, pass bus.On(fn)", h)
		}
	}
	return typed, nil
}

// Listener is [Listen] with a constructor. fx injects its parameters; it returns
// a []bus.Handler, and perhaps an error.
func Listener(constructor any) fx.Option {
	return provide[[]bus.Handler](constructor, "leadcron.listeners")
}

// ListenerTo is [ListenTo] with a constructor, as for [Listener].
func ListenerTo(role string, constructor any) fx.Option {
	wrap := func(handlers []bus.Handler) roleListener { return roleListener{role, handlers} }
	return provideWrapped("leadcron listener to "+role, constructor, wrap, "leadcron.role-listeners")
}

// WorkFunc runs fn for the length of each term of the main role, as [leader.Candidate.Work] does.
func WorkFunc(name string, fn func(context.Context) error) fx.Option {
	return Work(name, func() func(context.Context) error { return fn })
}

// Work is [WorkFunc] with a constructor. fx injects its parameters; it returns a
// func(context.Context) error, and perhaps an error.
func Work(name string, constructor any) fx.Option { return WorkIn("", name, constructor) }

// WorkFuncIn is [WorkFunc] for the terms of one of the config's roles. With any other
// role, the application does not start.
func WorkFuncIn(role, name string, fn func(context.Context) error) fx.Option {
	return WorkIn(role, name, func() func(context.Context) error { return fn })
}

// WorkIn is [WorkFuncIn] with a constructor, as for [Work].
func WorkIn(role, name string, constructor any) fx.Option {
	wrap := func(fn func(context.Context) error) worker { return worker{role, name, fn} }
	return provideWrapped("leadcron work "+name, constructor, wrap, "leadcron.workers")
}

func provide[T any](constructor any, group string) fx.Option {
	if err := returns[T](constructor); err != nil {
		return mistake(err)
	}
	return fx.Provide(fx.Annotated{Group: group, Target: constructor})
}

// provideWrapped adds to a group what wrap makes of a constructor's value. No other module sees that value.
func provideWrapped[T, Member any](module string, constructor any, wrap func(T) Member, group string) fx.Option {
	if err := returns[T](constructor); err != nil {
		return mistake(err)
	}
	return fx.Module(module, fx.Provide(fx.Private, constructor), provide[Member](wrap, group))
}

// returns refuses a constructor of any other type, which fx would never call.
func returns[T any](constructor any) error {
	want, t := reflect.TypeFor[T](), reflect.TypeOf(constructor)
	if t == nil || t.Kind() != reflect.Func || t.NumOut() == 0 || t.Out(0) != want {
		message := fmt.Sprintf("want a constructor that returns %v, not %v", want, t)
		return errors.New(strings.ReplaceAll(message, "jobtype.", "scheduler.")) // a program knows those types by their aliases
	}
	return nil
}
