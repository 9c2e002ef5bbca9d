package schedule_test

import (
	"strings"
	"testing"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

// julyNoon is a file with an event from noon to 13:00 on 1 July 2030, under a TZID parameter.
func julyNoon(parameter string) string {
	return strings.Replace(icalendar("DTSTART;TZID=#:20300701T120000 DURATION:PT1H"), "#", parameter, 1)
}

func TestFilesOwnZoneIsThatOfTimesWithNone(t *testing.T) {
	inNewYork := func(events ...string) string {
		return withProperty(icalendar(events...), "X-WR-TIMEZONE:America/New_York")
	}
	const evening, eveningInTokyo = "DTSTART:20300110T200000 DTEND:20300110T220000", "2030-01-11 10:00 to 01-11 12:00"
	exclusions{
		"a time with no zone": {inNewYork(evening), eveningInTokyo},
		"a series": {
			inNewYork("UID:a "+evening+" RRULE:FREQ=DAILY;UNTIL=20300112T200000 EXDATE:20300112T010000Z", "UID:a RECURRENCE-ID:20300112T200000 DTSTART:20300112T210000 DURATION:PT1H"),
			eveningInTokyo + "; 2030-01-13 11:00 to 01-13 12:00",
		},
		"a zone that the file defines": {
			withZone(withProperty(icalendar(evening), "X-WR-TIMEZONE:Own"), "Own", observance("STANDARD", "16010101T000000", "-0500", "-0500", "")), eveningInTokyo,
		},
		"not a day":               {inNewYork("DTSTART:20300110"), wholeDays(t, "01-10")},
		"not a time in UTC":       {inNewYork("DTSTART:20300110T000000Z DURATION:PT1H"), "2030-01-10 09:00 to 01-10 10:00"},
		"not the end of an event": {inNewYork("DTSTART;TZID=Asia/Tokyo:20300110T090000 DTEND:20300110T100000"), "2030-01-10 09:00 to 01-10 10:00"},
		"not another calendar's":  {inNewYork() + icalendar(evening), "2030-01-10 20:00 to 01-10 22:00"},
		"unknown, and not needed": {withProperty(icalendar("DTSTART:20300110"), "X-WR-TIMEZONE:Mars"), wholeDays(t, "01-10")},
	}.check(t)
}

func TestFilesDefinitionOfAZoneIsFoundWhateverItsName(t *testing.T) {
	eastern := observance("STANDARD", "16010101T020000", "-0400", "-0500", "RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11") +
		observance("DAYLIGHT", "16010101T020000", "-0500", "-0400", "RRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3")
	for id, parameter := range map[string]string{
		"EST":                     "EST",
		"UTC":                     "UTC",
		"CET":                     "CET",
		"Etc/GMT+5":               "Etc/GMT+5",
		"Asia/Tokyo":              "Asia/Tokyo",
		"Greenwich Standard Time": "Greenwich Standard Time",
		"Local":                   "Local",
		"Office":                  "OFFICE",
		"Office ":                 `"Office "`,
		"Office:":                 "Office",
		`"Quoted"`:                `"Quoted"`,
		`The "Office"`:            "The ^'Office^'",
		`East\; West`:             `"East; West"`,
		`Zones\\East`:             `Zones\East`,
		"(UTC-05:00) Own, Other":  "(UTC-05:00) Own, Other",
		"Z\xfcrich":               "Z\xfcrich",
	} {
		exclusions{id: {withZone(julyNoon(parameter), id, eastern), "2030-07-02 01:00 to 07-02 02:00"}}.check(t)
	}
}

func TestCopyOfAPlacesZoneGivesWayToItsCurrentRules(t *testing.T) {
	const berlinNoon = "2030-07-01 19:00 to 07-01 20:00"
	mexicoUntil2022 := observance("STANDARD", "19701025T020000", "-0500", "-0600", "RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10") +
		observance("DAYLIGHT", "19700405T020000", "-0600", "-0500", "RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=4")
	exclusions{
		"out of date": {withZone(julyNoon("America/Mexico_City"), "America/Mexico_City", mexicoUntil2022), "2030-07-02 03:00 to 07-02 04:00"},
		"cut short":   {withZone(julyNoon("Europe/Berlin"), "Europe/Berlin", observance("STANDARD", "20181028T030000", "+0200", "+0100", "")), berlinNoon},
		"empty":       {withZone(julyNoon("Europe/Berlin"), "Europe/Berlin", ""), berlinNoon},
	}.check(t)
}

func TestZoneMayHaveTheNameThatOutlookShows(t *testing.T) {
	for shown, name := range map[string]string{
		"(UTC-05:00) Eastern Time (US & Canada)":                        "America/New_York",
		"(GMT-08:00) Pacific Time (US & Canada); Tijuana":               "America/Los_Angeles",
		"(UTC-07:00) Arizona":                                           "America/Phoenix",
		"(UTC-07:00) La Paz, Mazatlan":                                  "America/Mazatlan",
		"(UTC+01:00) Amsterdam, Berlin, Bern, Rome, Stockholm, Vienna":  "Europe/Berlin",
		"(GMT+01.00) Sarajevo/Warsaw/Zagreb":                            "Europe/Warsaw",
		"(UTC+05:30) Chennai, Kolkata, Mumbai, New Delhi":               "Asia/Kolkata",
		"(GMT) Greenwich Mean Time : Dublin, Edinburgh, Lisbon, London": "Europe/London",
		"(UTC) Coordinated Universal Time":                              "UTC",
		"(UTC-11:00) Coordinated Universal Time-11":                     "Etc/GMT+11",
	} {
		exclusions{shown: {julyNoon(`"` + shown + `"`), excludedTimes(t, julyNoon(name))[0]}}.check(t)
	}
	// An offset alone does not say whether the clocks change.
	for _, shown := range []string{"(UTC+01:00) Atlantis", "(UTC+01:00)", "(UTC+09:00) Berlin"} {
		if _, err := schedule.ParseICalendar([]byte(julyNoon(`"` + shown + `"`))); err == nil || !strings.Contains(err.Error(), "unknown time zone") {
			t.Errorf("%s gives %v, want an unknown zone", shown, err)
		}
	}
}
