package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/leadcron/leadcron/internal/when"
)

const (
	maxInput = 4096 // bytes of an expression as typed
	maxText  = 512  // bytes of its canonical fields
)

// descriptors gives each descriptor's canonical name and its meaning.
var descriptors = map[string]struct{ name, fields string }{
	"@hourly":   {"@hourly", "0 * * * *"},
	"@daily":    {"@daily", "0 0 * * *"},
	"@midnight": {"@daily", "0 0 * * *"},
	"@weekly":   {"@weekly", "0 0 * * 0"},
	"@monthly":  {"@monthly", "0 0 1 * *"},
	"@yearly":   {"@yearly", "0 0 1 1 *"},
	"@annually": {"@yearly", "0 0 1 1 *"},
}

var periodic = map[string]kind{"@every": kindEvery, "@fixed-rate": kindFixedRate, "@fixed-delay": kindFixedDelay}

// Parse reads a schedule in one of these forms:
//
//	30 6 * * MON-FRI     five fields, as in a crontab or a Kubernetes CronJob
//	0 30 6 * * MON-FRI   six fields, seconds first, as in Spring
//	@daily               also @hourly, @midnight, @weekly, @monthly, @yearly, @annually
//	@every 90s           a fixed rate whose first tick comes after one period
//	@fixed-rate 30s      see FixedRate
//	@fixed-delay 5m      see FixedDelay
//	@at 2030-01-31T09:00Z  one tick; the time needs an offset, or the prefix below
//	0 6 * * *; @weekly   several: see Union
//	-                    no ticks: the job runs only when triggered
//
// A prefix such as TZ=Europe/Berlin or CRON_TZ=Europe/Berlin sets the zone.
// Fields take names in any case, lists, steps and ranges, which may wrap. The
// day fields also take ?, L, L-3, LW and 15W, or FRIL and FRI#2. If both are
// restricted, either may match with five fields and both must with six.
//
// A schedule whose minute or hour field starts with * follows real time when
// the clocks change. Any other runs once: at the first instant after a gap,
// and on the first pass of a repeated hour.
func Parse(expr string) (Schedule, error) { return ParseAtIn(expr, nil) }

// ParseAtIn is like Parse, but reads the time of an @at in zone if it has neither an
// offset nor a prefix. It gives the schedule no zone: [Schedule.In] does that.
func ParseAtIn(expr string, zone *time.Location) (Schedule, error) {
	if len(expr) > maxInput {
		return Schedule{}, fmt.Errorf("the schedule is %d bytes long; the limit is %d", len(expr), maxInput)
	}
	s, err := parseUnion(expr, zone)
	if err == nil {
		err = s.Validate()
	}
	if err != nil {
		return Schedule{}, fmt.Errorf("schedule %q: %w", expr, err)
	}
	return s, nil
}

// MustParse is like Parse but panics on an error. It is for constant expressions.
func MustParse(expr string) Schedule {
	s, err := Parse(expr)
	if err != nil {
		panic(err)
	}
	return s
}

func parse(expr string, zoneOfAt *time.Location) (Schedule, error) {
	expr = visible(expr)
	if strings.ContainsAny(expr, "\"'`‘’“”„«»") {
		return Schedule{}, errors.New("quotation marks are not part of a schedule; remove them, or use straight ones where quoting is needed")
	}
	words := strings.Fields(expr)
	if len(words) == 0 {
		return Schedule{}, errors.New(`it is empty; write "-" for a job that runs only when triggered`)
	}
	name, hasPrefix := cutZonePrefix(words[0])
	if !hasPrefix {
		return parseWords(words, zoneOfAt)
	}
	zone, err := LoadZone(name)
	if err != nil {
		return Schedule{}, err
	}
	if len(words) == 1 {
		return Schedule{}, errors.New("nothing follows the time zone")
	}
	s, err := parseWords(words[1:], zone)
	return s.In(zone), err
}

// cutZonePrefix returns the name in TZ=NAME or CRON_TZ=NAME.
func cutZonePrefix(word string) (name string, ok bool) {
	key, name, found := strings.Cut(word, "=")
	return name, found && (strings.EqualFold(key, "TZ") || strings.EqualFold(key, "CRON_TZ"))
}

// parseWords takes the zone for the time of an @at, or nil.
func parseWords(words []string, zone *time.Location) (Schedule, error) {
	head := strings.ToLower(words[0])
	if head == "-" && len(words) == 1 {
		return Schedule{kind: kindManual}, nil
	}
	if head == "@at" {
		t, err := when.First(strings.Join(words[1:], " "), when.In(zone))
		return At(t), err
	}
	if k, ok := periodic[head]; ok {
		if len(words) == 1 {
			return Schedule{}, fmt.Errorf("%s needs a duration, as in %[1]s 5m", head)
		}
		period, err := ParseDuration(strings.Join(words[1:], " "))
		return Schedule{kind: k, period: period}, err
	}
	descriptor, known := descriptors[head]
	switch {
	case known && len(words) > 1:
		return Schedule{}, fmt.Errorf("nothing may follow %s, found %q", head, words[1])
	case known:
		words = strings.Fields(descriptor.fields)
	case head == "@reboot":
		return Schedule{}, errors.New("@reboot is not supported: a service with several replicas has no single start")
	case head[0] == '@':
		return Schedule{}, fmt.Errorf("unknown descriptor %s; use @hourly, @daily, @weekly, @monthly, @yearly, or @every with a duration", words[0])
	}
	c, err := parseCalendar(words)
	if err != nil {
		return Schedule{}, err
	}
	if known {
		c.text = descriptor.name
	}
	return Schedule{kind: kindCalendar, calendar: c}, nil
}

// visible drops the characters of no width that come along with pasted text,
// and the blanks around it.
func visible(s string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, s))
}
