package main

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
)

func TestCalendarsAndBoundsReachConfiguredAndStoredJobs(t *testing.T) {
	s := newService(t)
	closeOn := func(date string) {
		text := "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART;VALUE=DATE:" + date + "\nEND:VEVENT\nEND:VCALENDAR\n"
		if err := os.WriteFile(filepath.Join(filepath.Dir(s.path), "closed.ics"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	closeOn("29000101")
	s.write(`
leader: {backend: file}
http: {token: t}
time-zone: Asia/Tokyo
calendars: {closed: {file: closed.ics}}
tasks: {report: {command: "true"}}
jobs: {configured: {schedule: "@daily", command: "true", not-before: 2900-01-01, except: closed}}
`)
	var handler *app.Handler
	replica := fxtest.New(t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, app.ConfigFile(s.path), fx.Populate(&handler)).RequireStart()
	t.Cleanup(replica.RequireStop)
	awaitNext := func(job, next string) {
		t.Helper()
		s.await(`"name": "`+job+`"[^}]*"next": "`+next, "status", "-o", "json")
	}
	awaitNext("configured", "2900-01-01T15:00")

	put := []string{"put", "typed", "--task", "report", "--schedule", "0 9 * * *", "--schedule", "0 10 * * *", "--not-before", "2900-01-01"}
	s.want(0, `0 10 \* \* \*; 0 9 \* \* \*, not before 2899-12-31T15:00:00Z, except closed`, ``, append(put, "--except", "closed")...)
	s.want(2, ``, `no calendar "closde"`, append(put, "--except", "closde")...)
	s.want(2, ``, `not-after: "1.2.2900" is not a date`, append(put, "--not-after", "1.2.2900")...)
	awaitNext("typed", "2900-01-02T00:00")

	send := func(body string, status int) string {
		t.Helper()
		request, reply := httptest.NewRequest(http.MethodPut, "/api/v1/jobs/sent", strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer t")
		handler.ServeHTTP(reply, request)
		if reply.Code != status {
			t.Fatalf("%s: status %d, %s", body, reply.Code, reply.Body)
		}
		return reply.Body.String()
	}
	send(`{"task": "report", "schedule": "@daily", "except": ["closde"]}`, http.StatusBadRequest)
	stored := send(`{"task": "report", "schedules": ["TZ=UTC @daily", "0 12 * * *"], "notBefore": "2900-01-01", "notAfter": "9999-12-31", "except": ["closed"]}`, http.StatusOK)
	if again := send(stored, http.StatusOK); again != strings.Replace(stored, `"stored"`, `"unchanged"`, 1) || !strings.Contains(stored, "TZ=UTC @daily") {
		t.Errorf("%s reads back as %s", stored, again)
	}
	awaitNext("sent", "2900-01-02T00:00")

	closeOn("29000102")
	awaitNext("configured", "2899-12-31T15:00")
	awaitNext("typed", "2900-01-01T00:00")
	awaitNext("sent", "2900-01-01T00:00")
}
