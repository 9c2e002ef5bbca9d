package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// validateText runs "leadcron validate" on a file with this text.
func validateText(t *testing.T, text string, flags ...string) (status int, stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "leadcron.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	status = execute(t.Context(), append([]string{"validate", "-c", path}, flags...), &out, &errs)
	return status, out.String(), errs.String()
}

func TestValidateRefusesADurationWithoutAUnit(t *testing.T) {
	status, stdout, stderr := validateText(t, "jobs:\n  a:\n    timeout: 600\n", "-o", "json")
	if status != 2 || stdout != "" || !strings.Contains(stderr, "leadcron.yaml:3:14") || !strings.Contains(stderr, "600s") {
		t.Errorf("got status %d, %q, %q", status, stdout, stderr)
	}
}

func TestValidateNamesJobsThatTheDaemonCouldNotRun(t *testing.T) {
	status, stdout, stderr := validateText(t, `jobs:
  in-go: {fixed-rate: 1m}
  untimed: {command: x}
  whole: {command: x, schedule: "-"}
`)
	if status != 0 || !strings.HasSuffix(stdout, "is valid: 3 jobs\n") || strings.Count(stderr, "warning:") != 2 ||
		!strings.Contains(stderr, `"in-go" has no command`) || !strings.Contains(stderr, `"untimed" has no schedule`) {
		t.Errorf("got status %d, %q, %q", status, stdout, stderr)
	}
}

func TestValidateEstimatesTheWritesAndWarnsOfDelays(t *testing.T) {
	for _, c := range []struct {
		leader, job   string
		jobs          int
		says, warning string
	}{
		{"backend: lease", `schedule: "@daily"`, 5, "At a peak of 5.0 ticks an hour", ""},
		{"backend: auto", `schedule: "@daily"`, 5, `a second if the backend "auto" picks Kubernetes, where`, ""},
		{"backend: lease", `schedule: "* * * * *", jitter: 1m`, 1000, "At a peak of 16.7 ticks a second", ""},
		{"backend: lease, write-budget: 10KiB", `schedule: "* * * * *", jitter: 1m`, 1000, "allows 10.0 KiB", "s late"},
		{"backend: lease, write-budget: 1KiB", `fixed-rate: 1s`, 5000, "allows 1.0 KiB", "will be skipped"},
		{"backend: file", `fixed-rate: 1s`, 5000, "a second to file", ""},
		{"backend: lease", `fixed-rate: 1s, leader-only: false`, 5000, "", ""},
		{"backend: lease", `fixed-rate: 1s, enabled: false`, 5000, "", ""},
	} {
		var text strings.Builder
		fmt.Fprintf(&text, "leader: {role: r, %s}\njobs:\n", c.leader)
		for i := range c.jobs {
			fmt.Fprintf(&text, "  job-%d: {command: x, %s}\n", i, c.job)
		}
		status, stdout, stderr := validateText(t, text.String())
		saysIt := strings.Contains(stdout, c.says) && strings.Contains(stdout, "writes about") == (c.says != "")
		warnsOfIt := strings.Contains(stderr, c.warning) && (stderr != "") == (c.warning != "")
		if status != 0 || !saysIt || !warnsOfIt {
			t.Errorf("%+v: got status %d, %q, %q", c, status, stdout, stderr)
		}
	}
}

func TestValidateTakesTheFileAsAnArgument(t *testing.T) {
	var out strings.Builder
	if status := execute(t.Context(), []string{"validate", "absent.yaml"}, &out, &out); status != 2 || !strings.Contains(out.String(), "absent.yaml") {
		t.Errorf("got status %d, %q", status, &out)
	}
	if status, _, stderr := validateText(t, "", "other.yaml"); status != 2 || !strings.Contains(stderr, "once") {
		t.Errorf("with -c as well: got status %d, %q", status, stderr)
	}
}

func TestValidatePrintsTheEffectiveConfig(t *testing.T) {
	_, stdout, stderr := validateText(t, `
timeZone: Asia/Tokyo
http: {token: s3cret}
jobs:
  call: {schedule: "@every PT90S", OVERLAP: Queue, http: {url: "http://u:s3cret@h/run"}}
  in-go: {retries: 0}
`, "-o", "json")
	got := strings.Join(strings.Fields(stdout), "")
	for _, want := range []string{
		`"role":"leader"`, `"lease-name":"leaders-leader"`, `"lease-duration":"15s"`, `"token":"***"`, `"dsn":""`,
		`"call":{"fixed-rate":"1m30s","initial-delay":"1m30s","time-zone":"Asia/Tokyo","http":{"url":"http://***@h/run","method":"POST"},` +
			`"enabled":true,"leader-only":true,"delivery":"at-most-once","catch-up":"latest","catch-up-window":"24h0m0s","overlap":"queue","on-interrupt":"retry","max-reruns":3,` +
			`"timeout":"0s","jitter":"0s","retries":0,"retry-backoff":"1s","retry-backoff-max":"5m0s"}`,
		`"in-go":{"retries":0}`,
	} {
		if !json.Valid([]byte(stdout)) || !strings.Contains(got, want) {
			t.Errorf("want %s in %s%s", want, got, stderr)
		}
	}
}

func TestValidatePrintsAConfigThatReadsBackTheSame(t *testing.T) {
	full, err := os.ReadFile("../../config/testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	_, first, _ := validateText(t, strings.ReplaceAll(string(full), "dir: ", "dir: /"), "-o", "json")
	// Printed values are final, so a dollar sign in one is text.
	status, second, stderr := validateText(t, strings.ReplaceAll(first, "$", "$$"), "-o", "json")
	if status != 0 || first != second || strings.Contains(first, "s3cret") {
		t.Errorf("got status %d, %s\nfirst: %s\nsecond: %s", status, stderr, first, second)
	}
}

func TestValidateDoesWithoutSecretsUnlessTheyAreRequired(t *testing.T) {
	const text = `jobs: {a: {schedule: "@daily", http: {url: "${file:/absent/url}"}}}`
	if status, stdout, stderr := validateText(t, text, "-o", "json"); status != 0 || !strings.Contains(stdout, `"url": "***"`) || !strings.Contains(stderr, "/absent/url") {
		t.Errorf("got status %d, %q, %q", status, stdout, stderr)
	}
	if status, _, stderr := validateText(t, text, "--require-secrets"); status != 2 || !strings.Contains(stderr, "/absent/url") {
		t.Errorf("with --require-secrets: got status %d, %q", status, stderr)
	}
}

func TestValidateForTheDaemonRefusesWhatOnlyGoCodeCouldSupply(t *testing.T) {
	for cause, text := range map[string]string{
		`job "a" has no command`:    `jobs: {a: {schedule: "@daily"}}`,
		`job "a" has no schedule`:   `jobs: {a: {command: x}}`,
		`comes after "b"`:           `jobs: {a: {after: b, command: x}}`,
		`task "t" has no command`:   `tasks: {t: {retries: 1}}`,
		`task "tell" is to be told`: `jobs: {a: {schedule: "@daily", command: x, on-failure: tell}}`,
	} {
		if status, _, stderr := validateText(t, text); status != 0 || !strings.Contains(stderr, cause) {
			t.Errorf("%s: got status %d, %q", text, status, stderr)
		}
		if status, _, stderr := validateText(t, text, "--for-daemon"); status != 2 || !strings.Contains(stderr, cause) {
			t.Errorf("%s with --for-daemon: got status %d, %q", text, status, stderr)
		}
	}
	if status, _, stderr := validateText(t, `jobs: {a: {schedule: "@daily", command: x}}`, "--for-daemon"); status != 0 {
		t.Errorf("a whole config: got status %d, %q", status, stderr)
	}
}

func TestValidateForTheDaemonRefusesWhatTheDaemonDoesInTheSameWords(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	for cause, text := range map[string]string{
		"LEADCRON_JOB":        `jobs: {a: {schedule: "@daily", http: {url: "http://127.0.0.1:1/${LEADCRON_JOB}"}}}`,
		"LEADCRON_UNSET":      `http: {token: "${LEADCRON_UNSET}"}`,
		"postgres backend":    `leader: {role: a, backend: postgres, dsn: "host=127.0.0.1 port=none"}`,
		"printable text":      `leader: {identity: "a\u200bb"}`,
		"Kubernetes backend":  `leader: {role: a, backend: lease}`,
		"a Kubernetes Job ne": `jobs: {a: {schedule: "@daily", kubernetes: {from-cron-job: a}}}`,
	} {
		s := testService{t: t, path: filepath.Join(t.TempDir(), "leadcron.yaml")}
		s.write(text)
		status, _, stderr := s.run("validate", "--for-daemon", "--require-secrets")
		if status != 2 || !strings.Contains(stderr, cause) {
			t.Errorf("%s: got status %d, %q", text, status, stderr)
			continue
		}
		status, _, ofDaemon := s.run("run")
		if _, refusal, _ := strings.Cut(ofDaemon, " "); status != 2 || refusal == "" || !strings.Contains(stderr, refusal) {
			t.Errorf("%s: the daemon has status %d and says %q, and validate says %q", text, status, ofDaemon, stderr)
		}
	}
}

func TestValidateForTheDaemonStartsAndStoresNothing(t *testing.T) {
	dir := t.TempDir()
	s := testService{t: t, path: filepath.Join(dir, "leadcron.yaml")}
	s.write(`jobs: {a: {fixed-rate: 1s, command: touch ran}}`)
	s.want(0, `is valid: 1 job\n$`, `^$`, "validate", "--for-daemon", "--require-secrets")
	if files, err := os.ReadDir(dir); err != nil || len(files) != 1 {
		t.Errorf("the directory has %v, %v", files, err)
	}
}

func TestValidateForTheDaemonCanDoWithoutItsSurroundings(t *testing.T) {
	const away = "leader: {role: a, backend: lease}\nhttp: {token: '${LEADCRON_UNSET}'}\n"
	for jobs, want := range map[string]int{
		`jobs: {a: {schedule: "@daily", command: x}}`:                                        0,
		`jobs: {a: {schedule: "@daily"}}`:                                                    2,
		`jobs: {a: {schedule: "@daily", http: {url: "http://127.0.0.1:1/${LEADCRON_JOB}"}}}`: 2,
	} {
		if status, _, stderr := validateText(t, away+jobs, "--for-daemon"); status != want {
			t.Errorf("%s: got status %d, %q", jobs, status, stderr)
		}
	}
}

func TestValidateNamesAJobWhoseTicksAreAllExcluded(t *testing.T) {
	status, _, stderr := validateText(t, `jobs: {over: {schedule: "@daily", command: x, not-after: 2020-01-01}, later: {schedule: "@daily", command: x, not-before: 2900-01-01}}`)
	if status != 0 || strings.Count(stderr, "warning:") != 1 || !strings.Contains(stderr, `"over": its bounds`) {
		t.Errorf("got status %d, %q", status, stderr)
	}
}
