package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/leadcron/leadcron/internal/textfile"
)

// beginsKey matches a line with a key of the top level, and ofLeader one whose part "leader" may need.
var (
	beginsKey = regexp.MustCompile(`^[^\s#\-\]}]`)
	ofLeader  = regexp.MustCompile(`(?i)^["']?(leader["']?\s*:|x-)`)
)

// LoadLeader reads only the section "leader" of the file at path. It is for a tool that must
// reach the backend although a job has a mistake, even in its YAML, or a secret is absent.
func LoadLeader(path string) (Leader, error) {
	data, err := textfile.ReadFile(path)
	if err != nil {
		return Leader{}, err
	}
	leader, err := Options{}.parse(path, data, readOnlyLeader)
	if err == nil {
		return leader.Leader, nil
	}
	if section, found := cutToLeader(data); found {
		leader, err = Options{}.parse(path, section, readOnlyLeader)
	}
	if err != nil {
		return Leader{}, fmt.Errorf("the section leader cannot be read: %w", err)
	}
	return leader.Leader, nil
}

func readOnlyLeader(v value) *Config {
	c := Default()
	readLeader(v.section(topKeys).get("leader"), &c.Leader)
	return c
}

// cutToLeader blanks the lines of the other sections, apart from those for anchors.
func cutToLeader(data []byte) (section []byte, found bool) {
	text, err := textfile.Decode(data)
	lines := strings.Split(textfile.UnixLines(text), "\n")
	keep := false
	for i, line := range lines {
		if beginsKey.MatchString(line) {
			keep = ofLeader.MatchString(line)
			found = found || keep && !strings.HasPrefix(strings.ToLower(line), "x-")
		}
		if !keep {
			lines[i] = ""
		}
	}
	return []byte(strings.Join(lines, "\n")), found && err == nil
}
