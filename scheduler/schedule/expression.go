package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/robfig/cron/v3"
)

var sixFields = cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

// parseCalendar reads the fields of a cron expression. It takes out the day
// rules and reduces the rest to the plain ranges that robfig/cron parses.
func parseCalendar(words []string) (*calendar, error) {
	if err := checkShape(words); err != nil {
		return nil, err
	}
	spring := len(words) == 6
	fields := []*field{&secondField, &minuteField, &hourField, &dateField, &monthField, &springWeekdayField}
	if !spring {
		fields[5] = &weekdayField
		words = append([]string{"0"}, words...)
	}

	c := &calendar{days: days{spring: spring}}
	var text, plain [6]string
	var restricted [6]bool
	for i, f := range fields {
		items, ranges, err := c.parseField(f, strings.ToUpper(words[i]))
		if err != nil {
			return nil, err
		}
		text[i], plain[i] = strings.Join(items, ","), strings.Join(ranges, ",")
		restricted[i] = !slices.Contains(items, "*")
	}
	if err := c.setPlain(plain); err != nil {
		return nil, err
	}
	c.text = strings.Join(text[:], " ")
	if !spring {
		c.text = strings.Join(text[1:], " ")
	}
	if len(c.text) > maxText {
		return nil, fmt.Errorf("its fields take more than %d characters; use ranges and steps", maxText)
	}
	c.realTime = text[1][0] == '*' || text[2][0] == '*'

	c.warn(burstWarning(text, spring))
	if spring {
		c.warn(quartzWarning(words[3], words[5]))
	}
	if restricted[3] && restricted[5] {
		c.days.either = !spring
		c.warnings = append(c.warnings, bothDaysWarning(text[3], text[5], spring))
	}
	if c.never = c.days.never(); c.never {
		c.warnings = append(c.warnings, `this date never comes, so the job runs only when triggered; "-" says that plainly`)
	} else {
		c.warn(c.days.shortMonthWarning(text[3]))
	}
	return c, nil
}

// warn adds a warning, unless it is empty.
func (c *calendar) warn(warning string) {
	if warning != "" {
		c.warnings = append(c.warnings, warning)
	}
}

// checkShape names the usual reasons why words are not a cron expression.
func checkShape(words []string) error {
	for _, r := range strings.Join(words, "") {
		if r > unicode.MaxASCII {
			return fmt.Errorf("the character %#U is not allowed; retype it in plain ASCII", r)
		}
	}
	isCommand := func(word string) bool { return strings.ContainsAny(word[:1], "/.~$#") }
	switch n := len(words); {
	case n > 5 && slices.ContainsFunc(words[5:], isCommand):
		return errors.New("a command or a comment seems to follow the fields; give only the schedule")
	case slices.ContainsFunc(words, func(word string) bool { return word[0] == ',' || word[len(word)-1] == ',' }):
		return errors.New("a field starts or ends with a comma; write lists without spaces, as in 1,15")
	case n == 7:
		return errors.New("found 7 fields: Quartz's year field is not supported. Drop it, and write weekdays as names, since Quartz numbers them from SUN=1 and here SUN is 0 or 7")
	case n != 5 && n != 6:
		return fmt.Errorf("want 5 fields (minute, hour, day of month, month, weekday) or 6 (seconds first), found %d", n)
	case n == 6 && strings.Contains(words[0]+words[1]+words[2]+words[4], "?"):
		// Every Amazon EventBridge expression ends up here, instead of being misread.
		return errors.New("? belongs in a day field, and six fields are second, minute, hour, day of month, month, weekday; if the last one is a year, drop it and write weekdays as names")
	}
	return nil
}

// parseField returns a field's items in canonical spelling, and those that are
// not day rules as plain ranges.
func (c *calendar) parseField(f *field, word string) (items, ranges []string, err error) {
	for item := range strings.SplitSeq(word, ",") {
		var text string
		switch {
		case f == &dateField && strings.ContainsAny(item, "LW"):
			text, err = c.parseDateRule(item)
		case f.isWeekday() && (strings.HasSuffix(item, "L") || strings.Contains(item, "#")):
			text, err = c.parseWeekdayRule(item)
		default:
			var r valueRange
			if r, err = f.parseRange(item); err != nil {
				break
			}
			text, ranges = r.text, append(ranges, f.plain(r)...)
			if r.step > 1 && r.step > r.last-r.first {
				c.warnings = append(c.warnings, fmt.Sprintf("the step in %s is beyond its range, so it means only %s %s; for a longer period use fixed-rate or @every", item, f.name, f.format(r.first)))
			}
		}
		if err != nil {
			return nil, nil, err
		}
		items = append(items, text)
	}
	return items, ranges, nil
}

// parseDateRule reads L, L-3, LW or 15W.
func (c *calendar) parseDateRule(item string) (string, error) {
	switch item {
	case "L":
		c.days.beforeLast |= 1
		return item, nil
	case "LW":
		c.days.lastWorkday = true
		return item, nil
	}
	if rest, ok := strings.CutPrefix(item, "L-"); ok {
		n, ok := number(rest)
		if !ok || n < 1 || n > 30 {
			return "", fmt.Errorf("day of month %s: L- takes a number from 1 to 30", item)
		}
		c.days.beforeLast |= 1 << n
		return "L-" + strconv.Itoa(n), nil
	}
	digits := strings.TrimSuffix(item, "W")
	if _, ok := number(digits); !ok {
		return "", fmt.Errorf("day of month %q is not understood; the forms with letters are L, L-3, LW and 15W", item)
	}
	date, err := dateField.value(digits)
	if err != nil {
		return "", err
	}
	c.days.nearest |= 1 << date
	if date >= 28 && c.days.spring {
		c.warnings = append(c.warnings, fmt.Sprintf("as in Spring, %s skips a month that ends on Sunday, day %d; LW is the last working day of every month", item, date))
	}
	return strconv.Itoa(date) + "W", nil
}

// parseWeekdayRule reads FRIL or FRI#2.
func (c *calendar) parseWeekdayRule(item string) (string, error) {
	day, ordinal, isNth := strings.Cut(item, "#")
	if !isNth {
		day = strings.TrimSuffix(item, "L")
	}
	if day == "" {
		return "", fmt.Errorf("weekday %q lacks its day, as in FRIL or FRI#2", item)
	}
	weekday, err := weekdayField.value(day)
	if err != nil {
		return "", err
	}
	if !isNth {
		c.days.lastWeekdays |= 1 << (weekday % 7)
		return weekdayField.format(weekday) + "L", nil
	}
	n, ok := number(ordinal)
	if !ok || n < 1 || n > 5 {
		return "", fmt.Errorf("weekday %s: # takes a number from 1 to 5", item)
	}
	c.days.nthWeekdays[n-1] |= 1 << (weekday % 7)
	return weekdayField.format(weekday) + "#" + strconv.Itoa(n), nil
}

// setPlain has robfig/cron parse the plain ranges of all six fields.
func (c *calendar) setPlain(plain [6]string) error {
	for i, ranges := range plain {
		if ranges == "" {
			plain[i] = "," // a day field with only rules: the empty list
		}
	}
	parsed, err := sixFields.Parse(strings.Join(plain[:], " "))
	if err != nil {
		return err
	}
	spec := parsed.(*cron.SpecSchedule)
	c.days.months, c.days.dates, c.days.weekdays = spec.Month, spec.Dom, spec.Dow
	const all = ^uint64(0)
	c.clock = cron.SpecSchedule{Second: spec.Second, Minute: spec.Minute, Hour: spec.Hour, Dom: all, Month: all, Dow: all, Location: time.UTC}
	return nil
}
