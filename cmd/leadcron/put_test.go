package main

import (
	"log/slog"
	"strings"
	"testing"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
)

// newShop returns a service with a leader. Its task succeeds only for the payload "good".
func newShop(t *testing.T) testService {
	s := newService(t)
	s.write(`
leader: {backend: file}
time-zone: Asia/Tokyo
tasks: {report: {command: 'test "$LEADCRON_PAYLOAD" = good'}}
jobs: {digest: {schedule: "-", command: "true"}}
`)
	t.Cleanup(fxtest.New(t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, app.ConfigFile(s.path)).RequireStart().RequireStop)
	s.await(`digest +- +idle`, "status")
	return s
}

func TestStoredJobsArePutReadAndDeleted(t *testing.T) {
	s := newShop(t)
	s.want(0, `^stored a, which runs task report on 0 6 1 JAN`, `^$`, "put", "a", "--task", "report", "--schedule", "0 6 1 1 *")
	s.await(`"name": "a"[^}]*"next": "\d+-12-31T21:00`, "status", "-o", "json") // in the config's zone
	s.want(0, `Europe/Berlin`, `^$`, "put", "b", "--task", "report", "--schedule", "0 6 1 1 *", "--zone", "Europe/Berlin", "--payload", "\x1b[2J<b>")
	s.want(0, `"payload": "\\u001b\[2J`, `^$`, "get", "b", "-o", "json")
	if printed := s.want(0, `(?s)^JOB .*\na .*\nb `, `^$`, "list"); strings.Contains(printed, "\x1b") {
		t.Errorf("a payload steers the terminal: %q", printed)
	}
	s.want(0, `\na [^\n]*\n$`, `add --after a`, "list", "-n", "1")
	s.want(0, `^deleted a\n$`, `^$`, "delete", "a")
	s.want(1, `^$`, `"a"`, "get", "a")
}

func TestOneOffGetsItsPayloadAndStaysOnlyIfItFails(t *testing.T) {
	s := newShop(t)
	s.want(0, ``, `^$`, "put", "good", "--task", "report", "--at", "2020-01-31 14:03", "--payload", "good")
	s.want(0, ``, `^$`, "put", "bad", "--task", "report", "--at", "2020-01-31T14:03:00Z", "--payload", `" = "" -o "good`)
	s.await(`succeeded`, "history", "good")
	s.await(`failed`, "history", "bad")
	s.await(`^JOB .*\nbad [^\n]*\n$`, "list")
}

func TestPutNamesWhatIsWrongAndStoresNothing(t *testing.T) {
	s := newShop(t)
	for cause, args := range map[string][]string{
		`"reprot"`:      {"a", "--task", "reprot", "--schedule", "@daily"},
		`4096`:          {"a", "--task", "report", "--schedule", "@daily", "--payload", strings.Repeat("x", 4097)},
		`UTF-8`:         {"a", "--task", "report", "--schedule", "@daily", "--payload", "\xff"},
		`hour`:          {"a", "--task", "report", "--schedule", "0 25 * * *"},
		`Mars`:          {"a", "--task", "report", "--schedule", "@daily", "--zone", "Mars"},
		`schedule.*or `: {"a", "--task", "report"},
		`either`:        {"a", "--task", "report", "--schedule", "@daily", "--at", "2030-01-01T00:00:00Z"},
	} {
		s.want(2, `^$`, cause, append([]string{"put"}, args...)...)
	}
	s.want(1, `^$`, `configured`, "put", "digest", "--task", "report", "--schedule", "@daily")
	s.want(0, `no job is stored`, `^$`, "list")
}

func TestTriggerWithAKeyRunsOnce(t *testing.T) {
	s := newShop(t)
	first := s.want(0, `digest@`, `^$`, "trigger", "digest", "--key", "order 7")
	if again := s.want(0, ``, `^$`, "trigger", "digest", "--key", "order 7"); again != first {
		t.Errorf("after %q came %q", first, again)
	}
}
