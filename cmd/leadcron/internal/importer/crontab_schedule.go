package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

var (
	randomRange = regexp.MustCompile(`(\w*)~(\w*)(/\d+)?`)
	valueRange  = regexp.MustCompile(`(\w+)-(\w+)`)
	fieldBounds = [5][2]string{{"0", "59"}, {"0", "23"}, {"1", "31"}, {"1", "12"}, {"0", "6"}}
	weekdays    = strings.Fields("SUN MON TUE WED THU FRI SAT")
	months      = strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")
)

// cronSchedule returns an expression that means to leadcron what when meant to cron.
func (j *job) cronSchedule(when string) (string, error) {
	fields := strings.Fields(when)
	if len(fields) == 5 {
		for i, field := range fields {
			fields[i] = j.fixRandom(field, fieldBounds[i])
		}
	}
	expr := strings.Join(fields, " ")
	s, err := schedule.Parse(expr)
	if err != nil {
		return "", err
	}
	if len(fields) == 5 {
		for _, m := range valueRange.FindAllStringSubmatch(strings.ToUpper(expr), -1) {
			if ordinal(m[1]) > ordinal(m[2]) && m[2] != "SUN" {
				j.note("the range %s wraps around here, while most crons refuse it or never run it", m[0])
			}
		}
		if dates, days := fields[2], fields[4]; dates != "*" && days != "*" && (dates[0] == '*' || days[0] == '*') {
			fields[4] = spellOutWeekdays(days)
			expr = "0 " + strings.Join(fields, " ")
			j.note("cron needs both day fields of %q to match, because one starts with *; six fields keep that meaning", when)
			_, err := schedule.Parse(expr)
			return expr, err
		}
	}
	j.noteWarnings(s)
	return expr, nil
}

// fixRandom replaces a~b, with which cronie and OpenBSD pick a value at random.
func (j *job) fixRandom(field string, bounds [2]string) string {
	return randomRange.ReplaceAllStringFunc(field, func(item string) string {
		m := randomRange.FindStringSubmatch(item)
		fixed := cmp.Or(m[1], bounds[0])
		if m[3] != "" {
			fixed += "-" + cmp.Or(m[2], bounds[1]) + m[3]
		}
		j.note("the random value %s became %s; jitter spreads a job's start", item, fixed)
		return fixed
	})
}

// ordinal returns the number that a value or a name stands for.
func ordinal(value string) int {
	n, _ := strconv.Atoi(value)
	return max(n, slices.Index(weekdays, value), slices.Index(months, value)+1)
}

// spellOutWeekdays lists by name the days of a five-field weekday field, since
// steps count from another day with six fields. Rules such as FRI#2 stay as they are.
func spellOutWeekdays(field string) string {
	var items []string
	saturday := time.Date(2000, time.January, 1, 12, 0, 0, 0, time.UTC)
	for item := range strings.SplitSeq(field, ",") {
		s, err := schedule.Parse("0 0 * * " + item)
		if err != nil || strings.ContainsAny(item, "Ll#") {
			items = append(items, item)
			continue
		}
		for t := s.Next(saturday); t.Before(saturday.AddDate(0, 0, 7)); t = s.Next(t) {
			if day := weekdays[t.Weekday()]; !slices.Contains(items, day) {
				items = append(items, day)
			}
		}
	}
	return strings.Join(items, ",")
}
