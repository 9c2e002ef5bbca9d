package schedule_test

import (
	"strings"
	"testing"
)

// exclusions has, for each case's name, a file and what excludedTimes should list for it.
type exclusions map[string]struct{ file, want string }

func (cases exclusions) check(t *testing.T) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if got := strings.Join(excludedTimes(t, c.file), "; "); got != c.want {
				t.Errorf("excluded %q, want %q", got, c.want)
			}
		})
	}
}

// wholeDays is how excludedTimes lists days of 2030, such as 01-07, of which no two touch.
func wholeDays(t *testing.T, days ...string) string {
	t.Helper()
	var list []string
	for _, day := range days {
		start := instant(t, "2030-"+day+"T00:00:00Z")
		list = append(list, start.Format("2006-01-02 15:04")+start.AddDate(0, 0, 1).Format(" to 01-02 15:04"))
	}
	return strings.Join(list, "; ")
}

// withProperty gives a property to the file itself.
func withProperty(file, line string) string {
	return strings.Replace(file, "\n", "\n"+line+"\n", 1)
}

func TestOccurrenceThatARevisionDeletedExcludesNothing(t *testing.T) {
	const series = "UID:a DTSTART:20300107 RRULE:FREQ=WEEKLY;COUNT=3"
	const moved = "UID:a RECURRENCE-ID:20300114 DTSTART:20300115 SEQUENCE:1"
	exclusions{
		"by EXDATE":                 {icalendar(series+" EXDATE:20300114 SEQUENCE:2", moved), wholeDays(t, "01-07", "01-21")},
		"in the same revision":      {icalendar(series+" EXDATE:20300114 SEQUENCE:1", moved), wholeDays(t, "01-07", "01-21")},
		"by an earlier end":         {icalendar("UID:a DTSTART:20300107 RRULE:FREQ=WEEKLY;UNTIL=20300113 SEQUENCE:2", moved), wholeDays(t, "01-07")},
		"by another weekday":        {icalendar(moved, "UID:a DTSTART:20300110 RRULE:FREQ=WEEKLY;COUNT=2 SEQUENCE:2"), wholeDays(t, "01-10", "01-17")},
		"by cancelling the series":  {icalendar(series+" STATUS:CANCELLED SEQUENCE:2", moved), ""},
		"but not one that it keeps": {icalendar(series+" SEQUENCE:2", moved), wholeDays(t, "01-07", "01-15", "01-21")},
		"nor one that is newer":     {icalendar(series+" EXDATE:20300114", moved), wholeDays(t, "01-07", "01-15", "01-21")},
		"nor one with no series":    {icalendar(moved), wholeDays(t, "01-15")},
	}.check(t)
}

func TestChangeOfThisAndFutureOccurrences(t *testing.T) {
	const series = "UID:a DTSTART:20300107 RRULE:FREQ=WEEKLY;COUNT=4"
	const from14th, from21st = "UID:a RECURRENCE-ID;RANGE=THISANDFUTURE:20300114", "UID:a RECURRENCE-ID;RANGE=thisandfuture:20300121"
	exclusions{
		"moves them":   {icalendar(series, from14th+" DTSTART:20300116"), wholeDays(t, "01-07", "01-16", "01-23", "01-30")},
		"cancels them": {icalendar(series, from14th+" STATUS:CANCELLED"), wholeDays(t, "01-07")},
		"until the next such change": {
			icalendar(series, from21st+" DTSTART:20300120", from14th+" DTSTART:20300116"), wholeDays(t, "01-07", "01-16", "01-20", "01-27"),
		},
		"leaves one that has a change of its own": {
			icalendar(series, from14th+" DTSTART:20300116", "UID:a RECURRENCE-ID:20300121 DTSTART:20300119"), wholeDays(t, "01-07", "01-16", "01-19", "01-30"),
		},
		"outlasts its first occurrence": {
			icalendar(series+" EXDATE:20300114 SEQUENCE:1", from14th+" DTSTART:20300116"), wholeDays(t, "01-07", "01-23", "01-30"),
		},
		"does not outlast its series": {
			icalendar("UID:a DTSTART:20300110 RRULE:FREQ=WEEKLY;COUNT=2 SEQUENCE:1", from14th+" DTSTART:20300116"), wholeDays(t, "01-10", "01-17"),
		},
		"gives them its length, on the series' clocks": {
			icalendar("UID:a DTSTART;TZID=Europe/Berlin:20300318T090000 DURATION:PT1H RRULE:FREQ=WEEKLY;COUNT=3",
				"UID:a RECURRENCE-ID;RANGE=THISANDFUTURE:20300325T080000Z DTSTART:20300325T100000Z DURATION:PT30M"),
			"2030-03-18 17:00 to 03-18 18:00; 2030-03-25 19:00 to 03-25 19:30; 2030-04-01 18:00 to 04-01 18:30",
		},
	}.check(t)
}

func TestPeriodHasItsOwnLength(t *testing.T) {
	const event, first = "DTSTART:20300105T000000Z DURATION:PT1H ", "2030-01-05 09:00 to 01-05 10:00"
	exclusions{
		"an end, and a duration": {
			icalendar(event + "RDATE;VALUE=PERIOD:20300106T000000Z/20300106T030000Z,20300107T000000Z/PT2H"),
			first + "; 2030-01-06 09:00 to 01-06 12:00; 2030-01-07 09:00 to 01-07 11:00",
		},
		"in a zone": {
			icalendar(event + "RDATE;VALUE=PERIOD;TZID=Europe/Berlin:20300106T000000/20300106T030000"), first + "; 2030-01-06 08:00 to 01-06 11:00",
		},
		"deleted":                    {icalendar(event + "RDATE;VALUE=PERIOD:20300106T000000Z/PT2H EXDATE:20300106T000000Z"), first},
		"where the rule has one":     {icalendar(event + "RRULE:FREQ=DAILY;COUNT=2 RDATE:20300106T000000Z/PT5M"), first + "; 2030-01-06 09:00 to 01-06 09:05"},
		"in an all-day event":        {icalendar("DTSTART:20300105 RDATE:20300107T000000Z/PT2H"), wholeDays(t, "01-05") + "; 2030-01-07 09:00 to 01-07 11:00"},
		"in an event with no length": {icalendar("DTSTART:20300105T000000Z RDATE:20300107T000000Z/PT2H"), "2030-01-07 09:00 to 01-07 11:00"},
	}.check(t)
}

func TestRulesGiveTheDaysOfRFC5545(t *testing.T) {
	repeating := func(start, rule string) string { return icalendar("DTSTART:2030" + start + " RRULE:" + rule) }
	exclusions{
		"plain and numbered days": {
			repeating("0104", "FREQ=MONTHLY;BYDAY=MO,1FR;COUNT=6"), wholeDays(t, "01-04", "01-07", "01-14", "01-21", "01-28", "02-01"),
		},
		"plain and numbered days of a year": {
			repeating("1217", "FREQ=YEARLY;BYDAY=TU,-1FR;UNTIL=20301231"), wholeDays(t, "12-17", "12-24", "12-27") + "; 2030-12-31 00:00 to 01-01 00:00",
		},
		"a position among plain and numbered days": {
			repeating("0107", "FREQ=YEARLY;BYMONTH=1;BYDAY=MO,1FR;BYSETPOS=2,-1;COUNT=2"), wholeDays(t, "01-07", "01-28"),
		},
		"a position in the first week": {
			repeating("0109", "FREQ=WEEKLY;BYDAY=MO,WE,FR;BYSETPOS=2;COUNT=3"), wholeDays(t, "01-09", "01-16", "01-23"),
		},
		"a position before the start": {
			repeating("0111", "FREQ=WEEKLY;INTERVAL=2;WKST=SU;BYDAY=SU,WE,FR;BYSETPOS=1,3;COUNT=3"), wholeDays(t, "01-11", "01-20", "01-25"),
		},
		"a position, and the start's weekday": {repeating("0109", "FREQ=WEEKLY;BYSETPOS=1;COUNT=2"), wholeDays(t, "01-09", "01-16")},
		"a week, and the start's weekday":     {repeating("0109", "FREQ=YEARLY;BYWEEKNO=2,4;COUNT=2"), wholeDays(t, "01-09", "01-23")},
		"hours in an all-day event":           {repeating("0109", "FREQ=WEEKLY;BYHOUR=9,17;COUNT=2"), wholeDays(t, "01-09", "01-16")},
	}.check(t)
}

func TestAllDaySeriesEndsOnTheDayOfItsUntil(t *testing.T) {
	until := func(end string) string { return icalendar("DTSTART:20300105 RRULE:FREQ=DAILY;UNTIL=" + end) }
	const through6th, through7th = "2030-01-05 00:00 to 01-07 00:00", "2030-01-05 00:00 to 01-08 00:00"
	exclusions{
		"midnight":                       {until("20300106T000000Z"), through6th},
		"noon":                           {until("20300106T120000Z"), through6th},
		"evening":                        {until("20300106T230000Z"), through6th},
		"the last minute":                {until("20300106T235900Z"), through6th},
		"no zone":                        {until("20300106T230000"), through6th},
		"Outlook's local midnight":       {withProperty(until("20300106T230000Z"), "PRODID:Microsoft Exchange Server 2010"), through7th},
		"the last minute, by Outlook":    {withProperty(until("20300106T235900Z"), "PRODID:Microsoft Exchange Server 2010"), through6th},
		"a day's end in the file's zone": {withProperty(until("20300107T045959Z"), "X-WR-TIMEZONE:America/New_York"), through6th},
		"a day's end in UTC":             {withProperty(until("20300106T235959Z"), "X-WR-TIMEZONE:Europe/Berlin"), through6th},
	}.check(t)
}

// Berlin's clocks skip from 02:00 to 03:00 on 31 March 2030, and go back from 03:00 to 02:00 on 27 October.
func TestEventsWhenTheClocksChange(t *testing.T) {
	const inBerlin = "DTSTART;TZID=Europe/Berlin:2030"
	exclusions{
		"a skipped time has the offset from before": {icalendar(inBerlin + "0331T023000 DURATION:PT10M"), "2030-03-31 10:30 to 03-31 10:40"},
		"and is deleted by that instant": {
			icalendar(inBerlin + "0330T023000 DURATION:PT10M RRULE:FREQ=DAILY;COUNT=2 EXDATE:20300331T013000Z"), "2030-03-30 10:30 to 03-30 10:40",
		},
		"and keeps its length":          {icalendar(inBerlin + "0331T023000 DTEND;TZID=Europe/Berlin:20300331T030000"), "2030-03-31 10:30 to 03-31 11:00"},
		"a repeated time is the first":  {icalendar(inBerlin + "1027T023000 DURATION:PT10M"), "2030-10-27 09:30 to 10-27 09:40"},
		"an RDATE may name the second":  {icalendar(inBerlin + "1026T023000 DURATION:PT10M RDATE:20301027T013000Z"), "2030-10-26 09:30 to 10-26 09:40; 2030-10-27 10:30 to 10-27 10:40"},
		"UNTIL is an instant":           {icalendar(inBerlin + "1026T023000 DURATION:PT10M RRULE:FREQ=DAILY;UNTIL=20301027T011500Z"), "2030-10-26 09:30 to 10-26 09:40; 2030-10-27 09:30 to 10-27 09:40"},
		"a duration's days follow them": {icalendar(inBerlin + "0330T120000 DURATION:P1DT1H"), "2030-03-30 20:00 to 03-31 20:00"},
		"a duration's hours do not":     {icalendar(inBerlin + "0330T120000 DURATION:PT25H"), "2030-03-30 20:00 to 03-31 21:00"},
	}.check(t)
}

func TestFileMayHoldSeveralCalendars(t *testing.T) {
	first, second := icalendar("DTSTART:20300110"), icalendar("DTSTART:20300112")
	both := wholeDays(t, "01-10", "01-12")
	noon := icalendar("DTSTART;TZID=Own:20300110T120000 DURATION:PT1H")
	inZone := func(offset string) string {
		return withZone(noon, "Own", observance("STANDARD", "16010101T000000", offset, offset, ""))
	}
	exclusions{
		"one after the other":    {first + "\n" + second, both},
		"with byte order marks":  {"\uFEFF" + first + "\uFEFF" + second, both},
		"with no line between":   {strings.TrimSpace(first) + second, both},
		"each with its own zone": {inZone("+0900") + inZone("+0700"), "2030-01-10 12:00 to 01-10 13:00; 2030-01-10 14:00 to 01-10 15:00"},
		"many with one zone": {
			strings.Repeat(withZone(noon, "Own", observance("STANDARD", "16010101T000000", "+0900", "+0900", "RRULE:FREQ=YEARLY")), 200), "2030-01-10 12:00 to 01-10 13:00",
		},
		"with revisions of one event": {icalendar("UID:a DTSTART:20300110") + icalendar("UID:a DTSTART:20300112 SEQUENCE:1"), wholeDays(t, "01-12")},
	}.check(t)
}

func TestTextThatIsNotUsedNeedsNoDecoding(t *testing.T) {
	exclusions{
		"Latin-1":             {icalendar("SUMMARY:D\xeda LOCATION:M\xe1laga DTSTART:20300110"), wholeDays(t, "01-10")},
		"Shift JIS":           {icalendar("SUMMARY:\x97\x5c\x92\xe8\x95\x5c DTSTART:20300110"), wholeDays(t, "01-10")},
		"a flaw in a summary": {icalendar(`SUMMARY;X=a"b:Fair DTSTART:20300110`), wholeDays(t, "01-10")},
		"UIDs stay apart":     {icalendar("UID:\xe4 DTSTART:20300110", "UID:\xf6 DTSTART:20300112 SEQUENCE:1"), wholeDays(t, "01-10", "01-12")},
	}.check(t)
}
