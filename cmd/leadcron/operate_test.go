package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
)

// testService is a config on the file backend.
type testService struct {
	t    *testing.T
	path string
	// url, if set, is what commands use in place of the config.
	url string
}

func newService(t *testing.T) testService {
	t.Parallel()
	return newServiceAlone(t)
}

// newServiceAlone is for a test that changes the environment.
func newServiceAlone(t *testing.T) testService {
	s := testService{t: t, path: filepath.Join(t.TempDir(), "leadcron.yaml")}
	s.write(`
leader: {backend: file, identity: a, yield-backoff: 1ms}
jobs:
  digest: {schedule: "@yearly"}
  broken: {schedule: "-"}
  local: {schedule: "@yearly", leader-only: false}
`)
	return s
}

func (s testService) write(text string) {
	if err := os.WriteFile(s.path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// start returns once a replica leads and the ledger has its jobs.
func (s testService) start() *fxtest.App {
	succeed := func(context.Context, scheduler.Run) error { return nil }
	replica := fxtest.New(s.t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, app.ConfigFile(s.path),
		app.JobFunc("digest", "", succeed), app.JobFunc("local", "", succeed),
		app.JobFunc("broken", "", func(context.Context, scheduler.Run) error {
			return errors.New("\x1b[2Jdisk\tfull\r\n\u009b1m\u202e")
		}),
	).RequireStart()
	s.t.Cleanup(replica.RequireStop)
	s.await(`(?s)leader +a .*digest`, "status")
	return replica
}

func (s testService) run(args ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	way := []string{"-c", s.path}
	if s.url != "" {
		way = []string{"--url", s.url}
	}
	status = execute(s.t.Context(), append(args, way...), &out, &errs)
	return status, out.String(), errs.String()
}

// want runs a command, and matches its two streams against patterns.
func (s testService) want(status int, stdout, stderr string, args ...string) string {
	s.t.Helper()
	got, out, errs := s.run(args...)
	if got != status || !regexp.MustCompile(stdout).MatchString(out) || !regexp.MustCompile(stderr).MatchString(errs) {
		s.t.Fatalf("%q: status %d\n%s%s\nwant status %d, %q and %q", args, got, out, errs, status, stdout, stderr)
	}
	return out + errs
}

func (s testService) await(pattern string, args ...string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		_, out, errs := s.run(args...)
		if regexp.MustCompile(pattern).MatchString(out) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%q never printed %q:\n%s%s", args, pattern, out, errs)
		}
	}
}

func TestStatusShowsTheLeaderAndAPause(t *testing.T) {
	s := newService(t)
	s.start()
	s.want(0, `^paused digest\n$`, `^$`, "pause", "digest")
	s.want(0, `(?s)^ROLE +LEADER +TERM.*\nleader +a +1 .*\ndigest +\S.* paused +- `, `^$`, "status")

	var status struct {
		Roles []struct {
			Role, Leader string
			Term         int
		}
		Jobs []map[string]json.RawMessage
	}
	if err := json.Unmarshal([]byte(s.want(0, ``, `^$`, "status", "-o", "json")), &status); err != nil {
		t.Fatal(err)
	}
	role, job := status.Roles[0], status.Jobs[1]
	if role.Role != "leader" || role.Leader != "a" || role.Term != 1 ||
		string(job["name"]) != `"digest"` || string(job["paused"]) != "true" || string(job["next"]) != "null" {
		t.Errorf("got %v and %s", role, job)
	}

	s.want(0, `"paused": false`, `^$`, "resume", "digest", "--rewind", "-o", "json")
	s.want(0, `digest .* idle +\d+-01-01T00:00:00Z \(in `, `^$`, "status")
}

func TestTriggerWaitsAndHistoryShowsTheRun(t *testing.T) {
	s := newService(t)
	s.start()
	s.want(0, `^\[\]\n$`, `^$`, "history", "digest", "-o", "json")
	s.want(0, `^run digest@\S+ succeeded after \S+ on a, in term 1\n$`, `^$`, "trigger", "digest", "--wait")
	s.want(0, `^JOB +TICK.*\ndigest .* a +1 +1 +succeeded +triggered\n$`, `^$`, "history", "digest")
	s.want(0, `(?s)^\[.*"job": "digest".*"tick".*"outcome": "succeeded".*"identity": "a".*"term": 1`, `^$`, "history", "-o", "json")
}

func TestAFailedRunFailsTheWaitAndItsErrorCannotDriveTheTerminal(t *testing.T) {
	s := newService(t)
	s.start()
	printed := s.want(1, `failed after`, `job "broken" failed: \\x1b\[2Jdisk full`, "trigger", "broken", "--wait") +
		s.want(0, `^JOB.*\nbroken.* \\x1b\[2Jdisk full  \\u009b1m\\u202e\n$`, `^$`, "history")
	if strings.ContainsAny(printed, "\x1b\r\t\u009b\u202e") {
		t.Errorf("printed %q", printed)
	}
}

func TestStatusAndHistoryAreFilteredAndPaged(t *testing.T) {
	s := newService(t)
	s.start()
	s.want(1, ``, ``, "trigger", "broken", "--wait")
	s.want(0, ``, ``, "trigger", "digest", "--wait")
	s.want(0, `SKIPPED\nbroken .*\n\n1 shown of 2 jobs, 1 failing\n$`, `^$`, "status", "--state", "attention")
	s.want(0, `SKIPPED\nbroken .*\n\n`, `add --after broken\n`, "status", "-n", "1")
	s.want(0, `SKIPPED\ndigest .*\n\n`, `^$`, "status", "-n", "1", "--after", "broken")
	s.want(0, `SKIPPED\ndigest .*\n\n`, `^$`, "status", "--search", "GES")
	s.want(1, `^$`, `did you mean "digest"`, "status", "digets")
	s.want(2, `^$`, `the state "sad" is not one of`, "status", "--state", "sad")

	s.want(0, `DETAIL\nbroken .*\n$`, `^$`, "history", "--outcome", "failed", "--since", "1h")
	s.want(0, `^no result matches\n$`, `^$`, "history", "--until", "2020-01-01")
	first := s.want(0, `DETAIL\ndigest .*\n$`, `add --after \S+\n$`, "history", "-n", "1")
	words := strings.Fields(first)
	s.want(0, `DETAIL\nbroken .*\n$`, `^$`, "history", "--after", words[len(words)-1])
	s.want(2, `^$`, `"last night" is neither a duration`, "history", "--since", "last night")
	s.want(2, `^$`, `the outcome "sad" is not one of`, "history", "--outcome", "sad")
}

func TestForgetDropsOnlyRemovedJobs(t *testing.T) {
	s := newService(t)
	s.start().RequireStop()
	s.want(1, `^$`, `remove it there first`, "forget", "digest")
	s.write("leader: {backend: file}\n")
	replica := fxtest.New(t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, app.ConfigFile(s.path)).RequireStart()
	defer replica.RequireStop()
	s.await(`digest .* unknown-to-leader`, "status")
	s.want(1, `^$`, `forgot 1 job, and then: no such leader-only job "other"`, "forget", "digest", "other")
	s.want(0, `^forgot 1 job\n$`, `^$`, "forget", "--unknown")
	s.want(0, `"jobs": \[\]`, `^$`, "status", "-o", "json")
	s.want(2, `^$`, `either the names of jobs or --unknown`, "forget")
}

func TestYieldEndsTheTerm(t *testing.T) {
	s := newService(t)
	s.start()
	s.want(0, `^asked a to yield role leader, ending term 1\n$`, `^$`, "yield")
	s.await(`\n2 +a .*\n1 +a `, "history", "--terms")
	s.want(0, `^TERM.*\n2 .*\n$`, `^$`, "history", "--terms", "-n", "1")
}

func TestNoLeaderIsSaidPlainly(t *testing.T) {
	s := newService(t)
	s.want(0, `leader +no leader`, `has never had one on the file backend`, "status")
	s.want(0, `^nothing has run yet\n$`, `^$`, "history")
	s.want(1, `^$`, `has never had a leader`, "pause", "digest")
	s.start().RequireStop()

	s.want(0, `"leader": ""`, `role "leader" has no leader\n`, "status", "-o", "json")
	s.want(1, `^$`, `no leadcron replica leads`, "yield")
	s.want(0, `^triggered digest`, `has no leader; the request is recorded`, "trigger", "digest")
	s.want(0, `digest .* waiting `, ``, "status")
	s.start()
	s.await(`digest .* a +2 +1 +succeeded +triggered`, "history")
}

func TestAnUnknownJobIsSaidPlainly(t *testing.T) {
	s := newService(t)
	s.start().RequireStop()
	s.write("leader: {backend: file}\njobs:\n  local: {leader-only: false}\n  added: {schedule: '@daily'}\ntasks: {mail: {command: x}}\n")
	s.want(0, ``, `has not loaded these jobs of .*: added\n`, "status")
	for _, command := range []string{"trigger", "pause", "resume", "history"} {
		s.want(1, `^$`, `no such leader-only job "digets".*did you mean "digest"`, command, "digets")
		s.want(1, `^$`, `"nothing-alike".*status lists the jobs`, command, "nothing-alike")
		s.want(1, `^$`, `runs on every replica`, command, "local")
		s.want(1, `^$`, `it is a task.*leadcron put`, command, "mail")
		s.want(1, `^$`, `the latest leader has not loaded it`, command, "added")
	}
}

func TestWrongUsageOrConfigExitsWith2(t *testing.T) {
	s := newService(t)
	s.want(2, `^$`, `names of jobs or --all`, "pause")
	s.want(2, `^$`, `--terms takes no job`, "history", "--terms", "digest")
	s.want(2, `^$`, `--timeout 0s`, "status", "--timeout", "0")
	s.want(2, `^$`, `text or json`, "status", "-o", "yaml")
	for text, cause := range map[string]string{
		"leader: {backend: memory}": "another process",
		"leader: {enabled: false}":  "leader.enabled",
		"leader: {backend: lease}":  "needs a role",
		"laeder: {}":                "laeder",
	} {
		s.write(text)
		s.want(2, `^$`, cause, "status")
	}
}

func TestJobNamesAreCompleted(t *testing.T) {
	s := newService(t)
	var out, errs bytes.Buffer
	if execute(t.Context(), []string{"__complete", "trigger", "-c", s.path, "d"}, &out, &errs); out.String() != "digest\n:4\n" {
		t.Errorf("got %q, %s", &out, &errs)
	}
}

func TestCompletionKnowsItsShells(t *testing.T) {
	for shell, want := range map[string]int{"bash": 0, "zsh": 0, "fish": 0, "csh": 2} {
		var out, errs bytes.Buffer
		if status := execute(t.Context(), []string{"completion", shell}, &out, &errs); status != want || strings.Contains(out.String(), "__complete") != (want == 0) {
			t.Errorf("%s: status %d, %s", shell, status, &errs)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
	}
}

func TestVersionNamesTheBuild(t *testing.T) {
	var out bytes.Buffer
	if status := execute(t.Context(), []string{"version"}, &out, &out); status != 0 || !regexp.MustCompile(`^leadcron \S+ \(go1\.`).Match(out.Bytes()) {
		t.Errorf("status %d, %s", status, &out)
	}
}

func TestSpansUseAtMostTwoUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		12 * time.Millisecond: "12ms", 1250 * time.Millisecond: "1.2s", 90500 * time.Millisecond: "1m30s",
		3*time.Hour + 7*time.Minute + time.Second: "3h7m", 50 * time.Hour: "2d2h",
	} {
		if got := span(d); got != want {
			t.Errorf("%v: got %s, want %s", d, got, want)
		}
	}
}
