package configfile

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/leadcron/leadcron/internal/textfile"
	"github.com/leadcron/leadcron/internal/yamlfile"
)

// CheckWhole takes two texts of a valid config file. It fails if next looks like what
// a full disk, or a writer that died, leaves of a file. Much of what is left of YAML is
// valid, so the only evidence is how next differs from lastGood. A file that has lost
// whole lines at its end, and still has a job, cannot be told from one that was edited so.
func CheckWhole(lastGood, next []byte) error {
	before, after := plainText(lastGood), plainText(next)
	if before == after {
		return nil
	}
	had, has := topKeys(before), topKeys(after)
	if has == nil && had != nil {
		return errors.New(`the file is empty, as if it had been truncated: for no jobs and no settings, write "jobs: {}"`)
	}
	lostJobs := isFilled(had["jobs"]) && (isFilled(had["include"]) || !isFilled(has["include"]))
	lostInclude := isFilled(had["include"]) && !isFilled(has["include"])
	// A bare "jobs:" is no mapping, and "jobs: {}" is one.
	if has["jobs"].Kind != yaml.MappingNode && (lostJobs || lostInclude) {
		return errors.New(`the file has no jobs left, as if it had been cut short: to remove them all, write "jobs: {}"`)
	}
	if endsInsideALine(before, after) {
		return errors.New("the file stops in the middle of a line that was longer, as if it had been cut short: if that is meant, end the file with a newline")
	}
	if endsAfterAKey(before, after) {
		return errors.New("the file stops after a key that had more under it, as if it had been cut short: if that is meant, remove the key or give it {}")
	}
	return nil
}

func plainText(data []byte) string {
	text, _ := textfile.Decode(data) // the text is a valid config
	return textfile.UnixLines(text)
}

// topKeys has its keys in lower case. It returns nil for a text of nothing but comments and blank lines.
func topKeys(text string) map[string]yaml.Node {
	var written map[string]yaml.Node
	_ = yaml.Unmarshal([]byte(text), &written) // the text is a valid config
	if written == nil {
		return nil
	}
	keys := make(map[string]yaml.Node, len(written))
	for key, value := range written {
		keys[strings.ToLower(key)] = *yamlfile.Resolve(&value)
	}
	return keys
}

func isFilled(value yaml.Node) bool { return len(value.Content) > 0 || value.Tag == "!!str" }

// endsInsideALine reports whether after's last line has no newline, and is only
// the start of a line of before.
func endsInsideALine(before, after string) bool {
	last := after[strings.LastIndexByte(after, '\n')+1:]
	if last == "" {
		return false
	}
	if lost, same := strings.CutPrefix(before, after); same {
		restOfLine, _, _ := strings.Cut(lost, "\n")
		return strings.TrimSpace(restOfLine) != ""
	}
	// The writer changed something further up, so the line may have moved.
	last = strings.TrimRight(last, " \t")
	shortened := false
	for line := range strings.Lines(before) {
		if rest, same := strings.CutPrefix(line, last); same {
			if strings.TrimSpace(rest) == "" {
				return false
			}
			shortened = true
		}
	}
	return shortened && last != ""
}

// endsAfterAKey reports whether after is the start of before, up to a line such as
// "env:" that has lost what was indented under it.
func endsAfterAKey(before, after string) bool {
	after = strings.TrimRight(after, " \t\n")
	lost, same := strings.CutPrefix(before, after)
	last := after[strings.LastIndexByte(after, '\n')+1:]
	if !same || !strings.HasSuffix(last, ":") || isComment(last) {
		return false
	}
	for line := range strings.Lines(lost) {
		if strings.TrimSpace(line) != "" && !isComment(line) {
			return indentation(line) > indentation(last)
		}
	}
	return false
}

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
