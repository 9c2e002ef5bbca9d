package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strings"

	"github.com/leadcron/leadcron/leader/memory"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

func ExampleLogger() {
	leadUntilResult(memory.New("exports"), scheduler.Job{
		Name: "export", Schedule: schedule.MustParse("@fixed-rate 1d"),
		Func: func(ctx context.Context, _ scheduler.Run) error {
			log := scheduler.Logger(ctx)
			log.Info("exported", "rows", 42)
			fmt.Println("kept as output:", log.Enabled(ctx, slog.LevelInfo))
			return nil
		},
	})
	// Output: kept as output: true
}

func ExampleControl_Logs() {
	backend := memory.New("exports")
	leadUntilResult(backend, scheduler.Job{
		Name: "export", Schedule: schedule.MustParse("@fixed-rate 1d"),
		Func: func(ctx context.Context, _ scheduler.Run) error {
			scheduler.Logger(ctx).Warn("the disk is full", "free", 0)
			return errors.New("cannot write")
		},
	})

	logs, err := scheduler.NewControl(backend).Logs(context.Background(), "export", "")
	if err != nil {
		log.Fatal(err)
	}
	_, withoutTime, _ := strings.Cut(logs.Text, " ")
	fmt.Println(logs.Outcome, withoutTime)
	// Output: failed level=WARN msg="the disk is full" free=0
}
