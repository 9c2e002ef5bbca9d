package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// icalendar is a file with an event for each text, whose lines are separated by spaces.
func icalendar(events ...string) string {
	var b strings.Builder
	for _, e := range events {
		b.WriteString("BEGIN:VEVENT\n" + strings.ReplaceAll(e, " ", "\n") + "\nEND:VEVENT\n")
	}
	return "BEGIN:VCALENDAR\n" + b.String() + "END:VCALENDAR\n"
}

// excludedTimes lists what a file excludes in 2030 and 2031 for a job in Tokyo, on that job's clock.
func excludedTimes(t *testing.T, text string) []string {
	t.Helper()
	c, err := schedule.ParseICalendar([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	tokyo := zone(t, "Asia/Tokyo")
	s, f := schedule.MustParse("@daily").In(tokyo), schedule.Filter{Except: []*schedule.Calendar{c}}
	var list []string
	for from := time.Date(2030, 1, 1, 0, 0, 0, 0, tokyo); from.Year() < 2032; {
		excluded, through := f.Excludes(s, from)
		end := through.Add(time.Nanosecond).In(tokyo)
		if excluded {
			list = append(list, from.Format("2006-01-02 15:04")+end.Format(" to 01-02 15:04"))
		}
		from = end
	}
	return list
}

var samples = map[string][]string{
	"google.ics": {
		"2030-03-25 06:00 to 03-25 07:00",
		"2030-04-01 05:00 to 04-01 06:00", // Berlin has changed its clocks
		"2030-04-08 13:00 to 04-08 14:00", // moved
		"2030-04-15 05:00 to 04-15 06:00",
		"2030-12-25 00:00 to 12-27 00:00",
	},
	"outlook.ics": {
		"2030-02-01 00:00 to 02-02 00:00",
		"2030-02-03 00:00 to 02-05 00:00", // UNTIL is Berlin's midnight of the 4th
		"2030-05-10 00:00 to 05-11 00:00",
		"2030-07-01 22:00 to 07-01 22:30",
		"2030-11-28 00:00 to 11-29 00:00",
		"2031-11-27 00:00 to 11-28 00:00",
	},
}

func TestExportsAndTheirVariantsExcludeTheSameTimes(t *testing.T) {
	names := regexp.MustCompile(`(?m)^(BEGIN:.*|END:.*|RRULE:.*|[A-Z-]+(;[A-Z]+=)?)`)
	variants := map[string]func(string) string{
		"as it is":        func(s string) string { return s },
		"CRLF":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":              func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"byte order mark": func(s string) string { return "\uFEFF" + s },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
		"lower case":      func(s string) string { return names.ReplaceAllStringFunc(s, strings.ToLower) },
		"blank lines":     func(s string) string { return "\n" + strings.ReplaceAll(s, "VEVENT\n", "VEVENT\n\n") },
		"trailing spaces": func(s string) string { return strings.ReplaceAll(s, "\n", " \n") },
		"no last newline": strings.TrimSpace,
		"no VALUE=DATE":   func(s string) string { return strings.ReplaceAll(s, ";VALUE=DATE", "") },
		"folded dates":    func(s string) string { return strings.ReplaceAll(s, ":2030", ":20\n\t30") },
	}
	for file, want := range samples {
		for name, vary := range variants {
			t.Run(file+" "+name, func(t *testing.T) {
				if got := excludedTimes(t, vary(sample(t, file))); !slices.Equal(got, want) {
					t.Errorf("excluded %q, want %q", got, want)
				}
			})
		}
	}
}

func TestFormsOfAnEvent(t *testing.T) {
	for event, want := range map[string]string{
		"DTSTART:20300105":                                                  "2030-01-05 00:00 to 01-06 00:00",
		"DTSTART:20300105 DTEND:20300105":                                   "2030-01-05 00:00 to 01-06 00:00",
		"DTSTART:20300105 DURATION:P1W":                                     "2030-01-05 00:00 to 01-12 00:00",
		"DTSTART:20300105T090000 DURATION:PT90M":                            "2030-01-05 09:00 to 01-05 10:30",
		"DTSTART:20300105T090000Z":                                          "",
		"DTSTART:20300105T090000Z DTEND;TZID=Europe/Berlin:20300105T110000": "2030-01-05 18:00 to 01-05 19:00",
		"DTSTART:20300105 RDATE:20300107,20300108":                          "2030-01-05 00:00 to 01-06 00:00; 2030-01-07 00:00 to 01-09 00:00",
		"DTSTART:20300105 RRULE:FREQ=DAILY;COUNT=3":                         "2030-01-05 00:00 to 01-08 00:00",
		"DTSTART:20300105 RRULE:FREQ=DAILY;UNTIL=20300106":                  "2030-01-05 00:00 to 01-07 00:00",
		"DTSTART:20300105 RRULE:FREQ=DAILY;UNTIL=20300106T235959Z":          "2030-01-05 00:00 to 01-07 00:00",
		"DTSTART:20300105 RRULE:FREQ=DAILY;UNTIL=20300106T050000Z":          "2030-01-05 00:00 to 01-07 00:00",
		"DTSTART:20280229 RRULE:FREQ=YEARLY":                                "",
		"DTSTART:16040301 RRULE:FREQ=YEARLY;INTERVAL=2":                     "2030-03-01 00:00 to 03-02 00:00",
		"DTSTART:20300105T090000Z DURATION:PT1H RRULE:FREQ=DAILY;COUNT=2 EXDATE;TZID=Europe/Berlin:20300105T100000": "2030-01-06 18:00 to 01-06 19:00",
	} {
		if got := strings.Join(excludedTimes(t, icalendar(event)), "; "); got != want {
			t.Errorf("%s excludes %q, want %q", event, got, want)
		}
	}
}

func TestFormsThatExportsTake(t *testing.T) {
	const series = "UID:a DTSTART:20300105 RRULE:FREQ=WEEKLY;COUNT=2"
	const first, second = "2030-01-05 00:00 to 01-06 00:00", "2030-01-12 00:00 to 01-13 00:00"
	for name, c := range map[string]struct{ file, want string }{
		"empty rule and lists":    {icalendar("DTSTART:20300105 RRULE: RDATE: EXDATE;VALUE=DATE:"), first},
		"spaces in a rule":        {strings.Replace(icalendar(series+";BYDAY=SA,SU"), ",", ", ", 1), "2030-01-05 00:00 to 01-07 00:00"},
		"fold inside a character": {strings.Replace(icalendar("SUMMARY:€ DTSTART:20300105"), "€", "\xe2\r\n \x82\n\t\xac", 1), first},
		"a later revision":        {icalendar(series+" SEQUENCE:2 EXDATE:20300105", series+" SEQUENCE:1"), second},
		"a cancelling revision":   {icalendar(series, series+" SEQUENCE:1 STATUS:CANCELLED"), ""},
		"one UID for two events":  {icalendar("UID:a DTSTART:20300105", "UID:a DTSTART:20300112"), first + "; " + second},
		"revisions with no UID":   {icalendar("DTSTART:20300105", "DTSTART:20300112 SEQUENCE:1"), first + "; " + second},
		"an occurrence moved twice": {
			icalendar(series, "UID:a RECURRENCE-ID:20300112 DTSTART:20300120 SEQUENCE:1", "UID:a RECURRENCE-ID:20300112 DTSTART:20300122 SEQUENCE:2"),
			first + "; 2030-01-22 00:00 to 01-23 00:00",
		},
		"a moved occurrence with its series' rule": {
			icalendar(series, "UID:a RECURRENCE-ID:20300112 DTSTART:20300120 RRULE:FREQ=WEEKLY;COUNT=2"),
			first + "; 2030-01-20 00:00 to 01-21 00:00",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := strings.Join(excludedTimes(t, c.file), "; "); got != c.want {
				t.Errorf("excluded %q, want %q", got, c.want)
			}
		})
	}
}

// withZone adds a VTIMEZONE to a file. The lines of its observances are separated by spaces.
func withZone(file, id, observances string) string {
	definition := "BEGIN:VTIMEZONE\nTZID:" + id + "\n" + strings.ReplaceAll(observances, " ", "\n") + "\nEND:VTIMEZONE\n"
	return strings.Replace(file, "END:VCALENDAR", definition+"END:VCALENDAR", 1)
}

func observance(kind, start, from, to, more string) string {
	return fmt.Sprintf("BEGIN:%s DTSTART:%s TZOFFSETFROM:%s TZOFFSETTO:%s %s END:%[1]s ", kind, start, from, to, more)
}

func TestZoneThatTheFileDefinesEqualsTheNamedOne(t *testing.T) {
	berlin := observance("STANDARD", "16010101T030000", "+0200", "+0100", "RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=10") +
		observance("DAYLIGHT", "16010101T020000", "+0100", "+0200", "RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=3")
	newYork := observance("DAYLIGHT", "19870405T020000", "-0500", "-0400", "RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=4;UNTIL=20060402T070000Z") +
		observance("DAYLIGHT", "20300310T020000", "-0500", "-0400", "RDATE:20310309T020000") +
		observance("STANDARD", "20071104T020000", "-0400", "-0500", "RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11")
	for _, c := range []struct{ named, id, parameter, observances string }{
		{"Europe/Berlin", "Customized Time Zone", "Customized Time Zone", berlin},
		{"Europe/Berlin", `(UTC+01:00) Amsterdam\, Berlin`, `"(UTC+01:00) Amsterdam, Berlin"`, berlin},
		{"Europe/Berlin", "Amsterdam, Berlin", "Amsterdam, Berlin", berlin},
		{"America/New_York", "/example.org/New_York", "/example.org/New_York", newYork},
		{"Asia/Kolkata", "tzone://Microsoft/Custom", `"tzone://Microsoft/Custom"`, observance("STANDARD", "16010101T000000", "+053000", "+053000", "")},
		{"Asia/Kolkata", "Later", "Later", observance("STANDARD", "20500101T000000", "+0530", "+0600", "")},
	} {
		// Each night's events lie before, in and after the hour in which the clocks change.
		var events []string
		for _, start := range []string{"013000", "023000", "033000"} {
			events = append(events, "DTSTART;TZID=#:20300101T"+start+" DURATION:PT10M RRULE:FREQ=DAILY;COUNT=700")
		}
		file := icalendar(events...)
		want := excludedTimes(t, strings.ReplaceAll(file, "#", c.named))
		got := excludedTimes(t, withZone(strings.ReplaceAll(file, "#", c.parameter), c.id, c.observances))
		// A 02:30 that the clocks skip is the same as that night's 03:30.
		if len(want) < 2098 || !slices.Equal(got, want) {
			t.Errorf("%s excludes other times than %s: %d and %d stretches", c.id, c.named, len(got), len(want))
		}
	}
}

func TestFaultyZoneIsRefusedWithItsCause(t *testing.T) {
	var manyOffsets strings.Builder
	for i := range 300 {
		manyOffsets.WriteString(observance("STANDARD", fmt.Sprint(1700+i, "0101T000000"), "+0100", fmt.Sprintf("+%02d%02d", i/60, i%60), ""))
	}
	for observances, want := range map[string]string{
		"": "no STANDARD or DAYLIGHT",
		observance("STANDARD", "16010101T000000", "+0100", "CET", ""):                    `TZOFFSETTO: "CET" is not an offset`,
		observance("STANDARD", "16010101T000000", "", "+0100", ""):                       "TZOFFSETFROM",
		observance("STANDARD", "soon", "+0100", "+0100", ""):                             "DTSTART",
		observance("STANDARD", "16010101T000000", "+0100", "+0100", "RRULE:FREQ=HOURLY"): "at most once a day",
		manyOffsets.String(): "different offsets",
	} {
		_, err := schedule.ParseICalendar([]byte(withZone(icalendar("DTSTART;TZID=Own:20300105T090000"), "Own", observances)))
		if err == nil || !strings.Contains(err.Error(), `time zone "Own"`) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100q gives %v, want %q", observances, err, want)
		}
	}
}

func TestFaultyICalendarIsRefusedWithItsCause(t *testing.T) {
	repeating := func(rule string) string { return icalendar("DTSTART:20300105 RRULE:" + rule) }
	for text, want := range map[string]string{
		"":                     "not an iCalendar file",
		"<html>Sign in</html>": "not an iCalendar file",
		strings.TrimSuffix(icalendar("DTSTART:20300105"), "END:VCALENDAR\n"): "cut short",
		icalendar() + "<html>":                                                             `after calendar 1 of the file: "<html>" is not BEGIN:VCALENDAR`,
		icalendar() + "BEGIN:VCALENDAR\n":                                                  "cut short",
		"BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20300105\n" + icalendar():                  "not valid iCalendar",
		"BEGIN:VCALENDAR\nVERSION:2.0\n" + icalendar("DTSTART:20300105"):                   "not valid iCalendar",
		withProperty(icalendar("DTSTART:20300105T090000"), "X-WR-TIMEZONE:Mars"):           `X-WR-TIMEZONE: unknown time zone "Mars"`,
		repeating("FREQ=WEEKLY;BYDAY=2MO"):                                                 "needs FREQ=MONTHLY",
		icalendar("SUMMARY:F\xeate DTSTART:soon"):                                          `event 1, "F\xeate": DTSTART`,
		icalendar("DTSTART:20300105 DTEND=20300109"):                                       `line 4: "DTEND=20300109" is not of the form`,
		icalendar("SUMMARY:Fair DTSTART:2030-01-05"):                                       `event 1, "Fair": DTSTART: "2030-01-05" is not a date`,
		icalendar("DTSTART:20300105", "DTSTART:20300230"):                                  `event 2: DTSTART: "20300230"`,
		icalendar("SUMMARY:Fair"):                                                          "needs one DTSTART",
		icalendar("DTSTART:20300105 DTEND:20300104"):                                       "ends before it starts",
		icalendar("DTSTART;TZID=Mars:20300105T090000"):                                     `unknown time zone "Mars"`,
		icalendar("DTSTART:20300105 EXRULE:FREQ=DAILY"):                                    "EXRULE",
		icalendar("DTSTART:20300105 RECURRENCE-ID;RANGE=THISANDPRIOR:20300105"):            "RANGE",
		icalendar("DTSTART" + strings.Repeat(";A=b", 101) + ":20300105"):                   "100 parameters",
		icalendar("DTSTART:20300105 RDATE;VALUE=PERIOD:20300106T090000Z/20300106T080000Z"): "RDATE: it ends before it starts",
		repeating("FREQ=SECONDLY"):                                                         "at most once a day",
		icalendar("DTSTART:20300105T010000 RRULE:FREQ=DAILY;BYHOUR=1,2"):                   "at most once a day",
		repeating("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"):                                   "no date matches",
		repeating("FREQ=MONTHLY;BYDAY=53MO"):                                               "more weeks than a month",
		repeating("FREQ=WEEKLY;INTERVAL=9999999999"):                                       "INTERVAL",
		repeating("FREQ=MONTHLY;BYDAY=MO;BYSETPOS=6,7,8,9,10,11,12"):                       "BYSETPOS takes up to 6",
		repeating("RSCALE=HEBREW;FREQ=YEARLY"):                                             "RSCALE",
		icalendar(slices.Repeat([]string{"DTSTART:20300101 RRULE:FREQ=DAILY"}, 20)...):     "500000 occurrences",
		icalendar(slices.Repeat([]string{"DTSTART:16040301 RRULE:FREQ=YEARLY"}, 200)...):   "event 138",
	} {
		if _, err := schedule.ParseICalendar([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100q gives %v, want %q", text, err, want)
		}
	}
}

func TestEventWithoutEndExcludesAllTimeBeyondTheHorizon(t *testing.T) {
	for rule, want := range map[string]bool{"FREQ=YEARLY": true, "FREQ=YEARLY;COUNT=5": false, "FREQ=YEARLY;UNTIL=20900101": false} {
		c, err := schedule.ParseICalendar([]byte(icalendar("DTSTART:20300105 RRULE:" + rule)))
		if err != nil {
			t.Fatal(err)
		}
		f, s := schedule.Filter{Except: []*schedule.Calendar{c}}, schedule.MustParse("@daily")
		before, _ := f.Excludes(s, instant(t, "2099-12-31T00:00:00Z"))
		after, _ := f.Excludes(s, instant(t, "2100-06-01T00:00:00Z"))
		if before || after != want {
			t.Errorf("%s excludes the end of 2099: %v, and the middle of 2100: %v", rule, before, after)
		}
	}
}

func TestSeriesThatTakesNoTimeAtTheHorizonExcludesNothingBeyondIt(t *testing.T) {
	for _, file := range []string{
		icalendar("DTSTART:20300105T090000 RRULE:FREQ=YEARLY"),
		icalendar("UID:a DTSTART:20300105 RRULE:FREQ=YEARLY", "UID:a RECURRENCE-ID;RANGE=THISANDFUTURE:20320105 STATUS:CANCELLED"),
	} {
		c, err := schedule.ParseICalendar([]byte(file))
		if err != nil {
			t.Fatal(err)
		}
		f := schedule.Filter{Except: []*schedule.Calendar{c}}
		if excluded, _ := f.Excludes(schedule.MustParse("@daily"), instant(t, "2100-06-01T00:00:00Z")); excluded {
			t.Errorf("%q excludes the middle of 2100", file)
		}
	}
}

// The library that follows rules indexes arrays by what a rule says.
func TestNoRuleCausesAPanic(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	accepted := 0
	for range 150 {
		rule := "FREQ=" + pick("YEARLY", "YEARLY", "MONTHLY", "WEEKLY") + ";COUNT=40"
		for range 1 + r.IntN(2) {
			n := pick("1", "-1", "5", "-5", "12", "31", "53", "-53", "366", "-366", "0")
			rule += ";" + strings.ReplaceAll(pick("BYDAY=#MO", "BYDAY=#SU,FR", "BYMONTH=#", "BYMONTHDAY=#", "BYYEARDAY=#", "BYWEEKNO=#", "BYSETPOS=#", "INTERVAL=#"), "#", n)
		}
		if _, err := schedule.ParseICalendar([]byte(icalendar("DTSTART:20300105 RRULE:" + rule))); err == nil {
			accepted++
		}
	}
	if accepted < 30 {
		t.Errorf("only %d rules were accepted", accepted)
	}
}

func ExampleParseICalendar() {
	holidays, err := schedule.ParseICalendar([]byte(`BEGIN:VCALENDAR
BEGIN:VEVENT
SUMMARY:New Year
DTSTART;VALUE=DATE:20200101
RRULE:FREQ=YEARLY
END:VEVENT
END:VCALENDAR`))
	if err != nil {
		panic(err)
	}
	monthly := schedule.MustParse("@monthly")
	tick := monthly.Next(time.Date(2030, 12, 15, 0, 0, 0, 0, time.UTC))
	allowed, _ := schedule.Filter{Except: []*schedule.Calendar{holidays}}.FirstAllowed(monthly, tick)
	fmt.Println(allowed)
	// Output: 2031-02-01 00:00:00 +0000 UTC
}
