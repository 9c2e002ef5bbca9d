package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// mistakes returns what Parse finds in text, and holds it to its contract.
func mistakes(t *testing.T, text string) []*FieldError {
	t.Helper()
	c, err := Parse("c.yaml", []byte(text))
	if (c == nil) == (err == nil) {
		t.Fatalf("got %v and %v, want one of them", c, err)
	}
	if err == nil {
		return nil
	}
	var list []*FieldError
	for _, err := range err.(interface{ Unwrap() []error }).Unwrap() {
		e, ok := errors.AsType[*FieldError](err)
		if !ok || e.File != "c.yaml" || e.Message == "" {
			t.Fatalf("%#v is not a whole FieldError", err)
		}
		list = append(list, e)
	}
	return list
}

func TestEachMistakeGetsOneErrorWithItsPlaceAndCause(t *testing.T) {
	for _, tt := range []struct{ text, place, cause string }{
		// Keys.
		{job("shedule: '@daily'"), "3:5", `did you mean "schedule"`},
		{job("cron: '@daily'"), "3:5", `did you mean "schedule"`},
		{job("url: http://x"), "3:5", `belongs under a job's "http"`},
		{"role: x", "1:1", `belongs under "leader"`},
		{"leader.role: x", "1:1", "dots"},
		{"zzz: x", "1:1", "leader, http, time-zone"},
		{"\u00a0jobs: {}", "1:1", "no-break space"},
		{job("catchUp: all", "catch_up: none"), "4:5", "twice: first on line 3"},
		{"jobs:\n  a: {}\n  a: {}", "3:3", "twice"},
		{job("http: {url: 'http://x', headers: {A: b, a: c}}"), "3:45", "twice"},
		{"jobs:\n  a:\n  schedule: '@daily'", "3:3", "indent it"},
		{"jobs:\n  my job: {}", "2:3", "job name"},
		{"jobs:\n  on-failure.export: {}", "2:3", "kept for notifications"},
		{"leader: {{ .Values.leader }}", "1:10", "template"},
		{"jobs:\n- name: a", "2:1", "a job's name is its key"},
		{job("<<: 3"), "3:9", "alias of a mapping"},
		{"x-a: &a {retries: x}\njobs: {a: *a, b: *a}", "1:19", "whole number"},

		// Values.
		{job("timeout: 600"), "3:14", "600s"},
		{job("timeout: -1s"), "3:14", "negative"},
		{job("retries: -1"), "3:14", "whole number"},
		{job("retries: 1.5"), "3:14", "whole number"},
		{job("enabled: maybe"), "3:14", "true or false"},
		{job("overlap: forbid"), "3:14", "skip, queue, replace, allow"},
		{job("catch-up-window: 0"), "3:22", "catch-up: none"},
		{job("stuck-after: 0"), "3:18", "above 0"},
		{job("time-zone: Mars/Olympus"), "3:16", "Mars/Olympus"},
		{job("timeout: ${LEADCRON_UNSET}"), "3:14", "LEADCRON_UNSET is not set"},
		{job("timeout: [1s]"), "3:14", "one value"},

		// Schedules.
		{job("schedule: 0 25 * * *"), "3:15", "25"},
		{job("schedule: ${LEADCRON_UNSET:-}"), "3:15", "empty"},
		{job("schedule: '@daily'", "fixed-rate: 1h"), "4:17", "not both"},
		{job("fixed-rate: 99ms"), "3:17", "100ms"},
		{job("fixed-delay: 0"), "3:18", "100ms"},
		{job("initial-delay: 1s"), "3:20", "fixed-rate or fixed-delay"},
		{job("schedule: TZ=Asia/Tokyo 0 6 * * *", "time-zone: UTC"), "4:16", "remove one"},

		// Actions.
		{job("command: x", "http: {url: 'http://x'}"), "4:11", "not both"},
		{job("command: ' '"), "3:14", "empty"},
		{job("command: []"), "3:14", "empty"},
		{job("command: ['', x]"), "3:15", "empty"},
		{job("command: [ls, ~]"), "3:19", "null"},
		{job(`command: "a\0"`), "3:14", "NUL"},
		{job("command: x", "env: [A=b]"), "4:10", "NAME: value"},
		{job("command: x", "env: {A: ~}"), "4:14", "no value"},
		{job("command: x", "dir: ~/x"), "4:10", "${HOME}"},
		{job("env: {A: b}"), "3:10", "needs a command"},
		{job("background: wait"), "3:17", "needs a command"},
		{job("command: x", "background: detach"), "4:17", "kill, wait"},
		{job("http: {}"), "3:11", "no url"},
		{job("http: http://x"), "3:11", "url: "},
		{job("http: {url: localhost/run}"), "3:17", "http://"},
		{job("http: {url: 'http://x:99999'}"), "3:17", "port"},
		{job("http: {url: 'http://x', method: PSOT}"), "3:37", "POST"},
		{job(`http: {url: 'http://x', headers: {A: "b\nC: d"}}`), "3:42", "line break"},
		{job("http: {url: 'http://x', body: {a: 1}}"), "3:35", "put quotes"},

		// The election and the listener.
		{"leader: {backend: lease}", "1:19", "needs a role"},
		{"leader: {backend: configmap, role: ''}", "1:36", "needs a role"},
		{"leader: {backend: postgres, dsn: x}", "1:19", "needs a role"},
		{"leader: {backend: postgres, role: a}", "1:19", "needs a dsn"},
		{"leader: {backend: postgres, role: a, dsn: '${LEADCRON_UNSET}'}", "1:43", "not set"},
		{"leader: {role: Billing}", "1:16", "lower-case"},
		{"leader: {namespace: a.b}", "1:21", "Kubernetes"},
		{"leader: {config-map-name: a_b}", "1:27", "Kubernetes"},
		{"leader: {config-map-name: " + strings.Repeat("a", 253) + "}", "1:27", "set lease-name"},
		{"leader: {leader-id-prefix: a/}", "1:28", "Kubernetes"},
		{"leader: {leader-id-prefix: ''}", "1:28", "empty"},
		{`leader: {identity: "a\nb"}`, "1:20", "one line"},
		{"leader: {lease-duration: 10s}", "1:26", "above renew-deadline (10s)"},
		{"leader: {renew-deadline: 2s}", "1:26", "above retry-period (2s)"},
		{"leader: {lease-duration: 5s, renew-deadline: 3}", "1:46", "3s"},
		{"leader: {retry-period: 0s}", "1:24", "above 0"},
		{"leader: {write-budget: 1023}", "1:24", "from 1KiB"},
		{"leader: {write-budget: 99999999999999999999GiB}", "1:24", "to 1GiB"},
		{"leader: {write-budget: '1,5MB'}", "1:24", "not a size"},
		{"leader: {schema: " + strings.Repeat("a", 64) + "}", "1:18", "63 bytes"},
		{"http: {listen: 8080}", "1:16", `":8080"`},

		// YAML itself.
		{job("schedule: * * * * *"), "3:15", `write "* * * * *"`},
		{job("schedule: */5 * * * *  # often"), "3:15", `write "*/5 * * * *"`},
		{job("schedule: @daily"), "3:15", `write "@daily"`},
		{job("schedule: -"), "3:15", `write "-"`},
		{"jobs: {a: {schedule: @daily}}", "1:22", "put quotes"},
		{job("retries: 1", "jitter: 1s") + "   timeout: 1s\n", "5:4", "indentation"},
		{"jobs:\n  a:\n\tretries: 1", "3:1", "tabs"},
		{"leader:\n  role:\u00a0a\n  backend: file", "3:10", "no-break space"},
		{"leader:\n  role:\u00a0 billing\n", "2:3", "no-break space"},
		{"leader:\u00a0{}", "1:1", "no-break space"},
		{"leader:\u00a0\n  role: a", "2:7", "no-break space"},
		{"leader: {role:\u00a0a}", "1:10", "no-break space"},
		{job("command:\u00a0./run.sh"), "3:5", "no-break space"},
		{job("command: x", "env:", "  A:\u00a0b"), "5:7", "no-break space"},
		{job("command:", "-\u00a0x"), "4:6", "no-break space"},
		{job("command: x", "env: {A:\u00a0b}"), "4:11", "no-break space"},
		{job("http: {url: 'http://x/${LEADCRON_JOB}'}"), "3:17", "Leadcron-Job"},
		{"```yaml\njobs: {}\n```", "1:1", "Markdown"},
		{job("command: echo a: b"), "3:20", `contains ": "`},
		{job(`command: "$X" y`), "3:19", "other kind of quotes"},
		{job(`command: "grep \d"`), "3:20", "single quotes"},
		{job(`command: "a`, "retries: 1"), "3:14", "not closed"},
		{job("command: [echo, ${X}]"), "3:21", "${...}"},
		{job("command: [ -f x ] && y"), "3:23", "starts with ["},
		{job("command: ! grep -q x y"), "3:14", "leading '!'"},
		{"http:\n  token: !abc", "2:10", "leading '!'"},
		{"http:\n  token: &abc", "2:10", "leading '&'"},
		{"jobs: {}\n---\njobs: {}", "3:1", "second YAML document"},
		{"jobs: {}\n# caf\xe9\n", "2:6", "UTF-8"},
	} {
		got := mistakes(t, tt.text)
		if len(got) != 1 || !strings.HasPrefix(got[0].Error(), "c.yaml:"+tt.place+": ") || !strings.Contains(got[0].Message, tt.cause) {
			t.Errorf("%q:\n got %v\nwant one error at %s with %q", tt.text, got, tt.place, tt.cause)
		}
	}
}

func TestAllMistakesComeAtOnceInTheFilesOrder(t *testing.T) {
	var got []string
	for _, e := range mistakes(t, job("timeout: 600", "schedule: @daily", "overlap: x")+"leader:\n  backend: etcd\n") {
		got = append(got, fmt.Sprint(e.Line, " ", e.Field))
	}
	wantEqual(t, "mistakes", got, []string{"3 jobs.a.timeout", "4 ", "5 jobs.a.overlap", "7 leader.backend"})
}

func TestNoErrorRepeatsASecret(t *testing.T) {
	t.Setenv("BAD_URL", "http://u:s3cret@x:y/")
	for _, text := range []string{
		"http:\n  token: *s3cret",
		"http:\n  token: !s3cret",
		"http:\n  token: &s3cret",
		"http:\n  token: @s3cret",
		"http:\n  token: [s3cret]",
		"http:\n  token:s3cret",
		"http:\n  token: a${s3cret",
		"http:\n  token: ${:s3cret}",
		"http:\n  tokn: s3cret",
		"http: {token:s3cret}",
		`http: {token: "s3cret\n1"}`,
		"leader: {dsn=postgres://u:s3cret@db}",
		job("http: {url: 'ftp://u:s3cret@x'}"),
		job("http: {url: 'http://x/%zz?s3cret'}"),
		job("http: {url: '${BAD_URL}'}"),
		job("http: {url: 'http://x', headers: {Authorization Bearer s3cret}}"),
		job("command: x", "env: {PASSWORD=s3cret}"),
		job("command: x", "env: {PASSWORD=s3cret, PASSWORD=s3cret}"),
	} {
		if got := mistakes(t, text); len(got) == 0 || strings.Contains(fmt.Sprint(got), "s3cret") {
			t.Errorf("%q: got %v, want errors without the secret", text, got)
		}
	}
}

func TestLikelySlipsLoadWithAWarning(t *testing.T) {
	for text, want := range map[string]string{
		job("schedule: 0 0 31 2 *"):                "c.yaml:3:15: jobs.a.schedule: this date never comes",
		job("command: [ls -l]"):                    "not split",
		job("command: x", "env: {PATH: $PATH:/x}"): "${NAME}",
		job("leader-only: false", "catch-up: all"): "no ledger",
		job("command: curl -u ${file:/run/t}"):     "$(cat PATH)",
		"http: {token: $(TOKEN)}":                  "${NAME}",
		"http:\n  token: #abc":                     "no token",
		"leader: {dsn: x}":                         "backend: postgres",
	} {
		got := mustParse(t, text).Warnings
		if len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%q: got %q, want one warning with %q", text, got, want)
		}
	}
}

func TestDisabledElectionNeedsNoRoleOrDSN(t *testing.T) {
	mustParse(t, "leader: {enabled: false, backend: postgres}")
}

func FuzzParse(f *testing.F) {
	f.Add(readFile(f, "testdata/full.yaml"))
	f.Add("x-a: &a {<<: [*a], env: {A: '${B:c}'}}\njobs: {a: *a}")
	f.Add(job("schedule: * * * * *", "command: ! x"))
	f.Add("\xff\xfea\x00:\x00 \x00[\x00")
	f.Fuzz(func(t *testing.T, text string) {
		if len(mistakes(t, text)) > 0 {
			return
		}
		c := mustParse(t, text).Redacted()
		if l := c.Leader; l.LeaseDuration <= l.RenewDeadline || l.RenewDeadline <= l.RetryPeriod || l.RetryPeriod <= 0 {
			t.Errorf("unsafe timings were accepted: %+v", l)
		}
		for name, j := range c.Jobs {
			if !j.Schedule.IsZero() && j.Schedule.Validate() != nil ||
				j.Command != nil && (j.HTTP != nil || slices.Index(append(j.Command.Args, ""), "") == 0) ||
				j.HTTP != nil && !strings.HasPrefix(j.HTTP.URL, "http") {
				t.Errorf("job %q was accepted: %+v", name, j)
			}
		}
	})
}
