package importer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestSupercronicSchedulesKeepTheirTicks(t *testing.T) {
	for when, want := range map[string]string{ // the first ticks of 2030, which starts on a Tuesday
		"*/20 * * * * * *":     "Jan 1 00:00:20, Jan 1 00:00:40, Jan 1 00:01:00",
		"*/5 * * * * *":        "Jan 1 00:05:00, Jan 1 00:10:00, Jan 1 00:15:00",
		"0 0 9 2 * FRI *":      "Jan 2 09:00:00, Jan 4 09:00:00, Jan 11 09:00:00",
		"30 0 9 2 * FRI *":     "Jan 2 09:00:30, Jan 4 09:00:30, Jan 11 09:00:30",
		"0 9 */10 * 5":         "Jan 1 09:00:00, Jan 4 09:00:00, Jan 11 09:00:00",
		"30 0 9 ? * */3,5#1 *": "Jan 2 09:00:30, Jan 4 09:00:30, Jan 5 09:00:30",
		"0 9 * * 0-7":          "Jan 6 09:00:00, Jan 13 09:00:00, Jan 20 09:00:00",
		"@weekly":              "Jan 6 00:00:00, Jan 13 00:00:00, Jan 20 00:00:00",
	} {
		job := mustImport(t, when+" run 5", supercronic).job("run")
		equal(t, script(job), "run 5")
		var ticks []string
		tick := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
		for range 3 {
			tick = job.Schedule.Next(tick)
			ticks = append(ticks, tick.Format("Jan 2 15:04:05"))
		}
		if got := strings.Join(ticks, ", "); got != want {
			t.Errorf("%s: got %s, want %s", when, got, want)
		}
	}
}

func TestSupercronicsYearsBecomeBounds(t *testing.T) {
	for years, want := range map[string]string{"2031": "2031-01-01 2031-12-31", "2031-2033": "2031-01-01 2033-12-31"} {
		job := mustImport(t, "0 9 * * * "+years+" run", supercronic).job("run")
		equal(t, job.NotBefore+" "+job.NotAfter, want)
	}
	for line, want := range map[string]string{
		"0 9 * * * 2031,2033 run": "have gaps",
		"0 9 * * * 2033-2031 run": "ends before it starts",
		"0 0 9 * * MON run":       "six that end in the year",
	} {
		if _, err := importOne("in", []byte(line), supercronic); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestSupercronicsVariablesHoldForTheWholeFile(t *testing.T) {
	got := mustImport(t, "A=1\n@daily run\nA=2\nCRON_TZ=Asia/Tokyo\nSHELL=/bin/bash\nHOME=/srv\nRANDOM_DELAY=5", supercronic)
	job := got.job("run")
	equal(t, fmt.Sprint(job.Command.Env), "map[A:2 HOME:/srv RANDOM_DELAY:5 SHELL:/bin/bash]")
	equal(t, job.Schedule.Zone().String()+" "+job.Command.Args[0], "Asia/Tokyo /bin/bash")
	equal(t, job.Jitter, nil)
	equal(t, job.Command.Dir == "/srv", false)
	got.wantWarnings("in:1: this value of A")
}
