package app_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/fx"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/app/apptest"
	"github.com/leadcron/leadcron/config"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
)

// runWithoutFx runs a replica with the further role "reports". stop returns once it has ended.
func runWithoutFx(t *testing.T, options ...fx.Option) (_ *app.App, stop func()) {
	t.Helper()
	service, err := app.New(fx.Options(options...), app.Logger(slog.New(slog.DiscardHandler)), app.Configure(func(c *config.Config) {
		c.Leader.Backend, c.Leader.Roles, c.HTTP.Token = "memory", &[]string{"reports"}, "s3cret"
	}))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := service.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	time.Sleep(time.Minute)
	return service, stop
}

func inReports(j *scheduler.Job) { j.Role = "reports" }

func returnNil(context.Context, scheduler.Run) error { return nil }

func TestMiddlewareNestsInOrderAndItsPanicFailsTheAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			calls   []string
			options []fx.Option
		)
		want := strings.Fields("a b c d e f")
		for _, name := range want {
			options = append(options, app.Use(func(next scheduler.Func) scheduler.Func {
				calls = slices.Insert(calls, 0, name) // the innermost is made first
				return next
			}))
		}
		panics := func(scheduler.Func) scheduler.Func {
			return func(context.Context, scheduler.Run) error { panic("oh no") }
		}
		service, stop := runWithoutFx(t, fx.Options(options...), app.Use(panics), app.JobFunc("job", "@fixed-rate 1d", returnNil))
		logs, err := service.Control().Logs(t.Context(), "job", "")
		stop()
		if err != nil || logs.Outcome != scheduler.Failed || !strings.Contains(logs.Text, "panic: oh no") || !slices.Equal(calls, want) {
			t.Errorf("got %+v and %v, in the order %q", logs, err, calls)
		}
	})
}

func TestResultsReachTheirRolesListenersBeforeTheStopEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var main, reports []string
		untilCancelled := func(ctx context.Context, _ scheduler.Run) error {
			<-ctx.Done()
			return ctx.Err()
		}
		_, stop := runWithoutFx(t,
			app.JobFunc("quick", "@fixed-rate 1d", returnNil), app.JobFunc("slow", "@fixed-rate 1d", untilCancelled, inReports),
			app.Listen(func(e scheduler.OnResult) { main = append(main, e.Job+" "+string(e.Outcome)) }),
			app.ListenTo("reports", func(e scheduler.OnResult) {
				time.Sleep(500 * time.Millisecond)
				reports = append(reports, e.Job+" "+string(e.Outcome))
			}),
		)
		stop()
		if !slices.Equal(main, []string{"quick succeeded"}) || !slices.Equal(reports, []string{"slow interrupted"}) {
			t.Errorf("the main role heard %q, and the other %q", main, reports)
		}
	})
}

func TestNewReturnsTheCauseOfAMistake(t *testing.T) {
	_, err := app.New(app.Logger(slog.New(slog.DiscardHandler)), app.ConfigFile("missing.yaml"))
	if err == nil || !strings.Contains(err.Error(), "missing.yaml") || strings.Contains(err.Error(), "could not build") {
		t.Errorf("got %v", err)
	}
}

func TestLogsOverHTTPNeedTheTokenAndFindTheRole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service, _ := runWithoutFx(t, app.JobFunc("job", "@fixed-rate 1d", func(ctx context.Context, _ scheduler.Run) error {
			scheduler.Logger(ctx).Info("<done>")
			return nil
		}, inReports))
		get := func(path, token string) (status int, logs scheduler.Logs) {
			request, reply := httptest.NewRequest(http.MethodGet, "/api/v1/jobs/"+path, nil), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+token)
			service.Handler().ServeHTTP(reply, request)
			if err := json.Unmarshal(reply.Body.Bytes(), &logs); err != nil {
				t.Error(err)
			}
			return reply.Code, logs
		}
		_, last := get("job/logs", "s3cret")
		if _, byID := get("job/logs?id="+last.ID, "s3cret"); !strings.Contains(last.Text, "<done>") || byID != last {
			t.Errorf("the last run has %+v, and by its ID %+v", last, byID)
		}
		if status, logs := get("job/logs", "wrong"); status != http.StatusUnauthorized || logs.Text != "" {
			t.Errorf("without the token: %d, %+v", status, logs)
		}
		for path, want := range map[string]int{"other/logs": 404, "job/logs?id=job@2030-01-01T00:00:00Z": 404, "job/logs?id=7": 400} {
			if status, _ := get(path, "s3cret"); status != want {
				t.Errorf("%s: got %d, want %d", path, status, want)
			}
		}
	})
}

func TestEachAttemptHasATraceThatLinksToItsRequestsAcrossAFailover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
		failsOnce := func(ctx context.Context, run scheduler.Run) error {
			_, query := provider.Tracer("test").Start(ctx, "query")
			query.End()
			if run.Attempt == 1 {
				return errors.New("no luck")
			}
			return nil
		}
		fleet := apptest.Start(t, 1, app.Module, fx.Provide(func() trace.TracerProvider { return provider }),
			app.TaskFunc("report", failsOnce, func(task *scheduler.Task) { task.Retries = 1 }))
		control := fleet.Control()
		ctx, put := provider.Tracer("test").Start(t.Context(), "put")
		putErr := control.Put(ctx, scheduler.Spec{Name: "report-42", Task: "report", Schedule: schedule.MustParse("@yearly")})
		fleet.Leader().Stop()
		ctx, trigger := provider.Tracer("test").Start(t.Context(), "trigger")
		_, triggerErr := control.Trigger(ctx, "report-42")
		if err := errors.Join(putErr, triggerErr); err != nil {
			t.Fatal(err)
		}
		fleet.Add()
		time.Sleep(10 * time.Minute)

		spans := recorder.Ended()
		if len(spans) != 6 {
			t.Fatalf("got %d spans, want a query, an attempt and a run for each of two attempts", len(spans))
		}
		for i, failure := range []string{"no luck", ""} {
			query, attempt, run := spans[3*i], spans[3*i+1], spans[3*i+2]
			if !query.Parent().Equal(attempt.SpanContext()) || !attempt.Parent().Equal(run.SpanContext()) {
				t.Error("the spans are not nested as run, attempt, query")
			}
			hasFailed := run.Status().Code == codes.Error
			if run.Name() != "run report" || run.Parent().IsValid() || hasFailed != (failure != "") || attempt.Status().Description != failure {
				t.Errorf("%q has %v, and its attempt %v", run.Name(), run.Status(), attempt.Status())
			}
			var linked []trace.SpanID
			for _, link := range run.Links() {
				linked = append(linked, link.SpanContext.SpanID())
			}
			if want := []trace.SpanID{trigger.SpanContext().SpanID(), put.SpanContext().SpanID()}; !slices.Equal(linked, want) {
				t.Errorf("the run links to %v, want %v", linked, want)
			}
		}
	})
}
