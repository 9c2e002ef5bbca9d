// Tenants gives each customer a report on a schedule of their own, and a trial that ends.
// Any replica takes the requests.
//
//	go run ./examples/tenants
//	curl -X PUT localhost:8080/tenants/acme -d 'report=TZ=Europe/Berlin */5 * * * * *' -d trial=20s
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

var listen = flag.String("listen", "127.0.0.1:8080", "the service's address")

func main() {
	flag.Parse()
	fx.New(app.Module, fx.Provide(newRoutes), fx.Invoke(serve),
		app.Configure(func(c *config.Config) {
			c.Groups = map[string]config.Group{"database": {MaxConcurrent: 20}}
			c.Notify.OnFailure = "alert"
		}),
		app.TaskFunc("report", say("report for"), func(t *scheduler.Task) { t.Group = "database" }),
		app.TaskFunc("end-trial", endTrial),
		app.TaskFunc("alert", say("alert:")),
		app.JobFunc("export", "@fixed-rate 1h", say("exported usage")),
		app.JobFunc("invoice", "", say("sent invoices"), func(j *scheduler.Job) { j.After = "export" }),
	).Run()
}

// say stands for real work.
func say(what string) func(context.Context, scheduler.Run) error {
	return func(_ context.Context, run scheduler.Run) error {
		_, err := fmt.Println(what, run.Payload)
		return err
	}
}

func endTrial(_ context.Context, run scheduler.Run) error {
	return fmt.Errorf("%s has no credit card", run.Payload) // this leads to an alert
}

func newRoutes(control *scheduler.Control) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("PUT /tenants/{id}", func(w http.ResponseWriter, r *http.Request) {
		report, reportErr := schedule.Parse(r.FormValue("report"))
		trial, trialErr := time.ParseDuration(r.FormValue("trial"))
		if err := errors.Join(reportErr, trialErr); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		id, trialEnd := r.PathValue("id"), schedule.At(time.Now().Add(trial))
		reply(w, errors.Join(
			control.Put(r.Context(), scheduler.Spec{Name: "report-" + id, Task: "report", Schedule: report, Payload: id}),
			control.Put(r.Context(), scheduler.Spec{Name: "trial-" + id, Task: "end-trial", Schedule: trialEnd, Payload: id}),
		))
	})
	routes.HandleFunc("DELETE /tenants/{id}/report", func(w http.ResponseWriter, r *http.Request) {
		reply(w, control.Delete(r.Context(), "report-"+r.PathValue("id")))
	})
	return routes
}

func reply(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, scheduler.ErrBadSpec), errors.Is(err, scheduler.ErrUnknownJob):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

func serve(lc fx.Lifecycle, routes http.Handler) error {
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	fmt.Println("listening on", listener.Addr())
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	lc.Append(fx.StartStopHook(func() { go server.Serve(listener) }, server.Shutdown)) //nolint:errcheck // it ends with Shutdown
	return nil
}
