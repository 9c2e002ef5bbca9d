package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/scheduler/schedule"
)

var (
	yearField = regexp.MustCompile(strings.ReplaceAll(`^ITEM(,ITEM)*$`, "ITEM", `([*?]|(19|20)\d\d(-(19|20)\d\d)?)(/\d+)?`))
	yearRange = regexp.MustCompile(`^(\d+)(?:-(\d+))?$`)
)

// splitSupercronic splits an entry as supercronic does. It takes seven time fields,
// from the second to the year, if it can; else six that end in the year; else five.
func splitSupercronic(line cronLine) (when, command string) {
	sixth, afterSixth := cutWord(line.rest)
	seventh, afterSeventh := cutWord(afterSixth)
	switch {
	case line.when[0] == '@':
	case afterSeventh != "" && yearField.MatchString(seventh) && extraField.MatchString(sixth):
		return line.when + " " + sixth + " " + seventh, afterSeventh
	case afterSixth != "" && yearField.MatchString(sixth):
		return line.when + " " + sixth, afterSixth
	}
	return line.when, line.rest
}

// fillSupercronicJob gives a job the meaning that supercronic gave to an entry: a percent
// sign is text, and a tick during a run is skipped, which is leadcron's default too.
func (c *crontab) fillSupercronicJob(j *job, when, command string) error {
	fields := strings.Fields(when)
	second, years := "0", "*"
	switch len(fields) {
	case 7:
		second, years = fields[0], fields[6]
		fields = fields[1:6]
	case 6:
		j.note("supercronic reads the last of six fields as the year, not the first as the second, and so does this job")
		years = fields[5]
		fields = fields[:5]
	}
	if err := j.setSupercronicSchedule(second, fields); err != nil {
		return err
	}
	if err := j.setYears(years); err != nil {
		return err
	}
	j.setShellCommand(command, c.shell)
	c.advise(j.at, "supercronic ran commands in its own working directory, and leadcron runs them beside the config file: set dir where it matters")
	return nil
}

// setSupercronicSchedule takes five fields, or a word such as @daily.
func (j *job) setSupercronicSchedule(second string, fields []string) error {
	if len(fields) == 5 && fields[4] == "0-7" {
		j.note("supercronic reads the weekdays 0-7 as Sunday alone, and so does this job")
		fields[4] = "0"
	}
	expressions := []string{strings.Join(fields, " ")}
	if strings.Trim(second, "0") != "" {
		expressions = withSecond(second, fields)
	}
	for _, expr := range expressions {
		s, err := schedule.Parse(expr)
		if err != nil {
			return err
		}
		j.noteWarnings(s)
	}
	if len(expressions) == 1 {
		j.set("schedule", quoted(expressions[0]))
	} else {
		j.set("schedules", list(expressions...))
	}
	return nil
}

// withSecond returns six-field expressions with the days of five fields. If both day
// fields are restricted, either may match, and with six fields that takes two expressions.
func withSecond(second string, fields []string) []string {
	minute, hour, dates, month, weekdays := fields[0], fields[1], fields[2], fields[3], fields[4]
	expression := func(dates, weekdays string) string {
		return strings.Join([]string{second, minute, hour, dates, month, weekdays}, " ")
	}
	isRestricted := func(field string) bool {
		return !slices.ContainsFunc(strings.Split(field, ","), func(item string) bool { return item == "*" || item == "?" })
	}
	switch {
	case !isRestricted(weekdays):
		return []string{expression(dates, "*")}
	case !isRestricted(dates):
		return []string{expression("*", spellOutWeekdays(weekdays))}
	}
	return []string{expression(dates, "*"), expression("*", spellOutWeekdays(weekdays))}
}

func (j *job) setYears(years string) error {
	if years == "*" || years == "?" || years == "*/1" {
		return nil
	}
	m := yearRange.FindStringSubmatch(years)
	if m == nil {
		return fmt.Errorf("the years %.40q have gaps, and a job has one not-before and one not-after: write a line for each year or range", years)
	}
	first, last := m[1], cmp.Or(m[2], m[1])
	if first > last {
		return errors.New("the range of years ends before it starts")
	}
	j.set("not-before", quoted(first+"-01-01"))
	j.set("not-after", quoted(last+"-12-31"))
	return nil
}
