//go:build unix

package app_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/internal/testkit/logtest"
	"github.com/leadcron/leadcron/scheduler"
)

// triggering is a replica whose jobs a test runs by hand.
type triggering struct {
	reloading
	control *scheduler.Control
}

func startTriggering(t *testing.T, path string, options ...fx.Option) triggering {
	r := triggering{reloading: reloading{T: t, log: logtest.New(t)}}
	t.Cleanup(fxtest.New(t, base(r.log), inMemory(), app.ConfigFile(path), fx.Options(options...), fx.Populate(&r.scheduler, &r.handler, &r.control)).RequireStart().RequireStop)
	return r
}

func (r triggering) start(job string) (id string) {
	r.Helper()
	r.await("the job to be in the ledger", func() bool {
		_, err := r.control.JobStatus(r.Context(), job)
		return err == nil
	})
	id, err := r.control.Trigger(r.Context(), job)
	if err != nil {
		r.Fatal(err)
	}
	return id
}

func (r triggering) run(job string) scheduler.Result {
	r.Helper()
	result, err := r.control.Wait(r.Context(), r.start(job))
	if err != nil {
		r.Fatal(err)
	}
	return result
}

func TestNoVariableThatHoldsTheTokenIsInherited(t *testing.T) {
	for name, value := range map[string]string{"FIRST": "open-the", "SECOND": "sesame-door\n", "COPY": "open-the-sesame-door", "HEADER": "Bearer open-the-sesame-door", "OTHER": "the"} {
		t.Setenv(name, value)
	}
	dir := t.TempDir()
	r := startTriggering(t, writeFile(t, filepath.Join(dir, "leadcron.yaml"), `
http: {token: "${FIRST}-${SECOND}"}
jobs: {show: {schedule: "-", env: {GIVEN: "${COPY}"}, command: 'echo ${FIRST-no} ${SECOND-no} ${COPY-no} ${HEADER-no} $OTHER $GIVEN > seen'}}
`))
	r.run("show")
	if seen, err := os.ReadFile(filepath.Join(dir, "seen")); string(seen) != "no no no no the open-the-sesame-door\n" {
		t.Errorf("got %q, %v", seen, err)
	}
}

func TestAGoJobsErrorPanicAndLogAreMasked(t *testing.T) {
	t.Setenv("STRIPE_SECRET", "sk-live-4711")
	secret := os.Getenv("STRIPE_SECRET")
	r := startTriggering(t, writeFile(t, filepath.Join(t.TempDir(), "leadcron.yaml"), "jobs: {}"),
		app.JobFunc("fails", "-", func(ctx context.Context, _ scheduler.Run) error {
			scheduler.Logger(ctx).With("key", secret).Info("calling", "url", "https://me:sk-live-url@pay.example")
			// The cut of a long error falls within one of these.
			return errors.New(strings.Repeat(secret+" ", 1000))
		}),
		app.JobFunc("panics", "-", func(context.Context, scheduler.Run) error { panic(secret) }),
		app.JobFunc("floods", "-", func(ctx context.Context, _ scheduler.Run) error {
			// The kept output begins within one of these.
			scheduler.Logger(ctx).Info(strings.Repeat(secret, 5000))
			return errors.New(secret)
		}),
	)
	for _, job := range []string{"fails", "panics", "floods"} {
		result := r.run(job)
		output, err := r.control.Logs(t.Context(), job, result.ID)
		if err != nil {
			t.Fatal(err)
		}
		r.awaitLog("run failed", job)
		for place, text := range map[string]string{"error": result.Error, "output": output.Text, "log": fmt.Sprint(r.log.Find("job=" + job))} {
			if !strings.Contains(text, "***") || strings.Contains(text, "sk-l") || strings.Contains(text, "-4711") {
				t.Errorf("%s: the %s is %.300s", job, place, text)
			}
		}
	}
}

func TestASecretIsMaskedAfterItsRotationAndInACheckpointThatIsShown(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "pw"), "first-secret\n")
	r := startTriggering(t, writeFile(t, filepath.Join(dir, "leadcron.yaml"), `
http: {anonymous: [read]}
jobs:
  long:
    schedule: "-"
    on-interrupt: resume
    env: {P: "${file:pw}"}
    command: 'echo "page 2 of $P" > "$LEADCRON_CHECKPOINT"; until [ -e rotated ]; do sleep 0.05; done; echo "$P $(cat pw)"; exit 1'
`))
	id := r.start("long")
	var detail struct{ Checkpoints []struct{ Data []byte } }
	r.await("the checkpoint", func() bool {
		reply := httptest.NewRecorder()
		r.handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/api/v1/jobs/long/detail", nil))
		return json.Unmarshal(reply.Body.Bytes(), &detail) == nil && len(detail.Checkpoints) > 0
	})
	if shown := string(detail.Checkpoints[0].Data); shown != "page 2 of ***\n" {
		t.Errorf("the checkpoint shows as %q", shown)
	}
	writeFile(t, filepath.Join(dir, "pw"), "the-second-secret\n")
	r.awaitLog("config reloaded")
	writeFile(t, filepath.Join(dir, "rotated"), "")
	if result, err := r.control.Wait(t.Context(), id); err != nil || result.Error != "exit status 1: *** ***" {
		t.Errorf("got %+v, %v", result, err)
	}
}
