package config

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/internal/textfile"
)

const referencePath = "../docs/configuration.md"

// sections leads from each heading of the reference to its keys, and to a file
// with a hole for one of them.
var sections = map[string]struct {
	keys func() []key
	file string
}{
	"top level":  {func() []key { return new(Config).keys() }, "{%s}"},
	"leader":     {func() []key { return new(Leader).keys() }, "leader: {%s}"},
	"http":       {func() []key { return new(HTTP).keys() }, "http: {%s}"},
	"log":        {func() []key { return new(Log).keys() }, "log: {%s}"},
	"job":        {func() []key { return new(Job).keys() }, "jobs: {a: {%s}}"},
	"request":    {func() []key { return new(Request).keys() }, "jobs: {a: {http: {url: http://h, %s}}}"},
	"kubernetes": {func() []key { return new(KubernetesJob).keys() }, "jobs: {a: {kubernetes: {%s}}}"},
	"group":      {func() []key { return new(Group).keys() }, "groups: {a: {%s}}"},
	"calendar":   {func() []key { return new(Calendar).keys() }, "calendars: {a: {%s}}"},
}

// row is what the reference says of one key, in Markdown.
type row struct {
	key, kind, preset, meaning string
	choices                    []string
}

var code = regexp.MustCompile("^`([^`]+)`$")

// literalDefault is empty if the default is described rather than given.
func (r row) literalDefault() string {
	if m := code.FindStringSubmatch(r.preset); m != nil {
		return m[1]
	}
	return ""
}

// zeroUnits is the end of a duration such as 1m0s or 24h0m0s.
var zeroUnits = regexp.MustCompile(`^(\d+h)0m0s$|^(\d+m)0s$`)

func referenceRows(heading string) []row {
	var rows []row
	for _, k := range sections[heading].keys() {
		r := row{key: k.name, kind: k.field.form.name, preset: k.otherwise, meaning: k.meaning, choices: k.field.form.choices}
		if r.choices != nil {
			r.kind = "`" + strings.Join(r.choices, "`, `") + "`"
		}
		if k.field.applyDefault != nil {
			k.field.applyDefault()
			if shown := k.field.show(); shown != nil && shown != "" && r.preset == "" {
				r.preset = "`" + zeroUnits.ReplaceAllString(fmt.Sprint(shown), "$1$2") + "`"
			}
		}
		rows = append(rows, r)
	}
	return rows
}

var update = flag.Bool("update", false, "write the reference's tables and the schema from the declared keys")

// wantGenerated compares a file with what the declared keys make of it.
func wantGenerated(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if textfile.UnixLines(readFile(t, path)) != want {
		t.Errorf("%s differs from the keys that package config declares: change those, and run go test ./config -update", path)
	}
}

func TestReferenceFollowsTheDeclaredKeys(t *testing.T) {
	wantEqual(t, "sections", len(sections), len(allKeys))
	text := textfile.UnixLines(readFile(t, referencePath))
	for heading := range sections {
		var table strings.Builder
		for _, r := range referenceRows(heading) {
			line := fmt.Sprintf("| `%s` | %s | %s | %s |\n", r.key, r.kind, r.preset, r.meaning)
			table.WriteString(strings.ReplaceAll(line, "|  |", "| |"))
		}
		firstTable := regexp.MustCompile(`(?is)\n## ` + heading + `\n.*?\|---\|\n((?:\|[^\n]*\n)*)`)
		at := firstTable.FindStringSubmatchIndex(text)
		if at == nil {
			t.Fatalf("found no table under the heading %q", heading)
		}
		text = text[:at[2]] + table.String() + text[at[3]:]
	}
	wantGenerated(t, referencePath, text)
}

// A key's type shows in how a wrong value is refused.
func TestReferenceGivesEachKeysType(t *testing.T) {
	for heading, s := range sections {
		for _, r := range referenceRows(heading) {
			wrong, want := "wrong", ""
			switch {
			case r.choices != nil:
				want = "is not one of " + strings.Join(r.choices, ", ") + "]"
			case r.kind == "boolean":
				want = "true or false"
			case r.kind == "duration", r.kind == "duration or list":
				want = `duration "wrong"`
			case r.kind == "size":
				want = "is not a size"
			case r.kind == "count":
				want = "whole number"
			case strings.HasPrefix(r.kind, "[section]"), r.kind == "text for each name", r.kind == "JobSpec":
				want = "want keys and values"
			default:
				wrong, want = "{a: b}", "want one value"
			}
			entry := r.key + ": " + wrong
			if heading == "job" && r.key != "command" && slices.ContainsFunc(new(Command).keys(), func(k key) bool { return k.name == r.key }) {
				entry += ", command: x"
			}
			text := fmt.Sprintf(s.file, entry)
			if heading == "job" && r.key == "max-concurrent" {
				text = strings.Replace(text, "jobs", "tasks", 1)
			}
			if r.key == "url" {
				text = strings.Replace(text, "url: http://h, ", "", 1)
			}
			if got := fmt.Sprint(mistakes(t, text)); !strings.Contains(got, want) {
				t.Errorf("%s is listed as %s, but %s gives %s", r.key, r.kind, text, got)
			}
		}
	}
}

func TestReferenceExamplesLoad(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(readFile(t, referencePath), -1)
	if len(blocks) == 0 {
		t.Fatal("found no example")
	}
	for _, block := range blocks {
		wantEqual(t, "warnings", mustParse(t, block[1]).Warnings, nil)
	}
}
