package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func writeConfig(t *testing.T, text string) (path string) {
	path = filepath.Join(t.TempDir(), "leadcron.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// On these days New York's clocks jump from 02:00 to 03:00, and Santiago's from midnight to 01:00.
func TestTimeInAGapIsTheFirstInstantAfterIt(t *testing.T) {
	const (
		config   = "time-zone: America/New_York\ncalendars: {night: {dates: ['2030-03-10T02:00..2030-03-10T02:45']}}\n"
		afterGap = "2030-03-10 03:00:00 -04:00"
	)
	for job, want := range map[string]string{
		`schedule: "30 2 10 3 *"`:                                afterGap,
		`at: 2030-03-10T02:30`:                                   afterGap,
		`schedules: ["@at 2030-03-10T02:30"]`:                    afterGap,
		`schedule: "TZ=America/New_York @at 2030-03-10 02:30"`:   afterGap,
		`schedule: "*/30 * * * *", not-before: 2030-03-10T02:30`: afterGap,
		`schedule: "30 2 10,11 3 *", except: night`:              "2030-03-11 02:30:00 -04:00",
		`at: 2030-09-08, time-zone: America/Santiago`:            "2030-09-08 01:00:00 -03:00",
	} {
		path := writeConfig(t, config+"jobs: {a: {"+job+"}}")
		if status, got, stderr := runNext(t, "-c", path, "--from", "2030-01-01", "-n", "1"); status != 0 || !strings.Contains(got, want) {
			t.Errorf("%s: status %d, %s%s, want %s", job, status, got, stderr, want)
		}
	}
	for _, args := range [][]string{{"--from", "2030-03-10T02:30", "@fixed-rate 1h"}, {"@at 2030-03-10T02:30"}} {
		if status, got, stderr := runNext(t, append(args, "--zone", "America/New_York")...); status != 0 || !strings.HasPrefix(got, "Sun "+afterGap) {
			t.Errorf("%q: status %d, %s%s", args, status, got, stderr)
		}
	}
}

// inTokyo has jobs of each kind in the config's zone, and in zones of their own.
const inTokyo = `
leader: {backend: file}
http: {token: opensesame}
time-zone: Asia/Tokyo
tasks: {mail: {command: "true"}, fax: {command: "true", time-zone: America/New_York}}
jobs:
  export: {schedule: "0 9 * * *"}
  hang: {schedule: "-"}
  manual: {schedule: "-", command: "true"}
  once: {at: 2020-12-30T09:00, command: "true"}
  rate: {schedule: "@every 24h", command: "true"}
  mixed: {schedules: ["TZ=Europe/Berlin 0 6 * * *", "0 9 * * *"], command: "true"}
  lima: {schedule: "-", time-zone: America/Lima, command: "true"}
  plain: {schedule: "-", time-zone: UTC, command: "true"}
  after-lima: {after: lima, command: "true"}
  after-that: {after: after-lima, command: "true"}
  own-zone: {after: lima, time-zone: Asia/Kolkata, command: "true"}
`

func TestTickWithNoOffsetIsInTheJobsZone(t *testing.T) {
	onCall(t, inTokyo, func(t *testing.T, s testService) {
		s.want(0, ``, ``, "put", "stored", "--task", "mail", "--schedule", "-")
		s.want(0, ``, ``, "put", "of-task", "--task", "fax", "--schedule", "@every 24h")
		s.want(0, ``, ``, "put", "zoned", "--task", "fax", "--schedule", "-", "--zone", "America/Lima")
		const tokyo, lima = `00:00:00Z~.*09:00:00\+09:00 \(Asia/Tokyo\)`, `14:00:00Z~.*09:00:00-05:00 \(America/Lima\)`
		for job, want := range map[string]string{
			"export": tokyo, "manual": tokyo, "once": tokyo, "rate": tokyo, "mixed": tokyo, "stored": tokyo,
			"lima": lima, "after-lima": lima, "after-that": lima, "zoned": lima,
			"plain": `09:00:00Z~`, "own-zone": `03:30:00Z~.*Asia/Kolkata`, "of-task": `14:00:00Z~.*America/New_York`,
		} {
			if _, got, stderr := s.run("trigger", job, "--queue", "--tick", "2020-12-30 09:00"); !regexp.MustCompile(job + `@2020-12-30T` + want).MatchString(got) {
				t.Errorf("%s: got %s%s, want %s", job, got, stderr, want)
			}
		}
		s.want(0, `"tick": "2020-12-29T09:00:00\+09:00"`, ``, "trigger", "manual", "--queue", "--tick", "2020-12-29 09:00", "-o", "json")
		s.want(0, `manual@2020-12-28T08:00:00Z~`, ``, "trigger", "manual", "--queue", "--tick", "2020-12-28 09:00+01:00")
		s.want(0, `^backfilling 2 ticks of export, from 2020-01-01T00:00:00Z .* 2020-01-01T00:00:00\+09:00 \(Asia/Tokyo\)`, ``,
			"backfill", "export", "--from", "2020-01-01", "--to", "2020-01-02")
	})
}

func TestEndOfAPauseIsInTheJobsZoneOrElseTheConfigs(t *testing.T) {
	onCall(t, inTokyo, func(_ *testing.T, s testService) {
		s.want(0, ``, ``, "pause", "manual", "lima", "--until", "2900-01-01 09:00")
		s.want(0, `"pausedUntil": "2900-01-01T00:00:00Z"`, ``, "status", "manual", "-o", "json")
		s.want(0, `"pausedUntil": "2900-01-01T14:00:00Z"`, ``, "status", "lima", "-o", "json")
		s.want(0, `^paused manual, rate until 2900-01-02T09:00:00\+09:00 \(Asia/Tokyo\); lima until 2900-01-02T09:00:00-05:00 \(America/Lima\)\n$`, ``,
			"pause", "manual", "lima", "rate", "--until", "2900-01-02 09:00")
		s.want(0, `"until": "2900-01-02T09:00:00-05:00"`, ``, "pause", "lima", "--until", "2900-01-02 09:00", "-o", "json")
		s.want(1, `^$`, `(?s)paused lima, but: .*did you mean "manual"`, "pause", "manaul", "lima", "--until", "2900-01-02 09:00")
		s.want(2, `^$`, `--until: "soon" is neither`, "pause", "lima", "--until", "soon")
		s.want(0, `until 2900-01-03T09:00:00\+09:00 \(Asia/Tokyo\)`, ``, "pause", "--all", "--until", "2900-01-03 09:00")
		s.want(0, `"pausedUntil": "2900-01-03T00:00:00Z"`, ``, "status", "plain", "-o", "json")
	})
}

func TestRangeOfTheHistoryIsInTheJobsZoneOrElseTheConfigs(t *testing.T) {
	onCall(t, inTokyo, func(t *testing.T, s testService) {
		s.want(0, ``, ``, "trigger", "lima", "--wait")
		s.await(`lima .* succeeded`, "history", "lima")
		s.want(0, `\nlima .* succeeded`, `^$`, "history", "lima", "--since", "1h")
		s.want(0, `\nlima .* succeeded`, `-05:00 \(America/Lima\)`, "history", "lima", "--since", shownIn(t, "America/Lima", -1), "--until", shownIn(t, "America/Lima", +1))
		s.want(0, `\nlima .* succeeded`, `\+09:00 \(Asia/Tokyo\)`, "history", "--since", shownIn(t, "Asia/Tokyo", -1), "--until", shownIn(t, "Asia/Tokyo", +1))
	})
}

// shownIn returns what the clocks of a zone show some hours from now.
func shownIn(t *testing.T, name string, hours time.Duration) string {
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return time.Now().Add(hours * time.Hour).In(zone).Format(time.DateTime)
}

func TestPutReadsItsTimesInTheJobsZone(t *testing.T) {
	onCall(t, inTokyo, func(_ *testing.T, s testService) {
		s.want(0, `@at 2430-03-10T07:00:00Z.*2430-03-10T03:00:00-04:00 \(America/New_York\)`, `^$`, "put", "a", "--task", "fax", "--at", "2430-03-10T02:30")
		s.want(0, `@at 2900-01-01T00:00:00Z.*Asia/Tokyo`, `^$`, "put", "b", "--task", "mail", "--schedule", "@at 2900-01-01T09:00")
		s.want(0, `@at 2900-01-01T14:00:00Z.*America/Lima`, `^$`, "put", "c", "--task", "mail", "--schedule", "@at 2900-01-01T09:00", "--zone", "America/Lima")
	})
}

func TestStoredRateStartsAtItsNotBefore(t *testing.T) {
	onCall(t, inTokyo, func(_ *testing.T, s testService) {
		s.want(0, ``, `^$`, "put", "payroll", "--task", "mail", "--schedule", "@every 14d", "--not-before", "2230-01-04T09:00")
		s.await(`"next": "2230`, "status", "payroll", "-o", "json")
		s.want(0, `"next": "2230-01-04T00:00:00Z"`, ``, "status", "payroll", "-o", "json")
	})
}

func TestNextStartsARateAtItsNotBefore(t *testing.T) {
	path := writeConfig(t, `jobs: {payroll: {schedule: "@every 14d", not-before: 2030-01-04T09:00}}`)
	if _, got, stderr := runNext(t, "-c", path); !strings.HasSuffix(got, "Fri 2030-01-04 09:00:00 +00:00 UTC Fri 2030-01-18 09:00:00 +00:00 UTC") {
		t.Errorf("got %s%s", got, stderr)
	}
}

func TestPutWarnsOfALikelyMistakeEitherWay(t *testing.T) {
	onCall(t, inTokyo, func(_ *testing.T, s testService) {
		s.want(0, `^stored`, `^warning: .*Quartz`, "put", "a", "--task", "mail", "--schedule", "0 0 12 ? * 2")
	})
}

func TestValidateWarnsOfATimeThatHasPassed(t *testing.T) {
	s := newService(t)
	s.write(`jobs: {migrate: {at: 2022-04-21T14:30, command: "true"}}`)
	s.want(0, `is valid`, `^warning: .*migrate.*2022-04-21T14:30:00Z has passed`, "validate")
	s.write(`jobs: {migrate: {schedules: ["@at 2022-04-21T14:30Z", "@at 2900-04-21T14:30Z"], command: "true"}}`)
	s.want(0, `is valid`, `^$`, "validate")
}

// ask returns the body of the API's answer.
func (s testService) ask(method, path string) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+"api/v1/"+path, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer opensesame")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return string(body)
}

func TestAPIReadsTimesInTheJobsZoneOrElseTheConfigs(t *testing.T) {
	onCall(t, inTokyo, func(t *testing.T, s testService) {
		if s.url == "" {
			return
		}
		for _, c := range []struct{ method, path, want string }{
			{"POST", "jobs/manual/trigger?queue&tick=2020-12-30+09:00", `manual@2020-12-30T00:00:00Z~.*"tick":"2020-12-30T09:00:00\+09:00"`},
			{"POST", "jobs/after-that/trigger?queue&tick=2020-12-30T09:00", `after-that@2020-12-30T14:00:00Z~`},
			{"POST", "jobs/manual/trigger?tick=2020-12-30T09:00+01:00", `is written %2B`},
			{"POST", "jobs/absent/pause?until=2900-01-01", `no such leader-only job`},
			{"POST", "jobs/export/backfill?from=2020-01-01&to=2020-01-01", `"from":"2020-01-01T00:00:00\+09:00","to":"2020-01-01T23:59:59.999\+09:00"`},
			{"POST", "jobs/lima/pause?until=2900-01-01T09:00", `"until":"2900-01-01T09:00:00-05:00"`},
			{"GET", "jobs/lima/status", `"pausedUntil":"2900-01-01T14:00:00Z"`},
			{"POST", "roles/leader/pause?until=2900-01-01T09:00", `"until":"2900-01-01T09:00:00\+09:00"`},
			{"GET", "jobs/plain/status", `"pausedUntil":"2900-01-01T00:00:00Z"`},
			{"GET", "history/page?since=2020-01-01&until=2020-01-02", `"since":"2020-01-01T00:00:00\+09:00","until":"2020-01-02T00:00:00\+09:00"`},
			{"GET", "history/page?since=2020-01-01&job=lima", `"since":"2020-01-01T00:00:00-05:00"`},
		} {
			if got := s.ask(c.method, c.path); !regexp.MustCompile(c.want).MatchString(got) {
				t.Errorf("%s %s: got %s, want %s", c.method, c.path, got, c.want)
			}
		}
	})
}

func TestZonesFollowAReload(t *testing.T) {
	onCall(t, inTokyo, func(_ *testing.T, s testService) {
		s.write(strings.NewReplacer("America/Lima", "Europe/Oslo", "Asia/Tokyo", "Asia/Dubai").Replace(inTokyo))
		s.await(`"zone": "Europe/Oslo"`, "status", "after-that", "-o", "json")
		s.await(`"zone": "Asia/Dubai"`, "status", "manual", "-o", "json")
		s.await(`Asia/Dubai`, "pause", "--all", "--until", "2900-01-01")
	})
}

func TestZoneOfAConfigThatDoesNotLoadIsNotGuessed(t *testing.T) {
	s := newService(t)
	s.write("leader: {backend: file, identity: a}\ntime-zone: Asia/Tokyo\njobs: {digest: {schedule: '-'}, broken: {schedule: '-'}, local: {schedule: '-'}}")
	s.start().RequireStop()
	s.write("leader: {backend: file}\ntime-zone: Asia/Tokyo\njobs: {digest: {schedule: '61 * * * *'}}")
	s.want(0, `Asia/Tokyo`, ``, "pause", "digest", "--until", "2900-01-01")
	s.want(2, `^$`, `needs an offset.*time-zone`, "pause", "--all", "--until", "2900-01-01")
	s.want(0, `until 2900-01-01T00:00:00Z`, ``, "pause", "--all", "--until", "2900-01-01T00:00Z")
}

func TestBackfillWithNoLeaderPromisesNoExactCount(t *testing.T) {
	s := newService(t)
	s.start().RequireStop()
	s.want(0, `^backfilling up to 2 ticks`, `no leader`, "backfill", "digest", "--from", "2020-01-01", "--to", "2021-01-01")
}

func TestSwitchIsInTheZoneOfTheCronJobs(t *testing.T) {
	cronJob := func(name, zone string) string {
		return "---\n{apiVersion: batch/v1, kind: CronJob, metadata: {name: " + name + "}, spec: {schedule: '@hourly', timeZone: " + zone +
			", jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: i, command: [run]}]}}}}}}\n"
	}
	for _, c := range []struct {
		manifests, want string
		status          int
	}{
		{cronJob("a", "America/New_York"), `not-before: "2430-03-10T03:00:00-04:00"`, 0},
		{cronJob("a", "Asia/Tokyo") + cronJob("b", "Asia/Tokyo"), `not-before: "2430-03-10T02:30:00+09:00"`, 0},
		{cronJob("a", "Asia/Tokyo") + cronJob("b", "Europe/Oslo"), "the CronJobs have different zones", 2},
	} {
		var out bytes.Buffer
		status := execute(t.Context(), []string{"import", "--switch-at", "2430-03-10 02:30", writeConfig(t, c.manifests)}, &out, &out)
		if status != c.status || !strings.Contains(out.String(), c.want) {
			t.Errorf("status %d, %s\nwant %s", status, &out, c.want)
		}
	}
}
