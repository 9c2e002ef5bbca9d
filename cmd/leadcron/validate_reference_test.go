package main

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestReferenceGivesTheDefaultsThatValidatePrints(t *testing.T) {
	reference, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, stdout, _ := validateText(t, "jobs: {a: {fixed-rate: 1m, http: {url: http://h}}, b: {command: x}, c: {kubernetes: {from-cron-job: c}}}\ngroups: {g: {max-concurrent: 1}}\ntasks: {t: {command: x}}", "-o", "json")
	paths := map[string][]string{
		"Top level": nil, "Leader": {"leader"}, "HTTP": {"http"}, "Log": {"log"}, "Job": {"jobs", "a"}, "Request": {"jobs", "a", "http"},
		"Kubernetes": {"jobs", "c", "kubernetes"}, "Group": {"groups", "g"},
	}
	withDefault := regexp.MustCompile("(?m)^\\| `([-a-z]+)` \\| ([^|]+) \\| `([^`]+)` \\|")
	checked := 0
	for section := range strings.SplitSeq(string(reference), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, row := range withDefault.FindAllStringSubmatch(section, -1) {
			key, kind, want := row[1], row[2], row[3]
			if d, err := schedule.ParseDuration(want); kind == "duration" && err == nil {
				want = d.String()
			}
			got := jsonAt(t, stdout, append(paths[strings.TrimSpace(heading)], key))
			if key == "background" || key == "output" {
				got = jsonAt(t, stdout, []string{"jobs", "b", key})
			}
			if key == "max-concurrent" {
				got = jsonAt(t, stdout, []string{"tasks", "t", key})
			}
			if got != want && (key != "dir" || !strings.HasSuffix(got, want)) {
				t.Errorf("%s: the reference gives %s for %s, but validate prints %s", heading, want, key, got)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("found no default in the reference")
	}
}

// jsonAt returns the value under a path of keys, without its quotes.
func jsonAt(t *testing.T, text string, path []string) string {
	t.Helper()
	for _, key := range path {
		var object map[string]json.RawMessage
		if err := json.Unmarshal([]byte(text), &object); err != nil {
			t.Fatalf("%v: %v", path, err)
		}
		text = string(object[key])
	}
	return strings.Trim(text, `"`)
}
