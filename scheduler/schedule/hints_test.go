package schedule_test

import (
	"strings"
	"testing"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

func TestExpressionThatProbablyMeansOtherDaysIsWarnedOf(t *testing.T) {
	for expr, want := range map[string]string{
		"0 0 12 ? * 2":     "2 means TUE here, as in Spring, and MON in Quartz",
		"0 0 12 ? * 2-6":   "2 means TUE",
		"0 0 12 ? * 6#3":   "6 means SAT",
		"0 0 12 ? * MON,7": "7 means SUN here, as in Spring, and SAT in Quartz",
		"0 0 12 ? * 6L":    "6 means SAT",
		"0 0 12 ? * FRI#3": "",
		"0 0 12 ? * 0-4":   "", // Quartz has no 0
		"0 0 12 * * 2":     "", // and needs a ?
		"0 12 ? * 2":       "",

		"0 9 31 * *":      "no day 31 in FEB, APR, JUN, SEP, NOV,",
		"0 0 9 31 * ?":    "no day 31",
		"0 9 31W * *":     "no day 31",
		"0 9 15,30 * *":   "no day 30 in FEB,",
		"0 9 30-31 * *":   "no day 30 in FEB,",
		"0 9 29 * *":      "no day 29 in FEB, outside leap years",
		"0 9 31 3,6 *":    "no day 31 in JUN,",
		"0 9 31 1,3,12 *": "",
		"0 9 30,31 3-6 *": "",
		"0 9 29 2 *":      "",
		"0 9 28-31 * *":   "",
		"0 9 */10 * *":    "",
		"0 9 30,L * *":    "",
	} {
		got := schedule.MustParse(expr).Warnings()
		if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0], want)) {
			t.Errorf("%q: got %q, want %q", expr, got, want)
		}
	}
}

func TestAnotherSchedulersNotationGetsAHintAtOurs(t *testing.T) {
	for expr, want := range map[string]string{
		"FREQ=WEEKLY;BYDAY=MO;BYHOUR=9":                     "RRULE is not supported",
		"DTSTART:20300104T090000 RRULE:FREQ=WEEKLY;COUNT=2": "@every 14d",
		"rrule:freq=daily":                                  "RRULE is not supported",
		"OnCalendar=weekly":                                 "systemd's OnCalendar",
		"Mon..Fri 09:00":                                    `"0 9 * * MON-FRI"`,
		"*-*-* 04:00:00":                                    "systemd's OnCalendar",
		"Sat,Sun *-*-* 10:00 Europe/Berlin":                 "systemd's OnCalendar",
		"*:0/15":                                            "systemd's OnCalendar",
		"daily":                                             "write @daily",
		"2030-01-31 09:00":                                  `write "@at 2030-01-31 09:00"`,
		"at(2030-01-31T09:00:00)":                           `write "@at 2030-01-31T09:00:00"`,
		"rate(5 minutes)":                                   `write "@every 5m"`,
		"rate(1 day)":                                       `write "@every 1d"`,
		"cron(0 12 ? * 2 *)":                                "weekdays as names",
		"H H * * *":                                         "jitter",
		"H/15 * * * *":                                      "Jenkins",
		"0 H(0-7) * * THU":                                  "Jenkins",
		"0 9 * * * Europe/Berlin":                           `write "TZ=Europe/Berlin 0 9 * * *"`,
		"0 0 9 * * MON UTC":                                 `write "TZ=UTC 0 0 9 * * MON"`,
		"@daily CRON_TZ=Asia/Tokyo":                         `write "TZ=Asia/Tokyo @daily"`,
		"@at 2030-01-31 09:00 Asia/Tokyo":                   `write "TZ=Asia/Tokyo @at 2030-01-31 09:00"`,
		"@weekly; 0 9 * * * Europe/Berlin":                  `write "TZ=Europe/Berlin 0 9 * * *"`,
		"0 25 * * THU":                                      "hour 25",
		"0 9 * * * echo 09:00 /bin/H":                       "a command",
	} {
		if _, err := schedule.Parse(expr); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", expr, err, want)
		}
	}
}
