package schedule

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file describes what is valid in a cron expression, but often a mistake.

// burstWarning is for a * below a field that picks single minutes or hours, as in
// "* */15 * * * *". That is a burst of 60 ticks where one was nearly always meant.
// A range, as in "* 9-17 * * *", is a window and gets no warning.
func burstWarning(text [6]string, hasSeconds bool) string {
	second, minute, hour := text[0], text[1], text[2]
	picks := func(field string) bool {
		return field != "*" && (strings.Contains(field, "/") || !strings.Contains(field, "-"))
	}
	const advice = "; write 0 there for one tick, or 0-59 if all are meant"
	switch {
	case hasSeconds && second == "*" && (picks(minute) || minute == "*" && picks(hour)):
		return "the first of six fields is the second, so its * gives a tick every second of each matching minute" + advice
	case minute == "*" && picks(hour) && !strings.ContainsAny(second, "*/"):
		return "the * in the minute field gives a tick every minute of each matching hour" + advice
	}
	return ""
}

func bothDaysWarning(dates, weekdays string, spring bool) string {
	both := fmt.Sprintf("day of month (%s) and weekday (%s) are both restricted: ", dates, weekdays)
	switch {
	case spring:
		return both + "with six fields both must match, as in Spring"
	case dates[0] == '*' || weekdays[0] == '*':
		return both + "with five fields either may match, as in a Kubernetes CronJob, although Vixie cron needs both when one starts with *; for that, use six fields"
	}
	return both + "with five fields either may match, as in a crontab; to need both, use six fields"
}

// quartzWarning is for weekdays that are numbers in what may be Quartz's expression, since Quartz
// counts from Sunday = 1. It takes the two day fields of six, as they were typed. Quartz has no
// weekday 0, and wants a ? in the day field that it does not use.
func quartzWarning(dates, weekdays string) string {
	var numbers []int
	for item := range strings.SplitSeq(strings.ToUpper(weekdays), ",") {
		days, _, _ := strings.Cut(item, "/")
		days, _, _ = strings.Cut(days, "#")
		for day := range strings.SplitSeq(strings.TrimSuffix(days, "L"), "-") {
			if n, ok := number(day); ok {
				numbers = append(numbers, n)
			}
		}
	}
	if dates != "?" || len(numbers) == 0 || slices.Contains(numbers, 0) {
		return ""
	}
	n := numbers[0]
	return fmt.Sprintf("the weekday %d means %s here, as in Spring, and %s in Quartz; write weekdays as names", n, weekdayField.format(n), weekdayField.format(n-1))
}

// lateDate is an item of the day of month that names only days after the 28th.
var lateDate = regexp.MustCompile(`^(29|30|31)(W|-3[01])?$`)

// shortMonthWarning is for a day that some of the expression's months lack. It takes the canonical
// day of month. A list that also has the day before, or L, is taken to allow for short months.
func (d *days) shortMonthWarning(dates string) string {
	const onlyFebruary = 1 << time.February
	if d.beforeLast&1 != 0 || d.months == onlyFebruary {
		return ""
	}
	for item := range strings.SplitSeq(dates, ",") {
		m := lateDate.FindStringSubmatch(item)
		if m == nil || m[2] == "W" && d.spring { // the latter has a warning of its own
			continue
		}
		date, _ := strconv.Atoi(m[1])
		if d.dates>>(date-1)&1 != 0 {
			continue
		}
		var lacking []string
		for month := time.January; month <= time.December; month++ {
			if d.months>>month&1 != 0 && monthLength(2001, month) < date {
				lacking = append(lacking, monthField.format(int(month)))
			}
		}
		if date == 29 && len(lacking) > 0 {
			lacking = append(lacking, "outside leap years")
		}
		if len(lacking) > 0 {
			return fmt.Sprintf("there is no day %d in %s, so that tick is left out; L is the last day of every month", date, strings.Join(lacking, ", "))
		}
	}
	return ""
}
