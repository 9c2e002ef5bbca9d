// Testing is a service that sends its invoices at 02:00 UTC. Its tests show how
// to check, with package apptest, that it does so once although its leader dies.
//
//	go test -v ./examples/testing
package main

import (
	"context"
	"log/slog"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// service is all that the program and its tests share.
var service = fx.Options(app.Module, app.Job(newInvoiceJob))

func main() { fx.New(service, fx.Supply(send(logInvoices))).Run() }

// send sends a night's invoices. The receiver ignores a key that it has seen.
type send func(ctx context.Context, key string) error

func logInvoices(ctx context.Context, key string) error {
	slog.InfoContext(ctx, "invoices sent", "key", key)
	return nil
}

func newInvoiceJob(send send) scheduler.Job {
	return scheduler.Job{
		Name:        "invoices",
		Schedule:    schedule.MustParse("0 2 * * *"),
		OnInterrupt: scheduler.OnInterruptRerun,
		Func:        func(ctx context.Context, run scheduler.Run) error { return send(ctx, run.ID) },
	}
}
