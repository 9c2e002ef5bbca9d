package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// loadTree loads c.yaml from a new working directory that holds these files.
func loadTree(t *testing.T, o Options, files map[string]string) (*Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return o.Load("c.yaml")
}

const newYear = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART;VALUE=DATE:20200101\nRRULE:FREQ=YEARLY\nEND:VEVENT\nEND:VCALENDAR\n"

func TestIncludedFilesAddJobsTasksAndCalendars(t *testing.T) {
	c, err := loadTree(t, Options{}, map[string]string{
		"c.yaml":           "include: ['*.yaml', d/*.yaml, d/a.yaml, teams/*/jobs.yml]\ngroups: {g: {max-concurrent: 1}}\njobs: {main: {except: h}}",
		"d/a.yaml":         "x-own: &own {group: g}\njobs: {a: {<<: *own, command: x, env: {T: '${file:token}'}}}",
		"d/b.yaml":         "tasks: {t: {command: x}}\ncalendars: {h: {file: h.ics}}",
		"d/empty.yaml":     "",
		"d/.#a.yaml":       "an editor's lock",
		"d/a.yaml~":        "an editor's copy",
		"d/token":          "abc",
		"d/h.ics":          newYear,
		"teams/x/jobs.yml": "jobs: {x: {}}",
	})
	if err != nil {
		t.Fatal(err)
	}
	dir, _ := filepath.Abs("d")
	wantEqual(t, "jobs", slices.Sorted(maps.Keys(c.Jobs)), []string{"a", "main", "x"})
	wantEqual(t, "a's command", *c.Jobs["a"].Command, Command{Args: []string{"sh", "-c", "x"}, Env: map[string]string{"T": "abc"}, Dir: dir})
	wantEqual(t, "tasks", len(c.Tasks), 1)
	wantEqual(t, "the calendar's file", c.Calendars["h"].File, filepath.Join(dir, "h.ics"))
	wantEqual(t, "warnings", c.Warnings, nil)
}

func TestMistakesNameTheFileThatHasThem(t *testing.T) {
	const main = "include: d/*.yaml\njobs:\n  a: {}\ncalendars: {h: {dates: []}}\n"
	for _, c := range []struct{ main, included, want string }{
		{main, "jobs:\n  a: {}", `d/i.yaml:2:3: jobs: "a" is given twice: first in c.yaml on line 3`},
		{main, "calendars: {h: {dates: []}}", `d/i.yaml:1:13: calendars: "h" is given twice`},
		{main, "time-zone: UTC", `d/i.yaml:1:1: "time-zone" belongs in the main file`},
		{main, "include: x.yaml", `"include" belongs in the main file`},
		{main, "b: {schedule: '-'}", `d/i.yaml:1:1: unknown key "b"`},
		{main, "jobs: {b: [}", "d/i.yaml:1:"},
		{main, "jobs: {\xe9: {}}", "d/i.yaml:1:8: this is not UTF-8"},
		{main + "retries: 1", "jobs: {b: {retries: x}}", "indentation\nd/i.yaml:1:21: jobs.b.retries"},
		{"include: absent.yaml", "", "c.yaml:1:10: include: cannot read the file"},
		{"include: d", "", "it is a directory"},
		{"include: d/**/*.yaml", "", "'**' is not supported"},
		{"include: 'd/[.yaml'", "", "syntax error in pattern"},
		{"include: ['']", "", "this item is empty"},
		{"calendars: {h: {file: d/i.yaml}}", "<html>", "i.yaml: this is not an iCalendar file"},
		{"calendars: {h: {file: absent.ics}}", "", "calendars.h.file: cannot read the file"},
		{"calendars: {h: {file: 'https://example.com/basic.ics'}}", "", "calendars.h.file: want a file's path, not a URL"},
		{"calendars: {h: }", "", "needs dates or a file"},
		{"calendars: {h: [2030-12-25]}", "", "such as dates: [2030-12-25]"},
		{"calendars: {h: {dates: [2030-12-24, 25.12.2030]}}", "", `1:37: calendars.h.dates: "25.12.2030" is not a date`},
		{"jobs: {a: {except: [Holidays]}}", "", `there is no calendar "Holidays"`},
		{"jobs: {a: {not-before: 01/02/2030}}", "", "write the year first"},
		{"jobs: {a: {not-before: 2030-01-02, not-after: 2030-01-01}}", "", "it is before not-before"},
		{"jobs: {a: {after: b, not-after: 2030-01-01}}", "", "no ticks of its own"},
		{"tasks: {a: {except: []}}", "", "a task does not take this"},
		{"jobs: {a: {schedule: '-', schedules: ['@daily']}}", "", "not both"},
		{"jobs: {a: {schedules: []}}", "", "the list is empty"},
		{"jobs: {a: {schedules: ['@daily', '0 25 * * *']}}", "", "1:34: jobs.a.schedules: schedule"},
		{"jobs: {a: {schedules: [0 6 * * MON,FRI]}}", "", `schedule "FRI"`},
		{"jobs: {a: {schedules: ['@daily', '@every 1h']}}", "", "cannot be one of several"},
		{"jobs: {a: {http: {url: 'https://h', ca-file: d/i.yaml}}}", "text", "no certificate in PEM form"},
		{"jobs: {a: {http: {url: 'https://h', cert-file: d/i.yaml}}}", "text", "go together"},
		{"jobs: {a: {http: {url: 'https://h', cert-file: d/i.yaml, key-file: d/i.yaml}}}", "text", "not a certificate and its key"},
		{"jobs: {a: {http: {url: 'http://h', ca-file: d/i.yaml}}}", "text", "starts with https://"},
	} {
		_, err := loadTree(t, Options{}, map[string]string{"c.yaml": c.main, "d/i.yaml": c.included})
		if err == nil || !strings.Contains(filepath.ToSlash(err.Error()), c.want) {
			t.Errorf("%q with %q gives\n%v\nwant %s", c.main, c.included, err, c.want)
		}
	}
}

func TestVariantsOfEachFileGiveTheSameTicks(t *testing.T) {
	clean := map[string]string{
		"c.yaml": "time-zone: Europe/Berlin\ninclude: [i.yaml]\ncalendars:\n  h:\n    file: h.ics\n    dates: [2030-12-26..2030-12-30, 2031-01-02T05:00..2031-01-02T06:00]\n",
		"i.yaml": "jobs:\n  a:\n    schedules: ['0 6 * * *', '0 6,18 * * TUE']\n    not-before: 2030-12-25\n    not-after: 2031-01-03\n    except: [h]\n",
		"h.ics":  newYear,
	}
	replace := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	for name, vary := range map[string]func(string) string{
		"clean":           replace(),
		"CRLF":            replace("\n", "\r\n"),
		"CR":              replace("\n", "\r"),
		"byte order mark": func(s string) string { return "\uFEFF" + s },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
		"case":      replace("include", "Include", "not-before", "notBefore", "not-after", "NOT_AFTER", "dates", "Dates", "TUE", "tue", "02T0", "02t0", "VEVENT", "vevent"),
		"no lists":  replace("[i.yaml]", "i.yaml", "[h]", "h"),
		"spellings": replace("2030-12-25", `"2030-12-24T23:00:00Z"`, "2031-01-03", "2031-01-03 06:00", "26..", "26 .. ", "02T05:00", "02 05:00:00"),
	} {
		files := map[string]string{}
		for file, text := range clean {
			files[file] = vary(text)
		}
		c, err := loadTree(t, Options{}, files)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		s := c.Jobs["a"].Schedule.In(c.TimeZone)
		filter, err := c.Filter(c.Jobs["a"], s)
		var got []string
		tick, _ := filter.FirstAllowed(s, s.Next(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)))
		for ; !tick.IsZero() && len(got) < 10; tick, _ = filter.FirstAllowed(s, s.Next(tick)) {
			got = append(got, tick.In(c.TimeZone).Format("01-02 15"))
		}
		wantEqual(t, name, fmt.Sprint(got, err), "[12-25 06 12-31 06 12-31 18 01-03 06] <nil>")
	}
}

func TestOnlySecretsMayBeAbsent(t *testing.T) {
	files := map[string]string{"c.yaml": `
leader: {role: r, backend: postgres, dsn: "${LEADCRON_UNSET}"}
http: {token: "${file:token}"}
jobs:
  a: {command: [x, "${file:argument}"], env: {A: "${LEADCRON_UNSET}"}}
  b: {http: {url: "${file:url}", headers: {A: "Bearer ${file:t}"}, body: "${file:b}", ca-file: ca, cert-file: cert, key-file: key}}
`}
	_, err := loadTree(t, Options{}, files)
	wantEqual(t, "errors", strings.Count(fmt.Sprint(err), "c.yaml:"), 10)
	c, err := loadTree(t, Options{SecretsMayBeAbsent: true}, files)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "warnings", len(c.Warnings), 10)

	for _, text := range []string{
		"leader: {role: '${LEADCRON_UNSET}'}", "jobs: {a: {schedule: '${file:absent}'}}", "include: absent.yaml",
		"calendars: {h: {file: absent.ics}}", "http: {token: '${file:.}'}", "http: {token: '${LEADCRON_UNSET'}",
	} {
		if _, err := loadTree(t, Options{SecretsMayBeAbsent: true}, map[string]string{"c.yaml": text}); err == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}
