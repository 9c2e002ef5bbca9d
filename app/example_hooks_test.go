package app_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func ExampleNew() {
	ctx, stop := context.WithCancel(context.Background()) // in a service, signal.NotifyContext
	defer stop()
	service, err := app.New(
		app.Logger(slog.New(slog.DiscardHandler)),
		app.Configure(func(c *config.Config) { c.Leader.Backend = "memory" }),
		app.JobFunc("digest", "@fixed-rate 1d", func(context.Context, scheduler.Run) error { return nil }),
		app.Listen(func(e scheduler.OnResult) {
			fmt.Println(e.Job, e.Outcome, "final:", e.Final)
			stop()
		}),
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Run returned", service.Run(ctx))
	// Output:
	// digest succeeded final: true
	// Run returned <nil>
}

// A program stores a job, and serves leadcron's routes on its own mux.
func ExampleApp() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	mux := http.NewServeMux()
	service, err := app.New(
		app.Logger(slog.New(slog.DiscardHandler)),
		app.Configure(func(c *config.Config) { c.Leader.Backend, c.HTTP.Token = "memory", "opensesame" }),
		app.TaskFunc("report", func(_ context.Context, run scheduler.Run) error {
			defer stop()
			request, reply := httptest.NewRequest(http.MethodGet, "/cron/api/v1/jobs/"+run.Job, nil), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer opensesame")
			mux.ServeHTTP(reply, request)
			fmt.Println(run.Job, "runs, and the API answers", reply.Code)
			return nil
		}),
	)
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/cron/", http.StripPrefix("/cron", service.Handler()))

	spec := scheduler.Spec{Name: "report-42", Task: "report", Schedule: schedule.At(time.Now())}
	if err := service.Control().Put(ctx, spec); err != nil {
		log.Fatal(err)
	}
	if err := service.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: report-42 runs, and the API answers 200
}

// A tool reads and steers a service through the backend that the service's config names.
func ExampleOpenBackend() {
	c, err := config.Parse("leadcron.yaml", []byte("leader: {backend: memory, role: billing}"))
	if err != nil {
		log.Fatal(err)
	}
	backend, err := app.OpenBackend(c.Leader, app.BackendOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer backend.Close()
	role, err := scheduler.NewControl(backend).Role(context.Background())
	fmt.Println(role.Role, "has a leader:", role.Leader != "", err)
	// Output: billing has a leader: false <nil>
}

func ExampleUse() {
	announce := func(next scheduler.Func) scheduler.Func {
		return func(ctx context.Context, run scheduler.Run) error {
			err := next(ctx, run)
			fmt.Println("attempt", run.Attempt, "of", run.Job, "returned", err)
			return err
		}
	}
	var program fx.Shutdowner
	fx.New(app.Module, quiet, fx.Populate(&program), app.Use(announce),
		app.JobFunc("digest", "@fixed-rate 1d",
			func(context.Context, scheduler.Run) error { return errors.New("no mail server") },
			func(j *scheduler.Job) { j.Retries, j.RetryBackoff = 1, time.Millisecond }),
		app.Listen(func(scheduler.OnResult) { _ = program.Shutdown() }), // ends the example
	).Run()
	// Output:
	// attempt 1 of digest returned no mail server
	// attempt 2 of digest returned no mail server
}

func ExampleMiddleware() {
	type Maintenance struct{ on bool }
	newGate := func(maintenance *Maintenance) scheduler.Middleware {
		return func(next scheduler.Func) scheduler.Func {
			return func(ctx context.Context, run scheduler.Run) error {
				if maintenance.on {
					return scheduler.Permanent(errors.New("down for maintenance"))
				}
				return next(ctx, run)
			}
		}
	}
	var program fx.Shutdowner
	fx.New(app.Module, quiet, fx.Populate(&program), fx.Supply(&Maintenance{on: true}), app.Middleware(newGate),
		app.JobFunc("digest", "@fixed-rate 1d", func(context.Context, scheduler.Run) error { return nil }),
		app.Listen(func(e scheduler.OnResult) {
			fmt.Println(e.Outcome, e.Error)
			_ = program.Shutdown()
		}),
	).Run()
	// Output: failed down for maintenance
}
