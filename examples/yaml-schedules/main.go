// Yaml-schedules has its jobs in Go and their schedules in YAML. Edit the file
// while it runs, and the change applies.
//
//	cd examples/yaml-schedules && go run .
package main

import (
	"context"
	"fmt"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
)

func main() {
	fx.New(app.Module, app.ConfigFile("leadcron.yaml"),
		app.JobFunc("sync", "", work),          // the file must give its schedule
		app.JobFunc("cleanup", "@daily", work), // the file may override this one
	).Run()
}

func work(_ context.Context, run scheduler.Run) error {
	fmt.Println("running", run.Job, "for", run.Tick)
	return nil
}
