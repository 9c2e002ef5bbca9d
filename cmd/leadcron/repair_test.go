package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"testing"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/leadcron/leadcron/app"
	"github.com/leadcron/leadcron/scheduler"
)

const onCallConfig = `
leader: {backend: file, role: billing, roles: [reports]}
http: {token: opensesame}
time-zone: Europe/Berlin
tasks: {mail: {command: "true"}}
jobs:
  export: {schedule: "30 2 * * *", role: reports}
  hang: {schedule: "-"}
`

// onCall runs a test through the backend, and through a replica that is mounted under a prefix.
// The job export fails for the 27th of a month.
func onCall(t *testing.T, config string, test func(*testing.T, testService)) {
	t.Setenv(tokenVariable, "opensesame")
	for _, way := range []string{"backend", "url"} {
		t.Run(way, func(t *testing.T) {
			s := newServiceAlone(t)
			s.write(config)
			var handler *app.Handler
			t.Cleanup(fxtest.New(t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), app.Module, app.ConfigFile(s.path), fx.Populate(&handler),
				app.JobFunc("export", "", func(_ context.Context, run scheduler.Run) error {
					if run.Tick.Day() == 27 {
						return errors.New("disk full")
					}
					return nil
				}),
				app.JobFunc("hang", "", func(ctx context.Context, _ scheduler.Run) error {
					<-ctx.Done()
					return ctx.Err()
				}),
			).RequireStart().RequireStop)
			if way == "url" {
				server := httptest.NewServer(http.StripPrefix("/cron", handler))
				t.Cleanup(server.Close)
				s.url = server.URL + "/cron/"
			}
			s.await(`(?s)export .* idle .*hang .* idle`, "status")
			test(t, s)
		})
	}
}

func TestFailureIsSeenAndRepaired(t *testing.T) {
	onCall(t, onCallConfig, func(_ *testing.T, s testService) {
		s.want(0, `export`, `^$`, "status", "--check")
		s.want(1, `export@2020-03-27T01:30:00Z~\w+ failed`, `disk full`, "trigger", "export", "--tick", "2020-03-27 02:30", "--wait")
		s.want(1, `export`, `needs attention:\n  job "export" is failing: its last run failed: disk full`, "status", "--check")
		s.want(0, `hang`, `^$`, "status", "hang", "--check")
		s.await(`export@2020-03-27`, "logs", "export", "-o", "json")
		s.await(`disk full`, "history", "--since", "1h", "--outcome", "failed")

		s.want(1, `^$`, `no tick at 2020-03-27T00:00:00\+01:00: the first after that is 2020-03-27T02:30:00\+01:00`, "trigger", "export", "--tick", "2020-03-27")
		s.want(2, `^$`, `--tick: "last tuesday" is not a date`, "trigger", "export", "--tick", "last tuesday")
		s.want(2, `^$`, `--tick: it is empty`, "trigger", "export", "--tick", "")
		s.want(1, `^$`, `did you mean "export"`, "backfill", "exprot", "--from", "2020-03-26", "--to", "2020-03-30")
		s.want(2, `^$`, `ends before it begins`, "backfill", "export", "--from", "2020-03-30", "--to", "2020-03-26")
		s.want(1, `^$`, `over 10000 ticks`, "backfill", "export", "--from", "1980-01-01", "--to", "2020-03-26")
		s.want(1, `^backfilled 5 of 5 ticks, 1 failed\n$`, `^backfilling 5 ticks of export, from 2020-03-26T01:30:00Z to 2020-03-30T00:30:00Z.*\n.*1 run did not succeed`,
			"backfill", "export", "--from", "2020-03-26", "--to", "2020-03-30", "--wait")
		s.await(`export@backfill~\w+ .* 5 of 5 ticks, 1 failed +ended`, "status", "--check")
	})
}

func TestTickOfALaterStageIsReadInTheZoneOfItsChain(t *testing.T) {
	const stages = `
  pack: {after: export, role: reports, command: "true"}
  upload: {after: pack, role: reports, command: "true"}
`
	onCall(t, onCallConfig+stages, func(t *testing.T, s testService) {
		for _, stage := range []string{"export", "pack", "upload"} {
			s.want(0, stage+`@2020-03-26T01:30:00Z~`, `^$`, "trigger", stage, "--queue", "--tick", "2020-03-26 02:30")
		}
		s.want(0, `hang@2020-03-26T01:30:00Z~`, `^$`, "trigger", "hang", "--tick", "2020-03-26 02:30")
		if s.url == "" {
			return
		}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"api/v1/jobs/upload/trigger?queue&tick=2020-03-25T02:30", nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Authorization", "Bearer opensesame")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, err := io.ReadAll(response.Body); err != nil || !bytes.Contains(body, []byte("upload@2020-03-25T01:30:00Z~")) {
			t.Errorf("the API answered %s, %v", body, err)
		}
	})
}

func TestJobsArePausedAndCancelled(t *testing.T) {
	onCall(t, onCallConfig, func(_ *testing.T, s testService) {
		id := regexp.MustCompile(`hang@\S+`).FindString(s.want(0, ``, `^$`, "trigger", "hang"))
		s.await(`RUN +AGE.*\nhang@`, "status")
		s.want(2, `^$`, `ID is empty`, "cancel", "hang", "")
		s.want(0, `^cancelled 1 run of hang\n$`, `^$`, "cancel", "hang", id)
		s.await(`cancelled`, "history", "hang")
		s.want(1, `^$`, `no run, trigger or backfill`, "cancel", "hang")

		s.want(1, `^$`, `(?s)paused export, but: .*"hnag"`, "pause", "hnag", "export", "--until", "2h", "--reason", "a&b=c \x1b[2J")
		s.want(0, `export +\S+ \(in 1h59m\) +a&b=c \\x1b\[2J`, `^$`, "status")
		s.want(2, `^$`, `has passed`, "pause", "--all", "--until", "2020-01-01")
		s.want(0, `^paused 1 job\n$`, `^$`, "pause", "--all")
		s.want(0, `"jobs": 2`, `^$`, "resume", "--all", "-o", "json")
	})
}

func TestEveryOtherCommandWorksEitherWay(t *testing.T) {
	onCall(t, onCallConfig, func(_ *testing.T, s testService) {
		s.want(0, `^stored a, .* @at 2899-12-31T23:00:00Z`, `^$`, "put", "a", "--task", "mail", "--at", "2900-01-01", "--role", "reports", "--payload", "é")
		s.want(2, `^$`, `UTF-8`, "put", "b", "--task", "mail", "--schedule", "@daily", "--payload", "\xff")
		s.want(0, `"role": "reports"`, `^$`, "get", "a", "-o", "json")
		s.want(0, `a +mail .* é`, `^$`, "list")
		s.want(0, `^deleted a`, `^$`, "delete", "a")
		s.want(1, `^$`, `no such`, "delete", "..")
		s.want(1, `^$`, `no such`, "pause", "../roles/billing")
		s.want(1, `^$`, `remove it there first`, "forget", "export")
		s.want(0, `^forgot 0 jobs`, `^$`, "forget", "--unknown")
		s.want(0, `^ROLE.*\nreports .*\n\n.*\nexport .*\n$`, `^$`, "status", "--role", "reports")
		s.want(2, `^$`, `no such role`, "status", "--role", "mail")
		s.want(0, `(?s)TERM.*reports`, `^$`, "history", "--terms")
		s.want(0, `to yield role reports, ending term 1`, `^$`, "yield", "reports")
	})
}

func TestWrongURLOrTokenIsNamed(t *testing.T) {
	onCall(t, onCallConfig, func(t *testing.T, s testService) {
		if s.url == "" {
			s.want(2, `^$`, `none of the others`, "status", "--url", "http://127.0.0.1:1")
			return
		}
		for token, cause := range map[string]string{"": "set LEADCRON_TOKEN", "wrong": "is not the http.token"} {
			t.Setenv(tokenVariable, token)
			s.want(2, `^$`, cause, "status")
		}
		s.url += "elsewhere"
		s.want(1, `^$`, `status 404: it is not a leadcron replica`, "status")
		s.url = "localhost:8080"
		s.want(2, `^$`, `such as http://localhost:8080`, "status")
	})
}

func TestMistakeInAJobLocksNoOperatorOut(t *testing.T) {
	s := newService(t)
	replica := s.start()
	replica.RequireStop()
	good, err := os.ReadFile(s.path)
	if err != nil {
		t.Fatal(err)
	}
	const refused = `  a replica would refuse the config file: .*\n`
	for mistake, finding := range map[string]string{
		"  new: {schedule: '61 * * * *'}":                       refused,
		"  new: {command: [":                                    refused,
		"  new: {schedule: '-', http: {url: '${file:absent}'}}": "", // the replicas may have the file
	} {
		s.write(string(good) + mistake)
		s.want(0, `^paused digest`, `only the leader section`, "pause", "digest")
		s.want(1, `digest`, `needs attention:\n`+finding+`  role "leader" has no leader`, "status", "--check")
	}
	s.write(string(bytes.Replace(good, []byte("backend: file"), []byte("backend: fiel"), 1)))
	s.want(2, `^$`, `fiel`, "status")
}

func TestProgressBarFills(t *testing.T) {
	if got := progressBar(scheduler.BackfillStatus{Total: 3, Done: 2, Failed: 1}); got != "[####################----------] 2 of 3 ticks, 1 failed" {
		t.Error(got)
	}
}
