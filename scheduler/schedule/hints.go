package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/when"
)

// This file recognises other schedulers' notations, to say how ours has the same.

var (
	recurrenceRule = regexp.MustCompile(`(?i)\b(RRULE:|DTSTART[:;]|FREQ=)`)
	// onCalendar is systemd's key, or its weekdays, date and time of day, of which the last is enough.
	onCalendar      = regexp.MustCompile(`(?i)^(OnCalendar\b|([a-z]{3}[a-z,.-]* )?([\d*][\d*,./]*[-~][\d*,./~-]+ )?[\d*][\d*,./]*:[\d*]|(\d{4}|\*)-[\d*,./]+[-~][\d*,./]+$)`)
	eventBridgeRate = regexp.MustCompile(`(?i)^rate ?\( ?(\d+) ?([smhd])[a-z]* ?\)$`)
	eventBridgeAt   = regexp.MustCompile(`(?i)^at ?\((.*)\)$`)
	eventBridgeCron = regexp.MustCompile(`(?i)^cron ?\(`)
	jenkinsHash     = regexp.MustCompile(`^H($|[(/,])`)
)

// otherNotation returns the hint for one schedule that could not be parsed, or nil.
func otherNotation(expr string) error {
	words := strings.Fields(visible(expr))
	if len(words) == 0 {
		return nil
	}
	text := strings.Join(words, " ")
	if m := eventBridgeRate.FindStringSubmatch(text); m != nil {
		return fmt.Errorf(`that is Amazon EventBridge's notation; write "@every %s%s"`, m[1], strings.ToLower(m[2]))
	}
	if m := eventBridgeAt.FindStringSubmatch(text); m != nil {
		return fmt.Errorf(`that is Amazon EventBridge's notation; write "@at %s"`, m[1])
	}
	_, isDescriptor := descriptors["@"+strings.ToLower(text)]
	_, notATime := when.ParseCivil(text)
	switch {
	case isDescriptor:
		return fmt.Errorf("write @%s", strings.ToLower(text))
	case notATime == nil:
		return fmt.Errorf(`for a single run, write "@at %s"`, text)
	case recurrenceRule.MatchString(text):
		return errors.New(`an RRULE is not supported; write a cron expression, such as "0 9 * * MON" or "0 9 * * FRI#2", or for every other week "@every 14d" with the first time as not-before`)
	case eventBridgeCron.MatchString(text):
		return errors.New(`that is Amazon EventBridge's notation; write its first five fields alone, with weekdays as names, as in "0 12 ? * MON"`)
	case onCalendar.MatchString(text):
		return errors.New(`that looks like systemd's OnCalendar; write minute, hour, day of month, month and weekday, so that "Mon..Fri 09:00" becomes "0 9 * * MON-FRI"`)
	case slices.ContainsFunc(words, jenkinsHash.MatchString):
		return errors.New(`the H of Jenkins is not supported; write a number or a step, as in "0 * * * *" or "*/15 * * * *", and spread the starts with jitter`)
	}
	return trailingZone(words)
}

func trailingZone(words []string) error {
	fields, name := words[:len(words)-1], words[len(words)-1]
	if prefixed, isPrefix := cutZonePrefix(name); isPrefix {
		name = prefixed
	}
	if _, err := LoadZone(name); err != nil || len(fields) == 0 {
		return nil
	}
	if _, hasZone := cutZonePrefix(fields[0]); hasZone {
		return errors.New("a zone follows the schedule too; keep only the one in front")
	}
	return fmt.Errorf(`the zone comes first; write "TZ=%s %s"`, name, strings.Join(fields, " "))
}
