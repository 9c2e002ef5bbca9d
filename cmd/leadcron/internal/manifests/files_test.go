package manifests_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/cmd/leadcron/internal/manifests"
	"github.com/leadcron/leadcron/config"
)

func writeTree(t *testing.T, files map[string]string) (dir string) {
	dir = t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

const noEvents = "BEGIN:VCALENDAR\r\nEND:VCALENDAR\r\n"

func TestPodsGetTheIncludedFilesAndCalendarsButNoSecret(t *testing.T) {
	dir := writeTree(t, map[string]string{
		"my.yaml":         "leader: {role: r}\ninclude: ['*.yaml', jobs.d/*.yaml]\nhttp: {token: '${file:token}'}",
		"b.yaml":          "jobs: {b: {except: h}}",
		"jobs.d/a.yaml":   "calendars: {h: {file: ../Feiertage ä.ics}}\ntasks: {t: {command: x, env: {dsn: plain}}}\njobs: {a: {}}",
		"Feiertage ä.ics": noEvents,
		"token":           "hunter2",
	})
	o := generate(t, manifests.Options{ConfigFile: filepath.Join(dir, "my.yaml")}, "")
	mounted := map[string]string{"token": "from a volume"}
	for _, item := range o.pod().Volumes[0].ConfigMap.Items {
		mounted[item.Path] = o.configMap.Data[item.Key]
	}
	equal(t, "keys", slices.Sorted(maps.Keys(o.configMap.Data)), []string{"Feiertage__.ics", "b.yaml", "jobs.d_a.yaml", "leadcron.yaml"})
	c, err := config.Load(filepath.Join(writeTree(t, mounted), "leadcron.yaml"))
	must(t, err)
	equal(t, "the pods' jobs", slices.Sorted(maps.Keys(c.Jobs)), []string{"a", "b"})
}

func TestFilesElsewhereAreNamedForMounting(t *testing.T) {
	dir := writeTree(t, map[string]string{
		"config/my.yaml": `
leader: {role: r, backend: postgres, dsn: "${NOT_SET_HERE}"}
include: /absent/jobs.d/*.yaml
calendars: {h: {file: ../h.ics}}
jobs: {a: {http: {url: "${file:/absent/url}", ca-file: /absent/ca.pem}}}`,
		"h.ics": noEvents,
	})
	o := generate(t, manifests.Options{ConfigFile: filepath.Join(dir, "config/my.yaml")}, "")
	equal(t, "keys", len(o.configMap.Data), 1)
	for _, want := range []string{"need /absent/jobs.d,", "need /etc/h.ics,", "url names a file", "ca-file names a file", "NOT_SET_HERE is not set"} {
		if !strings.Contains(strings.Join(o.warnings, "\n"), want) {
			t.Errorf("no warning has %q: %q", want, o.warnings)
		}
	}
}

func TestIncludedFilesMeetTheRulesOfTheMainOne(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"a.yaml:1:64: Authorization is spelled out": {"a.yaml": "jobs: {a: {http: {url: 'http://a', headers: {Authorization:    Bearer hunter2}}}}"},
		"larger than the 1 MiB":                     {"a.yaml": "#" + strings.Repeat("x", 1<<20)},
		`would both be "a_b.yaml"`:                  {"a b.yaml": "", "a_b.yaml": ""},
		`would both be "leadcron.yaml"`:             {"leadcron.yaml": ""},
	} {
		files["my.yaml"] = "leader: {role: r}\ninclude: '*.yaml'"
		_, _, err := manifests.Generate(options(t, manifests.Options{ConfigFile: filepath.Join(writeTree(t, files), "my.yaml")}, ""))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPodsGetTheScriptsThatCommandsRunButNoOtherFile(t *testing.T) {
	dir := writeTree(t, map[string]string{
		"my.yaml": `
leader: {role: r}
tasks: {report: {command: [./report.sh], dir: bin}}
jobs:
  digest: {schedule: "@daily", command: ./digest.sh ./key && ./second.sh}
  compiled: {schedule: "@daily", command: ./compiled}
  in-image: {schedule: "@daily", command: ./run, dir: /app}`,
		"digest.sh": "#!/bin/sh\r\necho\r\n", "second.sh": "#!/bin/sh", "bin/report.sh": "#!/bin/sh", "key": "hunter2", "compiled": "\x7fELF",
	})
	o := generate(t, manifests.Options{ConfigFile: filepath.Join(dir, "my.yaml")}, "")
	var scripts []string
	for _, item := range o.pod().Volumes[0].ConfigMap.Items[1:] {
		scripts = append(scripts, item.Path)
		equal(t, "the mode of "+item.Path, item.Mode, new(int32(0o755)))
	}
	equal(t, "scripts", scripts, []string{"bin/report.sh", "digest.sh", "second.sh"})
	equal(t, "a script's text", o.configMap.Data["digest.sh"], "#!/bin/sh\necho\n")
	if len(o.warnings) != 1 || !strings.Contains(o.warnings[0], `will not find ./compiled for "compiled"`) {
		t.Errorf("the warnings are %q", o.warnings)
	}
}
