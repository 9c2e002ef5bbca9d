package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

// spellings lists, for each canonical text, other ways to write it.
var spellings = map[string][]string{
	"0 6 * * MON-FRI":            {"00 06 ? * 1-5", " 0\t6  * * mon-Fri\r\n", "0\u00a06\u202f* * Monday-Friday", "\ufeff0 6 * *\u200b 1-5", "TZ=UTC 0 6 */1 * 1-5", "tz=Etc/UTC 0 6 * * 1-5"},
	"TZ=Europe/Rome @daily":      {"CRON_TZ=Europe/Rome\t@MIDNIGHT"},
	"0 0 1 JAN-JUN/2 SUN":        {"0 0 01 1-6/02 7", "0 0 1 jan-jun/2 0-0"},
	"0 0 * * FRI-SUN":            {"0 0 * * 5-7", "0 0 * * 5-0"},
	"0 0 0 L-3,2W,LW * *":        {"0 0 0 l-03,02w,lw * ?"},
	"0 0 0 * * SUN#2,FRIL":       {"0 0 0 ? * 0#2,5l"},
	"0 0 0 * * SUN-SAT":          {"0 0 0 * * 7-7", "0 0 0 * * 0-7"},
	"0 0 0 * * 0-4/2,7/2,MON/2":  {"0 0 0 * * sun-thu/2,sun/2,1/2"},
	"@every 1h30m":               {"@EVERY 90m", "@every 1h 30m", "TZ=Asia/Tokyo @every PT1.5H"},
	"@fixed-rate 7d":             {"@fixed-rate 168h"},
	"@fixed-delay 250ms":         {"@Fixed-Delay PT0.25S"},
	"-":                          {" - "},
	"22-2/2 5/3 * * 0-7/3,0-0/2": {"22-02/2 05/3 * * 0-7/3,7-7/2"},
}

func TestSpellingDoesNotChangeTheCanonicalText(t *testing.T) {
	for want, others := range spellings {
		for _, expr := range append(others, want) {
			if s, err := schedule.Parse(expr); err != nil || s.String() != want {
				t.Errorf("%q: got %q, %v; want %q", expr, s, err, want)
			}
		}
	}
}

// mistakes maps an expression to part of its error.
var mistakes = map[string]string{
	"":                        "empty",
	"* * * *":                 "found 4",
	"0 0 12 * * ? 2030":       "Quartz's year field",
	"0 12 * * ? *":            "if the last one is a year",
	"0 25 * * *":              "hour 25 is above 23",
	"0 0 0 * *":               "day of month 0 is below 1",
	"0 0 * * 1-8":             "weekday 8 is above 7",
	"0 0 * MON *":             `month "MON"`,
	"*/0 * * * *":             "step",
	"*/99999999999 * * * *":   "step",
	"*-5 * * * *":             `minute "*"`,
	"+5 * * * *":              `minute "+5"`,
	"5- * * * *":              "lacks a value",
	"1,,2 * * * *":            "lacks a value",
	"0, 30 * * * *":           "without spaces",
	"0 0 2L * *":              "L, L-3, LW and 15W",
	"0 0 L-0 * *":             "1 to 30",
	"0 0 0W * *":              "below 1",
	"0 0 * * L":               "lacks its day",
	"0 0 * * FRI#6":           "1 to 5",
	"0 0 * * 1-5L":            `weekday "1-5"`,
	"0 6 * * * /bin/backup":   "a command or a comment",
	"“0 6 * * *”":             "quotation marks",
	"0 6 * * MON–FRI":         "U+2013",
	"TZ=":                     "no name",
	"TZ=Europe/Oslo":          "nothing follows",
	"TZ=Local @daily":         "differ among replicas",
	"TZ=GMT+2 @daily":         "an offset",
	"TZ=Mars/Olympus @daily":  "unknown time zone",
	"TZ=../etc/passwd @daily": "unknown time zone",
	"@reboot":                 "no single start",
	"@fortnightly":            "unknown descriptor",
	"@daily 6":                "nothing may follow",
	"@every":                  "needs a duration",
	"@every 30":               "write 30s",
	"@every 99ms":             "minimum of 100ms",
	"@fixed-rate -1s":         "negative",

	strings.Repeat("1,", 300) + "1 * * * *": "more than 512",
	strings.Repeat("1", 5000):               "the limit is 4096",
}

func TestMistakesAreNamed(t *testing.T) {
	for expr, want := range mistakes {
		if s, err := schedule.Parse(expr); err == nil || !strings.Contains(err.Error(), want) || !s.IsZero() {
			t.Errorf("%.40q: got %v, want %q", expr, err, want)
		}
	}
}

func TestLikelyMistakesLoadWithAWarning(t *testing.T) {
	for expr, want := range map[string]string{
		"0 0 31 2 *":      "never comes",
		"*/60 * * * *":    "only minute 0",
		"0 9-17/12 * * *": "only hour 9",
		"0 0 1 * MON":     "either may match",
		"0 0 */2 * MON":   "Vixie",
		"0 0 0 1 * MON":   "both must match",
		"0 0 0 31W * ?":   "skips a month",
		"*/59 0 29 2 ?":   "",
		"0 0 ? * MON":     "",
		"@weekly":         "",
		"-":               "",
	} {
		got := schedule.MustParse(expr).Warnings()
		if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0], want)) {
			t.Errorf("%q: got %q, want %q", expr, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for canonical, others := range spellings {
		f.Add(canonical, int64(0))
		f.Add(others[0], int64(1_792_888_200))
	}
	for expr := range mistakes {
		f.Add(expr, int64(-1))
	}
	f.Fuzz(func(t *testing.T, expr string, unix int64) {
		s, err := schedule.Parse(expr)
		if err != nil {
			return
		}
		again, err := schedule.Parse(s.String())
		if err != nil || again.String() != s.String() {
			t.Fatalf("%q is written %q, which reads as %q, %v", expr, s, again, err)
		}
		from := time.Unix(unix%(1<<40), 0)
		for range 8 {
			next := s.Next(from)
			if !next.Equal(again.Next(from)) || !next.IsZero() && !next.After(from) {
				t.Fatalf("after %v, %q gives %v and %q gives %v", from, expr, next, again, again.Next(from))
			}
			from = next
		}
	})
}
