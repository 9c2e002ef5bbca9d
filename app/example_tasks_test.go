package app_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func ExampleTaskFunc() {
	var (
		program fx.Shutdowner
		control *scheduler.Control
	)
	service := fx.New(app.Module, quiet, fx.Populate(&program, &control),
		app.TaskFunc("end-trial", func(_ context.Context, run scheduler.Run) error {
			fmt.Println(run.Job, "ends the trial of", run.Payload)
			return program.Shutdown()
		}))

	// Any replica can do this, at any time.
	spec := scheduler.Spec{Name: "trial-7", Task: "end-trial", Schedule: schedule.At(time.Now()), Payload: "acme"}
	if err := control.Put(context.Background(), spec); err != nil {
		log.Fatal(err)
	}
	service.Run()
	// Output: trial-7 ends the trial of acme
}

func ExampleTask() {
	newAlert := func(program fx.Shutdowner) scheduler.Task {
		return scheduler.Task{Name: "alert", Retries: 5, Func: func(_ context.Context, run scheduler.Run) error {
			fmt.Println(run.Job) // run.Payload is JSON, with the error
			return program.Shutdown()
		}}
	}
	export := func(context.Context, scheduler.Run) error { return errors.New("disk full") }
	fx.New(app.Module, quiet, app.Task(newAlert),
		app.JobFunc("export", "@fixed-rate 1d", export, func(j *scheduler.Job) { j.OnFailure = "alert" }),
	).Run()
	// Output: on-failure.export
}
