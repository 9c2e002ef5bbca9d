// Package manual follows docs/tutorial.md and docs/recipes.md as a reader would.
//
// A code block after "Save this as `NAME`:" or "Append this to `NAME`:" goes into
// that file. In a console block, each line after "$ " is typed into one bash, and
// must print the lines below it and no others. In those lines:
//
//   - "…" stands for any text, and alone on a line for any number of lines;
//   - a time on 2030-01-31 stands for any time, and a duration for any duration;
//   - the width of a space does not matter.
package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// A step either writes a file or types a command.
type step struct {
	file    string
	appends bool
	command string
	text    string // what goes into the file, or what the command prints
}

var (
	codeBlock   = regexp.MustCompile("(?ms)^([^\n]*)\n\n```(\\w+)\n(.*?)^```$")
	fileCaption = regexp.MustCompile("(Save this as|Append this to) `([^`]+)`:$")
	exampleTime = regexp.MustCompile(`2030-01-31T[\d:]+Z`)
	duration    = regexp.MustCompile(`\b[\d.]+m?s\b`)
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// steps fails the test for a code block that it would leave out.
func steps(t *testing.T, markdown string) (all []step) {
	t.Helper()
	// The "-" gives a caption to a block that follows another at once.
	blocks := codeBlock.FindAllStringSubmatch(strings.ReplaceAll(markdown, "\n```\n", "\n```\n\n-\n"), -1)
	if len(blocks) == 0 || 2*len(blocks) != strings.Count(markdown, "```") {
		t.Fatalf("found %d code blocks, and %d fences", len(blocks), strings.Count(markdown, "```"))
	}
	for _, block := range blocks {
		caption, language, body := fileCaption.FindStringSubmatch(block[1]), block[2], block[3]
		switch {
		case caption != nil:
			all = append(all, step{file: caption[2], appends: caption[1] == "Append this to", text: body})
		case language == "console" && strings.HasPrefix(body, "$ "):
			for _, typed := range strings.Split("\n"+body, "\n$ ")[1:] {
				command, output, _ := strings.Cut(typed, "\n")
				all = append(all, step{command: command, text: output})
			}
		default:
			t.Fatalf("this block is neither a file nor commands:\n%s", body)
		}
	}
	return all
}

// tidy drops empty lines, and leaves one space between words.
func tidy(text string) string {
	var tidied strings.Builder
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			tidied.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return tidied.String()
}

// matches reports whether a command printed what the page shows.
func matches(shown, printed string) bool {
	shown = exampleTime.ReplaceAllString(tidy(shown), "<time>")
	shown = duration.ReplaceAllString(shown, "<duration>")
	placeholders := strings.NewReplacer("…", ".*", "<time>", `\d{4}-\d\d-\d\dT[\d:.]+Z`, "<duration>", `[\d.hm]+[mµn]?s`)
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == "…\n" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(placeholders.Replace(regexp.QuoteMeta(line)))
		}
	}
	return regexp.MustCompile("^" + pattern.String() + "$").MatchString(tidy(printed))
}

func TestOutputMustBeWhatThePageShows(t *testing.T) {
	for _, c := range []struct {
		shown, printed string
		want           bool
	}{
		{"a  2030-01-31T09:00:00Z 1.5s", "a 2026-05-06T07:08:09Z 20ms\n", true},
		{"…\nb … d\n…", "a\nb c d\n", true},
		{"2025-03-01T02:00:00Z", "2025-03-02T02:00:00Z\n", false},
		{"a … c", "a b\nb c\n", false},
		{"a", "a\nb\n", false},
		{"", "a\n", false},
	} {
		if got := matches(c.shown, c.printed); got != c.want {
			t.Errorf("matches(%q, %q) is %t", c.shown, c.printed, got)
		}
	}
}
