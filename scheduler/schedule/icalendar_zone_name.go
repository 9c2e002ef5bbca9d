package schedule

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
)

// yearOfCurrentRules is so late that the zone files have only a zone's present rules for it.
const yearOfCurrentRules = 2037

var (
	// shownZone matches the names that Windows shows, such as (UTC+01:00) Amsterdam, Berlin.
	shownZone = regexp.MustCompile(`^\((?:UTC|GMT)(?:([+-])(\d\d)[:.](\d\d))?\)(.{1,100})$`)
	// shownSuffix is what such a name has after a place, and the place's Windows name has not.
	shownSuffix = regexp.MustCompile(` (Time|Islands?|Is\.)$`)
	ianaAreas   = []string{"Europe", "America", "Asia", "Australia", "Africa", "Pacific", "Atlantic", "Indian"}
	// shownPlaces has the places of such names that are in no IANA or Windows name.
	shownPlaces = map[string]string{
		"Alaska":                       "America/Anchorage",
		"Arizona":                      "America/Phoenix",
		"Astana":                       "Asia/Almaty",
		"Baja California":              "America/Tijuana",
		"Brasilia":                     "America/Sao_Paulo",
		"Cabo Verde":                   "Atlantic/Cape_Verde",
		"Chetumal":                     "America/Cancun",
		"Chokurdakh":                   "Asia/Srednekolymsk",
		"City of Buenos Aires":         "America/Argentina/Buenos_Aires",
		"Hawaii":                       "Pacific/Honolulu",
		"Indiana":                      "America/Indiana/Indianapolis",
		"International Date Line West": "Etc/GMT+12",
		"Nuku'alofa":                   "Pacific/Tongatapu",
		"Port Louis":                   "Indian/Mauritius",
		"Saint Pierre and Miquelon":    "America/Miquelon",
		"Salvador":                     "America/Bahia",
		"Saskatchewan":                 "America/Regina",
		"Solomon":                      "Pacific/Guadalcanal",
		"Sri Jayawardenepura":          "Asia/Colombo",
		"Turks and Caicos":             "America/Grand_Turk",
		"West Central Africa":          "Africa/Lagos",
		"Yukon":                        "America/Whitehorse",
	}
)

func zoneOrNil(name string) *time.Location {
	zone, _ := LoadZone(name)
	return zone
}

// zoneShownAs returns the zone of the first place in name that has the name's offset, or
// else nil. The offset alone would not say whether, or when, the clocks change.
func zoneShownAs(name string) *time.Location {
	parts := shownZone.FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	hours, _ := strconv.Atoi(parts[1] + parts[2]) // 0 for (UTC)
	minutes, _ := strconv.Atoi(parts[1] + parts[3])
	offset := hours*3600 + minutes*60
	for place := range strings.FieldsFuncSeq(parts[4], func(r rune) bool { return strings.ContainsRune(",;:/()", r) }) {
		for _, zone := range zonesOfPlace(strings.TrimSpace(place)) {
			if zone != nil && slices.Contains(offsetsIn(yearOfCurrentRules, zone), offset) {
				return zone
			}
		}
	}
	return nil
}

// zonesOfPlace returns the zones that place may mean, with a nil for each guess that is none.
func zonesOfPlace(place string) []*time.Location {
	if hours, found := strings.CutPrefix(place, "Coordinated Universal Time"); found {
		return []*time.Location{ics.WindowsTimezoneToIANA("UTC" + hours)}
	}
	bare := shownSuffix.ReplaceAllString(place, "")
	guesses := []*time.Location{
		zoneOrNil(shownPlaces[bare]),
		ics.WindowsTimezoneToIANA(place + " Standard Time"),
		ics.WindowsTimezoneToIANA(bare + " Standard Time"),
	}
	for _, area := range ianaAreas {
		guesses = append(guesses, zoneOrNil(area+"/"+strings.ReplaceAll(bare, " ", "_")))
	}
	return guesses
}

// offsetsIn returns a zone's offsets in January and in July, in seconds.
func offsetsIn(year int, zone *time.Location) []int {
	_, january := time.Date(year, time.January, 15, 0, 0, 0, 0, zone).Zone()
	_, july := time.Date(year, time.July, 15, 0, 0, 0, 0, zone).Zone()
	return []int{january, july}
}
