// Checkpoints exports 60 pages in one run, which the next leader resumes. Start two
// copies, and stop or kill the first. leadcron.yaml does the same with a command.
//
//	go run ./examples/checkpoints
package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
)

const pages = 60

func main() {
	fx.New(app.Module,
		app.JobFunc("export", "@fixed-rate 1h", export, func(j *scheduler.Job) { j.OnInterrupt = scheduler.OnInterruptResume }),
	).Run()
}

func export(ctx context.Context, run scheduler.Run) error {
	done, _ := strconv.Atoi(string(scheduler.Checkpoint(ctx))) // 0 at the first start
	for page := done + 1; page <= pages; page++ {
		select {
		case <-scheduler.Draining(ctx): // a handover has begun
			return scheduler.ErrHandOver
		default:
		}
		time.Sleep(100 * time.Millisecond) // the work
		fmt.Println("exported page", page, "for", run.ID)
		if err := scheduler.SaveCheckpoint(ctx, []byte(strconv.Itoa(page))); err != nil {
			return err
		}
	}
	return nil
}
