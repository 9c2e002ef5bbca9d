package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// runNext runs "leadcron next" from the start of 2026, unless args say otherwise.
func runNext(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	status = execute(t.Context(), append([]string{"next", "--from", "2026-01-01", "-n", "2"}, args...), &out, &errs)
	return status, strings.Join(strings.Fields(out.String()), " "), errs.String()
}

func TestNextShowsComingTicks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "leadcron.yaml")
	text := "time-zone: Asia/Tokyo\njobs:\n  a: {schedule: 0 6 * * *}\n  b: {fixed-rate: 1h, initial-delay: 5m}\n  c: {schedule: 0 6 * * *, enabled: false}\n  d: {retries: 1}\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"--zone", "Europe/Oslo", "0 6 * * FRI"}, "Fri 2026-01-02 06:00:00 +01:00 CET Fri 2026-01-09 06:00:00 +01:00 CET"},
		{[]string{"-o", "json", "--from", "2026-01-01T05:00:00+01:00", "--", "@every 1h"}, `[ "2026-01-01T05:00:00Z", "2026-01-01T06:00:00Z" ]`},
		{[]string{"-o", "json", "0 0 30 2 *"}, "[]"},
		{[]string{"-"}, "never"},
		{[]string{"-c", path, "-o", "json", "b"}, `[ { "name": "b", "schedule": "@fixed-rate 1h", "enabled": true, "next": [ "2026-01-01T00:05:00+09:00", "2026-01-01T01:05:00+09:00" ] } ]`},
		{[]string{"-c", path, "-n", "1"}, "JOB SCHEDULE NEXT a TZ=Asia/Tokyo 0 6 * * * Thu 2026-01-01 06:00:00 +09:00 JST " +
			"b @fixed-rate 1h Thu 2026-01-01 00:05:00 +09:00 JST c TZ=Asia/Tokyo 0 6 * * * disabled d unknown: its schedule is in the Go program"},
	} {
		if status, got, stderr := runNext(t, c.args...); status != 0 || got != c.want {
			t.Errorf("%q: status %d, %s\n got %s\nwant %s", c.args, status, stderr, got, c.want)
		}
	}
	if status, _, stderr := runNext(t, "-c", path, "e"); status != 2 || !strings.Contains(stderr, `no job "e"`) {
		t.Errorf("an unknown job: status %d, %s", status, stderr)
	}
}

func TestNextWarnsOnStandardError(t *testing.T) {
	if status, _, stderr := runNext(t, "*/90 * * * *"); status != 0 || !strings.HasPrefix(stderr, "warning: the step") {
		t.Errorf("status %d, %s", status, stderr)
	}
}

func TestNextNamesWrongUsage(t *testing.T) {
	for want, args := range map[string][]string{
		"hour 25":           {"0 25 * * *"},
		"in quotes":         {"0", "6", "go.mod", "go.sum"},
		"unknown time zone": {"--zone", "Berlin", "@daily"},
		"--from":            {"--from", "01/02/2026", "@daily"},
		"-n 0":              {"-n", "0", "@daily"},
	} {
		if status, stdout, stderr := runNext(t, args...); status != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%q: status %d, %s%s", args, status, stdout, stderr)
		}
	}
}

func TestNextLeavesOutExcludedTicksAndSaysWhyItEnds(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"mornings.ics": "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20200101T050000\nDURATION:PT2H\nRRULE:FREQ=DAILY\nEND:VEVENT\nEND:VCALENDAR\n",
		"leadcron.yaml": `
http: {token: "${file:absent}"}
calendars: {holidays: {dates: [2026-01-01..2026-01-02]}, always: {dates: [1970-01-01..9999-12-31]}, mornings: {file: mornings.ics}}
jobs:
  a: {schedules: ["0 6 * * *", "0 6,7 * * SAT"], except: holidays, not-after: 2026-01-03}
  b: {schedule: "* * * * * *", except: always}
  c: {schedule: "0 6 * * *", except: mornings}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for job, want := range map[string]string{
		"a": "SAT Sat 2026-01-03 06:00:00 +00:00 UTC Sat 2026-01-03 07:00:00 +00:00 UTC then none: its bounds or calendars exclude every further tick",
		"b": "* never: its bounds or calendars exclude every further tick",
		"c": "* never: its calendars exclude every further tick up to 2028-09-27, where the search stopped",
	} {
		if status, got, stderr := runNext(t, "-c", filepath.Join(dir, "leadcron.yaml"), "-n", "3", job); status != 0 || !strings.HasSuffix(got, want) {
			t.Errorf("%s: status %d, %s\n got %s\nwant %s", job, status, stderr, got, want)
		}
	}
}
