package configfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leadcron/leadcron/config"
)

const good = `# Billing
leader:
  role: billing
jobs:
  report:
    schedule: "@daily"
    command: echo /srv/data
  clean:
    schedule: "@daily"
    command: echo /srv/data/tmp/old
    env:
      KEEP: 30
`

func mustBeValid(t *testing.T, text string) []byte {
	t.Helper()
	if _, err := config.Parse("leadcron.yaml", []byte(text)); err != nil {
		t.Fatal(err)
	}
	return []byte(text)
}

func TestNoCutPassesButOneAfterAWholeValue(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		whole := strings.ReplaceAll(good, "\n", newline)
		lastGood := mustBeValid(t, whole)
		for size := range len(whole) {
			left := whole[:size]
			next, err := config.Parse("leadcron.yaml", []byte(left))
			if err != nil || CheckWhole(lastGood, []byte(left)) != nil {
				continue
			}
			betweenLines := strings.HasSuffix(left, "\n") || strings.ContainsAny(whole[size:size+1], "\r\n")
			if !betweenLines || len(next.Jobs) == 0 || strings.HasSuffix(strings.TrimSpace(left), ":") {
				t.Errorf("this passes:\n%s", left)
			}
		}
	}
}

func TestEditsAreToldFromCuts(t *testing.T) {
	edited := strings.Replace(good, "billing", "invoices", 1)
	upTo := func(text, end string) string { return text[:strings.Index(text, end)+len(end)] }
	for _, c := range []struct{ before, after, want string }{
		{good, good, "<nil>"},
		{good, strings.TrimSpace(good), "<nil>"},
		{good, "jobs: {}", "<nil>"},
		{good, "JOBS: {} # none for now\n", "<nil>"},
		{good, upTo(good, "/srv/data\n"), "<nil>"},
		{good, upTo(good, "/srv/data/tmp") + "\n", "<nil>"},
		{good, upTo(edited, "/srv/data"), "<nil>"},
		{good, good + "  new: {schedule: '-', command: ls}", "<nil>"},
		{good, good + "  ", "<nil>"},
		{"", "# nothing yet\n", "<nil>"},
		{"jobs:\n  inGo:\n  other:\n", "jobs:\n  inGo:\n", "<nil>"},
		{"time-zone: UTC\njobs: {}\n", "time-zone: UTC\n", "<nil>"},
		{"time-zone: Asia/Tokyo\n", "", "is empty"},
		{good, upTo(good, "billing\n") + "include: d/*\n", "<nil>"},
		{"include: d/*\n" + good, "include: d/*\n", "no jobs left"},
		{"time-zone: UTC\ninclude: [d/*]\n", "time-zone: UTC\n", "no jobs left"},
		{good, "# Billing\n", "is empty"},
		{good, upTo(edited, "invoices\n"), "no jobs left"},
		{good, upTo(edited, "jobs:\n"), "no jobs left"},
		{good, upTo(edited, "/srv/data/tmp"), "middle of a line"},
		{good, upTo(good, "env:\n"), "after a key"},
	} {
		got := fmt.Sprint(CheckWhole(mustBeValid(t, c.before), mustBeValid(t, c.after)))
		if !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s, for\n%s", got, c.want, c.after)
		}
	}
}
