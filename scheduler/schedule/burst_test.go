package schedule_test

import (
	"strings"
	"testing"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestStarBelowAPickedMinuteOrHourIsWarnedOf(t *testing.T) {
	for expr, want := range map[string]string{
		"* */15 * * * *":    "every second",
		"* 30 2 * * *":      "every second",
		"* * 3 * * *":       "every second",
		"*/1 0,30 * * * *":  "every second",
		"* */2 * * *":       "every minute",
		"* 3 * * MON":       "every minute",
		"0 * 8-18/2 * * *":  "every minute",
		"* * * * * *":       "",
		"* * * * MON":       "",
		"* 9-17 * * *":      "",
		"* 0-4 * * * *":     "",
		"0-59 */15 * * * *": "",
		"0 */15 * * * *":    "",
		"*/5 3 * * *":       "",
		"*/10 * 3 * * *":    "",
	} {
		s, err := schedule.Parse(expr)
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(s.Warnings(), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", expr, got, want)
		}
	}
}
