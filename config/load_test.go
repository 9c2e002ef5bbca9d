package config

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("testdata/c.yaml", []byte(text))
	if err != nil {
		t.Fatalf("Parse:\n%v", err)
	}
	return c
}

// job is a file with one job, "a", whose first key is at line 3, column 5.
func job(lines ...string) string {
	return "jobs:\n  a:\n    " + strings.Join(lines, "\n    ") + "\n"
}

func inTestdata(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		g, _ := json.Marshal(got)
		w, _ := json.Marshal(want)
		t.Errorf("%s:\n got %s\nwant %s", what, g, w)
	}
}

func TestEveryKeyReachesItsField(t *testing.T) {
	c, err := Load("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "leader", c.Leader, Leader{
		HistoryRetention: 30 * 24 * time.Hour, HistoryRows: 5000,
		Role: "billing", Roles: &[]string{"reports", "mail"}, Backend: "postgres", Identity: "réplica-1", Namespace: "shop",
		ConfigMapName: "locks", LeaderIDPrefix: "boss.", LeaseName: "billing-lock",
		LeaseDuration: 30 * time.Second, RenewDeadline: 20 * time.Second, RetryPeriod: 4 * time.Second,
		UpdatePeriod: 2 * time.Minute, YieldBackoff: 5 * time.Second, Container: "app",
		PublishFailedEvents: true, Dir: inTestdata(t, "state"), DSN: "postgres://app:s3cret@db/shop",
		Schema: "cron", WriteBudget: 1536 << 10,
	})
	wantEqual(t, "http", c.HTTP, HTTP{Listen: "127.0.0.1:8080", Token: "s3cret"})
	wantEqual(t, "time-zone", c.TimeZone.String(), "Asia/Tokyo")
	wantEqual(t, "shutdown-grace", c.ShutdownGrace, 90*time.Second)
	wantEqual(t, "warnings", c.Warnings, nil)

	digest, sync, sweep := c.Jobs["digest"], c.Jobs["sync"], c.Jobs["sweep"]
	wantEqual(t, "digest's schedule", digest.Schedule.String(), "TZ=Europe/Berlin 0 6 * * MON-FRI")
	wantEqual(t, "digest's zone", digest.TimeZone.String(), "Europe/Berlin")
	wantEqual(t, "digest", digest, Job{
		Schedule: digest.Schedule, TimeZone: digest.TimeZone, Enabled: new(false), LeaderOnly: new(true),
		CatchUp: "all", CatchUpWindow: new(7 * 24 * time.Hour), Overlap: "queue", OnInterrupt: "rerun",
		Timeout: new(10 * time.Minute), Retries: new(3), RetryBackoff: new(2 * time.Second), Jitter: new(30 * time.Second),
		StuckAfter: new(2 * time.Hour),
		Command: &Command{
			Args:       []string{"sh", "-c", `./digest.sh --to "$USER" ${HOME}`},
			Env:        map[string]string{"GREETING": "grüß dich", "VERSION": "1.10"},
			Dir:        inTestdata(t, "work"),
			Background: "wait",
		},
	})
	wantEqual(t, "sync's schedule", sync.Schedule.String(), "@fixed-rate 30s")
	wantEqual(t, "sync's first tick", sync.Schedule.First(time.Unix(100, 0)).Unix(), 105)
	wantEqual(t, "sync's request", sync.HTTP, &Request{
		URL: "https://app:s3cret@example.com/sync?key=s3cret", Method: "PUT",
		Headers: map[string]string{"Authorization": "Bearer s3cret"}, Body: `{"password": "s3cret"}` + "\n",
	})
	wantEqual(t, "sweep's schedule", sweep.Schedule.String(), "@fixed-delay 5m")
	wantEqual(t, "sweep's command", sweep.Command, &Command{Args: []string{"rm", "-r", "old files"}, Dir: inTestdata(t, ".")})
	wantEqual(t, "an entry for a Go job", c.Jobs["report"], Job{Timeout: new(time.Hour)})
}

func TestEmptyFileMeansTheDefaults(t *testing.T) {
	want := Default()
	want.Leader.Dir = inTestdata(t, ".leadcron")
	for _, text := range []string{"", "# nothing\n", "---\n...\n", "{}", "leader:\nhttp:\njobs:\ntime-zone: ''\nshutdown-grace: ~\n"} {
		wantEqual(t, text, mustParse(t, text), want)
	}
}

func TestGlobalZoneIsLeftToTheCaller(t *testing.T) {
	c := mustParse(t, "time-zone: Asia/Tokyo\n"+job("schedule: 0 6 * * *"))
	wantEqual(t, "zone", c.Jobs["a"].Schedule.Zone(), nil)
}

func TestHowAFileIsSavedOrSpelledChangesNothing(t *testing.T) {
	clean := readFile(t, "testdata/full.yaml")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	respell := func(dash func(string) string) string {
		return regexp.MustCompile(`(?m)^ *[a-z-]+:`).ReplaceAllStringFunc(clean, func(key string) string {
			return regexp.MustCompile(`-.`).ReplaceAllStringFunc(key, dash)
		})
	}
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"byte order mark": "\uFEFF" + clean,
		"UTF-16":          utf16,
		"empty documents": "---\n---\n" + clean + "---\n# end\n",
		"camelCase":       respell(func(s string) string { return strings.ToUpper(s[1:]) }),
		"snake_case":      respell(func(s string) string { return "_" + s[1:] }),
		"words": strings.NewReplacer("false", "No", "true", `"ON"`, "queue", "Queue",
			"backend: postgres", "backend: POSTGRES", "retries: 3", `retries: "3"`).Replace(clean),
	} {
		if text == clean {
			t.Errorf("%s: the text is unchanged", name)
		}
		wantEqual(t, name, mustParse(t, text), mustParse(t, clean))
	}
}

func TestSizesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]int{
		"1024": 1024, "2048B": 2048, "100KiB": 102_400, "100 kib": 102_400, "100Ki": 102_400, "100KiB/s": 102_400,
		"100kB": 100_000, "100K": 100_000, "1.1MB": 1_100_000, "0.5Mi": 524_288, "1GiB": 1 << 30,
	} {
		wantEqual(t, text, mustParse(t, "leader:\n  write-budget: "+text).Leader.WriteBudget, want)
	}
}

func TestValuesStayText(t *testing.T) {
	c := mustParse(t, job("command: [true, 007, 1e3, no, 0x1F, 12:30, 2026-01-01, '']", "env: {A: , B: 1.10, C: ' x '}"))
	wantEqual(t, "args", c.Jobs["a"].Command.Args, []string{"true", "007", "1e3", "no", "0x1F", "12:30", "2026-01-01", ""})
	wantEqual(t, "env", c.Jobs["a"].Command.Env, map[string]string{"A": "", "B": "1.10", "C": " x "})
}

func TestOwnKeysOverrideMergedOnesAndEarlierMergesWin(t *testing.T) {
	c := mustParse(t, `
x-first: &first {timeout: 1m, catchUp: all, env: {A: b}}
x-second: &second {<<: *first, timeout: 2m, retries: 2, schedule: &daily "@daily"}
jobs:
  a: {catch-up: none, <<: [*first, *second], command: x}
  b: {<<: *second, schedule: null, fixed-rate: 1h, http: {url: "http://localhost"}}
  c: {schedule: *daily}
  d: &d {<<: *d, retries: 4}
`)
	a, b := c.Jobs["a"], c.Jobs["b"]
	wantEqual(t, "a's catch-up", a.CatchUp, "none")
	wantEqual(t, "a's timeout", *a.Timeout, time.Minute)
	wantEqual(t, "a's retries", *a.Retries, 2)
	wantEqual(t, "a's env", a.Command.Env, map[string]string{"A": "b"})
	wantEqual(t, "b's timeout", *b.Timeout, 2*time.Minute)
	wantEqual(t, "b's period", b.Schedule.Period(), time.Hour)
	wantEqual(t, "b's method", b.HTTP.Method, "POST")
	wantEqual(t, "c's schedule", c.Jobs["c"].Schedule.String(), a.Schedule.String())
	wantEqual(t, "a job that merges itself", c.Jobs["d"], Job{Retries: new(4)})
}

func TestVariablesAreFilledInAfterParsing(t *testing.T) {
	const hostile = "x\"\nleader: {enabled: false} # ${HOME}"
	t.Setenv("HOSTILE", hostile)
	t.Setenv("TOKEN", "abc\n")
	t.Setenv("EMPTY", "")
	c := mustParse(t, "http:\n  token: ${TOKEN}\n"+job(
		`command: [echo, "${HOSTILE}", "$${LEADCRON_TICK}"]`, "retries: ${LEADCRON_UNSET:2}", "timeout: ${EMPTY}"))
	wantEqual(t, "token", c.HTTP.Token, "abc")
	wantEqual(t, "args", c.Jobs["a"].Command.Args, []string{"echo", hostile, "${LEADCRON_TICK}"})
	wantEqual(t, "retries", *c.Jobs["a"].Retries, 2)
	wantEqual(t, "timeout", c.Jobs["a"].Timeout, nil)
}

func TestLoadNamesAFileThatItCannotRead(t *testing.T) {
	_, err := Load("testdata/absent.yaml")
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "absent.yaml") {
		t.Errorf("got %v", err)
	}
}

func TestRedactedHidesSecretsAndLeavesTheOriginal(t *testing.T) {
	t.Setenv("SECRET", "s3cret")
	t.Setenv("HOOK", "https://example.com/hooks/s3cret")
	t.Setenv("BASE", "https://example.com")
	text := readFile(t, "testdata/full.yaml") + `
  arg: {command: [curl, "-H", "Key: ${SECRET}", "$$1"], env: {PASSWORD: s3cret}}
  hook: {http: {url: "${HOOK}"}}
  base: {http: {url: "${BASE}/run#s3cret"}}
`
	c := mustParse(t, text)
	r := c.Redacted()
	if shown, _ := json.Marshal(r); strings.Contains(string(shown), "s3cret") {
		t.Errorf("a secret shows: %s", shown)
	}
	wantEqual(t, "args", r.Jobs["arg"].Command.Args, []string{"curl", "-H", "***", "$1"})
	wantEqual(t, "URLs", []string{r.Jobs["sync"].HTTP.URL, r.Jobs["hook"].HTTP.URL, r.Jobs["base"].HTTP.URL},
		[]string{"https://***@example.com/sync?***", "https://example.com/***", "https://example.com/run"})
	wantEqual(t, "the original", c, mustParse(t, text))
}
